//! Finds where chunks end, 64 bytes at a time.
//!
//! A window's bytes are classified into bit masks, and the boundaries follow from shifts and carries, with no branch
//! per word. `scalar` says the same one character at a time: it is the twin in tests, and takes doubtful windows.

mod masks;
mod scalar;
mod vector;

pub(crate) use vector::scan;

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

/// A split pattern that needs no regex engine. Its matches tile any text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Known {
    Gpt2,
    Llama3,
    Qwen,
    Gpt4o,
}

const PATTERNS: [(Known, &str); 4] = [
    (Known::Gpt2, GPT2_PATTERN),
    (Known::Llama3, LLAMA3_PATTERN),
    (Known::Qwen, QWEN_PATTERN),
    (Known::Gpt4o, GPT4O_PATTERN),
];

impl Known {
    pub fn recognise(pattern: &str) -> Option<Self> {
        PATTERNS.iter().find(|known| known.1 == pattern).map(|known| known.0)
    }
}

/// Cuts before a space that follows a visible byte, and at the further places named.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cuts {
    /// Before a line feed too.
    pub newlines: bool,
    /// Before ASCII punctuation, and between it and an ASCII letter or digit.
    pub punctuation: bool,
    /// Before U+4E00 to U+9FFF.
    pub ideographs: bool,
}

/// What a scan looks for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Rule {
    Words(Known),
    Cuts(Cuts),
}

/// A scan stops at the first window that reaches this many chunks.
const BLOCK: usize = if cfg!(test) { 40 } else { 896 };
/// Room for that many, and for all that one more window can hold.
const MAX_ENDS: usize = BLOCK + 128;

/// Where some consecutive chunks end.
pub(crate) struct Ends {
    positions: [u32; MAX_ENDS],
    len: usize,
    /// Whether the words have many characters beyond ASCII. It is only a hint.
    pub has_wide_chars: bool,
}

impl Default for Ends {
    fn default() -> Self {
        Self { positions: [0; MAX_ENDS], len: 0, has_wide_chars: false }
    }
}

impl Ends {
    pub fn as_slice(&self) -> &[u32] {
        &self.positions[..self.len]
    }

    #[inline(always)]
    fn push(&mut self, position: usize) {
        self.positions[self.len] = position as u32;
        self.len += 1;
    }

    /// Pushes `base` plus the index of each set bit. Storing eight at a time, needed or not, saves mispredictions.
    #[inline(always)]
    fn push_bits(&mut self, base: usize, mut bits: u64) {
        let count = bits.count_ones() as usize;
        let mut groups = self.positions[self.len..][..64].as_chunks_mut::<8>().0.iter_mut();
        let mut fill = |bits: &mut u64| {
            for position in groups.next().into_iter().flatten() {
                *position = base as u32 + bits.trailing_zeros();
                *bits &= bits.wrapping_sub(1);
            }
        };
        fill(&mut bits);
        fill(&mut bits);
        while bits != 0 {
            fill(&mut bits);
        }
        self.len += count;
    }
}

/// Visits the matches of GPT-2's pattern. The text must be shorter than 2 GiB.
#[inline]
pub fn gpt2_words<'a>(text: &'a str, mut word: impl FnMut(&'a str)) {
    let (cpu, mut ends, mut at) = (Cpu::detect(), Ends::default(), 0);
    while at < text.len() {
        scan(cpu, Rule::Words(Known::Gpt2), text, at, &mut ends);
        for &end in ends.as_slice() {
            word(&text[std::mem::replace(&mut at, end as usize)..end as usize]);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pipeline::pattern::Pattern;
    use crate::testing::text_of;

    const ASCII: &str =
        "a|the|Word|ABC|s|t|re|ll|VE|S|d| | | |  |\t|\n|\n|\r\n|'|'|.|--|/|(|1|23|4567|\x1f|\x0b|é|中|，|“";
    const ANY: &str = "a|B|s|LL|'|'| | |\n|/|.|7|é|É|ǅ|ʰ|中|丁|䷀|\u{301}|\u{a0}|\u{3000}|\u{85}|½|٣|ſ|ß|ﬆ|😀|𝐀|\
        aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa|                                   |111111111111111111111111111111111111";

    fn scan(cpu: Cpu, rule: Rule, text: &str) -> Vec<usize> {
        let (mut all, mut ends) = (Vec::new(), Ends::default());
        while all.last().unwrap_or(&0) < &text.len() {
            super::scan(cpu, rule, text, all.last().copied().unwrap_or(0), &mut ends);
            all.extend(ends.as_slice().iter().map(|&end| end as usize));
        }
        all
    }

    fn one_by_one(text: &str, next: impl Fn(usize) -> usize) -> Vec<usize> {
        std::iter::successors(Some(0), |&at| (at < text.len()).then(|| next(at))).skip(1).collect()
    }

    proptest! {
        #![proptest_config(crate::seeded!(1500))]

        #[test]
        fn every_scanner_agrees_with_the_regex(text in prop_oneof![text_of(ASCII, 400), text_of(ANY, 60)]) {
            static REGEXES: once_cell::race::OnceBox<[Pattern; 4]> = once_cell::race::OnceBox::new();
            let regexes = REGEXES.get_or_init(|| {
                Box::new(PATTERNS.map(|known| Pattern::new(&crate::spec::Pattern::Regex(known.1.into())).unwrap()))
            });
            for ((known, _), regex) in PATTERNS.into_iter().zip(regexes) {
                let mut want = Vec::new();
                regex.find(&text, |found| { want.push(found.end); Ok(()) }).unwrap();
                prop_assert_eq!(&one_by_one(&text, |at| known.word_end(&text, at)), &want, "{:?}", known);
                for cpu in [Cpu::PORTABLE, Cpu::detect()] {
                    prop_assert_eq!(&scan(cpu, Rule::Words(known), &text), &want, "{:?} {:?}", known, cpu);
                }
            }
        }

        #[test]
        fn cuts_by_masks_are_the_cuts_by_bytes(
            text in prop_oneof![text_of(ASCII, 400), text_of(ANY, 60)],
            (newlines, punctuation, ideographs) in any::<(bool, bool, bool)>(),
        ) {
            let cuts = Cuts { newlines, punctuation, ideographs };
            for cpu in [Cpu::PORTABLE, Cpu::detect()] {
                prop_assert_eq!(scan(cpu, Rule::Cuts(cuts), &text), one_by_one(&text, |at| cuts.next(&text, at + 1)));
            }
        }
    }
}
