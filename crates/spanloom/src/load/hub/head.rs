//! The head of a file that is too large to download, such as a GGUF file's.
//!
//! It is fetched in ranges, for as long as its reader asks for more. A head is no file of the model, so it is cached in a
//! folder of our own, where other libraries do not look.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use crate::Result;
use crate::config::source::HeadReader;
use crate::files::Content;
use crate::load::{Folder, Source};

/// The bytes of the first range. Each later one has half as many as all before it, if that is more.
const FIRST_RANGE: usize = 1 << 20;

/// Where the heads of a commit's files are kept, in a model's folder in the cache.
pub(super) fn folder_of_heads(model: &Path, commit: &str) -> PathBuf {
    model.join(".spanloom-heads").join(commit)
}

/// Reads a file through `fetch`, which gives a range of its bytes, or fewer at its end.
pub(super) struct Ranges<F> {
    fetch: F,
    /// All the bytes that have arrived.
    pub fetched: Vec<u8>,
    /// How many of them have been read.
    position: usize,
    is_at_end: bool,
}

impl<F: FnMut(std::ops::Range<usize>) -> Result<Option<Vec<u8>>>> Ranges<F> {
    /// Fetches the first range. It gives `None` if there is no such file.
    pub fn open(mut fetch: F) -> Result<Option<Self>> {
        let first = fetch(0..FIRST_RANGE)?;
        Ok(first.map(|fetched| Self { is_at_end: fetched.len() < FIRST_RANGE, fetch, fetched, position: 0 }))
    }
}

impl<F: FnMut(std::ops::Range<usize>) -> Result<Option<Vec<u8>>>> Read for Ranges<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let have = self.fetched.len();
        if self.position == have && !self.is_at_end {
            let wanted = FIRST_RANGE.max(have / 2);
            let more = (self.fetch)(have..have + wanted).map_err(crate::Error::into_io)?.unwrap_or_default();
            self.is_at_end = more.len() < wanted;
            self.fetched.extend(more);
        }
        let len = (&self.fetched[self.position..]).read(buffer)?;
        self.position += len;
        Ok(len)
    }
}

/// What the cache has of one commit: whole files, and heads.
pub(super) struct Snapshot {
    pub files: PathBuf,
    pub heads: PathBuf,
}

impl Snapshot {
    pub fn new(model: &Path, commit: &str) -> Self {
        Self { files: model.join("snapshots").join(commit), heads: folder_of_heads(model, commit) }
    }

    /// Whether it has this file, or its head.
    pub fn has(&self, name: &str) -> bool {
        self.files.join(name).is_file() || self.heads.join(name).is_file()
    }
}

impl Source for Snapshot {
    fn open(&mut self, name: &str) -> Result<Option<Content>> {
        Folder(&self.files).open(name)
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        let mut names = [Folder(&self.files).list(folder)?, Folder(&self.heads).list(folder)?].concat();
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    fn read_head(&mut self, name: &str, read: &mut HeadReader) -> Result<bool> {
        Ok(Folder(&self.files).read_head(name, read)? || Folder(&self.heads).read_head(name, read)?)
    }
}
