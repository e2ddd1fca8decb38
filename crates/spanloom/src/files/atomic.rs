//! Writing a file so that a failed or interrupted run leaves the old one.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::at_path;
use crate::Result;

/// A file that takes its name only on [`AtomicFile::finish`]. Every error names it.
pub struct AtomicFile {
    file: BufWriter<File>,
    draft: Draft,
    path: PathBuf,
}

/// Where the bytes are until the file is complete.
enum Draft {
    /// In a file with no name, of which even a killed process leaves nothing. Only Linux has these.
    Unnamed,
    /// In a hidden file in the same folder.
    Hidden(TempPath),
    /// A device or a pipe is written in place.
    InPlace,
}

fn hidden<T>(beside: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(".spanloom-").suffix(".part").make_in(beside.parent().unwrap_or(beside), make)
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, io};

    fn handle(file: &File) -> String {
        format!("/proc/self/fd/{}", file.as_raw_fd())
    }

    pub fn create(folder: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from(0o666)).ok()?);
        Path::new(&handle(&file)).exists().then_some(file)
    }

    pub fn name(file: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(file), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use super::{File, Path, io};

    pub fn create(_: &Path) -> Option<File> {
        None
    }

    pub fn name(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

impl AtomicFile {
    /// Starts to write `path`. A link is written through, and a file that is replaced keeps its permissions.
    pub fn create(path: &Path) -> Result<Self> {
        Self::open(path).map_err(|error| at_path(path)(error.into()))
    }

    fn open(path: &Path) -> io::Result<Self> {
        let old = fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return Ok(Self { file: BufWriter::new(File::create(path)?), draft: Draft::InPlace, path: path.into() });
        }
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().filter(|folder| folder.is_dir());
        let folder = folder
            .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, "its folder does not exist; create it first"))?;
        let (file, draft) = match unnamed::create(folder) {
            Some(file) => (file, Draft::Unnamed),
            None => {
                let (file, name) = hidden(&path, |path| File::create_new(path))?.into_parts();
                (file, Draft::Hidden(name))
            }
        };
        old.map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), draft, path })
    }

    fn named<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
            let fix = if is_full { "; free some space, or write to another disk" } else { "" };
            io::Error::new(error.kind(), format!("{}: {error}{fix}", self.path.display()))
        })
    }

    /// Waits until all bytes are on the disk. After this, little can stop [`AtomicFile::finish`].
    pub fn sync(&mut self) -> Result<()> {
        self.flush()?;
        if !matches!(self.draft, Draft::InPlace) {
            self.named(self.file.get_ref().sync_data())?;
        }
        Ok(())
    }

    /// Puts the file in its place.
    pub fn finish(mut self) -> Result<()> {
        self.sync()?;
        // A link cannot replace a file, so an unnamed draft first gets a hidden name.
        let name = match std::mem::replace(&mut self.draft, Draft::InPlace) {
            Draft::Unnamed => {
                self.named(hidden(&self.path, |path| unnamed::name(self.file.get_ref(), path)))?.into_temp_path()
            }
            Draft::Hidden(name) => name,
            Draft::InPlace => return Ok(()),
        };
        Ok(self.named(name.persist(&self.path).map_err(io::Error::from))?)
    }

    /// Gives up on the file, and returns what was written for reading.
    pub fn abandon(mut self) -> Result<File> {
        self.flush()?;
        Ok(self.file.into_parts().0)
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = self.file.write(bytes);
        self.named(result)
    }

    fn flush(&mut self) -> io::Result<()> {
        let result = self.file.flush();
        self.named(result)
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let result = self.file.seek(to);
        self.named(result)
    }
}

/// Writes a whole file.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let mut file = AtomicFile::create(path)?;
    file.write_all(content)?;
    file.finish()
}
