//! A double-array trie from byte strings to ids, eight bytes to a node.
//!
//! All nodes lie in one array of *cells*. Each node has a *base*, and is *labelled* with the byte that leads to it. The
//! child of a node for the byte `b` is at `base ^ b`, and is really its child if it is labelled `b`. That test is enough
//! because no two nodes share a base, and free cells are labelled so that they point at a base nobody has.
//!
//! The XOR changes only the lowest eight bits, so all the children of a node lie in one *block* of 256 cells.

use crate::arch::prefetch;
use crate::runtime::memory;
use crate::spec::vocab::ID_LIMIT;

const BLOCK_CELLS: usize = 256;
/// How many of the newest blocks are searched for room. More packs tighter and builds slower.
const OPEN_BLOCKS: usize = 8;
/// The cell of the root.
const ROOT: usize = 0;

/// A position in the trie.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Node {
    /// It is 0 for a leaf.
    base: u32,
    /// The id is above the label's eight bits. It is [`ID_LIMIT`] if no key ends here.
    id_and_label: u32,
}

impl Node {
    /// A leaf at which no key ends.
    fn blank(label: u8) -> Self {
        Self { base: 0, id_and_label: (ID_LIMIT << u8::BITS) | u32::from(label) }
    }

    /// The id of the key that ends here.
    #[inline]
    pub fn id(self) -> Option<u32> {
        let id = self.id_or_limit();
        (id != ID_LIMIT).then_some(id)
    }

    /// The id of the key that ends here, or else [`ID_LIMIT`]. It is for loops that must not branch.
    #[inline(always)]
    pub fn id_or_limit(self) -> u32 {
        self.id_and_label >> u8::BITS
    }

    #[inline(always)]
    pub fn has_children(self) -> bool {
        self.base != 0
    }

    /// Where its children are.
    pub(super) fn base(self) -> u32 {
        self.base
    }

    #[inline(always)]
    pub(super) fn label(self) -> u8 {
        self.id_and_label as u8
    }

    fn set_id(&mut self, id: u32) {
        self.id_and_label = (id << u8::BITS) | u32::from(self.label());
    }

    /// The only cell that can hold the child for `byte`.
    #[inline(always)]
    fn child_cell(self, byte: u8) -> usize {
        self.base as usize ^ usize::from(byte)
    }
}

/// Byte strings with ids below 2^24.
pub struct Trie {
    cells: Vec<Node>,
}

impl Trie {
    /// Builds a trie from keys and their ids. Of equal keys the first wins. Empty keys are left out.
    pub fn new<'a>(keys: impl IntoIterator<Item = (&'a [u8], u32)>) -> Self {
        Self::from_entries(keys.into_iter().map(|(key, id)| Entry { key, id }).collect())
    }

    fn from_entries(mut entries: Vec<Entry>) -> Self {
        entries.retain(|entry| !entry.key.is_empty());
        // The sort is stable, so the first of equal keys is the one that is kept.
        entries.sort_by_key(|entry| entry.key);
        entries.dedup_by_key(|entry| entry.key);
        let mut builder = Builder::new();
        builder.add_all(&entries);
        Self { cells: memory::copied(&builder.cells) }
    }

    /// The length and id of the longest key that `text` starts with.
    #[inline]
    pub fn longest_prefix(&self, text: &[u8]) -> Option<(usize, u32)> {
        self.longest(self.root(), text)
    }

    pub(crate) fn root(&self) -> Node {
        self.cells[ROOT]
    }

    /// All the cells, of which the root's is the first.
    pub(super) fn cells(&self) -> &[Node] {
        &self.cells
    }

    /// Lists the children of every node, which the cells alone tell only by trying each byte.
    pub(super) fn families(&self) -> Families<'_> {
        let mut first_child = vec![Families::NONE; self.cells.len()];
        let mut next_sibling = vec![Families::NONE; self.cells.len()];
        // The first block has only the root. A free cell is listed under a base that no node has.
        for (cell, node) in self.cells.iter().enumerate().skip(BLOCK_CELLS) {
            let base = cell ^ usize::from(node.label());
            next_sibling[cell] = std::mem::replace(&mut first_child[base], cell as u32);
        }
        Families { cells: &self.cells, first_child, next_sibling }
    }

    /// The cell where the child for `byte` would be, and whether it is that child. It is for loops that must not branch.
    #[inline(always)]
    pub(crate) fn peek(&self, node: Node, byte: u8) -> (Node, bool) {
        let child = self.cells[node.child_cell(byte)];
        (child, child.label() == byte)
    }

    /// Starts loading the cell that a step with this byte will read.
    #[inline(always)]
    pub(crate) fn prefetch(&self, node: Node, byte: u8) {
        prefetch(self.cells.as_ptr().wrapping_add(node.child_cell(byte)));
    }

    /// The child of `node` for `byte`.
    #[inline]
    pub(crate) fn step(&self, node: Node, byte: u8) -> Option<Node> {
        let (child, is_child) = self.peek(node, byte);
        is_child.then_some(child)
    }

    /// The length and id of the longest key below `node` that `text` starts with.
    #[inline]
    pub(crate) fn longest(&self, mut node: Node, text: &[u8]) -> Option<(usize, u32)> {
        let mut best_len = 0;
        let mut best_id = 0;
        for (at, &byte) in text.iter().enumerate() {
            let Some(child) = self.step(node, byte) else { break };
            node = child;
            if let Some(id) = node.id() {
                best_len = at + 1;
                best_id = id;
            }
        }
        (best_len > 0).then_some((best_len, best_id))
    }
}

/// The children of each node, as linked lists of cells.
pub(super) struct Families<'a> {
    cells: &'a [Node],
    /// It is indexed by the parent's base.
    first_child: Vec<u32>,
    next_sibling: Vec<u32>,
}

impl Families<'_> {
    /// It ends a list. The root is nobody's child.
    const NONE: u32 = ROOT as u32;

    /// The cells of the children of the node in the cell `parent`.
    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let listed = |cell: u32| (cell != Self::NONE).then_some(cell as usize);
        let first = listed(self.first_child[self.cells[parent].base as usize]);
        std::iter::successors(first, move |&cell| listed(self.next_sibling[cell]))
    }
}

struct Entry<'a> {
    key: &'a [u8],
    id: u32,
}

/// A node that has its cell, but not yet its id or its children.
struct Pending<'a> {
    cell: usize,
    /// How many bytes lead to it.
    depth: usize,
    /// The entries whose keys start with those bytes.
    entries: &'a [Entry<'a>],
}

struct Builder {
    cells: Vec<Node>,
    blocks: Vec<Block>,
}

impl Builder {
    fn new() -> Self {
        // The first block holds only the root. Leaves have the base 0, so no cell here may have its own index as its label.
        let cells = (0..=u8::MAX).map(|index| Node::blank(index ^ 1)).collect();
        Self { cells, blocks: vec![Block::FULL] }
    }

    /// Adds the nodes depth first. The keys must be sorted and distinct.
    fn add_all(&mut self, entries: &[Entry]) {
        let mut pending = vec![Pending { cell: ROOT, depth: 0, entries }];
        let mut labels = Vec::new();
        while let Some(Pending { cell, depth, mut entries }) = pending.pop() {
            // A key that ends at this node sorts before those that go on.
            if let [first, longer @ ..] = entries
                && first.key.len() == depth
            {
                self.cells[cell].set_id(first.id);
                entries = longer;
            }
            if entries.is_empty() {
                continue;
            }
            let children = entries.chunk_by(|a, b| a.key[depth] == b.key[depth]);
            let label_of = |child: &[Entry]| child[0].key[depth];
            labels.clear();
            labels.extend(children.clone().map(label_of));
            self.cells[cell].base = self.place_children(&labels);
            for child in children.rev() {
                let child_cell = self.cells[cell].child_cell(label_of(child));
                pending.push(Pending { cell: child_cell, depth: depth + 1, entries: child });
            }
        }
    }

    /// Claims a cell for each label and returns their base.
    fn place_children(&mut self, labels: &[u8]) -> u32 {
        let (block, base) = self.find_room(labels);
        let block_start = block * BLOCK_CELLS;
        self.blocks[block].free_bases.remove(base);
        for &label in labels {
            self.blocks[block].free_cells.remove(base ^ label);
            self.cells[block_start + usize::from(base ^ label)] = Node::blank(label);
        }
        (block_start + usize::from(base)) as u32
    }

    /// A block, and a base within it, with free cells for all the labels. It adds a block if no open one has room.
    fn find_room(&mut self, labels: &[u8]) -> (usize, u8) {
        let first_open = self.blocks.len().saturating_sub(OPEN_BLOCKS);
        for (index, block) in self.blocks.iter().enumerate().skip(first_open) {
            if let Some(base) = block.base_for(labels) {
                return (index, base);
            }
        }
        self.blocks.push(Block::EMPTY);
        self.cells.extend((0..=u8::MAX).map(Node::blank));
        (self.blocks.len() - 1, Block::FIRST_BASE)
    }
}

/// Which cells and bases of one block are still free.
struct Block {
    free_cells: ByteSet,
    free_bases: ByteSet,
}

impl Block {
    /// A free cell is labelled with its own index, and so points at the base 0 of its block. No node may have that one.
    const FIRST_BASE: u8 = 1;
    const FULL: Self = Self { free_cells: ByteSet::NONE, free_bases: ByteSet::NONE };
    const EMPTY: Self = {
        let mut free_bases = ByteSet::ALL;
        free_bases.remove(0);
        Self { free_cells: ByteSet::ALL, free_bases }
    };

    /// A free base at which all the labels have free cells. Each free cell is tried as that of the first label.
    fn base_for(&self, labels: &[u8]) -> Option<u8> {
        for (word, &bits) in self.free_cells.words.iter().enumerate() {
            let mut free = bits;
            while free != 0 {
                let cell = (word as u32 * u64::BITS + free.trailing_zeros()) as u8;
                let base = cell ^ labels[0];
                if self.free_bases.has(base) && labels[1..].iter().all(|label| self.free_cells.has(base ^ label)) {
                    return Some(base);
                }
                free &= free - 1;
            }
        }
        None
    }
}

/// A set of bytes, with a bit for each.
struct ByteSet {
    words: [u64; 4],
}

impl ByteSet {
    const NONE: Self = Self { words: [0; 4] };
    const ALL: Self = Self { words: [u64::MAX; 4] };

    fn has(&self, byte: u8) -> bool {
        self.words[byte as usize / 64] & (1 << (byte % 64)) != 0
    }

    const fn remove(&mut self, byte: u8) {
        self.words[byte as usize / 64] &= !(1 << (byte % 64));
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
