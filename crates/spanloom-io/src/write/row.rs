//! The cells of a row, and their types.

use spanloom::Span;

use crate::Value;

/// What the cells of a column are, if they are not null. A file has these types even if it has no rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// [`Cell::Int`].
    Int,
    /// [`Cell::Text`].
    Text,
    /// [`Cell::Span`].
    Span,
    /// [`Cell::Spans`].
    Spans,
    /// [`Cell::Texts`].
    Texts,
    /// [`Cell::Ids`] or [`Cell::Ints`], with an item for each token.
    TokenInts,
    /// [`Cell::Spans`], with an item for each token.
    TokenSpans,
    /// [`Cell::Kept`].
    Kept,
}

/// One value of a row.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    /// No value.
    Null,
    /// A whole number.
    Int(i64),
    /// Text.
    Text(&'a str),
    /// A list of ids.
    Ids(&'a [u32]),
    /// A list of numbers that may be negative.
    Ints(&'a [i32]),
    /// One span.
    Span(Span),
    /// A list of spans.
    Spans(&'a [Span]),
    /// A list of texts.
    Texts(&'a [&'a str]),
    /// A field of the input.
    Kept(&'a Value),
}
