//! Text and positions in it. Nothing here knows of tokenizers.
//!
//! [`span`] and [`unit`](mod@unit) say what a position is. [`edit`] rewrites a text while it remembers where each part
//! came from, [`source_span`] turns that memory into a span, and [`tracked`] offers both to the toolkits.

pub(crate) mod byte_level;
pub(crate) mod edit;
pub(crate) mod limit;
pub(crate) mod source_span;
pub(crate) mod span;
pub(crate) mod tracked;
pub(crate) mod unicode;
pub(crate) mod unit;
