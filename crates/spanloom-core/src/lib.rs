//! The engine inside spanloom: text in, columns of ids, spans and word ids out.
//!
//! It touches no files, threads or network. Its API is not stable; programs use the `spanloom` crate.
//! `ARCHITECTURE.md` in the repository has the map.

mod added;
mod alphabet;
mod cache;
mod chars;
mod chunked;
mod columns;
mod control;
mod cpu;
mod decode;
mod edit;
mod engine;
mod error;
mod frame;
mod learn;
mod model;
mod normalize;
mod pages;
mod pattern;
mod pipeline;
mod place;
mod plan;
mod row;
mod scan;
mod span;
pub mod spec;
mod split;
pub mod stop;
#[cfg(test)]
mod testing;
mod tracked;
mod trie;
#[cfg(test)]
mod twin_tests;
mod unit;
mod verbatim;
mod vocab;

pub use alphabet::char_of as spell_byte;
pub use columns::Columns;
pub use control::AsText;
pub use cpu::vectorized;
pub use engine::{Edges, Engine, MAX_TEXT_BYTES, Progress, Request, Scratch, check_len};
pub use error::{Error, ErrorKind, Result, check_memory};
pub use frame::Slot;
pub use pages::{HugeAligned, Pages, prefer_huge, prefetch};
pub use place::View;
pub use scan::gpt2_words;
pub use span::Span;
pub use tracked::Tracked;
pub use trie::Trie;
pub use unit::{Unit, UnitCursor};
pub use vocab::Vocab;

/// The configuration of a property test that runs the same cases every time.
#[doc(hidden)]
#[macro_export]
macro_rules! seeded {
    ($cases:expr) => {{
        use proptest::test_runner::{Config, RngSeed};
        Config { cases: $cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
    }};
}
