//! Stops, quotation marks and brackets in every script. Positions are bytes.

use ucd::Codepoint;
use unicode_general_category::{GeneralCategory, get_general_category};

use super::is_line_break;

/// How far back straight quotation marks are counted, in bytes.
const MAX_QUOTATION: usize = 1024;

/// Whether a character can end a sentence.
#[inline]
pub(crate) fn is_stop(c: char) -> bool {
    match c {
        '.' | '!' | '?' => true,
        '\0'..='\u{37D}' => false,
        // The ellipsis, the Greek question mark, and the stops of Tibetan and Khmer, which the table lacks.
        '…' | '\u{37E}' | '།' | '༎' | '។' | '៕' => true,
        _ => get_general_category(c) == GeneralCategory::OtherPunctuation && c.is_sentence_terminal(),
    }
}

/// Whether a character is a comma, a semicolon or a colon.
pub(super) fn is_pause(c: char) -> bool {
    matches!(c, ',' | ';' | ':' | '，' | '、' | '；' | '：' | '､' | '،' | '؛')
}

/// Whether a character is of Chinese, Japanese or Korean, where a sentence needs no space before it.
pub(super) fn is_east_asian(c: char) -> bool {
    matches!(c, '\u{2E80}'..='\u{9FFF}' | '\u{AC00}'..='\u{D7FF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}')
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Opening,
    Closing,
}

/// What the quotation mark or bracket at `at` does. Other characters give `None`.
fn side(text: &str, at: usize) -> Option<Side> {
    let mark = text[at..].chars().next()?;
    // A bracket always does the same. The shape of a quotation mark is only a hint, and a straight one gives none.
    let by_shape = match mark {
        '"' | '\'' | '＂' => None,
        '¿' | '¡' => return Some(Side::Opening),
        _ if mark.is_ascii_alphanumeric() => return None,
        _ => match get_general_category(mark) {
            GeneralCategory::OpenPunctuation => return Some(Side::Opening),
            GeneralCategory::ClosePunctuation => return Some(Side::Closing),
            GeneralCategory::InitialPunctuation => Some(Side::Opening),
            GeneralCategory::FinalPunctuation => Some(Side::Closing),
            _ => return None,
        },
    };
    // One shape opens in one language and closes in another, as in “English” and „German“. So spaces come first.
    let is_free_before = text[..at].chars().next_back().is_none_or(char::is_whitespace);
    let next = text[at + mark.len_utf8()..].chars().next();
    let is_free_after = next.is_none_or(|c| c.is_whitespace() || matches!(c, '.' | ',' | ';' | ':' | '!' | '?' | ')'));
    Some(match (is_free_before, is_free_after) {
        (true, false) => Side::Opening,
        (false, true) => Side::Closing,
        _ => by_shape.unwrap_or_else(|| side_by_count(&text[..at], mark)),
    })
}

/// Straight quotation marks open and close in turn within a line.
fn side_by_count(before: &str, mark: char) -> Side {
    let recent = &before[before.ceil_char_boundary(before.len().saturating_sub(MAX_QUOTATION))..];
    let line = recent.rsplit(is_line_break).next().unwrap_or(recent);
    if line.matches(mark).count().is_multiple_of(2) { Side::Opening } else { Side::Closing }
}

/// Whether a quotation or a bracket opens at `at`.
pub(super) fn opens(text: &str, at: usize) -> bool {
    side(text, at) == Some(Side::Opening)
}

/// Whether a quotation or a bracket closes at `at`.
pub(super) fn closes(text: &str, at: usize) -> bool {
    side(text, at) == Some(Side::Closing)
}

/// Whether the character at `at` belongs to the words before it, so that no piece of the text should start with it.
pub(crate) fn clings_to_previous(text: &str, at: usize) -> bool {
    text[at..].starts_with(|c| is_stop(c) || is_pause(c)) || closes(text, at)
}
