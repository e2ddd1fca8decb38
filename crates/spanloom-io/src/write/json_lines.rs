//! Rows as JSON Lines.

use std::io::Write;
use std::path::Path;

use spanloom::internal::files::Output;
use spanloom::{Result, Span};

use super::{Cell, open_output};

pub(super) struct JsonLines {
    output: Output,
    /// Each column's name as JSON.
    names: Vec<String>,
    /// The row that is being written. It is kept so that its memory is used again.
    line: Vec<u8>,
}

fn number(line: &mut Vec<u8>, value: impl itoa::Integer) {
    line.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

fn list<T: Copy>(line: &mut Vec<u8>, items: &[T], item: impl Fn(&mut Vec<u8>, T)) {
    line.push(b'[');
    for (index, &value) in items.iter().enumerate() {
        if index > 0 {
            line.push(b',');
        }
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

impl JsonLines {
    pub fn create<'a>(path: Option<&Path>, names: impl Iterator<Item = &'a str>) -> Result<Self> {
        let names = names.map(|name| serde_json::Value::from(name).to_string()).collect();
        Ok(Self { output: open_output(path)?, names, line: Vec::new() })
    }

    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let line = &mut self.line;
        line.clear();
        for (name, cell) in self.names.iter().zip(cells) {
            line.push(if line.is_empty() { b'{' } else { b',' });
            line.extend_from_slice(name.as_bytes());
            line.push(b':');
            match cell {
                Cell::Null => line.extend(b"null"),
                Cell::Int(value) => number(line, value),
                Cell::Text(value) => text(line, value),
                Cell::Ids(values) => list(line, values, number),
                Cell::Ints(values) => list(line, values, number),
                Cell::Span(value) => span(line, value),
                Cell::Spans(values) => list(line, values, span),
                Cell::Texts(values) => list(line, values, text),
                // A value from an indented JSON array has line breaks between its parts.
                Cell::Kept(value) => line.extend(value.json()?.bytes().filter(|byte| !matches!(byte, b'\n' | b'\r'))),
            }
        }
        line.extend(b"}\n");
        Ok(self.output.write_all(line)?)
    }

    pub fn pass_on(&mut self) -> Result<()> {
        self.output.pass_on()
    }

    pub fn into_output(self) -> Output {
        self.output
    }
}
