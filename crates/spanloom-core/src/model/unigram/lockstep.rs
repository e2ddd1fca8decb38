//! Viterbi's method for many words at once.
//!
//! A walk down the trie waits for memory at every byte. So one walk starts at each character of each word, and a round
//! takes them all a byte further. Those loads do not depend on each other, and no branch depends on them.

use std::hint::select_unpredictable;

use super::Unigram;
use crate::model::trie::Node;
use crate::model::{Piece, Words};
use crate::runtime::memory;
use crate::spec;
use crate::spec::vocab::ID_LIMIT;

/// About how many bytes of words are walked together, and the most in one word.
const GROUP: usize = 1024;

#[derive(Clone, Copy, Default)]
struct Walk {
    node: Node,
    start: u16,
    /// Where its word ends.
    limit: u16,
}

/// A token that fits the text somewhere.
#[derive(Clone, Copy, Default)]
struct Match {
    id: u32,
    start: u16,
    end: u16,
}

/// Working memory. Positions count from the start of a group.
#[derive(Default)]
pub(crate) struct Matches {
    walks: Vec<Walk>,
    found: Vec<Match>,
    /// The same with their scores, by their starts.
    sorted: Vec<(Match, f64)>,
    counts: Vec<u32>,
    /// For each position, the score of the best path to it, and its last token as an index of `sorted`.
    best: Vec<f64>,
    last: Vec<u32>,
    path: Vec<Piece>,
}

impl Unigram {
    /// Gives tokens to the words that are not very long and need no unknown token.
    pub fn encode_all(&self, spec: &spec::Unigram, words: &mut Words, scratch: &mut Matches) {
        let mut first = 0;
        while first < words.len() {
            let offset = words.range(first).start;
            let len = (first..words.len()).take_while(|&index| words.range(index).end - offset <= GROUP).count();
            if len > 0 {
                self.encode_group(spec, words, first..first + len, scratch);
            }
            first += len.max(1);
        }
    }

    fn encode_group(
        &self,
        spec: &spec::Unigram,
        words: &mut Words,
        group: std::ops::Range<usize>,
        scratch: &mut Matches,
    ) {
        let Matches { walks, found, sorted, counts, best, last, path } = scratch;
        let offset = words.range(group.start).start;
        let own = |words: &Words, index| words.range(index).start - offset..words.range(index).end - offset;
        let text = &words.joined.as_bytes()[offset..=words.range(group.end - 1).end];

        walks.resize(GROUP, Walk::default());
        let mut len = 0;
        for word in group.clone().map(|index| own(words, index)) {
            for start in word.clone() {
                walks[len] = Walk { node: self.trie.root(), start: start as u16, limit: word.end as u16 };
                len += usize::from(text[start] as i8 >= -0x40);
            }
        }
        let (mut total, mut depth) = (0, 0);
        while len > 0 {
            found.resize(found.len().max(total + len), Match::default());
            for at in 0..std::mem::take(&mut len) {
                let Walk { node, start, limit } = walks[at];
                let (node, is_child) = self.trie.peek(node, text[usize::from(start + depth)]);
                let (id, end) = (node.id_or_limit(), start + depth + 1);
                (found[total], walks[len]) = (Match { id, start, end }, Walk { node, start, limit });
                self.trie.prefetch(node, text[usize::from(end)]);
                total += usize::from(is_child & (id != ID_LIMIT));
                len += usize::from(is_child & node.has_children() & (end < limit));
            }
            depth += 1;
        }

        // A counting sort by start, which keeps the shortest first.
        counts.clear();
        counts.resize(text.len() + 1, 0);
        for found in &found[..total] {
            counts[usize::from(found.start)] += 1;
            memory::prefetch(self.scores.as_ptr().wrapping_add(found.id as usize));
        }
        counts.iter_mut().fold(0, |sum, count| (*count += sum, *count).1);
        sorted.resize(sorted.len().max(total), Default::default());
        for &found in found[..total].iter().rev() {
            let place = &mut counts[usize::from(found.start)];
            *place -= 1;
            sorted[*place as usize] = (found, self.scores[found.id as usize]);
        }

        best.clear();
        best.resize(text.len() + 1, f64::NEG_INFINITY);
        last.resize(text.len() + 1, 0);
        group.clone().for_each(|index| best[own(words, index).start] = 0.0);
        for (&(Match { start, end, .. }, score), index) in sorted[..total].iter().zip(0..) {
            let (new, old) = (score + best[usize::from(start)], best[usize::from(end)]);
            best[usize::from(end)] = if new > old { new } else { old };
            last[usize::from(end)] = select_unpredictable(new > old, index, last[usize::from(end)]);
        }

        'words: for index in group {
            let (word, mut at) = (own(words, index), own(words, index).start);
            // Where a character is no token by itself, the unknown token competes.
            while at < word.end {
                let first = sorted[..total].get(counts[at] as usize).map_or(Match::default(), |first| first.0);
                let width = (words.joined.as_bytes()[offset + at].leading_ones() as usize).max(1);
                if (usize::from(first.start), usize::from(first.end)) != (at, at + width) {
                    continue 'words;
                }
                at += width;
            }
            path.clear();
            while at > word.start {
                if !best[at].is_finite() {
                    continue 'words;
                }
                let Match { id, start, .. } = sorted[last[at] as usize].0;
                if Some(id) == spec.unk_id {
                    continue 'words;
                }
                path.push(Piece::new(id, usize::from(start) - word.start, at - word.start));
                at = start.into();
            }
            words.set(index, path.iter().rev().copied());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};
    use serde_json::json;

    use crate::model::{Model, Scratch, Words};
    use crate::spec::Spec;

    proptest! {
        #![proptest_config(crate::seeded!(300))]

        #[test]
        fn many_words_get_what_each_gets_alone(vocab in vec(("[abé?]{1,4}", -4..0), 1..40), words in vec("[abé?]{1,30}", 1..90)) {
            let file = json!({"model": {"type": "Unigram", "unk_id": 0, "vocab": vocab}});
            let model = Model::new(Spec::from_json(&file.to_string()).unwrap().model, false).unwrap();
            let (mut all, mut scratch) = (Words::default(), Scratch::default());
            words.iter().for_each(|word| all.push(["", word]));
            model.encode_all(&mut all, &mut scratch);
            for (index, word) in words.iter().enumerate() {
                model.encode(word, false, &mut scratch).unwrap();
                prop_assert_eq!(all.pieces(index), Some(&scratch.pieces[..]));
            }
        }
    }
}
