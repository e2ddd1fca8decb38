//! Editing for the toolkits: a text that can be rewritten again and again, and still knows its source.

use std::ops::Range;

use super::edit::{Aligned, Edited, Editor, Run, Source, check_growth, growth_limit};
use super::source_span::source_span;
use crate::{Result, Span, check_len};

/// A text with its alignment to a source. Positions are bytes.
///
/// ```
/// # use spanloom_core::{Error, Span, Tracked};
/// let mut text = Tracked::new("R&amp;D")?;
/// text.edit(|_, replace| replace(1..6, "&"))?;
/// assert_eq!(text.text(), "R&D");
/// assert_eq!(text.span(2..3), Span::new(6, 7));
/// # Ok::<(), Error>(())
/// ```
pub struct Tracked<'a> {
    source: &'a str,
    buffers: Buffers,
}

/// Each edit reads the `current` text and writes the `spare` one, and then the two change places.
enum Buffers {
    WithSpans {
        /// The alignment of the source to itself, which is the current text until an edit changes something.
        identity: [Run; 1],
        is_edited: bool,
        current: Edited,
        spare: Edited,
    },
    TextOnly {
        current: String,
        spare: String,
    },
}

impl<'a> Tracked<'a> {
    /// The source itself, before any edit.
    pub fn new(source: &'a str) -> Result<Self> {
        check_len(source)?;
        let buffers = Buffers::WithSpans {
            identity: Run::identity(source),
            is_edited: false,
            current: Edited::default(),
            spare: Edited::default(),
        };
        Ok(Self { source, buffers })
    }

    /// Like [`Tracked::new`], but cheaper, for a caller who wants only the text. All spans are then empty.
    pub fn without_spans(source: &'a str) -> Self {
        Self { source, buffers: Buffers::TextOnly { current: source.into(), spare: String::new() } }
    }

    /// The current text.
    pub fn text(&self) -> &str {
        match &self.buffers {
            Buffers::WithSpans { is_edited: false, .. } => self.source,
            Buffers::WithSpans { current, .. } => current.aligned().text,
            Buffers::TextOnly { current, .. } => current,
        }
    }

    /// The source behind a range of the current text, by the span contract.
    pub fn span(&self, range: Range<usize>) -> Span {
        let text = match &self.buffers {
            Buffers::WithSpans { is_edited: false, identity, .. } => unedited(self.source, identity),
            Buffers::WithSpans { current, .. } => current.aligned(),
            Buffers::TextOnly { .. } => return Span::default(),
        };
        source_span(self.source, text, range, 0)
    }

    /// Lends `pass` the text, and a function that replaces a range of it. Ranges must come in order and not overlap.
    pub fn edit(&mut self, pass: impl FnOnce(&str, &mut dyn FnMut(Range<usize>, &str))) -> Result<()> {
        match &mut self.buffers {
            Buffers::WithSpans { identity, is_edited, current, spare } => {
                let source = Source { text: self.source, borrow_origins: false };
                let input = if *is_edited { current.aligned() } else { unedited(self.source, identity) };
                let mut editor = Editor::new(source, input, 0..input.text.len(), spare);
                pass(input.text, &mut |old, new| replace_or_recase(&mut editor, old, new));
                if editor.finish()? {
                    std::mem::swap(current, spare);
                    *is_edited = true;
                }
                Ok(())
            }
            Buffers::TextOnly { current, spare } => {
                let limit = growth_limit(self.source);
                spare.clear();
                spare.reserve(current.len() + current.len() / 8);
                // This is where the latest replaced range ends, once there is one.
                let mut done = None;
                pass(current, &mut |old, new| {
                    if spare.len() <= limit {
                        spare.push_str(&current[done.unwrap_or(0)..old.start]);
                        spare.push_str(new);
                        done = Some(old.end);
                    }
                });
                if let Some(done) = done {
                    spare.push_str(&current[done..]);
                    std::mem::swap(current, spare);
                }
                check_growth(current, limit)
            }
        }
    }
}

fn unedited<'a>(source: &'a str, identity: &'a [Run; 1]) -> Aligned<'a> {
    Aligned { text: source, runs: identity, bytes_at_zero: 0 }
}

/// Replaces `old`. If only the case of ASCII letters changes, each letter keeps its own span.
#[inline]
fn replace_or_recase(editor: &mut Editor, old: Range<usize>, new: &str) {
    if old.len() == new.len() && new.is_ascii() && editor.input.text[old.clone()].eq_ignore_ascii_case(new) {
        editor.recase(old, new);
    } else {
        editor.replace(old, new);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Tracked;

    proptest! {
        #![proptest_config(crate::seeded!(200))]

        #[test]
        fn the_text_is_the_same_without_spans(
            source in "[abé ]{0,20}",
            rules in proptest::collection::vec(("[abé ]{1,2}", "[aAé]{0,3}"), 0..4),
        ) {
            let mut with_spans = Tracked::new(&source).unwrap();
            let mut without_spans = Tracked::without_spans(&source);
            for (old, new) in &rules {
                let want = with_spans.text().replace(old, new);
                for tracked in [&mut with_spans, &mut without_spans] {
                    let edited = tracked.edit(|text, replace| {
                        for (at, _) in text.match_indices(old) {
                            replace(at..at + old.len(), new);
                        }
                    });
                    edited.unwrap();
                    prop_assert_eq!(tracked.text(), &want);
                }
            }
        }
    }
}
