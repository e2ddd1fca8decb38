//! Rows of named cells, written as JSON Lines.

use std::io::Write;
use std::path::Path;

use serde_json::value::RawValue;
use spanloom::{Result, Span};

use crate::Output;

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// No value.
    Null,
    /// A whole number.
    Int(i64),
    /// Text.
    Text(&'a str),
    /// A list of ids.
    Ids(&'a [u32]),
    /// A list of numbers that may be negative.
    Ints(&'a [i32]),
    /// One span.
    Span(Span),
    /// A list of spans.
    Spans(&'a [Span]),
    /// A list of texts.
    Texts(&'a [&'a str]),
    /// Anything, as JSON.
    Json(&'a RawValue),
}

/// A stream of rows that all have the same columns.
pub struct Table {
    output: Output,
    /// Each column's name as JSON.
    names: Vec<String>,
    line: Vec<u8>,
}

fn number(line: &mut Vec<u8>, value: impl itoa::Integer) {
    line.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn list<T: Copy>(line: &mut Vec<u8>, items: &[T], item: impl Fn(&mut Vec<u8>, T)) {
    line.push(b'[');
    for (index, &value) in items.iter().enumerate() {
        line.extend((index > 0).then_some(b','));
        item(line, value);
    }
    line.push(b']');
}

fn span(line: &mut Vec<u8>, span: Span) {
    list(line, &[span.start, span.end], number);
}

fn text(line: &mut Vec<u8>, text: &str) {
    serde_json::to_writer(line, text).expect("writing to memory");
}

impl Table {
    /// Starts a table in a file, or on standard output.
    pub fn create(path: Option<&Path>, columns: &[&str]) -> Result<Self> {
        if let Some((path, kind)) = path.and_then(|path| Some((path, crate::records::table_extension(path)?))) {
            return Err(spanloom::bad_input!(
                "{}: .{kind} files are not supported; name a .jsonl file",
                path.display()
            ));
        }
        let names = columns.iter().map(|&name| serde_json::Value::from(name).to_string()).collect();
        Ok(Self { output: Output::create(path)?, names, line: Vec::new() })
    }

    /// Writes a row with a cell for each column.
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let line = &mut self.line;
        line.clear();
        for (name, cell) in self.names.iter().zip(cells) {
            line.push(if line.is_empty() { b'{' } else { b',' });
            line.extend(name.bytes().chain(*b":"));
            match cell {
                Cell::Null => line.extend(b"null"),
                Cell::Int(value) => number(line, value),
                Cell::Text(value) => text(line, value),
                Cell::Ids(values) => list(line, values, number),
                Cell::Ints(values) => list(line, values, number),
                Cell::Span(value) => span(line, value),
                Cell::Spans(values) => list(line, values, span),
                Cell::Texts(values) => list(line, values, text),
                Cell::Json(value) => line.extend(value.get().bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
            }
        }
        line.extend(b"}\n");
        Ok(self.output.write_all(line)?)
    }

    /// Completes the table. Without this, a file is not written at all.
    pub fn finish(self) -> Result<()> {
        self.output.finish()
    }
}
