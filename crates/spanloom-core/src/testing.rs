//! What the property tests share.

use proptest::prelude::*;

/// Generates texts by joining fewer than `limit` picks from `parts`, which are separated by `|`.
///
/// For example, `text_of("a|bc", 4)` may give "", "bc" or "abca". A part that is listed twice is picked twice as often.
pub(crate) fn text_of(parts: &'static str, limit: usize) -> impl Strategy<Value = String> {
    let parts: Vec<_> = parts.split('|').collect();
    proptest::collection::vec(proptest::sample::select(parts), 0..limit).prop_map(|picks| picks.concat())
}
