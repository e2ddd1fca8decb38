//! Records in CSV and TSV, as spreadsheets save them: finding the header, and picking each row's fields.

use spanloom::internal::bad_input;
use spanloom::internal::files::{Dialect, Lines, MAX_TITLE_LINES, Rows, Verdict, judge_header};
use spanloom::{Error, Result};

use super::fields::{Fields, find_columns, find_field, is_alike};
use super::found::{Found, Position};
use super::lines::BLANK_LINES;
use super::{ReadOptions, Reader};
use crate::{Concern, Value, list_as_json};

const TITLE_LINES: Concern = Concern::remark("lines above a header passed over");
const DOUBTFUL_HEADER: Concern = Concern::loss("lines taken for a header although a line above could be one")
    .advising("give the header's line with --header-line");
const REPEATED_HEADERS: Concern = Concern::remark("rows passed over that repeat the header");
const SHORT_ROWS: Concern = Concern::loss("rows with fewer cells than the header").advising("is the file cut off?");
const DOUBTFUL_QUOTES: Concern = Concern::loss("rows whose quotes may be part of the text")
    .advising("pass --quote none if they are, or --quote double if they only mark cells");
const LISTS: Concern =
    Concern::loss("cells that hold a list, read as the text that spells it").advising("join its items first");

/// A line of the sample, cut into cells in one way.
struct Reading {
    /// Its index in the sample.
    at: usize,
    dialect: Dialect,
    cells: Vec<String>,
    /// Which cell names the text's field, if any does.
    column: Option<usize>,
}

impl Reading {
    /// Cuts a line at whichever delimiter lets it name the field, and among those gives the most cells.
    fn best(sample: &[String], at: usize, delimiters: &[char], options: &ReadOptions) -> Option<Self> {
        let read = |&delimiter: &char| {
            let dialect = Dialect { delimiter, quote: options.quote };
            let cells = dialect.split(&sample[at]).ok()?;
            let column = cells.iter().position(|cell| is_alike(cell, &options.field));
            Some(Self { at, dialect, cells, column })
        };
        delimiters.iter().filter_map(read).max_by_key(|reading| (reading.column.is_some(), reading.cells.len()))
    }

    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// Whether it names the field and has no number, which at the top of a file leaves no doubt.
    fn is_plain_header(&self) -> bool {
        self.column.is_some() && self.cells.iter().all(|cell| cell.trim().parse::<f64>().is_err())
    }
}

/// The delimiter that Excel's line `sep=;` declares.
fn declared_delimiter(line: &str) -> Option<char> {
    line.trim_matches('"').strip_prefix("sep=")?.chars().next()
}

/// The delimiters to try. Of those that fit equally well, the last wins.
fn delimiters(sample: &[String], usual: char, options: &ReadOptions) -> Vec<char> {
    match options.delimiter.or_else(|| declared_delimiter(sample.iter().find(|line| !line.trim().is_empty())?)) {
        Some(delimiter) => vec![delimiter],
        None => vec!['|', '\t', ';', ',', usual],
    }
}

fn find_header(rows: &mut Rows, usual: char, options: &ReadOptions, found: &mut Found) -> Result<Reading> {
    // Most tables start with their header, and a pipe should not be waited on for more lines to see that.
    let line = options.header_line.unwrap_or(1);
    let sample = rows.sample(line)?;
    let first = (sample.len() == line)
        .then(|| Reading::best(&sample, line - 1, &delimiters(&sample, usual, options), options))
        .flatten();
    match first {
        Some(header) if options.header_line.is_some() || header.is_plain_header() => return Ok(header),
        None if options.header_line.is_some() => {
            return Err(rows.locate(bad_input!("there is no header here; check --header-line"), line));
        }
        _ => {}
    }

    let sample = rows.sample(2 * MAX_TITLE_LINES)?;
    let delimiters = delimiters(&sample, usual, options);
    let readings =
        (0..sample.len().min(MAX_TITLE_LINES)).filter_map(|at| Reading::best(&sample, at, &delimiters, options));
    let mut widest: Option<Reading> = None;
    for reading in readings {
        let Some(column) = reading.column else {
            if widest.as_ref().is_none_or(|widest| reading.filled() > widest.filled()) {
                widest = Some(reading);
            }
            continue;
        };
        let line = reading.at + 1;
        match judge_header(&sample, reading.at, column, reading.dialect) {
            Verdict::Header => {}
            Verdict::Doubtful => found.note(Position::Line(line), &DOUBTFUL_HEADER, 1),
            Verdict::Data => {
                let advice = format!(
                    "line {line} has that word but looks like data; if it is the header, pass --header-line {line}"
                );
                return Err(no_header(widest, options).with_advice(advice).at(rows.name()));
            }
        }
        return Ok(reading);
    }
    // A file in another encoding has no header that can be read, and that is the better thing to say.
    rows.skip(sample.len())?;
    Err(no_header(widest, options).at(rows.name()))
}

/// The error for a table without the field. Its `widest` line is most likely the header.
fn no_header(widest: Option<Reading>, options: &ReadOptions) -> Error {
    let missing = widest.and_then(|widest| find_field(&widest.cells, &options.field).err());
    missing.unwrap_or_else(|| bad_input!("there is no header that names the field {:?}; add one", options.field))
}

pub(super) struct Delimited {
    rows: Rows,
    header: Vec<String>,
    /// The column of the text, and then that of each extra field.
    columns: Vec<usize>,
}

impl Delimited {
    /// Finds the header. The `usual` delimiter is the one that the format's name stands for.
    pub fn new(lines: Lines, usual: char, options: &ReadOptions, found: &mut Found) -> Result<Self> {
        let mut rows = Rows::new(lines, Dialect::new(usual));
        let Reading { at, dialect, cells: header, .. } = find_header(&mut rows, usual, options, found)?;
        let is_title = |line: &&String| line.contains(char::is_alphanumeric) && declared_delimiter(line).is_none();
        if options.header_line.is_none() {
            found.note(Position::Whole, &TITLE_LINES, rows.sample(at)?.iter().filter(is_title).count());
        }
        rows.skip(at + 1)?;
        rows.dialect = dialect;
        rows.width = Some(header.len());
        let columns = find_columns(&header, options).map_err(|error| rows.locate(error, at + 1))?;
        Ok(Self { rows, header, columns })
    }

    /// How many columns the header names. Spreadsheets add empty ones at the end.
    fn named_width(&self) -> usize {
        self.header.iter().rposition(|name| !name.trim().is_empty()).map_or(0, |last| last + 1)
    }

    fn fields(&self, mut cells: Vec<String>) -> Result<Fields> {
        let mismatch = || bad_input!("the row has {} cells but the header {}", cells.len(), self.header.len());
        if cells.iter().skip(self.header.len()).any(|cell| !cell.is_empty()) {
            let delimiter = self.rows.dialect.delimiter;
            return Err(mismatch().with_advice(format_args!("put quotes around text that holds {delimiter:?}")));
        }
        if self.columns.iter().any(|&column| column >= cells.len()) {
            return Err(mismatch().with_advice("is the file cut off, or a line end in the text not quoted?"));
        }
        let extra = self.columns[1..].iter().map(|&column| Value::text(&cells[column])).collect();
        Ok(Fields { text: Some(cells.swap_remove(self.columns[0])), extra })
    }
}

/// Whether a cell is a list of words. A list of numbers, such as `[1, 2]`, may well be text.
fn is_word_list(cell: &str) -> bool {
    cell.starts_with('[') && list_as_json(cell).is_some_and(|items| items.iter().any(|item| !item.is_number()))
}

impl Reader for Delimited {
    fn read(&mut self, options: &ReadOptions, found: &mut Found) -> Result<bool> {
        let Some(row) = self.rows.read()? else { return Ok(false) };
        let position = Position::Line(row.line);
        let mut cells = match row.cells {
            Ok(cells) => cells,
            Err(error) => {
                found.bad(error, 1);
                return Ok(true);
            }
        };
        if cells.iter().all(|cell| cell.trim().is_empty()) {
            if !options.keep_blank {
                found.note(position, &BLANK_LINES, 1);
                return Ok(true);
            }
            cells.resize(self.header.len(), String::new());
        }
        if cells.len() > 1 && cells == self.header {
            found.note(position, &REPEATED_HEADERS, 1);
            return Ok(true);
        }

        let is_short = cells.len() < self.named_width();
        let fields = self.fields(cells);
        if let Ok(Fields { text: Some(text), .. }) = &fields {
            let is_list = !options.lists && is_word_list(text);
            for (concern, applies) in
                [(&SHORT_ROWS, is_short), (&DOUBTFUL_QUOTES, row.has_doubtful_quotes), (&LISTS, is_list)]
            {
                if applies {
                    found.note(position, concern, 1);
                }
            }
        }
        found.record(position, fields);
        Ok(true)
    }
}
