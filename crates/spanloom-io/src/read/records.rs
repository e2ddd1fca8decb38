//! Records from any number of sources, in order, as a stream.

use std::fmt::Display;
use std::sync::Arc;

use spanloom::files::{Charset, Lines, MAX_LINE};
use spanloom::{Error, Result, bad_input};

use super::array::{self, Array};
use super::delimited::Delimited;
use super::fields::{Fields, plain};
use super::json;
use super::parquet::{self, Parquet};
use crate::{Format, Source, Value, expand};

/// How to read.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// The field that holds the text, in any letter case.
    pub field: String,
    /// Further fields to pass along.
    pub extra: Vec<String>,
    /// Overrules the extension and the content.
    pub format: Option<Format>,
    /// For files that are not Unicode.
    pub charset: Option<Charset>,
    /// A plain text file is one record.
    pub whole: bool,
    /// A blank line of plain text is a record.
    pub keep_blank: bool,
    /// A bad record is counted and passed over.
    pub skip_bad: bool,
    /// The field may hold a list, which is then given as JSON.
    pub lists: bool,
}

/// One text with where it came from.
#[derive(Debug, Default)]
pub struct Record {
    /// `None` if it is null.
    pub text: Option<String>,
    /// The extra fields.
    pub extra: Vec<Value>,
    file: Arc<str>,
    place: Place,
}

/// Where a record is in its source, counted from 1.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Place {
    #[default]
    Whole,
    Line(usize),
    Row(usize),
}

impl Record {
    /// Puts the record's file and line in front of an error.
    pub fn locate(&self, error: Error) -> Error {
        match self.place {
            Place::Whole => error.at(&self.file),
            Place::Line(line) => error.at(format_args!("{}, line {line}", self.file)),
            Place::Row(row) => error.at(format_args!("{}, row {row}", self.file)),
        }
    }

    /// An input error in this record.
    pub fn error(&self, message: impl Display) -> Error {
        self.locate(bad_input!("{message}"))
    }
}

impl AsRef<str> for Record {
    fn as_ref(&self) -> &str {
        self.text.as_deref().unwrap_or_default()
    }
}

struct Open {
    lines: Lines,
    name: Arc<str>,
    /// `None` until the first line tells.
    format: Option<Format>,
}

/// The stream of records.
pub struct Records {
    options: ReadOptions,
    /// The next source is last.
    pending: Vec<Source>,
    open: Option<Open>,
    /// The rest of a source that is not read line by line.
    stream: Option<(Arc<str>, Box<NextRecord>)>,
    /// How many blank lines of plain text were passed over.
    pub blank_lines: usize,
    /// How many bad records were passed over, and what was wrong with the first.
    pub skipped: (usize, Option<Error>),
}

impl Records {
    /// Checks that all files are there before any is read.
    pub fn new(sources: Vec<Source>, options: ReadOptions) -> Result<Self> {
        let mut pending = expand(sources)?;
        pending.reverse();
        Ok(Self { options, pending, open: None, stream: None, blank_lines: 0, skipped: (0, None) })
    }

    /// The next records, until they hold about `bytes` of text. Empty at the end.
    pub fn block(&mut self, bytes: usize) -> Result<Vec<Record>> {
        let (mut block, mut size) = (Vec::new(), 0);
        while size < bytes
            && let Some(record) = self.read()?
        {
            size += record.as_ref().len() + record.extra.iter().map(Value::size).sum::<usize>() + size_of::<Record>();
            block.push(record);
        }
        Ok(block)
    }

    fn read(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some((file, next)) = &mut self.stream {
                match next()?.map(|(place, fields)| (Record { file: file.clone(), place, ..Record::default() }, fields))
                {
                    None => self.stream = None,
                    Some((place, Ok((text, extra)))) => return Ok(Some(Record { text, extra, ..place })),
                    Some((place, Err(error))) => self.skip(place.locate(error))?,
                }
                continue;
            }
            let Some(Open { lines, name, format }) = &mut self.open else {
                let Some(source) = self.pending.pop() else { return Ok(None) };
                match self.start(source)? {
                    None => continue,
                    record => return Ok(record),
                }
            };
            if !lines.advance()? {
                self.open = None;
                continue;
            }
            let place = Record { file: name.clone(), place: Place::Line(lines.number()), ..Record::default() };
            let record = lines.text().and_then(|line| {
                if line.trim().is_empty() && (!self.options.keep_blank || *format == Some(Format::JsonLines)) {
                    self.blank_lines += usize::from(*format != Some(Format::JsonLines));
                    return Ok(None);
                }
                let fields = match *format.get_or_insert_with(|| json::sniff(line)) {
                    Format::JsonLines => json::fields(line, &self.options),
                    _ => plain(line.into(), &self.options),
                };
                fields.map(Some).map_err(|error| place.locate(error))
            });
            match record {
                Ok(None) => {}
                Ok(Some((text, extra))) => return Ok(Some(Record { text, extra, ..place })),
                Err(error) => self.skip(error)?,
            }
        }
    }

    /// Counts a bad record if that was asked for, and otherwise fails.
    fn skip(&mut self, error: Error) -> Result<()> {
        if !self.options.skip_bad {
            return Err(error);
        }
        self.skipped = (self.skipped.0 + 1, self.skipped.1.take().or(Some(error)));
        Ok(())
    }

    /// Opens a source. If it is a single record, returns that.
    fn start(&mut self, source: Source) -> Result<Option<Record>> {
        let options = self.options.clone();
        let single = |text: String, file: &str| {
            let (text, extra) = plain(text, &options).map_err(|error| error.at(file))?;
            Ok(Some(Record { text, extra, file: file.into(), place: Place::Whole }))
        };
        let format = match source {
            Source::Text(text) => return single(text, "the argument"),
            Source::Path(ref path) => options.format.or(Format::of(path)),
            Source::Stdin => options.format,
        };
        if let Source::Path(path) = &source
            && let Some(file) = parquet::open(path)
        {
            let mut rows = Parquet::new(file, path.display().to_string(), options)?;
            self.stream = Some((path.display().to_string().into(), Box::new(move || rows.read())));
            return Ok(None);
        }
        let mut input = source.open(options.charset)?;
        let name: Arc<str> = input.name.as_str().into();
        let start = input.reader.fill_buf().map_err(|error| Error::from(error).at(&name))?;
        let (is_array, is_parquet) = (array::is_array(start, options.lists), start.starts_with(parquet::MAGIC));
        let at_line = |found: Option<_>| found.map(|(line, fields)| (Place::Line(line), fields));
        let next: Box<NextRecord> = match format {
            _ if is_parquet || format == Some(Format::Parquet) => {
                let mut rows = Parquet::new(parquet::spool(input)?, name.to_string(), options)?;
                Box::new(move || rows.read())
            }
            None | Some(Format::Text) if options.whole => return single(input.read_all(MAX_LINE)?, &name),
            None | Some(Format::Json | Format::JsonLines) if is_array => {
                let mut items = Array::new(input);
                Box::new(move || items.read(&options).map(at_line))
            }
            Some(Format::Csv | Format::Tsv) => {
                let mut rows =
                    Delimited::new(Lines::new(input), if format == Some(Format::Csv) { ',' } else { '\t' }, &options)?;
                Box::new(move || rows.read().map(at_line))
            }
            Some(Format::Fasta) => {
                let mut sequences = spanloom::dna::sequences(input);
                Box::new(move || Ok(sequences.next().transpose()?.map(|bases| (Place::Whole, plain(bases, &options)))))
            }
            _ => {
                let format = format.map(|format| if format == Format::Json { Format::JsonLines } else { format });
                self.open = Some(Open { lines: Lines::new(input), name, format });
                return Ok(None);
            }
        };
        self.stream = Some((name, next));
        Ok(None)
    }
}

/// Gives a record's place and fields. The outer error ends the source; the inner one is only that record's.
type NextRecord = dyn FnMut() -> Result<Option<(Place, Result<Fields>)>> + Send;
