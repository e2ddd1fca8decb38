//! What the engine needs of the machine and the language: memory, a way to stop, and a list of texts of any type.
//!
//! Nothing here knows about tokens.

mod allocator;
pub mod cancel;
pub(crate) mod memory;
pub(crate) mod texts;
