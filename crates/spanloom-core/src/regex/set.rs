//! Sets of characters.

use std::ops::Range;

/// One more than the largest code point.
pub(super) const CODE_POINTS: u32 = char::MAX as u32 + 1;

/// A set of code points. Its ranges are in order, are not empty and do not touch, so equal sets compare equal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct CharSet {
    ranges: Vec<Range<u32>>,
}

impl CharSet {
    /// The union of any ranges.
    pub fn from_ranges(ranges: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Self { ranges }
    }

    pub fn from_chars(chars: impl IntoIterator<Item = char>) -> Self {
        Self::from_ranges(chars.into_iter().map(|c| c as u32..c as u32 + 1))
    }

    /// The characters from `first` to `last`, both included.
    pub fn between(first: char, last: char) -> Self {
        Self::from_ranges(std::iter::once(first as u32..last as u32 + 1))
    }

    pub(super) fn ranges(&self) -> &[Range<u32>] {
        &self.ranges
    }

    /// The first and last character of each range, give or take the surrogates, which are no characters.
    pub fn bounds(&self) -> impl Iterator<Item = (char, char)> {
        let first = |range: &Range<u32>| char::from_u32(range.start).unwrap_or('\u{D7FF}');
        let last = |range: &Range<u32>| char::from_u32(range.end - 1).unwrap_or('\u{E000}');
        self.ranges.iter().map(move |range| (first(range), last(range)))
    }

    pub fn chars(&self) -> impl Iterator<Item = char> {
        self.ranges.iter().cloned().flatten().filter_map(char::from_u32)
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    #[inline]
    pub fn contains(&self, c: char) -> bool {
        let index = self.ranges.partition_point(|range| range.end <= c as u32);
        self.ranges.get(index).is_some_and(|range| range.start <= c as u32)
    }

    pub fn union(&self, other: &Self) -> Self {
        Self::from_ranges(self.ranges.iter().chain(&other.ranges).cloned())
    }

    pub fn intersection(&self, other: &Self) -> Self {
        self.complement().union(&other.complement()).complement()
    }

    pub fn complement(&self) -> Self {
        let starts = std::iter::once(0).chain(self.ranges.iter().map(|range| range.end));
        let ends = self.ranges.iter().map(|range| range.start).chain([CODE_POINTS]);
        Self::from_ranges(starts.zip(ends).map(|(start, end)| start..end))
    }
}
