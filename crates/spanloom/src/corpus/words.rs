//! Words for counting: lower-case runs of letters, marks, numbers and apostrophes.
//!
//! One word has one spelling, however it was typed: it is in NFC, has no soft hyphens, and its apostrophes are U+0027.

use std::borrow::Cow;
use std::ops::Range;

use unicode_general_category::get_general_category;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfc_quick};

use crate::{Span, flags};

const SOFT_HYPHEN: char = '\u{AD}';
/// They choose the shapes of letters, as within Persian and Indic words.
const JOINERS: [char; 2] = ['\u{200C}', '\u{200D}'];

fn is_solid(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric()
    } else {
        get_general_category(c).abbreviation().starts_with(['L', 'M', 'N'])
    }
}

/// Whether a character is among the commonest that never change a word's spelling, which spares them the tables.
fn is_settled(c: char) -> bool {
    match c {
        SOFT_HYPHEN => false,
        '\0'..='\u{2FF}' | 'Ѐ'..='ҁ' | 'ぁ'..='ゖ' | 'ァ'..='ー' | '一'..='鿿' | '가'..='힣' => true,
        _ => false,
    }
}

/// The one spelling of a word, in whichever case it has.
pub(super) fn spelling(word: &str) -> Cow<'_, str> {
    let is_spelled_so = word.chars().all(is_settled)
        || (!word.contains([SOFT_HYPHEN, '’']) && is_nfc_quick(word.chars()) == IsNormalized::Yes);
    if is_spelled_so {
        return word.into();
    }
    word.chars().filter(|&c| c != SOFT_HYPHEN).map(|c| if c == '’' { '\'' } else { c }).nfc().collect()
}

/// Visits the words of a text in lower case, each with its bytes in `lower`.
fn runs(lower: &str, legacy: bool, mut word: impl FnMut(&str, Range<usize>)) {
    let mut current: Option<Range<usize>> = None;
    let mut after_solid = false;
    for (at, c) in lower.char_indices().chain([(lower.len(), ' ')]) {
        // These neither start nor end a word, so they count only if it goes on after them.
        if !legacy && (c == SOFT_HYPHEN || JOINERS.contains(&c)) {
            continue;
        }
        let end = at + c.len_utf8();
        let solid = is_solid(c) && (c.is_ascii() || !legacy);
        let is_inner_apostrophe =
            c == '’' && !legacy && after_solid && lower[end..].trim_start_matches(SOFT_HYPHEN).starts_with(is_solid);
        after_solid = solid;
        if solid || c == '\'' || is_inner_apostrophe {
            current.get_or_insert(at..end).end = end;
        } else if let Some(bytes) = current.take() {
            word(&spelling(&lower[bytes.clone()]), bytes);
        }
    }
}

/// Visits the words of a text. `buffer` is only working memory.
#[inline]
pub(super) fn each_word(text: &str, buffer: &mut String, mut word: impl FnMut(&str)) {
    if !text.is_ascii() {
        return runs(&text.to_lowercase(), false, |run, _| word(run));
    }
    text.clone_into(buffer);
    buffer.make_ascii_lowercase();
    // A bit for each byte of a word, 64 at a time. Where the bits change, a word starts or ends.
    let (mut start, mut inside) = (0, false);
    for (base, block) in (0..).step_by(64).zip(buffer.as_bytes().chunks(64)) {
        let bits =
            flags::mask(block.iter().map(|byte| byte.is_ascii_lowercase() | byte.is_ascii_digit() | (*byte == b'\'')));
        for at in flags::set_bits(bits ^ (bits << 1 | u64::from(inside)), base) {
            if inside {
                word(&buffer[start..at]);
            }
            (start, inside) = (at, !inside);
        }
    }
    if inside {
        word(&buffer[start..]);
    }
}

fn with_spans(text: &str, legacy: bool) -> Vec<(String, Span)> {
    // Where each character ends in lower case. The two forms of sigma are equally long.
    let mut ends = text
        .chars()
        .scan(0, |at, c| (*at += c.to_lowercase().map(char::len_utf8).sum::<usize>(), Some(*at)).1)
        .enumerate()
        .peekable();
    let mut char_at = |byte: usize| {
        while ends.next_if(|&(_, end)| end <= byte).is_some() {}
        ends.peek().map_or(0, |&(index, _)| index)
    };
    let mut words = Vec::new();
    runs(&text.to_lowercase(), legacy, |word, bytes| {
        words.push((word.into(), (char_at(bytes.start)..char_at(bytes.end - 1) + 1).into()))
    });
    words
}

/// The words of a text in lower case and NFC, without soft hyphens, each with its code points in the text.
pub fn tokenize(text: &str) -> Vec<(String, Span)> {
    with_spans(text, false)
}

/// Like [`tokenize`], but as in Reframr only ASCII counts, so `café` gives `caf`.
pub fn legacy_tokenize(text: &str) -> Vec<(String, Span)> {
    with_spans(text, true)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(spanloom_core::seeded!(500))]

        #[test]
        fn ascii_by_masks_gives_the_same_words(text in "[aZ9' _@`{/:]{0,200}|[aZ]{63,65}") {
            let mut words = Vec::new();
            super::each_word(&text, &mut String::new(), |word| words.push(word.to_owned()));
            prop_assert_eq!(words, super::tokenize(&text).into_iter().map(|word| word.0).collect::<Vec<_>>());
        }
    }
}
