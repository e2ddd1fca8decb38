//! From a range of edited text to its span in the source, by the contract of `docs/spans.md`.
//!
//! A span holds whole characters, and no whitespace at its ends unless it holds nothing else. Inserted text claims no
//! source. So if "a b" was edited to "▁a▁b", then "▁b" has the span 2..3, the "▁" in it 1..2, and the first "▁" 0..0.

use std::ops::Range;

use super::edit::Aligned;
use crate::Span;

/// Widens a span to whole characters. An empty one stays empty.
#[inline]
pub(crate) fn widen(source: &str, span: Span) -> Span {
    let start = source.floor_char_boundary(span.start as usize);
    let end = if span.is_empty() { start } else { source.ceil_char_boundary(span.end as usize) };
    Span::new(start as u32, end as u32)
}

/// Widens a span to whole characters and drops the whitespace at both ends.
///
/// Also returns whether the span holds anything but whitespace. If it does not, its whitespace stays.
#[inline]
pub(crate) fn trim(source: &str, span: Span) -> (Span, bool) {
    // Most spans start and end with visible ASCII, perhaps after one space. They need no decoding.
    let bytes = &source.as_bytes()[span.range()];
    if let [b' ', b'!'..=b'~', ..] | [b'!'..=b'~', ..] = bytes
        && let [.., b'!'..=b'~'] = bytes
    {
        return (Span::new(span.start + u32::from(bytes[0] == b' '), span.end), true);
    }
    let span = widen(source, span);
    let rest = source[span.range()].trim_start();
    if rest.is_empty() {
        return (span, false);
    }
    let start = span.end - rest.len() as u32;
    (Span::new(start, start + rest.trim_end().len() as u32), true)
}

/// The span of `range` of `text` in `source`. `floor` is where the span before it ends.
#[inline]
pub(crate) fn source_span(source: &str, text: Aligned, range: Range<usize>, floor: u32) -> Span {
    let mut visible: Option<Span> = None;
    let mut whitespace: Option<Span> = None;
    for part in text.parts(range.clone()).filter(|part| !part.origin.is_empty()) {
        let (span, is_visible) = trim(source, part.origin);
        let gathered = if is_visible { &mut visible } else { &mut whitespace };
        *gathered = Some(gathered.map_or(span, |earlier| earlier.union(span)));
    }
    visible.or(whitespace).unwrap_or_else(|| {
        // All of it was inserted, so it has no width. But inside one character's expansion it shares that character,
        // or else its end would lie before the end of the span before it.
        let start = source.floor_char_boundary(text.origin(range).start as usize) as u32;
        Span::new(start, start.max(floor))
    })
}
