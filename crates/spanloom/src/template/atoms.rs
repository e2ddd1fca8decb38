//! What learned phrases are made of, and the cheapest way to cover a text with them.

use std::collections::HashMap;
use std::ops::Range;

/// The atoms that stand for any number, without a space before it and with one.
pub(super) const NUMBERS: [&str; 2] = ["0", " 0"];

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Letter,
    Digit,
    Mark,
    /// Whitespace, and the characters of scripts that have no spaces.
    Single,
}

fn class(c: char) -> Class {
    match c {
        '0'..='9' => Class::Digit,
        _ if c.is_whitespace() || c >= '\u{2E80}' => Class::Single,
        _ if c.is_ascii_punctuation() => Class::Mark,
        _ => Class::Letter,
    }
}

/// A word, a number or a run of punctuation, with any one space before it; or else a single character.
pub(super) struct Atom<'a> {
    pub bytes: Range<usize>,
    /// Its text, or for a number one of [`NUMBERS`].
    pub key: &'a str,
    /// Empty unless it is a number.
    pub number: &'a str,
}

/// The atoms tile the text.
pub(super) fn atoms(text: &str) -> impl Iterator<Item = Atom<'_>> {
    let run_end = |at: usize, wanted: Class| text.len() - text[at..].trim_start_matches(|c| class(c) == wanted).len();
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = at;
        let body = start
            + usize::from(
                text[start..].strip_prefix(' ').is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace())),
            );
        let first = text[body..].chars().next()?;
        at = if class(first) == Class::Single { body + first.len_utf8() } else { run_end(body, class(first)) };
        if class(first) != Class::Digit {
            return Some(Atom { bytes: start..at, key: &text[start..at], number: "" });
        }
        if let [b'.', b'0'..=b'9', ..] = text.as_bytes()[at..] {
            at = run_end(at + 1, Class::Digit);
        }
        Some(Atom { bytes: start..at, key: NUMBERS[body - start], number: &text[body..at] })
    })
}

/// An atom as the search sees it.
#[derive(Clone, Copy)]
pub(super) struct Step {
    pub symbol: u32,
    /// Its tokens outside a phrase, and inside one.
    pub costs: [u32; 2],
}

/// Phrases by their symbols.
#[derive(Default)]
pub(super) struct PhraseTrie {
    children: HashMap<(u32, u32), u32, foldhash::fast::RandomState>,
    /// The phrase that ends at each node after the root.
    phrases: Vec<Option<u32>>,
}

impl PhraseTrie {
    pub fn insert(&mut self, symbols: &[u32], phrase: u32) {
        let node = symbols.iter().fold(0, |node, &symbol| {
            *self
                .children
                .entry((node, symbol))
                .or_insert_with(|| (self.phrases.push(None), self.phrases.len() as u32).1)
        });
        if let Some(last) = (node as usize).checked_sub(1) {
            self.phrases[last].get_or_insert(phrase);
        }
    }

    /// For each of the first atoms, for as long as some phrase starts with them: the phrase that ends there.
    #[inline]
    pub fn walk(&self, steps: &[Step]) -> impl Iterator<Item = Option<u32>> {
        steps.iter().scan(0, |node, step| {
            *node = *self.children.get(&(*node, step.symbol))?;
            Some(self.phrases[*node as usize - 1])
        })
    }

    /// For each place: the fewest tokens for the rest, and the phrase to take there with its length.
    pub fn plan(&self, steps: &[Step], banned: Option<u32>) -> Vec<(u32, Option<(u32, usize)>)> {
        let mut best = vec![(0, None); steps.len() + 1];
        for at in (0..steps.len()).rev() {
            best[at] = (steps[at].costs[0] + best[at + 1].0, None);
            let mut cost = 1;
            for (len, phrase) in (1..).zip(self.walk(&steps[at..])) {
                cost += steps[at + len - 1].costs[1];
                match phrase {
                    Some(phrase) if Some(phrase) != banned && cost + best[at + len].0 <= best[at].0 => {
                        best[at] = (cost + best[at + len].0, Some((phrase, len)))
                    }
                    _ => {}
                }
            }
        }
        best
    }

    /// The phrases of the cheapest cover, each with its atoms.
    pub fn cover(&self, steps: &[Step]) -> Vec<(u32, Range<usize>)> {
        let (plan, mut found, mut at) = (self.plan(steps, None), Vec::new(), 0);
        while at < steps.len() {
            found.extend(plan[at].1.map(|(phrase, len)| (phrase, at..at + len)));
            at += plan[at].1.map_or(1, |(_, len)| len);
        }
        found
    }
}
