//! The 16-byte keys of the cache.
//!
//! ```text
//! short   the text, filled up to 15 bytes with 0xFF                 | tag
//! long    a hash of the text (8 bytes) | FF 00 | length (2) | FF FF FF | tag
//! ```
//!
//! UTF-8 never has the byte 0xFF. So the filling of a short key tells its length, and a long key, which has another byte
//! after a 0xFF, equals no short one. The tag holds the [`Kind`] and whether the snippet continues a word. It is never 0,
//! so a blank slot matches nothing.

use crate::arch::{Cpu, Instructions, Quad};

const KEY_BYTES: usize = 16;
/// The most bytes in a snippet whose text fits in a key.
pub(crate) const SHORT_SNIPPET: usize = KEY_BYTES - 1;
/// One more than the largest [`Kind`].
const KINDS: usize = 16;

/// Keeps apart the results of different requests and plans. It is from 1 to 15.
#[derive(Clone, Copy)]
pub(crate) struct Kind(pub u8);

impl Kind {
    /// What makes the keys of this kind.
    #[inline]
    pub(super) fn masks(self) -> &'static KindMasks {
        static ALL: [KindMasks; KINDS] = {
            let mut all = [KindMasks::new(0); KINDS];
            let mut kind = 1;
            while kind < KINDS {
                all[kind] = KindMasks::new(kind as u8);
                kind += 1;
            }
            all
        };
        debug_assert!(self.0 > 0);
        &ALL[usize::from(self.0)]
    }
}

/// The masks for the two tags of one kind.
#[derive(Clone, Copy)]
pub(super) struct KindMasks {
    /// It is indexed by whether the snippet continues a word, so that choosing needs no branch.
    by_continues: [TagMasks; 2],
}

impl KindMasks {
    const fn new(kind: u8) -> Self {
        Self { by_continues: [TagMasks::new(kind << 1), TagMasks::new((kind << 1) | 1)] }
    }

    #[inline(always)]
    pub fn get(&self, continues: bool) -> &TagMasks {
        &self.by_continues[usize::from(continues)]
    }
}

/// The masks for one tag.
#[derive(Clone, Copy)]
pub(super) struct TagMasks {
    /// For each length, the filling and the tag. The last stands for all the lengths that do not fit. It gives a key of
    /// all ones, which no slot has.
    by_len: [Quad; KEY_BYTES + 1],
}

const TAG_SHIFT: usize = 8 * SHORT_SNIPPET;
/// The bits of a key that come before its tag.
const BEFORE_TAG: u128 = (1 << TAG_SHIFT) - 1;

const fn quad(bits: u128) -> Quad {
    [bits as u32, (bits >> 32) as u32, (bits >> 64) as u32, (bits >> 96) as u32]
}

impl TagMasks {
    const fn new(tag: u8) -> Self {
        let mut by_len = [quad(u128::MAX); KEY_BYTES + 1];
        let mut len = 0;
        while len <= SHORT_SNIPPET {
            let text = (1u128 << (8 * len)) - 1;
            let filling = BEFORE_TAG & !text;
            by_len[len] = quad(filling | ((tag as u128) << TAG_SHIFT));
            len += 1;
        }
        Self { by_len }
    }

    /// The key of the snippet of `len` bytes at `start`. If it is not short, the result is a key that no slot has.
    #[inline(always)]
    pub fn short_key(&self, cpu: Cpu, text: &[u8], start: usize, len: usize) -> Quad {
        // The filling has all its bits set, so it covers whatever follows the snippet. Only the tag needs clearing.
        let keep = const { quad(BEFORE_TAG) };
        let set = self.by_len[len.min(KEY_BYTES)];
        match text.get(start..start + KEY_BYTES).and_then(<[u8]>::first_chunk) {
            Some(bytes) => cpu.masked(bytes, keep, set),
            None => cpu.masked(&padded(&text[start..]), keep, set),
        }
    }

    /// The key of a long snippet of `len` bytes.
    #[inline(always)]
    pub fn long_key(&self, text_hash: u64, len: usize) -> Quad {
        debug_assert!(len > SHORT_SNIPPET && len <= usize::from(u16::MAX));
        let marked_len = ((len as u32) << 16) | 0x00FF;
        let [.., filling_and_tag] = self.by_len[0];
        [text_hash as u32, (text_hash >> 32) as u32, marked_len, filling_and_tag]
    }
}

/// Whether this is what [`TagMasks::short_key`] gives for a snippet that is not short.
#[inline(always)]
pub(super) fn is_too_long(key: &Quad) -> bool {
    let [.., filling_and_tag] = *key;
    filling_and_tag == u32::MAX
}

/// The last few bytes of a text, filled up so that a whole key can be read.
#[cold]
fn padded(rest: &[u8]) -> [u8; KEY_BYTES] {
    let mut bytes = [0; KEY_BYTES];
    bytes[..rest.len()].copy_from_slice(rest);
    bytes
}
