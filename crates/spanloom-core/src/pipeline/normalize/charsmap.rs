//! SentencePiece's precompiled character map, and how `tokenizers` applies it.
//!
//! The data is a length, a darts-clone trie of that many bytes, and a pool of replacements that each end in NUL. It
//! comes from a file, so every look-up is checked.
//!
//! SentencePiece takes the longest key at each position, but `tokenizers` goes by grapheme clusters. The *shortest* key
//! that a short cluster starts with replaces *all* of it, so "Ａ" and U+0301 give "A" and lose the accent. Other
//! clusters are mapped character by character.

use std::collections::HashSet;
use std::ops::{Range, RangeInclusive};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use unicode_segmentation::UnicodeSegmentation;

use crate::pipeline::hf_offsets::{self, StandIns};
use crate::text::edit::Editor;
use crate::{Error, Result, bad_tokenizer};

/// Clusters of this many bytes or more are never looked up whole.
const LONG_CLUSTER: usize = 6;
/// No key is longer than this many bytes. Without a limit, a damaged trie with a cycle could take quadratic time.
const MAX_KEY_LEN: usize = 1024;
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

/// A place in the trie.
#[derive(Clone, Copy)]
struct Node {
    base: usize,
    ends_key: bool,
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
        let mut node = self.root();
        for &byte in bytes {
            let Some(child) = self.child(node, byte) else { return Walk::NoKey };
            node = child;
            if node.ends_key {
                return Walk::Key { value_cell: node.base };
            }
        }
        Walk::Unfinished
    }

    fn root(&self) -> Node {
        Node { base: self.cells[0].offset(), ends_key: false }
    }

    #[inline]
    fn child(&self, parent: Node, byte: u8) -> Option<Node> {
        let index = parent.base ^ usize::from(byte);
        // No key has a NUL, but an unused cell would look like the node for one.
        let cell = self.cells.get(index).filter(|cell| byte != 0 && cell.is_node_for(byte))?;
        Some(Node { base: index ^ cell.offset(), ends_key: cell.has_value() })
    }

    fn replacement(&self, value_cell: usize) -> Option<&str> {
        let start = self.cells.get(value_cell)?.value();
        self.replacements.get(start..)?.split('\0').next()
    }

    /// The length of the longest key that `text` starts with, and its replacement.
    #[inline]
    pub fn longest(&self, text: &str) -> Option<(usize, &str)> {
        let mut node = self.root();
        let mut longest = None;
        for (len, byte) in (1..=MAX_KEY_LEN).zip(text.bytes()) {
            let Some(child) = self.child(node, byte) else { break };
            node = child;
            if node.ends_key && text.is_char_boundary(len) {
                longest = Some((len, node.base));
            }
        }
        let (len, value_cell) = longest?;
        Some((len, self.replacement(value_cell)?))
    }

    /// Visits each edge below `start` whose byte is at most `last_byte`, with the node that it leads to.
    fn visit_below(&self, start: Node, last_byte: u8, seen: &mut HashSet<usize>, mut visit: impl FnMut(u8, Node)) {
        // Keys with the same ending share their nodes, so each base is expanded only once.
        let mut pending = vec![start];
        while let Some(parent) = pending.pop() {
            if !seen.insert(parent.base) {
                continue;
            }
            for byte in 1..=last_byte {
                if let Some(child) = self.child(parent, byte) {
                    visit(byte, child);
                    pending.push(child);
                }
            }
        }
    }

    /// For each byte, whether some key of two or more bytes has it.
    pub fn bytes_of_longer_keys(&self) -> [bool; 256] {
        let mut is_used = [false; 256];
        let mut seen = HashSet::new();
        for first in 1..=u8::MAX {
            let Some(node) = self.child(self.root(), first) else { continue };
            is_used[usize::from(first)] |= (1..=u8::MAX).any(|byte| self.child(node, byte).is_some());
            self.visit_below(node, u8::MAX, &mut seen, |byte, _| is_used[usize::from(byte)] = true);
        }
        is_used
    }

    /// Whether some key that is all ASCII starts with this character.
    pub fn starts_ascii_key(&self, c: char) -> bool {
        let first = u8::try_from(c).ok().filter(u8::is_ascii);
        let Some(node) = first.and_then(|first| self.child(self.root(), first)) else { return false };
        let mut has_key = node.ends_key;
        self.visit_below(node, 0x7F, &mut HashSet::new(), |_, child| has_key |= child.ends_key);
        has_key
    }

    /// The replacement for the shortest key that `text` starts with.
    fn get(&self, text: &str) -> Option<&str> {
        let Walk::Key { value_cell } = self.walk(text.as_bytes()) else { return None };
        self.replacement(value_cell)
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
