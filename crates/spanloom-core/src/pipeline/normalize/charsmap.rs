//! SentencePiece's precompiled character map, applied as `tokenizers` applies it.
//!
//! The data is a length, a darts-clone trie of that many bytes, and a pool of replacements that each end in NUL. It
//! comes from a file, so every look-up is checked.
//!
//! SentencePiece takes the longest key at each position, but `tokenizers` goes by grapheme clusters. The *shortest* key
//! that a short cluster starts with replaces *all* of it, so "Ａ" and U+0301 give "A" and lose the accent. Other
//! clusters are mapped character by character.

use std::ops::{Range, RangeInclusive};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use unicode_segmentation::UnicodeSegmentation;

use crate::pipeline::hf_offsets::{self, StandIns};
use crate::text::edit::Editor;
use crate::{Error, Result, bad_tokenizer};

/// Clusters of this many bytes or more are never looked up whole.
const LONG_CLUSTER: usize = 6;
/// The stretches of Unicode that have prepended signs, which join the cluster after them.
const PREPENDING_BLOCKS: [RangeInclusive<char>; 2] = ['\u{600}'..='\u{DFF}', '\u{11000}'..='\u{11FFF}'];

pub(crate) struct CharsMap {
    /// The trie, with its root first. It is never empty.
    cells: Vec<Cell>,
    replacements: String,
}

/// One cell of a darts-clone trie, which is a node or a value.
///
/// The *base* of a node is its index XOR its offset. Its child for a byte is at the base XOR that byte, and its value, if
/// a key ends there, is at the base itself.
///
/// ```text
///         bit 31   30..10   9                 8           7..0
/// node    0        offset   offset is large   has value   the byte that leads here
/// value   1        where the replacement starts in the pool
/// ```
#[derive(Clone, Copy)]
struct Cell(u32);

impl Cell {
    const IS_VALUE: u32 = 1 << 31;
    const OFFSET_SHIFT: u32 = 10;
    /// A large offset is stored without its low 8 bits, which are 0.
    const HAS_LARGE_OFFSET: u32 = 1 << 9;
    const HAS_VALUE: u32 = 1 << 8;
    const LABEL: u32 = 0xFF;

    fn is_value(self) -> bool {
        self.0 & Self::IS_VALUE != 0
    }

    fn value(self) -> usize {
        (self.0 & !Self::IS_VALUE) as usize
    }

    /// Whether this is a node that `byte` leads to.
    fn is_node_for(self, byte: u8) -> bool {
        self.0 & (Self::IS_VALUE | Self::LABEL) == u32::from(byte)
    }

    fn has_value(self) -> bool {
        self.0 & Self::HAS_VALUE != 0
    }

    fn offset(self) -> usize {
        let stored = self.0 as usize >> Self::OFFSET_SHIFT;
        stored << if self.0 & Self::HAS_LARGE_OFFSET == 0 { 0 } else { 8 }
    }
}

/// What following some bytes through the trie finds.
#[derive(PartialEq, Eq)]
enum Walk {
    /// They start with a key. This cell has the value of the shortest.
    Key { value_cell: usize },
    /// They start with no key, but a longer key starts with them.
    Unfinished,
    /// They start with no key, whatever follows them.
    NoKey,
}

fn damaged(why: &str) -> Error {
    bad_tokenizer!("Precompiled: `precompiled_charsmap` is damaged ({why}); download the file again")
}

impl CharsMap {
    pub(super) fn new(base64: &str) -> Result<Self> {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(base64).map_err(|_| damaged("not base64"))?;
        let (trie_len, rest) = bytes.split_first_chunk().ok_or_else(|| damaged("too short"))?;
        let cell_count = u32::from_le_bytes(*trie_len) as usize / size_of::<Cell>();
        let (trie, pool) = rest.split_at_checked(cell_count * size_of::<Cell>()).ok_or_else(|| damaged("cut short"))?;
        let (cells, _) = trie.as_chunks();
        let cells: Vec<Cell> = cells.iter().map(|&bytes| Cell(u32::from_le_bytes(bytes))).collect();
        let replacements = String::from_utf8(pool.to_vec()).map_err(|_| damaged("its text is not UTF-8"))?;

        let has_root = cells.first().is_some_and(|root| root.offset() < cells.len());
        let is_stray_value = |cell: &Cell| cell.is_value() && !replacements.is_char_boundary(cell.value());
        if !has_root || cells.iter().any(is_stray_value) {
            return Err(damaged("it points outside itself"));
        }
        Ok(Self { cells, replacements })
    }

    #[inline]
    fn walk(&self, bytes: &[u8]) -> Walk {
        let mut base = self.cells[0].offset();
        for &byte in bytes {
            let child = base ^ usize::from(byte);
            // No key has a NUL, but an unused cell would look like the node for one.
            let Some(node) = self.cells.get(child).filter(|cell| byte != 0 && cell.is_node_for(byte)) else {
                return Walk::NoKey;
            };
            base = child ^ node.offset();
            if node.has_value() {
                return Walk::Key { value_cell: base };
            }
        }
        Walk::Unfinished
    }

    /// The replacement for the shortest key that `text` starts with.
    fn get(&self, text: &str) -> Option<&str> {
        let Walk::Key { value_cell } = self.walk(text.as_bytes()) else { return None };
        let start = self.cells.get(value_cell)?.value();
        self.replacements.get(start..)?.split('\0').next()
    }

    /// Whether the map treats the text on each side of a cut before a space as it would treat it alone.
    ///
    /// A space joins the cluster before it only after a prepended sign, which is harmless if no key starts with either.
    pub fn ignores_spaces(&self) -> bool {
        let begins_a_key = |c: char| self.walk(c.encode_utf8(&mut [0; 4]).as_bytes()) != Walk::NoKey;
        let joins_space = |c: char| format!("{c} ").graphemes(true).count() == 1;
        let mut signs = PREPENDING_BLOCKS.into_iter().flatten();
        !begins_a_key(' ') && !signs.any(|sign| begins_a_key(sign) && joins_space(sign))
    }

    /// Whether a key starts at this byte. If none does anywhere, the map leaves the text alone.
    #[inline]
    pub fn starts_key(&self, text: &str, at: usize) -> bool {
        let end = text.len().min(at + LONG_CLUSTER - 1);
        matches!(self.walk(&text.as_bytes()[at..end]), Walk::Key { .. })
    }

    pub(super) fn apply(&self, editor: &mut Editor) {
        let text = editor.input.text;
        let mut done = 0;
        // Finding clusters is slow, so it is done only around the places where a key starts.
        while let Some(key) = (done..text.len()).find(|&at| text.is_char_boundary(at) && self.starts_key(text, at)) {
            done = cluster_start_before(text, done, key);
            for cluster in text[done..].graphemes(true) {
                self.map_cluster(editor, done, cluster);
                done += cluster.len();
                if done > key {
                    break;
                }
            }
        }
    }

    /// Maps the cluster that starts at the byte `at`.
    fn map_cluster(&self, editor: &mut Editor, at: usize, cluster: &str) {
        if cluster.len() < LONG_CLUSTER
            && let Some(new) = self.get(cluster)
        {
            replace(editor, at..at + cluster.len(), new);
            return;
        }
        for (offset, c) in cluster.char_indices() {
            let end = offset + c.len_utf8();
            if let Some(new) = self.get(&cluster[offset..end]) {
                replace(editor, at + offset..at + end, new);
            }
        }
    }
}

/// A place shortly before `at` where a cluster certainly starts. If none is found, it is `known_start`, where one does.
fn cluster_start_before(text: &str, known_start: usize, at: usize) -> usize {
    let start = known_start + text[known_start..at].rfind(starts_cluster).unwrap_or(0);
    if text[..start].ends_with(may_prepend) { known_start } else { start }
}

/// Characters that begin a cluster, unless a prepended sign stands before them. The list need not be complete.
fn starts_cluster(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{C0}'..='\u{2FF}' | '\u{400}'..='\u{47F}' | '\u{3041}'..='\u{3096}' | '\u{4E00}'..='\u{9FFF}')
}

fn may_prepend(c: char) -> bool {
    PREPENDING_BLOCKS.iter().any(|block| block.contains(&c))
}

/// Replaces a character or a cluster.
fn replace(editor: &mut Editor, old: Range<usize>, new: &str) {
    if new.is_empty() {
        let opens_text = editor.is_blank_before(old.start);
        editor.delete(old.clone());
        if opens_text {
            hf_offsets::overlook_leading_deletion(editor, old);
        }
    } else if editor.input.char_at(old.start) == old {
        editor.replace(old, new);
    } else {
        // Unlike a Replace normalizer, this one pairs the new characters with the old ones in order.
        let mut stand_ins = StandIns::new(editor.input, old.start);
        editor.take(old.clone());
        for c in new.chars() {
            let stand_in = stand_ins.deal_one_before(old.end);
            editor.write(c.encode_utf8(&mut [0; 4]), old.clone(), stand_in);
        }
    }
}
