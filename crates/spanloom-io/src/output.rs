//! Standard output, or a file that appears only when it is whole.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use spanloom::Result;
use spanloom::files::AtomicFile;

/// Where a command's result goes.
pub struct Output(Target);

enum Target {
    Stdout(BufWriter<Stdout>),
    File(AtomicFile),
}

impl Output {
    /// `None` and `-` mean standard output.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        Ok(Self(match path.filter(|path| *path != Path::new("-")) {
            Some(path) => Target::File(AtomicFile::create(path)?),
            None => Target::Stdout(BufWriter::with_capacity(1 << 16, io::stdout())),
        }))
    }

    /// Completes the output. Without this, a file is not written at all.
    pub fn finish(self) -> Result<()> {
        match self.0 {
            Target::Stdout(mut out) => Ok(out.flush()?),
            Target::File(file) => file.finish(),
        }
    }

    fn target(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Target::Stdout(out) => out,
            Target::File(file) => file,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.target().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target().flush()
    }
}
