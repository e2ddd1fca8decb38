//! From a word to the symbols that merging starts with, each with its bytes in the word.

use super::{Affixes, Bpe, NO_SYMBOL};
use crate::model::{Piece, unknown_id};
use crate::{Result, spec};

/// Pushes the symbol of each byte. A byte that has none is skipped.
#[inline]
pub(super) fn push_bytes(byte_symbols: &[u32; 256], bytes: &[u8], pieces: &mut Vec<Piece>) {
    let symbol = |(at, &byte): (usize, &u8)| Piece::new(byte_symbols[usize::from(byte)], at, at + 1);
    pieces.extend(bytes.iter().enumerate().map(symbol));
    // Skipping is rare, and looking for it is cheaper than `retain`.
    if pieces.iter().any(|piece| piece.id == NO_SYMBOL) {
        pieces.retain(|piece| piece.id != NO_SYMBOL);
    }
}

impl Bpe {
    /// Pushes the symbols of each character: its own token, or else its bytes' tokens, or else the unknown token. If the
    /// model has none of these, the character is skipped.
    ///
    /// An unknown token is held back until a known character or the end of the word, in case more is fused into it. As in
    /// `tokenizers`, a character that falls back to bytes does not release it, so those bytes come out before it.
    pub(super) fn push_chars(
        &self,
        spec: &spec::Bpe,
        word: &str,
        hf_offsets: bool,
        pieces: &mut Vec<Piece>,
    ) -> Result<()> {
        let affixes = Affixes::of(spec);
        let mut affixed = String::new();
        let mut held_unknown: Option<Piece> = None;
        for (start, c) in word.char_indices() {
            let end = start + c.len_utf8();
            let prefix = if start > 0 { affixes.prefix } else { "" };
            let suffix = if end == word.len() { affixes.suffix } else { "" };
            let mut spelling = &word[start..end];
            let id = if prefix.is_empty() && suffix.is_empty() {
                self.char_symbol(spec, c, spelling)
            } else {
                affixed.clear();
                affixed.extend([prefix, spelling, suffix]);
                spelling = &affixed;
                spec.vocab.id(spelling)
            };

            if let Some(id) = id {
                if let Some(unknown) = held_unknown.take() {
                    pieces.push(unknown);
                }
                pieces.push(Piece::new(id, start, end));
            } else if let Some(byte_ids) = self.fallback.ids(spelling.as_bytes()) {
                // `tokenizers` deals out offsets in the order of the tokens. So the bytes move to where the held unknown
                // token stood, and that moves behind them.
                let mut shift = 0;
                if hf_offsets && let Some(unknown) = &mut held_unknown {
                    shift = unknown.range().len();
                    *unknown = Piece::new(unknown.id, end - shift, end);
                }
                for (index, id) in byte_ids.enumerate() {
                    // The bytes of a prefix stand on the character's first byte, and those of a suffix on its last.
                    let at = (start + index.saturating_sub(prefix.len())).min(end - 1) - shift;
                    pieces.push(Piece::new(id, at, at + 1));
                }
            } else if spec.fuse_unk
                && let Some(unknown) = &mut held_unknown
            {
                unknown.end = end as u32;
            } else if let Some(token) = &spec.unk_token {
                let id = unknown_id(&spec.vocab, token, spelling)?;
                if let Some(earlier) = held_unknown {
                    pieces.push(earlier);
                }
                held_unknown = Some(Piece::new(id, start, end));
            }
        }
        if let Some(unknown) = held_unknown {
            pieces.push(unknown);
        }
        Ok(())
    }

    /// The token that is just the character `c`, whose text is `spelling`.
    #[inline]
    fn char_symbol(&self, spec: &spec::Bpe, c: char, spelling: &str) -> Option<u32> {
        match self.char_symbols.get(c as usize) {
            Some(&NO_SYMBOL) => None,
            Some(&id) => Some(id),
            None => spec.vocab.id(spelling),
        }
    }
}
