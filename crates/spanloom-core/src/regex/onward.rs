//! Finds the ends of consecutive matches without stopping at each.
//!
//! A search that stops at the end of each match has a branch there that the processor cannot predict. But most matches
//! end where the automaton accepts and dies in one step, and the next match starts with the same character. So such a
//! step is joined to the first step of the next search, and the end is only noted in a mask.

use super::automaton::{Automaton, DEAD, START};

#[derive(Clone, Copy, Default)]
struct Step {
    /// Where the next state's row starts in the table.
    next_row: u32,
    ends_match: bool,
}

/// An automaton's table with those steps joined. It has a row for each state and a column for each class.
pub(super) struct Onward {
    table: Vec<Step>,
}

impl Onward {
    pub fn new(automaton: &Automaton) -> Self {
        let width = automaton.alphabet.len();
        let mut table = vec![Step::default(); START * width];
        for state in automaton.states() {
            table.extend(automaton.alphabet.classes().map(|class| {
                let ends_match = automaton.next(state, class) == DEAD && automaton.accepts(state, Some(class));
                let next = automaton.next(if ends_match { START } else { state }, class);
                Step { next_row: (next * width) as u32, ends_match }
            }));
        }
        Self { table }
    }

    /// Sets bit `i` if one of the consecutive matches from the start of `text` ends at its byte `i`.
    ///
    /// It stops early at a gap, or at a match that ends further back than the automaton has read.
    #[inline]
    pub fn match_ends(&self, automaton: &Automaton, text: &str) -> u64 {
        let mut row = START * automaton.alphabet.len();
        let mut ends = 0;
        for (at, c) in text[..text.floor_char_boundary(u64::BITS as usize)].char_indices() {
            let step = self.table[row + usize::from(automaton.class_of(c))];
            ends |= u64::from(step.ends_match) << at;
            row = step.next_row as usize;
            if row == DEAD {
                break;
            }
        }
        ends
    }
}
