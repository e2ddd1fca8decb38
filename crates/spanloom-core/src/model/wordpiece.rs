//! WordPiece: the longest token that fits, again and again.
//!
//! Tokens after the first carry a prefix in the vocabulary, so "unable" may become "un" and "##able". If some part of a
//! word fits no token, or the word is too long, the whole word is one unknown token.

use super::trie::{Node, Trie};
use super::{Piece, unknown_id};
use crate::{Result, spec};

pub(super) struct WordPiece {
    trie: Trie,
    /// The node that the prefix leads to. Below it are the tokens that continue a word, if there are any.
    after_prefix: Option<Node>,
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
}
