//! From spans to a model and back.

mod map;

pub use map::SpanMap;
