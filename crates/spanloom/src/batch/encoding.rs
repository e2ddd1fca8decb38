//! The public face of one row of a batch. What takes more than slicing a column is worked out in `row.rs`.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use super::row::Row;
pub(crate) use super::row::check_span;
use crate::{Batch, Result, Span, Unit};

/// The most ids that `Debug` shows.
const SHOWN_IDS: usize = 12;

/// The tokens of one text, pair or window.
///
/// Methods with a `sequence` take 0 for the first text and 1 for its pair. `None` means the first, or in a window with a
/// prefix the document.
///
/// ```
/// use spanloom::{Options, Tokenizer};
///
/// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
/// let text = "Café time";
/// let encoding = bert.encode(text, &Options::new())?;
/// assert_eq!(encoding.tokens()?, ["[CLS]", "cafe", "time", "[SEP]"]);
/// assert_eq!(encoding.word_ids()?, [-1, 0, 1, -1]);
///
/// // The span leads back to the text as it was before lower-casing and the removal of accents.
/// assert_eq!(&text[encoding.spans()?[1].range()], "Café");
/// # Ok::<(), spanloom::Error>(())
/// ```
pub struct Encoding<S> {
    pub(crate) batch: Batch<S>,
    pub(crate) row: usize,
}

impl<S> Encoding<S> {
    pub(super) fn as_row(&self) -> Row<'_> {
        Row { rows: &self.batch.0.rows, texts: &*self.batch.0, index: self.row }
    }

    /// The number of tokens.
    pub fn len(&self) -> usize {
        self.batch.tokens_of(self.row).len()
    }

    /// Whether there are no tokens.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The token ids.
    pub fn ids(&self) -> &[u32] {
        &self.batch.ids()[self.batch.tokens_of(self.row)]
    }

    /// Each token's place in its text, with `(0, 0)` for framing tokens. It is an error if the column was left out.
    pub fn spans(&self) -> Result<&[Span]> {
        Ok(&self.batch.spans()?[self.batch.tokens_of(self.row)])
    }

    /// Each token's word, as the pre-tokenizer counts them, with -1 for framing tokens. It is an error if the column was
    /// left out.
    pub fn word_ids(&self) -> Result<&[i32]> {
        Ok(&self.batch.word_ids()?[self.batch.tokens_of(self.row)])
    }

    /// The type ids, by which a model such as BERT tells a text from its pair.
    pub fn type_ids(&self) -> Vec<u32> {
        self.batch.0.type_ids(self.row..self.row + 1)
    }

    /// 0 for tokens of the first text, 1 for those of its pair, -1 for framing tokens.
    pub fn sequence_ids(&self) -> Vec<i32> {
        self.batch.0.sequence_ids(self.row..self.row + 1)
    }

    /// Whether each token is a framing token. A special token typed in the text is not.
    pub fn special_tokens_mask(&self) -> Vec<bool> {
        self.batch.0.special_tokens_mask(self.row..self.row + 1)
    }

    /// What the spans count.
    pub fn unit(&self) -> Unit {
        self.batch.unit()
    }

    /// How many tokens of its texts this row leaves out.
    pub fn truncated(&self) -> usize {
        self.as_row().truncated()
    }

    /// The tokens whose spans overlap `range` and are not empty. The result is empty if there is none.
    ///
    /// ```
    /// # use spanloom::{Options, Span, Tokenizer};
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// let encoding = gpt2.encode("We saw a zebra", &Options::new())?;
    /// let zebra = Span::new(9, 14);
    /// assert_eq!(encoding.tokens_for(zebra, None)?, 3..5);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn tokens_for(&self, range: Span, sequence: Option<usize>) -> Result<Range<usize>> {
        self.as_row().tokens_for(range, sequence)
    }

    /// The token range of each of the caller's words. A range may be empty, and a token may belong to two words.
    pub fn word_tokens(&self, words: &[Span], sequence: Option<usize>) -> Result<Vec<Range<usize>>> {
        self.as_row().word_tokens(words, sequence)
    }

    /// The index of this row's text among the texts of its batch.
    pub(crate) fn source(&self) -> usize {
        self.batch.cut(self.row).source as usize
    }

    /// The batch that this is a row of, and the index of the row.
    #[doc(hidden)]
    pub fn place(&self) -> (&Batch<S>, usize) {
        (&self.batch, self.row)
    }

    /// The index of this row's text among the texts of its batch.
    #[doc(hidden)]
    pub fn source_row(&self) -> usize {
        self.source()
    }

    /// The number of tokens in this row's whole texts, which is what encoding them again costs.
    #[doc(hidden)]
    pub fn source_tokens(&self) -> usize {
        self.len() + self.truncated()
    }
}

impl<S: AsRef<str>> Encoding<S> {
    /// The whole text that this row came from.
    pub fn text(&self, sequence: Option<usize>) -> Result<&str> {
        self.as_row().text(sequence)
    }

    /// The tokens as the vocabulary spells them, or with [`Offsets::Hf`](crate::Offsets::Hf) as `tokenizers` does.
    pub fn tokens(&self) -> Result<Vec<Cow<'_, str>>> {
        self.as_row().tokens()
    }

    /// Byte ranges that do not overlap and together cover the text. A row that leaves tokens out covers only its part.
    /// Framing tokens get an empty range where they stand.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// let text = "We saw a zebra";
    /// let extents = gpt2.encode(text, &Options::new())?.extents()?;
    /// let pieces: Vec<_> = extents.iter().map(|extent| &text[extent.range()]).collect();
    /// assert_eq!(pieces, ["We", " saw", " a", " z", "ebra"]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn extents(&self) -> Result<Vec<Span>> {
        self.as_row().extents()
    }

    /// The ranges of the text that produced no token, whitespace aside. For what a limit cut off, see
    /// [`Encoding::truncated`].
    ///
    /// ```
    /// # use spanloom::{Options, Span, Tokenizer};
    /// // BERT's normalizer removes control characters.
    /// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let encoding = bert.encode("ring \u{7} ring", &Options::new())?;
    /// assert_eq!(encoding.dropped(None)?, [Span::new(5, 6)]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn dropped(&self, sequence: Option<usize>) -> Result<Vec<Span>> {
        self.dropped_ranges(sequence).map(Cow::into_owned)
    }

    /// [`Encoding::dropped`] without a copy.
    #[doc(hidden)]
    pub fn dropped_ranges(&self, sequence: Option<usize>) -> Result<Cow<'_, [Span]>> {
        self.as_row().dropped(sequence)
    }

    /// How many characters [`Encoding::dropped`] covers.
    pub fn dropped_chars(&self, sequence: Option<usize>) -> Result<usize> {
        self.as_row().dropped_chars(sequence)
    }
}

impl<S> Clone for Encoding<S> {
    fn clone(&self) -> Self {
        Self { batch: self.batch.clone(), row: self.row }
    }
}

impl<S> fmt::Debug for Encoding<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = &self.ids()[..self.len().min(SHOWN_IDS)];
        let more = if self.len() > SHOWN_IDS { " and more" } else { "" };
        write!(f, "Encoding({} tokens: {shown:?}{more})", self.len())
    }
}
