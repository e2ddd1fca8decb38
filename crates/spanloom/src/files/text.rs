//! From a file's bytes to UTF-8: compression and byte-order marks are recognised, and other encodings are named.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::at_path;
use crate::{Error, Result, bad_input, stop};

const BUFFER: usize = 1 << 16;

/// A character encoding by its usual name, such as `latin1`, `shift_jis` or `utf-16`.
#[derive(Clone, Copy, Debug)]
pub struct Charset(&'static Encoding);

impl FromStr for Charset {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let lower = name.to_lowercase();
        let aliases = [
            ("utf-8-sig", "utf-8"),
            ("cp932", "shift_jis"),
            ("cp936", "gbk"),
            ("cp949", "euc-kr"),
            ("cp950", "big5"),
            ("macroman", "macintosh"),
        ];
        let alias = aliases.iter().find(|alias| alias.0 == lower).map_or(lower.as_str(), |alias| alias.1);
        let spellings = [alias.to_owned(), alias.replace('_', "-"), alias.replace(['-', '_'], "")];
        let found = spellings.iter().find_map(|label| Encoding::for_label_no_replacement(label.as_bytes()));
        found.map(Self).ok_or_else(|| {
            bad_input!("unknown encoding {name:?}; use a name such as utf-8, utf-16, windows-1252 or shift_jis")
        })
    }
}

type Source = Box<dyn Read + Send>;

/// A stream of text with the name that errors call it by. Its bytes are UTF-8 if the file was sound.
pub struct Input {
    /// The path, or "standard input".
    #[doc(hidden)]
    pub name: String,
    /// Without a byte-order mark.
    #[doc(hidden)]
    pub reader: Box<dyn BufRead + Send>,
}

/// The first four bytes, and the stream with them put back. Its first read then gives enough to tell a format by.
fn peek(mut source: Source) -> io::Result<(Vec<u8>, Source)> {
    let mut start = Vec::new();
    match source.by_ref().take(1024).read_to_end(&mut start) {
        Err(error) if start.len() < 4 => return Err(error),
        // It is reported where it happened, with its line.
        Err(error) => source = Box::new(Failed(error)),
        Ok(_) => {}
    }
    Ok((start[..start.len().min(4)].into(), Box::new(Cursor::new(start).chain(source))))
}

struct Failed(io::Error);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

impl Input {
    /// Opens a file.
    pub fn open(path: &Path, charset: Option<Charset>) -> Result<Self> {
        let file = File::open(path).map_err(|error| at_path(path)(error.into()))?;
        Self::new(path.display().to_string(), Box::new(file), charset)
    }

    /// Reads any stream. A byte-order mark overrules `charset`.
    pub fn new(name: String, source: Box<dyn Read + Send>, charset: Option<Charset>) -> Result<Self> {
        let reader = Self::unwrap(source, charset).map_err(|error| error.at(&name))?;
        Ok(Self { name, reader: Box::new(BufReader::with_capacity(BUFFER, reader)) })
    }

    fn unwrap(source: Source, charset: Option<Charset>) -> Result<Source> {
        let (magic, source) = peek(source)?;
        let (start, mut source) = match magic[..] {
            [0x1F, 0x8B, ..] => {
                peek(Unpacked::around(source, |source| Ok(Box::new(flate2::read::MultiGzDecoder::new(source))))?)?
            }
            [0x28, 0xB5, 0x2F, 0xFD] | [0x50..=0x5F, 0x2A, 0x4D, 0x18] => {
                peek(Unpacked::around(source, |source| Ok(Box::new(zstd::Decoder::new(source)?)))?)?
            }
            _ => (magic, source),
        };
        let refuse = |what: &str, fix: &str| Err(bad_input!("this is {what}; {fix}"));
        let (encoding, mark) = match start[..] {
            [b'P', b'K', 3, 4] => {
                return refuse("a zip archive or an office file", "unpack it, or export it as CSV or text");
            }
            [0xFD, b'7', b'z', b'X'] => return refuse("compressed with xz", "unpack it, or use gzip or zstd"),
            [0xFF, 0xFE, 0, 0] | [0, 0, 0xFE, 0xFF] => return refuse("UTF-32", "save it as UTF-8"),
            _ if let Some(marked) = Encoding::for_bom(&start) => marked,
            _ if let Some(Charset(named)) = charset => (named, 0),
            [1..=0x7F, 0, _, 0] => (UTF_16LE, 0),
            [0, 1..=0x7F, 0, _] => (UTF_16BE, 0),
            _ => (UTF_8, 0),
        };
        source.read_exact(&mut [0; 3][..mark])?;
        if encoding == UTF_8 {
            return Ok(source);
        }
        let (source, decoder) =
            (BufReader::with_capacity(BUFFER, source), Some(encoding.new_decoder_without_bom_handling()));
        Ok(Box::new(Transcoded { source, decoder, encoding, is_broken: false }))
    }
}

/// Refuses compressed data that grows beyond 256 MiB and 500 times its size. Text grows about 4 times.
pub fn check_expansion(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > packed.saturating_mul(500).saturating_add(256 << 20) {
        let advice = "if that is as it should be, unpack it first";
        return Err(invalid(format!("the compressed data grows more than the limit of 500 times; {advice}")));
    }
    Ok(())
}

struct Counted(Source, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&len| _ = self.1.fetch_add(len as u64, Relaxed))
    }
}

/// Limits a decompressor, and says what its errors mean.
struct Unpacked {
    decoder: Source,
    packed: Arc<AtomicU64>,
    unpacked: u64,
}

impl Unpacked {
    fn around(source: Source, decoder: fn(Counted) -> io::Result<Source>) -> io::Result<Source> {
        let packed = Arc::<AtomicU64>::default();
        Ok(Box::new(Self { decoder: decoder(Counted(source, packed.clone()))?, packed, unpacked: 0 }))
    }
}

impl Read for Unpacked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.decoder.read(buffer).map_err(|error| match error.raw_os_error() {
            Some(_) => error,
            None => {
                invalid(format!("the compressed data is cut off or damaged ({error}); download or copy the file again"))
            }
        })?;
        stop::tick(len);
        self.unpacked += len as u64;
        check_expansion(self.packed.load(Relaxed), self.unpacked).map(|()| len)
    }
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Converts to UTF-8, and fails where others would put U+FFFD. It is read only through a large buffer.
struct Transcoded {
    source: BufReader<Source>,
    /// `None` after the end.
    decoder: Option<Decoder>,
    encoding: &'static Encoding,
    is_broken: bool,
}

impl Read for Transcoded {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = self.decoder.as_mut().filter(|_| !self.is_broken) {
            let input = self.source.fill_buf()?;
            let is_last = input.is_empty();
            let (result, read, written) = decoder.decode_to_utf8_without_replacement(input, buffer, is_last);
            self.source.consume(read);
            self.is_broken = matches!(result, DecoderResult::Malformed(..));
            if is_last && result == DecoderResult::InputEmpty {
                self.decoder = None;
            }
            if written > 0 {
                return Ok(written);
            }
        }
        match self.is_broken {
            true => Err(invalid(format!("this is not valid {}; check the file's encoding", self.encoding.name()))),
            false => Ok(0),
        }
    }
}

pub(super) fn not_utf8(byte: u8) -> Error {
    bad_input!(
        "the byte 0x{byte:02X} is not UTF-8; save the file as UTF-8, or name its encoding, as in --encoding windows-1252 or encoding=\"windows-1252\""
    )
}

impl Input {
    /// Reads all the text, which may have at most `limit` bytes.
    #[doc(hidden)]
    pub fn read_all(self, limit: usize) -> Result<String> {
        let mut bytes = Vec::new();
        self.reader
            .take(limit as u64 + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| Error::from(error).at(&self.name))?;
        if bytes.len() > limit {
            return Err(bad_input!("{}: the file has more than the limit of {limit} bytes", self.name));
        }
        String::from_utf8(bytes).map_err(|error| {
            let (before, bad) = error.as_bytes().split_at(error.utf8_error().valid_up_to());
            not_utf8(bad[0]).at(format_args!("{}, line {}", self.name, 1 + memchr::memchr_iter(b'\n', before).count()))
        })
    }
}

/// The text of a file of at most `limit` bytes.
pub fn read_text(path: &Path, limit: usize) -> Result<String> {
    if path.metadata().is_ok_and(|file| file.len() > 2 * limit as u64) {
        return Err(bad_input!("{}: the file has more than the limit of {limit} bytes", path.display()));
    }
    Input::open(path, None)?.read_all(limit)
}

/// The text of a download.
#[cfg(feature = "hub")]
pub(crate) fn decode_text(bytes: Vec<u8>) -> Result<String> {
    Input::new("the download".into(), Box::new(Cursor::new(bytes)), None)?.read_all(spanloom_core::spec::MAX_FILE_BYTES)
}
