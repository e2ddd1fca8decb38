//! A file that may be text or not: it is unpacked, and its first bytes can be looked at before it is read.

use std::io::{Cursor, Read};
use std::path::Path;

use super::input::{Input, Sampled, Source, too_large};
use super::signatures::refuse_foreign;
use super::{at_path, waiting};
use crate::{Error, Result};

/// A stream without its compression, and the name that errors call it by.
pub(crate) struct Content {
    name: String,
    sampled: Sampled,
    /// The size of the file, if it is known.
    size: Option<u64>,
}

impl Content {
    pub fn open(path: &Path) -> Result<Self> {
        let file = waiting::open(path).map_err(Error::from).map_err(at_path(path))?;
        let size = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|metadata| metadata.len());
        let source: Source = if size.is_some() { Box::new(file) } else { Box::new(waiting::Polled(file)) };
        Self::new(path.display().to_string(), source, size)
    }

    pub fn of_bytes(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Self::new(name.to_owned(), Box::new(Cursor::new(bytes)), None)
    }

    fn new(name: String, source: Source, size: Option<u64>) -> Result<Self> {
        let sampled = Sampled::unpacked(source, false).map_err(|error| error.at(&name))?;
        Ok(Self { name, sampled, size })
    }

    /// The first few thousand bytes.
    pub fn start(&self) -> &[u8] {
        &self.sampled.start
    }

    /// Whether it starts with control bytes that text does not have, and is of no format that an error could name.
    pub fn is_unknown_binary(&self) -> bool {
        self.start().iter().any(|byte| (1..b'\t').contains(byte)) && refuse_foreign(self.start()).is_ok()
    }

    pub fn into_reader(self) -> impl Read {
        self.sampled.into_source(0)
    }

    /// All of it as text, which may have at most `limit` bytes.
    pub fn into_text(self, limit: usize) -> Result<String> {
        // UTF-16 takes up to twice the bytes of its text.
        if self.size.is_some_and(|size| size / 2 > limit as u64) {
            return Err(too_large(limit).at(&self.name));
        }
        Input::decode(self.name, self.sampled, None, false)?.read_all(limit)
    }
}

/// The text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    Content::open(path)?.into_text(limit)
}
