//! The behaviour of the code that this toolkit replaces, faults included: PERIN's detokenizer and masks, and g2pW's
//! character maps. Where that code fails, the error has the kind [`crate::ErrorKind::Legacy`].

use ucd::Codepoint;
use unicode_general_category::{GeneralCategory::*, get_general_category};

use super::charmap::{self, Mode};
use super::{CharMap, Detokenized, Mask, Query, QueryWindow};
use crate::{Error, Offsets, Options, Result, Span, Tokenizer, Unit};

fn is_letter(c: char) -> bool {
    matches!(
        get_general_category(c),
        UppercaseLetter | LowercaseLetter | TitlecaseLetter | ModifierLetter | OtherLetter
    )
}

fn is_numeric(c: char) -> bool {
    c.is_numeric() || (!c.is_ascii() && c.numeric_type().is_some())
}

fn is_alphanumeric(c: char) -> bool {
    is_letter(c) || is_numeric(c)
}

/// Joins tokens with spaces, and then edits the text without regard to their borders.
pub fn detokenize(tokens: &[impl AsRef<str>], compact_dashes: bool) -> Result<Detokenized> {
    let mut text = tokens.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(" ");
    for form in ["n't", "N'T", "'ll", "'LL", "'re", "'RE", "'ve", "'VE", "'m", "'M", "'s", "'S", "'d", "'D"] {
        text = text.replace(&format!(" {form} "), &format!("{form} "));
    }
    if compact_dashes {
        text = text.replace(" - ", "-");
    }
    let chars = ['"', '\''].into_iter().fold(punctuate(&text.chars().collect::<Vec<_>>()), pair_quotes);
    Ok(Detokenized { spans: place(&chars, tokens)?, text: chars.into_iter().collect() })
}

/// Goes backwards, so the character after each is the one pushed last.
fn punctuate(chars: &[char]) -> Vec<char> {
    let mut reversed = Vec::from_iter(chars.last().copied());
    for (at, &c) in chars.iter().enumerate().rev().skip(1) {
        let (previous, next) = (chars[at.checked_sub(1).unwrap_or(chars.len() - 1)], reversed[reversed.len() - 1]);
        let is_opener = "‘([{".contains(next);
        let wants_space = match c {
            '.' => next.is_uppercase() || is_opener || (at >= 3 && chars[at - 2..at] == ['.', '.'] && next != ' '),
            '?' | '!' | '…' | '’' | ';' | ')' | ']' | '}' | '%' => is_alphanumeric(next) || is_opener,
            ',' => is_letter(next) || is_opener,
            ':' => is_opener || (is_alphanumeric(next) && !(at > 0 && is_numeric(previous) && is_numeric(next))),
            _ => false,
        };
        let is_inside_amount =
            at > 0 && (("$£€".contains(previous) && is_numeric(next)) || (next == '%' && is_numeric(previous)));
        match c {
            '(' | '[' | '{' if next == ' ' => *reversed.last_mut().expect("it has the last character") = c,
            ' ' if ".;:?!…,’)]".contains(next) || is_inside_amount => {}
            _ => reversed.extend(wants_space.then_some(' ').into_iter().chain([c])),
        }
    }
    reversed.reverse();
    reversed
}

fn pair_quotes(chars: Vec<char>, quote: char) -> Vec<char> {
    let is_counted =
        |&at: &usize| chars[at] == quote && (chars[..at].ends_with(&[' ']) || chars.get(at + 1) == Some(&' '));
    let count = (0..chars.len()).filter(is_counted).count();
    let is_doubled =
        |at: usize| chars[at..].starts_with(&[quote, quote]) || chars[at..].starts_with(&[quote, ' ', quote]);
    if count == 0 || count % 2 == 1 || (0..chars.len()).any(is_doubled) {
        return chars;
    }
    let (mut edited, mut rest, mut opens) = (Vec::new(), chars.into_iter().peekable(), true);
    while let Some(c) = rest.next() {
        let is_solid = |side: Option<&char>| side.is_some_and(|&c| c != ' ');
        if c != quote || (is_solid(edited.last()) && is_solid(rest.peek())) {
            edited.push(c);
        } else if std::mem::replace(&mut opens, false) {
            edited.extend(is_solid(edited.last()).then_some(' ').into_iter().chain([c]));
            rest.next_if_eq(&' ');
        } else {
            edited.pop_if(|last| *last == ' ');
            edited.extend([c].into_iter().chain(rest.peek().filter(|&&next| is_alphanumeric(next)).map(|_| ' ')));
            opens = true;
        }
    }
    edited
}

fn place(text: &[char], tokens: &[impl AsRef<str>]) -> Result<Vec<Span>> {
    let token = |index: usize| tokens.get(index).map_or("", AsRef::as_ref);
    let (mut spans, mut start, mut rest) = (Vec::new(), None, token(0));
    for (at, &c) in text.iter().enumerate() {
        let odd = || Error::legacy(format_args!("token {} is empty, or has a space in an odd place", spans.len()));
        let is_first = rest.len() == token(spans.len()).len();
        match rest.strip_prefix(c) {
            _ if rest.is_empty() => return Err(odd()),
            None if c == ' ' => continue,
            None => return Err(odd()),
            Some(shorter) => rest = shorter,
        }
        start = if is_first && c != ' ' { Some(at) } else { start };
        if rest.is_empty() && c != ' ' {
            spans.push((start.ok_or_else(odd)?..at + 1).into());
            rest = token(spans.len());
        }
    }
    Ok(spans)
}

/// For each word, the numbers of its subwords, from 1. Only the end of a subword counts.
pub fn calculate_spans(words: &[Span], subwords: &[Span]) -> Result<Vec<Vec<u32>>> {
    let (mut numbers, mut word) = (vec![Vec::new(); words.len()], 0);
    for (number, subword) in (1..).zip(subwords) {
        numbers.get_mut(word).ok_or_else(|| Error::legacy("there are subwords but no words"))?.push(number);
        while words[word].end <= subword.end {
            word += 1;
            let Some(next) = words.get(word) else { return Ok(numbers) };
            numbers[word].extend((next.start < subword.end).then_some(number));
        }
    }
    Ok(numbers)
}

/// Like [`super::mask`], but the rows that are set are one too high.
pub fn subtokenize(tokens: &[impl AsRef<str>], tokenizer: &Tokenizer, compact_dashes: bool) -> Result<Mask> {
    let sentence = detokenize(tokens, compact_dashes)?;
    let encoding = tokenizer.encode(sentence.text, &Options::new().unit(Unit::Char).offsets(Offsets::Hf))?;
    let inner = encoding.spans()?.get(1..encoding.len().saturating_sub(1)).unwrap_or_default();
    let numbers = calculate_spans(&sentence.spans, inner)?;
    Mask::new(encoding.ids(), numbers.iter().map(|own| own.iter().map(|&number| number as usize + 1)))
}

/// Like [`super::wordize_and_map`], but only U+0020 separates words.
pub fn wordize_and_map(text: &str) -> CharMap {
    charmap::wordize(text, Mode::Legacy)
}

/// Like [`super::tokenize_and_map`], but tokens are laid out by their lengths.
pub fn tokenize_and_map(tokenizer: &Tokenizer, text: &str) -> Result<CharMap> {
    Ok(charmap::tokenize(tokenizer, text, Mode::Legacy)?.0)
}

/// Like [`super::query_windows`], but a query does not follow its character through lower-casing.
pub fn query_windows(
    tokenizer: &Tokenizer,
    text: &str,
    positions: &[usize],
    query: &Query,
) -> Result<Vec<QueryWindow>> {
    charmap::windows(tokenizer, text, positions, query, Mode::Legacy)
}
