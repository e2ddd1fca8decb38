//! WordPiece: the longest token that fits, again and again.
//!
//! Tokens after the first carry a prefix in the vocabulary, so "unable" may become "un" and "##able". If some part of a
//! word fits no token, or the word is too long, the whole word is one unknown token.
//!
//! A search waits for memory at every byte, and ends where the processor cannot predict. So [`WordPiece::encode_all`] takes
//! many words a byte further in each round, with no branch that depends on the trie.

use std::hint::select_unpredictable;

use super::trie::{Node, Trie};
use super::{Piece, Words, unknown_id};
use crate::spec::vocab::ID_LIMIT;
use crate::{Result, spec};

pub(super) struct WordPiece {
    trie: Trie,
    /// The node that the prefix leads to. Below it are the tokens that continue a word, if there are any.
    after_prefix: Option<Node>,
}

/// The search for one word's next token. Positions are in the joined text of all the words.
#[derive(Clone, Copy)]
struct Search {
    node: Node,
    /// The next byte to read.
    at: u32,
    /// Where the token starts.
    start: u32,
    word_end: u32,
}

/// The longest token that is known to start at some position. It ends at 0 if there is none.
#[derive(Clone, Copy, Default)]
struct Longest {
    id: u32,
    end: u32,
}

/// Working memory for many words.
#[derive(Default)]
pub(super) struct Lockstep {
    searches: Vec<Search>,
    /// There is one for each position.
    longest: Vec<Longest>,
    /// The tokens of one word.
    pieces: Vec<Piece>,
}

impl WordPiece {
    pub fn new(spec: &spec::WordPiece) -> Self {
        let trie = Trie::new(spec.vocab.iter().map(|(token, id)| (token.as_bytes(), id)));
        let mut prefix = spec.continuing_subword_prefix.bytes();
        let after_prefix = prefix.try_fold(trie.root(), |node, byte| trie.step(node, byte));
        Self { trie, after_prefix }
    }

    /// Puts the tokens of a word in `pieces`, which must be empty.
    pub fn encode(&self, spec: &spec::WordPiece, word: &str, pieces: &mut Vec<Piece>) -> Result<()> {
        let max_chars = spec.max_input_chars_per_word;
        // A word has no more characters than bytes, so most words need no counting.
        let is_short_enough = word.len() <= max_chars || word.chars().count() <= max_chars;

        let mut search_from = is_short_enough.then(|| self.trie.root());
        let mut at = 0;
        while at < word.len() {
            let Some((len, id)) = search_from.and_then(|node| self.trie.longest(node, &word.as_bytes()[at..])) else {
                let id = unknown_id(&spec.vocab, &spec.unk_token, word)?;
                pieces.clear();
                pieces.push(Piece::new(id, 0, word.len()));
                break;
            };
            pieces.push(Piece::new(id, at, at + len));
            at += len;
            search_from = self.after_prefix;
        }
        Ok(())
    }

    /// Gives tokens to the words that need no unknown token.
    pub fn encode_all(&self, spec: &spec::WordPiece, words: &mut Words, lockstep: &mut Lockstep) {
        let Some(after_prefix) = self.after_prefix else { return };
        let Lockstep { searches, longest, pieces } = lockstep;
        longest.clear();
        longest.resize(words.joined.len(), Longest::default());
        searches.clear();
        for word in (0..words.len()).map(|index| words.range(index)) {
            // A word has no more characters than bytes.
            if word.len() <= spec.max_input_chars_per_word {
                let start = word.start as u32;
                searches.push(Search { node: self.trie.root(), at: start, start, word_end: word.end as u32 });
            }
        }
        self.search_all(after_prefix, words.joined.as_bytes(), searches, longest);

        for index in 0..words.len() {
            let word = words.range(index);
            let mut at = word.start;
            pieces.clear();
            while longest[at].end > 0 {
                let end = longest[at].end as usize;
                pieces.push(Piece::new(longest[at].id, at - word.start, end - word.start));
                at = end;
            }
            if at == word.end {
                words.set(index, pieces.iter().copied());
            }
        }
    }

    /// Fills `longest` at the start of each token of each word, up to where none fits.
    fn search_all(&self, after_prefix: Node, text: &[u8], mut searches: &mut [Search], longest: &mut [Longest]) {
        while !searches.is_empty() {
            let mut going_on = 0;
            for index in 0..searches.len() {
                let Search { node, at, start, word_end } = searches[index];
                let (child, is_child) = self.trie.peek(node, text[at as usize]);
                let end = at + 1;
                let id = child.id_or_limit();
                let best = &mut longest[start as usize];
                let is_token = is_child & (id != ID_LIMIT);
                best.id = select_unpredictable(is_token, id, best.id);
                best.end = select_unpredictable(is_token, end, best.end);

                // If no longer token can fit, the search for the next one starts where the best ends.
                let goes_deeper = is_child & child.has_children() & (end < word_end);
                let next = Search {
                    node: select_unpredictable(goes_deeper, child, after_prefix),
                    at: select_unpredictable(goes_deeper, end, best.end),
                    start: select_unpredictable(goes_deeper, start, best.end),
                    word_end,
                };
                self.trie.prefetch(next.node, text[next.at as usize]);
                searches[going_on] = next;
                going_on += usize::from((next.at > 0) & (next.at < word_end));
            }
            searches = &mut searches[..going_on];
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded!(300))]

        #[test]
        fn many_words_get_what_each_gets_alone(
            tokens in vec("(##)?[abé]{1,3}", 1..40),
            words in vec("[abé]{1,6}|[ab#]{1,14}", 1..30),
        ) {
            let vocab: serde_json::Map<_, _> = tokens.into_iter().chain(["?".into()]).zip((0u32..).map(Into::into)).collect();
            let model = serde_json::json!({
                "type": "WordPiece", "vocab": vocab, "unk_token": "?",
                "continuing_subword_prefix": "##", "max_input_chars_per_word": 10,
            });
            let file = spec::Spec::from_json(&serde_json::json!({"model": model}).to_string()).unwrap();
            let spec::Model::WordPiece(spec) = &*file.model else { unreachable!() };
            let model = WordPiece::new(spec);
            let mut together = Words::default();
            for word in &words {
                together.push(["", word]);
            }
            model.encode_all(spec, &mut together, &mut Lockstep::default());
            for (index, word) in words.iter().enumerate() {
                let mut alone = Vec::new();
                model.encode(spec, word, &mut alone).unwrap();
                let is_unusual = spec.vocab.id("?") == Some(alone[0].id) || word.len() > 10 || model.after_prefix.is_none();
                prop_assert_eq!(together.pieces(index), (!is_unusual).then_some(&alone[..]));
            }
        }
    }
}
