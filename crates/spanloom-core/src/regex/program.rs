//! A pattern as instructions, and the way to follow all their branches at once.
//!
//! A backtracking engine tries one branch after another, and takes the first that matches. Here all branches advance
//! together as a list of *threads*, in the order that they would have been tried. When a thread matches, those after it
//! are dropped, since they would never have had their turn. Those before it go on, and a later match of theirs wins.
//! This is Thompson's construction with the priorities of Pike's machine.

use super::alphabet::{Alphabet, Class, MAX_SETS};
use super::set::CharSet;
use super::syntax::{Node, Repeat};

/// The most instructions in a program. A count such as `{1,3}` is written out, so it takes some for each repetition.
const MAX_INSTRUCTIONS: usize = 4096;

/// The index of an instruction.
pub(super) type Thread = usize;

/// Sets are named by their index in [`Program::sets`].
#[derive(Clone, Copy)]
enum Instruction {
    /// Takes one character of the set.
    Take {
        set: usize,
        then: Thread,
    },
    /// Goes on only before a character of the set, or at the end of the text if `or_end`.
    Peek {
        set: usize,
        or_end: bool,
        then: Thread,
    },
    Fork {
        first: Thread,
        second: Thread,
    },
    Match,
}

pub(super) struct Program {
    instructions: Vec<Instruction>,
    /// Each different set that the instructions name.
    pub sets: Vec<CharSet>,
    pub start: Thread,
}

impl Program {
    /// Returns `None` if the pattern is too large, or has a [`Node::Condition`]. Its sets are put after `first_sets`.
    pub fn new(pattern: &Node, first_sets: Vec<CharSet>) -> Option<Self> {
        let mut program = Self { instructions: Vec::new(), sets: first_sets, start: 0 };
        let matched = program.push(Instruction::Match)?;
        program.start = program.compile(pattern, matched)?;
        Some(program)
    }

    pub fn len(&self) -> usize {
        self.instructions.len()
    }

    fn push(&mut self, instruction: Instruction) -> Option<Thread> {
        self.instructions.push(instruction);
        (self.len() <= MAX_INSTRUCTIONS).then(|| self.len() - 1)
    }

    fn index_of(&mut self, set: &CharSet) -> Option<usize> {
        let index = self.sets.iter().position(|known| known == set).unwrap_or_else(|| {
            self.sets.push(set.clone());
            self.sets.len() - 1
        });
        (index < MAX_SETS).then_some(index)
    }

    /// Adds instructions that match `node` and go on at `then`. Returns the first of them.
    fn compile(&mut self, node: &Node, then: Thread) -> Option<Thread> {
        match node {
            Node::Set(set) => {
                let set = self.index_of(set)?;
                self.push(Instruction::Take { set, then })
            }
            &Node::Before { ref set, or_end } => {
                let set = self.index_of(set)?;
                self.push(Instruction::Peek { set, or_end, then })
            }
            Node::Sequence(items) => items.iter().rev().try_fold(then, |then, item| self.compile(item, then)),
            Node::Choice(alternatives) => {
                let (last, earlier) = alternatives.split_last()?;
                let last = self.compile(last, then)?;
                earlier.iter().rev().try_fold(last, |second, alternative| {
                    let first = self.compile(alternative, then)?;
                    self.push(Instruction::Fork { first, second })
                })
            }
            Node::Repeat(repeat) => self.compile_repeat(repeat, then),
            Node::Condition(_) => None,
        }
    }

    fn compile_repeat(&mut self, repeat: &Repeat, then: Thread) -> Option<Thread> {
        let Repeat { ref body, least, most, is_possessive } = *repeat;
        // A possessive repeat stops short of its most only where it cannot go on.
        let stop_early = if is_possessive { self.compile(&body.looking_ahead(true), then)? } else { then };
        let optional_part = match most {
            Some(most) => (least..most).try_fold(then, |rest, _| {
                let first = self.compile(body, rest)?;
                self.push(Instruction::Fork { first, second: stop_early })
            })?,
            None => {
                // The body leads back to the fork, so the fork needs its place before it can be written.
                let fork = self.push(Instruction::Match)?;
                let first = self.compile(body, fork)?;
                self.instructions[fork] = Instruction::Fork { first, second: stop_early };
                fork
            }
        };
        (0..least).try_fold(optional_part, |rest, _| self.compile(body, rest))
    }

    /// Takes the threads past the next character, or to the end of the text if that is `None`.
    ///
    /// Returns whether one of them matches before it, and the threads that are left after it.
    pub fn advance(&self, threads: &[Thread], next: Option<Class>, alphabet: &Alphabet) -> (bool, Vec<Thread>) {
        let next_is_in = |set| next.map(|class| alphabet.is_in(class, set));
        let mut is_tried = vec![false; self.len()];
        let mut to_try: Vec<_> = threads.iter().rev().copied().collect();
        let mut survivors = Vec::new();
        while let Some(thread) = to_try.pop() {
            if std::mem::replace(&mut is_tried[thread], true) {
                continue;
            }
            match self.instructions[thread] {
                Instruction::Take { set, then } if next_is_in(set) == Some(true) => survivors.push(then),
                Instruction::Peek { set, or_end, then } if next_is_in(set).unwrap_or(or_end) => to_try.push(then),
                Instruction::Take { .. } | Instruction::Peek { .. } => {}
                Instruction::Fork { first, second } => to_try.extend([second, first]),
                Instruction::Match => return (true, survivors),
            }
        }
        (false, survivors)
    }
}
