//! Unigram: the segmentation with the best total score, by Viterbi's method.
//!
//! The *lattice* holds the best path to each byte position of the word. It is filled from left to right, and the tokens
//! are then read from right to left.
//!
//! Sums are in `f64` from left to right, and of equal paths the one with the longer last token wins. Both decide ids.

mod lockstep;
mod suffixes;

pub(super) use lockstep::Lockstep;
use suffixes::Suffixes;

use super::trie::Trie;
use super::unknown::{ByteFallback, no_token_for};
use super::{Piece, Scratch};
use crate::runtime::{cancel, memory};
use crate::{Result, spec};

/// How far below the rarest token an unknown character scores.
const UNKNOWN_PENALTY: f64 = 10.0;
/// The work for one character, in the steps of [`cancel::tick`].
const STEPS_PER_CHAR: usize = 8;

pub(super) struct Unigram {
    trie: Trie,
    /// The same tokens, for reading many words at once.
    suffixes: Suffixes,
    /// The score of each id.
    scores: Vec<f64>,
    unknown_score: f64,
    fallback: ByteFallback,
}

/// The best path to a position: its total score, and the id and start of its last token.
#[derive(Clone, Copy)]
pub(super) struct Best {
    score: f64,
    id: u32,
    start: u32,
}

impl Best {
    const UNREACHED: Self = Self { score: f64::NEG_INFINITY, id: 0, start: u32::MAX };

    /// Whether a path with this score should replace this one. Any path beats none, even with a score of minus infinity.
    #[inline(always)]
    fn is_beaten_by(&self, score: f64) -> bool {
        score > self.score || self.start == Self::UNREACHED.start
    }
}

/// The length of the UTF-8 character that starts with this byte.
#[inline(always)]
fn char_len(first_byte: u8) -> usize {
    (first_byte.leading_ones() as usize).max(1)
}

impl Unigram {
    pub fn new(spec: &spec::Unigram) -> Self {
        let matched_scores = (0..).zip(&spec.scores).filter(|&(id, _)| spec.matches(id));
        let least_score = matched_scores.map(|(_, &score)| score).fold(f64::INFINITY, f64::min);
        let matched_tokens = spec.vocab.iter().filter(|&(_, id)| spec.matches(id));
        let trie = Trie::new(matched_tokens.map(|(token, id)| (token.as_bytes(), id)));
        Self {
            suffixes: Suffixes::new(&trie, &spec.scores),
            trie,
            scores: memory::copied(&spec.scores),
            unknown_score: least_score - UNKNOWN_PENALTY,
            fallback: ByteFallback::new(&spec.vocab, spec.byte_fallback),
        }
    }

    /// Puts the tokens of a word in `scratch.pieces`, which must be empty.
    pub fn encode(&self, spec: &spec::Unigram, word: &str, hf_offsets: bool, scratch: &mut Scratch) -> Result<()> {
        let Scratch { pieces, lattice, .. } = scratch;
        self.fill_lattice(spec, word, lattice)?;

        let mut end = word.len();
        while end > 0 {
            let id = lattice[end].id;
            let mut start = lattice[end].start as usize;
            if Some(id) == spec.unk_id {
                // Neighbouring unknown characters are fused into one run.
                while start > 0 && lattice[start].id == id {
                    start = lattice[start].start as usize;
                }
                self.push_unknown(spec, word, Piece::new(id, start, end), hf_offsets, pieces);
            } else {
                pieces.push(Piece::new(id, start, end));
            }
            end = start;
        }
        pieces.reverse();
        Ok(())
    }

    /// Finds the best path to each character boundary. It fails if one needs an unknown token that the model lacks.
    #[inline]
    fn fill_lattice(&self, spec: &spec::Unigram, word: &str, lattice: &mut Vec<Best>) -> Result<()> {
        let bytes = word.as_bytes();
        lattice.clear();
        lattice.resize(bytes.len() + 1, Best::UNREACHED);
        lattice[0].score = 0.0;

        let mut start = 0;
        while start < bytes.len() {
            cancel::tick(STEPS_PER_CHAR);
            let first_char_len = char_len(bytes[start]);
            let score_so_far = lattice[start].score;

            // Each token that starts here offers a path to its end.
            let mut node = self.trie.root();
            let mut char_is_token = false;
            for (len, (&byte, best)) in (1..).zip(bytes[start..].iter().zip(&mut lattice[start + 1..])) {
                let Some(child) = self.trie.step(node, byte) else { break };
                node = child;
                if let Some(id) = node.id() {
                    let score = self.scores[id as usize] + score_so_far;
                    if best.is_beaten_by(score) {
                        *best = Best { score, id, start: start as u32 };
                    }
                    char_is_token |= len == first_char_len;
                }
            }

            // A character that is no token by itself may be unknown.
            let char_end = start + first_char_len;
            let score = self.unknown_score + score_so_far;
            if !char_is_token && lattice[char_end].is_beaten_by(score) {
                let id = spec.unk_id.ok_or_else(|| no_token_for(&word[start..char_end], "it has no `unk_id`"))?;
                lattice[char_end] = Best { score, id, start: start as u32 };
            }
            start = char_end;
        }
        Ok(())
    }

    /// Pushes the tokens for a run of unknown text, last first.
    ///
    /// If the vocabulary lists the run as a whole, it is that token. Otherwise it is its bytes, if they all have tokens.
    fn push_unknown(&self, spec: &spec::Unigram, word: &str, run: Piece, hf_offsets: bool, pieces: &mut Vec<Piece>) {
        let text = &word[run.range()];
        if let Some(id) = spec.vocab.id(text).filter(|&id| spec.matches(id)) {
            pieces.push(Piece { id, ..run });
        } else if let Some(byte_ids) = self.fallback.ids(text.as_bytes()) {
            for (at, id) in run.range().rev().zip(byte_ids.rev()) {
                // `tokenizers` gives each byte the offsets of the whole run.
                pieces.push(if hf_offsets { Piece { id, ..run } } else { Piece::new(id, at, at + 1) });
            }
        } else {
            pieces.push(run);
        }
    }
}
