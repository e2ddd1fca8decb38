//! The one error type. Its message says what is wrong, where, and how to fix it.

use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

/// The result of anything in spanloom that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, broadly. The message has the details.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A tokenizer's files are damaged or use something unsupported.
    Tokenizer,
    /// An argument or a text cannot be used.
    Input,
    /// A species, a word or a template id is not in its table.
    UnknownKey,
    /// An id lies outside its table.
    OutOfRange,
    /// The code whose behaviour a `legacy` function copies fails on this input.
    Legacy,
    /// A file or a download failed.
    Io(io::ErrorKind),
}

/// An error with a message for people, and a [kind](Error::kind), a [place](Error::place) and a source for programs.
///
/// ```
/// # use spanloom_core::{Error, ErrorKind, Unit};
/// let error: Error = "words".parse::<Unit>().unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Input);
/// assert!(error.message().starts_with("unknown unit"));
///
/// // Places are added from the narrowest to the widest, as the error travels up.
/// let error = Error::new(ErrorKind::Input, "the text is missing").at("line 7").in_file("train.csv");
/// assert_eq!(error.to_string(), "train.csv: line 7: the text is missing");
/// assert_eq!(error.path(), Some("train.csv".as_ref()));
/// ```
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// These are boxed so that a `Result` stays small on the paths that succeed.
#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    /// What is wrong, and how to fix it.
    message: String,
    /// Where it is wrong. The widest place, such as the file, comes last and is shown first.
    locations: Vec<Location>,
    /// The failure of the system that caused it. It is never changed, so a panic cannot leave it broken.
    source: Option<Arc<AssertUnwindSafe<io::Error>>>,
}

/// One step of the way to what is wrong.
#[derive(Clone, Debug)]
enum Location {
    /// A row of a batch, from 0.
    Row(usize),
    File(PathBuf),
    /// Any other place, in words such as `line 7` or `normalizer`.
    Described(String),
}

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), locations: Vec::new(), source: None }))
    }

    /// An error for input on which the code that a `legacy` function copies fails.
    #[doc(hidden)]
    pub fn legacy(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Legacy, format!("{what}, which the legacy code cannot handle; the repaired behaviour can"))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What is wrong and how to fix it, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where it is wrong, such as `train.csv, line 7`, as the full message has it.
    pub fn place(&self) -> Option<String> {
        let locations: Vec<String> = self.0.locations.iter().rev().map(Location::to_string).collect();
        (!locations.is_empty()).then(|| locations.join(": "))
    }

    /// The file that could not be opened, read or written, if that is what failed.
    pub fn path(&self) -> Option<&Path> {
        self.0.locations.iter().find_map(|location| match location {
            Location::File(path) => Some(path.as_path()),
            _ => None,
        })
    }

    /// The system's number for the failure, such as `ENOSPC`, if the system reported it.
    pub fn os_code(&self) -> Option<i32> {
        self.0.source.as_ref()?.raw_os_error()
    }

    /// If the error is about one row of a batch: that row, and the error without it.
    ///
    /// ```
    /// # use spanloom_core::{Error, ErrorKind};
    /// let error = Error::new(ErrorKind::Input, "the text is too long").in_row(3);
    /// let (row, cause) = error.row().unwrap();
    /// assert_eq!(row, 3);
    /// assert_eq!(cause.to_string(), "the text is too long");
    /// ```
    pub fn row(&self) -> Option<(usize, Self)> {
        let &Location::Row(row) = self.0.locations.last()? else { return None };
        let mut cause = self.clone();
        cause.0.locations.pop();
        Some((row, cause))
    }

    /// Puts a place, such as a line of a file, in front of the message. `row 7` means the same as [`Error::in_row`].
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        let place = place.to_string();
        match place.strip_prefix("row ").map(str::parse) {
            Some(Ok(row)) => self.in_row(row),
            _ => self.within(Location::Described(place)),
        }
    }

    /// Says which row of a batch the error is about.
    #[must_use]
    pub fn in_row(self, row: usize) -> Self {
        self.within(Location::Row(row))
    }

    /// Says which file the error is about.
    #[must_use]
    pub fn in_file(self, path: impl Into<PathBuf>) -> Self {
        self.within(Location::File(path.into()))
    }

    /// Adds a way to fix it to the message.
    #[doc(hidden)]
    #[must_use]
    pub fn with_advice(mut self, advice: impl fmt::Display) -> Self {
        self.0.message = format!("{}; {advice}", self.0.message);
        self
    }

    /// Wraps the error for an implementation of `Read` or `Write`. [`Error::from`] unwraps it again.
    #[doc(hidden)]
    pub fn into_io(self) -> io::Error {
        match self.kind() {
            ErrorKind::Io(kind) => io::Error::new(kind, self),
            _ => io::Error::new(io::ErrorKind::InvalidData, self),
        }
    }

    fn within(mut self, location: Location) -> Self {
        self.0.locations.push(location);
        self
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Row(row) => write!(f, "row {row}"),
            Self::File(path) => Escaped(&path.to_string_lossy()).fmt(f),
            Self::Described(place) => Escaped(place).fmt(f),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for location in self.0.locations.iter().rev() {
            write!(f, "{location}: ")?;
        }
        Escaped(&self.0.message).fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        let AssertUnwindSafe(source) = self.0.source.as_deref()?;
        Some(source)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        // Our own errors pass through `Read` and `Write` inside an `io::Error`, and come out as they went in.
        let error = match error.downcast::<Self>() {
            Ok(own) => return own,
            Err(error) => error,
        };
        let kind = match error.kind() {
            io::ErrorKind::InvalidData => ErrorKind::Input,
            kind => ErrorKind::Io(kind),
        };
        let mut converted = Self::new(kind, error.to_string());
        converted.0.source = Some(Arc::new(AssertUnwindSafe(error)));
        converted
    }
}

/// Shows text with its control characters spelled out, so that a terminal or a log cannot mistake users' text for
/// an instruction or for a line of its own.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            let reorders_text = matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders_text {
                write!(f, "{}", c.escape_default())?;
            } else {
                write!(f, "{c}")?;
            }
        }
        Ok(())
    }
}

/// Formats an [`Error`] of the kind `Tokenizer`.
#[macro_export]
macro_rules! bad_tokenizer {
    ($($message:tt)*) => { $crate::Error::new($crate::ErrorKind::Tokenizer, format!($($message)*)) };
}

/// Formats an [`Error`] of the kind `Input`.
#[macro_export]
macro_rules! bad_input {
    ($($message:tt)*) => { $crate::Error::new($crate::ErrorKind::Input, format!($($message)*)) };
}
