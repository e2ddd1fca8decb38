//! From word lists to running text to subwords, and from characters to tokens.
//!
//! - [`detokenize_in`] joins a list of words into natural text, and [`ConllReader`] reads such lists from a corpus.
//! - [`subtokenize`] finds the subwords of each word, and [`pool`] turns their vectors into one for the word.
//! - [`tokenize_and_map`] and [`query_windows`] lead from a character to its token.
//!
//! Positions count code points, except where a call takes a [`Unit`](crate::Unit). The functions in [`legacy`] give the
//! values of the code that this toolkit replaces, faults included, because published weights expect them.
//!
//! ```
//! use spanloom::words::{Spacing, detokenize_in, subtokenize};
//! use spanloom::{Options, Tokenizer, Unit};
//!
//! let sentence = detokenize_in(&["We", "saw", "a", "zebra", "."], &Spacing::new(), Unit::Utf8);
//! assert_eq!(sentence.text, "We saw a zebra.");
//!
//! let tokenizer = Tokenizer::from_pretrained("openai-community/gpt2")?;
//! let words = subtokenize::<String>(&[sentence], &tokenizer, &Options::new())?;
//! assert_eq!(words.ranges, [0..1, 1..2, 2..3, 3..5, 5..6]);
//! # Ok::<(), spanloom::Error>(())
//! ```

mod charmap;
mod conll;
mod gaps;
mod guess;
mod join;
mod languages;
pub mod legacy;
mod pooling;
mod query;
mod quotes;
mod shapes;
mod subwords;

pub use charmap::{CharMap, tokenize_and_map, wordize_and_map};
pub use conll::{ConllFormat, ConllReader, Sentence, label_sentences};
#[allow(deprecated, reason = "it is released")]
pub use join::detokenize;
pub use join::{Detokenized, Spacing, detokenize_in};
pub use languages::Language;
pub use pooling::{Pooling, pool};
pub use query::{Query, QueryWindow, query_windows};
pub use subwords::{Mask, Subtokenized, calculate_spans, mask, subtokenize};
