//! Records in CSV and TSV, as spreadsheets save them. Every cell is text.
//!
//! Cells are parsed here and not by a CSV library, so that a quote that is never closed is an error and does not
//! silently swallow the rows after it.

use spanloom::files::{Lines, MAX_LINE};
use spanloom::{Result, bad_input};

use super::fields::{Fields, find_field};
use crate::{ReadOptions, Value};

/// How many lines may stand above the header.
const MAX_TITLE_LINES: usize = 32;
const MAX_COLUMNS: usize = 1 << 20;

/// The cells of a line, unless it is broken or ends inside quotes.
fn cells(line: &str, delimiter: char) -> Option<Vec<String>> {
    let mut cells = Vec::new();
    matches!(push_cells(line, delimiter, &mut cells), Ok(None)).then_some(cells)
}

/// Appends the cells of a row. If it ends inside quotes, returns where that cell starts.
fn push_cells(row: &str, delimiter: char, cells: &mut Vec<String>) -> Result<Option<usize>> {
    let mut rest = Some(row);
    while let Some(text) = rest {
        if cells.len() == MAX_COLUMNS {
            return Err(bad_input!("the row has more than the limit of {MAX_COLUMNS} cells; check the delimiter"));
        }
        let plain = text.split_once(delimiter).map_or((text, None), |(cell, after)| (cell, Some(after)));
        let Some(quoted) = text.trim_start_matches(' ').strip_prefix('"') else {
            cells.push(plain.0.into());
            rest = plain.1;
            continue;
        };
        let mut quotes = quoted.match_indices('"').map(|(at, _)| at);
        let end = loop {
            let Some(at) = quotes.next() else { return Ok(Some(row.len() - text.len())) };
            if !quoted[at + 1..].starts_with('"') || quotes.next().is_none() {
                break at;
            }
        };
        let after = quoted[end + 1..].trim_start_matches(' ');
        if after.is_empty() || after.starts_with(delimiter) {
            cells.push(quoted[..end].replace("\"\"", "\""));
            rest = after.strip_prefix(delimiter);
        } else if end < plain.0.len() && !quoted[..end].contains('\n') {
            // Text that merely begins with a quotation, as programs that never quote write it.
            cells.push(plain.0.into());
            rest = plain.1;
        } else {
            return Err(bad_input!(
                "a quoted cell goes on after its closing quote; write a quote inside a cell as two"
            ));
        }
    }
    Ok(None)
}

pub(crate) struct Delimited {
    lines: Lines,
    delimiter: char,
    header: Vec<String>,
    /// Of the text, and then of each extra field.
    columns: Vec<usize>,
}

impl Delimited {
    /// Finds the header: the first line that names the field, split by whichever delimiter gives the most columns.
    pub fn new(mut lines: Lines, usual: char, options: &ReadOptions) -> Result<Self> {
        let (mut delimiters, mut widest) = (vec!['|', '\t', ';', ',', usual], Vec::new());
        while lines.number() < MAX_TITLE_LINES && lines.advance()? {
            let line = lines.text()?;
            if let Some(named) = line.trim_matches('"').strip_prefix("sep=").and_then(|rest| rest.chars().next()) {
                delimiters = vec![named];
                continue;
            }
            let readings = delimiters.iter().filter_map(|&delimiter| Some((delimiter, cells(line, delimiter)?)));
            let names_field = |header: &[String]| header.iter().any(|name| find_field(&[name], &options.field).is_ok());
            let Some((delimiter, header)) = readings.max_by_key(|(_, header)| (names_field(header), header.len()))
            else {
                continue;
            };
            if names_field(&header) {
                let columns = [&options.field].into_iter().chain(&options.extra).map(|name| find_field(&header, name));
                let columns = columns.collect::<Result<_>>().map_err(|error| lines.locate(error))?;
                return Ok(Self { lines, delimiter, header, columns });
            }
            let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
            widest = if filled(&header) > filled(&widest) { header } else { widest };
        }
        let missing = find_field(&widest, &options.field).err().unwrap_or_else(|| bad_input!("there is no header"));
        Err(missing.at(lines.name()))
    }

    /// The next row's first line and its fields. The outer error ends the file; the inner one is only that row's.
    pub fn read(&mut self) -> Result<Option<(usize, Result<Fields>)>> {
        while self.lines.advance()? {
            let (first, mut row) = (self.lines.number(), self.lines.text()?.to_owned());
            let mut cells = Vec::new();
            let mut open = push_cells(&row, self.delimiter, &mut cells);
            while let Ok(Some(start)) = &mut open {
                row.drain(..std::mem::take(start));
                if row.len() > MAX_LINE || !self.lines.advance()? {
                    let name = self.lines.name();
                    return Err(bad_input!(
                        "{name}, line {first}: a quote is never closed; close it, or copy the file again"
                    ));
                }
                let line = self.lines.text()?;
                row.extend(["\n", line]);
                // Only a quote that is not doubled can close the cell.
                if line.replace("\"\"", "").contains('"') {
                    open = push_cells(&row, self.delimiter, &mut cells);
                }
            }
            match open.map(|_| cells) {
                // Files that were joined repeat their header.
                Ok(cells)
                    if cells.iter().all(|cell| cell.trim().is_empty()) || (cells.len() > 1 && cells == self.header) => {
                }
                cells => return Ok(Some((first, cells.and_then(|cells| self.fields(&cells))))),
            }
        }
        Ok(None)
    }

    fn fields(&self, cells: &[String]) -> Result<Fields> {
        let width = self.header.len();
        if cells.iter().skip(width).any(|cell| !cell.is_empty())
            || self.columns.iter().any(|&column| column >= cells.len())
        {
            let (len, delimiter) = (cells.len(), self.delimiter);
            return Err(bad_input!(
                "the row has {len} cells but the header {width}; put quotes around text that holds {delimiter:?}"
            ));
        }
        let extra = self.columns[1..]
            .iter()
            .map(|&column| Value::Json(serde_json::Value::from(&*cells[column]).to_string().into()));
        Ok((Some(cells[self.columns[0]].clone()), extra.collect()))
    }
}
