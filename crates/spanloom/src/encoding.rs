//! One row of a batch, and what can be worked out about it on demand.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use spanloom_core::{Columns, Edges, Request, Slot, UnitCursor, View};

use crate::align::SpanMap;
use crate::batch::{sequence_id, type_id};
use crate::{Batch, Offsets, Result, Span, Unit, bad_input, stop};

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

    /// Whether other rows may be of the same text.
    fn is_part(&self) -> bool {
        !self.batch.0.cuts.is_empty()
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
        let (seat, len) = (self.batch.seat(self.row, sequence).tokens, self.batch.0.sizes[sequence][self.source()].len);
        let own = &self.spans()?[seat.clone()];
        let is_ordered = self.batch.0.options.offsets == Offsets::Source
            || own.is_sorted_by(|a, b| a.start <= b.start && a.end <= b.end);
        Ok(move |range| {
            check_span(range, len)?;
            stop::tick(if is_ordered { 16 } else { own.len() });
            let found = if is_ordered { SpanMap::new(own).overlapping(range) } else { SpanMap::scan(own, range) };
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
                    let (text, kept) = (self.text(Some(index))?, self.batch.cut(self.row).kept[index].range());
                    let as_text = options.request().special_as_text;
                    let spell =
                        || tokenizer.with_scratch(|scratch| tokenizer.engine().hf_spellings(text, as_text, scratch));
                    let all = self.batch.0.spellings[index].get([self.source(), index], self.is_part(), spell)?;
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
        let (rows, cut, source) = (&self.batch.0, self.batch.cut(self.row), self.source());
        let whole = rows.extents.get([source, 0], self.is_part(), || self.whole_extents())?;
        let mut extents = Vec::with_capacity(self.len());
        let mut at = whole[0].get(cut.kept[0].start as usize).map_or(0, |first| first.start);
        for (slot, _) in self.batch.layout(self.row) {
            match *slot {
                Slot::Sequence { index, .. } => extents.extend(&whole[index][cut.kept[index].range()]),
                Slot::Token { .. } => extents.push(Span::new(at, at)),
            }
            at = extents.last().map_or(at, |last| last.end);
        }
        if let Some(last) = extents.last_mut().filter(|_| !rows.is_pair && whole[0].is_empty()) {
            last.end = self.text(None)?.len() as u32;
        }
        Ok(extents)
    }

    fn whole_extents(&self) -> Result<[Vec<Span>; 2]> {
        let mut both = [Vec::new(), Vec::new()];
        for (extents, text) in
            both.iter_mut().zip(self.batch.0.texts.iter().filter_map(|texts| texts.get(self.source())))
        {
            *extents = self.encode_again(text.as_ref(), View::Bytes, Unit::Utf8)?;
            let mut at = 0;
            for extent in extents.iter_mut() {
                *extent = Span::new(at, at.max(extent.end));
                at = extent.end;
            }
            extents.last_mut().into_iter().for_each(|last| last.end = text.as_ref().len() as u32);
        }
        Ok(both)
    }

    /// The ranges of the text that produced no token, whitespace aside. For what a limit cut off, see
    /// [`Encoding::truncated`].
    pub fn dropped(&self, sequence: Option<usize>) -> Result<Vec<Span>> {
        let index = self.sequence(sequence)?;
        Ok(self.batch.0.dropped.get([self.source(), index], self.is_part(), || self.find_dropped(index))?.to_vec())
    }

    fn find_dropped(&self, index: usize) -> Result<Vec<Span>> {
        let (text, seat) = (self.text(Some(index))?, self.batch.seat(self.row, index).tokens);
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
