//! What the name of an output asks for.

use std::path::{Path, PathBuf};

use spanloom::Result;
use spanloom::internal::bad_input;
use spanloom::internal::files::{Output, extension};

use super::npy::COMPANIONS;

/// Whether a name promises one of the binary formats of tables, which lines of text would not be.
pub(super) fn is_binary_table(path: &Path) -> bool {
    let extension = extension(path).unwrap_or_default();
    ["arrow", "feather", "npy", "npz", "parquet", "pq", "xls", "xlsx"].contains(&extension.as_str())
}

/// Opens a stream of bytes, compressed if its name says so. `None` and `-` mean standard output.
pub fn open_output(path: Option<&Path>) -> Result<Output> {
    match path.filter(|path| *path != Path::new("-")) {
        None => Ok(Output::stdout()),
        Some(path) if is_binary_table(path) => {
            Err(bad_input!("this output cannot be written in the format that the name says; use another").in_file(path))
        }
        Some(path) => Output::create(path),
    }
}

/// Every file that an output of this name may replace or remove.
pub(crate) fn files_of_table(path: &Path) -> Vec<PathBuf> {
    let mut files = vec![path.to_owned()];
    if extension(path).as_deref() == Some("npy") {
        files.extend(COMPANIONS.map(|ending| path.with_extension(ending)));
    }
    files
}
