//! Numbered lines, whichever system's line ends they have.

use std::fmt::Display;

use super::Input;
use super::text::not_utf8;
use crate::{Error, Result, bad_input, stop};

/// The longest line, in bytes.
pub const MAX_LINE: usize = 1 << 30;

/// Reads lines that end in LF, CRLF or CR. The last needs no end.
pub struct Lines {
    input: Input,
    line: Vec<u8>,
    number: usize,
    after_cr: bool,
}

impl Lines {
    /// Starts before the first line.
    pub fn new(input: Input) -> Self {
        Self { input, line: Vec::new(), number: 0, after_cr: false }
    }

    /// The name of the file.
    pub fn name(&self) -> &str {
        &self.input.name
    }

    /// The number of the latest line, from 1.
    pub fn number(&self) -> usize {
        self.number
    }

    /// An input error at the latest line.
    pub fn error(&self, message: impl Display) -> Error {
        self.locate(bad_input!("{message}"))
    }

    /// Puts the file and the latest line in front of an error.
    pub fn locate(&self, error: Error) -> Error {
        error.at(format_args!("{}, line {}", self.input.name, self.number))
    }

    /// Moves to the next line. Returns `false` at the end.
    pub fn advance(&mut self) -> Result<bool> {
        self.advance_unlocated().map_err(|error| self.locate(error))
    }

    pub(crate) fn advance_unlocated(&mut self) -> Result<bool> {
        self.line.clear();
        self.line.shrink_to(1 << 20);
        self.number += 1;
        loop {
            let buffer = match self.input.reader.fill_buf() {
                Ok(buffer) => buffer,
                Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {
                    stop::check();
                    continue;
                }
                Err(error) => return Err(error.into()),
            };
            if buffer.is_empty() {
                self.number -= usize::from(self.line.is_empty());
                return Ok(!self.line.is_empty());
            }
            let start = usize::from(std::mem::take(&mut self.after_cr) && buffer[0] == b'\n');
            let end = memchr::memchr2(b'\n', b'\r', &buffer[start..]).map(|len| start + len);
            self.line.extend_from_slice(&buffer[start..end.unwrap_or(buffer.len())]);
            self.after_cr = end.is_some_and(|end| buffer[end] == b'\r');
            let used = end.map_or(buffer.len(), |end| end + 1);
            self.input.reader.consume(used);
            stop::tick(16 + used);
            if self.line.len() > MAX_LINE {
                return Err(bad_input!("the line is longer than the limit of {MAX_LINE} bytes; split it"));
            }
            if end.is_some() {
                return Ok(true);
            }
        }
    }

    /// The latest line without its end. A byte-order mark, as joining files leaves them, is no part of it.
    pub fn bytes(&self) -> &[u8] {
        self.line.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(&self.line)
    }

    /// The same as text.
    pub fn text(&self) -> Result<&str> {
        str::from_utf8(self.bytes()).map_err(|error| self.locate(not_utf8(self.bytes()[error.valid_up_to()])))
    }
}
