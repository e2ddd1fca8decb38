//! Files as people save them, and files that appear only when whole. Shared with the command; not a stable API.
//!
//! ```text
//! waiting → compression → signatures → charset → Input → Lines → Rows        Output → AtomicFile
//! ```

mod atomic;
mod blocks;
mod charset;
mod compression;
mod content;
mod delimited;
mod header;
mod input;
mod lines;
mod name;
mod output;
mod signatures;
mod waiting;

use std::path::Path;

pub use atomic::AtomicFile;
pub use blocks::Blocks;
pub use charset::Charset;
pub use compression::check_expansion;
pub(crate) use content::Content;
pub use content::read_text;
pub use delimited::{Dialect, Quote, Row, Rows};
pub use header::{MAX_TITLE_LINES, Verdict, judge_header};
pub use input::Input;
pub use lines::{Lines, MAX_LINE};
pub use name::{Compression, extension, names_folder};
pub use output::{Output, write};
pub use signatures::PARQUET_START;

use crate::Error;

/// Puts a file's name in front of an error.
pub fn at_path(path: &Path) -> impl Fn(Error) -> Error {
    move |error| error.in_file(path)
}
