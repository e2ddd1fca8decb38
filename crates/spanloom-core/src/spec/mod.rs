//! A tokenizer as data, in the shape of a tokenizer.json. Nothing here encodes; an `Engine` is compiled from a [`Spec`].
//!
//! The types mirror format 1.0, which `tokenizers` 0.23 uses, and add the few parts that only SentencePiece has. Every
//! other format is rewritten into them as it is read.
//!
//! | Module | Holds |
//! |---|---|
//! | `components`, `model`, `vocab` | The data |
//! | `file`, `model_json` | Reading and writing it |
//! | `portable` | What becomes of SentencePiece's parts in format 1.0 |
//! | `joining`, `derive` | BPE by the ranks of tokens, and the merges that follow from those |
//! | `untyped` | Components of old files, which do not name their `type` |
//! | `upgrade`, `dialect` | Format 2.0 and its patterns |
//! | `score` | Unigram's scores, which must be rounded as `tokenizers` rounds them |

mod components;
mod derive;
mod dialect;
mod file;
pub(crate) mod joining;
mod model;
mod model_json;
mod portable;
mod score;
mod untyped;
mod upgrade;
pub(crate) mod vocab;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use components::*;
pub use dialect::from_fancy_regex;
pub use file::MAX_FILE_BYTES;
pub use joining::Ranking;
pub use model::{Bpe, Model, Unigram, WordLevel, WordPiece};
use serde_json::Value;

/// What SentencePiece models write in place of a space.
pub const SPACE_MARKER: char = '▁';

/// The pattern that a `ByteLevel` pre-tokenizer splits by.
pub const GPT2_PATTERN: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";

/// Everything in a tokenizer.json.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Kept and saved, never applied.
    pub truncation: Value,
    /// Kept and saved, never applied.
    pub padding: Value,
    /// In file order, which decides their ids.
    pub added_tokens: Vec<AddedToken>,
    /// Rewrites the text.
    pub normalizer: Option<Normalizer>,
    /// Cuts it into words.
    pub pre_tokenizer: Option<PreTokenizer>,
    /// Cuts words into tokens.
    pub model: Arc<Model>,
    /// Frames the tokens.
    pub post_processor: Option<PostProcessor>,
    /// Turns tokens back into text.
    pub decoder: Option<Decoder>,
    /// Format 2.0's `role_to_token`, for which format 1.0 has no place.
    pub roles: BTreeMap<String, String>,
}

impl Spec {
    /// A model with no other component.
    pub fn new(model: Model) -> Self {
        Self {
            truncation: Value::Null,
            padding: Value::Null,
            added_tokens: Vec::new(),
            normalizer: None,
            pre_tokenizer: None,
            model: Arc::new(model),
            post_processor: None,
            decoder: None,
            roles: BTreeMap::new(),
        }
    }
}
