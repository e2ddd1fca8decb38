//! Records from any number of sources, in order, as a stream.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde_json::value::RawValue;
use spanloom::files::{Charset, Input, Lines, MAX_LINE, at_path};
use spanloom::{Error, Result, bad_input};

use crate::array::{self, Array};
use crate::delimited::Delimited;
use crate::json;

/// Where records come from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A file, or every file in a folder.
    Path(PathBuf),
    /// Standard input.
    Stdin,
    /// One record, given as it is.
    Text(String),
}

/// How a file holds its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// One on each line.
    Text,
    /// A JSON object or string on each line.
    JsonLines,
    /// One JSON array of objects or strings, or else JSON Lines.
    Json,
    /// A table with a header, by default with commas.
    Csv,
    /// The same, by default with tabs.
    Tsv,
    /// The sequences of FASTA or FASTQ.
    Fasta,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_lowercase().as_str() {
            "text" | "txt" | "md" => Ok(Self::Text),
            "jsonl" | "ndjson" | "jsonlines" => Ok(Self::JsonLines),
            "json" => Ok(Self::Json),
            "csv" => Ok(Self::Csv),
            "tsv" | "tab" => Ok(Self::Tsv),
            "fasta" | "fa" | "fna" | "fastq" | "fq" => Ok(Self::Fasta),
            _ => Err(bad_input!("unknown format {name:?}; use text, jsonl, json, csv, tsv or fasta")),
        }
    }
}

impl Format {
    /// By the extension, seen through that of any compression.
    pub fn of(path: &Path) -> Option<Self> {
        extension(path)?.parse().ok()
    }
}

fn extension(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_string_lossy().to_lowercase();
    Some(name.split('.').skip(1).map(str::trim).filter(|part| !matches!(*part, "gz" | "zst" | "zstd")).last()?.into())
}

/// The extension of a file that should not be written as JSON Lines.
pub(crate) fn table_extension(path: &Path) -> Option<String> {
    extension(path).filter(|extension| ["csv", "tsv", "parquet", "npy"].contains(&extension.as_str()))
}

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
    /// The JSON of each extra field.
    pub extra: Vec<Box<RawValue>>,
    file: Arc<str>,
    line: usize,
}

impl Record {
    /// Puts the record's file and line in front of an error.
    pub fn locate(&self, error: Error) -> Error {
        if self.line == 0 { error.at(&self.file) } else { error.at(format_args!("{}, line {}", self.file, self.line)) }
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

/// The files below a folder in the order of their names, hidden ones aside.
fn list(path: &Path, depth: usize, files: &mut Vec<Source>) -> Result<()> {
    let failed = |error: std::io::Error| at_path(path)(error.into());
    if !path.metadata().map_err(failed)?.is_dir() {
        files.push(Source::Path(path.into()));
        return Ok(());
    }
    if depth > 32 {
        return Err(bad_input!(
            "{}: folders are nested more than 32 deep; look for a link to a parent",
            path.display()
        ));
    }
    let mut names = path
        .read_dir()
        .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>, _>>())
        .map_err(failed)?;
    names.retain(|name| {
        !name.to_string_lossy().starts_with('.')
            && !["_SUCCESS", "__MACOSX", "Thumbs.db", "desktop.ini"].iter().any(|litter| name == litter)
    });
    names.sort();
    names.iter().try_for_each(|name| list(&path.join(name), depth + 1, files))
}

/// Puts the files of each folder in its place.
pub fn expand(sources: Vec<Source>) -> Result<Vec<Source>> {
    let mut all = Vec::new();
    for source in sources {
        let before = all.len();
        match source {
            Source::Path(path) if list(&path, 0, &mut all).map(|()| all.len() == before)? => {
                return Err(bad_input!("{}: the folder has no files", path.display()));
            }
            Source::Path(_) => {}
            other => all.push(other),
        }
    }
    Ok(all)
}

impl Source {
    /// Opens it as a stream of text.
    pub fn open(self, charset: Option<Charset>) -> Result<Input> {
        match self {
            Self::Path(path) => Input::open(&path, charset),
            Self::Stdin => Input::new("standard input".into(), Box::new(std::io::stdin()), charset),
            Self::Text(text) => Input::new("the argument".into(), Box::new(std::io::Cursor::new(text)), None),
        }
    }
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
            size += record.as_ref().len()
                + record.extra.iter().map(|field| field.get().len()).sum::<usize>()
                + size_of::<Record>();
            block.push(record);
        }
        Ok(block)
    }

    fn read(&mut self) -> Result<Option<Record>> {
        loop {
            if let Some((file, next)) = &mut self.stream {
                match next()?.map(|(line, fields)| (Record { file: file.clone(), line, ..Record::default() }, fields)) {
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
            let place = Record { file: name.clone(), line: lines.number(), ..Record::default() };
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
            Ok(Some(Record { text, extra, file: file.into(), line: 0 }))
        };
        let format = match source {
            Source::Text(text) => return single(text, "the argument"),
            Source::Path(ref path) => options.format.or(Format::of(path)),
            Source::Stdin => options.format,
        };
        let mut input = source.open(options.charset)?;
        let name: Arc<str> = input.name.as_str().into();
        let start = input.reader.fill_buf().map_err(|error| Error::from(error).at(&name))?;
        let (is_array, is_parquet) = (array::is_array(start, options.lists), start.starts_with(b"PAR1\x15"));
        let next: Box<NextRecord> = match format {
            _ if is_parquet => {
                return Err(bad_input!("{name}: Parquet is not supported; convert it to JSON Lines or CSV"));
            }
            None | Some(Format::Text) if options.whole => return single(input.read_all(MAX_LINE)?, &name),
            None | Some(Format::Json | Format::JsonLines) if is_array => {
                let mut items = Array::new(input);
                Box::new(move || items.read(&options))
            }
            Some(Format::Csv | Format::Tsv) => {
                let mut rows =
                    Delimited::new(Lines::new(input), if format == Some(Format::Csv) { ',' } else { '\t' }, &options)?;
                Box::new(move || rows.read())
            }
            Some(Format::Fasta) => {
                let mut sequences = spanloom::dna::sequences(input);
                Box::new(move || Ok(sequences.next().transpose()?.map(|bases| (0, plain(bases, &options)))))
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

/// Gives a record's line and fields. The outer error ends the source; the inner one is only that record's.
type NextRecord = dyn FnMut() -> Result<Option<(usize, Result<Fields>)>> + Send;

/// A record's text and extra fields.
pub(crate) type Fields = (Option<String>, Vec<Box<RawValue>>);

pub(crate) fn plain(text: String, options: &ReadOptions) -> Result<Fields> {
    match options.extra.first() {
        Some(name) => {
            Err(bad_input!("this is plain text, which has no field {name:?}; use JSON Lines, or name the --format"))
        }
        None => Ok((Some(text), Vec::new())),
    }
}

/// The index of a field: the one of exactly this name, or else the only one that differs just in case and spaces.
pub(crate) fn find_field(names: &[impl AsRef<str>], wanted: &str) -> Result<usize> {
    let names = || names.iter().map(AsRef::as_ref);
    let matching = |same: &dyn Fn(&str) -> bool| {
        let mut found = names().enumerate().filter(|(_, name)| same(name)).map(|(index, _)| index);
        found.next().map(|first| (first, found.next().is_none()))
    };
    let fold = |name: &str| name.trim().to_lowercase();
    let found = || names().take(40).collect::<Vec<_>>();
    match matching(&|name| name == wanted).or_else(|| matching(&|name| fold(name) == fold(wanted))) {
        Some((index, true)) => Ok(index),
        Some(_) => Err(bad_input!(
            "more than one field could be {wanted:?}, among {:?}; rename one, or give its exact name",
            found()
        )),
        None => Err(bad_input!(
            "there is no field {wanted:?}; the fields are {:?}; name the one with the text with --field",
            found()
        )),
    }
}
