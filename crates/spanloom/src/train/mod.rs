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

pub(crate) mod bpe;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};
use spanloom_core::spec::{self, Model, Spec};
use spanloom_core::{Engine, Vocab, check_len, gpt2_words, spell_byte};

use crate::choice::choice;
use crate::config::companions::Companions;
use crate::tally::Tally;
use crate::train::bpe::Merger;
use crate::{Result, Tokenizer, bad_input, threads};

/// The most bytes, characters or bases in a token.
const MAX_TOKEN_LEN: usize = 256;
/// The longest word that WordPiece encodes.
const MAX_WORD_CHARS: usize = 100;
const MAX_VOCAB_SIZE: usize = 2_000_000;
/// The most memory for the pattern that finds special tokens.
const MAX_FINDER_BYTES: usize = 1 << 30;

choice! {
    /// A kind of tokenizer.
    Preset, "preset" {
        /// GPT-2's: byte-level BPE, which loses nothing.
        #[default]
        ByteBpe = "byte-bpe",
        /// BERT's.
        WordPiece = "wordpiece",
        /// MicroGlot's: BPE over bases, split only at `N`.
        Dna = "dna",
    }
}

/// Counts words as texts come, and then learns from the counts. Memory follows the distinct words.
#[must_use]
pub struct Trainer {
    preset: Preset,
    vocab_size: usize,
    min_frequency: u64,
    special_tokens: Option<Vec<String>>,
    /// Finds the special tokens. It is built when the first texts come.
    special_finder: Option<Regex>,
    lowercase: bool,
    /// One for each thread.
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

fn count_words(preset: Preset, text: &str, tally: &mut Tally) {
    let count = |word: &str| _ = tally.add(word, 1);
    match preset {
        Preset::ByteBpe => gpt2_words(text, count),
        // These are normalized later, once each.
        Preset::WordPiece => text.split([' ', '\n']).for_each(count),
        Preset::Dna => text.split(['N', 'n']).for_each(count),
    }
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

    /// They get the first ids. Those that the preset needs for framing are added if they are missing.
    pub fn special_tokens(self, special_tokens: Option<Vec<String>>) -> Self {
        Self { special_tokens, special_finder: None, ..self }
    }

    /// Whether WordPiece folds case and accents, as it does by default.
    pub fn lowercase(self, lowercase: bool) -> Self {
        Self { lowercase, ..self }
    }

    /// The most threads that count words. `None` means one for each core.
    pub fn threads(mut self, threads: Option<NonZeroUsize>) -> Self {
        let used = self.tallies.iter().rposition(|tally| tally.len() > 0).map_or(0, |last| last + 1);
        self.tallies.resize_with(threads::thread_count(threads).max(used), Tally::default);
        self
    }

    /// Counts the words of some more texts. A special token in a text cuts it, as in encoding, and is not counted.
    pub fn feed(&mut self, texts: &[impl AsRef<str> + Sync]) -> Result<()> {
        if self.vocab_size > MAX_VOCAB_SIZE {
            return Err(bad_input!("vocab_size is {}, over the limit of {MAX_VOCAB_SIZE}", self.vocab_size));
        }
        texts.iter().try_for_each(|text| check_len(text.as_ref()))?;
        if self.special_finder.is_none() {
            self.special_finder = finder_of(self.specials()?)?;
        }
        let threads = self.tallies.len();
        let shares = texts.chunks(texts.len().div_ceil(threads).max(1)).zip(&mut self.tallies).collect();
        threads::map(shares, threads, |(texts, tally)| {
            // Threads that share a regex contend for its working memory. A clone has its own.
            let finder = self.special_finder.clone();
            for text in texts.iter().map(AsRef::as_ref) {
                match &finder {
                    Some(finder) => finder.split(text).for_each(|part| count_words(self.preset, part, tally)),
                    None => count_words(self.preset, text, tally),
                }
            }
        });
        Ok(())
    }

    fn specials(&self) -> Result<Vec<String>> {
        let needed: &[&str] = match self.preset {
            Preset::ByteBpe if self.special_tokens.is_some() => &[],
            Preset::ByteBpe => &["<|endoftext|>"],
            Preset::WordPiece => &["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
            Preset::Dna => &["[PAD]", "[BOS]", "[EOS]"],
        };
        let given = self.special_tokens.clone().unwrap_or_default();
        if given.iter().any(String::is_empty) {
            return Err(bad_input!("a special token is empty; leave it out"));
        }
        Ok(needed
            .iter()
            .map(|&token| token.to_owned())
            .filter(|token| !given.contains(token))
            .chain(given.clone())
            .collect())
    }

    /// All of a tokenizer.json but its vocabulary.
    fn components(&self, vocab: &Vocab, specials: &[String]) -> Result<Spec> {
        let named = |token: &str| json!([token, vocab.id(token)]);
        let mut file = match self.preset {
            Preset::ByteBpe => {
                let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
                json!({"pre_tokenizer": bytes, "post_processor": bytes, "decoder": bytes})
            }
            Preset::WordPiece => json!({
                "normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": self.lowercase},
                "pre_tokenizer": {"type": "BertPreTokenizer"},
                "post_processor": {"type": "BertProcessing", "cls": named("[CLS]"), "sep": named("[SEP]")},
                "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true},
            }),
            Preset::Dna => {
                let capital = |base: char| json!({"type": "Replace", "pattern": {"String": base}, "content": base.to_ascii_uppercase()});
                let steps: Vec<_> = [json!({"type": "NFKC"})].into_iter().chain("acgtn".chars().map(capital)).collect();
                let piece = |kind: &str, id: &str, type_id: u32| json!({kind: {"id": id, "type_id": type_id}});
                let frame = |id, type_id| {
                    [
                        piece("SpecialToken", "[BOS]", type_id),
                        piece("Sequence", id, type_id),
                        piece("SpecialToken", "[EOS]", type_id),
                    ]
                };
                let special = |token: &str| json!({"id": token, "ids": [vocab.id(token)], "tokens": [token]});
                json!({
                    "normalizer": {"type": "Sequence", "normalizers": steps},
                    "pre_tokenizer": {"type": "Split", "pattern": {"String": "N"}, "behavior": "Isolated"},
                    "post_processor": {
                        "type": "TemplateProcessing", "single": frame("A", 0), "pair": ([frame("A", 0), frame("B", 1)].concat()),
                        "special_tokens": {"[BOS]": special("[BOS]"), "[EOS]": special("[EOS]")},
                    },
                    "decoder": {"type": "Fuse"},
                })
            }
        };
        file["model"] = json!({"type": "WordLevel", "vocab": {}, "unk_token": ""});
        let added =
            |content: &String| spec::AddedToken { content: content.clone(), special: true, ..Default::default() };
        Ok(Spec { added_tokens: specials.iter().map(added).collect(), ..Spec::from_json(&Value::to_string(&file))? })
    }

    /// The words that reach the model.
    fn words(&mut self, components: &Spec) -> Result<Tally> {
        let mut tallies = std::mem::take(&mut self.tallies).into_iter();
        let mut chunks = tallies.next().unwrap_or_default();
        tallies.for_each(|tally| tally.iter().for_each(|(word, count)| _ = chunks.add(word, count)));
        if self.preset == Preset::ByteBpe {
            return Ok(chunks);
        }
        let (engine, mut words) = (Engine::new(components.clone())?, Tally::default());
        for (chunk, count) in chunks.iter() {
            let mut add = |word: &str| match self.preset {
                Preset::Dna => word
                    .split(|c| !matches!(c, 'A' | 'C' | 'G' | 'T'))
                    .filter(|run| !run.is_empty())
                    .for_each(|run| _ = words.add(run, count)),
                _ if word.chars().nth(MAX_WORD_CHARS).is_none() => _ = words.add(word, count),
                _ => {}
            };
            if self.preset == Preset::Dna && chunk.is_ascii() {
                add(&chunk.to_ascii_uppercase())
            } else {
                engine.words(chunk, add)?
            }
        }
        Ok(words)
    }

    /// The first symbols, and a merger that has the words in them.
    fn start(&self, words: &Tally) -> Result<(Vec<String>, Merger)> {
        let size = words.iter().map(|(word, _)| word.len()).sum();
        if self.preset == Preset::WordPiece {
            let mut symbols: BTreeMap<(bool, char), u32> = BTreeMap::new();
            for (at, c) in words.iter().flat_map(|(word, _)| word.char_indices()) {
                symbols.extend([((false, c), 0), ((at > 0, c), 0)]);
            }
            (0..).zip(symbols.values_mut()).for_each(|(id, symbol)| *symbol = id);
            let mut merger = Merger::new(symbols.len(), MAX_TOKEN_LEN, size)?;
            words
                .iter()
                .for_each(|(word, count)| merger.push(word.char_indices().map(|(at, c)| symbols[&(at > 0, c)]), count));
            return Ok((
                symbols.keys().map(|&(inner, c)| if inner { format!("##{c}") } else { c.into() }).collect(),
                merger,
            ));
        }
        let mut bytes: Vec<u8> = if self.preset == Preset::Dna { b"ACGNT".into() } else { (0..=255).collect() };
        bytes.sort_by_key(|&byte| spell_byte(byte));
        let (mut symbols, mut merger) = ([0; 256], Merger::new(bytes.len(), MAX_TOKEN_LEN, size)?);
        (0..).zip(&bytes).for_each(|(id, &byte)| symbols[usize::from(byte)] = id);
        words.iter().for_each(|(word, count)| merger.push(word.bytes().map(|byte| symbols[usize::from(byte)]), count));
        Ok((bytes.into_iter().map(|byte| spell_byte(byte).into()).collect(), merger))
    }

    /// Learns the tokenizer. Its vocabulary is smaller than asked if the texts run out of pairs.
    pub fn finish(mut self) -> Result<Tokenizer> {
        let (specials, mut vocab) = (self.specials()?, Vocab::default());
        let enter = |vocab: &mut Vocab, token: &str| match vocab.id(token) {
            Some(id) => Ok(id),
            None => vocab.push(token, vocab.distinct() as u64).map(|()| vocab.distinct() as u32 - 1),
        };
        specials.iter().try_for_each(|token| enter(&mut vocab, token).map(|_| ()))?;
        let components = self.components(&vocab, &specials)?;
        let words = self.words(&components)?;
        if words.len() == 0 {
            return Err(bad_input!(
                "the corpus has no {}; check the texts or the field they are read from",
                if self.preset == Preset::Dna { "bases" } else { "words" }
            ));
        }
        let (mut tokens, mut merger) = self.start(&words)?;
        drop(words);
        let mut ids = tokens.iter().map(|token| enter(&mut vocab, token)).collect::<Result<Vec<_>>>()?;
        if vocab.distinct() > self.vocab_size {
            return Err(bad_input!(
                "vocab_size is {}, but the alphabet and the special tokens alone need {}; raise it",
                self.vocab_size,
                vocab.distinct()
            ));
        }
        let (mut merges, prefix) = (Vec::new(), if self.preset == Preset::WordPiece { "##" } else { "" });
        while vocab.distinct() < self.vocab_size
            && let Some([left, right]) = merger.merge(self.min_frequency).map(|pair| pair.map(|symbol| symbol as usize))
        {
            tokens.push([&tokens[left], &tokens[right][prefix.len()..]].concat());
            ids.push(enter(&mut vocab, &tokens[ids.len()])?);
            merges.push([ids[left], ids[right], ids[ids.len() - 1]]);
        }
        let model = match self.preset {
            Preset::WordPiece => Model::WordPiece(spec::WordPiece {
                vocab,
                unk_token: "[UNK]".into(),
                continuing_subword_prefix: prefix.into(),
                max_input_chars_per_word: MAX_WORD_CHARS,
            }),
            _ => Model::Bpe(spec::Bpe {
                vocab,
                merges,
                unk_token: (self.preset == Preset::Dna).then(|| "N".into()),
                ..Default::default()
            }),
        };
        Tokenizer::new(Spec { model: model.into(), ..components }, Companions::default())
    }
}
