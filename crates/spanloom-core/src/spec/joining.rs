//! BPE without a list of merges, as SentencePiece and tiktoken define it.
//!
//! There each *token* has a rank. Of all neighbours whose joined text is a token, those with the lowest rank are joined,
//! and of those the leftmost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Vocab;
use crate::runtime::cancel;

/// The work for one candidate, in the steps of [`cancel::tick`].
const CANDIDATE_WORK: usize = 16;

/// The ranks of a vocabulary's tokens.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ranking {
    /// For each id its rank, or `None` for a token that joining never makes. Tokens may share a rank.
    pub ranks: Vec<Option<u32>>,
    /// The ids, in ascending order, that joining may pass through but that are taken apart again at the end.
    pub unused: Vec<u32>,
}

impl Ranking {
    pub(crate) fn of_id(&self, id: u32) -> Option<u32> {
        *self.ranks.get(id as usize)?
    }

    pub(crate) fn of_text(&self, vocab: &Vocab, text: &str) -> Option<u32> {
        self.of_id(vocab.id(text)?)
    }

    pub(crate) fn is_unused(&self, id: u32) -> bool {
        self.unused.binary_search(&id).is_ok()
    }
}

/// Two neighbouring symbols, by their bytes in the text. The order of the fields is the order in which they are joined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Joint {
    rank: u32,
    pub start: u32,
    pub middle: u32,
    pub end: u32,
}

/// Joins the characters of a text. It keeps its memory from one text to the next.
#[derive(Default)]
pub(crate) struct Joiner {
    /// For each byte at which a symbol starts, where that symbol ends. It is 0 for any other byte.
    ends: Vec<u32>,
    /// For each byte at which a symbol ends, where that symbol starts.
    starts: Vec<u32>,
    candidates: BinaryHeap<Reverse<Joint>>,
}

impl Joiner {
    /// Joins for as long as it can, and shows `joined` each step. [`Joiner::symbols`] then has the result.
    pub fn join(&mut self, text: &str, rank_of: impl Fn(&str) -> Option<u32>, mut joined: impl FnMut(Joint)) {
        let Self { ends, starts, candidates } = self;
        let len = text.len() as u32;
        let joint = |start: u32, middle: u32, end: u32| {
            let rank = rank_of(&text[start as usize..end as usize])?;
            Some(Reverse(Joint { rank, start, middle, end }))
        };

        for positions in [&mut *ends, &mut *starts] {
            positions.clear();
            positions.resize(text.len() + 1, 0);
        }
        candidates.clear();
        for (start, c) in text.char_indices() {
            cancel::tick(CANDIDATE_WORK);
            let end = start + c.len_utf8();
            ends[start] = end as u32;
            starts[end] = start as u32;
            if start > 0 {
                candidates.extend(joint(starts[start], start as u32, end as u32));
            }
        }

        while let Some(Reverse(best)) = candidates.pop() {
            cancel::tick(CANDIDATE_WORK);
            let Joint { start, middle, end, .. } = best;
            // A candidate is stale if an earlier step took one of its symbols.
            if ends[start as usize] != middle || ends[middle as usize] != end {
                continue;
            }
            ends[start as usize] = end;
            ends[middle as usize] = 0;
            starts[end as usize] = start;
            joined(best);
            if start > 0 {
                candidates.extend(joint(starts[start as usize], start, end));
            }
            if end < len {
                candidates.extend(joint(start, end, ends[end as usize]));
            }
        }
    }

    /// The bytes of each symbol of the latest text, from left to right.
    pub fn symbols(&self) -> impl Iterator<Item = Range<usize>> {
        let starting_at = |start: usize| Some(start..self.ends[start] as usize).filter(|symbol| !symbol.is_empty());
        std::iter::successors(starting_at(0), move |symbol| starting_at(symbol.end))
    }
}
