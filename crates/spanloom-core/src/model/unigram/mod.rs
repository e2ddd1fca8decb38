//! Unigram: the segmentation with the best total score, by Viterbi's method.
//!
//! Sums are in `f64` from left to right, and of equal paths the one with the longer last token wins. Both decide ids.

mod lockstep;

pub(super) use lockstep::Matches;

use super::trie::Trie;
use super::{Piece, Scratch, fallback_ids, no_unknown};
use crate::runtime::{cancel, memory};
use crate::{Result, spec};

/// How far below the rarest token an unknown character scores.
const UNKNOWN_PENALTY: f64 = 10.0;

pub(super) struct Unigram {
    trie: Trie,
    scores: Vec<f64>,
    unknown_score: f64,
    fallback: Vec<Option<u32>>,
}

/// The best path to a position, and its last token.
#[derive(Clone, Copy)]
pub(super) struct Best {
    score: f64,
    id: u32,
    start: u32,
}

const UNREACHED: Best = Best { score: f64::NEG_INFINITY, id: 0, start: u32::MAX };

impl Unigram {
    pub fn new(spec: &spec::Unigram) -> Self {
        Self {
            trie: Trie::new(spec.vocab.iter().map(|(token, id)| (token.as_bytes(), id))),
            scores: memory::copied(&spec.scores),
            unknown_score: spec.scores.iter().copied().fold(f64::INFINITY, f64::min) - UNKNOWN_PENALTY,
            fallback: fallback_ids(&spec.vocab, spec.byte_fallback),
        }
    }

    pub fn encode(&self, spec: &spec::Unigram, word: &str, hf: bool, scratch: &mut Scratch) -> Result<()> {
        let Scratch { pieces, lattice, .. } = scratch;
        let bytes = word.as_bytes();
        lattice.clear();
        lattice.resize(bytes.len() + 1, UNREACHED);
        lattice[0].score = 0.0;
        let mut start = 0;
        while start < bytes.len() {
            cancel::tick(8);
            let width = (bytes[start].leading_ones() as usize).max(1);
            let (so_far, mut node, mut has_single) = (lattice[start].score, self.trie.root(), false);
            for (len, (&byte, best)) in (1..).zip(bytes[start..].iter().zip(&mut lattice[start + 1..])) {
                let Some(child) = self.trie.step(node, byte) else { break };
                node = child;
                if let Some(id) = node.id() {
                    let score = self.scores[id as usize] + so_far;
                    if score > best.score || best.start == UNREACHED.start {
                        *best = Best { score, id, start: start as u32 };
                    }
                    has_single |= len == width;
                }
            }
            let (best, score) = (&mut lattice[start + width], self.unknown_score + so_far);
            if !has_single && (score > best.score || best.start == UNREACHED.start) {
                let id = spec.unk_id.ok_or_else(|| no_unknown(&word[start..start + width], "it has no `unk_id`"))?;
                *best = Best { score, id, start: start as u32 };
            }
            start += width;
        }

        let mut end = bytes.len();
        while end > 0 {
            let Best { id, start, .. } = lattice[end];
            let mut start = start as usize;
            if Some(id) == spec.unk_id {
                while start > 0 && lattice[start].id == id {
                    start = lattice[start].start as usize;
                }
                self.push_unknown(spec.vocab.id(&word[start..end]), Piece::new(id, start, end), bytes, hf, pieces);
            } else {
                pieces.push(Piece::new(id, start, end));
            }
            end = start;
        }
        pieces.reverse();
        Ok(())
    }

    /// Pushes the tokens for a run of unknown text, last first. The run as a whole may be `listed` in the vocabulary.
    fn push_unknown(&self, listed: Option<u32>, run: Piece, word: &[u8], hf: bool, pieces: &mut Vec<Piece>) {
        let id_at = |at: usize| self.fallback[usize::from(word[at])];
        if listed.is_some() || run.range().any(|at| id_at(at).is_none()) {
            return pieces.push(Piece { id: listed.unwrap_or(run.id), ..run });
        }
        let piece = |at, id| if hf { Piece { id, ..run } } else { Piece::new(id, at, at + 1) };
        pieces.extend(run.range().rev().filter_map(|at| Some(piece(at, id_at(at)?))));
    }
}
