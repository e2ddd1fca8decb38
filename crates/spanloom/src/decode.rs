//! From ids back to text, all at once or as they come.

use crate::{Result, Tokenizer, bad_input, cancel};

impl Tokenizer {
    /// The text of some ids. An id that is not in the vocabulary is an error.
    ///
    /// ```
    /// # use spanloom::Tokenizer;
    /// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// assert_eq!(bert.decode(&[101, 7592, 2088, 102], false)?, "[CLS] hello world [SEP]");
    /// assert_eq!(bert.decode(&[101, 7592, 2088, 102], true)?, "hello world");
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn decode(&self, ids: &[u32], skip_special_tokens: bool) -> Result<String> {
        if let Some(text) = self.engine().decode_quickly(ids, skip_special_tokens) {
            return Ok(text);
        }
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

    /// Like [`Tokenizer::decode`], but the bytes of a broken character stay as they are, and do not become U+FFFD.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// let encoding = gpt2.encode("Hi 🦀", &Options::new())?;
    /// assert_eq!(gpt2.decode_bytes(&encoding.ids()[..2], false)?, b"Hi \xF0\x9F");
    /// assert_eq!(gpt2.token_bytes(encoding.ids()[1])?, b" \xF0\x9F");
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn decode_bytes(&self, ids: &[u32], skip_special_tokens: bool) -> Result<Vec<u8>> {
        let text = self.decode(ids, skip_special_tokens)?;
        if !text.contains(char::REPLACEMENT_CHARACTER) {
            return Ok(text.into_bytes());
        }
        // The decoder itself sees to the start of the text, up to the first token that is only part of a character.
        let is_whole = |&&id: &&u32| self.token_bytes(id).is_ok_and(|bytes| str::from_utf8(bytes).is_ok());
        let (opening, rest) = ids.split_at(ids.iter().take_while(is_whole).count());
        let mut bytes = self.decode(opening, skip_special_tokens)?.into_bytes();
        for &id in rest {
            cancel::tick(16);
            if !(skip_special_tokens && self.engine().is_special(self.known_token(id)?)) {
                bytes.extend_from_slice(self.token_bytes(id)?);
            }
        }
        Ok(bytes)
    }

    /// The bytes that a token stands for in mid-text, such as `b" the"`. They may be only part of a character.
    ///
    /// An added token stands for its own text, unless the model also has it as the spelling of a byte. An id that is not in the vocabulary is an error.
    pub fn token_bytes(&self, id: u32) -> Result<&[u8]> {
        self.known_token(id)?;
        Ok(self.engine().token_bytes(id)?.unwrap_or_default())
    }

    /// [`Tokenizer::token_bytes`] for every id up to the largest. An id that no token has gets no bytes.
    pub fn vocab_bytes(&self) -> Result<Vec<&[u8]>> {
        let engine = self.engine();
        (0..engine.id_bound() as u32).map(|id| Ok(engine.token_bytes(id)?.unwrap_or_default())).collect()
    }

    /// The text of each row of ids.
    pub fn decode_batch(&self, rows: &[impl AsRef<[u32]>], skip_special_tokens: bool) -> Result<Vec<String>> {
        let mut texts = Vec::with_capacity(rows.len());
        for (row, ids) in rows.iter().enumerate() {
            texts.push(self.decode(ids.as_ref(), skip_special_tokens).map_err(|error| error.in_row(row))?);
        }
        Ok(texts)
    }

    /// A decoder for ids that arrive one by one.
    pub fn decode_stream(&self, skip_special_tokens: bool) -> DecodeStream {
        DecodeStream {
            tokenizer: self.clone(),
            skip_special_tokens,
            ids: Vec::new(),
            context_len: 0,
            context_text: String::new(),
        }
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
///
/// ```
/// use spanloom::{Options, Tokenizer};
///
/// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
/// let mut stream = gpt2.decode_stream(false);
/// let mut text = String::new();
/// // The crab takes several tokens, and comes out whole with the last of them.
/// for &id in gpt2.encode("Hi 🦀", &Options::new())?.ids() {
///     text += &stream.step(id)?;
/// }
/// text += &stream.finish()?;
/// assert_eq!(text, "Hi 🦀");
/// # Ok::<(), spanloom::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DecodeStream {
    tokenizer: Tokenizer,
    skip_special_tokens: bool,
    /// The *context*, which is the ids whose text was given out last, and then the ids that are held back.
    /// The new text is what decoding all of them adds to decoding the context alone.
    ids: Vec<u32>,
    /// How many of `ids` are the context.
    context_len: usize,
    /// The context, decoded alone.
    context_text: String,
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
        let is_unfinished = may_change || text.ends_with(char::REPLACEMENT_CHARACTER) || text == self.context_text;
        if is_unfinished && self.held() < MAX_HELD {
            return Ok(String::new());
        }
        self.give_out(&text)
    }

    /// What is still held back, with U+FFFD for an unfinished character. Call it after the last id.
    pub fn finish(&mut self) -> Result<String> {
        if self.held() == 0 {
            return Ok(String::new());
        }
        let text = self.tokenizer.decode(&self.ids, false)?;
        self.give_out(&text)
    }

    /// The number of ids whose text has not been given out.
    fn held(&self) -> usize {
        self.ids.len() - self.context_len
    }

    /// Returns the new part of `text`, which is all of `ids` decoded, and makes the held ids the next context.
    fn give_out(&mut self, text: &str) -> Result<String> {
        let added = text.strip_prefix(&self.context_text);
        let held_text = self.tokenizer.decode(&self.ids[self.context_len..], false)?;
        // A lone "▁" gives no text at a start, and so would make the next token look like the first. The context stays.
        if let Some(added) = added.filter(|_| held_text.is_empty() && !text.is_empty()) {
            if self.ids.len() > MAX_HELD {
                self.ids.truncate(self.context_len);
            } else {
                self.context_len = self.ids.len();
                text.clone_into(&mut self.context_text);
            }
            return Ok(added.to_owned());
        }
        self.ids.drain(..self.context_len);
        self.context_len = self.ids.len();
        self.context_text = held_text;
        // A decoder that works across tokens can change text that has been given out already. That cannot be taken
        // back, so the held ids are then given out as they decode alone.
        Ok(added.unwrap_or(&self.context_text).to_owned())
    }
}
