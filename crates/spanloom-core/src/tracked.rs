//! Editing for the toolkits: a text that can be rewritten again and again, and still knows its source.

use std::ops::Range;

use crate::edit::{Aligned, Edited, Editor, Run, Source};
use crate::{Result, Span, check_len, place};

/// A text with its alignment to a source. Positions are bytes.
pub struct Tracked<'a> {
    source: &'a str,
    identity: [Run; 1],
    /// The current text, if it was edited, and a spare buffer.
    buffers: [Edited; 2],
    is_edited: bool,
}

impl<'a> Tracked<'a> {
    /// The source itself.
    pub fn new(source: &'a str) -> Result<Self> {
        check_len(source)?;
        Ok(Self { source, identity: Run::identity(source), buffers: Default::default(), is_edited: false })
    }

    fn aligned(&self) -> Aligned<'_> {
        if self.is_edited {
            self.buffers[0].aligned()
        } else {
            Aligned { text: self.source, runs: &self.identity, head: 0 }
        }
    }

    /// The current text.
    pub fn text(&self) -> &str {
        self.aligned().text
    }

    /// The source behind a range of the current text, by the span contract.
    pub fn span(&self, range: Range<usize>) -> Span {
        place::source_span(self.source, self.aligned(), range, 0)
    }

    /// Lends `pass` the text, and a function that replaces a range of it. Ranges must come in order and not overlap.
    pub fn edit(&mut self, pass: impl FnOnce(&str, &mut dyn FnMut(Range<usize>, &str))) -> Result<()> {
        let [current, spare] = &mut self.buffers;
        let input = if self.is_edited {
            current.aligned()
        } else {
            Aligned { text: self.source, runs: &self.identity, head: 0 }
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
