//! Windows over documents, and the documents as their windows show them.

use std::ops::Range;

use super::word_starts::word_starts;
use super::{SpanMap, Subwords};
use crate::batch::truncation;
use crate::batch::{SequenceRange, check_same_len};
use crate::{Batch, Offsets, Options, Result, Side, Span, Tokenizer, Truncation, bad_input, cancel};

/// The size of windows or chunks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    pub(crate) max_tokens: usize,
    pub(crate) overlap: usize,
}

impl Budget {
    /// At most this many tokens, framing tokens and any prefix included.
    pub const fn new(max_tokens: usize) -> Self {
        Self { max_tokens, overlap: 0 }
    }

    /// How many tokens each repeats of the one before.
    pub const fn overlap(self, overlap: usize) -> Self {
        Self { overlap, ..self }
    }

    /// How many tokens are left after the framing tokens.
    pub(crate) fn room(self, tokenizer: &Tokenizer, is_pair: bool, options: &Options) -> Result<usize> {
        let Self { max_tokens, overlap } = self;
        let room = truncation::budget(max_tokens, tokenizer.engine().frame(is_pair, options.framed)?, "max_tokens")?;
        if room <= overlap {
            return Err(bad_input!(
                "max_tokens of {max_tokens} leaves room for {room} tokens of text, which must be more than the overlap of \
                 {overlap}; raise max_tokens or lower the overlap"
            ));
        }
        Ok(room)
    }
}

impl Tokenizer {
    /// Cuts each text into overlapping windows that together hold all its tokens. Spans stay those of the whole text.
    /// With `prefixes`, each window is a pair: the text's prefix, such as a question, and then the window.
    pub fn windows<S: AsRef<str> + Sync>(
        &self,
        texts: impl IntoIterator<Item = S>,
        prefixes: Option<Vec<S>>,
        budget: Budget,
        options: &Options,
    ) -> Result<Batch<S>> {
        let texts: Vec<S> = texts.into_iter().collect();
        budget
            .room(self, prefixes.is_some(), options)
            .map_err(|error| if texts.is_empty() { error } else { error.in_row(0) })?;
        let options =
            options.max_length(Some(budget.max_tokens)).overlap(Some(budget.overlap)).truncation_side(Side::Right);
        let Some(prefixes) = prefixes else {
            return Batch::new(self, texts, None, options.truncation(Truncation::OnlyFirst));
        };
        check_same_len(("texts", texts.len()), ("prefixes", prefixes.len()))?;
        Batch::with_document(self, prefixes, Some(texts), options.truncation(Truncation::OnlySecond), 1)
    }
}

/// The tokens of one text that any of its rows shows, each once.
#[derive(Default)]
pub(super) struct Document {
    pub source: usize,
    pub spans: Vec<Span>,
    /// For each of its rows: the row, its tokens in the flat columns, and the index of the first in `spans`.
    pub views: Vec<(usize, Range<usize>, usize)>,
    /// The length of the text.
    pub len: u32,
    /// The part of the text that was not cut off.
    pub shown: Span,
}

impl Document {
    pub fn tokens_for(&self, range: Span) -> Range<usize> {
        SpanMap::new(&self.spans).overlapping(range)
    }

    pub fn shows(&self, range: Span) -> bool {
        self.shown.start <= range.start && range.end <= self.shown.end
    }
}

impl<S> Batch<S> {
    /// The number of texts that the rows came from.
    pub fn source_len(&self) -> usize {
        self.0.sizes[0].len()
    }

    /// For each token of a document, whether it carries a tag. Labelling and reading back must agree on this.
    pub(super) fn tag_carriers(&self, document: &Document, subwords: Subwords) -> Vec<bool> {
        match subwords {
            Subwords::All => vec![true; document.spans.len()],
            Subwords::First => {
                let text = self.text_of(self.0.document, document.source);
                word_starts(text, self.0.options.unit, &document.spans)
            }
        }
    }

    /// Visits the documents in order. An error is given the row of its text.
    pub(super) fn each_document(&self, mut visit: impl FnMut(&Document) -> Result<()>) -> Result<()> {
        if self.0.options.offsets != Offsets::Source {
            return Err(bad_input!("this needs true spans; encode with offsets=\"source\""));
        }
        let spans = self.spans()?;
        let sequence = self.0.document;
        let mut document = Document::default();
        let mut rows = (0..self.len()).peekable();
        for (source, size) in self.0.sizes[sequence].iter().enumerate() {
            cancel::tick(16 + size.tokens as usize);
            document.source = source;
            document.len = size.len;
            document.views.clear();
            while let Some(row) = rows.next_if(|&row| self.cut(row).source as usize == source) {
                let SequenceRange { tokens, first } = self.sequence_range(row, sequence);
                let row_start = self.tokens_of(row).start;
                document.views.push((row, row_start + tokens.start..row_start + tokens.end, first));
            }

            // Truncation may have cut tokens off either end, so the rows show those from `first` up to `end`.
            let first = document.views.iter().map(|(_, _, first)| *first).min().unwrap_or(0);
            let end = document.views.iter().map(|(_, tokens, first)| first + tokens.len()).max().unwrap_or(0);
            document.spans.resize(end - first, Span::default());
            for (_, tokens, at) in &mut document.views {
                *at -= first;
                document.spans[*at..][..tokens.len()].copy_from_slice(&spans[tokens.clone()]);
            }
            document.shown = Span::new(0, size.len);
            if first > 0 {
                document.shown.start = document.spans.first().map_or(0, |span| span.start);
            }
            if end != size.tokens as usize {
                document.shown.end = document.spans.last().map_or(0, |span| span.end);
            }
            visit(&document).map_err(|error| error.in_row(source))?;
        }
        Ok(())
    }
}
