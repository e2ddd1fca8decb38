//! Which subwords belong to each word.
//!
//! The sentence is encoded as running text, as the model saw text in training, and words and subwords are then matched
//! by their spans. So a subword may belong to two words, and a word that the tokenizer drops has none.

use std::ops::Range;

use super::Detokenized;
use crate::align::SpanMap;
use crate::{Batch, Column, Offsets, Options, Result, Span, Tokenizer, Unit, bad_input, cancel};

/// How many words a subword may belong to on average. Without a limit, spans that all overlap would take quadratic
/// time and memory.
const MAX_MEAN_OVERLAP: usize = 64;
/// So many pairs of a word and a subword are allowed beyond that limit, so that a small input never meets it.
const FREE_PAIRS: usize = 1 << 20;

/// Calls `belongs` with the indices of each word and subword that go together, in the order of the subwords.
fn assign(words: &[Span], subwords: &[Span], mut belongs: impl FnMut(usize, usize)) -> Result<()> {
    // Empty words get no subwords. `indices` leads from the others back to their positions among all words.
    let (indices, spans): (Vec<usize>, Vec<Span>) =
        words.iter().enumerate().filter(|(_, word)| !word.is_empty()).unzip();
    if let Some(at) = spans.windows(2).position(|pair| pair[0].start > pair[1].start || pair[0].end > pair[1].end) {
        return Err(bad_input!(
            "word {} starts or ends before the word before it; give the words in order",
            indices[at + 1]
        ));
    }
    let mut pairs_left = MAX_MEAN_OVERLAP * (words.len() + subwords.len()) + FREE_PAIRS;
    for (subword, &span) in subwords.iter().enumerate() {
        let mut owners = SpanMap::new(&spans).overlapping(span);
        if owners.is_empty() {
            // A subword between two words, such as a lone "▁", goes with the next.
            let next = spans.partition_point(|word| word.end <= span.end);
            owners = next..spans.len().min(next + 1);
        }
        if owners.len() > pairs_left {
            return Err(bad_input!("the spans overlap more than {MAX_MEAN_OVERLAP} times on average; check them"));
        }
        pairs_left -= owners.len();
        cancel::tick(16);
        for owner in owners {
            belongs(indices[owner], subword);
        }
    }
    Ok(())
}

/// For each word, the numbers of its subwords, from 1. A subword belongs to every word that it shares a character
/// with, or if there is none to the next word.
///
/// ```
/// use spanloom::Span;
///
/// // The words are "ca" and "n't", and the subwords "can" and "'t".
/// let words = [Span::new(0, 2), Span::new(2, 5)];
/// let subwords = [Span::new(0, 3), Span::new(3, 5)];
/// assert_eq!(spanloom::words::calculate_spans(&words, &subwords)?, [vec![1], vec![1, 2]]);
/// # Ok::<(), spanloom::Error>(())
/// ```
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
    /// The tokens of each word within its row, for the words of all sentences. A word with none has an empty range.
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
            let row_start = start as usize;
            self.ranges[words[0]..words[1]].iter().map(move |in_row| row_start + in_row.start..row_start + in_row.end)
        })
    }
}

/// Encodes detokenized sentences, and ties each word to its subwords as [`calculate_spans`] does.
///
/// The sentences' spans may be in any unit. The [toolkit's page](super) has an example.
pub fn subtokenize<S>(sentences: &[Detokenized], tokenizer: &Tokenizer, options: &Options) -> Result<Subtokenized<S>>
where
    S: AsRef<str> + From<String> + Sync,
{
    let options =
        options.unit(Unit::Char).offsets(Offsets::Source).columns(&[Column::Spans, Column::WordIds]).overlap(None);
    let batch = tokenizer.encode_batch(sentences.iter().map(|sentence| S::from(sentence.text.clone())), &options)?;
    let mut ranges = Vec::new();
    let mut word_splits = vec![0];
    for (row, (sentence, encoding)) in sentences.iter().zip(batch.iter()).enumerate() {
        let text_tokens = batch.sequence_range(row, 0).tokens;
        let subwords = &encoding.spans()?[text_tokens.clone()];
        push_ranges(&mut ranges, &sentence.char_spans(), subwords, text_tokens.start)
            .map_err(|error| error.in_row(row))?;
        word_splits.push(ranges.len());
    }
    Ok(Subtokenized { batch, ranges, word_splits })
}

/// Appends the range of tokens of each word of a sentence, whose first subword is the token `first_token` of its row.
fn push_ranges(all: &mut Vec<Range<usize>>, words: &[Span], subwords: &[Span], first_token: usize) -> Result<()> {
    let first_word = all.len();
    all.resize(first_word + words.len(), 0..0);
    let ranges = &mut all[first_word..];
    assign(words, subwords, |word, subword| {
        let token = first_token + subword;
        if ranges[word].is_empty() {
            ranges[word].start = token;
        }
        ranges[word].end = token + 1;
    })?;

    // A word with no tokens gets an empty range at the end of the word before it.
    let mut previous_end = first_token;
    for range in ranges {
        if range.start == range.end {
            *range = previous_end..previous_end;
        }
        previous_end = range.end;
    }
    Ok(())
}

/// A sentence's ids, and a table with a row for each id and a column for each word.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mask {
    /// The sentence's ids, with framing tokens.
    pub ids: Vec<u32>,
    /// The number of columns.
    pub words: usize,
    /// Row after row: whether the token belongs to the word.
    pub cells: Vec<bool>,
}

impl Mask {
    const MAX_CELLS: usize = 1 << 30;

    /// Sets, in the column of each word, the rows that `rows_of_words` lists for it.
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
        for (word, rows) in rows_of_words.enumerate() {
            for row in rows {
                cells[row * words + word] = true;
            }
        }
        Ok(Self { ids: ids.into(), words, cells })
    }
}

/// [`subtokenize`] for one sentence, as a dense table.
///
/// ```
/// use spanloom::words::{Spacing, detokenize_in, mask};
/// use spanloom::{Tokenizer, Unit};
///
/// let tokenizer = Tokenizer::from_pretrained("openai-community/gpt2")?;
/// let table = mask(&detokenize_in(&["a", "zebra"], &Spacing::new(), Unit::Utf8), &tokenizer)?;
/// let rows: Vec<_> = table.cells.chunks(table.words).collect();
/// assert_eq!(rows, [[true, false], [false, true], [false, true]]);
/// # Ok::<(), spanloom::Error>(())
/// ```
pub fn mask(sentence: &Detokenized, tokenizer: &Tokenizer) -> Result<Mask> {
    let found = subtokenize::<String>(std::slice::from_ref(sentence), tokenizer, &Options::new())?;
    Mask::new(found.batch.ids(), found.ranges.into_iter())
}
