//! The one error type. Its message says what is wrong, where, and how to fix it.

use std::{fmt, io};

pub use crate::pages::check_memory;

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

/// An error with a message for people and a [kind](Error::kind) for programs.
#[derive(Clone, Debug)]
pub struct Error(Box<(ErrorKind, String)>);

impl Error {
    /// An error of the given kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new((kind, message.into())))
    }

    /// An error for input on which the code that a `legacy` function copies fails.
    #[doc(hidden)]
    pub fn legacy(what: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Legacy, format!("{what}, which the legacy code cannot handle; the repaired behaviour can"))
    }

    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// Puts a place, such as a file or a row, in front of the message.
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind(), format!("{place}: {self}"))
    }

    /// If the error is about one row of a batch: that row, and the error without it.
    pub fn row(&self) -> Option<(usize, Self)> {
        let (row, cause) = self.0.1.strip_prefix("row ")?.split_once(": ")?;
        Some((row.parse().ok()?, Self::new(self.kind(), cause)))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let is_content = error.kind() == io::ErrorKind::InvalidData;
        Self::new(if is_content { ErrorKind::Input } else { ErrorKind::Io(error.kind()) }, error.to_string())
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
