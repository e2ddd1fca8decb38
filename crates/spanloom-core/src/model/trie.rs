//! A double-array trie from byte strings to ids, eight bytes to a node.
//!
//! The child of a node for the byte `b` is at `base ^ b`, and is really its child if it is labelled `b`. That test is
//! enough because no two nodes share a base, and free cells are labelled so that they point at a base nobody has.

use crate::runtime::memory;
use crate::spec::vocab::ID_LIMIT;

const BLOCK: usize = 256;
/// How many of the newest blocks are searched for room. More packs tighter and builds slower.
const OPEN_BLOCKS: usize = 8;

/// A position in the trie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node {
    base: u32,
    /// The id above the label's eight bits.
    id_and_label: u32,
}

impl Node {
    fn blank(label: u8) -> Self {
        Self { base: 0, id_and_label: ID_LIMIT << 8 | u32::from(label) }
    }

    /// The id of the key that ends here.
    #[inline]
    pub fn id(self) -> Option<u32> {
        Some(self.id_or_limit()).filter(|&id| id != ID_LIMIT)
    }

    /// The same without a branch: [`ID_LIMIT`] if no key ends here.
    #[inline(always)]
    pub fn id_or_limit(self) -> u32 {
        self.id_and_label >> 8
    }

    #[inline(always)]
    pub fn has_children(self) -> bool {
        self.base != 0
    }
}

/// Byte strings with ids below 2^24.
pub struct Trie {
    cells: Vec<Node>,
}

impl Trie {
    /// Of equal keys the first wins. Empty keys are left out.
    pub fn new<'a>(keys: impl IntoIterator<Item = (&'a [u8], u32)>) -> Self {
        let mut keys: Vec<_> = keys.into_iter().filter(|(key, _)| !key.is_empty()).collect();
        keys.sort_by(|a, b| a.0.cmp(b.0));
        keys.dedup_by_key(|entry| entry.0);

        // Leaves have the base 0, so no label in the first block may match it. Its first cell is the root.
        let mut builder = Builder { cells: (0..=255).map(|i| Node::blank(i ^ 1)).collect(), blocks: vec![Block::FULL] };
        let (mut pending, mut labels) = (vec![(0, 0, &keys[..])], Vec::new());
        while let Some((cell, depth, mut below)) = pending.pop() {
            if let Some(((_, id), longer)) = below.split_first().filter(|(first, _)| first.0.len() == depth) {
                builder.cells[cell].id_and_label = id << 8 | (builder.cells[cell].id_and_label & 0xFF);
                below = longer;
            }
            let children = below.chunk_by(|a, b| a.0[depth] == b.0[depth]);
            labels.clear();
            labels.extend(children.clone().map(|child| child[0].0[depth]));
            if !labels.is_empty() {
                let base = builder.place(&labels);
                builder.cells[cell].base = base as u32;
                pending.extend(children.rev().map(|child| (base ^ usize::from(child[0].0[depth]), depth + 1, child)));
            }
        }
        Self { cells: memory::copied(&builder.cells) }
    }

    /// The length and id of the longest key that `text` starts with.
    #[inline]
    pub fn longest_prefix(&self, text: &[u8]) -> Option<(usize, u32)> {
        self.longest(self.root(), text)
    }

    pub(crate) fn root(&self) -> Node {
        self.cells[0]
    }

    /// The cell where the child for `byte` would be, and whether it is that child.
    #[inline(always)]
    pub(crate) fn peek(&self, node: Node, byte: u8) -> (Node, bool) {
        let child = self.cells[node.base as usize ^ usize::from(byte)];
        (child, child.id_and_label as u8 == byte)
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, node: Node, byte: u8) {
        memory::prefetch(self.cells.as_ptr().wrapping_add(node.base as usize ^ usize::from(byte)));
    }

    #[inline]
    pub(crate) fn step(&self, node: Node, byte: u8) -> Option<Node> {
        let (child, is_child) = self.peek(node, byte);
        is_child.then_some(child)
    }

    /// The length and id of the longest key below `node` that `text` starts with.
    #[inline]
    pub(crate) fn longest(&self, mut node: Node, text: &[u8]) -> Option<(usize, u32)> {
        let mut best = (0, 0);
        for (at, &byte) in text.iter().enumerate() {
            let Some(child) = self.step(node, byte) else { break };
            node = child;
            best = node.id().map_or(best, |id| (at + 1, id));
        }
        (best.0 > 0).then_some(best)
    }
}

/// Which cells and bases of one block are still free.
#[derive(Clone, Copy)]
struct Block {
    cells: [u64; 4],
    bases: [u64; 4],
}

impl Block {
    const FULL: Self = Self { cells: [0; 4], bases: [0; 4] };
    /// The base 0 of each block is what its free cells point at.
    const EMPTY: Self = Self { cells: [!0; 4], bases: [!1, !0, !0, !0] };

    fn room_for(&self, labels: &[u8]) -> Option<u8> {
        let has = |set: &[u64; 4], at: u8| set[usize::from(at >> 6)] >> (at & 63) & 1 != 0;
        (0..4).find_map(|word: u8| {
            let mut free = self.cells[usize::from(word)];
            while free != 0 {
                let base = (word << 6 | free.trailing_zeros() as u8) ^ labels[0];
                if has(&self.bases, base) && labels[1..].iter().all(|label| has(&self.cells, base ^ label)) {
                    return Some(base);
                }
                free &= free - 1;
            }
            None
        })
    }
}

struct Builder {
    cells: Vec<Node>,
    blocks: Vec<Block>,
}

impl Builder {
    /// Claims a cell for each label and returns their base.
    fn place(&mut self, labels: &[u8]) -> usize {
        let mut open = self.blocks.len().saturating_sub(OPEN_BLOCKS)..self.blocks.len();
        let (block, base) = open.find_map(|at| Some((at, self.blocks[at].room_for(labels)?))).unwrap_or_else(|| {
            self.blocks.push(Block::EMPTY);
            self.cells.extend((0..=255).map(Node::blank));
            (self.blocks.len() - 1, 1)
        });
        let claim = |set: &mut [u64; 4], at: u8| set[usize::from(at >> 6)] &= !(1 << (at & 63));
        claim(&mut self.blocks[block].bases, base);
        for &label in labels {
            claim(&mut self.blocks[block].cells, base ^ label);
            self.cells[block * BLOCK + usize::from(base ^ label)] = Node::blank(label);
        }
        block * BLOCK + usize::from(base)
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!(200))]

        #[test]
        fn finds_what_a_scan_of_the_keys_finds(
            keys in vec(vec(prop_oneof![0..3u8, any::<u8>()], 0..5), 0..400),
            texts in vec(vec(prop_oneof![0..3u8, any::<u8>()], 0..6), 50),
        ) {
            let trie = Trie::new(keys.iter().map(Vec::as_slice).zip(0..));
            for text in texts.iter().chain(&keys) {
                let fitting = keys.iter().zip(0..).filter(|(key, _)| !key.is_empty() && text.starts_with(key));
                let longest = fitting.map(|(key, id)| (key.len(), id)).min_by_key(|&(len, id)| (usize::MAX - len, id));
                prop_assert_eq!(trie.longest(trie.root(), text), longest);
            }
        }
    }
}
