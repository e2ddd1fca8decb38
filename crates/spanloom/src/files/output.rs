//! A stream of output: standard output, or a file that appears only when it is whole and is compressed if its name
//! says so.

use std::io::{self, BufWriter, Stdout, Write};
use std::path::Path;

use flate2::write::GzEncoder;

use super::{AtomicFile, Compression, extension};
use crate::{Result, bad_input};

const BUFFER: usize = 1 << 16;
/// Higher levels take several times as long for a few percent.
const GZIP_LEVEL: u32 = 3;
/// Extensions that promise a container which a plain stream of bytes is not.
const CONTAINERS: [&str; 12] = ["7z", "bgz", "br", "bz2", "lz4", "lzma", "parquet", "pq", "tar", "tgz", "xz", "zip"];

/// Where a result goes.
pub struct Output {
    target: Target,
    /// Whether somebody may be reading the bytes as they come.
    is_live: bool,
}

enum Target {
    Stdout(BufWriter<Stdout>),
    File(AtomicFile),
    Gzip(Box<BufWriter<GzEncoder<AtomicFile>>>),
    Zstd(Box<zstd::Encoder<'static, AtomicFile>>),
}

impl Output {
    /// Standard output.
    pub fn stdout() -> Self {
        Self { target: Target::Stdout(BufWriter::with_capacity(BUFFER, io::stdout())), is_live: true }
    }

    /// Starts a file. A name that promises another container than gzip or zstd is refused.
    pub fn create(path: &Path) -> Result<Self> {
        if let Some(container) = extension(path).filter(|extension| CONTAINERS.contains(&extension.as_str())) {
            let error = bad_input!("this cannot be written as .{container}; use another name; .gz and .zst compress");
            return Err(error.in_file(path));
        }
        let file = AtomicFile::create(path)?;
        let is_live = file.is_in_place();
        let target = match Compression::of(path) {
            None => Target::File(file),
            Some(Compression::Gzip) => {
                let encoder = GzEncoder::new(file, flate2::Compression::new(GZIP_LEVEL));
                Target::Gzip(Box::new(BufWriter::with_capacity(BUFFER, encoder)))
            }
            Some(Compression::Zstd) => {
                let mut encoder = zstd::Encoder::new(file, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Target::Zstd(Box::new(encoder))
            }
        };
        Ok(Self { target, is_live })
    }

    /// Hands what was written so far to a pipe or a terminal. A file is left alone, so that its compressed bytes do not
    /// depend on how fast the input came.
    pub fn pass_on(&mut self) -> Result<()> {
        if self.is_live {
            self.flush()?;
        }
        Ok(())
    }

    /// Completes the output. Without this, a file is not written at all.
    pub fn finish(self) -> Result<()> {
        match self.into_file()? {
            Some(file) => file.finish(),
            None => Ok(()),
        }
    }

    /// Writes out what is buffered, and gives the file if there is one.
    pub fn into_file(self) -> io::Result<Option<AtomicFile>> {
        match self.target {
            Target::Stdout(mut stdout) => stdout.flush().map(|()| None),
            Target::File(file) => Ok(Some(file)),
            Target::Gzip(encoder) => encoder.into_inner()?.finish().map(Some),
            Target::Zstd(encoder) => encoder.finish().map(Some),
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match &mut self.target {
            Target::Stdout(stdout) => stdout,
            Target::File(file) => file,
            Target::Gzip(encoder) => encoder,
            Target::Zstd(encoder) => encoder,
        }
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}

/// Writes a whole file as an [`Output`], so that it is compressed if its name says so.
pub fn write(path: &Path, content: &[u8]) -> Result<()> {
    let mut output = Output::create(path)?;
    output.write_all(content)?;
    output.finish()
}
