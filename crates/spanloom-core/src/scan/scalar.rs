//! The rule for cuts, one byte at a time. Positions are in bytes.

use super::Cuts;

impl Cuts {
    /// The first cut at or after `from`, which must not be 0, or else the end of the text.
    pub fn next(self, text: &str, from: usize) -> usize {
        debug_assert!(from > 0);
        let bytes = text.as_bytes();
        (from..bytes.len()).find(|&at| self.cuts_before(bytes, at)).unwrap_or(bytes.len())
    }

    #[inline]
    fn cuts_before(self, bytes: &[u8], at: usize) -> bool {
        let previous = bytes[at - 1];
        if previous <= b' ' {
            return false;
        }
        match bytes[at] {
            b' ' => true,
            b'\n' => self.newlines,
            // In UTF-8 the common ideographs run from `E4 B8 80` to `E9 BF BF`.
            0xE4 => self.ideographs && bytes[at + 1] >= 0xB8,
            0xE5..=0xE9 => self.ideographs,
            byte if byte.is_ascii_alphanumeric() => self.punctuation && previous.is_ascii_punctuation(),
            byte => self.punctuation && byte.is_ascii_punctuation(),
        }
    }
}
