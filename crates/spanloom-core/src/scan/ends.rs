//! The result of one scan: where a block of consecutive snippets end.

use super::window::WINDOW;

/// A scan stops after the first window that brings it to this many snippets. Tests use few, so as to get there often.
const ENOUGH_ENDS: usize = if cfg!(test) { 40 } else { 896 };
/// There is room for that many, for all that one more window can add, and for the surplus that `push_bits` writes.
const MAX_ENDS: usize = ENOUGH_ENDS + 2 * WINDOW;
/// How many positions `push_bits` stores at a time.
const GROUP: usize = 8;

/// Where some consecutive snippets end, in bytes from the start of the text, in rising order.
pub(crate) struct Ends {
    positions: [u32; MAX_ENDS],
    len: usize,
    /// Whether the words have many characters beyond ASCII. It is only a hint.
    pub has_wide_chars: bool,
}

impl Default for Ends {
    fn default() -> Self {
        Self { positions: [0; MAX_ENDS], len: 0, has_wide_chars: false }
    }
}

impl Ends {
    pub fn as_slice(&self) -> &[u32] {
        &self.positions[..self.len]
    }

    #[inline(always)]
    pub(super) fn clear(&mut self) {
        self.len = 0;
        self.has_wide_chars = false;
    }

    /// Whether the scan should go on to another window.
    #[inline(always)]
    pub(super) fn wants_more(&self) -> bool {
        self.len < ENOUGH_ENDS
    }

    #[inline(always)]
    pub(super) fn push(&mut self, position: usize) {
        debug_assert!(self.as_slice().last().is_none_or(|&last| (last as usize) < position));
        self.positions[self.len] = position as u32;
        self.len += 1;
    }

    /// Pushes `window_start` plus the index of each set bit.
    ///
    /// A loop over the bits would end at a place that the processor cannot predict. So whole groups are stored, needed or
    /// not, and only the real positions are counted. Two groups are enough for most windows.
    #[inline(always)]
    pub(super) fn push_bits(&mut self, window_start: usize, mut bits: u64) {
        debug_assert!(self.wants_more());
        let count = bits.count_ones() as usize;
        let (groups, _) = self.positions[self.len..][..WINDOW].as_chunks_mut::<GROUP>();
        fill_group(&mut groups[0], window_start, &mut bits);
        fill_group(&mut groups[1], window_start, &mut bits);
        for group in &mut groups[2..] {
            if bits == 0 {
                break;
            }
            fill_group(group, window_start, &mut bits);
        }
        self.len += count;
    }
}

/// Moves the lowest set bits out of `bits` and into `group`, as positions. If they run out, the rest has no meaning.
#[inline(always)]
fn fill_group(group: &mut [u32; GROUP], window_start: usize, bits: &mut u64) {
    for position in group {
        *position = window_start as u32 + bits.trailing_zeros();
        *bits &= bits.wrapping_sub(1);
    }
}
