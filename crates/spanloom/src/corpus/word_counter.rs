//! Counting how often each word or token occurs in a stream of texts.

use std::num::NonZeroUsize;

use super::block::END_OF_TEXT;
use super::build_vocabulary_from_counts;
use super::words::each_word;
use crate::tally::Tally;
use crate::{Column, Options, Result, Tokenizer, cancel, threads};

/// Counts the words, or a tokenizer's tokens, of a stream of texts. Memory grows only with the distinct ones.
///
/// ```
/// let mut counter = spanloom::corpus::WordCounter::new();
/// counter.feed(&["To be, or not to be."])?;
/// assert_eq!(counter.vocabulary(2, None), [("be", 2), ("to", 2)]);
/// # Ok::<(), spanloom::Error>(())
/// ```
#[derive(Default)]
#[must_use]
pub struct WordCounter {
    pub(super) tally: Tally,
    pub(super) tokenizer: Option<Tokenizer>,
    pub(super) threads: Option<NonZeroUsize>,
}

/// What one thread made of its share of the texts.
struct Counted {
    tally: Tally,
    /// The texts as ids in that tally, with [`END_OF_TEXT`] after each.
    ids: Vec<u32>,
}

fn count_share(texts: &[&str], mut tally: Tally) -> Counted {
    let mut ids = Vec::new();
    let mut buffer = String::new();
    for text in texts {
        cancel::tick(16 + text.len());
        each_word(text, &mut buffer, |word| ids.push(tally.add(word, 1)));
        ids.push(END_OF_TEXT);
    }
    Counted { tally, ids }
}

impl WordCounter {
    /// Counts the words of [`super::tokenize_in`].
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts this tokenizer's tokens instead of words.
    pub fn tokenizer(self, tokenizer: Option<Tokenizer>) -> Self {
        Self { tokenizer, ..self }
    }

    /// The most threads to use. `None` means one for each core.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Counts some more texts.
    pub fn feed(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<()> {
        self.count(texts)?;
        Ok(())
    }

    /// How many distinct tokens there were.
    pub fn distinct(&self) -> usize {
        self.tally.len()
    }

    /// The vocabulary with its counts. See [`build_vocabulary_from_counts`].
    pub fn vocabulary(&self, min_frequency: u64, max_vocab: Option<usize>) -> Vec<(&str, u64)> {
        let counts = self.tally.iter().map(|(word, count)| (word, count as f64));
        let kept = build_vocabulary_from_counts(counts, min_frequency as f64, max_vocab);
        let count_of = |word| self.tally.id(word).map_or(0, |id| self.tally.count(id));
        kept.into_iter().map(|word| (word, count_of(word))).collect()
    }

    /// Counts some texts, and returns them as ids in the tally, with [`END_OF_TEXT`] after each.
    pub(super) fn count(&mut self, texts: &[impl AsRef<str>]) -> Result<Vec<u32>> {
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        match self.tokenizer.clone() {
            Some(tokenizer) => self.count_tokens(&tokenizer, &texts),
            None => Ok(self.count_words(&texts)),
        }
    }

    fn count_tokens(&mut self, tokenizer: &Tokenizer, texts: &[&str]) -> Result<Vec<u32>> {
        let options = Options::new().add_special_tokens(false).columns(&[Column::Ids]).threads(self.threads);
        let mut ids = Vec::new();
        for row in tokenizer.encode_batch(texts, &options)?.iter() {
            for &id in row.ids() {
                let token = tokenizer.engine().spelling(id).unwrap_or_default();
                ids.push(self.tally.add(token, 1));
            }
            ids.push(END_OF_TEXT);
        }
        Ok(ids)
    }

    fn count_words(&mut self, texts: &[&str]) -> Vec<u32> {
        let threads = threads::thread_count(self.threads);
        let mut shares = Vec::new();
        for share in texts.chunks(texts.len().div_ceil(threads).max(1)) {
            // The first share takes the real tally. The others get empty ones, and are renumbered afterwards.
            let tally = std::mem::take(&mut self.tally);
            shares.push((share, tally));
        }
        let mut all_counted = threads::map(shares, threads, |(share, tally)| count_share(share, tally)).into_iter();
        let Some(Counted { tally, mut ids }) = all_counted.next() else { return Vec::new() };
        self.tally = tally;
        for counted in all_counted {
            let real_ids: Vec<u32> = counted.tally.iter().map(|(word, count)| self.tally.add(word, count)).collect();
            // Only `END_OF_TEXT` lies beyond the table.
            ids.extend(counted.ids.iter().map(|&id| real_ids.get(id as usize).copied().unwrap_or(END_OF_TEXT)));
        }
        ids
    }
}
