//! SentencePiece's precompiled character map, applied as `tokenizers` applies it.
//!
//! The data is a length, a darts-clone trie and a pool of replacements that each end in NUL. It comes from a file, so
//! every look-up is checked. Unlike SentencePiece, `tokenizers` goes by grapheme clusters: the shortest key that a
//! short cluster starts with replaces all of it, and other clusters are mapped character by character.

use std::ops::{Range, RangeInclusive};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use unicode_segmentation::UnicodeSegmentation;

use crate::text::edit::Editor;
use crate::{Result, bad_tokenizer};

/// Clusters of this many bytes or more are never looked up whole.
const LONG_CLUSTER: usize = 6;
/// The stretches of Unicode that have prepended signs, which join the cluster after them.
const PREPENDING_BLOCKS: [RangeInclusive<char>; 2] = ['\u{600}'..='\u{DFF}', '\u{11000}'..='\u{11FFF}'];

pub(crate) struct CharsMap {
    units: Vec<u32>,
    replacements: String,
}

fn offset(unit: u32) -> usize {
    (unit as usize >> 10) << if unit & 1 << 9 == 0 { 0 } else { 8 }
}

impl CharsMap {
    pub(super) fn new(base64: &str) -> Result<Self> {
        let damaged = |why: &str| {
            bad_tokenizer!("Precompiled: `precompiled_charsmap` is damaged ({why}); download the file again")
        };
        let bytes = STANDARD_PAD_INDIFFERENT.decode(base64).map_err(|_| damaged("not base64"))?;
        let (len, rest) = bytes.split_first_chunk().ok_or_else(|| damaged("too short"))?;
        let (trie, pool) =
            rest.split_at_checked(u32::from_le_bytes(*len) as usize & !3).ok_or_else(|| damaged("cut short"))?;
        let units: Vec<u32> = trie.as_chunks().0.iter().map(|unit| u32::from_le_bytes(*unit)).collect();
        let replacements = String::from_utf8(pool.to_vec()).map_err(|_| damaged("its text is not UTF-8"))?;
        let is_stray_value = |&unit: &u32| unit >> 31 == 1 && !replacements.is_char_boundary((unit << 1 >> 1) as usize);
        if units.first().is_none_or(|&root| offset(root) >= units.len()) || units.iter().any(is_stray_value) {
            return Err(damaged("it points outside itself"));
        }
        Ok(Self { units, replacements })
    }

    /// Follows `key`. Gives the cell of the first value on the way, or else whether longer keys start with `key`.
    #[inline]
    fn walk(&self, key: &[u8]) -> Result<usize, bool> {
        let mut cell = offset(self.units[0]);
        for &byte in key {
            cell ^= usize::from(byte);
            let unit = *self
                .units
                .get(cell)
                .filter(|&&unit| byte != 0 && unit & (1 << 31 | 0xFF) == u32::from(byte))
                .ok_or(false)?;
            cell ^= offset(unit);
            if unit & 1 << 8 != 0 {
                return Ok(cell);
            }
        }
        Err(true)
    }

    /// The replacement for the shortest key that `text` starts with.
    fn get(&self, text: &str) -> Option<&str> {
        let start = self.units.get(self.walk(text.as_bytes()).ok()?)? << 1 >> 1;
        self.replacements.get(start as usize..)?.split('\0').next()
    }

    /// Whether the map treats the text on each side of a cut before a space as it would treat it alone. A space joins
    /// the cluster before it only after a prepended sign, which is harmless if no key starts with either.
    pub fn ignores_spaces(&self) -> bool {
        let prepends = |c: &char| format!("{c} ").graphemes(true).count() == 1;
        let signs = PREPENDING_BLOCKS.into_iter().flatten();
        let is_unmapped = |c: &char| self.walk(c.encode_utf8(&mut [0; 4]).as_bytes()) == Err(false);
        is_unmapped(&' ') && !signs.filter(|c| !is_unmapped(c)).any(|c| prepends(&c))
    }

    /// Whether a key starts at this byte. If none does anywhere, the map leaves the text alone.
    #[inline]
    pub fn starts_key(&self, text: &str, at: usize) -> bool {
        self.walk(&text.as_bytes()[at..text.len().min(at + LONG_CLUSTER - 1)]).is_ok()
    }

    pub(super) fn apply(&self, editor: &mut Editor) {
        let text = editor.input.text;
        let mut done = 0;
        // Finding clusters is slow, so it is done only around the places where a key starts.
        while let Some(key) = (done..text.len()).find(|&at| text.is_char_boundary(at) && self.starts_key(text, at)) {
            let start =
                done + text[done..key].char_indices().rfind(|&(_, c)| starts_cluster(c)).map_or(0, |(at, _)| at);
            let start = if text[..start].ends_with(may_prepend) { done } else { start };
            for (at, cluster) in text[start..].grapheme_indices(true).map(|(at, cluster)| (start + at, cluster)) {
                self.map_cluster(editor, at, cluster);
                done = at + cluster.len();
                if done > key {
                    break;
                }
            }
        }
    }

    fn map_cluster(&self, editor: &mut Editor, at: usize, cluster: &str) {
        if let Some(new) = self.get(cluster).filter(|_| cluster.len() < LONG_CLUSTER) {
            return replace(editor, at..at + cluster.len(), new);
        }
        for (offset, c) in cluster.char_indices() {
            if let Some(new) = self.get(&cluster[offset..offset + c.len_utf8()]) {
                replace(editor, at + offset..at + offset + c.len_utf8(), new);
            }
        }
    }
}

/// Characters that begin a cluster, unless a prepended sign stands before them. The list need not be complete.
fn starts_cluster(c: char) -> bool {
    matches!(c, ' '..='~' | '\u{C0}'..='\u{2FF}' | '\u{400}'..='\u{47F}' | '\u{3041}'..='\u{3096}' | '\u{4E00}'..='\u{9FFF}')
}

fn may_prepend(c: char) -> bool {
    PREPENDING_BLOCKS.iter().any(|block| block.contains(&c))
}

fn replace(editor: &mut Editor, old: Range<usize>, new: &str) {
    let input = editor.input;
    let opens_text = editor.is_blank_before(old.start);
    if new.is_empty() || input.char_at(old.start) == old {
        editor.replace(old.clone(), new);
    } else {
        // `tokenizers` pairs the new characters with the old ones in order.
        let mut stand_in = input.char_at(old.start);
        editor.take(old.clone());
        for c in new.chars() {
            editor.write(c.encode_utf8(&mut [0; 4]), old.clone(), stand_in.clone());
            stand_in = if stand_in.end < old.end { input.char_at(stand_in.end) } else { stand_in };
        }
    }
    // `tokenizers` overlooks a deletion at the very start, and takes the next character to be the first.
    if opens_text && new.is_empty() {
        editor.extend_zero_to(input.char_at(old.end).end);
    }
}
