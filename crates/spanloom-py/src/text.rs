//! The texts that batches point into. Wherever possible, a text stays in the memory in which the caller has it.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::Arc;

use arrow_array::ArrayRef;

use crate::forks::SharedStr;

/// A text that can be read without the GIL.
pub(crate) enum Text {
    /// The UTF-8 of a Python string.
    Shared(SharedStr),
    /// A text from a file, or a repaired copy of a Python string that is not valid Unicode.
    Owned(String),
    /// A genome that many batches point into.
    Counted(Arc<str>),
    Arrow(ArrowStr),
    /// A null in an Arrow column, which reads as empty.
    Null,
}

impl Text {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Shared(text) => text,
            Self::Owned(text) => text,
            Self::Counted(text) => text,
            Self::Arrow(text) => text.as_str(),
            Self::Null => "",
        }
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl From<Arc<str>> for Text {
    fn from(text: Arc<str>) -> Self {
        Self::Counted(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Owned(text)
    }
}

/// A string in the memory of an Arrow array, which it keeps alive.
pub(crate) struct ArrowStr {
    text: NonNull<str>,
    _owner: ArrayRef,
}

// SAFETY: this is a shared reference into an array, and arrays are immutable, `Send` and `Sync`.
unsafe impl Send for ArrowStr {}
// SAFETY: the string is never changed, so several threads may read it at once.
unsafe impl Sync for ArrowStr {}

impl ArrowStr {
    /// # Safety
    /// `text` must lie in a buffer of `owner`.
    pub unsafe fn new(text: &str, owner: ArrayRef) -> Self {
        Self { text: text.into(), _owner: owner }
    }

    fn as_str(&self) -> &str {
        // SAFETY: the owner keeps the memory alive and unchanged.
        unsafe { self.text.as_ref() }
    }
}
