//! Takes a long word further where windows at fixed places disagree, as they do in a line of dashes.
//!
//! In a run, the tokens depend on where the run began, which a window in its middle cannot know:
//!
//! ```text
//! so far      ----|----|----|--
//! fixed              ----|----|----|-      no token in common
//! anchored         ----|----|----|----     it starts where a token does
//! ```
//!
//! So an *anchored* window starts where one of the tokens so far does. Each such window must wait for the one before, and
//! is large enough for long tokens, which makes it slow to merge. But text that repeats has only a few different windows,
//! so their tokens are remembered, and a run costs little more than reading it.
//!
//! Positions count symbols, not bytes.

use std::collections::HashMap;

use foldhash::fast::RandomState;

use super::long::{end_of, splice};
use super::{Bpe, merge};
use crate::model::Piece;
use crate::runtime::cancel;

/// The fewest symbols in a window, unless the word ends in it. Tests use few, so that short words need many windows.
const MIN_WINDOW: usize = if cfg!(test) { 16 } else { 256 };
/// A window of more symbols than this is not remembered.
const MAX_REMEMBERED_WINDOW: usize = 4 * MIN_WINDOW;
/// Once the remembered windows have this many symbols in all, they are forgotten. They take at most 16 bytes for each.
const MAX_REMEMBERED_SYMBOLS: usize = 256 * MIN_WINDOW;
/// A window first reaches this many tokens back, and twice as many each time that it fails.
const TOKENS_BACK: usize = 4;
/// Once the windows have taken this many times the word's length, the next one is the whole word.
const BUDGET: usize = 8;
/// Text counts as repeating if this many symbols do.
const REPEATING_SYMBOLS: usize = MIN_WINDOW / 2;
/// The longest period that is looked for. With a longer one, fixed windows seldom disagree.
const MAX_PERIOD: usize = REPEATING_SYMBOLS / 4;

/// The tokens of recent windows.
#[derive(Default)]
pub(super) struct Remembered {
    /// The [`Bpe::serial`] of the model that merged them. A tokenizer can have a second model, without control tokens.
    serial: usize,
    /// The tokens of each list of symbols, with positions from its start.
    windows: HashMap<Vec<u32>, Vec<Piece>, RandomState>,
    /// The symbols in all those lists.
    symbols: usize,
}

impl Remembered {
    /// Starts on a word of `len` symbols. `symbol` gives the symbol at an index.
    pub fn for_word<'a>(&'a mut self, model: &'a Bpe, len: usize, symbol: &'a dyn Symbols) -> Anchored<'a> {
        if self.serial != model.serial {
            *self = Self { serial: model.serial, ..Self::default() };
        }
        Anchored { model, remembered: self, len, symbol, budget: BUDGET * len, symbols: Vec::new(), window: Vec::new() }
    }

    fn insert(&mut self, symbols: &[u32], tokens: &[Piece]) {
        if symbols.len() > MAX_REMEMBERED_WINDOW {
            return;
        }
        if self.symbols + symbols.len() > MAX_REMEMBERED_SYMBOLS {
            self.windows.clear();
            self.symbols = 0;
        }
        self.symbols += symbols.len();
        self.windows.insert(symbols.to_vec(), tokens.to_vec());
    }
}

/// The symbols of a word, however they are kept.
pub(super) trait Symbols {
    /// Replaces `out` with the symbols from `start` to `end`.
    fn copy(&self, start: usize, end: usize, out: &mut Vec<u32>);
}

impl<F: Fn(usize) -> u32> Symbols for F {
    fn copy(&self, start: usize, end: usize, out: &mut Vec<u32>) {
        out.clear();
        out.extend((start..end).map(self));
    }
}

/// The anchored windows of one word.
pub(super) struct Anchored<'a> {
    model: &'a Bpe,
    remembered: &'a mut Remembered,
    /// The symbols in the word.
    len: usize,
    symbol: &'a dyn Symbols,
    /// How many more symbols the windows may have in all. It keeps the number of symbols that are merged linear.
    budget: usize,
    /// The symbols of the latest window.
    symbols: Vec<u32>,
    /// The tokens of the latest window.
    window: Vec<Piece>,
}

impl Anchored<'_> {
    /// Whether the word repeats itself with a short period for a good way from `start` on.
    pub fn repeats_at(&mut self, start: usize) -> bool {
        if start + REPEATING_SYMBOLS > self.len {
            return false;
        }
        self.symbol.copy(start, start + REPEATING_SYMBOLS, &mut self.symbols);
        let symbols = &self.symbols;
        (1..=MAX_PERIOD).any(|period| symbols.iter().zip(&symbols[period..]).all(|(early, late)| early == late))
    }

    /// Makes `tokens`, which are those of the word up to some point before its end, reach further.
    pub fn extend(&mut self, tokens: &mut Vec<Piece>) {
        let done = end_of(tokens);
        debug_assert!(done < self.len);
        let mut tokens_back = TOKENS_BACK;
        loop {
            let start = tokens.get(tokens.len().saturating_sub(tokens_back)).map_or(0, |token| token.start as usize);
            // At least half of the window is new. It has only a few possible sizes, so that it is soon met again.
            let size = (2 * (done - start)).next_power_of_two().max(MIN_WINDOW);
            let end = self.len.min(start + size);
            if let Some(left) = self.budget.checked_sub(end - start) {
                self.budget = left;
                self.merge_window(start, end);
            } else {
                self.merge_window(0, self.len);
            }
            if splice(tokens, &self.window) {
                return;
            }
            tokens_back *= 2;
        }
    }

    /// Fills `self.window` with the tokens that the symbols from `start` to `end` have by themselves.
    fn merge_window(&mut self, start: usize, end: usize) {
        let Self { model, remembered, symbols, window, .. } = self;
        cancel::tick(end - start);
        self.symbol.copy(start, end, symbols);
        window.clear();
        if let Some(known) = remembered.windows.get(symbols) {
            window.extend_from_slice(known);
        } else {
            window.extend(symbols.iter().enumerate().map(|(at, &id)| Piece::new(id, at, at + 1)));
            merge::merge(model.cpu, &model.pairs, window, |left, right| model.pairs.rank(left.id, right.id));
            remembered.insert(symbols, window);
        }
        for token in window {
            token.start += start as u32;
            token.end += start as u32;
        }
    }
}
