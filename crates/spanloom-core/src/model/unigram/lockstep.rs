//! Viterbi's method for many words at once.
//!
//! Reading a word with the automaton of [`super::suffixes`] waits for memory at every byte. So a round takes all the words
//! one step further. Those loads do not depend on each other, and no branch depends on them.
//!
//! That gives the tokens that end at each position, and one pass over the positions then finds each word's best path.
//! Words that may need the unknown token are left to [`Unigram::encode`].

use std::hint::select_unpredictable;
use std::ops::Range;

use super::suffixes::{Ending, MAX_LEN, State, Token};
use super::{Unigram, char_len};
use crate::arch::prefetch;
use crate::model::{Piece, Words};
use crate::spec;

/// The most words that are read together. What they prefetch must stay in the processor's cache until it is used.
const GROUP_WORDS: usize = 48;

/// How far a word has been read. Positions are in the joined text of all the words.
#[derive(Clone, Copy)]
struct Reader {
    state: State,
    at: u32,
    word_end: u32,
}

/// Working memory.
#[derive(Default)]
pub(crate) struct Lockstep {
    readers: Vec<Reader>,
    /// For each byte of the joined text, the id of the longest token that ends with it.
    longest: Vec<u32>,
    /// The tokens of one word, last first.
    path: Vec<Piece>,
}

/// For each position of a word, the score of the best path to it.
type BestScores = [f64; MAX_LEN + 1];

/// The best path to a position.
#[derive(Clone, Copy)]
struct Choice {
    score: f64,
    last: Token,
    /// The length of the shortest token that ends there.
    shortest_len: usize,
}

impl Unigram {
    /// Gives tokens to the words that are not very long and need no unknown token.
    pub fn encode_all(&self, spec: &spec::Unigram, words: &mut Words, lockstep: &mut Lockstep) {
        let Lockstep { readers, longest, path } = lockstep;
        longest.clear();
        longest.resize(words.joined.len(), self.suffixes.no_token());
        let mut best = [0.0; _];
        let root = self.suffixes.root();
        for first in (0..words.len()).step_by(GROUP_WORDS) {
            let group = first..words.len().min(first + GROUP_WORDS);
            let reader = |word: Range<usize>| Reader { state: root, at: word.start as u32, word_end: word.end as u32 };
            readers.clear();
            readers
                .extend(group.clone().map(|index| words.range(index)).filter(|word| word.len() <= MAX_LEN).map(reader));
            self.read_all(words.joined.as_bytes(), readers, longest);
            self.prefetch_scores(&longest[words.range(group.start).start..words.range(group.end - 1).end]);

            for index in group {
                let word = words.range(index);
                let longest = &longest[word.clone()];
                if self.find_best_scores(&words.joined.as_bytes()[word], longest, &mut best).is_some()
                    && self.trace_back(longest, &best, spec.unk_id, path).is_some()
                {
                    words.set(index, path.iter().rev().copied());
                }
            }
        }
    }

    /// Fills in `longest` for each word, up to the first character that no token has.
    #[inline(never)]
    fn read_all(&self, text: &[u8], mut readers: &mut [Reader], longest: &mut [u32]) {
        let no_token = self.suffixes.no_token();
        while !readers.is_empty() {
            // Finished words are dropped without a branch: each is written back, and counted only if it goes on.
            let mut going_on = 0;
            for index in 0..readers.len() {
                let Reader { state, at, word_end } = readers[index];
                let step = self.suffixes.step(state, text[at as usize]);
                let token = select_unpredictable(step.is_taken, step.longest, no_token);
                longest[at as usize] = token;
                self.suffixes.prefetch_ending(token);

                let next_state = select_unpredictable(step.is_taken, step.child, step.fallback);
                let next_at = at + u32::from(step.is_taken);
                self.suffixes.prefetch_step(next_state, text[next_at as usize]);
                readers[going_on] = Reader { state: next_state, at: next_at, word_end };
                going_on += usize::from((next_at < word_end) & (step.is_taken | !state.is_root()));
            }
            readers = &mut readers[..going_on];
        }
    }

    /// Starts loading the score of the second longest token at each position. The longest has its score with it, and
    /// shorter ones are so common that theirs are at hand.
    #[inline(always)]
    fn prefetch_scores(&self, longest: &[u32]) {
        for ending in longest.iter().filter_map(|&id| self.suffixes.ending(id)) {
            prefetch(self.scores.as_ptr().wrapping_add(ending.tokens[1].id() as usize));
        }
    }

    /// Fills `best` for a word. Returns `None` if a character is no token by itself, since the unknown token competes then.
    #[inline(always)]
    fn find_best_scores(&self, word: &[u8], longest: &[u32], best: &mut BestScores) -> Option<()> {
        let mut start = 0;
        while start < word.len() {
            let end = start + char_len(word[start]);
            let choice = self.choose(self.suffixes.ending(longest[end - 1])?, end, best);
            if choice.shortest_len != end - start {
                return None;
            }
            best[end] = choice.score;
            start = end;
        }
        Some(())
    }

    /// The best of the paths whose last token is in `ending`, and ends at `end`. Of equal ones, the longer token wins.
    #[inline(always)]
    fn choose<'a>(&'a self, mut ending: &'a Ending, end: usize, best: &BestScores) -> Choice {
        // The remainder changes nothing, and spares a bounds check.
        let score_before = |token: Token| best[(end - token.len()) % best.len()];
        let mut last = ending.tokens[0];
        let mut score = ending.score + score_before(last);
        loop {
            for &token in &ending.tokens[1..] {
                let other = self.scores[token.id() as usize] + score_before(token);
                last = select_unpredictable(other > score, token, last);
                score = if other > score { other } else { score };
            }
            let shortest = ending.shortest();
            match self.suffixes.ending(shortest.id()) {
                Some(further) if ending.may_go_on() => ending = further,
                _ => return Choice { score, last, shortest_len: shortest.len() },
            }
        }
    }

    /// Puts the best path through a word in `path`, last token first. Returns `None` if it has the unknown token, which the
    /// text can spell out.
    ///
    /// Each choice on the path is made again, which is less work than to note the choices at all positions.
    #[inline(always)]
    fn trace_back(
        &self,
        longest: &[u32],
        best: &BestScores,
        unknown: Option<u32>,
        path: &mut Vec<Piece>,
    ) -> Option<()> {
        path.clear();
        let mut end = longest.len();
        while end > 0 {
            let token = self.choose(self.suffixes.ending(longest[end - 1])?, end, best).last;
            if Some(token.id()) == unknown {
                return None;
            }
            path.push(Piece::new(token.id(), end - token.len(), end));
            end -= token.len();
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use serde_json::json;

    use crate::arch::Cpu;
    use crate::model::{Model, Scratch, Words};
    use crate::spec::Spec;

    proptest! {
        #![proptest_config(crate::seeded!(300))]

        #[test]
        fn many_words_get_what_each_gets_alone(
            vocab in vec(("[abé?]{1,4}|[abé]|a{1,12}", -4..0), 1..60),
            words in vec("[abé?]{1,30}|[abé]{1,12}|b?a{1,30}", 1..90),
        ) {
            let file = json!({"model": {"type": "Unigram", "unk_id": 0, "vocab": vocab}});
            let spec = Spec::from_json(&file.to_string()).unwrap();
            let model = Model::new(spec.model, false, Cpu::detect()).unwrap();
            // These are the longest word that is read with the others, and one that is left out.
            let words = [words, vec!["a".repeat(255), "a".repeat(256)]].concat();
            let mut scratch = Scratch::default();
            let mut together = Words::default();
            for word in &words {
                together.push(["", word]);
            }
            model.encode_all(&mut together, &mut scratch);
            for (index, word) in words.iter().enumerate() {
                model.encode(word, false, &mut scratch).unwrap();
                prop_assert_eq!(together.pieces(index), Some(&scratch.pieces[..]));
            }
        }
    }
}
