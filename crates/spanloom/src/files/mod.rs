//! Files as people save them, and files that appear only when whole. Shared with the command; not a stable API.

mod atomic;
mod lines;
mod text;

use std::path::Path;

pub use atomic::{AtomicFile, write};
pub use lines::{Lines, MAX_LINE};
#[cfg(feature = "hub")]
pub(crate) use text::decode_text;
pub use text::{Charset, Input, check_expansion, read_text};

use crate::Error;

/// Puts a file's name in front of an error.
pub fn at_path(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.at(path.display())
}
