//! Many rows of tokens as flat columns with row boundaries, which is Arrow's layout for lists.

pub(crate) mod derived;
mod encode;
pub(crate) mod encoding;
pub(crate) mod job;
pub(crate) mod padding;
pub(crate) mod span_index;
pub(crate) mod span_map;
mod stored;
pub(crate) mod truncation;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Weak};

use spanloom_core::Texts;
use spanloom_core::{Columns, Slot};

use self::derived::{Derived, LazyList};
use self::stored::Excerpt;
use crate::batch::encoding::SpanIndex;
use crate::batch::job::{Encoded, Job, Size};
use crate::batch::truncation::{Cut, Overlap};
use crate::{Encoding, Options, Result, Span, Tokenizer, Unit, bad_input};

/// Encoded rows. It keeps its texts, of any type `S` that gives a `&str`. Clones are cheap.
pub struct Batch<S>(pub(crate) Arc<Rows<S>>);

pub(crate) struct Rows<S> {
    pub tokenizer: Tokenizer,
    pub options: Options,
    /// The first texts, and their pairs if there are any.
    pub texts: [Texts<S>; 2],
    pub sizes: [Vec<Size>; 2],
    pub is_pair: bool,
    /// Which of the two is meant when a call does not say: the second if the first is only a prefix.
    pub document: usize,
    pub columns: Columns,
    pub splits: Vec<u32>,
    /// Empty if each row is one whole text.
    pub cuts: Vec<Cut>,
    /// Whether each row stands for a missing text. Empty if none does.
    pub nulls: Vec<bool>,
    /// Whether the rows are a few of the windows of DNA records, which are too long to be stored with each batch.
    is_genome: bool,
    /// What stands in for such records in a batch that was restored, by their index among the texts.
    excerpts: BTreeMap<usize, Excerpt>,
    /// For each text and its pair. The batches of a genome share one list, in which ours start at `first_derived`.
    derived: LazyList<[Derived; 2]>,
    first_derived: usize,
    /// For each row, and in it for each sequence.
    pub span_indexes: LazyList<[SpanIndex; 2]>,
}

impl<S: AsRef<str>> Rows<S> {
    /// Rows that are each one whole text.
    fn new(
        tokenizer: &Tokenizer,
        options: Options,
        texts: [Vec<S>; 2],
        sizes: [Vec<Size>; 2],
        columns: Columns,
        splits: Vec<u32>,
    ) -> Self {
        Self {
            tokenizer: tokenizer.clone(),
            options,
            texts: texts.map(Texts::from),
            sizes,
            is_pair: false,
            document: 0,
            columns,
            splits,
            cuts: Vec::new(),
            nulls: Vec::new(),
            is_genome: false,
            excerpts: BTreeMap::new(),
            derived: LazyList::default(),
            first_derived: 0,
            span_indexes: LazyList::default(),
        }
    }
}

impl<S> Drop for Rows<S> {
    fn drop(&mut self) {
        std::mem::take(&mut self.columns).recycle();
    }
}

/// Where the tokens of one text lie in a row.
#[derive(Clone, Debug, Default)]
pub(crate) struct SequenceRange {
    /// In the row.
    pub tokens: Range<usize>,
    /// The index of the first of them among all tokens of the text.
    pub first: usize,
}

impl<S: AsRef<str> + Sync> Batch<S> {
    pub(crate) fn new(tokenizer: &Tokenizer, texts: Vec<S>, pairs: Option<Vec<S>>, options: Options) -> Result<Self> {
        Self::with_document(tokenizer, texts, pairs, options, 0)
    }

    pub(crate) fn with_document(
        tokenizer: &Tokenizer,
        texts: Vec<S>,
        pairs: Option<Vec<S>>,
        options: Options,
        document: usize,
    ) -> Result<Self> {
        Self::build(tokenizer, texts, pairs, options, document, Overlap::AsInOptions)
    }

    pub(crate) fn build(
        tokenizer: &Tokenizer,
        texts: Vec<S>,
        pairs: Option<Vec<S>>,
        options: Options,
        document: usize,
        overlap: Overlap,
    ) -> Result<Self> {
        let frame = tokenizer.engine().frame(pairs.is_some(), options.framed)?;
        let encode = |texts: &[S], frame| Job { tokenizer, texts, options, frame, keep: true }.run();
        let mut seats = frame.iter().enumerate().filter(|(_, slot)| matches!(slot, Slot::Sequence { .. }));
        if let (Some((seat, _)), None, None, None) = (seats.next(), seats.next(), &pairs, options.max_length) {
            let Encoded { columns, sizes, .. } = encode(&texts, [&frame[..seat], &frame[seat + 1..]])?;
            let mut splits = Vec::with_capacity(sizes.len() + 1);
            splits.push(0);
            sizes.iter().for_each(|size| splits.push(splits[splits.len() - 1] + size.tokens + frame.len() as u32 - 1));
            let mut rows = Rows::new(tokenizer, options, [texts, Vec::new()], [sizes, Vec::new()], columns, splits);
            rows.document = document;
            return Ok(Self(Arc::new(rows)));
        }
        if let Some(pairs) = &pairs {
            check_same_len(("texts", texts.len()), ("pairs", pairs.len()))?;
        }
        let sequences = [Some(&texts), pairs.as_ref()].into_iter().flatten().map(|texts| encode(texts, [&[], &[]]));
        let sequences = sequences.collect::<Result<_>>()?;
        Self::arrange(tokenizer, [texts, pairs.unwrap_or_default()], sequences, options, document, overlap)
    }

    /// Some of the rows of texts that are encoded already. The sources of `cuts` must not decrease.
    pub(crate) fn from_cuts(
        tokenizer: &Tokenizer,
        text: impl Fn(usize) -> S,
        encoded: &Encoded,
        starts: &[usize],
        cuts: &[Cut],
        options: Options,
    ) -> Result<Self> {
        let frame = tokenizer.engine().frame(false, options.framed)?;
        let (columns, splits) = truncation::fill(tokenizer.engine(), &[(encoded, starts)], cuts, frame, &options)?;
        let sources =
            cuts.first().zip(cuts.last()).map_or(0..0, |(first, last)| first.source as usize..last.source as usize + 1);
        let texts = [sources.clone().map(text).collect(), Vec::new()];
        let sizes = [encoded.sizes[sources.clone()].into(), Vec::new()];
        let mut rows = Rows::new(tokenizer, options, texts, sizes, columns, splits);
        rows.cuts = cuts.iter().map(|&cut| Cut { source: cut.source - sources.start as u32, ..cut }).collect();
        rows.is_genome = true;
        rows.derived = encoded.derived.share(encoded.sizes.len());
        rows.first_derived = sources.start;
        Ok(Self(Arc::new(rows)))
    }

    /// Cuts and frames texts that are encoded already.
    pub(crate) fn arranged(
        tokenizer: &Tokenizer,
        texts: [Vec<S>; 2],
        sequences: Vec<Encoded>,
        options: Options,
        document: usize,
    ) -> Result<Self> {
        Self::arrange(tokenizer, texts, sequences, options, document, Overlap::AsInOptions)
    }

    fn arrange(
        tokenizer: &Tokenizer,
        texts: [Vec<S>; 2],
        sequences: Vec<Encoded>,
        options: Options,
        document: usize,
        overlap: Overlap,
    ) -> Result<Self> {
        let is_pair = sequences.len() == 2;
        let frame = tokenizer.engine().frame(is_pair, options.framed)?;
        let cuts = truncation::cuts_with(&sequences, frame, &options, overlap)?;
        let starts: Vec<_> = sequences.iter().map(Encoded::starts).collect();
        let placed: Vec<_> = sequences.iter().zip(&starts).map(|(sequence, starts)| (sequence, &starts[..])).collect();
        let (columns, splits) = truncation::fill(tokenizer.engine(), &placed, &cuts, frame, &options)?;
        let mut sizes = [Vec::new(), Vec::new()];
        for (sizes, sequence) in sizes.iter_mut().zip(sequences) {
            *sizes = sequence.sizes;
            sequence.columns.recycle();
        }
        let mut rows = Rows::new(tokenizer, options, texts, sizes, columns, splits);
        rows.is_pair = is_pair;
        rows.document = document;
        rows.cuts = cuts;
        Ok(Self(Arc::new(rows)))
    }
}

/// Refuses two lists that should match item for item, and names the first row without a partner.
pub(crate) fn check_same_len((name, len): (&str, usize), (other, other_len): (&str, usize)) -> Result<()> {
    if len != other_len {
        return Err(
            bad_input!("there are {len} {name} but {other_len} {other}; give one for each").in_row(len.min(other_len))
        );
    }
    Ok(())
}

impl<S> Batch<S> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.0.splits.len() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The ids of all rows.
    pub fn ids(&self) -> &[u32] {
        &self.0.columns.ids
    }

    /// The spans of all rows, each within its own text. An error if the column was left out.
    pub fn spans(&self) -> Result<&[Span]> {
        self.0.options.spans.then_some(&self.0.columns.spans[..]).ok_or_else(|| left_out("spans"))
    }

    /// The word ids of all rows, -1 for framing tokens. An error if the column was left out.
    pub fn word_ids(&self) -> Result<&[i32]> {
        self.0.options.words.then_some(&self.0.columns.words[..]).ok_or_else(|| left_out("word_ids"))
    }

    /// Row `i` has the tokens from `row_splits()[i]` up to `row_splits()[i + 1]`.
    pub fn row_splits(&self) -> &[u32] {
        &self.0.splits
    }

    /// Whether a row stands for a missing text, as a null in an Arrow column is. It has no tokens at all.
    pub fn is_null(&self, row: usize) -> bool {
        self.0.nulls.get(row) == Some(&true)
    }

    /// Makes null rows of those whose text, or its pair, `is_missing`. The batch must not have been cloned.
    #[doc(hidden)]
    #[must_use]
    pub fn with_nulls(mut self, is_missing: impl Fn(&S) -> bool) -> Self {
        if !self.0.texts.iter().flat_map(|texts| texts.iter()).any(&is_missing) {
            return self;
        }
        let is_null = |source| self.0.texts.iter().filter_map(|texts| texts.get(source as usize)).any(&is_missing);
        let nulls: Vec<_> = self.source_rows().map(is_null).collect();
        let rows = Arc::get_mut(&mut self.0).expect("a new batch");
        let (mut from, mut end) = (0, 0);
        for (split, &is_null) in rows.splits[1..].iter_mut().zip(&nulls) {
            let own = std::mem::replace(&mut from, *split as usize)..*split as usize;
            if !is_null {
                rows.columns.copy_within(own.clone(), end);
                end += own.len();
            }
            *split = end as u32;
        }
        rows.columns.truncate(end);
        rows.nulls = nulls;
        self
    }

    /// What the spans count.
    pub fn unit(&self) -> Unit {
        self.0.options.unit
    }

    /// The index of the text that each row came from.
    pub fn source_rows(&self) -> impl ExactSizeIterator<Item = u32> {
        (0..self.len()).map(|row| self.cut(row).source)
    }

    /// One row. It shares the batch's memory.
    pub fn get(&self, row: usize) -> Option<Encoding<S>> {
        (row < self.len()).then(|| Encoding { batch: self.clone(), row })
    }

    /// All rows in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Encoding<S>> {
        (0..self.len()).map(|row| Encoding { batch: self.clone(), row })
    }

    pub(crate) fn into_first(self) -> Encoding<S> {
        Encoding { batch: self, row: 0 }
    }

    /// A whole text by its index among the texts. `sequence` is 0 for the first texts and 1 for their pairs.
    pub(crate) fn text_of(&self, sequence: usize, source: usize) -> &str {
        match self.0.excerpts.get(&source) {
            Some(excerpt) => excerpt.text(),
            None => self.0.texts[sequence].text(source),
        }
    }

    /// What has been worked out about a text.
    pub(crate) fn derived(&self, sequence: usize, source: usize) -> &Derived {
        &self.0.derived.get(self.0.first_derived + source, self.0.sizes[0].len(), Default::default)[sequence]
    }

    /// Whether other rows, here or in the next batch of a genome, are likely to be of the same text.
    pub(crate) fn has_windows(&self) -> bool {
        self.0.is_genome || self.len() > self.0.sizes[0].len()
    }

    /// A handle that tells this batch from all others, for as long as the handle lives. It keeps no rows alive.
    #[doc(hidden)]
    pub fn identity(&self) -> Weak<dyn Send + Sync>
    where
        S: Send + Sync + 'static,
    {
        Arc::<Rows<S>>::downgrade(&self.0)
    }

    #[doc(hidden)]
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.0.tokenizer
    }

    pub(crate) fn tokens_of(&self, row: usize) -> Range<usize> {
        self.0.splits[row] as usize..self.0.splits[row + 1] as usize
    }

    pub(crate) fn cut(&self, row: usize) -> Cut {
        let whole = || Cut { source: row as u32, kept: [Span::new(0, self.0.sizes[0][row].tokens), Span::default()] };
        self.0.cuts.get(row).copied().unwrap_or_else(whole)
    }

    /// Each slot of a row's frame with its tokens in the row.
    pub(crate) fn layout(&self, row: usize) -> impl Iterator<Item = (&Slot, Range<usize>)> {
        let frame = self.0.tokenizer.engine().frame(self.0.is_pair, self.0.options.framed).unwrap_or_default();
        let (frame, kept) = (if self.is_null(row) { &[] } else { frame }, self.cut(row).kept);
        frame.iter().scan(0, move |at, slot| {
            let len = if let &Slot::Sequence { index, .. } = slot { kept[index].len() } else { 1 };
            *at += len;
            Some((slot, *at - len..*at))
        })
    }

    /// Where the first text, or its pair, lies in a row.
    pub(crate) fn sequence_range(&self, row: usize, sequence: usize) -> SequenceRange {
        let found =
            self.layout(row).find(|(slot, _)| matches!(slot, Slot::Sequence { index, .. } if *index == sequence));
        found.map_or_else(SequenceRange::default, |(_, tokens)| SequenceRange {
            tokens,
            first: self.cut(row).kept[sequence].start as usize,
        })
    }

    /// One value for each token of some rows, from its slot.
    pub(crate) fn per_slot<T: Clone>(&self, rows: Range<usize>, value: impl Fn(&Slot) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity((self.0.splits[rows.end] - self.0.splits[rows.start]) as usize);
        for (slot, tokens) in rows.flat_map(|row| self.layout(row)) {
            values.resize(values.len() + tokens.len(), value(slot));
        }
        values
    }

    /// The type ids of all rows.
    pub fn type_ids(&self) -> Vec<u32> {
        self.per_slot(0..self.len(), type_id)
    }

    /// For all rows: 0 for tokens of the first text, 1 for those of its pair, -1 for framing tokens.
    pub fn sequence_ids(&self) -> Vec<i32> {
        self.per_slot(0..self.len(), sequence_id)
    }

    /// For all rows, whether each token is a framing token.
    pub fn special_tokens_mask(&self) -> Vec<bool> {
        self.per_slot(0..self.len(), |slot| sequence_id(slot) < 0)
    }
}

pub(crate) fn type_id(slot: &Slot) -> u32 {
    let (Slot::Token { type_id, .. } | Slot::Sequence { type_id, .. }) = slot;
    *type_id
}

pub(crate) fn sequence_id(slot: &Slot) -> i32 {
    if let &Slot::Sequence { index, .. } = slot { index as i32 } else { -1 }
}

fn left_out(column: &str) -> crate::Error {
    bad_input!("this needs the column {column:?}, which was left out; add it to `columns`")
}

impl<S> Clone for Batch<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S> fmt::Debug for Batch<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Batch({} rows, {} tokens)", self.len(), self.ids().len())
    }
}
