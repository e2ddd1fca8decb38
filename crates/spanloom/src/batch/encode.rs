//! The methods of a tokenizer that encode. A single text is encoded as a batch of one row.

use super::job::Job;
use super::truncation;
use crate::{Batch, Column, Encoding, Options, Result, Tokenizer};

impl Tokenizer {
    /// Encodes one text. The result keeps `text`, to compute extents from when asked.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let encoding = bert.encode("Hello world", &Options::new())?;
    /// assert_eq!(encoding.ids(), [101, 7592, 2088, 102]);
    /// assert_eq!(encoding.tokens()?, ["[CLS]", "hello", "world", "[SEP]"]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn encode<S: AsRef<str> + Sync>(&self, text: S, options: &Options) -> Result<Encoding<S>> {
        let batch = Batch::new(self, vec![text], None, options.overlap(None))?;
        Ok(Encoding { batch, row: 0 })
    }

    /// Encodes two texts as one row. Each text's spans point into that text.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let encoding = bert.encode_pair("Who?", "Me", &Options::new())?;
    /// assert_eq!(encoding.tokens()?, ["[CLS]", "who", "?", "[SEP]", "me", "[SEP]"]);
    /// assert_eq!(encoding.sequence_ids(), [-1, 0, 0, -1, 1, -1]);
    /// assert_eq!(encoding.spans()?[4].range(), 0..2);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn encode_pair<S: AsRef<str> + Sync>(&self, text: S, pair: S, options: &Options) -> Result<Encoding<S>> {
        let batch = Batch::new(self, vec![text], Some(vec![pair]), options.overlap(None))?;
        Ok(Encoding { batch, row: 0 })
    }

    /// Encodes many texts into flat columns, in parallel if there is enough to do.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// let batch = gpt2.encode_batch("Hello world\nHello".lines(), &Options::new())?;
    /// assert_eq!(batch.len(), 2);
    /// assert_eq!(batch.get(1).unwrap().ids(), [15496]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn encode_batch<S: AsRef<str> + Sync>(
        &self,
        texts: impl IntoIterator<Item = S>,
        options: &Options,
    ) -> Result<Batch<S>> {
        Batch::new(self, texts.into_iter().collect(), None, *options)
    }

    /// Encodes each text with its pair. There must be as many pairs as texts.
    pub fn encode_pairs<S: AsRef<str> + Sync>(
        &self,
        texts: impl IntoIterator<Item = S>,
        pairs: impl IntoIterator<Item = S>,
        options: &Options,
    ) -> Result<Batch<S>> {
        Batch::new(self, texts.into_iter().collect(), Some(pairs.into_iter().collect()), *options)
    }

    /// The number of tokens in each text, without framing tokens.
    ///
    /// Of the options, only `special`, `unit` and `threads` are used.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// assert_eq!(gpt2.count(&["We saw a zebra", ""], &Options::new())?, [5, 0]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn count<S: AsRef<str> + Sync>(&self, texts: &[S], options: &Options) -> Result<Vec<u32>> {
        let options = options.columns(&[Column::Ids]);
        let counted = Job { tokenizer: self, texts, options, frame: [&[], &[]], keep: false }.run()?;
        Ok(counted.sizes.iter().map(|size| size.tokens).collect())
    }

    /// How many framing tokens a row with one text, or with a pair, gets.
    pub fn num_special_tokens(&self, pair: bool) -> Result<usize> {
        let frame = self.engine().frame(pair, true)?;
        Ok(truncation::framing_len(frame))
    }
}
