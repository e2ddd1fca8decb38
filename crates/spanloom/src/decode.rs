//! From ids back to text, all at once or as they come.

use crate::{Result, Tokenizer, bad_input, cancel};

impl Tokenizer {
    /// The text of some ids. An id that is not in the vocabulary is an error.
    pub fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<String> {
        let mut tokens = Vec::with_capacity(ids.len());
        for (index, &id) in ids.iter().enumerate() {
            cancel::tick(16);
            let token = self.known_token(id).map_err(|error| error.at(format_args!("position {index}")))?;
            if !(skip_special_tokens && self.engine().is_special(token)) {
                tokens.push(token.into());
            }
        }
        self.engine().decode(tokens)
    }

    /// The text of each row of ids.
    pub fn decode_batch(&self, rows: &[impl AsRef<[u32]>], skip_special_tokens: bool) -> Result<Vec<String>> {
        let decode =
            |(row, ids): (usize, &[u32])| self.decode(ids, skip_special_tokens).map_err(|error| error.in_row(row));
        rows.iter().map(AsRef::as_ref).enumerate().map(decode).collect()
    }

    /// A decoder for ids that arrive one by one.
    pub fn decode_stream(&self, skip_special_tokens: bool) -> DecodeStream {
        DecodeStream { tokenizer: self.clone(), skip_special_tokens, ids: Vec::new(), context: 0, shown: String::new() }
    }

    fn known_token(&self, id: u32) -> Result<&str> {
        self.id_to_token(id).ok_or_else(|| {
            bad_input!(
                "the id {id} is not among the {} tokens of this vocabulary; check that the ids are from this model",
                self.vocab_size()
            )
        })
    }
}

/// Text is given out after this many tokens even if it still ends in a broken character, since then it may never mend.
const MAX_HELD: usize = 256;

/// Decodes ids one by one. It keeps only the last few, which decide such things as the space before the next.
#[derive(Clone, Debug)]
pub struct DecodeStream {
    tokenizer: Tokenizer,
    skip_special_tokens: bool,
    ids: Vec<u32>,
    /// How many of `ids` have been given out, and their text when decoded alone.
    context: usize,
    shown: String,
}

impl DecodeStream {
    /// The text that this id adds. It is empty while a character is unfinished.
    pub fn step(&mut self, id: u32) -> Result<String> {
        let token = self.tokenizer.known_token(id)?;
        if self.skip_special_tokens && self.tokenizer.engine().is_special(token) {
            return Ok(String::new());
        }
        let may_change = self.tokenizer.engine().decodes_by_context(token);
        self.ids.push(id);
        let text = self.tokenizer.decode(&self.ids, false)?;
        let is_unfinished = may_change || text.ends_with('\u{FFFD}') || text == self.shown;
        if is_unfinished && self.ids.len() - self.context < MAX_HELD {
            return Ok(String::new());
        }
        self.give_out(&text)
    }

    /// What is still held back, with U+FFFD for an unfinished character. Call it after the last id.
    pub fn finish(&mut self) -> Result<String> {
        if self.ids.len() == self.context {
            return Ok(String::new());
        }
        self.give_out(&self.tokenizer.decode(&self.ids, false)?)
    }

    fn give_out(&mut self, text: &str) -> Result<String> {
        self.ids.drain(..self.context);
        self.context = self.ids.len();
        let shown = std::mem::replace(&mut self.shown, self.tokenizer.decode(&self.ids, false)?);
        // A step that works across tokens can change text that has been given out already.
        Ok(text.strip_prefix(&shown).unwrap_or(&self.shown).to_owned())
    }
}
