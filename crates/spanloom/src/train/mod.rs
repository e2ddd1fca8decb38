//! Training a tokenizer on a stream of texts. The same texts give the same tokenizer, in any order and on any threads.
//!
//! ```
//! use spanloom::train::{Preset, Trainer};
//!
//! let mut trainer = Trainer::new(Preset::ByteBpe, 260);
//! trainer.feed(&["low lower lowest"])?;
//! assert_eq!(trainer.finish()?.id_to_token(258), Some("low"));
//! # Ok::<(), spanloom::Error>(())
//! ```

mod alphabet;
pub(crate) mod bpe;
pub(crate) mod huge;
mod presets;

use std::cmp::Reverse;
use std::num::NonZeroUsize;

pub use presets::Preset;
use regex::{Regex, RegexBuilder};
use spanloom_core::spec::Spec;
use spanloom_core::{Vocab, check_len};

use self::alphabet::Spelled;
use crate::config::companions::Companions;
use crate::tally::Tally;
use crate::{Result, Tokenizer, bad_input, threads};

const MAX_VOCAB_SIZE: usize = 2_000_000;
/// The most memory for the pattern that finds special tokens.
const MAX_FINDER_BYTES: usize = 1 << 30;

/// Counts words as texts come, and then learns from the counts. Memory grows only with the distinct words.
///
/// ```
/// use spanloom::Options;
/// use spanloom::train::{Preset, Trainer};
///
/// let mut trainer = Trainer::new(Preset::WordPiece, 100).min_frequency(2);
/// trainer.feed(&["Hug a pug."])?;
/// trainer.feed(&["A hug!"])?;
/// let tokenizer = trainer.finish()?;
///
/// let encoding = tokenizer.encode("HUG", &Options::new().add_special_tokens(false))?;
/// assert_eq!(tokenizer.id_to_token(encoding.ids()[0]), Some("hug"));
/// # Ok::<(), spanloom::Error>(())
/// ```
#[must_use]
pub struct Trainer {
    preset: Preset,
    vocab_size: usize,
    min_frequency: u64,
    special_tokens: Option<Vec<String>>,
    /// Finds the special tokens. It is built when the first texts come.
    special_finder: Option<Regex>,
    lowercase: bool,
    /// The counts of raw snippets. Each thread has a tally of its own.
    tallies: Vec<Tally>,
}

/// A pattern that finds the leftmost of some tokens, and there the longest, as encoding does. No tokens give `None`.
fn finder_of(mut tokens: Vec<String>) -> Result<Option<Regex>> {
    if tokens.is_empty() {
        return Ok(None);
    }
    tokens.sort_by_key(|token| Reverse(token.len()));
    let pattern = tokens.iter().map(|token| regex::escape(token)).collect::<Vec<_>>().join("|");
    let finder = RegexBuilder::new(&pattern).size_limit(MAX_FINDER_BYTES).build();
    finder.map(Some).map_err(|_| bad_input!("the special tokens are too long in all; give fewer"))
}

/// The id of a token, which gets the next free one if it is new.
fn enter(vocab: &mut Vocab, token: &str) -> Result<u32> {
    if let Some(id) = vocab.id(token) {
        return Ok(id);
    }
    let id = vocab.distinct() as u32;
    vocab.push(token, id.into())?;
    Ok(id)
}

impl Trainer {
    /// A trainer of at most `vocab_size` tokens, special tokens included.
    pub fn new(preset: Preset, vocab_size: usize) -> Self {
        Self {
            preset,
            vocab_size,
            min_frequency: 1,
            special_tokens: None,
            special_finder: None,
            lowercase: true,
            tallies: Vec::new(),
        }
        .threads(None)
    }

    /// A pair must occur this often to be merged.
    pub fn min_frequency(self, min_frequency: u64) -> Self {
        Self { min_frequency, ..self }
    }

    /// Sets the special tokens, which get the first ids. Those that the preset needs for framing are added if they are
    /// missing.
    pub fn special_tokens(self, special_tokens: Option<Vec<String>>) -> Self {
        Self { special_tokens, special_finder: None, ..self }
    }

    /// Whether WordPiece folds case and accents, as it does by default.
    pub fn lowercase(self, lowercase: bool) -> Self {
        Self { lowercase, ..self }
    }

    /// The most threads that count words. `None` means one for each core.
    pub fn threads(mut self, threads: Option<NonZeroUsize>) -> Self {
        // Tallies that already hold counts must stay, even if fewer threads are wanted now.
        let used = self.tallies.iter().rposition(|tally| tally.len() > 0).map_or(0, |last| last + 1);
        self.tallies.resize_with(threads::thread_count(threads).max(used), Tally::default);
        self
    }

    /// Counts the words of some more texts. A special token in a text cuts it, as in encoding, and is not counted.
    pub fn feed(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<()> {
        let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        self.count(&texts)
    }

    fn count(&mut self, texts: &[&str]) -> Result<()> {
        if self.vocab_size > MAX_VOCAB_SIZE {
            return Err(bad_input!("vocab_size is {}, over the limit of {MAX_VOCAB_SIZE}", self.vocab_size));
        }
        for text in texts {
            check_len(text)?;
        }
        if self.special_finder.is_none() {
            self.special_finder = finder_of(self.all_special_tokens()?)?;
        }
        let threads = self.tallies.len();
        let share_len = texts.len().div_ceil(threads).max(1);
        let shares = texts.chunks(share_len).zip(&mut self.tallies).collect();
        threads::map(shares, threads, |(texts, tally)| {
            // Threads that share a regex contend for its working memory. A clone has its own.
            let finder = self.special_finder.clone();
            for text in texts {
                if let Some(finder) = &finder {
                    for part in finder.split(text) {
                        self.preset.count_snippets(part, tally);
                    }
                } else {
                    self.preset.count_snippets(text, tally);
                }
            }
        });
        Ok(())
    }

    /// The special tokens in the order of their ids: those of the preset that were not given, and then the given ones.
    fn all_special_tokens(&self) -> Result<Vec<String>> {
        let given = self.special_tokens.as_deref().unwrap_or_default();
        if given.iter().any(String::is_empty) {
            return Err(bad_input!("a special token is empty; leave it out"));
        }
        let own = self.preset.own_special_tokens(self.special_tokens.is_some());
        let missing = own.iter().map(|&token| token.to_owned()).filter(|token| !given.contains(token));
        Ok(missing.chain(given.iter().cloned()).collect())
    }

    /// Takes the tallies of all threads, and sums them.
    fn take_snippets(&mut self) -> Tally {
        let mut tallies = std::mem::take(&mut self.tallies).into_iter();
        let mut sum = tallies.next().unwrap_or_default();
        for tally in tallies {
            for (snippet, count) in tally.iter() {
                sum.add(snippet, count);
            }
        }
        sum
    }

    /// Fills the vocabulary with the alphabet and then with the products of merges.
    ///
    /// Returns each merge as the ids of its left half, its right half and its product.
    fn learn(&self, corpus: Spelled, vocab: &mut Vocab) -> Result<Vec<[u32; 3]>> {
        // Both `tokens` and `ids` are indexed by symbol. Two symbols share an id if different merges spell one token.
        let Spelled { mut tokens, mut merger } = corpus;
        let mut ids = tokens.iter().map(|token| enter(vocab, token)).collect::<Result<Vec<_>>>()?;
        if vocab.distinct() > self.vocab_size {
            return Err(bad_input!(
                "vocab_size is {}, but the alphabet and the special tokens alone need {}; raise it",
                self.vocab_size,
                vocab.distinct()
            ));
        }
        // In WordPiece a right half always continues a word, and loses its mark: "h" and "##ug" give "hug".
        let mark_len = if self.preset == Preset::WordPiece { presets::CONTINUATION.len() } else { 0 };
        let mut merges = Vec::new();
        while vocab.distinct() < self.vocab_size
            && let Some(pair) = merger.merge(self.min_frequency)
        {
            let [left, right] = pair.map(|symbol| symbol as usize);
            let product = [&tokens[left], &tokens[right][mark_len..]].concat();
            let product_id = enter(vocab, &product)?;
            merges.push([ids[left], ids[right], product_id]);
            tokens.push(product);
            ids.push(product_id);
        }
        Ok(merges)
    }

    /// Learns the tokenizer. Its vocabulary is smaller than asked if the texts run out of pairs.
    pub fn finish(mut self) -> Result<Tokenizer> {
        let special_tokens = self.all_special_tokens()?;
        let mut vocab = Vocab::default();
        for token in &special_tokens {
            enter(&mut vocab, token)?;
        }
        let components = self.preset.components(&vocab, &special_tokens, self.lowercase);

        let snippets = self.take_snippets();
        let words = self.preset.words_of(snippets, &components)?;
        if words.len() == 0 {
            let missing = if self.preset == Preset::Dna { "bases" } else { "words" };
            return Err(bad_input!("the corpus has no {missing}; check the texts or the field they are read from"));
        }
        let corpus = alphabet::spell(self.preset, &words)?;
        // The merger has its own copy of the words, and is about to grow.
        drop(words);

        let merges = self.learn(corpus, &mut vocab)?;
        let model = self.preset.model(vocab, merges);
        Tokenizer::new(Spec { model: model.into(), ..components }, Companions::default())
    }
}
