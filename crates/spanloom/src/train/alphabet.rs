//! The symbols that learning starts from, and the corpus spelled in them.
//!
//! Symbols are numbered in the order of their spellings. Ties between merges go to the lowest symbols, so the result
//! does not depend on the order of the texts.

use std::collections::BTreeMap;

use spanloom_core::spell_byte;

use super::bpe::Merger;
use super::presets::{CONTINUATION, Preset};
use crate::Result;
use crate::tally::Tally;

/// The most bytes, characters or bases in a token.
const MAX_TOKEN_LEN: usize = 256;

/// A corpus before its first merge.
pub(super) struct Spelled {
    /// The token of each symbol.
    pub tokens: Vec<String>,
    pub merger: Merger,
}

/// Spells the words in the alphabet of a preset.
pub(super) fn spell(preset: Preset, words: &Tally) -> Result<Spelled> {
    match preset {
        Preset::ByteBpe => spell_in_bytes(words, (0..=255).collect()),
        Preset::Dna => spell_in_bytes(words, b"ACGNT".into()),
        Preset::WordPiece => spell_in_letters(words),
    }
}

fn merger_for(words: &Tally, alphabet_size: usize) -> Result<Merger> {
    let total_bytes = words.iter().map(|(word, _)| word.len()).sum();
    Merger::new(alphabet_size, MAX_TOKEN_LEN, total_bytes)
}

fn spell_in_bytes(words: &Tally, mut alphabet: Vec<u8>) -> Result<Spelled> {
    alphabet.sort_by_key(|&byte| spell_byte(byte));
    let mut symbol_of = [0; 256];
    for (symbol, &byte) in (0..).zip(&alphabet) {
        symbol_of[usize::from(byte)] = symbol;
    }
    let mut merger = merger_for(words, alphabet.len())?;
    for (word, count) in words.iter() {
        merger.push(word.bytes().map(|byte| symbol_of[usize::from(byte)]), count);
    }
    let tokens = alphabet.into_iter().map(|byte| spell_byte(byte).into()).collect();
    Ok(Spelled { tokens, merger })
}

/// A symbol of WordPiece, which tells `a` at the start of a word from `##a` inside one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Letter {
    is_inner: bool,
    character: char,
}

impl Letter {
    fn token(&self) -> String {
        if self.is_inner { format!("{CONTINUATION}{}", self.character) } else { self.character.into() }
    }
}

fn letters(word: &str) -> impl Iterator<Item = Letter> {
    word.char_indices().map(|(at, character)| Letter { is_inner: at > 0, character })
}

fn spell_in_letters(words: &Tally) -> Result<Spelled> {
    let mut symbol_of: BTreeMap<Letter, u32> = BTreeMap::new();
    for letter in words.iter().flat_map(|(word, _)| letters(word)) {
        // Every character may start a word, even if it never does so in the corpus.
        symbol_of.insert(Letter { is_inner: false, ..letter }, 0);
        symbol_of.insert(letter, 0);
    }
    for (number, symbol) in (0..).zip(symbol_of.values_mut()) {
        *symbol = number;
    }
    let mut merger = merger_for(words, symbol_of.len())?;
    for (word, count) in words.iter() {
        merger.push(letters(word).map(|letter| symbol_of[&letter]), count);
    }
    Ok(Spelled { tokens: symbol_of.keys().map(Letter::token).collect(), merger })
}
