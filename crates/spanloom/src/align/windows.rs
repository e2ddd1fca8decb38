//! Cutting texts into windows that each fit a model.
//!
//! A text is encoded once, and each window is a row that shows a range of its tokens. So spans are those of the whole
//! text, and a token has the same id in every window that shows it.

use crate::batch::check_same_len;
use crate::batch::truncation::{self, Overlap};
use crate::{Batch, Options, Result, Side, Tokenizer, Truncation, bad_input};

/// The size of windows or chunks.
///
/// ```
/// // Each window has at most 512 tokens, and repeats 128 of the window before it.
/// let budget = spanloom::align::Budget::new(512).overlap(128);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Budget {
    pub(crate) max_tokens: usize,
    pub(crate) overlap: usize,
}

impl Budget {
    /// At most this many tokens, framing tokens and any prefix included.
    pub const fn new(max_tokens: usize) -> Self {
        Self { max_tokens, overlap: 0 }
    }

    /// How many tokens each window or chunk repeats of the one before it.
    pub const fn overlap(self, overlap: usize) -> Self {
        Self { overlap, ..self }
    }

    /// How many tokens are left after the framing tokens.
    pub(crate) fn room(self, tokenizer: &Tokenizer, is_pair: bool, options: &Options) -> Result<usize> {
        let Self { max_tokens, overlap } = self;
        let frame = tokenizer.engine().frame(is_pair, options.framed)?;
        let room = truncation::budget(max_tokens, frame, "max_tokens")?;
        if room <= overlap {
            return Err(bad_input!(
                "max_tokens of {max_tokens} leaves room for {room} tokens of text, which must be more than the overlap of \
                 {overlap}; raise max_tokens or lower the overlap"
            ));
        }
        Ok(room)
    }

    /// Checks that there is room for text. A lack of it holds for every text, and is reported in the row of the first.
    fn check_room(self, tokenizer: &Tokenizer, texts: usize, is_pair: bool, options: &Options) -> Result<()> {
        match self.room(tokenizer, is_pair, options) {
            Ok(_) => Ok(()),
            Err(error) if texts == 0 => Err(error),
            Err(error) => Err(error.in_row(0)),
        }
    }
}

impl Tokenizer {
    /// Cuts each text into overlapping windows that together hold all its tokens. Spans stay those of the whole text.
    /// With `prefixes`, each window is a pair: the text's prefix, such as a question, and then the window.
    ///
    /// ```
    /// use spanloom::align::Budget;
    /// use spanloom::{Options, Tokenizer};
    ///
    /// let tokenizer = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let windows = tokenizer.windows(["one two three four five"], None, Budget::new(5).overlap(1), &Options::new())?;
    /// let rows: Vec<_> = windows.iter().map(|row| row.ids().to_vec()).collect();
    /// assert_eq!(tokenizer.decode_batch(&rows, true)?, ["one two three", "three four five"]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn windows<S: AsRef<str> + Sync>(
        &self,
        texts: impl IntoIterator<Item = S>,
        prefixes: Option<Vec<S>>,
        budget: Budget,
        options: &Options,
    ) -> Result<Batch<S>> {
        let texts: Vec<S> = texts.into_iter().collect();
        budget.check_room(self, texts.len(), prefixes.is_some(), options)?;
        let options =
            options.max_length(Some(budget.max_tokens)).overlap(Some(budget.overlap)).truncation_side(Side::Right);
        let Some(prefixes) = prefixes else {
            return Batch::new(self, texts, None, options.truncation(Truncation::OnlyFirst));
        };
        check_same_len(("texts", texts.len()), ("prefixes", prefixes.len()))?;
        Batch::with_document(self, prefixes, Some(texts), options.truncation(Truncation::OnlySecond), 1)
    }

    /// [`Tokenizer::windows`] for a caller who names no overlap. Each text gets one that fits the room which its
    /// prefix leaves.
    #[doc(hidden)]
    pub fn windows_with_default_overlap<S: AsRef<str> + Sync>(
        &self,
        texts: Vec<S>,
        prefixes: Option<Vec<S>>,
        max_tokens: usize,
        options: &Options,
    ) -> Result<Batch<S>> {
        Budget::new(max_tokens).check_room(self, texts.len(), prefixes.is_some(), options)?;
        let options = options.max_length(Some(max_tokens)).truncation_side(Side::Right);
        let Some(prefixes) = prefixes else {
            return Batch::build(self, texts, None, options.truncation(Truncation::OnlyFirst), 0, Overlap::Fitting);
        };
        check_same_len(("texts", texts.len()), ("prefixes", prefixes.len()))?;
        Batch::build(self, prefixes, Some(texts), options.truncation(Truncation::OnlySecond), 1, Overlap::Fitting)
    }
}
