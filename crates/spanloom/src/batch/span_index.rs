//! Searching spans that may be out of order, as the offsets of `tokenizers` are here and there.

use std::ops::Range;

use super::span_map::SpanMap;
use crate::Span;

/// Bounds that never decrease, so that a binary search can narrow a list of spans down to the few that may overlap.
pub(crate) struct SpanIndex {
    /// For each span, the greatest end up to and including it.
    greatest_ends: Vec<u32>,
    /// For each span, the least start of those from it on that are not empty.
    least_starts: Vec<u32>,
}

impl SpanIndex {
    pub fn new(spans: &[Span]) -> Self {
        let mut greatest_ends = Vec::with_capacity(spans.len());
        let mut greatest = 0;
        for span in spans {
            greatest = greatest.max(span.end);
            greatest_ends.push(greatest);
        }
        let mut least_starts = vec![0; spans.len()];
        let mut least = u32::MAX;
        for (index, span) in spans.iter().enumerate().rev() {
            if !span.is_empty() {
                least = least.min(span.start);
            }
            least_starts[index] = least;
        }
        Self { greatest_ends, least_starts }
    }

    /// What [`SpanMap::scan`] finds in the spans that this was made from.
    pub fn overlapping(&self, spans: &[Span], range: Span) -> Range<usize> {
        let first = self.greatest_ends.partition_point(|&end| end <= range.start);
        let end = self.least_starts.partition_point(|&start| start < range.end).max(first);
        let found = SpanMap::scan(&spans[first..end], range);
        first + found.start..first + found.end
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(spanloom_core::seeded!(2000))]

        #[test]
        fn the_index_finds_what_scanning_finds(shapes in vec((0..6u32, 0..3u32), 0..40), start in 0..50u32, len in 0..6u32) {
            let spans: Vec<_> = (0..).zip(shapes).map(|(at, (shift, width))| Span::new(at + shift, at + shift + width)).collect();
            let range = Span::new(start, start + len);
            prop_assert_eq!(SpanIndex::new(&spans).overlapping(&spans, range), SpanMap::scan(&spans, range));
        }
    }
}
