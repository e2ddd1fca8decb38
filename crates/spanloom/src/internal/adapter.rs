//! What the transformers back end needs and nobody else should. Not a stable API.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use spanloom_core::spec::Spec;

use crate::batch::check_same_len;
use crate::batch::job::{Encoded, Job, Size};
use crate::load::{MAIN_FILE, write_folder};
use crate::{Batch, Options, Result, Tokenizer, bad_input};

#[doc(hidden)]
impl Tokenizer {
    /// Encodes each word of each row alone, as `tokenizers` does with pre-split input: spans restart at every word.
    pub fn encode_presplit<S>(
        &self,
        rows: Vec<Vec<S>>,
        pairs: Option<Vec<Vec<S>>>,
        options: &Options,
    ) -> Result<Batch<S>>
    where
        S: AsRef<str> + From<String> + Sync,
    {
        if let Some(pairs) = &pairs {
            check_same_len(("texts", rows.len()), ("pairs", pairs.len()))?;
        }
        let options = Options { presplit: true, ..*options };
        let mut sequences = vec![self.encode_words(&rows, options)?];
        if let Some(pairs) = &pairs {
            sequences.push(self.encode_words(pairs, options)?);
        }
        // A row of words has no one text that its spans point into, so the batch keeps an empty one.
        let empty_texts = |count: usize| (0..count).map(|_| S::from(String::new())).collect();
        let texts = [empty_texts(rows.len()), empty_texts(pairs.map_or(0, |pairs| pairs.len()))];
        Batch::from_encoded(self, texts, sequences, options)
    }

    /// Encodes every word as a text of its own, and gives the result as if each row had been one text.
    fn encode_words<S: AsRef<str>>(&self, rows: &[Vec<S>], options: Options) -> Result<Encoded> {
        let words: Vec<&str> = rows.iter().flatten().map(S::as_ref).collect();
        let mut encoded = Job { tokenizer: self, texts: &words, options, frame: [&[], &[]], keep: true }.run()?;
        join_words(&mut encoded, &mut rows.iter().map(Vec::len));
        Ok(encoded)
    }

    /// This tokenizer's model with all other components of a tokenizer.json.
    ///
    /// The model is not taken from `json`, because a Unigram's scores would not survive being written and read again.
    /// Likewise, SentencePiece's own parts stay wherever `json` left their stand-ins alone.
    pub fn with_components_of(&self, json: &str) -> Result<Self> {
        let mut spec = self.engine().spec().with_components_of(Spec::from_json(json)?)?;
        let changed = Self::new(spec.clone(), self.0.companions.clone())?;
        if spec.added_tokens.iter().all(|token| changed.token_to_id(&token.content) == Some(token.id as u32)) {
            return Ok(changed);
        }

        // Where ids have gaps, `tokenizers` numbers a token that is added to it otherwise than one that it loads. The ids
        // in `json` are those that the user has seen, and a token keeps its id if the model has it too.
        let vocab = Arc::make_mut(&mut spec.model).vocab_mut()?;
        for token in &spec.added_tokens {
            if vocab.id(&token.content).is_some() {
                continue;
            }
            if let Some(taken) = vocab.token(token.id as u32) {
                return Err(bad_input!(
                    "the ids of this vocabulary have gaps, so transformers gives {:?} the id of {taken:?}; add it with \
                     with_added_tokens before for_transformers",
                    token.content
                ));
            }
            vocab.push(&token.content, token.id)?;
        }
        Self::new(spec, self.0.companions.clone())
    }

    /// The model without its added tokens.
    pub fn without_added_tokens(&self) -> Result<Self> {
        let spec = Spec { added_tokens: Vec::new(), ..self.engine().spec().clone() };
        Self::new(spec, self.0.companions.clone())
    }

    /// Writes `tokenizer.json` and the `others`, by name, into a folder, and removes what an earlier save left there.
    pub fn save_with_files(
        &self,
        folder: &Path,
        prefix: Option<&str>,
        mut others: BTreeMap<String, String>,
        further_stale: &[&str],
    ) -> Result<()> {
        others.insert(MAIN_FILE.into(), self.to_json());
        write_folder(folder, prefix, &others, further_stale)
    }

    /// The text of some token strings.
    pub fn join_tokens(&self, tokens: Vec<String>) -> Result<String> {
        self.engine().decode(tokens.into_iter().map(Into::into).collect())
    }

    /// Like [`Tokenizer::decode`], but passes over unknown ids.
    pub fn decode_known(&self, mut ids: Vec<u32>, skip_special_tokens: bool) -> Result<String> {
        ids.retain(|&id| self.id_to_token(id).is_some());
        self.decode(&ids, skip_special_tokens)
    }
}

/// Replaces the sizes of words with those of their rows, and gives each token the index of its word within its row.
fn join_words(encoded: &mut Encoded, words_per_row: &mut dyn Iterator<Item = usize>) {
    let mut word_sizes = std::mem::take(&mut encoded.sizes).into_iter();
    // This is empty if word ids were not asked for.
    let mut word_ids = encoded.columns.words.iter_mut();
    for word_count in words_per_row {
        let mut tokens = 0;
        for (word, size) in word_sizes.by_ref().take(word_count).enumerate() {
            for word_id in word_ids.by_ref().take(size.tokens as usize) {
                *word_id = word as i32;
            }
            tokens += size.tokens;
        }
        encoded.sizes.push(Size { tokens, len: 0 });
    }
}
