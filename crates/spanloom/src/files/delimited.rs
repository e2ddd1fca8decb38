//! The one reader of delimited text, such as CSV and TSV. Every cell is text, and comes out as it was written.
//!
//! The `csv` crate is not used, because it lets a quote that is never closed swallow the rows after it in silence.

use std::collections::VecDeque;

use super::{Lines, MAX_LINE};
use crate::choice::choice;
use crate::{Error, Result, bad_input};

const MAX_CELLS: usize = 1 << 20;
/// The most bytes in the lines that a layout is judged by.
const MAX_SAMPLE: usize = 1 << 20;

choice! {
    /// How a cell that holds the delimiter or a line end is marked.
    Quote, "quote" {
        /// By double quotes, as spreadsheets do. A quote inside such a cell is written twice.
        #[default]
        Double = "double",
        /// Not at all, so that a quote is a character like any other.
        None = "none",
    }
}

/// How the cells of a row are written.
#[derive(Clone, Copy, Debug)]
pub struct Dialect {
    /// What stands between two cells.
    pub delimiter: char,
    /// `None` if nobody has said. Quotes are then heeded, unless that may swallow rows.
    pub quote: Option<Quote>,
}

/// The cells of a row, as far as they have been read.
#[derive(Default)]
struct Cells {
    texts: Vec<String>,
    /// Whether some cell lost quotes that nothing in it called for.
    has_needless_quotes: bool,
    /// Whether some cell holds a quote without being quoted.
    has_bare_quote: bool,
}

/// The first cell of some text.
enum First<'a> {
    /// It is not quoted, and so ends at the first delimiter.
    Plain,
    /// `inside` still has its quotes doubled, and `rest` follows the delimiter if there is one.
    Quoted { inside: &'a str, rest: Option<&'a str> },
    /// Its quote is not closed within the text.
    Open,
}

impl Dialect {
    /// With quotes as most files have them.
    pub fn new(delimiter: char) -> Self {
        Self { delimiter, quote: None }
    }

    /// The cells of a row that is one line.
    pub fn split(self, line: &str) -> Result<Vec<String>> {
        let mut cells = Cells::default();
        match self.push_cells(line, &mut cells)? {
            None => Ok(cells.texts),
            Some(_) => Err(never_closed()),
        }
    }

    /// Appends the cells of a text. If it ends inside quotes, returns where that cell starts.
    fn push_cells(self, text: &str, cells: &mut Cells) -> Result<Option<usize>> {
        let mut next = Some(text);
        while let Some(remaining) = next {
            if cells.texts.len() == MAX_CELLS {
                return Err(bad_input!("the row has more than the limit of {MAX_CELLS} cells; check the delimiter"));
            }
            match self.first_cell(remaining)? {
                First::Open => return Ok(Some(text.len() - remaining.len())),
                First::Plain => {
                    let mut parts = remaining.splitn(2, self.delimiter);
                    let cell = parts.next().unwrap_or_default();
                    cells.has_bare_quote |= cell.contains('"');
                    cells.texts.push(cell.into());
                    next = parts.next();
                }
                First::Quoted { inside, rest } => {
                    cells.has_needless_quotes |= !inside.contains([self.delimiter, '"', '\n', '\r']);
                    cells.texts.push(inside.replace("\"\"", "\""));
                    next = rest;
                }
            }
        }
        Ok(None)
    }

    fn first_cell(self, text: &str) -> Result<First<'_>> {
        let is_padding = |c: char| c == ' ' && self.delimiter != ' ';
        let quoted = text.trim_start_matches(is_padding).strip_prefix('"');
        let Some(quoted) = quoted.filter(|_| self.quote != Some(Quote::None)) else { return Ok(First::Plain) };
        let Some(end) = closing_quote(quoted) else { return Ok(First::Open) };
        let inside = &quoted[..end];
        let after = quoted[end + 1..].trim_start_matches(is_padding);
        if after.is_empty() || after.starts_with(self.delimiter) {
            Ok(First::Quoted { inside, rest: after.strip_prefix(self.delimiter) })
        } else if !inside.contains([self.delimiter, '\n', '\r']) {
            // The text merely begins with a quotation, as programs that never quote write it.
            Ok(First::Plain)
        } else {
            Err(bad_input!(
                "a quoted cell goes on after its closing quote; write a quote inside a cell as two, or pass \
                 --quote none if the file does not quote its cells"
            ))
        }
    }
}

/// The first quote that is not doubled.
fn closing_quote(text: &str) -> Option<usize> {
    let mut quotes = memchr::memchr_iter(b'"', text.as_bytes());
    loop {
        let at = quotes.next()?;
        if !text[at + 1..].starts_with('"') {
            return Some(at);
        }
        quotes.next();
    }
}

fn never_closed() -> Error {
    bad_input!("a quote is never closed; close it, copy the file again, or pass --quote none if it is part of the text")
}

/// One row of a table.
pub struct Row {
    /// The line that it starts on.
    pub line: usize,
    /// Its cells, or what is wrong with it, with its place.
    pub cells: Result<Vec<String>>,
    /// Whether its quotes were heeded although there is a sign that they are part of the text.
    pub has_doubtful_quotes: bool,
}

struct Line {
    number: usize,
    /// If the line is not valid text, it has U+FFFD, so that the end of its row can still be found.
    text: String,
    fault: Option<Error>,
    /// What stood between the line before and this one.
    gap_before: [&'static str; 2],
}

impl Line {
    fn size(&self) -> usize {
        size_of::<Self>() + self.text.len()
    }
}

/// Reads rows. After a bad one it goes on with the next line, so that no good row is lost with it.
pub struct Rows {
    lines: Lines,
    /// Lines that were read for a sample, or in search of a closing quote, and are still to be read as rows.
    ahead: VecDeque<Line>,
    /// How many more bytes may be read a second time. It grows with the file, which keeps the time linear.
    allowance: usize,
    /// How the cells are written.
    pub dialect: Dialect,
    /// The number of columns, once it is known.
    pub width: Option<usize>,
    has_seen_needless_quotes: bool,
    has_seen_bare_quote: bool,
}

impl Rows {
    /// Starts before the first line.
    pub fn new(lines: Lines, dialect: Dialect) -> Self {
        Self {
            lines,
            ahead: VecDeque::new(),
            allowance: MAX_SAMPLE,
            dialect,
            width: None,
            has_seen_needless_quotes: false,
            has_seen_bare_quote: false,
        }
    }

    /// The name of the file.
    pub fn name(&self) -> &str {
        self.lines.name()
    }

    /// Puts the file and a line in front of an error.
    pub fn locate(&self, error: Error, line: usize) -> Error {
        error.at(format_args!("{}, line {line}", self.name()))
    }

    /// Up to `count` of the next lines, which are still to be read. There are fewer if they are very long.
    pub fn sample(&mut self, count: usize) -> Result<Vec<String>> {
        while self.ahead.len() < count
            && self.ahead.iter().map(Line::size).sum::<usize>() < MAX_SAMPLE
            && let Some(line) = self.fresh_line()?
        {
            self.ahead.push_back(line);
        }
        Ok(self.ahead.iter().take(count).map(|line| line.text.clone()).collect())
    }

    /// Passes over some lines of the sample, such as a title. They must be valid text all the same.
    pub fn skip(&mut self, count: usize) -> Result<()> {
        let fault = self.ahead.drain(..count).find_map(|line| line.fault);
        fault.map_or(Ok(()), Err)
    }

    fn fresh_line(&mut self) -> Result<Option<Line>> {
        if !self.lines.advance()? {
            return Ok(None);
        }
        let (text, fault) = match self.lines.text() {
            Ok(text) => (text.to_owned(), None),
            Err(error) => (String::from_utf8_lossy(self.lines.bytes()).into_owned(), Some(error)),
        };
        let line = Line { number: self.lines.number(), text, fault, gap_before: self.lines.gap_before() };
        self.allowance = self.allowance.saturating_add(8 * line.size());
        Ok(Some(line))
    }

    fn next_line(&mut self) -> Result<Option<Line>> {
        match self.ahead.pop_front() {
            Some(line) => Ok(Some(line)),
            None => self.fresh_line(),
        }
    }

    /// The next row. An error here ends the file, where one inside the row is that row's alone.
    pub fn read(&mut self) -> Result<Option<Row>> {
        let Some(first) = self.next_line()? else { return Ok(None) };
        let line = first.number;
        let mut own = vec![first];
        let mut cells = self.gather(&mut own)?;

        let is_unsaid_tsv = self.dialect.quote.is_none() && self.dialect.delimiter == '\t';
        let mut has_doubtful_quotes = false;
        if let Ok(found) = &cells {
            self.has_seen_needless_quotes |= found.has_needless_quotes;
            self.has_seen_bare_quote |= found.has_bare_quote;
            // A program that quotes its cells leaves no bare quote in any.
            let is_mixed = self.has_seen_needless_quotes && self.has_seen_bare_quote;
            has_doubtful_quotes = is_unsaid_tsv && is_mixed && (found.has_needless_quotes || found.has_bare_quote);

            // Text often has commas but seldom tabs, so only in TSV does the look of whole rows outweigh the quotes.
            let is_suspect = is_unsaid_tsv || Some(found.texts.len()) != self.width;
            if own.len() > 1 && is_suspect && own.iter().all(|line| self.is_whole_row(&line.text)) {
                if self.width == Some(1) && found.texts.len() == 1 {
                    has_doubtful_quotes = true;
                } else {
                    cells = Err(bad_input!(
                        "a quote here is closed only on line {}, yet each line looks like a whole row; pass --quote \
                         none if quotes are part of the text, or --quote double if this is one cell",
                        line + own.len() - 1
                    ));
                }
            }
        }

        let cells = match cells {
            Ok(cells) => own.into_iter().find_map(|line| line.fault).map_or(Ok(cells.texts), Err),
            Err(error) => {
                let error = self.locate(error, line);
                if !self.give_back(own.split_off(1)) {
                    return Err(error);
                }
                Err(error)
            }
        };
        Ok(Some(Row { line, cells, has_doubtful_quotes }))
    }

    /// Reads the cells of the row that starts with the one line in `own`, and adds its further lines there.
    fn gather(&mut self, own: &mut Vec<Line>) -> Result<Result<Cells>> {
        let mut cells = Cells::default();
        let mut open_cell = match self.dialect.push_cells(&own[0].text, &mut cells) {
            Ok(Some(start)) => own[0].text[start..].to_owned(),
            result => return Ok(result.map(|_| cells)),
        };
        let mut size = 0;
        while size <= MAX_LINE
            && let Some(line) = self.next_line()?
        {
            size += line.size();
            open_cell.extend(line.gap_before);
            open_cell.push_str(&line.text);
            let closes = closing_quote(&line.text).is_some();
            own.push(line);
            if closes {
                match self.dialect.push_cells(&open_cell, &mut cells) {
                    Ok(Some(start)) => drop(open_cell.drain(..start)),
                    result => return Ok(result.map(|_| cells)),
                }
            }
        }
        Ok(Err(never_closed()))
    }

    /// Whether a line is blank, or has a cell for each column if its quotes are not heeded.
    fn is_whole_row(&self, line: &str) -> bool {
        line.is_empty() || Some(line.split(self.dialect.delimiter).count()) == self.width
    }

    /// Has some lines read again, each as a row of its own. Returns `false` if that has happened too often.
    fn give_back(&mut self, lines: Vec<Line>) -> bool {
        let Some(left) = self.allowance.checked_sub(lines.iter().map(Line::size).sum()) else { return false };
        self.allowance = left;
        for line in lines.into_iter().rev() {
            self.ahead.push_front(line);
        }
        true
    }
}
