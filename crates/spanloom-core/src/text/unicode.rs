//! What the engine needs to know of a character, in the Unicode versions that `tokenizers` 0.23.3 uses.
//!
//! | Property | Unicode | From |
//! |---|---|---|
//! | BERT's controls, punctuation and accents | 8 | `unicode_categories` |
//! | Normal forms, combining marks | 9 | `unicode-normalization-alignments` |
//! | Scripts | 9 | `ucd` |
//! | Classes in patterns | 16 | `unicode-general-category` |
//! | Lower case, digits | 17 | the standard library |
//!
//! Most of these are binary searches, so each character's answers are packed and remembered on first sight.

use std::iter::once;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use unicode_categories::UnicodeCategories;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization_alignments::{self as forms, IsNormalized};

/// A set of properties.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Traits(u16);

impl Traits {
    /// Lu, Lt, Lm, Lo or M: may stand in the capitalized part of a word.
    pub const UPPER: Self = Self(1);
    /// Ll, Lm, Lo or M: may stand in the lower-case part of a word.
    pub const LOWER: Self = Self(1 << 1);
    pub const LETTER: Self = Self(1 << 2);
    pub const NUMBER: Self = Self(1 << 3);
    pub const SPACE: Self = Self(1 << 4);
    /// `\w` of the `regex` crate.
    pub const WORD: Self = Self(1 << 5);
    pub const PUNCTUATION: Self = Self(1 << 6);
    /// Deleted by BERT's cleaning.
    pub const CONTROL: Self = Self(1 << 7);
    pub const NONSPACING: Self = Self(1 << 8);
    pub const HAS_LOWER_CASE: Self = Self(1 << 9);
    /// Has a combining class, so normal forms may move it.
    pub const NONSTARTER: Self = Self(1 << 10);
    pub const CHANGES_IN_NFC: Self = Self(1 << 11);
    pub const CHANGES_IN_NFD: Self = Self(1 << 12);
    pub const CHANGES_IN_NFKC: Self = Self(1 << 13);
    pub const CHANGES_IN_NFKD: Self = Self(1 << 14);
    const KNOWN: u16 = 1 << 15;

    #[inline]
    pub fn of(c: char) -> Self {
        // Zeroed pages cost nothing until a character on them is met, and racing writers store the same value.
        static MEMO: [AtomicU16; 0x11_0000] = [const { AtomicU16::new(0) }; 0x11_0000];
        let memo = &MEMO[c as usize];
        match memo.load(Relaxed) {
            0 => Self::learn(c, memo),
            bits => Self(bits),
        }
    }

    /// Whether any of the `wanted` properties holds.
    #[inline]
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }

    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[cold]
    fn learn(c: char, memo: &AtomicU16) -> Self {
        use Category::*;
        let category = get_general_category(c);
        let upper = matches!(category, UppercaseLetter | TitlecaseLetter);
        let caseless = matches!(category, ModifierLetter | OtherLetter);
        let letter = upper || caseless || category == LowercaseLetter;
        let mark = matches!(category, NonspacingMark | SpacingMark | EnclosingMark);
        let enclosed_letter =
            matches!(c as u32, 0x24B6..=0x24E9 | 0x1F130..=0x1F149 | 0x1F150..=0x1F169 | 0x1F170..=0x1F189);
        let joins_words = matches!(category, DecimalNumber | LetterNumber | ConnectorPunctuation) || is_joiner(c);
        let bits = [
            (Self::UPPER, upper || caseless || mark),
            (Self::LOWER, category == LowercaseLetter || caseless || mark),
            (Self::LETTER, letter),
            (Self::NUMBER, matches!(category, DecimalNumber | LetterNumber | OtherNumber)),
            (Self::SPACE, c.is_whitespace()),
            (Self::WORD, letter || mark || enclosed_letter || joins_words),
            (Self::PUNCTUATION, c.is_ascii_punctuation() || c.is_punctuation()),
            (Self::CONTROL, c == '\u{FFFD}' || (c.is_other() && !matches!(c, '\t' | '\n' | '\r'))),
            (Self::NONSPACING, c.is_mark_nonspacing()),
            (Self::HAS_LOWER_CASE, !c.to_lowercase().eq([c])),
            (Self::NONSTARTER, forms::char::canonical_combining_class(c) != 0),
            (Self::CHANGES_IN_NFC, forms::is_nfc_quick(once(c)) != IsNormalized::Yes),
            (Self::CHANGES_IN_NFD, forms::is_nfd_quick(once(c)) != IsNormalized::Yes),
            (Self::CHANGES_IN_NFKC, forms::is_nfkc_quick(once(c)) != IsNormalized::Yes),
            (Self::CHANGES_IN_NFKD, forms::is_nfkd_quick(once(c)) != IsNormalized::Yes),
        ]
        .iter()
        .fold(Self::KNOWN, |bits, &(property, holds)| if holds { bits | property.0 } else { bits });
        memo.store(bits, Relaxed);
        Self(bits)
    }
}

impl std::ops::BitOr for Traits {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.or(other)
    }
}

/// A mark that belongs to the grapheme cluster of its base: category M, less the few signs that UAX #29 sets apart.
pub(crate) fn is_mark(c: char) -> bool {
    let stands_apart = matches!(
        c as u32,
        0x102B | 0x102C | 0x1038 | 0x1062..=0x1064 | 0x1067..=0x106D | 0x1083 | 0x1087..=0x108C | 0x108F
            | 0x109A..=0x109C | 0x1A61 | 0x1A63 | 0x1A64 | 0xAA7B | 0xAA7D | 0x11720 | 0x11721
    );
    let traits = Traits::of(c);
    traits.has(Traits::UPPER) && !traits.has(Traits::LETTER) && !stands_apart
}

/// The zero-width joiner or non-joiner.
pub(crate) fn is_joiner(c: char) -> bool {
    matches!(c, '\u{200C}' | '\u{200D}')
}

/// The ideographs that BERT sets apart. The gap at U+2B820 and the missing later extensions are BERT's own.
pub(crate) fn is_ideograph(c: char) -> bool {
    matches!(
        c as u32,
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2B81F
            | 0x2B920..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}

/// The script that SentencePiece splits by: kana count as Han. Spaces and unassigned characters fit any.
pub(crate) fn script(c: char) -> Option<ucd::Script> {
    use ucd::{Codepoint, Script};
    match (c, c.script()) {
        (' ', _) => None,
        ('\u{30FC}', _) | (_, Some(Script::Hiragana | Script::Katakana)) => Some(Script::Han),
        (_, script) => script,
    }
}
