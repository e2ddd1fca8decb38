//! What the command and the Python bindings need, and nobody else should. None of it is stable.

mod adapter;

pub use spanloom_core::{HugeAligned, bad_input, cancel, check_len};

/// Files as people save them, and files that appear only when whole.
pub mod files {
    pub use crate::files::*;
}
