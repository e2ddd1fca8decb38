//! Standard output, or a file that appears only when it is whole and is compressed if its name says so.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use flate2::write::GzEncoder;
use spanloom::Result;
use spanloom::files::AtomicFile;

const BUFFER: usize = 1 << 16;

/// Where a command's result goes.
pub struct Output(Target);

enum Target {
    Stdout(BufWriter<Stdout>),
    File(AtomicFile),
    Gzip(Box<BufWriter<GzEncoder<AtomicFile>>>),
    Zstd(Box<zstd::Encoder<'static, AtomicFile>>),
}

impl Output {
    /// `None` and `-` mean standard output.
    pub fn create(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self(Target::Stdout(BufWriter::with_capacity(BUFFER, io::stdout()))));
        };
        let file = AtomicFile::create(path)?;
        Ok(Self(match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().trim() {
            "gz" => {
                Target::Gzip(BufWriter::with_capacity(BUFFER, GzEncoder::new(file, flate2::Compression::new(3))).into())
            }
            "zst" | "zstd" => Target::Zstd(zstd::Encoder::new(file, 0)?.into()),
            _ => Target::File(file),
        }))
    }

    /// Completes the output. Without this, a file is not written at all.
    pub fn finish(self) -> Result<()> {
        self.into_file()?.map_or(Ok(()), AtomicFile::finish)
    }

    /// Writes out what is buffered, and gives the file if there is one.
    pub(super) fn into_file(self) -> io::Result<Option<AtomicFile>> {
        match self.0 {
            Target::Stdout(mut out) => out.flush().map(|()| None),
            Target::File(file) => Ok(Some(file)),
            Target::Gzip(packer) => packer.into_inner()?.finish().map(Some),
            Target::Zstd(packer) => packer.finish().map(Some),
        }
    }

    fn target(&mut self) -> &mut dyn Write {
        match &mut self.0 {
            Target::Stdout(out) => out,
            Target::File(file) => file,
            Target::Gzip(packer) => packer,
            Target::Zstd(packer) => packer,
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
