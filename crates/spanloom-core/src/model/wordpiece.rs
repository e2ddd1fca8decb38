//! WordPiece: the longest token that fits, again and again.

use super::trie::{Node, Trie};
use super::{Piece, unknown_id};
use crate::{Result, spec};

pub(super) struct WordPiece {
    trie: Trie,
    /// Below this are the tokens that continue a word.
    continuing: Option<Node>,
}

impl WordPiece {
    pub fn new(spec: &spec::WordPiece) -> Self {
        let trie = Trie::new(spec.vocab.iter().map(|(token, id)| (token.as_bytes(), id)));
        let continuing =
            spec.continuing_subword_prefix.bytes().try_fold(trie.root(), |node, byte| trie.step(node, byte));
        Self { trie, continuing }
    }

    pub fn encode(&self, spec: &spec::WordPiece, word: &str, pieces: &mut Vec<Piece>) -> Result<()> {
        let limit = spec.max_input_chars_per_word;
        let (mut at, mut node) =
            (0, Some(self.trie.root()).filter(|_| word.len() <= limit || word.chars().count() <= limit));
        while at < word.len() {
            let Some((len, id)) = node.and_then(|node| self.trie.longest(node, &word.as_bytes()[at..])) else {
                pieces.clear();
                pieces.push(Piece::new(unknown_id(&spec.vocab, &spec.unk_token, word)?, 0, word.len()));
                break;
            };
            pieces.push(Piece::new(id, at, at + len));
            (at, node) = (at + len, self.continuing);
        }
        Ok(())
    }
}
