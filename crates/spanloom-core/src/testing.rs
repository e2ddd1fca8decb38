//! What the property tests share.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run.
pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Texts made of up to `most` of the `|`-separated `parts`.
pub(crate) fn text_of(parts: &'static str, most: usize) -> impl Strategy<Value = String> {
    let parts: Vec<_> = parts.split('|').collect();
    proptest::collection::vec(proptest::sample::select(parts), 0..most).prop_map(|parts| parts.concat())
}
