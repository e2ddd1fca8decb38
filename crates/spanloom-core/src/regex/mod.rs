//! What a regular expression means, so that the engine can reason about a pattern that it has never seen.
//!
//! Oniguruma defines the right answer. This module reads the part of its dialect that split patterns are written in, and
//! makes a tree of it. From the tree it proves where a text can be cut. From most trees it also makes an [`Automaton`],
//! which finds the same matches more quickly, and can be compared with that of another pattern.
//!
//! | File | Job |
//! |---|---|
//! | `set`, `properties` | Sets of characters, and Oniguruma's own tables for names such as `\p{L}` |
//! | `syntax`, `parse` | A pattern as a tree, and reading one |
//! | `reach` | The proof from the tree that no match reaches across a space |
//! | `alphabet` | The few classes of character that a pattern can tell apart |
//! | `program` | The tree as instructions, in the order that a backtracking engine tries them |
//! | `automaton` | The table that follows all those tries at once |
//! | `onward` | The same table, made to go on from one match to the next |
//! | `questions` | What can be proved from the table |
//! | `runs` | One table for a pattern and the simple splits before it |
//!
//! Whatever is not understood gives `None`, and is left to Oniguruma. That costs only speed.

mod alphabet;
mod automaton;
mod onward;
mod parse;
mod program;
mod properties;
mod questions;
mod reach;
mod runs;
mod set;
mod syntax;
#[cfg(test)]
mod tests;

pub(crate) use alphabet::Class;
pub(crate) use automaton::Automaton;
pub(crate) use parse::parse;
pub(crate) use runs::{Runs, Splitter};
pub(crate) use set::CharSet;
pub(crate) use syntax::Node;
