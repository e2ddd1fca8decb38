//! BPE in linear time, for long words. The idea is from GitHub's `bpe` crate.
//!
//! A list of tokens is what merging gives exactly if each two neighbours are what merging their own text gives. So take
//! the longest token that may follow the one before, and step back at a dead end. The list up to any position is
//! unique, so a dead end stays one and is visited once.

use super::pairs::{NO_MERGE, Pairs};
use crate::model::Piece;
use crate::trie::Trie;

const NONE: u32 = u32::MAX;

/// How merging its own text makes a token.
#[derive(Clone, Copy, Default)]
struct Token {
    /// One more than the rank of its last merge; 0 for a single symbol.
    formed: u32,
    left: u32,
    right: u32,
    len: u32,
    /// The longest token that is a proper prefix of it.
    shorter: u32,
}

pub(super) struct Backtracker {
    trie: Trie,
    tokens: Vec<Token>,
}

impl Backtracker {
    /// `made` has each token that merging its own bytes gives, with the rank of the last merge.
    /// Returns `None` if a token is made before one of its parts, since then ranks do not tell the order of events.
    pub fn new(made: &[(Vec<u8>, u32, u32)], merges: &[[u32; 3]], id_bound: usize) -> Option<Self> {
        let trie = Trie::new(made.iter().map(|(bytes, id, _)| (&bytes[..], *id)));
        let mut tokens = vec![Token::default(); id_bound];
        for &(ref bytes, id, rank) in made {
            let [left, right, _] = merges.get(rank as usize).copied().unwrap_or_default();
            let shorter = trie.longest(trie.root(), &bytes[..bytes.len() - 1]).map_or(NONE, |found| found.1);
            let formed = if rank == NO_MERGE { 0 } else { rank + 1 };
            if std::mem::replace(
                &mut tokens[id as usize],
                Token { formed, left, right, len: bytes.len() as u32, shorter },
            )
            .len > 0
            {
                return None;
            }
        }
        let follows_parts =
            |token: &Token| [token.left, token.right].iter().all(|&part| tokens[part as usize].formed < token.formed);
        tokens.iter().all(|token| token.formed == 0 || follows_parts(token)).then_some(Self { trie, tokens })
    }

    /// Undoes the merges along the seam of two tokens, latest first, and looks for one across it that would have come sooner.
    #[inline(always)]
    fn may_follow(&self, pairs: &Pairs, mut left: u32, mut right: u32) -> bool {
        let mut limit = NO_MERGE;
        while pairs.rank(left, right) >= limit {
            let (a, b) = (&self.tokens[left as usize], &self.tokens[right as usize]);
            if a.formed | b.formed == 0 {
                return true;
            }
            // Of equal ranks the leftmost merges first.
            let undo_left = (a.formed - u32::from(a.formed > 0), a.right, right);
            (limit, left, right) =
                std::hint::select_unpredictable(a.formed > b.formed, undo_left, (b.formed, left, b.left));
        }
        false
    }

    /// Appends the tokens of `word[from..]`. Returns `false`, with none appended, if it has a symbol that is not a token.
    #[inline(always)]
    pub fn encode(&self, pairs: &Pairs, word: &[u8], from: usize, pieces: &mut Vec<Piece>) -> bool {
        let (mut dead, first) = (vec![0u64; (word.len() - from) / 64 + 1], pieces.len());
        let longest = |at: usize| self.trie.longest(self.trie.root(), &word[at..]).map_or(NONE, |found| found.1);
        let (mut at, mut id) = (from, longest(from));
        while id != NONE {
            let end = at + self.tokens[id as usize].len as usize;
            if dead[(end - from) / 64] >> ((end - from) % 64) & 1 == 0
                && pieces[first..].last().is_none_or(|last| self.may_follow(pairs, last.id, id))
            {
                pieces.push(Piece::new(id, at, end));
                if end == word.len() {
                    return true;
                }
                (at, id) = (end, longest(end));
                continue;
            }
            id = self.tokens[id as usize].shorter;
            while id == NONE {
                dead[(at - from) / 64] |= 1 << ((at - from) % 64);
                let Some(last) = pieces.pop_if(|_| at > from) else { return false };
                (at, id) = (last.start as usize, self.tokens[last.id as usize].shorter);
            }
        }
        false
    }
}
