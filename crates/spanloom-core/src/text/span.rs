//! Half-open ranges within one text.

use std::ops::Range;

/// A half-open range of positions in one text. Texts are shorter than 2 GiB, so both ends also fit an `i32`.
///
/// A span does not know its [`Unit`](crate::Unit). One that counts bytes can slice a `str`:
///
/// ```
/// # use spanloom_core::Span;
/// let text = "New York City";
/// let new = Span::new(0, 3);
/// let york = Span::from(4..8);
/// assert_eq!(&text[york.range()], "York");
/// assert_eq!(&text[new.union(york).range()], "New York");
/// assert_eq!(york.len(), 4);
/// ```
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

/// Whether `after` may follow `before` in a row, where neither starts nor ends may decrease.
#[inline]
fn are_in_order(before: Span, after: Span) -> bool {
    before.start <= after.start && before.end <= after.end
}

/// Gives items that are out of order the union of their spans, so that neither starts nor ends decrease.
///
/// The spans 0..1, 2..3, 1..2 become 0..1, 1..3, 1..3.
pub(crate) fn share_out_of_order<T>(items: &mut [T], span_of: impl Fn(&mut T) -> &mut Span) {
    /// Neighbouring items that share a span. They reach to the first item of the next group.
    struct Group {
        first_item: usize,
        span: Span,
    }

    if is_ordered(items.iter_mut().map(|item| *span_of(item))) {
        return;
    }
    // Each item starts a group, which absorbs the groups before it until it is in order with them.
    let mut groups: Vec<Group> = Vec::new();
    for (index, item) in items.iter_mut().enumerate() {
        let mut group = Group { first_item: index, span: *span_of(item) };
        while let Some(before) = groups.pop_if(|before| !are_in_order(before.span, group.span)) {
            group = Group { first_item: before.first_item, span: before.span.union(group.span) };
        }
        groups.push(group);
    }
    let mut end = items.len();
    for group in groups.into_iter().rev() {
        for item in &mut items[group.first_item..end] {
            *span_of(item) = group.span;
        }
        end = group.first_item;
    }
}

#[inline]
fn is_ordered(spans: impl Iterator<Item = Span>) -> bool {
    let mut previous = Span::default();
    for span in spans {
        if !are_in_order(previous, span) {
            return false;
        }
        previous = span;
    }
    true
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
