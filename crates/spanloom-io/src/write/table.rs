//! Rows of named cells, in the format that the output's name asks for.

use std::path::Path;

use spanloom::{Result, Span, bad_input};

use super::json_lines::JsonLines;
use super::npy::Arrays;
use super::parquet::Parquet;
use crate::Value;
use crate::format::extension;

/// What the cells of a column are, if they are not null. A file has these types even if it has no rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// [`Cell::Int`].
    Int,
    /// [`Cell::Text`].
    Text,
    /// [`Cell::Span`].
    Span,
    /// [`Cell::Spans`].
    Spans,
    /// [`Cell::Texts`].
    Texts,
    /// [`Cell::Ids`] or [`Cell::Ints`], with an item for each token.
    TokenInts,
    /// [`Cell::Spans`], with an item for each token.
    TokenSpans,
    /// [`Cell::Kept`].
    Kept,
}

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
    /// A field of the input.
    Kept(&'a Value),
}

/// A stream of rows that all have the same columns.
pub struct Table(Writer);

enum Writer {
    JsonLines(JsonLines),
    Parquet(Parquet),
    Arrays(Arrays),
}

impl Table {
    /// Starts a table in a file, or as JSON Lines on standard output.
    pub fn create(path: Option<&Path>, columns: &[(&str, Shape)]) -> Result<Self> {
        let kind = path.and_then(extension).unwrap_or_default();
        let is_last = |path: &Path| {
            path.extension().is_some_and(|last| last.to_string_lossy().trim().eq_ignore_ascii_case(&kind))
        };
        Ok(Self(match (path, kind.as_str()) {
            (Some(path), "parquet" | "pq") if is_last(path) => Writer::Parquet(Parquet::create(path, columns)?),
            (Some(path), "npy") if is_last(path) => Writer::Arrays(Arrays::create(path, columns)?),
            (Some(path), "csv" | "tsv" | "xlsx" | "npz" | "arrow" | "feather" | "parquet" | "pq" | "npy") => {
                return Err(bad_input!(
                    "{}: rows cannot be written in this format; end the name with .jsonl, .jsonl.gz, .jsonl.zst, .parquet or .npy",
                    path.display()
                ));
            }
            _ => Writer::JsonLines(JsonLines::create(path, columns.iter().map(|column| column.0))?),
        }))
    }

    /// Writes a row with a cell for each column.
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        match &mut self.0 {
            Writer::JsonLines(writer) => writer.push(cells),
            Writer::Parquet(writer) => writer.push(cells),
            Writer::Arrays(writer) => writer.push(cells),
        }
    }

    /// Completes the table. Without this, no file is written at all.
    pub fn finish(self) -> Result<()> {
        match self.0 {
            Writer::JsonLines(writer) => writer.into_output().finish(),
            Writer::Parquet(writer) => writer.finish(),
            Writer::Arrays(writer) => writer.finish(),
        }
    }
}
