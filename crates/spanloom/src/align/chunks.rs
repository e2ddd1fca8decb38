//! Chunks for retrieval: slices of the source that each fit a budget when encoded alone.
//!
//! The document is encoded once to see how far a chunk may reach. A slice can come out differently alone, so each is
//! then counted for real, and cut shorter if it must be.

use std::ops::Range;

use spanloom_core::{Columns, Edges, Request, Scratch};

use super::Budget;
use super::boundaries::{self, Reach};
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

/// A chunk that fits the budget.
struct Fit {
    /// The byte of the document at which it ends.
    end: usize,
    /// How many tokens it has, without the framing tokens.
    tokens: usize,
}

/// Cuts one document. Positions are bytes in `text`.
///
/// With an overlap, a chunk starts inside the one before it. `fresh` is then the first character that no chunk holds
/// yet. Every chunk must hold it, which ensures progress.
struct Chunker<'a> {
    tokenizer: &'a Tokenizer,
    text: &'a str,
    /// The spans of the whole document's tokens.
    spans: &'a [Span],
    /// The most tokens in a chunk, without the framing tokens.
    room: usize,
    request: Request,
    scratch: &'a mut Scratch,
    /// The tokens of the slice that was counted last. It is kept for its allocation.
    counted: Columns,
}

impl Chunker<'_> {
    /// The number of tokens in a slice that is encoded alone.
    fn count(&mut self, slice: &str) -> Result<usize> {
        self.counted.truncate(0);
        self.tokenizer.engine().encode(slice, Edges::WHOLE, self.request, self.scratch, &mut self.counted)?;
        Ok(self.counted.ids.len())
    }

    /// The first token that reaches past a byte.
    fn token_at(&self, byte: usize) -> usize {
        self.spans.partition_point(|span| span.end as usize <= byte && (span.start as usize) < byte)
    }

    /// The byte at which a token starts, or the end of the text if there is no such token.
    fn start_of(&self, token: usize) -> usize {
        self.spans.get(token).map_or(self.text.len(), |span| span.start as usize)
    }

    /// The best place up to `to` to end the chunk at `start`, whose text is new from `fresh` on.
    fn cut(&self, start: usize, fresh: usize, to: usize) -> usize {
        if to == self.text.len() {
            return to;
        }
        let earliest_end = self.text.ceil_char_boundary(fresh + 1);
        let first_new = self.token_at(fresh);
        let new_tokens = self.token_at(to).saturating_sub(first_new);
        let after = |tokens: usize| self.start_of(first_new + tokens).clamp(earliest_end, to);
        let reach = Reach { start, far: after(new_tokens / 4), near: after(new_tokens / 2), to };
        boundaries::best_end(self.text, reach)
    }

    /// The chunk at `start`, or `None` if no chunk that holds the character at `fresh` fits.
    fn fit(&mut self, start: usize, fresh: usize) -> Result<Option<Fit>> {
        debug_assert!(start <= fresh && fresh < self.text.len());
        let text = self.text;
        let earliest_end = text.ceil_char_boundary(fresh + 1);
        let mut to = self.start_of(self.token_at(start).saturating_add(self.room)).max(earliest_end);
        let mut step = 1;
        loop {
            let slice = text[start..self.cut(start, fresh, to)].trim_end();
            let end = start + slice.len();
            let tokens = self.count(slice)?;
            if tokens <= self.room {
                return Ok(Some(Fit { end, tokens }));
            }
            if end <= earliest_end {
                return Ok(None);
            }
            // The slice is too long. Drop as many tokens as it is over, and ever more if that does not help.
            let excess = (tokens - self.room).max(step);
            let shorter = self.start_of(self.token_at(end).saturating_sub(excess));
            to = if (earliest_end..end).contains(&shorter) {
                shorter
            } else {
                // No token starts in between, so halve the bytes instead.
                text.floor_char_boundary(earliest_end.midpoint(end))
            };
            step = step.saturating_mul(2);
        }
    }

    /// The first byte from `at` on that is not whitespace.
    fn after_blanks(&self, at: usize) -> usize {
        self.text.len() - self.text[at..].trim_start().len()
    }

    /// Where the chunk after `previous` starts, if it repeats at most `overlap` tokens.
    fn next_start(&self, previous: Range<usize>, overlap: usize) -> usize {
        let repeated = self.start_of(self.token_at(previous.end).saturating_sub(overlap));
        let from = repeated.max(self.text.ceil_char_boundary(previous.start + 1));
        if overlap == 0 || from >= previous.end {
            return self.after_blanks(previous.end);
        }
        self.after_blanks(boundaries::best_start(self.text, previous, from))
    }
}

impl Tokenizer {
    /// Cuts a text into slices that each have at most `budget` tokens when encoded alone, and lose only whitespace.
    ///
    /// A chunk ends at the best boundary in reach: a paragraph, a sentence, a list's item, a line, a word or a
    /// grapheme cluster. Abbreviations, list numbers and quotation marks stay with their words if they fit.
    /// With an overlap, each starts with the last words of the one before.
    ///
    /// ```
    /// use spanloom::align::Budget;
    /// use spanloom::{Options, Tokenizer};
    ///
    /// let tokenizer = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// let chunks = tokenizer.chunks("It was late. We all went home.", Budget::new(6), &Options::new())?;
    /// let texts: Vec<_> = chunks.iter().map(|chunk| chunk.text).collect();
    /// assert_eq!(texts, ["It was late.", "We all went home."]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn chunks<'a>(&self, text: &'a str, budget: Budget, options: &Options) -> Result<Vec<Chunk<'a>>> {
        let room = budget.room(self, false, options)?;
        let bare = options.add_special_tokens(false).unit(Unit::Utf8).offsets(Offsets::Source).max_length(None);
        let text = text.trim_end();
        let whole = self.encode(text, &bare.columns(&[Column::Spans]))?;
        let spans = whole.spans()?;
        let request = bare.columns(&[]).request();
        let framing = budget.max_tokens - room;
        self.with_scratch(|scratch| {
            let mut chunker =
                Chunker { tokenizer: self, text, spans, room, request, scratch, counted: Columns::default() };
            let mut cursor = UnitCursor::new(text, options.unit);
            let mut chunks = Vec::new();
            // The first character that no chunk holds yet. With an overlap, the next chunk starts before it.
            let mut fresh = chunker.after_blanks(0);
            let mut start = fresh;
            while fresh < text.len() {
                match chunker.fit(start, fresh)? {
                    Some(Fit { end, tokens }) => {
                        let span = Span::new(cursor.position(start), cursor.position(end));
                        chunks.push(Chunk { text: &text[start..end], span, n_tokens: tokens + framing });
                        fresh = chunker.after_blanks(end);
                        start = chunker.next_start(start..end, budget.overlap);
                    }
                    // The overlap leaves no room for anything new, so this chunk goes without one.
                    None if start < fresh => start = fresh,
                    None => {
                        let position = cursor.position(fresh);
                        return Err(bad_input!(
                            "the character at {position} alone takes more than {room} tokens; raise max_tokens"
                        ));
                    }
                }
            }
            Ok(chunks)
        })
    }
}
