//! The last stage of the pipeline: it runs the model on a word, and appends each token with its span and word id.
//!
//! The model gives a token's bytes in the edited text. The [`View`] that was asked for says what span those have in the
//! source: [`source_span`] follows the contract of `docs/spans.md`, and [`hf_offsets`] follows `tokenizers`.

use std::ops::Range;

pub(crate) use super::hf_offsets::is_hf_blank;
use super::{Pipeline, hf_offsets};
use crate::runtime::cancel;
use crate::text::edit::Aligned;
pub(crate) use crate::text::source_span::{source_span, trim};
use crate::{Columns, Request, Result, Span, View, model};

/// A word with more tokens than this is worth testing for whether all its spans can be found at once.
const MANY_TOKENS: usize = 32;

/// Appends tokens to columns, with spans in bytes of one text.
pub(crate) struct Placer<'a> {
    pub pipeline: &'a Pipeline,
    /// The text that spans point into.
    pub source: &'a str,
    pub request: Request,
    pub out: &'a mut Columns,
    /// See [`super::Scratch::spellings`].
    pub spellings: &'a mut Option<Vec<(usize, String)>>,
    /// Whether `source` starts at position 0 of the row.
    pub opens_row: bool,
    /// Whether the row has no token yet. Only [`View::Hf`] needs this, and keeps it up to date.
    pub is_first: bool,
    /// Where the latest span ends. No later span may end before it.
    pub floor: u32,
}

impl Placer<'_> {
    /// Runs the model on the word at `range` of `text`, and appends its tokens with the word id `word`.
    #[inline]
    pub fn word(&mut self, text: Aligned, range: Range<usize>, word: i32, scratch: &mut model::Scratch) -> Result<()> {
        cancel::tick(range.len());
        let Pipeline { model, model_controls, .. } = self.pipeline;
        let hf = self.request.spans == Some(View::Hf);
        model.encode(&text.text[range.clone()], hf, scratch)?;
        if self.request.special_as_text.bars_controls()
            && model_controls.any_in(scratch.pieces.iter().map(|piece| piece.id))
        {
            model_controls.removed_from(model)?.encode(&text.text[range.clone()], hf, scratch)?;
        }

        let pieces = &scratch.pieces;
        self.out.reserve(pieces.len(), self.request.spans.is_some(), self.request.words);
        if pieces.len() > MANY_TOKENS
            && self.request.spans == Some(View::Source)
            && let Some(start) = self.visible_ascii_start(text, range.clone())
        {
            // There is nothing to widen or to trim, as in a DNA sequence, so each span is just its piece, shifted.
            self.out.ids.extend(pieces.iter().map(|piece| piece.id));
            self.out.spans.extend(pieces.iter().map(|piece| Span::new(start + piece.start, start + piece.end)));
            if self.request.words {
                self.out.words.extend(std::iter::repeat_n(word, pieces.len()));
            }
            self.floor = start + pieces[pieces.len() - 1].end;
            return Ok(());
        }
        for piece in pieces {
            cancel::tick(4);
            let token = range.start + piece.start as usize..range.start + piece.end as usize;
            let matched = if hf && model.is_spelled_as_text(piece.id) { text.text.get(token.clone()) } else { None };
            self.token(piece.id, word, text, token, matched);
        }
        Ok(())
    }

    /// Where `range` of `text` starts in the source, if it stands there byte for byte and is all visible ASCII.
    #[inline]
    fn visible_ascii_start(&self, text: Aligned, range: Range<usize>) -> Option<u32> {
        let start = text.verbatim_start(range.clone())?;
        let bytes = &self.source.as_bytes()[start as usize..][..range.len()];
        // Unlike `all`, a fold does not stop early, which lets the compiler use vectors.
        let is_visible = bytes.iter().fold(true, |all, byte| all & byte.is_ascii_graphic());
        is_visible.then_some(start)
    }

    /// Appends an added token. Its span is that of its `own` text, but `tokenizers` includes `all` that it swallowed.
    pub fn added(&mut self, id: u32, word: i32, text: Aligned, own: Range<usize>, all: Range<usize>) {
        let token = if self.request.spans == Some(View::Hf) { all.clone() } else { own };
        self.token(id, word, text, token, Some(&text.text[all]));
    }

    /// Appends the token at the bytes `token` of `text`. `matched` is how `tokenizers` spells it, if not by its id.
    #[inline(always)]
    fn token(&mut self, id: u32, word: i32, text: Aligned, token: Range<usize>, matched: Option<&str>) {
        if let Some(view) = self.request.spans {
            let span = match view {
                View::Source => source_span(self.source, text, token, self.floor),
                View::Hf => self.hf_span(id, text, token, matched),
                View::Bytes => text.origin(token),
            };
            self.floor = span.end;
            self.out.spans.push(span);
        }
        if self.request.words {
            self.out.words.push(word);
        }
        self.out.ids.push(id);
    }

    /// The offsets that `tokenizers` gives to the next token. Also notes its spelling, if spellings are wanted.
    fn hf_span(&mut self, id: u32, text: Aligned, token: Range<usize>, matched: Option<&str>) -> Span {
        if let (Some(spellings), Some(matched)) = (&mut self.spellings, matched) {
            spellings.push((self.out.ids.len(), matched.to_owned()));
        }
        let mut span = hf_offsets::untrimmed_span(self.source, text, token);
        for &add_prefix_space in &self.pipeline.trims {
            let spelling = matched.or_else(|| self.pipeline.model.spec.vocab().token(id)).unwrap_or_default();
            // `tokenizers` treats every token whose offsets start at 0 as it treats the first.
            let counts_as_first = self.is_first || (self.opens_row && span.start == 0);
            span = hf_offsets::trim(self.source, span, spelling, add_prefix_space && counts_as_first);
        }
        self.is_first = false;
        span
    }
}
