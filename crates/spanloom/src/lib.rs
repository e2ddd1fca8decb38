//! A tokenizer whose every token knows where it came from.
//!
//! It reads any `tokenizer.json`, gives the ids that `tokenizers` gives, and gives each token its true span in the
//! text that you passed.
//!
//! ```
//! use spanloom::{Options, Tokenizer};
//!
//! let tokenizer = Tokenizer::from_pretrained("openai-community/gpt2")?;
//! let text = "We saw a zebra";
//! let encoding = tokenizer.encode(text, &Options::new())?;
//! let slices: Vec<_> = encoding.spans()?.iter().map(|span| &text[span.range()]).collect();
//! assert_eq!(slices, ["We", "saw", "a", "z", "ebra"]);
//! # Ok::<(), spanloom::Error>(())
//! ```
#![forbid(unsafe_code)]

mod adapter;
pub mod align;
mod arrange;
mod batch;
pub mod corpus;
mod decode;
pub mod dna;
mod encoding;
#[doc(hidden)]
pub mod files;
mod flags;
mod load;
mod merges;
mod options;
mod padding;
mod parallel;
mod sentences;
mod tally;
pub mod template;
mod text;
mod tokenizer;
pub mod train;
pub mod view;
pub mod words;

pub use align::align;
pub use batch::Batch;
pub use decode::DecodeStream;
pub use encoding::Encoding;
pub use files::{Charset, Input};
#[cfg(feature = "hub")]
pub use load::hub::Hub;
pub use load::roles::Role;
pub use options::{Column, Offsets, Options, Side, Special, Truncation};
pub use padding::{Padded, Padding};
pub use spanloom_core::{Error, ErrorKind, Result, Span, Unit, UnitCursor};
#[doc(hidden)]
pub use spanloom_core::{HugeAligned, bad_input, check_len, stop};
use spanloom_core::{bad_tokenizer, check_memory};
pub use tokenizer::{AddedToken, StoredLimits, Tokenizer};
