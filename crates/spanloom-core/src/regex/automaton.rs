//! A pattern as a table, which finds a match in one pass with one look-up for each character.
//!
//! The table has a row for each state, and a column for each class of character and for the end of the text. A step
//! *accepts* if a match ends just before its character, which is how a look-ahead such as `(?!\S)` is decided. The match
//! that counts is the last to be accepted before the automaton dies.
//!
//! The table says no more than it must. A step accepts only if some text would make that the last match, and a state
//! is alive only if it can still accept. So two patterns with the same matches take the same steps, however they are
//! spelled.

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Range;

use super::alphabet::{Alphabet, Class};
use super::program::Program;
use super::set::CharSet;
use super::syntax::Node;

/// The most states in an automaton.
const MAX_STATES: usize = 1024;
/// A bound on the instructions that are followed to make one automaton, which keeps loading quick for any pattern.
const MAX_WORK: usize = 1 << 24;

/// The index of a row.
pub(super) type State = usize;
/// The state that never accepts again.
pub(super) const DEAD: State = 0;
pub(super) const START: State = 1;

#[derive(Clone, Copy, Default)]
struct Step {
    /// Where the next state's row starts in the table.
    next_row: u32,
    accepts: bool,
}

#[derive(Clone)]
pub(crate) struct Automaton {
    pub(super) alphabet: Alphabet,
    table: Vec<Step>,
    /// The columns in a row. The last is for the end of the text.
    width: usize,
    /// For each state, whether it accepts again whatever text follows.
    pub(super) is_sure: Vec<bool>,
}

/// Making one.
impl Automaton {
    /// Returns `None` if the pattern is too large, or looks at more than the one character after a position.
    pub fn new(pattern: &Node) -> Option<Self> {
        Self::with_sets(pattern, Vec::new())
    }

    /// Makes an automaton whose alphabet also tells these sets apart, and knows them by their index here.
    pub(super) fn with_sets(pattern: &Node, sets: Vec<CharSet>) -> Option<Self> {
        debug_assert!(!pattern.may_be_empty());
        let program = Program::new(pattern, sets)?;
        let alphabet = Alphabet::new(&program.sets)?;
        let max_states = MAX_WORK / (program.len() * alphabet.len());
        Self::explore(&alphabet, vec![program.start], max_states, |threads, next| {
            let (accepts, survivors) = program.advance(threads, next, &alphabet);
            (accepts, Some(survivors).filter(|survivors| !survivors.is_empty()))
        })
    }

    /// Makes the table of all states that can be reached from `start`.
    ///
    /// `step` gets a state and the next class, which is `None` at the end of the text. It says whether that step
    /// accepts, and gives the next state unless that is dead.
    pub(super) fn explore<S: Clone + Eq + Hash>(
        alphabet: &Alphabet,
        start: S,
        max_states: usize,
        step: impl Fn(&S, Option<Class>) -> (bool, Option<S>),
    ) -> Option<Self> {
        let width = alphabet.len() + 1;
        let mut table = vec![Step::default(); START * width];
        let mut numbers = HashMap::from([(start.clone(), START)]);
        let mut queue = std::collections::VecDeque::from([start]);
        while let Some(state) = queue.pop_front() {
            for class in alphabet.classes().map(Some).chain([None]) {
                let (accepts, next) = step(&state, class);
                let new_number = START + numbers.len();
                let next = next.filter(|_| class.is_some()).map_or(DEAD, |next| {
                    *numbers.entry(next).or_insert_with_key(|next| {
                        queue.push_back(next.clone());
                        new_number
                    })
                });
                table.push(Step { next_row: (next * width) as u32, accepts });
            }
            if numbers.len() > max_states.min(MAX_STATES) {
                return None;
            }
        }
        let mut automaton = Self { alphabet: alphabet.clone(), table, width, is_sure: Vec::new() };
        automaton.simplify();
        Some(automaton)
    }

    /// Removes the accepts that a later one always overrules, and the steps into states that can never accept.
    fn simplify(&mut self) {
        let is_hopeless =
            self.states_where_every_step(|step, next_is_hopeless| !step.accepts && next_is_hopeless, true);
        self.is_sure = self.states_where_every_step(|step, next_is_sure| step.accepts || next_is_sure, false);
        for step in &mut self.table {
            let next = step.next_row as usize / self.width;
            step.accepts &= !self.is_sure[next];
            if is_hopeless[next] {
                step.next_row = DEAD as u32;
            }
        }
    }

    /// The largest set of states all of whose steps pass `test`, which is told whether the step leads into the set.
    fn states_where_every_step(&self, test: impl Fn(Step, bool) -> bool, includes_dead: bool) -> Vec<bool> {
        let mut is_member = vec![true; self.states().end];
        is_member[DEAD] = includes_dead;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            // Most steps lead to a later state, so going backwards needs fewer rounds.
            for state in self.states().rev() {
                let row = &self.table[state * self.width..][..self.width];
                let passes = |&step: &Step| test(step, is_member[step.next_row as usize / self.width]);
                if is_member[state] && !row.iter().all(passes) {
                    is_member[state] = false;
                    has_changed = true;
                }
            }
        }
        is_member
    }
}

/// Reading the table. `None` in the place of a class stands for the end of the text.
impl Automaton {
    /// All states but the dead one.
    pub(super) fn states(&self) -> Range<State> {
        START..self.table.len() / self.width
    }

    pub(super) fn next(&self, state: State, class: Class) -> State {
        self.table[state * self.width + usize::from(class)].next_row as usize / self.width
    }

    pub(super) fn accepts(&self, state: State, class: Option<Class>) -> bool {
        self.table[state * self.width + class.map_or(self.width - 1, usize::from)].accepts
    }

    #[inline(always)]
    pub fn class_of(&self, c: char) -> Class {
        self.alphabet.class_of(c)
    }

    /// The classes that have a character in `set`.
    pub fn classes_in(&self, set: &CharSet) -> Vec<Class> {
        self.alphabet.classes_in(set)
    }
}

/// Searching. Positions are in bytes.
impl Automaton {
    /// Where the match that starts at `start` ends, if there is one.
    #[inline]
    pub fn match_end(&self, text: &str, start: usize) -> Option<usize> {
        let mut row = START * self.width;
        // No match is empty, so its start can stand for no match.
        let mut end = start;
        for (offset, c) in text[start..].char_indices() {
            let step = self.table[row + usize::from(self.class_of(c))];
            if step.accepts {
                end = start + offset;
            }
            row = step.next_row as usize;
            if row == DEAD {
                break;
            }
        }
        if self.table[row + self.width - 1].accepts {
            end = text.len();
        }
        (end > start).then_some(end)
    }

    /// The first match that starts at `from` or later.
    #[inline]
    pub fn find(&self, text: &str, from: usize) -> Option<Range<usize>> {
        let mut candidates = text[from..].char_indices().filter(|&(_, c)| self.may_start_with(c));
        candidates.find_map(|(offset, _)| Some(from + offset..self.match_end(text, from + offset)?))
    }

    /// Whether some match starts with this character.
    #[inline]
    fn may_start_with(&self, c: char) -> bool {
        self.table[START * self.width + usize::from(self.class_of(c))].next_row as usize != DEAD
    }
}
