//! Text that remembers its source through any number of edits.
//!
//! Only an [`Editor`] builds [`Edited`] text, and it writes text and alignment together, so they cannot diverge. The
//! alignment is a list of [`Run`]s, each with an *origin*: the bytes of the source that it came from. Untouched text is
//! one run, however long. All positions are bytes.
//!
//! Replacing "&amp;" by "&" in "a&amp;b", and then putting "_" in front, gives four runs:
//!
//! ```text
//! text     _      a      &      b
//! origin   0..0   0..1   1..6   6..7
//! ```
//!
//! An origin always points into the source, never into an earlier edit, so a chain of edits needs only two buffers.
//!
//! `tokenizers` aligns in another way: each written character takes the origin of one character that was there before,
//! which we call its *stand-in*. Every write names both its true origin and its stand-in, and
//! [`Source::borrow_origins`] chooses between them. `pipeline/hf_offsets.rs` lists what follows from that.

use std::ops::Range;

use super::unicode::{is_joiner, is_mark};
use crate::runtime::cancel;
use crate::{Result, Span, bad_input};

/// Edits may make a text this many times as long as its source. NFKC alone can reach 11.
const MAX_GROWTH: usize = 128;
/// A source counts as this many bytes longer than it is, so that a very short one has room for a prefix.
const GROWTH_ALLOWANCE: usize = 512;
/// The most source bytes between a letter and a deleted mark that stays with it. Joiners that an earlier step deleted
/// may stand there.
const MAX_GAP_BEFORE_MARK: u32 = 32;

/// A stretch of edited text with one kind of origin. It starts where the run before it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    /// Where it ends in the edited text.
    end: u32,
    /// The source bytes that it came from. Inserted text has an empty origin.
    origin: Span,
    /// Whether each byte has its own source byte. Otherwise each comes from the whole origin.
    bytewise: bool,
}

impl Run {
    /// The alignment of `text` to itself.
    pub fn identity(text: &str) -> [Self; 1] {
        [Self { end: text.len() as u32, origin: (0..text.len()).into(), bytewise: true }]
    }

    /// The part of this run that lies between two positions of the edited text.
    #[inline]
    fn part(&self, from: u32, to: u32) -> RunPart {
        debug_assert!(from < to && to <= self.end);
        let origin = if self.bytewise {
            // A run knows only where it ends, so both positions are counted back from there.
            Span::new(self.origin.end - (self.end - from), self.origin.end - (self.end - to))
        } else {
            self.origin
        };
        RunPart { len: to - from, origin, bytewise: self.bytewise }
    }
}

/// As much of a [`Run`] as lies inside some range of the edited text.
#[derive(Clone, Copy)]
pub(crate) struct RunPart {
    /// Its length in the edited text.
    pub len: u32,
    pub origin: Span,
    pub bytewise: bool,
}

/// The text that edits point back to, and the convention they follow.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// Whether to follow `tokenizers`, where written text takes the origin of its stand-in and not its true one.
    pub borrow_origins: bool,
}

/// A text with its alignment to the source.
#[derive(Clone, Copy)]
pub(crate) struct Aligned<'a> {
    pub text: &'a str,
    /// They cover `text` from its start to its end.
    pub runs: &'a [Run],
    /// How many bytes at the start of `text` have an offset that `tokenizers` would start at position 0 of the row.
    ///
    /// Metaspace's `first` scheme puts its marker only before a piece that starts within these bytes. So the count
    /// decides ids, and is kept under either convention. Once Strip has made "a" of " a" it is 0, and "a" gets no marker.
    pub bytes_at_zero: usize,
}

impl<'a> Aligned<'a> {
    /// The part of each run that lies inside `range`, from left to right.
    #[inline]
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = RunPart> + use<'a> {
        let mut at = range.start as u32;
        let end = range.end as u32;
        let first_run = self.runs.partition_point(|run| run.end <= at);
        self.runs[first_run..].iter().map_while(move |run| {
            let from = at;
            at = run.end.min(end);
            (from < at).then(|| run.part(from, at))
        })
    }

    /// Where `range` starts in the source, if it stands there byte for byte and in one piece.
    pub fn verbatim_start(&self, range: Range<usize>) -> Option<u32> {
        let first = self.parts(range.clone()).next()?;
        (first.bytewise && first.len as usize == range.len()).then_some(first.origin.start)
    }

    /// The source bytes behind `range`. An empty range gets the position of the text that it precedes.
    #[inline]
    pub fn origin(&self, range: Range<usize>) -> Span {
        let at = range.start;
        let origins = self.parts(range).map(|part| part.origin);
        origins.reduce(|all, next| Span::new(all.start, next.end)).unwrap_or_else(|| {
            let position = match self.parts(at..at + 1).next() {
                Some(next) => next.origin.start,
                None => self.runs.last().map_or(0, |run| run.origin.end),
            };
            Span::new(position, position)
        })
    }

    /// The character that starts at `at`, or an empty range at the end.
    pub fn char_at(&self, at: usize) -> Range<usize> {
        at..self.text.ceil_char_boundary((at + 1).min(self.text.len()))
    }

    /// The character that ends at `at`, or an empty range at the start.
    pub fn char_before(&self, at: usize) -> Range<usize> {
        self.text.floor_char_boundary(at.saturating_sub(1))..at
    }
}

/// An owned [`Aligned`], whose memory is reused from edit to edit.
#[derive(Default)]
pub(crate) struct Edited {
    text: String,
    runs: Vec<Run>,
    bytes_at_zero: usize,
}

impl Edited {
    pub fn aligned(&self) -> Aligned<'_> {
        Aligned { text: &self.text, runs: &self.runs, bytes_at_zero: self.bytes_at_zero }
    }

    /// How many bytes of text it has room for.
    pub fn capacity(&self) -> usize {
        self.text.capacity()
    }

    /// Aligns the text up to `end`. The last run grows if the new one only continues it.
    #[inline]
    fn push_run(&mut self, end: u32, origin: Span, bytewise: bool) {
        debug_assert!(end as usize <= self.text.len());
        debug_assert!(self.runs.last().is_none_or(|last| last.end <= end));
        match self.runs.last_mut() {
            Some(last) if bytewise && last.bytewise && last.origin.end == origin.start => {
                last.end = end;
                last.origin.end = origin.end;
            }
            Some(last) if !bytewise && !last.bytewise && last.origin == origin => last.end = end,
            _ => self.runs.push(Run { end, origin, bytewise }),
        }
    }

    /// Lets the origin of the last character reach to the end of `deleted`, if that holds only the character's marks.
    fn attach_marks(&mut self, source: &str, deleted: Span) {
        let Some(&last) = self.runs.last() else { return };
        let base_end = last.origin.end;
        if last.origin.is_empty() || !are_marks_of_base(source, base_end, deleted) {
            return;
        }
        if last.bytewise {
            // The character is about to have more bytes in the source than here, so it needs a run of its own.
            let Some(base) = self.text.chars().next_back() else { return };
            let width = base.len_utf8() as u32;
            self.runs.pop();
            if last.origin.len() > width as usize {
                let origin = Span::new(last.origin.start, base_end - width);
                self.runs.push(Run { end: last.end - width, origin, bytewise: true });
            }
            self.runs.push(Run { end: last.end, origin: Span::new(base_end - width, base_end), bytewise: false });
        }
        for run in self.runs.iter_mut().rev().take_while(|run| run.origin.end == base_end && !run.bytewise) {
            run.origin.end = deleted.end;
        }
    }
}

/// Whether the source from `base_end` through `deleted` holds just combining marks of the character before it.
fn are_marks_of_base(source: &str, base_end: u32, deleted: Span) -> bool {
    let Some(before) = source.get(..base_end as usize) else { return false };
    let Some(marks) = source.get(base_end as usize..deleted.end as usize) else { return false };
    before.ends_with(|base: char| !base.is_whitespace())
        && deleted.start <= base_end + MAX_GAP_BEFORE_MARK
        && marks.ends_with(is_mark)
        && marks.chars().all(|c| is_mark(c) || is_joiner(c))
}

/// Rewrites part of a text from left to right. What no edit names is kept.
///
/// All ranges are bytes of `input`. Edits must come in order and must not overlap.
pub(crate) struct Editor<'a> {
    pub input: Aligned<'a>,
    source: Source<'a>,
    output: &'a mut Edited,
    /// The input before this has been dealt with.
    done: usize,
    /// Where the part that is rewritten ends.
    end: usize,
    /// Whether any edit was made. Until then nothing is copied.
    changed: bool,
    /// Writing stops once the output is longer than this, and [`Editor::finish`] then fails.
    limit: usize,
}

impl<'a> Editor<'a> {
    /// An editor of `range` of `input`. It empties `output`.
    pub fn new(source: Source<'a>, input: Aligned<'a>, range: Range<usize>, output: &'a mut Edited) -> Self {
        output.text.clear();
        output.runs.clear();
        output.bytes_at_zero = 0;
        let limit = growth_limit(source.text);
        Self { input, source, output, done: range.start, end: range.end, changed: false, limit }
    }

    /// Whether all the input before `at` has been deleted, or there is none.
    pub fn is_blank_before(&self, at: usize) -> bool {
        self.output.text.is_empty() && self.done == at
    }

    /// Writes `text` in place of `old`, whose alignment it takes byte for byte.
    fn overwrite(&mut self, old: Range<usize>, text: &str) {
        debug_assert_eq!(old.len(), text.len());
        cancel::tick(4);
        let mut end = self.output.text.len() as u32;
        if old.start < self.input.bytes_at_zero {
            self.output.bytes_at_zero = end as usize + self.input.bytes_at_zero.min(old.end) - old.start;
        }
        self.output.text.push_str(text);
        self.done = old.end;
        for part in self.input.parts(old) {
            end += part.len;
            self.output.push_run(end, part.origin, part.bytewise);
        }
    }

    /// Keeps the input up to `at`.
    #[inline]
    pub fn keep_to(&mut self, at: usize) {
        self.changed = true;
        if self.done < at {
            self.overwrite(self.done..at, &self.input.text[self.done..at]);
        }
    }

    /// Keeps the input up to `range`, and passes over `range` so that [`Editor::write`] can fill its place.
    #[inline]
    pub fn take(&mut self, range: Range<usize>) {
        cancel::tick(4);
        self.keep_to(range.start);
        self.done = range.end;
    }

    /// Appends text that truly comes from the input at `from`. `tokenizers` credits it to the character at `stand_in`.
    pub fn write(&mut self, text: &str, from: Range<usize>, stand_in: Range<usize>) {
        if text.is_empty() || self.output.text.len() > self.limit {
            return;
        }
        self.output.text.push_str(text);
        if stand_in.start < self.input.bytes_at_zero {
            self.output.bytes_at_zero = self.output.text.len();
        }
        let origin = self.input.origin(if self.source.borrow_origins { stand_in } else { from });
        self.output.push_run(self.output.text.len() as u32, origin, false);
    }

    /// Like [`Editor::write`], but a character that is just as it was in the input keeps its exact bytes.
    pub fn write_char(&mut self, c: char, from: Range<usize>, stand_in: Range<usize>) {
        let mut buffer = [0; 4];
        let text = c.encode_utf8(&mut buffer);
        if from == stand_in && self.input.text[from.clone()] == *text {
            // The caller has already taken the input around this character, and that must stay taken.
            let done = self.done;
            self.overwrite(from, text);
            self.done = done;
        } else {
            self.write(text, from, stand_in);
        }
    }

    /// Replaces `old`. The new text comes from all of it, and its stand-in is the last character of `old`.
    #[inline]
    pub fn replace(&mut self, old: Range<usize>, new: &str) {
        let is_one_char = |text: &str| text.len() == 1 || text.chars().nth(1).is_none();
        if new.is_empty() {
            self.delete(old);
        } else if old.len() == new.len() && is_one_char(new) && is_one_char(&self.input.text[old.clone()]) {
            // The alignment does not change, so this does not break the run that it lies in.
            self.keep_to(old.start);
            self.overwrite(old, new);
        } else {
            self.take(old.clone());
            self.write(new, old.clone(), self.input.char_before(old.end));
        }
    }

    /// Replaces ASCII text by the same letters in another case. Each keeps its origin.
    pub fn recase(&mut self, old: Range<usize>, new: &str) {
        self.keep_to(old.start);
        self.overwrite(old, new);
    }

    /// Inserts text before the character at `at`. Its origin is empty, and its stand-in is that character.
    pub fn insert(&mut self, at: usize, text: &str) {
        self.keep_to(at);
        self.write(text, at..at, self.input.char_at(at));
    }

    /// Deletes `range`. A deleted combining mark stays in the origin of its base, except for `tokenizers`.
    pub fn delete(&mut self, range: Range<usize>) {
        self.take(range.clone());
        if !self.source.borrow_origins && !range.is_empty() {
            self.output.attach_marks(self.source.text, self.input.origin(range));
        }
    }

    /// Lets the input's [`Aligned::bytes_at_zero`] reach to `end`. An input that has no such bytes gets none.
    ///
    /// Only `hf_offsets::overlook_leading_deletion` needs this, and it says why.
    pub fn extend_zero_to(&mut self, end: usize) {
        if self.input.bytes_at_zero > 0 {
            self.input.bytes_at_zero = self.input.bytes_at_zero.max(end);
        }
    }

    /// Keeps the rest. Returns `false`, with nothing written, if no edit was made.
    #[inline]
    pub fn finish(mut self) -> Result<bool> {
        if self.changed {
            self.keep_to(self.end);
        }
        check_growth(&self.output.text, self.limit)?;
        Ok(self.changed)
    }
}

/// The most bytes that edits may make of `source`. Every position then still fits 31 bits.
#[inline]
pub(crate) fn growth_limit(source: &str) -> usize {
    source.len().saturating_add(GROWTH_ALLOWANCE).saturating_mul(MAX_GROWTH).min(u32::MAX as usize / 2)
}

/// Refuses an edited text that is longer than the `limit` from [`growth_limit`].
#[inline]
pub(crate) fn check_growth(edited: &str, limit: usize) -> Result<()> {
    if edited.len() > limit {
        return Err(bad_input!(
            "the normalizer or the cleaning rules make this text more than {MAX_GROWTH} times as long, or 2 GiB long; \
             check the steps that replace or add text, or split the text"
        ));
    }
    Ok(())
}
