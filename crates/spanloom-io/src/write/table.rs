//! Rows of named cells, in the format that the output's name asks for.

use std::io::Write;
use std::path::Path;

use spanloom::Result;
use spanloom::internal::bad_input;
use spanloom::internal::files::{Compression, Output, extension};

use super::json_lines::JsonLines;
use super::npy::Arrays;
use super::parquet::Parquet;
use super::{Cell, Shape, is_binary_table, open_output};

/// A stream of rows that all have the same columns.
pub struct Table(Writer);

enum Writer {
    /// One number or text on each line, with nothing around it.
    Values(Output),
    JsonLines(JsonLines),
    Parquet(Parquet),
    Arrays(Arrays),
}

impl Table {
    /// Starts a table in a file, or as JSON Lines on standard output.
    pub fn create(path: Option<&Path>, columns: &[(&str, Shape)]) -> Result<Self> {
        let kind = path.and_then(extension).unwrap_or_default();
        let is_compressed = path.and_then(Compression::of).is_some();
        let writer = match (path, kind.as_str()) {
            (Some(path), "parquet" | "pq") if !is_compressed => Writer::Parquet(Parquet::create(path, columns)?),
            (Some(path), "npy") if !is_compressed => Writer::Arrays(Arrays::create(path, columns)?),
            (Some(path), _) if is_binary_table(path) || kind == "csv" || kind == "tsv" => {
                let advice = "end the name with .jsonl, .jsonl.gz, .jsonl.zst, .parquet or .npy";
                return Err(bad_input!("rows cannot be written in this format; {advice}").in_file(path));
            }
            _ => Writer::JsonLines(JsonLines::create(path, columns.iter().map(|(name, _)| *name))?),
        };
        Ok(Self(writer))
    }

    /// Starts a table of one column of numbers or texts. They are written one on each line, unless the name of the
    /// file asks for a binary table.
    pub fn of_values(path: Option<&Path>, column: (&str, Shape)) -> Result<Self> {
        if path.is_some_and(is_binary_table) {
            return Self::create(path, &[column]);
        }
        Ok(Self(Writer::Values(open_output(path)?)))
    }

    /// Hands the rows so far to a pipe or a terminal, if that is where they go.
    pub fn pass_on(&mut self) -> Result<()> {
        match &mut self.0 {
            Writer::Values(output) => output.pass_on(),
            Writer::JsonLines(writer) => writer.pass_on(),
            Writer::Parquet(_) | Writer::Arrays(_) => Ok(()),
        }
    }

    /// Writes a row with a cell for each column.
    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        match &mut self.0 {
            Writer::Values(output) => Ok(match cells.into_iter().next() {
                Some(Cell::Int(number)) => writeln!(output, "{number}"),
                Some(Cell::Text(text)) => writeln!(output, "{text}"),
                _ => writeln!(output),
            }?),
            Writer::JsonLines(writer) => writer.push(cells),
            Writer::Parquet(writer) => writer.push(cells),
            Writer::Arrays(writer) => writer.push(cells),
        }
    }

    /// Completes the table. Without this, no file is written at all.
    pub fn finish(self) -> Result<()> {
        match self.0 {
            Writer::Values(output) => output.finish(),
            Writer::JsonLines(writer) => writer.into_output().finish(),
            Writer::Parquet(writer) => writer.finish(),
            Writer::Arrays(writer) => writer.finish(),
        }
    }
}
