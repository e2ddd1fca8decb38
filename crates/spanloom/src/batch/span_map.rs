//! The overlap of two lists of spans over one text. Masks, labels and index maps all derive from it.

use std::ops::Range;

use crate::Span;

/// Finds the spans that overlap a range. One span can overlap two ranges, which word ids cannot say.
///
/// ```
/// use spanloom::Span;
/// use spanloom::align::SpanMap;
///
/// // The tokens of "We saw a zebra": We, saw, a, z, ebra.
/// let tokens = [0..2, 3..6, 7..8, 9..10, 10..14].map(|range| Span::new(range.start, range.end));
/// let map = SpanMap::new(&tokens);
/// assert_eq!(map.overlapping(Span::new(9, 14)), 3..5);
/// assert_eq!(map.overlapping(Span::new(2, 3)), 1..1); // A space belongs to no token.
/// ```
#[derive(Clone, Copy, Debug)]
pub struct SpanMap<'a>(&'a [Span]);

impl<'a> SpanMap<'a> {
    /// Neither the starts nor the ends of `spans` may decrease, as holds for the tokens of one text.
    pub fn new(spans: &'a [Span]) -> Self {
        Self(spans)
    }

    /// From the first to the last span that overlaps `range` and is not empty.
    /// If there is none, the empty range at the first span that ends after `range` starts.
    pub fn overlapping(self, range: Span) -> Range<usize> {
        let first = self.0.partition_point(|span| span.end <= range.start);
        let after = &self.0[first..];
        // Most ranges cover a few spans, so the search for the end starts small and doubles its reach.
        let mut reach = 4;
        while after.get(reach).is_some_and(|span| span.start < range.end) {
            reach *= 2;
        }
        let near = &after[..after.len().min(reach)];
        let end = near.partition_point(|span| span.start < range.end);
        let found = Self::scan(&near[..end], range);
        first + found.start..first + found.end
    }

    /// Gives what [`SpanMap::overlapping`] gives, but looks at the spans one by one, so they may be in any order.
    pub(crate) fn scan(spans: &[Span], range: Span) -> Range<usize> {
        let overlaps = |span: &Span| span.start.max(range.start) < span.end.min(range.end);
        match (spans.iter().position(overlaps), spans.iter().rposition(overlaps)) {
            (Some(first), Some(last)) => first..last + 1,
            _ => {
                let next = spans.iter().position(|span| span.end > range.start).unwrap_or(spans.len());
                next..next
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(spanloom_core::seeded!(500))]

        #[test]
        fn searching_finds_what_scanning_finds(steps in vec((0..3u32, 0..3u32), 0..60), start in 0..70u32, len in 0..40u32) {
            let mut spans = Vec::new();
            let mut span = Span::default();
            for (step, width) in steps {
                let start = span.start + step;
                span = Span::new(start, span.end.max(start + width));
                spans.push(span);
            }
            let range = Span::new(start, start + len);
            prop_assert_eq!(SpanMap::new(&spans).overlapping(range), SpanMap::scan(&spans, range));
        }
    }
}
