//! The overlap of two lists of spans over one text. Masks, labels and index maps all derive from it.

use std::ops::Range;

use crate::Span;

/// Finds the spans that overlap a range. One span can overlap two ranges, which word ids cannot say.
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
        // Most ranges cover a few spans, so the search starts small.
        let reach = (0..usize::BITS)
            .map(|power| 4 << power)
            .find(|&len| after.get(len).is_none_or(|span| span.start >= range.end));
        let near = &after[..after.len().min(reach.unwrap_or(usize::MAX))];
        let found = Self::scan(&near[..near.partition_point(|span| span.start < range.end)], range);
        first + found.start..first + found.end
    }

    /// The same for spans in any order, by looking at them one by one.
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
            let mut span = Span::default();
            let spans: Vec<_> = (steps.iter())
                .map(|(step, width)| { span = Span::new(span.start + step, span.end.max(span.start + step + width)); span })
                .collect();
            let range = Span::new(start, start + len);
            prop_assert_eq!(SpanMap::new(&spans).overlapping(range), SpanMap::scan(&spans, range));
        }
    }
}
