//! What the engine needs to know of a character, in the Unicode versions that `tokenizers` 0.23.3 uses.
//!
//! | Property | Unicode | From |
//! |---|---|---|
//! | BERT's controls, punctuation and accents | 8 | `unicode_categories` |
//! | Normal forms, combining marks | 9 | `unicode-normalization-alignments` |
//! | Scripts | 9 | `ucd` |
//! | Classes in patterns | 16 | `unicode-general-category` |
//! | Lower case, digits | 17 | the standard library |
//! | Grapheme clusters | 17 | `unicode-segmentation` |
//!
//! Other tables would give other ids: a current NFKC rewrites U+32FF, which version 9 leaves alone. The crates that hold
//! old tables are pinned. The last two rows can move with the compiler or a lock file, so tests here watch them.
//!
//! Most of these are binary searches, so each character's answers are packed and remembered on first sight.

use std::iter::once;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use unicode_categories::UnicodeCategories;
use unicode_general_category::{GeneralCategory as Category, get_general_category};
use unicode_normalization_alignments::{self as forms, IsNormalized};

const CODE_POINTS: usize = char::MAX as usize + 1;

/// A set of properties of characters, with one bit for each. Names such as Lu are general categories.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Traits(u16);

impl Traits {
    /// Lu, Lt, Lm, Lo or M: may stand in the capitalized part of a word.
    pub const UPPER: Self = Self(1);
    /// Ll, Lm, Lo or M: may stand in the lower-case part of a word.
    pub const LOWER: Self = Self(1 << 1);
    /// Category L.
    pub const LETTER: Self = Self(1 << 2);
    /// Category N.
    pub const NUMBER: Self = Self(1 << 3);
    /// The property White_Space.
    pub const SPACE: Self = Self(1 << 4);
    /// `\w` of the `regex` crate.
    pub const WORD: Self = Self(1 << 5);
    /// Category P and all ASCII punctuation, so "$" has it and "€" does not.
    pub const PUNCTUATION: Self = Self(1 << 6);
    /// Deleted by BERT's cleaning.
    pub const CONTROL: Self = Self(1 << 7);
    /// Category Mn, the accents that BERT strips.
    pub const NONSPACING: Self = Self(1 << 8);
    /// Changes when it is put in lower case.
    pub const HAS_LOWER_CASE: Self = Self(1 << 9);
    /// Has a combining class, so normal forms may move it.
    pub const NONSTARTER: Self = Self(1 << 10);
    // These four hold unless the quick check of UAX #15 is certain that the form keeps the character.
    pub const CHANGES_IN_NFC: Self = Self(1 << 11);
    pub const CHANGES_IN_NFD: Self = Self(1 << 12);
    pub const CHANGES_IN_NFKC: Self = Self(1 << 13);
    pub const CHANGES_IN_NFKD: Self = Self(1 << 14);
    /// Set for every character that has been looked up, so that 0 can mean that it has not.
    const KNOWN: u16 = 1 << 15;

    /// The properties of `c`.
    #[inline]
    pub fn of(c: char) -> Self {
        // Zeroed pages cost nothing until a character on them is met, and racing writers store the same value.
        static MEMO: [AtomicU16; CODE_POINTS] = [const { AtomicU16::new(0) }; CODE_POINTS];
        let memo = &MEMO[c as usize];
        match memo.load(Relaxed) {
            0 => Self::look_up(c, memo),
            bits => Self(bits),
        }
    }

    /// Whether any of the `wanted` properties holds.
    #[inline]
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }

    /// The union of two sets. Unlike `|`, it can be used in a constant.
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Asks the tables about `c`, and stores the answers in `memo`.
    #[cold]
    fn look_up(c: char, memo: &AtomicU16) -> Self {
        use Category::*;
        let category = get_general_category(c);
        let upper = matches!(category, UppercaseLetter | TitlecaseLetter);
        let caseless = matches!(category, ModifierLetter | OtherLetter);
        let letter = upper || caseless || category == LowercaseLetter;
        let mark = matches!(category, NonspacingMark | SpacingMark | EnclosingMark);
        // Letters in circles and squares, such as "Ⓐ", are symbols by category but count as alphabetic.
        let enclosed_letter =
            matches!(c as u32, 0x24B6..=0x24E9 | 0x1F130..=0x1F149 | 0x1F150..=0x1F169 | 0x1F170..=0x1F189);
        let joins_words = matches!(category, DecimalNumber | LetterNumber | ConnectorPunctuation) || is_joiner(c);
        let answers = [
            (Self::UPPER, upper || caseless || mark),
            (Self::LOWER, category == LowercaseLetter || caseless || mark),
            (Self::LETTER, letter),
            (Self::NUMBER, matches!(category, DecimalNumber | LetterNumber | OtherNumber)),
            (Self::SPACE, c.is_whitespace()),
            (Self::WORD, letter || mark || enclosed_letter || joins_words),
            (Self::PUNCTUATION, is_punctuation(c)),
            (Self::CONTROL, c == '\u{FFFD}' || (c.is_other() && !matches!(c, '\t' | '\n' | '\r'))),
            (Self::NONSPACING, c.is_mark_nonspacing()),
            (Self::HAS_LOWER_CASE, !c.to_lowercase().eq([c])),
            (Self::NONSTARTER, forms::char::canonical_combining_class(c) != 0),
            (Self::CHANGES_IN_NFC, forms::is_nfc_quick(once(c)) != IsNormalized::Yes),
            (Self::CHANGES_IN_NFD, forms::is_nfd_quick(once(c)) != IsNormalized::Yes),
            (Self::CHANGES_IN_NFKC, forms::is_nfkc_quick(once(c)) != IsNormalized::Yes),
            (Self::CHANGES_IN_NFKD, forms::is_nfkd_quick(once(c)) != IsNormalized::Yes),
        ];
        let mut bits = Self::KNOWN;
        for (property, holds) in answers {
            if holds {
                bits |= property.0;
            }
        }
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
    // Marks have no bit of their own. They are all that `UPPER` holds besides letters.
    let traits = Traits::of(c);
    traits.has(Traits::UPPER) && !traits.has(Traits::LETTER) && !stands_apart
}

/// Whether `c` has [`Traits::PUNCTUATION`], without looking up its other properties.
pub(crate) fn is_punctuation(c: char) -> bool {
    c.is_ascii_punctuation() || c.is_punctuation()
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
    const KANA_LENGTH_MARK: char = '\u{30FC}';
    match (c, c.script()) {
        (' ', _) => None,
        (KANA_LENGTH_MARK, _) | (_, Some(Script::Hiragana | Script::Katakana)) => Some(Script::Han),
        (_, script) => script,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_compiler_has_the_unicode_version_that_ids_were_verified_with() {
        assert_eq!(
            char::UNICODE_VERSION,
            (17, 0, 0),
            "Lowercase and Digits use the standard library's tables, so characters that are new in this version of \
             Unicode may get other ids than `tokenizers` gives. Compare the two on those characters. If they agree, \
             update this test and the table at the top of this file; if not, leave the new characters out of \
             `HAS_LOWER_CASE` and `Matcher::Numeric`. Rust 1.95 has the verified tables."
        );
    }

    #[test]
    fn grapheme_clusters_have_the_unicode_version_that_ids_were_verified_with() {
        assert_eq!(
            unicode_segmentation::UNICODE_VERSION,
            (17, 0, 0),
            "The Precompiled normalizer goes by grapheme clusters, so SentencePiece models may get other ids than \
             `tokenizers` gives. Go back with `cargo update unicode-segmentation --precise 1.13.3`, or compare the two \
             on the characters whose clusters changed and then update this test and the table at the top of this file."
        );
    }
}
