//! Chunks for retrieval: slices of the source that each fit a budget when encoded alone.
//!
//! The document is encoded once to see how far a chunk may reach. A slice can come out differently alone, so each is
//! then counted for real, and cut shorter if it must be.

use spanloom_core::{Columns, Edges, Request, Scratch};

use super::{Budget, boundaries};
use crate::{Column, Offsets, Options, Result, Span, Tokenizer, Unit, UnitCursor, bad_input};

/// A slice of a document, without whitespace at its ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Chunk<'a> {
    /// The slice.
    pub text: &'a str,
    /// Its place in the document.
    pub span: Span,
    /// Its tokens when encoded alone with the same options.
    pub n_tokens: usize,
}

struct Chunker<'a> {
    tokenizer: &'a Tokenizer,
    text: &'a str,
    /// Of the whole document, in bytes.
    spans: &'a [Span],
    room: usize,
    request: Request,
    scratch: &'a mut Scratch,
    counted: Columns,
}

impl Chunker<'_> {
    fn count(&mut self, slice: &str) -> Result<usize> {
        self.counted.truncate(0);
        self.tokenizer.engine().encode(slice, Edges::WHOLE, self.request, self.scratch, &mut self.counted)?;
        Ok(self.counted.ids.len())
    }

    /// The first token that reaches past a byte.
    fn token_at(&self, byte: usize) -> usize {
        self.spans.partition_point(|span| span.end as usize <= byte && (span.start as usize) < byte)
    }

    fn start_of(&self, token: usize) -> usize {
        self.spans.get(token).map_or(self.text.len(), |span| span.start as usize)
    }

    /// The end and the token count of the chunk at `start`. It must hold the character at `fresh`, or else is `None`.
    fn end(&mut self, start: usize, fresh: usize) -> Result<Option<(usize, usize)>> {
        let (text, first, least) = (self.text, self.token_at(start), self.text.ceil_char_boundary(fresh + 1));
        let (mut to, mut step) = (self.start_of(first.saturating_add(self.room)).max(least), 1);
        loop {
            let (from, until) = (self.token_at(fresh), self.token_at(to));
            let share = |quarters: usize| {
                self.start_of(from + until.saturating_sub(from) * quarters / 4).clamp(least, to) - start
            };
            let cut = if to == text.len() {
                to
            } else {
                start + boundaries::best_end(&text[start..], share(1), share(2), to - start)
            };
            let slice = text[start..cut].trim_end();
            let (end, count) = (start + slice.len(), self.count(slice)?);
            if count <= self.room {
                return Ok(Some((end, count)));
            } else if end <= least {
                return Ok(None);
            }
            // Give up the excess, and ever more if that does not help. Within one token, halve.
            let shorter = self.start_of(self.token_at(end).saturating_sub((count - self.room).max(step)));
            to = if (least..end).contains(&shorter) { shorter } else { text.floor_char_boundary(least.midpoint(end)) };
            step *= 2;
        }
    }
}

impl Tokenizer {
    /// Cuts a text into slices that each have at most `budget` tokens when encoded alone, and lose only whitespace.
    ///
    /// A chunk ends at the best boundary in reach: a paragraph, a sentence, a line, a word or a grapheme cluster.
    /// With an overlap, each starts with the last words of the one before.
    pub fn chunks<'a>(&self, text: &'a str, budget: Budget, options: &Options) -> Result<Vec<Chunk<'a>>> {
        let room = budget.room(self, false, options)?;
        let bare = options.add_special_tokens(false).unit(Unit::Utf8).offsets(Offsets::Source).max_length(None);
        let (trimmed, mut cursor) = (text.trim_end(), UnitCursor::new(text, options.unit));
        let whole = self.encode(trimmed, &bare.columns(&[Column::Spans]))?;
        self.with_scratch(|scratch| {
            let (request, spans, counted) = (bare.columns(&[]).request(), whole.spans()?, Columns::default());
            let mut chunker = Chunker { tokenizer: self, text: trimmed, spans, room, request, scratch, counted };
            let after_blanks = |at: usize| trimmed.len() - trimmed[at..].trim_start().len();
            let (mut chunks, mut start, mut fresh) = (Vec::new(), after_blanks(0), after_blanks(0));
            while fresh < trimmed.len() {
                let Some((end, count)) = chunker.end(start, fresh)? else {
                    if std::mem::replace(&mut start, fresh) < fresh {
                        continue;
                    }
                    let position = cursor.position(fresh);
                    return Err(bad_input!(
                        "the character at {position} alone takes more than {room} tokens; raise max_tokens"
                    ));
                };
                let span = Span::new(cursor.position(start), cursor.position(end));
                chunks.push(Chunk { text: &text[start..end], span, n_tokens: count + budget.max_tokens - room });
                fresh = after_blanks(end);
                let repeated = chunker
                    .start_of(chunker.token_at(end).saturating_sub(budget.overlap))
                    .max(text.ceil_char_boundary(start + 1));
                start = match repeated < end && budget.overlap > 0 {
                    true => after_blanks(start + boundaries::best_start(&text[start..end], repeated - start)),
                    false => fresh,
                };
            }
            Ok(chunks)
        })
    }
}
