//! The flags that say how text is encoded.

use std::num::NonZeroUsize;

use clap::Args;
use spanloom::{Offsets, Options, Special, Unit};

#[derive(Args)]
#[command(next_help_heading = "Tokens")]
pub(crate) struct Tokens {
    /// Leave out framing tokens such as [CLS] and [SEP]
    #[arg(long)]
    no_special_tokens: bool,
    /// How a control token typed in the text is read: token, text, raise to refuse it, or split to read only those
    /// flagged special as text
    #[arg(long, default_value = "token", value_name = "HOW")]
    special: Special,
    /// What spans count: char, utf8 or utf16
    #[arg(long, default_value = "char")]
    pub unit: Unit,
    /// source for true spans, or hf for the offsets of the tokenizers package
    #[arg(long, default_value = "source", value_name = "MODE")]
    offsets: Offsets,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Tokens {
    pub fn options(&self) -> Options {
        let Self { no_special_tokens, special, unit, offsets, threads } = *self;
        Options::new()
            .add_special_tokens(!no_special_tokens)
            .special(special)
            .unit(unit)
            .offsets(offsets)
            .threads(threads)
    }
}
