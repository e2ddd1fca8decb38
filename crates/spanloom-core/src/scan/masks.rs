//! The scanners as logic on bit masks. Bit `i` stands for byte `i`, so `mask << 1` reads "after such a byte".

use super::vector::Window;
use super::{BLOCK, Cuts, Ends, Known, Rule};
use crate::text::unicode::Traits;

#[inline(always)]
pub(super) fn scan<W: Window>(load: impl Fn(&[u8; 64]) -> W, rule: Rule, text: &str, mut at: usize, ends: &mut Ends) {
    (ends.len, ends.has_wide_chars) = (0, false);
    while at < text.len() && ends.len < BLOCK {
        let rest = &text.as_bytes()[at..];
        let is_last = rest.len() < 64;
        let window = rest.first_chunk().map_or_else(
            || {
                let mut padded = [0; 64];
                padded[..rest.len()].copy_from_slice(rest);
                load(&padded)
            },
            &load,
        );
        let inside = if is_last { (1 << rest.len()) - 1 } else { !0 };
        match rule {
            Rule::Cuts(cuts) => {
                // A cut needs the bytes on both sides, so windows overlap by two.
                ends.push_bits(at, cut_bits(window, cuts) & inside & !(1 << 63));
                at += 62;
            }
            Rule::Words(known) => {
                ends.has_wide_chars |= window.within(0x80, 0xFF).count_ones() > 12;
                let starts =
                    Classes::new(window, known, text, at, inside).map_or(0, |classes| classes.starts(known, rest));
                if starts != 0 {
                    ends.push_bits(at, starts);
                    at += starts.ilog2() as usize;
                } else {
                    let doubtful_end = text.len().min(at + 56);
                    while at < doubtful_end {
                        at = known.word_end(text, at);
                        ends.push(at);
                    }
                    continue;
                }
            }
        }
        if is_last {
            return ends.push(text.len());
        }
    }
}

#[inline(always)]
fn cut_bits(window: impl Window, cuts: Cuts) -> u64 {
    let mut bits = window.equal(b' ');
    if cuts.newlines {
        bits |= window.equal(b'\n');
    }
    if cuts.punctuation {
        let plain = window.within(b'a', b'z') | window.within(b'A', b'Z') | window.within(b'0', b'9');
        let punctuation = window.within(b'!', b'~') & !plain;
        bits |= punctuation | (plain & punctuation << 1);
    }
    if cuts.ideographs {
        bits |= ideographs(window);
    }
    bits & !window.within(0, b' ') << 1
}

/// The first bytes of U+4E00 to U+9FFF, which are all letters without case.
#[inline(always)]
fn ideographs(window: impl Window) -> u64 {
    window.within(0xE5, 0xE9) | (window.equal(0xE4) & window.within(0xB8, 0xBF) >> 1)
}

/// Takes the lowest set bit out of `bits` and gives its index.
#[inline(always)]
fn pop(bits: &mut u64) -> Option<usize> {
    let index = (*bits != 0).then(|| bits.trailing_zeros() as usize);
    *bits &= bits.wrapping_sub(1);
    index
}

/// The classes of a window that starts with a word. All bytes of a character have its class.
struct Classes {
    inside: u64,
    continuation: u64,
    upper: u64,
    lower: u64,
    digit: u64,
    whitespace: u64,
    space: u64,
    newline: u64,
    apostrophe: u64,
}

impl Classes {
    /// `None` if the window holds something that only the scalar scanner knows.
    #[inline(always)]
    fn new(window: impl Window, known: Known, text: &str, at: usize, inside: u64) -> Option<Self> {
        let space = window.equal(b' ');
        let mut classes = Self {
            inside,
            continuation: 0,
            upper: window.within(b'A', b'Z'),
            lower: window.within(b'a', b'z'),
            digit: window.within(b'0', b'9'),
            whitespace: space | window.within(b'\t', b'\r'),
            space,
            newline: if known == Known::Gpt2 { 0 } else { window.equal(b'\n') | window.equal(b'\r') },
            apostrophe: window.equal(b'\''),
        };
        if known == Known::Gpt4o && window.equal(b'/') & classes.newline << 1 != 0 {
            return None;
        }
        let mut leads = window.within(0xC0, 0xFF);
        if leads != 0 {
            classes.continuation = window.within(0x80, 0xBF);
            if known != Known::Gpt4o {
                let common = ideographs(window);
                classes.lower |= common | common << 1 | common << 2;
                leads &= !common;
            }
        }
        while let Some(index) = pop(&mut leads) {
            let c = text[at + index..].chars().next()?;
            let (traits, bytes) = (Traits::of(c), ((1u64 << c.len_utf8()) - 1) << index);
            let caseless = traits.has(Traits::UPPER) && traits.has(Traits::LOWER);
            if traits.has(Traits::SPACE | Traits::NUMBER) || (caseless && known == Known::Gpt4o) {
                return None;
            }
            let letter = if traits.has(Traits::LETTER) { bytes } else { 0 };
            classes.lower |= if traits.has(Traits::LOWER) { letter } else { 0 };
            classes.upper |= if traits.has(Traits::LOWER) { 0 } else { letter };
        }
        Some(classes)
    }

    /// The words after the first that certainly start in this window.
    #[inline(always)]
    fn starts(&self, known: Known, bytes: &[u8]) -> u64 {
        let &Self { inside, continuation, digit, whitespace, space, newline, .. } = self;
        let letter = self.upper | self.lower;
        let visible = !whitespace & inside;
        let other = visible & !letter & !digit;
        let opening = |class: u64| class & !(class << 1);
        let last_blank = whitespace & !newline & visible >> 1;

        let mut starts = 1 | last_blank;
        if known == Known::Gpt2 {
            starts |= opening(whitespace) | ((opening(letter) | opening(digit) | opening(other)) & !(space << 1));
        } else {
            let symbols = opening(other) & !(space << 1);
            // Adding a bit at the start of a run carries it to just past the run.
            let after_one_symbol = (symbols << 1).wrapping_add(continuation) & !continuation;
            let absorbed = newline & !newline.wrapping_add(newline & other << 1);
            starts |= symbols | opening(whitespace & !absorbed);
            starts |= opening(letter) & !after_one_symbol & !(last_blank << 1);
            starts |= self.indent_starts() | self.digit_starts(known);
            if known == Known::Gpt4o {
                starts |= self.upper & self.lower << 1;
            }
        }

        let mut apostrophes = self.apostrophe & if known == Known::Gpt4o { letter << 1 } else { starts };
        while let Some(index) = pop(&mut apostrophes) {
            let len = known.contraction(&bytes[index..]);
            if len > 0 {
                let after = 1 << len << index;
                starts = starts & !(((1 << len) - 1) << index) | after;
                if known == Known::Gpt4o {
                    apostrophes &= !after;
                } else {
                    starts |= 1 << index;
                }
            }
        }

        // Whitespace that runs to the edge of the window may go on, and what follows it decides its cuts.
        let certain =
            if inside == !0 { u64::MAX.checked_shr((visible << 1 >> 1).leading_zeros()).unwrap_or(0) } else { inside };
        starts & certain & !1
    }

    /// The blanks that follow the last line break in their run of whitespace.
    #[inline(always)]
    fn indent_starts(&self) -> u64 {
        let blank = self.whitespace & !self.newline;
        let (mut candidates, mut starts) = (blank & self.newline << 1, 0);
        while let Some(index) = pop(&mut candidates) {
            let after_blanks = blank.wrapping_add(1 << index) & !blank;
            starts |= u64::from(after_blanks & self.newline == 0) << index;
        }
        starts
    }

    #[inline(always)]
    fn digit_starts(&self, known: Known) -> u64 {
        let digit = self.digit;
        if known == Known::Qwen {
            return digit;
        }
        let (mut group, mut starts) = (digit & !(digit << 1), 0);
        while group != 0 {
            starts |= group;
            group = group << 3 & digit & digit << 1 & digit << 2;
        }
        starts
    }
}
