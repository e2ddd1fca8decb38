//! From word lists to running text to subwords, and from characters to tokens.
//!
//! Positions count code points. The functions in [`legacy`] give the values of the code that this toolkit replaces,
//! faults included, because published weights expect them.
//!
//! ```
//! let sentence = spanloom::words::detokenize(&["We", "ca", "n't", "(", "yet", ")", "."], &Default::default());
//! assert_eq!(sentence.text, "We can't (yet).");
//! assert_eq!(sentence.spans[2], spanloom::Span::new(5, 8));
//! ```

mod charmap;
mod conll;
mod gaps;
mod guess;
mod languages;
pub mod legacy;
mod subwords;

pub use charmap::{CharMap, Query, QueryWindow, query_windows, tokenize_and_map, wordize_and_map};
pub use conll::{ConllFormat, ConllReader, Sentence, label_sentences};
pub use gaps::{Detokenized, Spacing, detokenize};
pub use languages::Language;
pub use subwords::{Mask, Pooling, Subtokenized, calculate_spans, mask, pool, subtokenize};
