//! Editing for the toolkits: a text that can be rewritten again and again, and still knows its source.

use std::ops::Range;

use super::edit::{Aligned, Edited, Editor, Run, Source, check_growth, growth_limit};
use crate::pipeline::spans;
use crate::{Result, Span, check_len};

/// A text with its alignment to a source. Positions are bytes.
pub struct Tracked<'a> {
    source: &'a str,
    identity: [Run; 1],
    /// The current text, if it was edited, and a spare buffer.
    buffers: [Edited; 2],
    is_edited: bool,
    /// In place of `buffers`, if nobody will ask for a span.
    bare: Option<[String; 2]>,
}

impl<'a> Tracked<'a> {
    /// The source itself.
    pub fn new(source: &'a str) -> Result<Self> {
        check_len(source)?;
        Ok(Self { source, identity: Run::identity(source), buffers: Default::default(), is_edited: false, bare: None })
    }

    /// The same for a caller who wants only the text, which is cheaper. All spans are then empty.
    pub fn without_spans(source: &'a str) -> Self {
        Self {
            source,
            identity: Run::identity(""),
            buffers: Default::default(),
            is_edited: false,
            bare: Some([source.into(), String::new()]),
        }
    }

    fn aligned(&self) -> Aligned<'_> {
        if self.is_edited {
            self.buffers[0].aligned()
        } else {
            Aligned { text: self.source, runs: &self.identity, bytes_at_zero: 0 }
        }
    }

    /// The current text.
    pub fn text(&self) -> &str {
        self.bare.as_ref().map_or_else(|| self.aligned().text, |bare| &bare[0])
    }

    /// The source behind a range of the current text, by the span contract.
    pub fn span(&self, range: Range<usize>) -> Span {
        if self.bare.is_some() { Span::default() } else { spans::source_span(self.source, self.aligned(), range, 0) }
    }

    /// Lends `pass` the text, and a function that replaces a range of it. Ranges must come in order and not overlap.
    pub fn edit(&mut self, pass: impl FnOnce(&str, &mut dyn FnMut(Range<usize>, &str))) -> Result<()> {
        if let Some([current, spare]) = &mut self.bare {
            let (mut done, limit) = (None, growth_limit(self.source));
            spare.clear();
            spare.reserve(current.len() + current.len() / 8);
            pass(current, &mut |old, new| {
                if spare.len() <= limit {
                    spare.extend([&current[done.replace(old.end).unwrap_or(0)..old.start], new]);
                }
            });
            if let Some(done) = done {
                spare.push_str(&current[done..]);
                std::mem::swap(current, spare);
            }
            return check_growth(current, limit);
        }
        let [current, spare] = &mut self.buffers;
        let input = if self.is_edited {
            current.aligned()
        } else {
            Aligned { text: self.source, runs: &self.identity, bytes_at_zero: 0 }
        };
        let mut editor =
            Editor::new(Source { text: self.source, borrow_origins: false }, input, 0..input.text.len(), spare);
        pass(input.text, &mut |old, new| match old.len() == new.len()
            && new.is_ascii()
            && input.text[old.clone()].eq_ignore_ascii_case(new)
        {
            true => editor.recase(old, new),
            false => editor.replace(old, new),
        });
        if editor.finish()? {
            self.buffers.swap(0, 1);
            self.is_edited = true;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Tracked;

    proptest! {
        #![proptest_config(crate::seeded!(200))]

        #[test]
        fn the_text_is_the_same_without_spans(source in "[abé ]{0,20}", rules in proptest::collection::vec(("[abé ]{1,2}", "[aAé]{0,3}"), 0..4)) {
            let mut both = [Tracked::new(&source).unwrap(), Tracked::without_spans(&source)];
            for (old, new) in &rules {
                let want = both[0].text().replace(old, new);
                for tracked in &mut both {
                    tracked.edit(|text, put| text.match_indices(old).for_each(|(at, _)| put(at..at + old.len(), new))).unwrap();
                    prop_assert_eq!(tracked.text(), &want);
                }
            }
        }
    }
}
