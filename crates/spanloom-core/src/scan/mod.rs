//! Finds where snippets end, 64 bytes at a time. A *snippet* is the word or so of text that the cache remembers.
//!
//! A [`Rule`] says what to look for: the matches of a well-known split pattern, or cuts before spaces. The bytes of a
//! *window* are classified into bit masks, and the boundaries follow from shifts and carries, with no branch per word.
//!
//! | File | Job |
//! |---|---|
//! | `scalar` | Both rules, a character at a time. It is the twin in tests, and takes the windows that masks cannot decide |
//! | `window` | Sixty-four bytes, and the masks that can be made of them |
//! | `masks` | The loop over windows, and the rule for cuts |
//! | `words` | The rule for split patterns |
//! | `ends` | The list of results |
//!
//! Positions are in bytes, and the snippets tile the text.

mod ends;
mod masks;
mod scalar;
mod window;
mod words;

pub(crate) use ends::Ends;
pub(crate) use masks::scan;

use crate::arch::Cpu;
use crate::spec::GPT2_PATTERN;

pub(crate) const LLAMA3_PATTERN: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN_PATTERN: &str =
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const GPT4O_PATTERN: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|",
    r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);

/// A split pattern that needs no regex engine. Its matches, which are called words here, tile any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Known {
    /// Runs of letters, of digits or of symbols, each with at most one space before it.
    Gpt2,
    /// Letters may also follow one symbol, digits come in threes, and line breaks stay with what precedes them.
    Llama3,
    /// As [`Known::Llama3`], but each digit stands alone.
    Qwen,
    /// As [`Known::Llama3`], but "camelCase" is two words, and a contraction stays with its word.
    Gpt4o,
}

impl Known {
    const ALL: [Self; 4] = [Self::Gpt2, Self::Llama3, Self::Qwen, Self::Gpt4o];

    /// The known pattern that is spelled exactly like this regex, if any is.
    pub fn recognise(regex: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|known| known.regex() == regex)
    }

    fn regex(self) -> &'static str {
        match self {
            Self::Gpt2 => GPT2_PATTERN,
            Self::Llama3 => LLAMA3_PATTERN,
            Self::Qwen => QWEN_PATTERN,
            Self::Gpt4o => GPT4O_PATTERN,
        }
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

/// What a scan looks for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    Words(Known),
    Cuts(Cuts),
}

/// Visits the matches of GPT-2's pattern. The text must be shorter than 2 GiB.
#[inline]
pub fn gpt2_words<'a>(text: &'a str, mut word: impl FnMut(&'a str)) {
    let cpu = Cpu::detect();
    let mut ends = Ends::default();
    let mut start = 0;
    while start < text.len() {
        scan(cpu, Rule::Words(Known::Gpt2), text, start, &mut ends);
        for &end in ends.as_slice() {
            word(&text[start..end as usize]);
            start = end as usize;
        }
    }
}

#[cfg(test)]
mod tests {
    use once_cell::race::OnceBox;
    use proptest::prelude::*;

    use super::*;
    use crate::pipeline::pattern::Pattern;
    use crate::spec;
    use crate::testing::text_of;

    /// Parts of texts that the masks decide, and parts that often send a window to the scalar scanner.
    const COMMON: &str =
        "a|the|Word|ABC|s|t|re|ll|VE|S|d| | | |  |\t|\n|\n|\r\n|'|'|.|--|/|(|1|23|4567|\x1f|\x0b|é|中|，|“";
    const RARE: &str = "a|B|s|LL|'|'| | |\n|/|.|7|é|É|ǅ|ʰ|中|丁|䷀|\u{301}|\u{a0}|\u{3000}|\u{85}|½|٣|ſ|ß|ﬆ|😀|𝐀|\
        aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa|                                   |111111111111111111111111111111111111";

    fn texts() -> impl Strategy<Value = String> {
        prop_oneof![text_of(COMMON, 400), text_of(RARE, 60)]
    }

    fn ends_by_masks(cpu: Cpu, rule: Rule, text: &str) -> Vec<usize> {
        let mut all = Vec::new();
        let mut ends = Ends::default();
        let mut at = 0;
        while at < text.len() {
            scan(cpu, rule, text, at, &mut ends);
            all.extend(ends.as_slice().iter().map(|&end| end as usize));
            at = all[all.len() - 1];
        }
        all
    }

    fn ends_one_by_one(text: &str, end_after: impl Fn(usize) -> usize) -> Vec<usize> {
        let mut all = Vec::new();
        let mut at = 0;
        while at < text.len() {
            at = end_after(at);
            all.push(at);
        }
        all
    }

    fn ends_by_regex(known: Known, text: &str) -> Vec<usize> {
        static COMPILED: [OnceBox<Pattern>; Known::ALL.len()] = [const { OnceBox::new() }; Known::ALL.len()];
        let compile = || Box::new(Pattern::new(&spec::Pattern::Regex(known.regex().into())).unwrap());
        let regex = COMPILED[known as usize].get_or_init(compile);
        let mut all = Vec::new();
        let result = regex.find(text, |found| {
            all.push(found.end);
            Ok(())
        });
        result.unwrap();
        all
    }

    proptest! {
        #![proptest_config(crate::seeded!(1500))]

        #[test]
        fn every_scanner_agrees_with_the_regex(text in texts()) {
            for known in Known::ALL {
                let want = ends_by_regex(known, &text);
                prop_assert_eq!(&ends_one_by_one(&text, |at| known.word_end(&text, at)), &want, "{:?}", known);
                for cpu in Cpu::available() {
                    prop_assert_eq!(&ends_by_masks(cpu, Rule::Words(known), &text), &want, "{:?} {:?}", known, cpu);
                }
            }
        }

        #[test]
        fn cuts_by_masks_are_the_cuts_by_bytes(text in texts(), newlines: bool, punctuation: bool, ideographs: bool) {
            let cuts = Cuts { newlines, punctuation, ideographs };
            let want = ends_one_by_one(&text, |at| cuts.next(&text, at + 1));
            for cpu in Cpu::available() {
                prop_assert_eq!(&ends_by_masks(cpu, Rule::Cuts(cuts), &text), &want);
            }
        }
    }
}
