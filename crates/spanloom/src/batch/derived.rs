//! What is worked out about a batch on demand, and kept so that calls in a loop do not each start again.
//!
//! Nothing here waits for a lock, which a fork could leave held. Two threads may compute one value, and one of them wins.

use std::borrow::Cow;
use std::ops::Range;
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
    /// The kept value, or else a computed one. Pass `keep_at_once` if the value is sure to be asked for again.
    pub fn get(&self, keep_at_once: bool, compute: impl FnOnce() -> Result<T>) -> Result<Cow<'_, T>> {
        let was_asked = self.was_asked.swap(true, Relaxed);
        if was_asked || keep_at_once {
            return self.value.get_or_try_init(|| compute().map(Box::new)).map(Cow::Borrowed);
        }
        compute().map(Cow::Owned)
    }

    /// Supplies a value that cannot be computed, because only an excerpt of its text is at hand.
    pub fn set(&self, value: T) {
        self.was_asked.store(true, Relaxed);
        self.value.get_or_init(|| Box::new(value));
    }
}

/// A list of values that take no memory until one of them is used. Every call on one list must name the same length.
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

    /// The value at `index` in a list of `len`, which `make` supplies on first use.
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

/// A token that `tokenizers` spells otherwise than the vocabulary does.
#[derive(Clone)]
pub(crate) struct Spelling {
    /// Its index among the tokens of the text.
    pub token: usize,
    pub text: String,
}

/// The facts about a text that are found by encoding it again. All windows of the text share them.
#[derive(Default)]
pub(crate) struct Derived {
    pub extents: Memo<Extents>,
    /// The ranges that produced no token.
    pub dropped: Memo<Vec<Span>>,
    /// These are sorted by token.
    pub spellings: Memo<Vec<Spelling>>,
}

/// The part of a long DNA record that the rows of a restored batch cover.
pub(crate) struct Excerpt {
    /// Where the bases start in the record.
    start: usize,
    bases: String,
    record_len: usize,
    /// What [`Excerpt::text`] gives. It is as long as the record, so it is made only if somebody asks.
    padded: OnceBox<String>,
}

impl Excerpt {
    pub fn new(start: usize, bases: String, record_len: usize) -> Self {
        debug_assert!(start + bases.len() <= record_len);
        Self { start, bases, record_len, padded: OnceBox::new() }
    }

    /// The part of the record that is known.
    pub fn range(&self) -> Range<usize> {
        self.start..self.start + self.bases.len()
    }

    /// The bases of a span of the record, which must not start before the excerpt. `None` if it ends after it.
    pub fn get(&self, span: Span) -> Option<&str> {
        self.bases.get(span.start as usize - self.start..span.end as usize - self.start)
    }

    /// A text in which the rows' spans find their bases. The rest of the record reads as unknown bases.
    pub fn text(&self) -> &str {
        self.padded.get_or_init(|| {
            let mut text = "N".repeat(self.record_len);
            text.replace_range(self.range(), &self.bases);
            Box::new(text)
        })
    }
}
