//! Counting a stream of texts.
//!
//! Which words are kept, and in which order, is known only at the end. So the texts are first noted as numbers, in a
//! temporary file once they are many. They are then counted a block at a time: all places of one word are visited
//! together, which makes its row in one go.

use std::collections::BTreeSet;
use std::io::{Read, Seek, Write};
use std::num::NonZeroUsize;
use std::ops::Range;

use sha2::{Digest, Sha256};
use spanloom_core::{prefetch, vectorized};
use tempfile::SpooledTempFile;

use super::cooccurrence::{Method, UNIT_WEIGHT};
use super::rows::{Adder, Rows};
use super::words::{each_word, spelling};
use super::{Cooccurrence, build_vocabulary_from_counts};
use crate::tally::Tally;
use crate::{Column, Error, Options, Result, Tokenizer, bad_input, cancel, threads};

/// Ends a text, in the stream of numbers.
const END: u32 = u32::MAX;
/// The least tokens in a block.
const BLOCK: usize = if cfg!(test) { 50 } else { 1 << 22 };
pub(super) const MAX_WINDOW: usize = 1000;

/// Counts the words, or a tokenizer's tokens, of a stream of texts. Memory follows the distinct ones.
#[derive(Default)]
#[must_use]
pub struct WordCounter {
    tally: Tally,
    tokenizer: Option<Tokenizer>,
    threads: Option<NonZeroUsize>,
}

impl WordCounter {
    /// Counts the words of [`super::tokenize`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts this tokenizer's tokens instead.
    pub fn tokenizer(self, tokenizer: Option<Tokenizer>) -> Self {
        Self { tokenizer, ..self }
    }

    /// The most threads to use. `None` means one for each core.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Counts some more texts.
    pub fn feed(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<()> {
        self.numbers(texts).map(|_| ())
    }

    /// How many distinct tokens there were.
    pub fn distinct(&self) -> usize {
        self.tally.len()
    }

    /// The vocabulary with its counts. See [`build_vocabulary_from_counts`].
    pub fn vocabulary(&self, min_frequency: u64, max_vocab: Option<usize>) -> Vec<(&str, u64)> {
        let kept = build_vocabulary_from_counts(
            self.tally.iter().map(|(word, count)| (word, count as f64)),
            min_frequency as f64,
            max_vocab,
        );
        kept.into_iter().filter_map(|word| Some((word, self.tally.counts[self.tally.id(word)? as usize]))).collect()
    }

    /// The texts as numbers in the tally, with `END` after each.
    fn numbers(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<Vec<u32>> {
        let mut numbers = Vec::new();
        if let Some(tokenizer) = &self.tokenizer {
            let options = Options::new().add_special_tokens(false).columns(&[Column::Ids]).threads(self.threads);
            for row in tokenizer.encode_batch(texts, &options)?.iter() {
                numbers.extend(
                    row.ids()
                        .iter()
                        .map(|&id| self.tally.add(tokenizer.engine().spelling(id).unwrap_or_default(), 1))
                        .chain([END]),
                );
            }
            return Ok(numbers);
        }
        // The first share goes straight into the tally; the others are renumbered afterwards.
        let (threads, mut own) = (threads::thread_count(self.threads), Some(std::mem::take(&mut self.tally)));
        let shares = texts
            .chunks(texts.len().div_ceil(threads).max(1))
            .map(|texts| (texts, own.take().unwrap_or_default()))
            .collect();
        let mut counted = threads::map(shares, threads, |(texts, mut tally): (_, Tally)| {
            let (mut numbers, mut buffer) = (Vec::new(), String::new());
            for text in texts {
                cancel::tick(16 + text.as_ref().len());
                each_word(text.as_ref(), &mut buffer, |word| numbers.push(tally.add(word, 1)));
                numbers.push(END);
            }
            (tally, numbers)
        })
        .into_iter();
        (self.tally, numbers) = counted.next().unwrap_or((own.unwrap_or_default(), numbers));
        for (tally, local) in counted {
            let global: Vec<u32> = tally.iter().map(|(word, count)| self.tally.add(word, count)).collect();
            numbers.extend(local.iter().map(|&number| global.get(number as usize).copied().unwrap_or(END)));
        }
        Ok(numbers)
    }
}

/// Counts which tokens stand near each other in a stream of texts. Memory follows the distinct pairs.
#[must_use]
pub struct Counter {
    words: WordCounter,
    window: usize,
    min_frequency: u64,
    vocabulary: Option<Vec<String>>,
    noted: SpooledTempFile,
}

fn in_temporary_file(error: std::io::Error) -> Error {
    Error::from(error).at("a temporary file, which takes 4 bytes for each token (TMPDIR names its folder)")
}

/// It is stored with the counts, so it must never change: the first 12 bytes of the SHA-256 of each token and 0xFF.
fn digest<'a>(tokens: impl IntoIterator<Item = &'a str>) -> String {
    let hash = tokens.into_iter().fold(Sha256::new(), |hash, token| hash.chain_update(token).chain_update([0xFF]));
    hash.finalize().iter().take(12).map(|byte| format!("{byte:02x}")).collect()
}

impl Counter {
    /// Counts words that stand at most `window` apart within one text.
    pub fn new(window: usize) -> Result<Self> {
        if !(1..=MAX_WINDOW).contains(&window) {
            return Err(bad_input!("window is {window}, but must be from 1 to {MAX_WINDOW}"));
        }
        Ok(Self {
            words: WordCounter::new(),
            window,
            min_frequency: 1,
            vocabulary: None,
            noted: SpooledTempFile::new(4 * BLOCK),
        })
    }

    /// Counts this tokenizer's tokens instead.
    pub fn tokenizer(self, tokenizer: Option<Tokenizer>) -> Self {
        Self { words: self.words.tokenizer(tokenizer), ..self }
    }

    /// Rarer tokens are deleted, and the gaps close.
    pub fn min_frequency(self, min_frequency: u64) -> Self {
        Self { min_frequency: min_frequency.max(1), ..self }
    }

    /// Other tokens are deleted, and the gaps close. Shards that share a vocabulary can be merged.
    pub fn vocabulary(self, vocabulary: Option<Vec<String>>) -> Self {
        Self { vocabulary, ..self }
    }

    /// The most threads to use. `None` means one for each core. Results never depend on it.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { words: self.words.threads(threads), ..self }
    }

    /// Notes some more texts.
    pub fn feed(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<()> {
        let bytes: Vec<[u8; 4]> = self.words.numbers(texts)?.into_iter().map(u32::to_le_bytes).collect();
        self.noted.write_all(bytes.as_flattened()).map_err(in_temporary_file)
    }

    /// Counts the pairs. A corpus without tokens is an error, unless a vocabulary was given.
    pub fn finish(mut self) -> Result<Cooccurrence> {
        let counts_words = self.words.tokenizer.is_none();
        let tally = &mut self.words.tally;
        let listed = self.vocabulary.take().map(|tokens| {
            // A listed word must be spelled as the counted ones are, or it would never be met.
            let spelled = tokens.iter().map(|token| if counts_words { spelling(token) } else { token.into() });
            let mut ids: Vec<u32> = spelled.map(|token| tally.add(&token, 0)).collect();
            ids.sort_unstable();
            ids
        });
        let is_kept = |id: &u32| {
            let is_common = tally.counts[*id as usize] >= self.min_frequency;
            listed
                .as_ref()
                .map_or(is_common, |ids| ids.binary_search(id).is_ok() && (is_common || self.min_frequency == 1))
        };
        let (kept, mut rank): (Vec<u32>, _) =
            (tally.ranked().into_iter().filter(is_kept).collect(), vec![None; tally.len()]);
        if kept.is_empty() {
            let (min, fix) = (
                self.min_frequency,
                if tally.len() == 0 {
                    "check the texts or the field they are read from"
                } else {
                    "lower min_frequency"
                },
            );
            return Err(bad_input!("the corpus is empty, or has no word that occurs {min} or more times; {fix}"));
        }
        (0..).zip(&kept).for_each(|(row, &id)| rank[id as usize] = Some(row));
        let (tokens, counts): (Vec<String>, Vec<u64>) =
            kept.iter().map(|&id| (tally.word(id).to_owned(), tally.counts[id as usize])).unzip();
        let tokenizer = self.words.tokenizer.as_ref().map(|tokenizer| {
            digest((0..tokenizer.vocab_size() as u32).map(|id| tokenizer.engine().spelling(id).unwrap_or_default()))
        });
        let vocabulary = listed.map(|_| digest(tokens.iter().map(String::as_str).collect::<BTreeSet<_>>()));
        let method = Method { window: self.window, tokenizer, vocabulary, min_frequency: self.min_frequency };

        let threads = threads::thread_count(self.words.threads);
        let mut parts: Vec<_> = shares(&counts, threads * 4).into_iter().map(|rows| (rows, Rows::default())).collect();
        let (mut block, mut bytes, mut whole_texts) = (Vec::new(), Vec::new(), 0);
        self.noted.rewind().map_err(in_temporary_file)?;
        loop {
            bytes.clear();
            let is_last = (&mut self.noted)
                .take(BLOCK.min(1 << 16) as u64 * 4)
                .read_to_end(&mut bytes)
                .map_err(in_temporary_file)?
                == 0;
            cancel::tick(bytes.len());
            let before = block.len();
            block.extend(
                bytes
                    .as_chunks()
                    .0
                    .iter()
                    .filter_map(|&number| *rank.get(u32::from_le_bytes(number) as usize).unwrap_or(&Some(END))),
            );
            whole_texts =
                block[before..].iter().rposition(|&id| id == END).map_or(whole_texts, |last| before + last + 1);
            // Each block rewrites the table, so blocks grow with it.
            if is_last
                || whole_texts
                    >= BLOCK.max(parts.iter().map(|part| part.1.columns.len()).sum::<usize>() / 4).min(1 << 30)
            {
                let places = Places::new(&block[..whole_texts], tokens.len())?;
                parts = threads::map(parts, threads, |(rows, old)| {
                    (
                        rows.clone(),
                        vectorized(
                            #[inline(always)]
                            || places.count(rows, &old, self.window),
                        ),
                    )
                });
                block.drain(..std::mem::take(&mut whole_texts));
            }
            if is_last {
                return Ok(Cooccurrence {
                    method,
                    tokens,
                    counts,
                    parts: parts.into_iter().map(|part| part.1).collect(),
                });
            }
        }
    }
}

/// Cuts the rows into about this many ranges of equal work.
fn shares(counts: &[u64], wanted: usize) -> Vec<Range<usize>> {
    let (share, mut ranges, mut sum) = (counts.iter().sum::<u64>() / wanted as u64 + 1, Vec::<Range<usize>>::new(), 0);
    for (row, count) in counts.iter().enumerate() {
        sum += count;
        if sum >= share || row + 1 == counts.len() {
            ranges.push(ranges.last().map_or(0, |last| last.end)..row + 1);
            sum = 0;
        }
    }
    ranges
}

/// A block of ids, and its places sorted by their id.
struct Places<'a> {
    block: &'a [u32],
    starts: Vec<u32>,
    sorted: Vec<u32>,
}

impl<'a> Places<'a> {
    fn new(block: &'a [u32], words: usize) -> Result<Self> {
        u32::try_from(block.len()).map_err(|_| bad_input!("one text has billions of tokens; split it"))?;
        let mut starts = vec![0; words + 1];
        block.iter().filter(|&&id| id != END).for_each(|&id| starts[id as usize] += 1);
        (1..=words).for_each(|id| starts[id] += starts[id - 1]);
        let mut sorted = vec![0; starts[words] as usize];
        for (at, &id) in block.iter().enumerate().rev().filter(|(_, id)| **id != END) {
            starts[id as usize] -= 1;
            sorted[starts[id as usize] as usize] = at as u32;
        }
        Ok(Self { block, starts, sorted })
    }

    /// The `old` rows with this block added.
    #[inline(always)]
    fn count(&self, rows: Range<usize>, old: &Rows, window: usize) -> Rows {
        let weights: Vec<u64> = (1..=window as u64).map(|distance| (UNIT_WEIGHT + distance / 2) / distance).collect();
        let (words, places) = (self.starts.len() - 1, (self.starts[rows.end] - self.starts[rows.start]) as usize);
        let (mut adder, mut new) = (
            Adder::new(words),
            Rows::with_capacity(old.columns.len() + (places * 2 * window.min(5)).min(rows.len() * words)),
        );
        for row in rows.clone() {
            old.row(row - rows.start).for_each(|(column, weight)| adder.add(column, weight));
            for nth in self.starts[row] as usize..self.starts[row + 1] as usize {
                if nth.is_multiple_of(256) {
                    cancel::tick(1024 * window);
                }
                if let Some(&ahead) = self.sorted.get(nth + 8) {
                    prefetch(self.block.as_ptr().wrapping_add(ahead as usize).wrapping_sub(5));
                    prefetch(self.block.as_ptr().wrapping_add(ahead as usize + 5));
                }
                let (before, from) = self.block.split_at(self.sorted[nth] as usize);
                for (&id, &weight) in before.iter().rev().zip(&weights).take_while(|near| *near.0 != END) {
                    adder.add(id, weight);
                }
                for (&id, &weight) in from[1..].iter().zip(&weights).take_while(|near| *near.0 != END) {
                    adder.add(id, weight);
                }
            }
            adder.finish(&mut new);
        }
        new.columns.shrink_to_fit();
        new.weights.shrink_to_fit();
        new
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::corpus::{dense_matrix, tokenize};

    proptest! {
        #![proptest_config(spanloom_core::seeded!(200))]

        #[test]
        fn blocks_and_threads_give_the_plain_sum(texts in vec("[abc  é]{0,150}", 1..20), window in 1..7usize, min in 1..3u64, threads in 1..4usize) {
            let mut counter = Counter::new(window).unwrap().min_frequency(min).threads(NonZeroUsize::new(threads));
            texts.chunks(7).for_each(|texts| counter.feed(texts).unwrap());
            let Ok(counts) = counter.finish() else { return Ok(()) };
            let (size, matrix) = (counts.tokens().len(), counts.matrix());
            let mut rest = vec![0.0; size * size];
            for text in &texts {
                let ids: Vec<_> = tokenize(text).iter().filter_map(|word| Some(counts.tokens().iter().position(|token| *token == word.0)? as i64)).collect();
                rest.iter_mut().zip(dense_matrix(&ids, size, window).unwrap()).for_each(|(sum, cell)| *sum += cell);
            }
            (0..size).for_each(|row| matrix.row(row).for_each(|(column, value)| rest[row * size + column] -= value));
            prop_assert!(rest.iter().all(|cell| cell.abs() < 1e-9));
        }
    }
}
