//! Which subwords belong to each word, and word vectors from subword vectors.

use std::ops::Range;

use super::Detokenized;
use crate::align::SpanMap;
use crate::choice::choice;
use crate::{Batch, Column, Offsets, Options, Result, Span, Tokenizer, Unit, bad_input, cancel};

/// Calls `belongs` with each word and subword that go together, in the order of the subwords.
fn assign(words: &[Span], subwords: &[Span], mut belongs: impl FnMut(usize, usize)) -> Result<()> {
    let (indices, solid): (Vec<usize>, Vec<Span>) =
        words.iter().enumerate().filter(|(_, word)| !word.is_empty()).unzip();
    if let Some(at) = solid.windows(2).position(|pair| pair[0].start > pair[1].start || pair[0].end > pair[1].end) {
        return Err(bad_input!(
            "word {} starts or ends before the word before it; give the words in order",
            indices[at + 1]
        ));
    }
    let mut room = 64 * (words.len() + subwords.len()) + (1 << 20);
    for (index, &subword) in subwords.iter().enumerate() {
        let mut own = SpanMap::new(&solid).overlapping(subword);
        if own.is_empty() {
            let next = solid.partition_point(|word| word.end <= subword.end);
            own = next..solid.len().min(next + 1);
        }
        room = room
            .checked_sub(own.len())
            .ok_or_else(|| bad_input!("the spans overlap more than 64 times on average; check them"))?;
        cancel::tick(16);
        own.for_each(|word| belongs(indices[word], index));
    }
    Ok(())
}

/// For each word, the numbers of its subwords, from 1. A subword belongs to every word that it shares a character
/// with, or if there is none to the next word.
pub fn calculate_spans(words: &[Span], subwords: &[Span]) -> Result<Vec<Vec<u32>>> {
    let mut numbers = vec![Vec::new(); words.len()];
    assign(words, subwords, |word, subword| numbers[word].push(subword as u32 + 1))?;
    Ok(numbers)
}

/// Encoded sentences with the tokens of each word.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subtokenized<S> {
    /// A row for each sentence, with spans in code points.
    pub batch: Batch<S>,
    /// For the words of all sentences: the tokens within the row. Empty for a word that has none.
    pub ranges: Vec<Range<usize>>,
    /// Sentence `i` has the words from `word_splits[i]` up to `word_splits[i + 1]`.
    pub word_splits: Vec<usize>,
}

impl<S> Subtokenized<S> {
    /// Puts together what was stored, and checks that the parts fit each other.
    #[doc(hidden)]
    pub fn from_parts(batch: Batch<S>, ranges: Vec<Range<usize>>, word_splits: Vec<usize>) -> Result<Self> {
        let row_splits = batch.row_splits();
        let splits_fit = word_splits.len() == row_splits.len()
            && word_splits.first() == Some(&0)
            && word_splits.last() == Some(&ranges.len())
            && word_splits.is_sorted();
        let row_fits = |(words, tokens): (&[usize], &[u32])| {
            let len = (tokens[1] - tokens[0]) as usize;
            ranges[words[0]..words[1]].iter().all(|range| range.start <= range.end && range.end <= len)
        };
        if !splits_fit || !word_splits.windows(2).zip(row_splits.windows(2)).all(row_fits) {
            return Err(bad_input!("the stored words do not fit their tokens; subtokenize the sentences again"));
        }
        Ok(Self { batch, ranges, word_splits })
    }

    /// Each word's tokens in the flat columns of the batch.
    pub fn flat_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.word_splits.windows(2).zip(self.batch.row_splits()).flat_map(|(words, &start)| {
            self.ranges[words[0]..words[1]].iter().map(move |own| start as usize + own.start..start as usize + own.end)
        })
    }
}

/// Encodes detokenized sentences, and ties each word to its subwords as [`calculate_spans`] does.
pub fn subtokenize<S>(sentences: &[Detokenized], tokenizer: &Tokenizer, options: &Options) -> Result<Subtokenized<S>>
where
    S: AsRef<str> + From<String> + Sync,
{
    let options =
        options.unit(Unit::Char).offsets(Offsets::Source).columns(&[Column::Spans, Column::WordIds]).overlap(None);
    let batch = tokenizer.encode_batch(sentences.iter().map(|sentence| S::from(sentence.text.clone())), &options)?;
    let (mut ranges, mut word_splits) = (Vec::new(), vec![0]);
    for (row, (sentence, encoding)) in sentences.iter().zip(batch.iter()).enumerate() {
        let (seat, first) = (batch.sequence_range(row, 0).tokens, ranges.len());
        ranges.resize(first + sentence.spans.len(), 0..0);
        let own = &mut ranges[first..];
        let extend = |word: usize, subword: usize| {
            own[word] =
                (if own[word].is_empty() { seat.start + subword } else { own[word].start })..seat.start + subword + 1;
        };
        assign(&sentence.spans, &encoding.spans()?[seat.clone()], extend).map_err(|error| error.in_row(row))?;
        let mut reached = seat.start;
        for range in own {
            *range = if Range::is_empty(range) { reached..reached } else { range.clone() };
            reached = range.end;
        }
        word_splits.push(ranges.len());
    }
    Ok(Subtokenized { batch, ranges, word_splits })
}

/// A sentence's ids, and a table with a row for each id and a column for each word.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mask {
    /// With framing tokens.
    pub ids: Vec<u32>,
    /// The number of columns.
    pub words: usize,
    /// Row after row: whether the token belongs to the word.
    pub cells: Vec<bool>,
}

impl Mask {
    const MAX_CELLS: usize = 1 << 30;

    pub(super) fn new(
        ids: &[u32],
        rows_of_words: impl ExactSizeIterator<Item = impl IntoIterator<Item = usize>>,
    ) -> Result<Self> {
        let words = rows_of_words.len();
        if ids.len().saturating_mul(words) > Self::MAX_CELLS {
            return Err(bad_input!(
                "a mask of {} tokens by {words} words is over {} cells; use the batch form, which gives ranges",
                ids.len(),
                Self::MAX_CELLS
            ));
        }
        let mut cells = vec![false; ids.len() * words];
        rows_of_words
            .enumerate()
            .for_each(|(word, rows)| rows.into_iter().for_each(|row| cells[row * words + word] = true));
        Ok(Self { ids: ids.into(), words, cells })
    }
}

/// [`subtokenize`] for one sentence, as a dense table.
pub fn mask(sentence: &Detokenized, tokenizer: &Tokenizer) -> Result<Mask> {
    let found = subtokenize::<String>(std::slice::from_ref(sentence), tokenizer, &Options::new())?;
    Mask::new(found.batch.ids(), found.ranges.into_iter())
}

choice! {
    /// How the vectors of a word's subwords become one.
    Pooling, "pooling" {
        /// Their mean.
        #[default]
        Mean = "mean",
        /// The first.
        First = "first",
        /// The last.
        Last = "last",
    }
}

/// One vector of `dim` values for each word, from one for each token. A word with no tokens gets zeros.
pub fn pool(
    vectors: &[f32],
    dim: usize,
    words: impl IntoIterator<Item = Range<usize>>,
    pooling: Pooling,
) -> Result<Vec<f32>> {
    let (mut pooled, tokens) = (Vec::new(), vectors.len().checked_div(dim).unwrap_or(0));
    for (word, own) in words.into_iter().enumerate() {
        if own.start > own.end || own.end > tokens {
            return Err(bad_input!("word {word} has the tokens {own:?}, but there are vectors for {tokens}"));
        }
        let own = match pooling {
            Pooling::First if !own.is_empty() => own.start..own.start + 1,
            Pooling::Last if !own.is_empty() => own.end - 1..own.end,
            _ => own,
        };
        pooled.resize(pooled.len() + dim, 0.0);
        let sum = &mut pooled[word * dim..];
        own.clone()
            .for_each(|token| sum.iter_mut().zip(&vectors[token * dim..]).for_each(|(sum, value)| *sum += value));
        sum.iter_mut().for_each(|sum| *sum /= own.len().max(1) as f32);
    }
    Ok(pooled)
}
