//! Where sentences end. Chunks and templates both ask here, so that they agree. Positions are bytes.
//!
//! A stop is judged by the word before it and the word after it. Where these leave doubt, as in "the U.S. Navy", the
//! sentence goes on: a chunk then ends elsewhere and a phrase is reported as unmatched, which does less harm than a
//! cut through a name or a denial.
//!
//! Every question looks at a bounded stretch around its position, so asking at each position of a text takes linear
//! time. The sentence boundaries of UAX #29 look ahead without a bound, and know no abbreviations.

mod abbreviations;
mod full_stop;
mod lists;
mod marks;

pub(crate) use abbreviations::WordSet;
pub(crate) use lists::marker_len;
pub(crate) use marks::{clings_to_previous, is_stop};

/// How many bytes a question looks to either side.
const CONTEXT: usize = 256;
/// The most quotation marks and brackets that close after one stop.
const MAX_CLOSING_MARKS: usize = 8;

/// The end of a sentence.
#[derive(Clone, Copy, Debug)]
pub(crate) struct End {
    /// The position after the stop and the marks that close with it.
    pub at: usize,
    /// Whether the usual space is missing, as in "Done.Next". A file name or an address looks the same.
    pub lacks_space: bool,
}

/// The text before `at`, as far as a question may look.
fn behind(text: &str, at: usize) -> &str {
    &text[text.ceil_char_boundary(at.saturating_sub(CONTEXT))..at]
}

/// The text from `at` on, as far as a question may look.
fn ahead(text: &str, at: usize) -> &str {
    &text[at..text.floor_char_boundary(at + CONTEXT)]
}

/// Whether a character ends a line.
pub(crate) fn is_line_break(c: char) -> bool {
    matches!(c, '\n' | '\r' | '\u{C}' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

/// Whether a character is whitespace within a line.
pub(crate) fn is_blank(c: char) -> bool {
    c.is_whitespace() && !is_line_break(c)
}

/// The line breaks in some whitespace. Two or more part paragraphs, so a page break counts twice.
pub(crate) fn line_breaks(gap: &str) -> usize {
    let mut breaks = 0;
    let mut previous = ' ';
    for c in gap.chars() {
        breaks += match c {
            '\n' if previous == '\r' => 0,
            '\u{C}' | '\u{2029}' => 2,
            _ => usize::from(is_line_break(c)),
        };
        previous = c;
    }
    breaks
}

/// Passes the quotation marks and brackets that close at `at`. French sets them off by a space: `« Oui. »`.
fn after_closing_marks(text: &str, mut at: usize) -> usize {
    for _ in 0..MAX_CLOSING_MARKS {
        let space = text[at..].chars().next().filter(|&c| is_blank(c));
        let mark = at + space.map_or(0, char::len_utf8);
        match text[mark..].chars().next() {
            Some(c) if marks::closes(text, mark) => at = mark + c.len_utf8(),
            _ => break,
        }
    }
    at
}

/// Japanese and Korean attach a quotation to its verb with one of these particles: 「帰ろう。」と言った。
const QUOTING_PARTICLES: [&str; 6] = ["と", "って", "라고", "라며", "고 ", "하고"];

/// The end of the sentence, if the character at `stop` ends one. Of several stops in a row, only the last does.
pub(crate) fn end_at(text: &str, stop: usize) -> Option<End> {
    let mark = text[stop..].chars().next().filter(|&c| is_stop(c))?;
    let after_stop = stop + mark.len_utf8();
    let at = after_closing_marks(text, after_stop);
    let before = behind(text, stop);
    let after = ahead(text, at);
    let next = after.trim_start();
    let gap = &after[..after.len() - next.len()];
    let breaks = line_breaks(gap);
    let end = End { at, lacks_space: false };

    // The layout is asked first: the end of the text, a paragraph, further punctuation, or a list.
    let Some(first) = next.chars().next() else { return Some(end) };
    if breaks >= 2 {
        return Some(end);
    }
    if breaks == 0 && (is_stop(first) || marks::is_pause(first)) {
        return None;
    }
    let is_full_stop = matches!(mark, '.' | '．');
    if is_full_stop && lists::ends_with_item_number(before) {
        return None;
    }
    if breaks == 1 && marker_len(next).is_some() {
        return Some(end);
    }
    let is_closed = at > after_stop;
    if is_closed && QUOTING_PARTICLES.iter().any(|particle| next.starts_with(particle)) {
        return None;
    }
    if !mark.is_ascii() && mark != '…' {
        // Full-width text also has its stop in numbers and abbreviations: "３．５".
        let touches_east_asian = before.ends_with(marks::is_east_asian) || marks::is_east_asian(first);
        let is_inside_word = is_full_stop && gap.is_empty() && !touches_east_asian;
        return (!is_inside_word).then_some(end);
    }

    let is_ellipsis = mark == '…' || (mark == '.' && before.trim_end_matches(is_blank).ends_with('.'));
    let is_east_asian = before.ends_with(marks::is_east_asian) && marks::is_east_asian(first);
    let lacks_space = gap.is_empty() && !is_east_asian;
    let is_inside_number = first.is_numeric() && before.ends_with(char::is_numeric);
    // Without a space after it, only a plain full stop can end a sentence.
    if lacks_space && (mark != '.' || is_ellipsis || is_inside_number) {
        return None;
    }
    let ends = if mark == '.' && !is_ellipsis {
        full_stop::ends_sentence(before, next, is_closed)
    } else {
        // Notes put a question mark in front of what is uncertain: "Findings: ? Fracture".
        let follows_words = before.trim_end_matches(is_blank).ends_with(|c: char| !is_line_break(c) && c != ':');
        let goes_on = full_stop::first_word(next).starts_with(char::is_lowercase)
            && (is_ellipsis || is_closed || full_stop::uses_capitals(before));
        follows_words && !goes_on
    };
    ends.then_some(End { at, lacks_space })
}

/// Whether a cut at `at`, or in the whitespace there, would part what belongs together: a title and its name, a list's
/// marker and its item, or a quotation mark, a bracket or a stop and its words.
pub(crate) fn holds_together(text: &str, at: usize) -> bool {
    let before = behind(text, at);
    let left = before.trim_end();
    let left_end = at - (before.len() - left.len());
    let after = ahead(text, at);
    let right_start = at + after.len() - after.trim_start().len();
    let Some(last) = left.chars().next_back() else { return false };
    let last_start = left_end - last.len_utf8();

    marks::opens(text, last_start)
        || clings_to_previous(text, right_start)
        || lists::ends_with_marker(left)
        || (last == '.' && end_at(text, last_start).is_none())
}
