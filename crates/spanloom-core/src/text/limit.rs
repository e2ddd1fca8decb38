//! The limit on the length of one text.

use crate::{Result, bad_input};

/// The longest text, in bytes. Every position then fits an `i32`.
pub const MAX_TEXT_BYTES: usize = i32::MAX as usize;

/// Refuses a text beyond [`MAX_TEXT_BYTES`].
pub fn check_len(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES {
        return Err(bad_input!("the text has {} bytes, but must stay under 2 GiB; split it into several", text.len()));
    }
    Ok(())
}
