//! One row of a batch, and what can be worked out about it on demand.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use spanloom_core::{Columns, Edges, Request, Slot, UnitCursor, View};

use super::derived::Extents;
pub(crate) use super::span_index::SpanIndex;
use super::span_map::SpanMap;
use super::{sequence_id, type_id};
use crate::{Batch, Offsets, Result, Span, Unit, bad_input, cancel};

/// Spans in any order are searched one by one if there are at most this many.
const FEW_SPANS: usize = 64;

/// The tokens of one text, pair or window.
///
/// Methods with a `sequence` take 0 for the first text and 1 for its pair. `None` means the first, or in a window with a
/// prefix the document.
pub struct Encoding<S> {
    pub(crate) batch: Batch<S>,
    pub(crate) row: usize,
}

impl<S> Encoding<S> {
    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.batch.tokens_of(self.row).len()
    }

    /// Whether there are no tokens.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The token ids.
    pub fn ids(&self) -> &[u32] {
        &self.batch.ids()[self.batch.tokens_of(self.row)]
    }

    /// Each token's place in its text; `(0, 0)` for framing tokens. An error if the column was left out.
    pub fn spans(&self) -> Result<&[Span]> {
        Ok(&self.batch.spans()?[self.batch.tokens_of(self.row)])
    }

    /// Each token's word, as the pre-tokenizer counts them; -1 for framing tokens. An error if the column was left out.
    pub fn word_ids(&self) -> Result<&[i32]> {
        Ok(&self.batch.word_ids()?[self.batch.tokens_of(self.row)])
    }

    /// The type ids.
    pub fn type_ids(&self) -> Vec<u32> {
        self.batch.per_slot(self.row..self.row + 1, type_id)
    }

    /// 0 for tokens of the first text, 1 for those of its pair, -1 for framing tokens.
    pub fn sequence_ids(&self) -> Vec<i32> {
        self.batch.per_slot(self.row..self.row + 1, sequence_id)
    }

    /// Whether each token is a framing token. A special token typed in the text is not.
    pub fn special_tokens_mask(&self) -> Vec<bool> {
        self.batch.per_slot(self.row..self.row + 1, |slot| sequence_id(slot) < 0)
    }

    /// What the spans count.
    pub fn unit(&self) -> Unit {
        self.batch.unit()
    }

    /// How many tokens of its texts this row leaves out.
    pub fn truncated(&self) -> usize {
        let cut = self.batch.cut(self.row);
        let sizes = self.batch.0.sizes.iter().filter_map(|sizes| sizes.get(cut.source as usize));
        sizes.zip(cut.kept).map(|(size, kept)| size.tokens as usize - kept.len()).sum()
    }

    pub(crate) fn source(&self) -> usize {
        self.batch.cut(self.row).source as usize
    }

    /// The batch that this is a row of, and the index of the row.
    #[doc(hidden)]
    pub fn place(&self) -> (&Batch<S>, usize) {
        (&self.batch, self.row)
    }

    /// The index of this row's text among the texts of its batch.
    #[doc(hidden)]
    pub fn source_row(&self) -> usize {
        self.source()
    }

    /// The number of tokens in this row's whole texts, which is what encoding them again costs.
    #[doc(hidden)]
    pub fn source_tokens(&self) -> usize {
        self.len() + self.truncated()
    }

    fn sequence(&self, sequence: Option<usize>) -> Result<usize> {
        match sequence {
            Some(index) if index > usize::from(self.batch.0.is_pair) => {
                Err(bad_input!("there is no sequence {index}; the first text is 0, and its pair, if any, is 1"))
            }
            _ => Ok(sequence.unwrap_or(self.batch.0.document)),
        }
    }

    /// The tokens whose spans overlap `range` and are not empty. The result is empty if there is none.
    pub fn tokens_for(&self, range: Span, sequence: Option<usize>) -> Result<Range<usize>> {
        self.finder(sequence)?(range)
    }

    fn finder(&self, sequence: Option<usize>) -> Result<impl Fn(Span) -> Result<Range<usize>>> {
        let sequence = self.sequence(sequence)?;
        let seat = self.batch.sequence_range(self.row, sequence).tokens;
        let len = self.batch.0.sizes[sequence][self.source()].len;
        let spans = self.spans()?;
        let own = &spans[seat.clone()];
        let is_ordered = self.batch.0.options.offsets == Offsets::Source;
        let index = (!is_ordered && own.len() > FEW_SPANS).then(|| {
            let build =
                || [0, 1].map(|sequence| SpanIndex::new(&spans[self.batch.sequence_range(self.row, sequence).tokens]));
            &self.batch.0.span_indexes.get(self.row, self.batch.len(), build)[sequence]
        });
        Ok(move |range| {
            check_span(range, len)?;
            cancel::tick(16);
            let found = match index {
                Some(index) => index.overlapping(own, range),
                None if is_ordered => SpanMap::new(own).overlapping(range),
                None => SpanMap::scan(own, range),
            };
            Ok(seat.start + found.start..seat.start + found.end)
        })
    }

    /// The token range of each of the caller's words. A range may be empty, and a token may belong to two words.
    pub fn word_tokens(&self, words: &[Span], sequence: Option<usize>) -> Result<Vec<Range<usize>>> {
        let find = self.finder(sequence)?;
        let tokens = |(index, &word)| find(word).map_err(|error| error.at(format_args!("word {index}")));
        words.iter().enumerate().map(tokens).collect()
    }
}

pub(crate) fn check_span(Span { start, end }: Span, len: u32) -> Result<()> {
    if start > end || end > len {
        return Err(bad_input!(
            "the span ({start}, {end}) is not inside its text of length {len}; check its order and its unit"
        ));
    }
    Ok(())
}

impl<S: AsRef<str>> Encoding<S> {
    /// The whole text that this row came from.
    pub fn text(&self, sequence: Option<usize>) -> Result<&str> {
        Ok(self.batch.text_of(self.sequence(sequence)?, self.source()))
    }

    /// The tokens as the vocabulary spells them, or with [`Offsets::Hf`] as `tokenizers` does.
    pub fn tokens(&self) -> Result<Vec<Cow<'_, str>>> {
        let (tokenizer, options) = (&self.batch.0.tokenizer, &self.batch.0.options);
        let mut tokens: Vec<Cow<str>> =
            self.ids().iter().map(|&id| tokenizer.engine().spelling(id).unwrap_or_default().into()).collect();
        for (slot, seat) in self.batch.layout(self.row) {
            match *slot {
                Slot::Token { ref token, .. } => tokens[seat.start] = token.into(),
                Slot::Sequence { index, .. }
                    if options.offsets == Offsets::Hf
                        && !options.presplit
                        && tokenizer.engine().has_hf_spellings(&self.ids()[seat.clone()]) =>
                {
                    let text = self.text(Some(index))?;
                    let kept = self.batch.cut(self.row).kept[index].range();
                    let as_text = options.request().special_as_text;
                    let spell =
                        || tokenizer.with_scratch(|scratch| tokenizer.engine().hf_spellings(text, as_text, scratch));
                    let all =
                        self.batch.derived(index, self.source()).spellings.get(self.batch.has_windows(), spell)?;
                    for (at, spelling) in
                        all[all.partition_point(|one| one.0 < kept.start)..].iter().take_while(|one| one.0 < kept.end)
                    {
                        tokens[seat.start + at - kept.start] = spelling.clone().into();
                    }
                }
                Slot::Sequence { .. } => {}
            }
        }
        Ok(tokens)
    }

    /// The spans of all tokens of a text.
    fn encode_again(&self, text: &str, view: View, unit: Unit) -> Result<Vec<Span>> {
        let (tokenizer, mut columns) = (&self.batch.0.tokenizer, Columns::default());
        let request = Request { spans: Some(view), unit, words: false, ..self.batch.0.options.request() };
        tokenizer
            .with_scratch(|scratch| tokenizer.engine().encode(text, Edges::WHOLE, request, scratch, &mut columns))?;
        Ok(columns.spans)
    }

    /// Byte ranges that do not overlap and together cover the text. A row that leaves tokens out covers only its part.
    /// Framing tokens get an empty range where they stand.
    pub fn extents(&self) -> Result<Vec<Span>> {
        let rows = &self.batch.0;
        let kept = self.batch.cut(self.row).kept;
        let first = self.text_extents(0)?;
        let second = rows.is_pair.then(|| self.text_extents(1)).transpose()?;
        let mut extents = Vec::with_capacity(self.len());
        let mut at = first.spans.get(kept[0].start as usize - first.first).map_or(0, |extent| extent.start);
        for (slot, _) in self.batch.layout(self.row) {
            match (slot, &second) {
                (Slot::Sequence { index: 1, .. }, Some(second)) => extents.extend(second.of(kept[1])),
                (Slot::Sequence { index: 0, .. }, _) => extents.extend(first.of(kept[0])),
                (Slot::Sequence { .. }, _) => {}
                (Slot::Token { .. }, _) => extents.push(Span::new(at, at)),
            }
            at = extents.last().map_or(at, |last| last.end);
        }
        // A text without tokens is covered by the last framing token.
        if let Some(last) = extents.last_mut().filter(|_| !rows.is_pair && first.spans.is_empty()) {
            last.end = self.text(None)?.len() as u32;
        }
        Ok(extents)
    }

    /// The extents of the whole text that this row came from, or of its pair.
    pub(crate) fn text_extents(&self, sequence: usize) -> Result<Cow<'_, Extents>> {
        self.batch.derived(sequence, self.source()).extents.get(self.batch.has_windows(), || {
            let text = self.text(Some(sequence))?;
            let mut spans = self.encode_again(text, View::Bytes, Unit::Utf8)?;
            if spans.len() != self.batch.0.sizes[sequence][self.source()].tokens as usize {
                return Err(bad_input!("this row's tokens are not those of its text; encode the text again"));
            }
            let mut at = 0;
            for extent in &mut spans {
                *extent = Span::new(at, at.max(extent.end));
                at = extent.end;
            }
            if let Some(last) = spans.last_mut() {
                last.end = text.len() as u32;
            }
            Ok(Extents { first: 0, spans })
        })
    }

    /// The ranges of the text that produced no token, whitespace aside. For what a limit cut off, see
    /// [`Encoding::truncated`].
    pub fn dropped(&self, sequence: Option<usize>) -> Result<Vec<Span>> {
        self.dropped_ranges(sequence).map(Cow::into_owned)
    }

    /// [`Encoding::dropped`] without a copy.
    #[doc(hidden)]
    pub fn dropped_ranges(&self, sequence: Option<usize>) -> Result<Cow<'_, [Span]>> {
        let index = self.sequence(sequence)?;
        let dropped = &self.batch.derived(index, self.source()).dropped;
        Ok(match dropped.get(self.batch.has_windows(), || self.find_dropped(index))? {
            Cow::Borrowed(ranges) => ranges.into(),
            Cow::Owned(ranges) => ranges.into(),
        })
    }

    fn find_dropped(&self, index: usize) -> Result<Vec<Span>> {
        let (text, seat) = (self.text(Some(index))?, self.batch.sequence_range(self.row, index).tokens);
        let is_whole = seat.len() == self.batch.0.sizes[index][self.source()].tokens as usize;
        let spans = match self.spans() {
            Ok(spans) if is_whole && self.batch.0.options.offsets == Offsets::Source => Cow::from(&spans[seat]),
            _ => self.encode_again(text, View::Source, self.unit())?.into(),
        };
        let (mut dropped, mut covered, mut cursor) = (Vec::new(), 0, UnitCursor::new(text, self.unit()));
        let is_ascii = text.is_ascii();
        for span in spans.iter().chain(&[Span::new(u32::MAX, u32::MAX)]) {
            let gap = Span::new(covered, span.start);
            covered = covered.max(span.end);
            if gap.is_empty() || (is_ascii && text.as_bytes().get(gap.range()) == Some(b" ")) {
                continue;
            }
            for part in text[cursor.byte(gap.start)..cursor.byte(gap.end)].split_whitespace() {
                let start = part.as_ptr().addr() - text.as_ptr().addr();
                dropped.push(Span::new(cursor.position(start), cursor.position(start + part.len())));
            }
        }
        Ok(dropped)
    }

    /// How many characters [`Encoding::dropped`] covers.
    pub fn dropped_chars(&self, sequence: Option<usize>) -> Result<usize> {
        let text = self.text(sequence)?;
        let mut cursor = UnitCursor::new(text, self.unit());
        Ok(self
            .dropped(sequence)?
            .iter()
            .map(|span| text[cursor.byte(span.start)..cursor.byte(span.end)].chars().count())
            .sum())
    }
}

impl<S> Clone for Encoding<S> {
    fn clone(&self) -> Self {
        Self { batch: self.batch.clone(), row: self.row }
    }
}

impl<S> fmt::Debug for Encoding<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (shown, more) = if self.len() > 12 { (&self.ids()[..12], " and more") } else { (self.ids(), "") };
        write!(f, "Encoding({} tokens: {shown:?}{more})", self.len())
    }
}
