//! The `model` of a tokenizer.json, which cuts one word into tokens. Fields are named as in the file.
#![allow(missing_docs)]

use std::borrow::Cow;

use super::{Ranking, score};
use crate::{Result, Vocab, bad_tokenizer};

#[derive(Clone, Debug)]
pub enum Model {
    Bpe(Bpe),
    WordPiece(WordPiece),
    WordLevel(WordLevel),
    Unigram(Unigram),
}

/// Starts from a word's characters, and merges neighbours for as long as it can, the earliest merge first.
#[derive(Clone, Debug, Default)]
pub struct Bpe {
    pub vocab: Vocab,
    /// The ids of the left part, the right part and their product, from the first merge to the last.
    pub merges: Vec<[u32; 3]>,
    /// The two tokens of each merge, if some id stands for several tokens. The ids alone could then not be saved.
    pub spelled_merges: Vec<[String; 2]>,
    /// Kept and saved, never applied.
    pub dropout: Option<f32>,
    /// Stands for a character that is not in the vocabulary. Without it, such a character is dropped.
    pub unk_token: Option<String>,
    /// Marks every token of a word but the first, as `##` does.
    pub continuing_subword_prefix: Option<String>,
    /// Marks the last token of a word, as `</w>` does.
    pub end_of_word_suffix: Option<String>,
    /// Whether neighbouring unknown characters give one token.
    pub fuse_unk: bool,
    /// Whether an unknown character is written as its bytes, with tokens such as `<0x0A>`.
    pub byte_fallback: bool,
    /// Whether a word that is in the vocabulary is one token, whatever the merges would make of it.
    pub ignore_merges: bool,
    /// If this is set, it decides how characters are joined, and `merges` only comes close. Format 1.0 lacks it.
    pub ranking: Option<Ranking>,
}

/// Takes the longest token that the rest of the word starts with. If there is none, the whole word is unknown.
#[derive(Clone, Debug)]
pub struct WordPiece {
    pub vocab: Vocab,
    pub unk_token: String,
    /// Marks every token of a word but the first, as `##` does.
    pub continuing_subword_prefix: String,
    /// A word with more code points than this is unknown.
    pub max_input_chars_per_word: usize,
}

/// Looks each word up whole.
#[derive(Clone, Debug)]
pub struct WordLevel {
    pub vocab: Vocab,
    pub unk_token: String,
}

/// Cuts a word into the tokens whose scores have the highest sum.
#[derive(Clone, Debug, Default)]
pub struct Unigram {
    pub vocab: Vocab,
    /// The log probability of each id.
    pub scores: Vec<f64>,
    /// The scores as written, with a comma after each. Printing and parsing them again could move their last bit.
    /// It is empty if the model `has_f32_scores`.
    score_text: String,
    /// Whether each score is exactly a 32-bit float, as in SentencePiece. Format 1.0 lacks this.
    pub has_f32_scores: bool,
    /// The ids, in ascending order, of tokens that the model does not look for in a word. Format 1.0 lacks this.
    pub never_matched: Vec<u32>,
    pub unk_id: Option<u32>,
    /// Whether unknown text is written as its bytes, with tokens such as `<0x0A>`.
    pub byte_fallback: bool,
}

impl Bpe {
    /// Appends the merge of two tokens, which must be in the vocabulary along with their product.
    pub fn push_merge(&mut self, left: &str, right: &str) -> Result<()> {
        // The right part loses its prefix in the product: "a" and "##b" give "ab".
        let prefix = self.continuing_subword_prefix.as_deref().unwrap_or_default();
        let product = [left, right.get(prefix.len()..).unwrap_or(right)].concat();
        let id = |token: &str| {
            self.vocab.id(token).ok_or_else(|| {
                let number = self.merges.len() + 1;
                bad_tokenizer!(
                    "merge {number} ({left:?} + {right:?}) needs the token {token:?}, which is not in the vocabulary; \
                     take both from the same model"
                )
            })
        };
        let merge = [id(left)?, id(right)?, id(&product)?];
        self.merges.push(merge);
        if self.vocab.has_shared_ids() {
            self.spelled_merges.push([left.into(), right.into()]);
        }
        Ok(())
    }

    /// Appends a merge written as `left right`. A `#version` line is skipped.
    pub fn push_merge_line(&mut self, line: &str) -> Result<()> {
        if line.starts_with("#version") {
            return Ok(());
        }
        match line.split_once(' ') {
            Some((left, right)) if !right.contains(' ') => self.push_merge(left, right),
            _ => {
                Err(bad_tokenizer!("merge {} is {line:?}, not two tokens with a space between", self.merges.len() + 1))
            }
        }
    }
}

impl Unigram {
    /// A model of these tokens and scores. Ids count up from 0.
    ///
    /// Each score becomes what `tokenizers` reads once it is saved, which may differ in the last bit. So the model
    /// gives the same ids before and after saving.
    pub fn new(entries: &[(&str, f64)], unk_id: Option<u32>, byte_fallback: bool) -> Result<Self> {
        let written = entries.iter().map(|&(token, score)| (token, format!("{score:?}")));
        Self::from_written_scores(written, unk_id, byte_fallback)
    }

    /// A model with SentencePiece's scores, one for each id of the vocabulary. They must be finite.
    pub fn with_f32_scores(vocab: Vocab, scores: &[f32], unk_id: Option<u32>, byte_fallback: bool) -> Self {
        debug_assert!(vocab.id_bound() == scores.len() && scores.iter().all(|score| score.is_finite()));
        let scores = scores.iter().copied().map(f64::from).collect();
        Self { vocab, scores, has_f32_scores: true, unk_id, byte_fallback, ..Self::default() }
    }

    /// Like [`Unigram::new`], with each score as the text of a JSON number.
    pub(super) fn from_written_scores(
        entries: impl Iterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
        unk_id: Option<u32>,
        byte_fallback: bool,
    ) -> Result<Self> {
        let mut model = Self { unk_id, byte_fallback, ..Self::default() };
        for (token, score) in entries {
            model.push(token.as_ref(), score.as_ref())?;
        }
        if let Some(id) = unk_id.filter(|&id| id as usize >= model.scores.len()) {
            return Err(bad_tokenizer!("`unk_id` is {id}, but the vocabulary has {} entries", model.scores.len()));
        }
        Ok(model)
    }

    fn push(&mut self, token: &str, score: &str) -> Result<()> {
        self.vocab.push(token, self.scores.len() as u64)?;
        let Some(value) = score::parse(score) else {
            return Err(bad_tokenizer!("the score of {token:?} is {score}, not a finite number"));
        };
        self.scores.push(value);
        self.score_text.extend([score, ","]);
        Ok(())
    }

    /// Rounds the scores that were read from a stored model back to the 32-bit floats that they were.
    pub(super) fn restore_f32_scores(&mut self) {
        for score in &mut self.scores {
            *score = (*score as f32).clamp(f32::MIN, f32::MAX).into();
        }
        self.score_text = String::new();
        self.has_f32_scores = true;
    }

    /// The score of each id, as it is written.
    pub(super) fn written_scores(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let mut as_read = self.score_text.split_terminator(',');
        self.scores.iter().map(move |score| as_read.next().map_or_else(|| format!("{score:?}").into(), Cow::Borrowed))
    }

    /// Whether `tokenizers` would read each written score back to the last bit.
    pub(super) fn scores_survive_saving(&self) -> bool {
        !self.has_f32_scores
            || self.written_scores().zip(&self.scores).all(|(text, &own)| score::parse(&text) == Some(own))
    }

    /// Whether the model looks for the token with this id.
    pub fn matches(&self, id: u32) -> bool {
        self.never_matched.binary_search(&id).is_err()
    }
}

impl Model {
    /// This model without the tokens for whose ids `is_removed` holds. The others keep their ids, so the result can
    /// encode but must not be saved.
    pub(crate) fn without(&self, is_removed: impl Fn(u32) -> bool) -> Result<Self> {
        let mut kept = Vocab::default();
        for (token, id) in self.vocab().iter().filter(|&(_, id)| !is_removed(id)) {
            kept.push(token, id.into())?;
        }
        let mut model = self.clone();
        match &mut model {
            Self::Bpe(bpe) => {
                bpe.vocab = kept;
                bpe.merges.retain(|merge| !merge.iter().any(|&id| is_removed(id)));
            }
            Self::WordPiece(WordPiece { vocab, .. })
            | Self::WordLevel(WordLevel { vocab, .. })
            | Self::Unigram(Unigram { vocab, .. }) => *vocab = kept,
        }
        Ok(model)
    }

    /// The vocabulary, without added tokens.
    pub fn vocab(&self) -> &Vocab {
        match self {
            Self::Bpe(Bpe { vocab, .. })
            | Self::WordPiece(WordPiece { vocab, .. })
            | Self::WordLevel(WordLevel { vocab, .. })
            | Self::Unigram(Unigram { vocab, .. }) => vocab,
        }
    }

    /// The vocabulary, for adding tokens. Unigram refuses, since each of its tokens needs a score.
    pub fn vocab_mut(&mut self) -> Result<&mut Vocab> {
        match self {
            Self::Bpe(Bpe { vocab, .. })
            | Self::WordPiece(WordPiece { vocab, .. })
            | Self::WordLevel(WordLevel { vocab, .. }) => Ok(vocab),
            Self::Unigram(_) => Err(bad_tokenizer!("a token cannot join a Unigram's vocabulary without a score")),
        }
    }

    /// The token that stands for unknown text.
    pub fn unk_token(&self) -> Option<&str> {
        match self {
            Self::Bpe(model) => model.unk_token.as_deref(),
            Self::WordPiece(WordPiece { unk_token, .. }) | Self::WordLevel(WordLevel { unk_token, .. }) => {
                Some(unk_token)
            }
            Self::Unigram(model) => model.vocab.token(model.unk_id?),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Model, Unigram};
    use crate::spec::Spec;

    #[test]
    fn a_unigram_that_was_built_has_the_same_scores_after_saving() {
        let entries = [("<unk>", 0.0), ("a", -10.129837465019283), ("b", -1e-7), ("ab", -3.0)];
        let built = Unigram::new(&entries, Some(0), false).unwrap();
        let saved = Spec::new(Model::Unigram(built.clone())).to_json();
        let spec = Spec::from_json(&saved).unwrap();
        let Model::Unigram(read) = &*spec.model else { panic!("{saved} is no Unigram") };
        assert_eq!(read.scores, built.scores);
        assert_eq!(read.vocab.id("ab"), Some(3));
        assert_eq!(spec.to_json(), saved);
    }

    #[test]
    fn a_unigram_needs_finite_scores_and_an_unknown_token_that_exists() {
        let message = |score, unk_id| Unigram::new(&[("a", score)], unk_id, false).unwrap_err().to_string();
        assert!(message(f64::NAN, None).contains("not a finite number"));
        assert!(message(f64::NEG_INFINITY, None).contains("not a finite number"));
        assert!(message(-1.0, Some(1)).contains("`unk_id` is 1"));
    }
}
