//! FASTA and FASTQ records, one at a time. Either may be wrapped.

use std::fmt::Display;

use spanloom_core::MAX_TEXT_BYTES;

use crate::files::{Input, Lines};
use crate::{Error, Result};

pub(super) struct Record {
    /// The header up to its first space.
    pub name: String,
    /// In capitals, without whitespace. All ASCII.
    pub bases: String,
}

pub(super) struct Reader {
    lines: Lines,
    /// Whether the latest line is the next record's header, which was met at the end of the last.
    is_at_header: bool,
    name: String,
}

impl Reader {
    pub fn new(input: Input) -> Self {
        Self { lines: Lines::new(input), is_at_header: false, name: String::new() }
    }

    pub fn file(&self) -> &str {
        self.lines.name()
    }

    fn error(&self, message: impl Display) -> Error {
        self.locate(crate::bad_input!("{message}"))
    }

    fn locate(&self, error: Error) -> Error {
        self.lines.locate(if self.name.is_empty() { error } else { error.at(format_args!("record {:.80}", self.name)) })
    }

    fn advance(&mut self) -> Result<bool> {
        self.lines.advance_unlocated().map_err(|error| self.locate(error))
    }

    fn line(&self) -> &[u8] {
        self.lines.bytes().trim_ascii()
    }

    pub fn read(&mut self) -> Result<Option<Record>> {
        while !std::mem::take(&mut self.is_at_header) {
            if !self.advance()? {
                return Ok(None);
            }
            match self.line().first() {
                Some(b'>' | b'@') => break,
                None | Some(b';' | b'#' | b'!') => {}
                _ if self.name.is_empty() => {
                    return Err(self.error("this is not FASTA or FASTQ, where a record starts with > or @"));
                }
                _ => {
                    return Err(self
                        .error("a header with @ should follow the quality; is the quality longer than the sequence?"));
                }
            }
        }
        let title = self.line()[1..].trim_ascii().to_vec();
        let name = title.split(u8::is_ascii_whitespace).next().unwrap_or_default();
        self.name = match str::from_utf8(name) {
            Ok("") => format!("line{}", self.lines.number()),
            Ok(name) => name.into(),
            Err(_) => return Err(self.lines.error("the record's name is not UTF-8; save the file as UTF-8")),
        };
        let mut bases = Vec::new();
        if self.line()[0] == b'>' { self.fasta(&mut bases) } else { self.fastq(&title, &mut bases) }?;
        bases.shrink_to_fit();
        Ok(Some(Record { name: self.name.clone(), bases: String::from_utf8(bases).expect("only ASCII is kept") }))
    }

    fn append_line(&self, bases: &mut Vec<u8>) -> Result<()> {
        let line = self.line();
        let is_plain = |byte: u8| byte.is_ascii_graphic() & (byte != b'>');
        if line.iter().fold(true, |all, &byte| all & is_plain(byte)) {
            bases.extend(line.iter().map(u8::to_ascii_uppercase));
        } else {
            for c in String::from_utf8_lossy(line).chars().filter(|c| !c.is_whitespace()) {
                match u8::try_from(c) {
                    Ok(byte) if is_plain(byte) => bases.push(byte.to_ascii_uppercase()),
                    Ok(b'>') => {
                        return Err(self.error(
                            "a header starts inside a line; files that are joined must each end in a line break",
                        ));
                    }
                    _ => {
                        return Err(
                            self.error(format_args!("{c:?} cannot be part of a sequence; is the file damaged?"))
                        );
                    }
                }
            }
        }
        if bases.len() > MAX_TEXT_BYTES {
            return Err(self.error(format_args!("a record may have at most {MAX_TEXT_BYTES} bases; split it")));
        }
        Ok(())
    }

    fn fasta(&mut self, bases: &mut Vec<u8>) -> Result<()> {
        while !self.is_at_header && self.advance()? {
            match self.line().first() {
                Some(b'>') => self.is_at_header = true,
                Some(b';' | b'#') => {}
                Some(b'@') => {
                    return Err(
                        self.error("a FASTQ header follows a FASTA record; keep the two formats in separate files")
                    );
                }
                _ => self.append_line(bases)?,
            }
        }
        Ok(())
    }

    /// A quality line may start with `@` or `+`, so only its length tells where it ends.
    fn fastq(&mut self, title: &[u8], bases: &mut Vec<u8>) -> Result<()> {
        const CUT_OFF: &str = "the file ends inside this record; download or copy it again";
        loop {
            match self.advance()?.then(|| self.line()) {
                None => return Err(self.error(CUT_OFF)),
                Some([b'+', again @ ..]) if again.is_empty() || again.trim_ascii() == title => break,
                Some([b'+', ..]) => return Err(self.error("the + line names another record; are lines missing?")),
                Some([b'@', ..]) => {
                    return Err(self.error("the next record starts before this one's + line; are lines missing?"));
                }
                Some(_) => self.append_line(bases)?,
            }
        }
        let mut quality = 0;
        while quality < bases.len() {
            if !self.advance()? {
                return Err(self.error(CUT_OFF));
            }
            if let Some(byte) = self.line().iter().find(|byte| !byte.is_ascii_graphic()) {
                return Err(self.error(format_args!(
                    "the byte 0x{byte:02X} cannot be a quality; is the quality too short, or the file damaged?"
                )));
            }
            quality += self.line().len();
        }
        if quality > bases.len() {
            return Err(
                self.error(format_args!("the quality is not as long as the {} bases; is it cut short?", bases.len()))
            );
        }
        Ok(())
    }
}
