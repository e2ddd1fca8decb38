//! What is worked out about a batch on demand, and kept so that calls in a loop do not each start again.
//!
//! Nothing here waits for a lock, which a fork could leave held. Two threads may compute one value, and one of them wins.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::{Result, Span};

/// A value that is kept once it has been asked for twice. So one pass over a large batch keeps nothing.
pub(crate) struct Memo<T> {
    was_asked: AtomicBool,
    value: OnceBox<T>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { was_asked: AtomicBool::new(false), value: OnceBox::new() }
    }
}

impl<T: Clone> Memo<T> {
    /// With `keep_at_once`, the caller knows that the value will be asked for again.
    pub fn get(&self, keep_at_once: bool, compute: impl FnOnce() -> Result<T>) -> Result<Cow<'_, T>> {
        let was_asked = self.was_asked.swap(true, Relaxed);
        if was_asked || keep_at_once {
            return self.value.get_or_try_init(|| compute().map(Box::new)).map(Cow::Borrowed);
        }
        compute().map(Cow::Owned)
    }

    /// Supplies a value that cannot be computed.
    pub fn set(&self, value: T) {
        self.was_asked.store(true, Relaxed);
        self.value.get_or_init(|| Box::new(value));
    }
}

/// A list of values that take no memory until one of them is used. Clones share the values.
pub(crate) struct LazyList<T>(OnceBox<Arc<[OnceBox<T>]>>);

impl<T> Default for LazyList<T> {
    fn default() -> Self {
        Self(OnceBox::new())
    }
}

impl<T> LazyList<T> {
    fn cells(&self, len: usize) -> &Arc<[OnceBox<T>]> {
        self.0.get_or_init(|| Box::new((0..len).map(|_| OnceBox::new()).collect()))
    }

    /// The value at `index` in a list of `len`.
    pub fn get(&self, index: usize, len: usize, make: impl FnOnce() -> T) -> &T {
        self.cells(len)[index].get_or_init(|| Box::new(make()))
    }

    /// Another handle on this list of `len` values.
    pub fn share(&self, len: usize) -> Self {
        Self(OnceBox::with_value(Box::new(self.cells(len).clone())))
    }
}

/// The extents of a run of a text's tokens: all of them, unless only an excerpt of the text was stored.
#[derive(Clone)]
pub(crate) struct Extents {
    /// The index of the first among the tokens of the text.
    pub first: usize,
    pub spans: Vec<Span>,
}

impl Extents {
    /// The extents of some tokens of the text.
    pub fn of(&self, tokens: Span) -> &[Span] {
        &self.spans[tokens.start as usize - self.first..][..tokens.len()]
    }
}

/// What takes encoding a text again. All windows of the text share it.
#[derive(Default)]
pub(crate) struct Derived {
    pub extents: Memo<Extents>,
    pub dropped: Memo<Vec<Span>>,
    /// The tokens that `tokenizers` spells otherwise than the vocabulary, each with its index.
    pub spellings: Memo<Vec<(usize, String)>>,
}
