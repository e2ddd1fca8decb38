//! Half-open ranges within one text.

use std::ops::Range;

/// A half-open range of positions in one text. Texts are shorter than 2 GiB, so both ends also fit an `i32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(C)]
pub struct Span {
    /// The first position inside.
    pub start: u32,
    /// The first position after.
    pub end: u32,
}

impl Span {
    /// The span from `start` up to `end`.
    pub const fn new(start: u32, end: u32) -> Self {
        Self { start, end }
    }

    /// Whether it holds no position.
    pub const fn is_empty(self) -> bool {
        self.start >= self.end
    }

    /// The number of positions in it.
    pub const fn len(self) -> usize {
        self.end.saturating_sub(self.start) as usize
    }

    /// The same positions as a range for slicing.
    pub const fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The smallest span that holds both.
    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self::new(self.start.min(other.start), self.end.max(other.end))
    }
}

impl From<Range<usize>> for Span {
    /// Positions beyond `u32::MAX` saturate.
    fn from(range: Range<usize>) -> Self {
        let narrow = |position| u32::try_from(position).unwrap_or(u32::MAX);
        Self::new(narrow(range.start), narrow(range.end))
    }
}

impl From<(u32, u32)> for Span {
    fn from((start, end): (u32, u32)) -> Self {
        Self::new(start, end)
    }
}

/// Gives items that are out of order the union of their spans, so that neither starts nor ends decrease.
pub(crate) fn share_out_of_order<T>(items: &mut [T], span: impl Fn(&mut T) -> &mut Span) {
    let follows = |before: Span, after: Span| before.start <= after.start && before.end <= after.end;
    let mut previous = Span::default();
    if items.iter_mut().all(|item| follows(std::mem::replace(&mut previous, *span(item)), previous)) {
        return;
    }
    let mut groups: Vec<(usize, Span)> = Vec::new();
    for (index, item) in items.iter_mut().enumerate() {
        let mut group = (index, *span(item));
        while let Some(before) = groups.pop_if(|before| !follows(before.1, group.1)) {
            group = (before.0, before.1.union(group.1));
        }
        groups.push(group);
    }
    let mut end = items.len();
    for (first, shared) in groups.into_iter().rev() {
        items[first..end].iter_mut().for_each(|item| *span(item) = shared);
        end = first;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_spans_out_of_order_are_shared() {
        let mut spans = [(0, 1), (2, 3), (3, 4), (1, 2), (4, 5)].map(Span::from);
        share_out_of_order(&mut spans, |span| span);
        assert_eq!(spans, [(0, 1), (1, 4), (1, 4), (1, 4), (4, 5)].map(Span::from));
    }
}
