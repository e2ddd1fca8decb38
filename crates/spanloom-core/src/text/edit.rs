//! Text that remembers its source through any number of edits.
//!
//! Only an [`Editor`] builds [`Edited`] text, and it writes text and alignment together, so they cannot diverge. The
//! alignment is a list of runs: untouched text is one run, however long. All positions are bytes.

use std::ops::Range;

use super::unicode::{is_joiner, is_mark};
use crate::runtime::cancel;
use crate::{Result, Span, bad_input};

/// A stretch of edited text with one kind of origin. It starts where the run before it ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    end: u32,
    /// Empty for inserted text.
    origin: Span,
    /// Whether each byte has its own source byte. Otherwise each comes from the whole origin.
    bytewise: bool,
}

impl Run {
    /// The alignment of `text` to itself.
    pub fn identity(text: &str) -> [Self; 1] {
        [Self { end: text.len() as u32, origin: (0..text.len()).into(), bytewise: true }]
    }
}

/// The text that edits point back to, and the convention they follow.
#[derive(Clone, Copy)]
pub(crate) struct Source<'a> {
    pub text: &'a str,
    /// Follow `tokenizers`, where each written character borrows the origin of one character that was there before.
    pub borrow_origins: bool,
}

/// A text with its alignment to the source.
#[derive(Clone, Copy)]
pub(crate) struct Aligned<'a> {
    pub text: &'a str,
    pub runs: &'a [Run],
    /// How many leading bytes `tokenizers` places at position 0 of the row. Metaspace's `first` scheme turns this into
    /// ids, so it is tracked under either convention.
    pub bytes_at_zero: usize,
}

impl<'a> Aligned<'a> {
    /// For each run that meets `range`: the length of the part inside, that part's origin, and whether it is bytewise.
    #[inline]
    pub fn parts(&self, range: Range<usize>) -> impl Iterator<Item = (u32, Span, bool)> + use<'a> {
        let (mut at, end) = (range.start as u32, range.end as u32);
        self.runs[self.runs.partition_point(|run| run.end <= at)..].iter().map_while(move |run| {
            let (from, to) = (at, run.end.min(end));
            at = to;
            let exact = || Span::new(run.origin.end - (run.end - from), run.origin.end - (run.end - to));
            (from < to).then(|| (to - from, if run.bytewise { exact() } else { run.origin }, run.bytewise))
        })
    }

    /// Where `range` starts in the source, if each of its bytes has its own there, in a row.
    pub fn verbatim_start(&self, range: Range<usize>) -> Option<u32> {
        let (len, origin, bytewise) = self.parts(range.clone()).next()?;
        (bytewise && len as usize == range.len()).then_some(origin.start)
    }

    /// The source bytes behind `range`. An empty range gets the position of the text that it precedes.
    #[inline]
    pub fn origin(&self, range: Range<usize>) -> Span {
        let at = range.start;
        self.parts(range).map(|part| part.1).reduce(|all, part| Span::new(all.start, part.end)).unwrap_or_else(|| {
            let next = self.parts(at..at + 1).next().map(|part| part.1.start);
            let position = next.or(self.runs.last().map(|run| run.origin.end)).unwrap_or(0);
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

/// An owned [`Aligned`], reused from edit to edit.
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

    pub fn capacity(&self) -> usize {
        self.text.capacity()
    }

    #[inline]
    fn push_run(&mut self, end: u32, origin: Span, bytewise: bool) {
        match self.runs.last_mut() {
            Some(last) if bytewise && last.bytewise && last.origin.end == origin.start => {
                (last.end, last.origin.end) = (end, origin.end);
            }
            Some(last) if !bytewise && !last.bytewise && last.origin == origin => last.end = end,
            _ => self.runs.push(Run { end, origin, bytewise }),
        }
    }
}

/// Edits may make a text this many times as long as its source. NFKC alone can reach 11.
const MAX_GROWTH: usize = 128;

/// Rewrites part of a text from left to right. What no edit names is kept.
pub(crate) struct Editor<'a> {
    pub input: Aligned<'a>,
    source: Source<'a>,
    output: &'a mut Edited,
    /// The input before this has been dealt with.
    done: usize,
    end: usize,
    changed: bool,
    limit: usize,
}

impl<'a> Editor<'a> {
    pub fn new(source: Source<'a>, input: Aligned<'a>, range: Range<usize>, output: &'a mut Edited) -> Self {
        output.text.clear();
        output.runs.clear();
        output.bytes_at_zero = 0;
        let limit = growth_limit(source.text);
        Self { input, source, output, done: range.start, end: range.end, changed: false, limit }
    }

    /// Whether nothing remains of the input before `at`.
    pub fn is_blank_before(&self, at: usize) -> bool {
        self.output.text.is_empty() && self.done == at
    }

    /// Writes `text` in place of `old`, whose alignment it takes byte for byte. The lengths must be equal.
    fn overwrite(&mut self, old: Range<usize>, text: &str) {
        cancel::tick(4);
        let mut end = self.output.text.len() as u32;
        if old.start < self.input.bytes_at_zero {
            self.output.bytes_at_zero = end as usize + self.input.bytes_at_zero.min(old.end) - old.start;
        }
        self.output.text.push_str(text);
        self.done = old.end;
        for (len, origin, bytewise) in self.input.parts(old) {
            end += len;
            self.output.push_run(end, origin, bytewise);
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

    /// Appends text that truly comes from the input at `from`, and that `tokenizers` credits to the one at `stand_in`.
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

    /// Replaces `old`. The new text maps to all of it; `tokenizers` says to its last character.
    #[inline]
    pub fn replace(&mut self, old: Range<usize>, new: &str) {
        let is_one_char = |text: &str| text.len() == 1 || text.chars().nth(1).is_none();
        if new.is_empty() {
            self.delete(old);
        } else if old.len() == new.len() && is_one_char(new) && is_one_char(&self.input.text[old.clone()]) {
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

    /// Like [`Editor::write`], but a character that is just as it was in the input keeps its exact bytes.
    pub fn write_char(&mut self, c: char, from: Range<usize>, stand_in: Range<usize>) {
        let (buffer, done) = (&mut [0; 4], self.done);
        let text = c.encode_utf8(buffer);
        if from == stand_in && self.input.text[from.clone()] == *text {
            self.overwrite(from, text);
            self.done = done;
        } else {
            self.write(text, from, stand_in);
        }
    }

    /// Inserts text before the character at `at`. It has no width; `tokenizers` lends it that character's.
    pub fn insert(&mut self, at: usize, text: &str) {
        self.keep_to(at);
        self.write(text, at..at, self.input.char_at(at));
    }

    /// Deletes `range`. A deleted combining mark stays with its base.
    pub fn delete(&mut self, range: Range<usize>) {
        self.take(range.clone());
        if !self.source.borrow_origins && !range.is_empty() {
            self.attach_marks(self.input.origin(range));
        }
    }

    fn attach_marks(&mut self, deleted: Span) -> Option<()> {
        // Joiners that an earlier step deleted may stand between the base and the mark.
        const MAX_GAP: u32 = 32;
        let Edited { text, runs, .. } = &mut *self.output;
        let last = *runs.last().filter(|last| !last.origin.is_empty())?;
        let base_end = last.origin.end;
        let base = self.source.text.get(..base_end as usize)?.chars().next_back()?;
        let marks = self.source.text.get(base_end as usize..deleted.end as usize)?;
        let attaches = !base.is_whitespace()
            && deleted.start <= base_end + MAX_GAP
            && is_mark(marks.chars().next_back()?)
            && marks.chars().all(|c| is_mark(c) || is_joiner(c));
        if !attaches {
            return None;
        }
        if last.bytewise {
            let width = text.chars().next_back()?.len_utf8() as u32;
            runs.pop();
            if last.origin.len() > width as usize {
                runs.push(Run {
                    end: last.end - width,
                    origin: Span::new(last.origin.start, base_end - width),
                    ..last
                });
            }
            runs.push(Run { origin: Span::new(base_end - width, base_end), bytewise: false, ..last });
        }
        for run in runs.iter_mut().rev().take_while(|run| run.origin.end == base_end && !run.bytewise) {
            run.origin.end = deleted.end;
        }
        Some(())
    }

    /// Counts the input before `end` as standing at position 0, if its first character does.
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
        check_growth(&self.output.text, self.limit).map(|()| self.changed)
    }
}

#[inline]
pub(crate) fn growth_limit(source: &str) -> usize {
    source.len().saturating_add(512).saturating_mul(MAX_GROWTH).min(u32::MAX as usize / 2)
}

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
