//! The bullets and numbers that start the items of a list.

use super::{is_blank, is_line_break, is_stop};

/// These are bullets wherever they stand. U+F0B7 and U+F0A7 are what Word's symbol fonts leave behind.
const BULLETS: [char; 17] =
    ['•', '◦', '‣', '⁃', '∙', '·', '●', '○', '▪', '■', '◆', '►', '▶', '➢', '・', '\u{F0B7}', '\u{F0A7}'];
/// These are also signs, as in "-18" and "+3".
const DASHES: [char; 6] = ['-', '*', '+', '–', '—', '→'];
/// The longest label of an item, in bytes.
const MAX_LABEL: usize = 12;

/// Whether a word is a Roman numeral below 40, in one case.
pub(super) fn is_roman(word: &str) -> bool {
    const UNITS: [&str; 10] = ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"];
    let units = word.trim_start_matches(['X', 'x']);
    let is_one_case = !word.contains(char::is_lowercase) || !word.contains(char::is_uppercase);
    !word.is_empty() && UNITS.iter().any(|unit| unit.eq_ignore_ascii_case(units)) && is_one_case
}

/// Whether a word is a number such as "7" or "2.1". Four digits are more likely a year.
pub(super) fn is_small_number(word: &str) -> bool {
    word.split('.').all(|part| (1..=3).contains(&part.chars().count()) && part.chars().all(char::is_numeric))
}

/// Whether a word can number an item, as "3", "iv" and "b" can.
fn is_label(word: &str) -> bool {
    is_small_number(word) || is_roman(word) || word.parse().is_ok_and(|c: char| c.is_ascii_alphabetic())
}

/// The length of the marker that starts a text, such as "-", "•", "3.", "b)" or "(iv)".
pub(crate) fn marker_len(text: &str) -> Option<usize> {
    let first = text.chars().next()?;
    let rest = &text[first.len_utf8()..];
    if BULLETS.contains(&first) || matches!(first, '①'..='⒛') {
        return Some(first.len_utf8());
    }
    if DASHES.contains(&first) {
        return rest.starts_with(|c: char| is_blank(c) || c.is_alphabetic()).then_some(first.len_utf8());
    }
    let inner = text.strip_prefix(['(', '（']).unwrap_or(text);
    let label_room = &inner[..inner.floor_char_boundary(MAX_LABEL)];
    let label_len =
        label_room.find(|c: char| !(c.is_ascii_alphabetic() || c.is_numeric() || c == '.')).unwrap_or(label_room.len());
    let has_own_closer = inner[label_len..].starts_with([')', '）', '、', '．']);
    // In "2.1.Open" the label ends at the last stop.
    let label_len = if has_own_closer { label_len } else { label_room[..label_len].rfind('.')? };
    let label = &inner[..label_len];
    let mut after_label = inner[label_len..].chars();
    let closer = after_label.next()?;
    let item = after_label.as_str();
    // Without a space, "2.5" is a number and "e.g" an abbreviation.
    let is_set_off = closer != '.'
        || item.chars().next().is_none_or(char::is_whitespace)
        || (is_small_number(label) && item.starts_with(char::is_alphabetic));
    (is_label(label.trim_end_matches('.')) && is_set_off).then_some(text.len() - item.len())
}

/// Splits a text into what stands before its last word, and that word, if it is short enough for a marker.
fn split_marker(text: &str) -> Option<(&str, &str)> {
    let before = text.trim_end_matches(|c: char| !c.is_whitespace() && (c.is_ascii() || !is_stop(c)));
    let word = &text[before.len()..];
    (word.len() <= MAX_LABEL).then_some((before.trim_end_matches(is_blank), word))
}

/// Whether only indentation, bullets and Markdown's `#` and `>` stand on the last line of `before`.
fn starts_line(before: &str) -> bool {
    let is_decoration = |c: char| is_blank(c) || matches!(c, '#' | '>') || BULLETS.contains(&c) || DASHES.contains(&c);
    before.trim_end_matches(is_decoration).chars().next_back().is_none_or(is_line_break)
}

/// Whether a text ends in the number of an item, so that a full stop after it belongs to that number.
pub(super) fn ends_with_item_number(text: &str) -> bool {
    let Some((before, word)) = split_marker(text) else { return false };
    let label = word.trim_start_matches(['*', '_', '(']);
    if !is_label(label) {
        return false;
    }
    // A list may also run on within a line: "Steps: 1. Open it. 2. Wait."
    let follows_sentence =
        before.ends_with(|c| is_stop(c) || c == ';') && !super::full_stop::ends_with_abbreviation(before);
    let is_first_item = before.ends_with([':', '：']) && matches!(label, "1" | "a" | "i");
    starts_line(before) || follows_sentence || is_first_item
}

/// Whether a text ends in a marker whose item is still to come.
pub(super) fn ends_with_marker(text: &str) -> bool {
    let Some((before, word)) = split_marker(text) else { return false };
    let is_marker = marker_len(word) == Some(word.len()) || word.parse().is_ok_and(|c| DASHES.contains(&c));
    is_marker && (starts_line(before) || before.ends_with(|c| is_stop(c) || matches!(c, ':' | ';')))
}
