//! The items of one JSON array, a record at a time, however large the array is.

use spanloom::internal::bad_input;
use spanloom::internal::files::{Input, MAX_LINE};
use spanloom::{Error, Result};

use super::found::{Found, Position};
use super::{ReadOptions, Reader, json};

/// Whether a stream that starts so is one array of records. With `lists`, an array of plain values is itself a record.
pub(super) fn is_array(start: &[u8], lists: bool) -> bool {
    match start.trim_ascii_start().strip_prefix(b"[").map(<[u8]>::trim_ascii_start) {
        Some([b'{', rest @ ..]) => rest.trim_ascii_start().starts_with(b"\""),
        Some([b'"', ..] | [b']']) => !lists,
        _ => false,
    }
}

/// What a byte is to the array.
#[derive(PartialEq)]
enum Part {
    Item,
    /// One of the array's own brackets or commas.
    Frame,
    /// Whitespace outside any string.
    Space,
    /// Anything else outside the array.
    Stray,
}

/// Follows just enough of JSON's syntax to see where an item ends. The item is then parsed on its own.
#[derive(Default)]
struct Scanner {
    /// How many brackets are open. The items lie at 1.
    depth: usize,
    is_in_string: bool,
    is_after_backslash: bool,
}

impl Scanner {
    fn step(&mut self, byte: u8) -> Part {
        if self.is_in_string {
            self.is_in_string = self.is_after_backslash || byte != b'"';
            self.is_after_backslash = !self.is_after_backslash && byte == b'\\';
            return Part::Item;
        }
        let depth_before = self.depth;
        match byte {
            _ if byte.is_ascii_whitespace() => return Part::Space,
            b'[' => self.depth += 1,
            _ if self.depth == 0 => return Part::Stray,
            b'{' => self.depth += 1,
            b']' | b'}' => self.depth -= 1,
            b',' if self.depth == 1 => return Part::Frame,
            b'"' => self.is_in_string = true,
            _ => {}
        }
        if depth_before == 0 || self.depth == 0 { Part::Frame } else { Part::Item }
    }
}

pub(super) struct Array {
    input: Input,
    scanner: Scanner,
    line: usize,
}

impl Array {
    pub fn new(input: Input) -> Self {
        Self { input, scanner: Scanner::default(), line: 1 }
    }

    /// Reads the next item into `item`, which stays empty at the end, and gives the line that it starts on.
    fn next_item(&mut self, item: &mut Vec<u8>) -> Result<usize> {
        let mut first_line = self.line;
        while item.len() <= MAX_LINE {
            let buffer = self.input.reader.fill_buf()?;
            if buffer.is_empty() && self.scanner.depth > 0 {
                return Err(bad_input!("the JSON array is cut off; copy the file again"));
            }
            let mut used = 0;
            let mut is_whole = buffer.is_empty();
            while !is_whole && let Some(&byte) = buffer.get(used) {
                used += 1;
                self.line += usize::from(byte == b'\n');
                if item.is_empty() {
                    first_line = self.line;
                }
                match self.scanner.step(byte) {
                    Part::Stray => {
                        return Err(bad_input!("there is text after the JSON array; remove it, or pass --format text"));
                    }
                    Part::Frame => is_whole = !item.is_empty(),
                    Part::Space if item.is_empty() => {}
                    Part::Space | Part::Item => item.push(byte),
                }
            }
            self.input.reader.consume(used);
            if is_whole {
                return Ok(first_line);
            }
        }
        Err(bad_input!("a record may have at most 1 GiB; is a quote or a bracket missing?"))
    }

    fn locate(&self, error: Error) -> Error {
        error.at(format_args!("{}, line {}", self.input.name, self.line))
    }
}

impl Reader for Array {
    fn read(&mut self, options: &ReadOptions, found: &mut Found) -> Result<bool> {
        let mut item = Vec::new();
        let line = self.next_item(&mut item).map_err(|error| self.locate(error))?;
        if item.is_empty() {
            return Ok(false);
        }
        found.record(Position::Line(line), self.input.as_text(&item).and_then(|json| json::fields(json, options)));
        Ok(true)
    }
}
