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

pub mod align;
mod batch;
mod choice;
mod config;
pub mod corpus;
mod decode;
pub mod dna;
mod files;
mod flags;
#[doc(hidden)]
pub mod internal;
mod load;
mod options;
mod sentences;
mod tally;
pub mod template;
mod text;
mod threads;
mod tokenizer;
pub mod train;
pub mod view;
pub mod words;

pub use align::align;
pub use batch::Batch;
pub use batch::encoding::Encoding;
pub use batch::padding::{Padded, Padding};
pub use config::roles::Role;
pub use decode::DecodeStream;
pub use files::{Charset, Input};
#[cfg(feature = "hub")]
pub use load::hub::Hub;
pub use options::{Column, Offsets, Options, Side, Special, Truncation};
pub use spanloom_core::{Error, ErrorKind, Result, Span, Unit, UnitCursor};
use spanloom_core::{bad_input, bad_tokenizer, cancel, check_memory};
pub use tokenizer::{AddedToken, StoredLimits, Tokenizer};
