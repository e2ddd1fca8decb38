//! Viterbi's method for many words at once.
//!
//! A walk down the trie waits for memory at every byte. So one walk starts at each character of each word, and a round
//! takes them all a byte further. Those loads do not depend on each other, and no branch depends on them.
//!
//! The tokens that the walks find are then sorted by their starts, and one pass over them finds the best paths of all
//! the words. Words that may need the unknown token are left to [`Unigram::encode`].
//!
//! Lists are filtered without a branch: an item is always written, and the length grows only if it is to be kept.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::{Unigram, char_len};
use crate::arch::prefetch;
use crate::model::trie::{Node, Trie};
use crate::model::{Piece, Words};
use crate::spec;
use crate::spec::vocab::ID_LIMIT;

/// The most bytes of words that are walked together, and so also the most in one word. Positions fit a `u16`.
const GROUP_BYTES: usize = 1024;

/// A search for the tokens that start at one character.
#[derive(Clone, Copy, Default)]
struct Walk {
    node: Node,
    start: u16,
    word_end: u16,
}

/// A token that fits the text somewhere.
#[derive(Clone, Copy, Default)]
struct Match {
    id: u32,
    start: u16,
    end: u16,
}

#[derive(Clone, Copy, Default)]
struct Scored {
    token: Match,
    score: f64,
}

/// Consecutive words that are encoded together. Positions count from the start of the first.
struct Group {
    indices: Range<usize>,
    /// Where the first word starts in the words' joined text.
    offset: usize,
}

impl Group {
    /// The bytes of the words, with the NUL after each.
    #[inline(always)]
    fn text<'a>(&self, words: &'a Words) -> &'a [u8] {
        &words.joined.as_bytes()[self.offset..=words.range(self.indices.end - 1).end]
    }

    /// Where a word lies in the group.
    #[inline(always)]
    fn word(&self, words: &Words, index: usize) -> Range<usize> {
        let range = words.range(index);
        range.start - self.offset..range.end - self.offset
    }
}

/// Working memory for one group. The lists of matches never shrink, and only their first `matches` items are in use.
#[derive(Default)]
pub(crate) struct Lockstep {
    walks: Vec<Walk>,
    /// How many matches the group has.
    matches: usize,
    /// The matches, shortest first.
    found: Vec<Match>,
    /// The matches in the order of their starts. Of those with one start, the shortest is first.
    sorted: Vec<Scored>,
    /// For each position, the index in `sorted` of the first match that starts there or later.
    first_match: Vec<u32>,
    /// For each position, the score of the best path to it.
    best_score: Vec<f64>,
    /// For each position, the index in `sorted` of that path's last token.
    last_token: Vec<u32>,
    /// The tokens of one word, last first.
    path: Vec<Piece>,
}

impl Unigram {
    /// Gives tokens to the words that are not very long and need no unknown token.
    pub fn encode_all(&self, spec: &spec::Unigram, words: &mut Words, lockstep: &mut Lockstep) {
        let mut first = 0;
        while first < words.len() {
            let offset = words.range(first).start;
            let fits = |&index: &usize| words.range(index).end - offset <= GROUP_BYTES;
            let len = (first..words.len()).take_while(fits).count();
            if len > 0 {
                self.encode_group(spec, words, &Group { indices: first..first + len, offset }, lockstep);
            }
            // A word that is too long for any group is skipped.
            first += len.max(1);
        }
    }

    fn encode_group(&self, spec: &spec::Unigram, words: &mut Words, group: &Group, lockstep: &mut Lockstep) {
        let text = group.text(words);
        let positions = text.len() + 1;
        let word_ranges = || group.indices.clone().map(|index| group.word(words, index));
        let walks = lockstep.start_walks(self.trie.root(), text, word_ranges());
        lockstep.find_matches(&self.trie, text, walks);
        lockstep.sort_matches(&self.scores, positions);
        lockstep.find_best_paths(positions, word_ranges());

        for index in group.indices.clone() {
            let word = group.word(words, index);
            // Where a character is no token by itself, the unknown token competes.
            if !lockstep.has_token_for_each_char(&words.joined.as_bytes()[group.offset..], word.clone()) {
                continue;
            }
            if let Some(path) = lockstep.trace_back(word, spec.unk_id) {
                words.set(index, path.iter().rev().copied());
            }
        }
    }
}

impl Lockstep {
    /// Starts a walk at each character of the words, and returns how many there are.
    #[inline(always)]
    fn start_walks(&mut self, root: Node, text: &[u8], words: impl Iterator<Item = Range<usize>>) -> usize {
        self.walks.resize(GROUP_BYTES, Walk::default());
        let walks = self.walks.as_mut_slice();
        let mut len = 0;
        for word in words {
            for start in word.clone() {
                let starts_char = !(0x80..0xC0).contains(&text[start]);
                walks[len] = Walk { node: root, start: start as u16, word_end: word.end as u16 };
                len += usize::from(starts_char);
            }
        }
        len
    }

    /// Takes the first `active` walks to their ends, and lists the tokens that they pass.
    #[inline(always)]
    fn find_matches(&mut self, trie: &Trie, text: &[u8], mut active: usize) {
        let mut matches = 0;
        let mut depth = 0;
        while active > 0 {
            self.found.resize(self.found.len().max(matches + active), Match::default());
            let found = self.found.as_mut_slice();
            let walks = &mut self.walks[..active];
            let mut going_on = 0;
            for at in 0..walks.len() {
                let Walk { node, start, word_end } = walks[at];
                let (node, is_child) = trie.peek(node, text[usize::from(start + depth)]);
                let id = node.id_or_limit();
                let end = start + depth + 1;
                trie.prefetch(node, text[usize::from(end)]);

                found[matches] = Match { id, start, end };
                matches += usize::from(is_child & (id != ID_LIMIT));
                walks[going_on] = Walk { node, start, word_end };
                going_on += usize::from(is_child & node.has_children() & (end < word_end));
            }
            active = going_on;
            depth += 1;
        }
        self.matches = matches;
    }

    /// Fills `sorted` and `first_match` by a counting sort, which keeps the shortest first.
    #[inline(always)]
    fn sort_matches(&mut self, scores: &[f64], positions: usize) {
        let found = &self.found[..self.matches];
        self.first_match.clear();
        self.first_match.resize(positions, 0);
        let counts = self.first_match.as_mut_slice();
        for token in found {
            counts[usize::from(token.start)] += 1;
            prefetch(scores.as_ptr().wrapping_add(token.id as usize));
        }

        // Each count becomes the end of its position's matches. Placing those from the back moves it to their start.
        let mut sum = 0;
        for count in counts.iter_mut() {
            sum += *count;
            *count = sum;
        }
        self.sorted.resize(self.sorted.len().max(found.len()), Scored::default());
        let sorted = self.sorted.as_mut_slice();
        for &token in found.iter().rev() {
            let index = &mut counts[usize::from(token.start)];
            *index -= 1;
            sorted[*index as usize] = Scored { token, score: scores[token.id as usize] };
        }
    }

    /// Fills `best_score` and `last_token`. Matches come by their starts, so the path to each start is already final.
    #[inline(always)]
    fn find_best_paths(&mut self, positions: usize, words: impl Iterator<Item = Range<usize>>) {
        self.best_score.clear();
        self.best_score.resize(positions, f64::NEG_INFINITY);
        self.last_token.resize(positions, 0);
        let best_score = self.best_score.as_mut_slice();
        let last_token = self.last_token.as_mut_slice();
        for word in words {
            best_score[word.start] = 0.0;
        }
        for (&Scored { token, score }, index) in self.sorted[..self.matches].iter().zip(0..) {
            let end = usize::from(token.end);
            let new = score + best_score[usize::from(token.start)];
            let old = best_score[end];
            best_score[end] = if new > old { new } else { old };
            last_token[end] = select_unpredictable(new > old, index, last_token[end]);
        }
    }

    /// Whether each character of a word is a token by itself. If it is, that is the first match at its position.
    #[inline(always)]
    fn has_token_for_each_char(&self, text: &[u8], word: Range<usize>) -> bool {
        let sorted = &self.sorted[..self.matches];
        let mut at = word.start;
        while at < word.end {
            let char_end = at + char_len(text[at]);
            let Some(Scored { token, .. }) = sorted.get(self.first_match[at] as usize) else { return false };
            if usize::from(token.start) != at || usize::from(token.end) != char_end {
                return false;
            }
            at = char_end;
        }
        true
    }

    /// The best path through a word, last token first. It is `None` if its score is not finite, or if it has the unknown
    /// token, which the text can spell out.
    #[inline(always)]
    fn trace_back(&mut self, word: Range<usize>, unknown: Option<u32>) -> Option<&[Piece]> {
        self.path.clear();
        let mut end = word.end;
        while end > word.start {
            if !self.best_score[end].is_finite() {
                return None;
            }
            let token = self.sorted[self.last_token[end] as usize].token;
            debug_assert_eq!(usize::from(token.end), end);
            if Some(token.id) == unknown {
                return None;
            }
            let start = usize::from(token.start);
            self.path.push(Piece::new(token.id, start - word.start, end - word.start));
            end = start;
        }
        Some(&self.path)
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
            vocab in vec(("[abé?]{1,4}", -4..0), 1..40),
            words in vec("[abé?]{1,30}", 1..90),
        ) {
            let file = json!({"model": {"type": "Unigram", "unk_id": 0, "vocab": vocab}});
            let spec = Spec::from_json(&file.to_string()).unwrap();
            let model = Model::new(spec.model, false, Cpu::detect()).unwrap();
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
