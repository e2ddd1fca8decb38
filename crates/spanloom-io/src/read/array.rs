//! The items of one JSON array, a record at a time, however large the array is.

use spanloom::files::{Input, MAX_LINE};
use spanloom::{Error, Result, bad_input};

use super::fields::Fields;
use super::json;
use crate::ReadOptions;

/// Whether a stream that starts so is one array of records. With `lists`, an array of plain values is itself a record.
pub(crate) fn is_array(start: &[u8], lists: bool) -> bool {
    match start.trim_ascii_start().strip_prefix(b"[").map(<[u8]>::trim_ascii_start) {
        Some([b'{', rest @ ..]) => rest.trim_ascii_start().starts_with(b"\""),
        Some([b'"', ..] | [b']']) => !lists,
        _ => false,
    }
}

pub(crate) struct Array {
    input: Input,
    line: usize,
    /// How many brackets are open. The items lie at 1.
    depth: usize,
}

impl Array {
    pub fn new(input: Input) -> Self {
        Self { input, line: 1, depth: 0 }
    }

    fn error(&self, message: &str) -> Error {
        bad_input!("{}, line {}: {message}", self.input.name, self.line)
    }

    /// The next item's first line and its fields. The outer error ends the file; the inner one is only that item's.
    pub fn read(&mut self, options: &ReadOptions) -> Result<Option<(usize, Result<Fields>)>> {
        let (mut item, mut first, mut in_string, mut is_escaped) = (Vec::new(), self.line, false, false);
        loop {
            let Input { reader, name } = &mut self.input;
            let buffer =
                reader.fill_buf().map_err(|error| Error::from(error).at(format_args!("{name}, line {}", self.line)))?;
            let (mut used, mut is_whole, mut is_stray) = (0, false, false);
            for &byte in buffer {
                (used, self.line) = (used + 1, self.line + usize::from(byte == b'\n'));
                let depth = self.depth;
                match byte {
                    _ if in_string => {
                        (in_string, is_escaped) = (is_escaped || byte != b'"', !is_escaped && byte == b'\\')
                    }
                    _ if byte.is_ascii_whitespace() && item.is_empty() => continue,
                    b'[' => self.depth += 1,
                    _ if depth == 0 => is_stray = true,
                    b'{' => self.depth += 1,
                    b']' | b'}' => self.depth -= 1,
                    _ => in_string = byte == b'"',
                }
                let is_between = depth == 0 || self.depth == 0 || (depth == 1 && byte == b',' && !in_string);
                is_whole = is_between && !item.is_empty();
                if is_whole || is_stray {
                    break;
                } else if !is_between {
                    first = if item.is_empty() { self.line } else { first };
                    item.push(byte);
                }
            }
            reader.consume(used);
            if is_whole {
                let text = str::from_utf8(&item)
                    .map_err(|_| bad_input!("this is not UTF-8; save the file so, or name its --encoding"));
                return Ok(Some((first, text.and_then(|text| json::fields(text, options)))));
            } else if is_stray {
                return Err(self.error("there is text after the JSON array; remove it, or pass --format text"));
            } else if item.len() > MAX_LINE {
                return Err(self.error("a record may have at most 1 GiB; is a quote or a bracket missing?"));
            } else if used == 0 {
                return if self.depth == 0 {
                    Ok(None)
                } else {
                    Err(self.error("the JSON array is cut off; copy the file again"))
                };
            }
        }
    }
}
