//! Knowing a file under any of its names, so that no output replaces an input and no input is read twice.

use std::fmt::Display;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use spanloom::Result;
use spanloom::internal::bad_input;

use crate::write::files_of_table;

/// What stays the same whichever path or link leads to a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Identity {
    #[cfg(unix)]
    Inode { device: u64, number: u64 },
    #[cfg(not(unix))]
    Path(PathBuf),
}

impl Identity {
    /// The identity of the file or folder at `path`, which has this `metadata`.
    #[cfg(unix)]
    pub fn new(_path: &Path, metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self::Inode { device: metadata.dev(), number: metadata.ino() }
    }

    /// The identity of the file or folder at `path`, which has this `metadata`.
    #[cfg(not(unix))]
    pub fn new(path: &Path, _metadata: &Metadata) -> Self {
        Self::Path(path.canonicalize().unwrap_or_else(|_| path.into()))
    }
}

/// A regular file that exists. A terminal or a pipe can be both read and written without harm.
struct Stored {
    identity: Identity,
    is_empty: bool,
}

impl Stored {
    fn new(path: &Path, metadata: &Metadata) -> Option<Self> {
        metadata.is_file().then(|| Self { identity: Identity::new(path, metadata), is_empty: metadata.len() == 0 })
    }

    fn at(path: &Path) -> Option<Self> {
        Self::new(path, &path.metadata().ok()?)
    }

    /// The file that a shell has put behind a standard stream.
    #[cfg(unix)]
    fn behind(stream: impl std::os::fd::AsFd) -> Option<Self> {
        let file = std::fs::File::from(stream.as_fd().try_clone_to_owned().ok()?);
        Self::new(Path::new(""), &file.metadata().ok()?)
    }

    #[cfg(not(unix))]
    fn behind<T>(_stream: T) -> Option<Self> {
        None
    }
}

/// Whether standard input is a regular file, which never keeps a reader waiting.
pub(crate) fn is_stdin_stored() -> bool {
    Stored::behind(std::io::stdin()).is_some()
}

/// The files that a run will replace or append to, as far as they exist already.
#[derive(Default)]
pub struct Written {
    outputs: Vec<Stored>,
    /// The file behind standard error.
    log: Option<Stored>,
}

impl Written {
    /// For a run that writes to `output`, with any files that go with it, or else to standard output.
    pub fn new(output: Option<&Path>) -> Self {
        match output.filter(|path| *path != Path::new("-")) {
            Some(path) => Self::files(files_of_table(path)),
            None => Self { outputs: Stored::behind(std::io::stdout()).into_iter().collect(), ..Self::files([]) },
        }
    }

    /// For a run that writes just these files.
    pub fn files(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let outputs = paths.into_iter().filter_map(|path| Stored::at(&path)).collect();
        Self { outputs, log: Stored::behind(std::io::stderr()) }
    }

    /// Refuses to read a file that is also written.
    pub fn check(&self, input: &Path) -> Result<()> {
        self.check_stored(Stored::at(input), input.display())
    }

    pub(crate) fn check_stdin(&self) -> Result<()> {
        self.check_stored(Stored::behind(std::io::stdin()), "standard input")
    }

    fn check_stored(&self, input: Option<Stored>, name: impl Display) -> Result<()> {
        if input.is_some_and(|input| self.outputs.iter().any(|output| output.identity == input.identity)) {
            let error = bad_input!("this is both an input and the output; write to a file outside the inputs");
            return Err(error.at(name));
        }
        Ok(())
    }

    /// Whether a file is the run's log, or an output that is still empty as `> out.jsonl` leaves it.
    /// Neither can be data, so a folder that holds one is read without it.
    pub(crate) fn is_own(&self, file: &Identity) -> bool {
        let empty_outputs = self.outputs.iter().filter(|output| output.is_empty);
        empty_outputs.chain(&self.log).any(|own| own.identity == *file)
    }
}
