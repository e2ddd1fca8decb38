//! The scanners, one character at a time.

use super::{Cuts, Known};
use crate::text::unicode::Traits;

const NOT_OTHER: Traits = Traits::LETTER.or(Traits::NUMBER).or(Traits::SPACE);

/// Where the run of characters that satisfy `wanted` ends.
#[inline]
fn run(text: &str, at: usize, wanted: impl Fn(char) -> bool) -> usize {
    text[at..].char_indices().find(|&(_, c)| !wanted(c)).map_or(text.len(), |(len, _)| at + len)
}

fn has(wanted: Traits) -> impl Fn(char) -> bool {
    move |c| Traits::of(c).has(wanted)
}

fn is_other(c: char) -> bool {
    !Traits::of(c).has(NOT_OTHER)
}

fn is_newline(c: char) -> bool {
    matches!(c, '\r' | '\n')
}

impl Known {
    /// The length of the `'s`, `'ll` or the like that `bytes` start with, or 0.
    #[inline]
    pub(super) fn contraction(self, bytes: &[u8]) -> usize {
        let folds = self != Self::Gpt2;
        let byte = |at| bytes.get(at).map_or(0, |byte: &u8| if folds { byte.to_ascii_lowercase() } else { *byte });
        match [byte(0), byte(1), byte(2)] {
            [b'\'', b's' | b't' | b'm' | b'd', _] => 2,
            [b'\'', b'r' | b'v', b'e'] | [b'\'', b'l', b'l'] => 3,
            // The long s, U+017F, folds to `s`.
            [b'\'', 0xC5, 0xBF] if folds => 3,
            _ => 0,
        }
    }

    /// Where the match that starts at `at` ends. `at` must be before the end of the text.
    pub fn word_end(self, text: &str, at: usize) -> usize {
        let mut chars = text[at..].chars();
        let Some(first) = chars.next() else { return at };
        let (second, after_first) = (chars.next(), at + first.len_utf8());
        match self.contraction(&text.as_bytes()[at..]) {
            len if len > 0 && self != Self::Gpt4o => return at + len,
            _ => {}
        }
        let (body, opener) = if first == ' ' { (after_first, second) } else { (at, Some(first)) };
        if self == Self::Gpt2 {
            return match opener.map(Traits::of).filter(|traits| !traits.has(Traits::SPACE)) {
                Some(traits) if traits.has(Traits::LETTER) => run(text, body, has(Traits::LETTER)),
                Some(traits) if traits.has(Traits::NUMBER) => run(text, body, has(Traits::NUMBER)),
                Some(_) => run(text, body, is_other),
                None => spaces_end(text, at, run(text, at, has(Traits::SPACE))),
            };
        }
        let may_lead = !is_newline(first) && !Traits::of(first).has(Traits::LETTER | Traits::NUMBER);
        let letters = if may_lead { after_first } else { at };
        let word = match self {
            Self::Gpt4o => cased_word_end(text, at, letters),
            _ => Some(run(text, letters, has(Traits::LETTER))).filter(|&end| end > letters),
        };
        if let Some(end) = word {
            end + if self == Self::Gpt4o { self.contraction(&text.as_bytes()[end..]) } else { 0 }
        } else if Traits::of(first).has(Traits::NUMBER) {
            let digits = text[at..].chars().take(if self == Self::Qwen { 1 } else { 3 });
            at + digits.take_while(|&c| has(Traits::NUMBER)(c)).map(char::len_utf8).sum::<usize>()
        } else if opener.is_some_and(is_other) {
            run(text, run(text, body, is_other), |c| is_newline(c) || (c == '/' && self == Self::Gpt4o))
        } else {
            let end = run(text, at, has(Traits::SPACE));
            text[at..end].rfind(is_newline).map_or_else(|| spaces_end(text, at, end), |last| at + last + 1)
        }
    }
}

/// `\s+(?!\S)|\s+`: a run of whitespace leaves its last character to what follows.
fn spaces_end(text: &str, at: usize, end: usize) -> usize {
    let last = text.floor_char_boundary(end - 1);
    if end < text.len() && last > at { last } else { end }
}

/// GPT-4o's two kinds of word, each tried after the leading character and then with it. A mark can be either.
fn cased_word_end(text: &str, at: usize, letters: usize) -> Option<usize> {
    let ending_in_lower = |start: usize| {
        let upper_end = run(text, start, has(Traits::UPPER));
        let end = run(text, upper_end, has(Traits::LOWER));
        let caseless = || text[start..end].char_indices().rfind(|&(_, c)| has(Traits::LOWER)(c));
        if end > upper_end { Some(end) } else { caseless().map(|(last, c)| start + last + c.len_utf8()) }
    };
    let all_upper = || Some(run(text, letters, has(Traits::UPPER))).filter(|&end| end > letters);
    ending_in_lower(letters).or_else(|| ending_in_lower(at)).or_else(all_upper)
}

impl Cuts {
    /// The first cut at or after `from`, which must not be 0, or else the end of the text.
    pub fn next(self, text: &str, from: usize) -> usize {
        let bytes = text.as_bytes();
        let is_cut = |&at: &usize| match bytes[at] {
            _ if bytes[at - 1] <= b' ' => false,
            b' ' => true,
            b'\n' => self.newlines,
            0xE4 => self.ideographs && bytes[at + 1] >= 0xB8,
            0xE5..=0xE9 => self.ideographs,
            byte if byte.is_ascii_alphanumeric() => self.punctuation && bytes[at - 1].is_ascii_punctuation(),
            byte => self.punctuation && byte.is_ascii_punctuation(),
        };
        (from..bytes.len()).find(is_cut).unwrap_or(bytes.len())
    }
}
