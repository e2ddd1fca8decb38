//! Files as people save them, and files that appear only when whole. Shared with the command; not a stable API.

mod atomic;
mod lines;
mod name;
mod output;
mod text;

use std::path::Path;

pub use atomic::AtomicFile;
pub use lines::{Lines, MAX_LINE};
pub use name::{Compression, extension, names_folder};
pub use output::{Output, write};
#[cfg(feature = "hub")]
pub(crate) use text::decode_text;
pub use text::{Charset, Input, check_expansion, read_text};

use crate::Error;

/// Puts a file's name in front of an error.
pub fn at_path(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.in_file(path)
}
