//! What the transformers back end needs and nobody else should. Not a stable API.

use std::collections::BTreeMap;
use std::path::Path;

use spanloom_core::spec::Spec;

use crate::batch::check_same_len;
use crate::batch::job::{Encoded, Job, Size};
use crate::load::{MAIN_FILE, write_folder};
use crate::{Batch, Options, Result, Tokenizer};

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
        check_same_len(("texts", rows.len()), ("pairs", pairs.as_ref().map_or(rows.len(), Vec::len)))?;
        let (options, mut texts, mut sequences) =
            (Options { presplit: true, ..*options }, [Vec::new(), Vec::new()], Vec::new());
        for (rows, texts) in [Some(rows), pairs].into_iter().flatten().zip(&mut texts) {
            let words: Vec<&S> = rows.iter().flatten().collect();
            let mut encoded: Encoded =
                Job { tokenizer: self, texts: &words, options, frame: [&[], &[]], keep: true }.run()?;
            let (mut sizes, mut word_ids) =
                (std::mem::take(&mut encoded.sizes).into_iter(), encoded.columns.words.iter_mut());
            for row in &rows {
                let mut tokens = 0;
                for (word, size) in (0..).zip(sizes.by_ref().take(row.len())) {
                    word_ids.by_ref().take(size.tokens as usize).for_each(|id| *id = word);
                    tokens += size.tokens;
                }
                encoded.sizes.push(Size { tokens, len: 0 });
                texts.push(String::new().into());
            }
            sequences.push(encoded);
        }
        Batch::arranged(self, texts, sequences, options, 0)
    }

    /// This model with all other components of a tokenizer.json. A Unigram's scores would not survive the round trip.
    pub fn with_components_of(&self, json: &str) -> Result<Self> {
        Self::new(
            Spec { model: self.engine().spec().model.clone(), ..Spec::from_json(json)? },
            self.0.companions.clone(),
        )
    }

    /// The model without its added tokens.
    pub fn without_added_tokens(&self) -> Result<Self> {
        Self::new(Spec { added_tokens: Vec::new(), ..self.engine().spec().clone() }, self.0.companions.clone())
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
