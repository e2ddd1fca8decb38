//! Finds the merges that can never apply, and the tokens that merging never makes.
//!
//! Converters from tiktoken and SentencePiece emit a merge for every split of a token: "a"+"bc" and "ab"+"c". But wherever
//! a token is made, no merge has crossed its ends, so its text has merged just as it would alone. Only the last merge of
//! that can ever make it. A table without the others, which are *idle*, is half as large.

use super::pairs::NO_MERGE;
use super::{Bpe, NO_SYMBOL, merge, symbols};
use crate::model::Piece;
use crate::spec;
use crate::text::byte_level;

/// What merging the text of each token shows.
pub(super) struct Census<'a> {
    /// The merges that are not idle, in order.
    pub used_merges: Vec<[u32; 3]>,
    /// The tokens whose own text may merge into something else.
    pub unmade_tokens: Vec<&'a str>,
}

impl Bpe {
    /// The model must have all its merges, no affixes, and no two tokens with one id.
    pub(super) fn census<'a>(&self, spec: &'a spec::Bpe) -> Census<'a> {
        let ranks = &self.pairs.ranks;
        let mut is_last_merge = vec![false; ranks.bound()];
        let mut keeps_all_merges = vec![false; spec.vocab.id_bound()];
        let mut unmade_tokens = Vec::new();
        let mut bytes = Vec::new();
        let mut pieces = Vec::new();
        for (token, id) in spec.vocab.iter() {
            pieces.clear();
            if !self.push_own_symbols(spec, token, &mut bytes, &mut pieces) {
                keeps_all_merges[id as usize] = true;
                unmade_tokens.push(token);
                continue;
            }
            let first_rank = |left: &Piece, right: &Piece| self.pairs.rank(left.id, right.id);
            let last_rank = merge::merge(self.cpu, &self.pairs, &mut pieces, first_rank);
            if !matches!(pieces[..], [only] if only.id == id) {
                unmade_tokens.push(token);
            } else if last_rank != NO_MERGE {
                is_last_merge[last_rank as usize] = true;
            }
        }
        let is_used = |&(index, &[_, _, product]): &(u32, &[u32; 3])| {
            is_last_merge[ranks.of_merge(index, product) as usize] || keeps_all_merges[product as usize]
        };
        let used_merges = (0..).zip(&spec.merges).filter(is_used).map(|(_, &merge)| merge).collect();
        Census { used_merges, unmade_tokens }
    }

    /// Pushes the symbols that a token is made of, and returns true, if there can be no others. `bytes` is only a buffer.
    fn push_own_symbols(&self, spec: &spec::Bpe, token: &str, bytes: &mut Vec<u8>, pieces: &mut Vec<Piece>) -> bool {
        if self.reads_bytes {
            bytes.clear();
            let is_spelled = byte_level::unspell(token, bytes);
            symbols::push_bytes(&self.byte_symbols, bytes, pieces);
            return is_spelled && pieces.len() == bytes.len();
        }
        // The unknown token and the tokens of bytes are symbols too, and are not spelled as the text that they stand for.
        let has_unknown = spec.unk_token.as_ref().is_some_and(|unknown| token.contains(unknown));
        let has_byte = spec.byte_fallback && token.contains("<0x");
        for (start, c) in token.char_indices() {
            let end = start + c.len_utf8();
            pieces.push(Piece::new(self.char_symbol(spec, c, &token[start..end]).unwrap_or(NO_SYMBOL), start, end));
        }
        !has_unknown && !has_byte && pieces.iter().all(|piece| piece.id != NO_SYMBOL)
    }
}
