//! What one call asks for. A tokenizer stores none of it.

use std::num::NonZeroUsize;

use spanloom_core::{AsText, Request, View};

use crate::Unit;
use crate::choice::choice;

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
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Options {
    pub(crate) framed: bool,
    pub(crate) unit: Unit,
    pub(crate) offsets: Offsets,
    pub(crate) special: Special,
    pub(crate) max_length: Option<usize>,
    pub(crate) truncation: Truncation,
    pub(crate) truncation_side: Side,
    /// Cut-off tokens go to further rows, which overlap by this many.
    pub(crate) overflow: Option<usize>,
    /// The texts were encoded word by word, so they cannot be encoded again.
    pub(crate) presplit: bool,
    pub(crate) spans: bool,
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
    pub const fn special(self, special: Special) -> Self {
        Self { special, ..self }
    }

    /// The most tokens in a row, framing tokens included.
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
            },
        }
    }
}
