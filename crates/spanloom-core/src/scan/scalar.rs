//! The scanners, one character at a time. They follow the patterns alternative by alternative.
//!
//! Positions are in bytes. A *symbol* is anything but a letter, a number or whitespace: `[^\s\p{L}\p{N}]`.

use super::{Cuts, Known};
use crate::text::unicode::Traits;

fn is_letter(c: char) -> bool {
    Traits::of(c).has(Traits::LETTER)
}

fn is_number(c: char) -> bool {
    Traits::of(c).has(Traits::NUMBER)
}

fn is_whitespace(c: char) -> bool {
    Traits::of(c).has(Traits::SPACE)
}

fn is_symbol(c: char) -> bool {
    !Traits::of(c).has(const { Traits::LETTER.or(Traits::NUMBER).or(Traits::SPACE) })
}

fn is_newline(c: char) -> bool {
    matches!(c, '\r' | '\n')
}

/// GPT-4o's upper case, which includes marks and letters without case.
fn may_be_upper(c: char) -> bool {
    Traits::of(c).has(Traits::UPPER)
}

/// GPT-4o's lower case, which also includes marks and letters without case.
fn may_be_lower(c: char) -> bool {
    Traits::of(c).has(Traits::LOWER)
}

/// Where the run of `wanted` characters from `start` on ends. It may be empty.
#[inline]
fn run_end(text: &str, start: usize, wanted: impl Fn(char) -> bool) -> usize {
    text[start..].char_indices().find(|&(_, c)| !wanted(c)).map_or(text.len(), |(len, _)| start + len)
}

/// Where the run of `wanted` characters from `start` on ends, or `None` if it is empty.
#[inline]
fn nonempty_run_end(text: &str, start: usize, wanted: impl Fn(char) -> bool) -> Option<usize> {
    let end = run_end(text, start, wanted);
    (end > start).then_some(end)
}

impl Known {
    /// The length of the contraction, such as `'s` or `'ll`, that `bytes` start with, or 0.
    #[inline]
    pub(super) fn contraction_len(self, bytes: &[u8]) -> usize {
        let ignores_case = self != Self::Gpt2;
        let byte = |at: usize| match bytes.get(at) {
            Some(byte) if ignores_case => byte.to_ascii_lowercase(),
            Some(&byte) => byte,
            None => 0,
        };
        match [byte(0), byte(1), byte(2)] {
            [b'\'', b's' | b't' | b'm' | b'd', _] => 2,
            [b'\'', b'r' | b'v', b'e'] | [b'\'', b'l', b'l'] => 3,
            // The long s, U+017F, folds to `s`.
            [b'\'', 0xC5, 0xBF] if ignores_case => 3,
            _ => 0,
        }
    }

    /// Where the match that starts at `at` ends. `at` must be before the end of the text.
    pub fn word_end(self, text: &str, at: usize) -> usize {
        let Some(first) = text[at..].chars().next() else { return at };
        // A contraction is a word of its own, except for GPT-4o.
        let contraction_len = self.contraction_len(&text.as_bytes()[at..]);
        if contraction_len > 0 && self != Self::Gpt4o {
            return at + contraction_len;
        }
        let after_space = at + usize::from(first == ' ');
        if self == Self::Gpt2 {
            return gpt2_word_end(text, at, after_space);
        }

        if let Some(end) = self.letters_end(text, at, first) {
            return end;
        }
        // `\p{N}{1,3}`, or `\p{N}` for Qwen.
        if is_number(first) {
            let most = if self == Self::Qwen { 1 } else { 3 };
            let digits = text[at..].chars().take(most).take_while(|&c| is_number(c));
            return at + digits.map(char::len_utf8).sum::<usize>();
        }
        // ` ?[^\s\p{L}\p{N}]+[\r\n]*`, where GPT-4o also allows slashes among the newlines.
        if let Some(symbols_end) = nonempty_run_end(text, after_space, is_symbol) {
            return run_end(text, symbols_end, |c| is_newline(c) || (c == '/' && self == Self::Gpt4o));
        }
        // `\s*[\r\n]+`, and failing that, whitespace as for GPT-2.
        let whitespace_end = run_end(text, at, is_whitespace);
        match text[at..whitespace_end].rfind(is_newline) {
            Some(last_newline) => at + last_newline + 1,
            None => whitespace_word_end(text, at, whitespace_end),
        }
    }

    /// Matches `[^\r\n\p{L}\p{N}]?\p{L}+`, or GPT-4o's forms of it, at `at`, where the character `first` stands.
    #[inline]
    fn letters_end(self, text: &str, at: usize, first: char) -> Option<usize> {
        let is_prefix = !is_newline(first) && !Traits::of(first).has(Traits::LETTER | Traits::NUMBER);
        let after_prefix = if is_prefix { at + first.len_utf8() } else { at };
        if self != Self::Gpt4o {
            return nonempty_run_end(text, after_prefix, is_letter);
        }
        // A mark can be the prefix or a letter. The regex tries it as the prefix first.
        let end = upper_then_lower_end(text, after_prefix)
            .or_else(|| upper_then_lower_end(text, at))
            .or_else(|| nonempty_run_end(text, after_prefix, may_be_upper))?;
        Some(end + self.contraction_len(&text.as_bytes()[end..]))
    }
}

/// Matches ` ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+` at `at`. `after_space` is past the optional space.
#[inline]
fn gpt2_word_end(text: &str, at: usize, after_space: usize) -> usize {
    let traits = text[after_space..].chars().next().map(Traits::of);
    match traits.filter(|traits| !traits.has(Traits::SPACE)) {
        Some(traits) if traits.has(Traits::LETTER) => run_end(text, after_space, is_letter),
        Some(traits) if traits.has(Traits::NUMBER) => run_end(text, after_space, is_number),
        Some(_) => run_end(text, after_space, is_symbol),
        None => whitespace_word_end(text, at, run_end(text, at, is_whitespace)),
    }
}

/// Matches `\s+(?!\S)|\s+` on the whitespace at `start..end`. A run leaves its last character to what follows, unless
/// that is its only character or nothing follows.
fn whitespace_word_end(text: &str, start: usize, end: usize) -> usize {
    let last_char = text.floor_char_boundary(end - 1);
    if end < text.len() && last_char > start { last_char } else { end }
}

/// Matches GPT-4o's first kind of word at `start`: any upper-case letters, and then at least one in lower case.
fn upper_then_lower_end(text: &str, start: usize) -> Option<usize> {
    let upper_end = run_end(text, start, may_be_upper);
    if let Some(end) = nonempty_run_end(text, upper_end, may_be_lower) {
        return Some(end);
    }
    // The regex backtracks to the last character that counts as both cases.
    let (offset, caseless) = text[start..upper_end].char_indices().rfind(|&(_, c)| may_be_lower(c))?;
    Some(start + offset + caseless.len_utf8())
}

impl Cuts {
    /// The first cut at or after `from`, which must not be 0, or else the end of the text.
    pub fn next(self, text: &str, from: usize) -> usize {
        debug_assert!(from > 0);
        let bytes = text.as_bytes();
        (from..bytes.len()).find(|&at| self.cuts_before(bytes, at)).unwrap_or(bytes.len())
    }

    #[inline]
    fn cuts_before(self, bytes: &[u8], at: usize) -> bool {
        let previous = bytes[at - 1];
        if previous <= b' ' {
            return false;
        }
        match bytes[at] {
            b' ' => true,
            b'\n' => self.newlines,
            // In UTF-8 the common ideographs run from `E4 B8 80` to `E9 BF BF`.
            0xE4 => self.ideographs && bytes[at + 1] >= 0xB8,
            0xE5..=0xE9 => self.ideographs,
            byte if byte.is_ascii_alphanumeric() => self.punctuation && previous.is_ascii_punctuation(),
            byte => self.punctuation && byte.is_ascii_punctuation(),
        }
    }
}
