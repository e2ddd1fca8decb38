//! Windows for a caller who names no overlap.

use super::Budget;
use crate::batch::check_same_len;
use crate::batch::truncation::Overlap;
use crate::{Batch, Options, Result, Side, Tokenizer, Truncation};

#[doc(hidden)]
impl Tokenizer {
    /// [`Tokenizer::windows`] with an overlap that fits the room which each text's prefix leaves.
    pub fn windows_with_default_overlap<S: AsRef<str> + Sync>(
        &self,
        texts: Vec<S>,
        prefixes: Option<Vec<S>>,
        max_tokens: usize,
        options: &Options,
    ) -> Result<Batch<S>> {
        let room = Budget::new(max_tokens).room(self, prefixes.is_some(), options);
        room.map_err(|error| if texts.is_empty() { error } else { error.in_row(0) })?;
        let options = options.max_length(Some(max_tokens)).truncation_side(Side::Right);
        let Some(prefixes) = prefixes else {
            return Batch::build(self, texts, None, options.truncation(Truncation::OnlyFirst), 0, Overlap::Fitting);
        };
        check_same_len(("texts", texts.len()), ("prefixes", prefixes.len()))?;
        Batch::build(self, prefixes, Some(texts), options.truncation(Truncation::OnlySecond), 1, Overlap::Fitting)
    }
}
