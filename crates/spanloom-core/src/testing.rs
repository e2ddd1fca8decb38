//! What the property tests share.

use proptest::prelude::*;

/// Texts made of up to `most` of the `|`-separated `parts`.
pub(crate) fn text_of(parts: &'static str, most: usize) -> impl Strategy<Value = String> {
    let parts: Vec<_> = parts.split('|').collect();
    proptest::collection::vec(proptest::sample::select(parts), 0..most).prop_map(|parts| parts.concat())
}
