//! BPE by the ranks of its tokens, for the few SentencePiece models that no list of merges describes.
//!
//! Those have tokens of equal score, unused tokens, or tokens with a character that is no token by itself. This follows
//! SentencePiece's definition step by step, so it is also the plain twin of a list that was derived from ranks.

use std::collections::HashMap;
use std::ops::Range;

use super::Piece;
use super::unknown::{ByteFallback, unknown_id};
use crate::Result;
use crate::spec::joining::{Joiner, Joint};
use crate::spec::{self, Ranking};

pub(super) struct Ranked {
    ranking: Ranking,
    fallback: ByteFallback,
}

impl Ranked {
    pub fn new(spec: &spec::Bpe, ranking: &Ranking) -> Self {
        Self { ranking: ranking.clone(), fallback: ByteFallback::new(&spec.vocab, spec.byte_fallback) }
    }

    /// Puts the tokens of a word in `pieces`, which must be empty.
    pub fn encode(&self, spec: &spec::Bpe, word: &str, pieces: &mut Vec<Piece>) -> Result<()> {
        // For the bytes of each unused token that was made, this has the place where its two parts met.
        let mut seams = HashMap::new();
        let note_unused = |joint: Joint| {
            let symbol = joint.start as usize..joint.end as usize;
            let is_unused = |id| self.ranking.is_unused(id);
            if !self.ranking.unused.is_empty() && spec.vocab.id(&word[symbol.clone()]).is_some_and(is_unused) {
                seams.insert(symbol, joint.middle as usize);
            }
        };
        let mut joiner = Joiner::default();
        joiner.join(word, |text| self.ranking.of_text(&spec.vocab, text), note_unused);

        // This is a stack, so the symbol that comes next is last.
        let mut pending = Vec::new();
        for symbol in joiner.symbols() {
            pending.push(symbol);
            while let Some(symbol) = pending.pop() {
                match seams.get(&symbol) {
                    Some(&seam) => pending.extend([seam..symbol.end, symbol.start..seam]),
                    None => self.push_symbol(spec, word, symbol, pieces)?,
                }
            }
        }
        Ok(())
    }

    /// Pushes a symbol's own token, or else its bytes' tokens, or else the unknown token.
    fn push_symbol(&self, spec: &spec::Bpe, word: &str, symbol: Range<usize>, pieces: &mut Vec<Piece>) -> Result<()> {
        let text = &word[symbol.clone()];
        if let Some(id) = spec.vocab.id(text) {
            pieces.push(Piece::new(id, symbol.start, symbol.end));
        } else if let Some(byte_ids) = self.fallback.ids(text.as_bytes()) {
            pieces.extend(symbol.zip(byte_ids).map(|(at, id)| Piece::new(id, at, at + 1)));
        } else {
            let id = unknown_id(&spec.vocab, spec.unk_token.as_deref().unwrap_or_default(), text)?;
            match pieces.last_mut() {
                Some(last) if spec.fuse_unk && last.id == id => last.end = symbol.end as u32,
                _ => pieces.push(Piece::new(id, symbol.start, symbol.end)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;

    use crate::Vocab;
    use crate::arch::Cpu;
    use crate::model::{Model, Piece, Scratch};
    use crate::spec::{self, Ranking};

    /// A model of these tokens and ranks, after an unknown token with the id 0.
    fn model(tokens: &[(&str, u32)], unused: &[u32]) -> (spec::Bpe, Ranking) {
        let mut vocab = Vocab::default();
        let mut ranking = Ranking { ranks: vec![None], unused: unused.to_vec() };
        vocab.push("<unk>", 0).unwrap();
        for (id, &(token, rank)) in (1..).zip(tokens) {
            vocab.push(token, id).unwrap();
            ranking.ranks.push(Some(rank));
        }
        let derived = spec::Bpe::from_ranking(vocab, ranking.clone()).unwrap();
        (spec::Bpe { unk_token: Some("<unk>".into()), fuse_unk: true, ..derived }, ranking)
    }

    fn encode(spec: &spec::Bpe, word: &str) -> Vec<Piece> {
        let model = Model::new(spec::Model::Bpe(spec.clone()).into(), false, Cpu::PORTABLE).unwrap();
        let mut scratch = Scratch::default();
        model.encode(word, false, &mut scratch).unwrap();
        scratch.pieces
    }

    fn texts<'a>(spec: &spec::Bpe, word: &'a str) -> Vec<&'a str> {
        encode(spec, word).iter().map(|piece| &word[piece.range()]).collect()
    }

    #[test]
    fn does_what_no_list_of_merges_can() {
        let (tied, _) = model(&[("a", 9), ("b", 9), ("ab", 1), ("ba", 1)], &[]);
        assert_eq!(texts(&tied, "aba"), ["ab", "a"]);
        assert_eq!(texts(&tied, "bab"), ["ba", "b"]);

        let (with_unused, _) = model(&[("a", 9), ("b", 9), ("ab", 1), ("abb", 2)], &[3]);
        assert_eq!(texts(&with_unused, "ababb"), ["a", "b", "abb"]);

        let (lacks_a_char, _) = model(&[("a", 9), ("aé", 1)], &[]);
        assert_eq!(texts(&lacks_a_char, "aééé"), ["aé", "éé"]);
    }

    proptest! {
        #![proptest_config(crate::seeded!(300))]

        #[test]
        fn a_derived_list_joins_as_the_ranks_do(
            others in btree_set("[ab▁]{2,5}", 0..40),
            run_lengths in btree_set(2..9usize, 0..7),
            order in vec(0..1000u32, 41),
            words in vec("(a|b|é|▁|▁▁▁▁▁){1,30}", 4),
        ) {
            // The runs of "▁" share one rank, and every other token has its own.
            let runs: BTreeSet<String> = run_lengths.iter().map(|&len| "▁".repeat(len)).collect();
            let mut tokens = vec![("a", 0), ("b", 0), ("▁", 0)];
            tokens.extend(runs.iter().map(|run| (run.as_str(), order[40] * 100 + 99)));
            let others = others.iter().filter(|token| token.contains(['a', 'b']));
            tokens.extend(others.zip(0..).map(|(token, at)| (token.as_str(), order[at as usize] * 100 + at)));

            let (by_list, ranking) = model(&tokens, &[]);
            prop_assert!(by_list.ranking.is_none());
            let by_ranks = spec::Bpe { ranking: Some(ranking), ..by_list.clone() };
            for word in &words {
                prop_assert_eq!(encode(&by_list, word), encode(&by_ranks, word));
            }
        }
    }
}
