//! What a file's name says about its content.

use std::path::Path;

/// A compression that is both read and written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    /// `.gz`
    Gzip,
    /// `.zst`
    Zstd,
}

impl Compression {
    fn named(extension: &str) -> Option<Self> {
        match extension {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }

    /// The compression that the last extension of a name asks for.
    pub fn of(path: &Path) -> Option<Self> {
        Self::named(extensions(path).last()?)
    }
}

/// Every extension of a name, in lower case and without stray spaces.
fn extensions(path: &Path) -> Vec<String> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split('.').skip(1).map(|extension| extension.trim().to_owned()).collect()
}

/// The extension that names the content, in lower case: `jsonl` for `train.JSONL.gz`.
pub fn extension(path: &Path) -> Option<String> {
    extensions(path).into_iter().rfind(|extension| Compression::named(extension).is_none())
}

/// Whether a path ends in a slash, which says that it is a folder even if there is none yet.
pub fn names_folder(path: &Path) -> bool {
    path.to_string_lossy().ends_with(std::path::is_separator)
}
