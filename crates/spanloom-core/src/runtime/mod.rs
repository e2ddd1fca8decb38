//! What the engine needs of the machine: memory, and a way to stop.

pub mod cancel;
pub(crate) mod memory;
pub(crate) mod texts;
