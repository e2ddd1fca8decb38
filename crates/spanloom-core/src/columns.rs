//! The engine's output: one flat vector per property. A column that was not asked for stays empty.

use std::ops::{Range, RangeInclusive};
use std::sync::Mutex;

use crate::runtime::memory;
use crate::{Result, Span};

/// Tokens as columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Columns {
    /// Always filled.
    pub ids: Vec<u32>,
    /// As long as `ids`, or empty.
    pub spans: Vec<Span>,
    /// As long as `ids`, or empty.
    pub words: Vec<i32>,
}

/// Dropped columns of these capacities are kept for the next batch, whose pages then need no faulting in.
const POOLED_TOKENS: RangeInclusive<usize> = 1 << 14..=1 << 21;
const POOL_SIZE: usize = 4;
/// Never waited for, so a fork while it is locked costs only the reuse.
static POOL: Mutex<Vec<Columns>> = Mutex::new(Vec::new());

impl Columns {
    /// Empty columns for about this many tokens, recycled if possible.
    pub fn recycled(tokens: usize) -> Self {
        let fits = |spare: &Self| tokens >= *POOLED_TOKENS.start() && spare.ids.capacity() <= 4 * tokens;
        let take = |pool: &mut Vec<Self>| Some(pool.swap_remove(pool.iter().rposition(fits)?));
        POOL.try_lock().ok().and_then(|mut pool| take(&mut pool)).unwrap_or_default()
    }

    /// Offers the memory to [`Columns::recycled`].
    pub fn recycle(mut self) {
        if POOLED_TOKENS.contains(&self.ids.capacity())
            && let Ok(mut pool) = POOL.try_lock()
        {
            self.truncate(0);
            if pool.len() == POOL_SIZE {
                pool.remove(0);
            }
            pool.push(self);
        }
    }

    /// Frees the columns that wait to be recycled. If another thread is using the pool just then, it frees nothing.
    pub fn clear_pool() {
        if let Ok(mut pool) = POOL.try_lock() {
            pool.clear();
        }
    }

    /// Makes room for `more` tokens in the ids and in the other columns named.
    #[inline]
    pub fn reserve(&mut self, more: usize, spans: bool, words: bool) {
        #[inline]
        fn grow<T>(column: &mut Vec<T>, more: usize) {
            if column.capacity() - column.len() < more {
                memory::reserve(column, more);
            }
        }
        grow(&mut self.ids, more);
        grow(&mut self.spans, if spans { more } else { 0 });
        grow(&mut self.words, if words { more } else { 0 });
    }

    /// [`Columns::reserve`], with an error that ends in `advice` if the system refuses the memory.
    #[inline]
    pub fn try_reserve(&mut self, more: usize, spans: bool, words: bool, advice: &str) -> Result<()> {
        #[inline]
        fn grow<T>(column: &mut Vec<T>, more: usize, advice: &str) -> Result<()> {
            if column.capacity() - column.len() < more { memory::try_reserve(column, more, advice) } else { Ok(()) }
        }
        grow(&mut self.ids, more, advice)?;
        grow(&mut self.spans, if spans { more } else { 0 }, advice)?;
        grow(&mut self.words, if words { more } else { 0 }, advice)
    }

    /// Keeps the first `len` tokens.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.ids.truncate(len);
        self.spans.truncate(len);
        self.words.truncate(len);
    }

    /// Appends some tokens of `other`, in the columns that it has.
    pub fn extend_from(&mut self, other: &Self, tokens: Range<usize>) {
        self.reserve(tokens.len(), !other.spans.is_empty(), !other.words.is_empty());
        self.ids.extend_from_slice(&other.ids[tokens.clone()]);
        self.spans.extend_from_slice(other.spans.get(tokens.clone()).unwrap_or_default());
        self.words.extend_from_slice(other.words.get(tokens).unwrap_or_default());
    }

    /// Copies some tokens to an earlier place.
    pub fn copy_within(&mut self, tokens: Range<usize>, to: usize) {
        fn copy<T: Copy>(column: &mut [T], tokens: Range<usize>, to: usize) {
            if !column.is_empty() {
                column.copy_within(tokens, to);
            }
        }
        copy(&mut self.ids, tokens.clone(), to);
        copy(&mut self.spans, tokens.clone(), to);
        copy(&mut self.words, tokens, to);
    }

    /// Gives back memory if most of it is unused.
    pub fn trim(&mut self) {
        if self.ids.capacity() > 6 * self.ids.len() + 64 {
            self.ids.shrink_to_fit();
            self.spans.shrink_to_fit();
            self.words.shrink_to_fit();
        }
    }
}
