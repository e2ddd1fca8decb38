//! Records from any number of sources, in order, as a stream.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use serde_json::value::RawValue;
use spanloom::files::{Charset, Input, Lines, MAX_LINE, at_path};
use spanloom::{Error, Result, bad_input};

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
    /// The sequences of FASTA or FASTQ.
    Fasta,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.trim().to_lowercase().as_str() {
            "text" | "txt" | "md" => Ok(Self::Text),
            "jsonl" | "ndjson" | "jsonlines" => Ok(Self::JsonLines),
            "fasta" | "fa" | "fna" | "fastq" | "fq" => Ok(Self::Fasta),
            _ => Err(bad_input!("unknown format {name:?}; use text, jsonl or fasta")),
        }
    }
}

impl Format {
    /// By the extension, seen through that of any compression.
    pub fn of(path: &Path) -> Option<Self> {
        let name = path.file_name()?.to_string_lossy().to_lowercase();
        name.split('.')
            .skip(1)
            .map(str::trim)
            .filter(|part| !matches!(*part, "gz" | "zst" | "zstd"))
            .last()?
            .parse()
            .ok()
    }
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
    stream: Option<Box<dyn Iterator<Item = Result<Record>> + Send>>,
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
            match self.stream.as_mut().and_then(Iterator::next) {
                None => self.stream = None,
                record => return record.transpose(),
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
                    Format::Text | Format::Fasta => plain(line.into(), &self.options),
                    Format::JsonLines => json::fields(line, &self.options),
                };
                fields.map(Some).map_err(|error| place.locate(error))
            });
            match record {
                Ok(None) => {}
                Ok(Some((text, extra))) => return Ok(Some(Record { text, extra, ..place })),
                Err(error) if self.options.skip_bad => {
                    self.skipped = (self.skipped.0 + 1, self.skipped.1.take().or(Some(error)))
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Opens a source. If it is a single record, returns that.
    fn start(&mut self, source: Source) -> Result<Option<Record>> {
        let single = |text: String, file: &str| {
            let (text, extra) = plain(text, &self.options).map_err(|error| error.at(file))?;
            Ok(Some(Record { text, extra, file: file.into(), line: 0 }))
        };
        let (input, format) = match source {
            Source::Text(text) => return single(text, "the argument"),
            Source::Path(path) => {
                (Input::open(&path, self.options.charset)?, self.options.format.or(Format::of(&path)))
            }
            Source::Stdin => (
                Input::new("standard input".into(), Box::new(std::io::stdin()), self.options.charset)?,
                self.options.format,
            ),
        };
        let name: Arc<str> = input.name.as_str().into();
        if self.options.whole && format.is_none_or(|format| format == Format::Text) {
            return single(input.read_all(MAX_LINE)?, &name);
        }
        if format == Some(Format::Fasta) {
            plain(String::new(), &self.options).map_err(|error| error.at(&name))?;
            let record =
                move |bases: Result<String>| Ok(Record { text: Some(bases?), file: name.clone(), ..Record::default() });
            self.stream = Some(Box::new(spanloom::dna::sequences(input).map(record)));
            return Ok(None);
        }
        self.open = Some(Open { lines: Lines::new(input), name, format });
        Ok(None)
    }
}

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
