//! Finds all the tokens that end at each position of a word, by reading it once.
//!
//! This is Aho and Corasick's automaton, laid over the trie. Its state is the longest suffix of the text so far that is
//! the start of some token. Where a byte does not continue that, the state *falls back* to its own longest such suffix, and
//! tries the byte again.
//!
//! Each state names the longest token that ends there. The other tokens that end there are suffixes of that one, so they
//! are listed with it: "bra" has "ra" and "a".

use std::collections::VecDeque;

use crate::arch::prefetch;
use crate::model::trie::Trie;
use crate::runtime::memory;

/// The most bytes in a token whose length a [`Token`] can hold. No longer word may be read.
pub(super) const MAX_LEN: usize = u8::MAX as usize;
/// The tokens in an [`Ending`].
const LISTED: usize = 6;

/// A position in the automaton.
#[derive(Clone, Copy, Default)]
pub(super) struct State {
    cell: u32,
    /// Where its children are, as in the trie. It is the cell's own base, and is kept here to spare a wait for that.
    base: u32,
}

impl State {
    #[inline(always)]
    pub fn is_root(self) -> bool {
        self.cell == 0
    }
}

/// A node of the trie, in the same place as there. A leaf has the base and the fallback of the node that it would fall
/// back to, which spares that step.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
struct Cell {
    base: u32,
    /// The id of the longest token that ends here is above the label's eight bits.
    longest_and_label: u32,
    fallback: State,
}

/// What reading a byte in some state shows.
pub(super) struct Step {
    /// Whether the byte continues the state.
    pub is_taken: bool,
    /// The next state if it does.
    pub child: State,
    /// The id of the longest token that ends there, or [`Suffixes::no_token`].
    pub longest: u32,
    /// The state in which to try the byte again if it does not.
    pub fallback: State,
}

/// An id, above the eight bits of its token's length in bytes.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Token(u32);

impl Token {
    #[inline(always)]
    pub fn id(self) -> u32 {
        self.0 >> u8::BITS
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        usize::from(self.0 as u8)
    }
}

/// A token and those that it ends with.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
pub(super) struct Ending {
    /// The score of the token itself.
    pub score: f64,
    /// The longest is first. If there are too few, the shortest is repeated.
    pub tokens: [Token; LISTED],
}

impl Ending {
    #[inline(always)]
    pub fn shortest(&self) -> Token {
        self.tokens[LISTED - 1]
    }

    /// Whether the ending of [`Ending::shortest`] may list further tokens.
    #[inline(always)]
    pub fn may_go_on(&self) -> bool {
        self.tokens[LISTED - 1] != self.tokens[LISTED - 2]
    }
}

pub(super) struct Suffixes {
    cells: Vec<Cell>,
    /// There is one for each id.
    endings: Vec<Ending>,
}

impl Suffixes {
    /// `scores` has the score of each id in the trie.
    pub fn new(trie: &Trie, scores: &[f64]) -> Self {
        let no_token = scores.len() as u32;
        let root = State { cell: 0, base: trie.root().base() };
        let mut cells = Vec::new();
        memory::reserve(&mut cells, trie.cells().len());
        cells.extend(trie.cells().iter().map(|node| Cell {
            base: node.base(),
            longest_and_label: (no_token << u8::BITS) | u32::from(node.label()),
            fallback: root,
        }));
        let mut suffixes = Self { cells, endings: memory::filled(Ending::default(), scores.len()) };

        // A node is linked to shorter texts only, so the nodes are taken level by level.
        let families = trie.families();
        let mut parents = VecDeque::from([(0, 0)]);
        while let Some((parent, depth)) = parents.pop_front() {
            for child in families.children(parent) {
                suffixes.link(trie, scores, parent, child, depth + 1);
                if trie.cells()[child].has_children() {
                    parents.push_back((child, depth + 1));
                }
            }
        }
        suffixes
    }

    /// Completes the cell of a node that is `depth` bytes deep, and the ending of its token if it has one.
    fn link(&mut self, trie: &Trie, scores: &[f64], parent: usize, cell: usize, depth: usize) {
        let node = trie.cells()[cell];
        let fallback = if depth == 1 { self.root() } else { self.read(self.cells[parent].fallback, node.label()) };
        let shorter = self.cells[fallback.cell as usize];
        let mut longest = shorter.longest_and_label >> u8::BITS;
        if let Some(id) = node.id() {
            let mut tokens = [Token((id << u8::BITS) | depth.min(MAX_LEN) as u32); LISTED];
            if let Some(ending) = self.ending(longest) {
                tokens[1..].copy_from_slice(&ending.tokens[..LISTED - 1]);
            }
            self.endings[id as usize] = Ending { score: scores[id as usize], tokens };
            longest = id;
        }
        let longest_and_label = (longest << u8::BITS) | u32::from(node.label());
        self.cells[cell] = if node.has_children() {
            Cell { base: node.base(), longest_and_label, fallback }
        } else {
            Cell { longest_and_label, ..shorter }
        };
    }

    /// The state after one more byte.
    fn read(&self, mut state: State, byte: u8) -> State {
        loop {
            let step = self.step(state, byte);
            if step.is_taken {
                return step.child;
            }
            if state.is_root() {
                return state;
            }
            state = step.fallback;
        }
    }

    pub fn root(&self) -> State {
        State { cell: 0, base: self.cells[0].base }
    }

    /// An id that no token has.
    pub fn no_token(&self) -> u32 {
        self.endings.len() as u32
    }

    /// Tries a byte, without a branch.
    #[inline(always)]
    pub fn step(&self, state: State, byte: u8) -> Step {
        let cell = state.base ^ u32::from(byte);
        let child = &self.cells[cell as usize];
        Step {
            is_taken: child.longest_and_label as u8 == byte,
            child: State { cell, base: child.base },
            longest: child.longest_and_label >> u8::BITS,
            fallback: self.cells[state.cell as usize].fallback,
        }
    }

    /// Starts loading the cells that [`Suffixes::step`] will read.
    #[inline(always)]
    pub fn prefetch_step(&self, state: State, byte: u8) {
        prefetch(self.cells.as_ptr().wrapping_add((state.base ^ u32::from(byte)) as usize));
        prefetch(self.cells.as_ptr().wrapping_add(state.cell as usize));
    }

    /// The ending of a token. There is none for [`Suffixes::no_token`].
    #[inline(always)]
    pub fn ending(&self, id: u32) -> Option<&Ending> {
        self.endings.get(id as usize)
    }

    #[inline(always)]
    pub fn prefetch_ending(&self, id: u32) {
        prefetch(self.endings.as_ptr().wrapping_add(id as usize));
    }
}
