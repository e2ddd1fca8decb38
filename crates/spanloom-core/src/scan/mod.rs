//! Finds where snippets end, 64 bytes at a time. A *snippet* is the word or so of text that the cache remembers.
//!
//! There are two rules: a [`Scanner`] finds the words of a split pattern, and [`Cuts`] are before spaces. The bytes of a
//! *window* are classified into bit masks, and the boundaries follow from shifts and carries, with no branch per word.
//!
//! | File | Job |
//! |---|---|
//! | `family` | The split patterns that masks can follow, and the proof that a pattern is one of them |
//! | `window` | Sixty-four bytes, and the masks that can be made of them |
//! | `masks` | The loops over windows, and the rule for cuts |
//! | `words` | The rule for split patterns |
//! | `scalar` | The rule for cuts, a byte at a time |
//! | `ends` | The list of results |
//!
//! Positions are in bytes, and the snippets tile the text.

mod ends;
mod family;
mod masks;
mod scalar;
#[cfg(test)]
mod tests;
mod window;
mod words;

pub(crate) use ends::Ends;
use family::Member;
use once_cell::race::OnceBox;

use crate::arch::Cpu;
use crate::regex::{Splitter, parse};
use crate::spec::GPT2_PATTERN;

/// Finds the words of a split pattern: by masks where they can decide, and otherwise by the pattern's automaton.
pub(crate) struct Scanner {
    splitter: Splitter,
    member: Option<Member>,
}

impl Scanner {
    pub fn new(splitter: Splitter) -> Self {
        Self { member: Member::recognise(&splitter), splitter }
    }

    /// Whether the pattern is of the family that masks can follow.
    pub fn uses_masks(&self) -> bool {
        self.member.is_some()
    }
}

/// Cuts before each space, and at the further places named, but never right after a space or an ASCII control character.
///
/// With no further places, `"a b  c"` becomes `"a"`, `" b"` and `"  c"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cuts {
    /// Whether to cut before a line feed.
    pub newlines: bool,
    /// Whether to cut before ASCII punctuation, and between it and an ASCII letter or digit after it.
    pub punctuation: bool,
    /// Whether to cut before the common ideographs, U+4E00 to U+9FFF.
    pub ideographs: bool,
}

/// Visits the matches of GPT-2's pattern. The text must be shorter than 2 GiB.
#[inline]
pub fn gpt2_words<'a>(text: &'a str, mut word: impl FnMut(&'a str)) {
    let cpu = Cpu::detect();
    let scanner = gpt2_scanner();
    let mut ends = Ends::default();
    let mut start = 0;
    while start < text.len() {
        ends.clear();
        scanner.scan(cpu, text, start, &mut ends);
        for &end in ends.as_slice() {
            word(&text[start..end as usize]);
            start = end as usize;
        }
    }
}

fn gpt2_scanner() -> &'static Scanner {
    static SCANNER: OnceBox<Scanner> = OnceBox::new();
    SCANNER.get_or_init(|| {
        let splitter = parse(GPT2_PATTERN).and_then(|pattern| Splitter::new(&[], &pattern));
        Box::new(Scanner::new(splitter.expect("GPT-2's pattern has an automaton")))
    })
}
