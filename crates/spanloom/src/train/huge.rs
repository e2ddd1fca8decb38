//! Allocating the large tables that learning from a corpus reads at random.

/// An empty vector with room for `capacity` items, on huge pages where the system has them. Random reads of a large
/// table then miss the processor's cache of page addresses far less often.
pub(crate) fn huge_vec<T>(capacity: usize) -> Vec<T> {
    let mut items = Vec::with_capacity(capacity);
    spanloom_core::prefer_huge(&mut items);
    items
}
