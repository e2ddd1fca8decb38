//! What one call asks for. A tokenizer stores none of it.

use std::num::NonZeroUsize;

use spanloom_core::{AsText, Request, View};

use crate::choice::choice;
use crate::{Span, Unit};

choice! {
    /// Which conventions spans follow.
    Offsets, "offsets" {
        /// The span contract: the source characters that produced the token.
        #[default]
        Source = "source",
        /// Those of `tokenizers`, value for value.
        Hf = "hf",
    }
}

choice! {
    /// What becomes of a special token, such as `[SEP]`, that is typed in the text.
    Special, "special" {
        /// It is that token.
        #[default]
        Token = "token",
        /// It is plain text, and so is any other control token, such as a chat template's `<tool_call>`. Their ids
        /// never come out. Use this for text that you do not trust.
        Text = "text",
        /// It is left to the model, as with transformers' `split_special_tokens`. Control tokens that are not flagged
        /// special still match, and a model that has the token in its own vocabulary can still produce it.
        Split = "split",
        /// It is an error, and so is any other control token. That is what tiktoken does by default.
        Raise = "raise",
    }
}

choice! {
    /// Which text of a pair loses tokens.
    Truncation, "truncation" {
        /// The longer, until both are equal.
        #[default]
        LongestFirst = "longest_first",
        /// The first.
        OnlyFirst = "only_first",
        /// The second.
        OnlySecond = "only_second",
    }
}

choice! {
    /// An end of a row.
    Side, "side" {
        /// Its end.
        #[default]
        Right = "right",
        /// Its start.
        Left = "left",
    }
}

choice! {
    /// A flat column of a batch.
    Column, "column" {
        /// Token ids, which are always computed.
        #[default]
        Ids = "ids",
        /// Spans.
        Spans = "spans",
        /// Word ids.
        WordIds = "word_ids",
    }
}

/// The options of a call. By default: framing tokens, all columns, true spans in bytes, no limit, and all cores.
///
/// Each method returns a changed copy, so one value can serve as the base of others.
///
/// ```
/// use spanloom::{Options, Span, Tokenizer, Unit};
///
/// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
/// let bare = Options::new().add_special_tokens(false);
/// assert_eq!(bert.encode("café", &bare)?.spans()?, [Span::new(0, 5)]);
/// assert_eq!(bert.encode("café", &bare.unit(Unit::Char))?.spans()?, [Span::new(0, 4)]);
/// # Ok::<(), spanloom::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    /// Whether a row gets framing tokens, such as `[CLS]` and `[SEP]`.
    pub(crate) framed: bool,
    pub(crate) unit: Unit,
    pub(crate) offsets: Offsets,
    pub(crate) special: Special,
    pub(crate) max_length: Option<usize>,
    pub(crate) truncation: Truncation,
    pub(crate) truncation_side: Side,
    /// If this is set, the tokens that `max_length` cuts off go to further rows, which overlap by this many tokens.
    pub(crate) overflow: Option<usize>,
    /// Whether the texts were encoded word by word, so that they cannot be encoded again.
    pub(crate) presplit: bool,
    /// Whether to compute spans.
    pub(crate) spans: bool,
    /// Whether to compute word ids.
    pub(crate) words: bool,
    pub(crate) threads: Option<NonZeroUsize>,
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}

impl Options {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            framed: true,
            unit: Unit::Utf8,
            offsets: Offsets::Source,
            special: Special::Token,
            max_length: None,
            truncation: Truncation::LongestFirst,
            truncation_side: Side::Right,
            overflow: None,
            presplit: false,
            spans: true,
            words: true,
            threads: None,
        }
    }

    /// Whether to frame the text with tokens such as `[CLS]` and `[SEP]`.
    pub const fn add_special_tokens(self, framed: bool) -> Self {
        Self { framed, ..self }
    }

    /// What spans count.
    pub const fn unit(self, unit: Unit) -> Self {
        Self { unit, ..self }
    }

    /// Which conventions spans follow.
    pub const fn offsets(self, offsets: Offsets) -> Self {
        Self { offsets, ..self }
    }

    /// What becomes of special tokens typed in the text.
    ///
    /// ```
    /// # use spanloom::{Options, Special, Tokenizer};
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// assert_eq!(gpt2.encode("<|endoftext|>", &Options::new())?.ids(), [50256]);
    ///
    /// let untrusted = Options::new().special(Special::Text);
    /// assert!(!gpt2.encode("<|endoftext|>", &untrusted)?.ids().contains(&50256));
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub const fn special(self, special: Special) -> Self {
        Self { special, ..self }
    }

    /// The most tokens in a row, framing tokens included.
    ///
    /// ```
    /// # use spanloom::{Options, Tokenizer};
    /// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let encoding = bert.encode("one two three", &Options::new().max_length(Some(4)))?;
    /// assert_eq!(encoding.tokens()?, ["[CLS]", "one", "two", "[SEP]"]);
    /// assert_eq!(encoding.truncated(), 1);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub const fn max_length(self, max_length: Option<usize>) -> Self {
        Self { max_length, ..self }
    }

    /// Which text of a pair loses tokens.
    pub const fn truncation(self, truncation: Truncation) -> Self {
        Self { truncation, ..self }
    }

    /// Which end of a text loses tokens.
    pub const fn truncation_side(self, truncation_side: Side) -> Self {
        Self { truncation_side, ..self }
    }

    /// In a batch, gives the tokens that `max_length` cuts off further rows, which overlap by this many tokens.
    /// A pair gets every combination of its texts' windows.
    pub const fn overlap(self, overflow: Option<usize>) -> Self {
        Self { overflow, ..self }
    }

    /// The columns to compute. Ids always are.
    pub fn columns(self, columns: &[Column]) -> Self {
        Self { spans: columns.contains(&Column::Spans), words: columns.contains(&Column::WordIds), ..self }
    }

    /// The most threads to use. `None` means one for each core. Results never depend on it.
    pub const fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// The memory that a token takes in the columns that were asked for.
    pub(crate) fn bytes_per_token(&self) -> usize {
        let span = if self.spans { size_of::<Span>() } else { 0 };
        let word_id = if self.words { size_of::<i32>() } else { 0 };
        size_of::<u32>() + span + word_id
    }

    /// The part of the options that the engine acts on. Frames, limits and threads are this crate's business.
    pub(crate) fn request(&self) -> Request {
        let view = if self.offsets == Offsets::Hf { View::Hf } else { View::Source };
        Request {
            spans: self.spans.then_some(view),
            unit: self.unit,
            words: self.words,
            special_as_text: match self.special {
                Special::Token => AsText::Nothing,
                Special::Text => AsText::Control,
                Special::Split => AsText::Special,
                Special::Raise => AsText::Refused,
            },
        }
    }
}
