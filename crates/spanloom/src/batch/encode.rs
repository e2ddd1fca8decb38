//! The calls that encode.

use super::job::Job;
use super::truncation;
use crate::{Batch, Column, Encoding, Options, Result, Tokenizer};

impl Tokenizer {
    /// Encodes one text. The result keeps `text`, to compute extents from when asked.
    pub fn encode<S: AsRef<str> + Sync>(&self, text: S, options: &Options) -> Result<Encoding<S>> {
        Ok(Batch::new(self, vec![text], None, options.overlap(None))?.into_first())
    }

    /// Encodes two texts as one row. Each text's spans point into that text.
    pub fn encode_pair<S: AsRef<str> + Sync>(&self, text: S, pair: S, options: &Options) -> Result<Encoding<S>> {
        Ok(Batch::new(self, vec![text], Some(vec![pair]), options.overlap(None))?.into_first())
    }

    /// Encodes many texts into flat columns, in parallel if there is enough to do.
    pub fn encode_batch<S: AsRef<str> + Sync>(
        &self,
        texts: impl IntoIterator<Item = S>,
        options: &Options,
    ) -> Result<Batch<S>> {
        Batch::new(self, texts.into_iter().collect(), None, *options)
    }

    /// Encodes each text with its pair.
    pub fn encode_pairs<S: AsRef<str> + Sync>(
        &self,
        texts: impl IntoIterator<Item = S>,
        pairs: impl IntoIterator<Item = S>,
        options: &Options,
    ) -> Result<Batch<S>> {
        Batch::new(self, texts.into_iter().collect(), Some(pairs.into_iter().collect()), *options)
    }

    /// The number of tokens in each text, without framing tokens. Of the options, `special`, `unit` and `threads` count.
    pub fn count<S: AsRef<str> + Sync>(&self, texts: &[S], options: &Options) -> Result<Vec<u32>> {
        let job =
            Job { tokenizer: self, texts, options: options.columns(&[Column::Ids]), frame: [&[], &[]], keep: false };
        Ok(job.run()?.sizes.iter().map(|size| size.tokens).collect())
    }

    /// How many framing tokens a row with one text, or with a pair, gets.
    pub fn num_special_tokens(&self, pair: bool) -> Result<usize> {
        Ok(truncation::framing_len(self.engine().frame(pair, true)?))
    }
}
