//! Words for counting: lower-case runs of letters, marks, numbers and apostrophes.

use std::ops::Range;

use unicode_general_category::get_general_category;

use crate::{Span, flags};

fn is_solid(c: char) -> bool {
    if c.is_ascii() {
        c.is_ascii_alphanumeric()
    } else {
        get_general_category(c).abbreviation().starts_with(['L', 'M', 'N'])
    }
}

/// Visits the words of a text in lower case, each with its bytes in `lower`.
fn runs(lower: &str, legacy: bool, mut word: impl FnMut(&str, Range<usize>)) {
    let (mut start, mut chars, mut after_solid) =
        (0, lower.char_indices().chain([(lower.len(), ' ')]).peekable(), false);
    while let Some((at, c)) = chars.next() {
        let solid = is_solid(c) && (c.is_ascii() || !legacy);
        let is_inner = c == '’' && !legacy && after_solid && chars.peek().is_some_and(|next| is_solid(next.1));
        after_solid = solid;
        if !solid && c != '\'' && !is_inner {
            match &lower[start..at] {
                "" => {}
                run if run.contains('’') => word(&run.replace('’', "'"), start..at),
                run => word(run, start..at),
            }
            start = at + c.len_utf8();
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

/// The words of a text in lower case, each with its code points in the text.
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
