//! Writing a file so that a failed or interrupted run leaves the old one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use super::at_path;
use crate::Result;

/// A file that takes its name only on [`AtomicFile::finish`]. Until then it is a hidden file in the same folder.
pub struct AtomicFile {
    file: BufWriter<File>,
    /// `None` for a device or a pipe, which is written in place.
    temporary: Option<TempPath>,
    path: PathBuf,
}

impl AtomicFile {
    /// Starts to write `path`. A link is written through, and a file that is replaced keeps its permissions.
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).map_err(|error| at_path(path)(error.into()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self { file: BufWriter::new(File::create(path)?), temporary: None, path: path.into() });
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().filter(|folder| folder.is_dir());
        let folder = folder
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "its folder does not exist; create it first"))?;
        let (file, temporary) = tempfile::Builder::new()
            .prefix(".spanloom-")
            .suffix(".part")
            .make_in(folder, |path| File::create_new(path))?
            .into_parts();
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), temporary: Some(temporary), path })
    }

    /// Puts the file in its place.
    pub fn finish(mut self) -> Result<()> {
        let result = self.file.flush().and_then(|()| match self.temporary.take() {
            Some(temporary) => self.file.get_ref().sync_data().and_then(|()| Ok(temporary.persist(&self.path)?)),
            None => Ok(()),
        });
        result.map_err(|error| at_path(&self.path)(error.into()))
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Writes a whole file.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(content).map_err(|error| at_path(path)(error.into()))?;
    file.finish()
}
