//! Telling the full stop of a sentence from that of an abbreviation, an initial or an ordinal number.

use unicode_general_category::{GeneralCategory, get_general_category};

use super::abbreviations::{
    ACRONYMS, AMBIGUOUS, BEFORE_NUMBERS, BEFORE_ORDINALS, CALENDAR, LEADING, LETTERED, SENTENCE_STARTERS, TITLES,
    TRAILING, is_clipped,
};
use super::lists::{is_roman, is_small_number};
use super::marks::is_east_asian;

/// What a word before a full stop is.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// No abbreviation, as far as is known.
    Word,
    /// An abbreviation that needs something after it: "Capt.", "e.g.".
    Leading,
    /// One that as a rule has something after it: "U.S.", "St.", "signif.", or an initial.
    Ambiguous,
    /// One that often closes a sentence: "etc.", "Ltd.".
    Trailing,
}

/// Whether a character can be part of an abbreviation, as in "w/o", "U.S" or "°C".
fn is_in_word(c: char) -> bool {
    c.is_alphanumeric()
        || matches!(c, '.' | '\'' | '’' | '/' | '°')
        || (!c.is_ascii() && get_general_category(c) == GeneralCategory::NonspacingMark)
}

/// The word that ends a text, with any stops inside it.
fn last_word(text: &str) -> &str {
    let word = &text[text.trim_end_matches(|c| is_in_word(c) && !is_east_asian(c)).len()..];
    word.trim_start_matches(['.', '\'', '’'])
}

/// The word that starts a text, after any opening marks.
pub(super) fn first_word(text: &str) -> &str {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && !c.is_whitespace());
    &text[..text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len())]
}

/// Whether the writer uses capitals at all. If not, a small letter after a stop says nothing.
pub(super) fn uses_capitals(before: &str) -> bool {
    before.contains(char::is_uppercase)
}

fn is_all_capitals(word: &str) -> bool {
    word.chars().nth(1).is_some() && word.contains(char::is_uppercase) && !word.contains(char::is_lowercase)
}

fn is_one_letter(word: &str) -> bool {
    word.parse().is_ok_and(char::is_alphabetic)
}

/// Whether a word has an ending that a word cut short would not have.
fn looks_whole(word: &str) -> bool {
    word.len() >= 5 && ["e", "y", "ed", "ing", "ion", "ment", "ness"].iter().any(|ending| word.ends_with(ending))
}

/// Judges a word, given without its final stop, by the lists and then by its shape.
fn kind(word: &str) -> Kind {
    // French and Italian attach an article: "l'art.".
    let word = match word.split_once(['\'', '’']) {
        Some((_, rest)) if rest.len() > 2 => rest,
        _ => word,
    };
    if LEADING.contains(word) || (word.starts_with(char::is_uppercase) && TITLES.contains(word)) {
        return Kind::Leading;
    }
    if TRAILING.contains(word) {
        return Kind::Trailing;
    }
    let is_short = |part: &str| (1..=2).contains(&part.chars().count()) && !part.contains(char::is_numeric);
    let is_dotted = word.contains('.') && word.split('.').all(is_short);
    let is_consonant = |byte: u8| byte.is_ascii_alphabetic() && !b"aeiouy".contains(&byte.to_ascii_lowercase());
    let lacks_vowels = word.bytes().all(is_consonant) && word.contains(char::is_lowercase);
    // Thai writes full stops only in abbreviations.
    let is_thai = word.ends_with(|c| matches!(c, 'ก'..='๎'));
    if is_one_letter(word) || is_dotted || lacks_vowels || is_thai || AMBIGUOUS.contains(word) || is_clipped(word) {
        return Kind::Ambiguous;
    }
    Kind::Word
}

/// Whether a text ends in an abbreviation and its stop, as "see Fig." does.
pub(super) fn ends_with_abbreviation(text: &str) -> bool {
    let Some(word) = text.strip_suffix('.').map(last_word) else { return false };
    BEFORE_NUMBERS.contains(word) || matches!(kind(word), Kind::Leading | Kind::Ambiguous)
}

/// Whether a full stop between two texts ends a sentence. `is_closed` says that a quotation or a bracket ends with it.
pub(super) fn ends_sentence(before: &str, after: &str, is_closed: bool) -> bool {
    let word = last_word(before);
    let previous = last_word(before[..before.len() - word.len()].trim_end());
    let next = first_word(after);
    let is_next_lower_case = next.starts_with(char::is_lowercase);
    let is_next_number = next.starts_with(char::is_numeric);
    let is_next_capitalized = next.starts_with(char::is_uppercase) && !is_all_capitals(next);
    // "A" starts sentences, but "A." is another initial.
    let is_next_initial = is_one_letter(next) && after.get(next.len()..).is_some_and(|rest| rest.starts_with('.'));
    let starts_sentence = || is_next_capitalized && !is_next_initial && SENTENCE_STARTERS.contains(next);
    let case_allows = || !is_next_lower_case || !uses_capitals(before);

    if is_small_number(word) || (word.len() > 1 && is_roman(word)) {
        // German and many other languages write ordinals so: "am 3. Oktober", "17. mai".
        let is_ordinal = CALENDAR.contains(next) || (BEFORE_ORDINALS.contains(previous) && !starts_sentence());
        return !is_ordinal && case_allows();
    }
    if (is_next_number || (next.len() > 1 && is_roman(next))) && BEFORE_NUMBERS.contains(word) {
        return false;
    }
    let kind = kind(word);
    if kind == Kind::Word {
        return case_allows() || (looks_whole(word) && !is_closed);
    }
    if is_unit(word, previous) && (kind != Kind::Leading || ACRONYMS.contains(word)) {
        return !is_next_number && !CALENDAR.contains(next) && case_allows();
    }
    match kind {
        Kind::Leading => is_all_capitals(word) && is_next_capitalized && ACRONYMS.contains(word),
        Kind::Trailing if is_next_capitalized => true,
        _ if is_one_letter(word) && LETTERED.contains(previous) => case_allows(),
        _ => starts_sentence() || (is_closed && is_next_capitalized),
    }
}

/// Whether an abbreviation is the unit of a number before it, as in "20 km" and "12 V", but not in "In 1990 J".
fn is_unit(word: &str, previous: &str) -> bool {
    let follows_number = previous.ends_with(char::is_numeric);
    let is_symbol = matches!(word, "V" | "W" | "A" | "C" | "F" | "K" | "L") && is_small_number(previous);
    follows_number && (word.starts_with(char::is_lowercase) || is_symbol || matches!(word, "Hz" | "Nm" | "MIN" | "MS"))
}
