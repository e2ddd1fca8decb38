//! From a token's bytes in the edited text to its span in the source. The rules are those of `docs/spans.md`.

use std::ops::Range;

use crate::Span;
use crate::text::edit::Aligned;

#[inline]
fn widen(source: &str, span: Span) -> Span {
    let start = source.floor_char_boundary(span.start as usize);
    let end = if span.is_empty() { start } else { source.ceil_char_boundary(span.end as usize) };
    Span::new(start as u32, end as u32)
}

/// Whole characters without the whitespace at both ends, and whether anything is left. If not, the whitespace stays.
#[inline]
pub(crate) fn trim(source: &str, span: Span) -> (Span, bool) {
    let bytes = &source.as_bytes()[span.range()];
    if let [b' ', b'!'..=b'~', ..] | [b'!'..=b'~', ..] = bytes
        && let [.., b'!'..=b'~'] = bytes
    {
        return (Span::new(span.start + u32::from(bytes[0] == b' '), span.end), true);
    }
    let span = widen(source, span);
    let rest = source[span.range()].trim_start();
    let start = span.end - rest.len() as u32;
    if rest.is_empty() { (span, false) } else { (Span::new(start, start + rest.trim_end().len() as u32), true) }
}

/// The contract's span of `token`. `floor` is where the token before it ends.
#[inline]
pub(crate) fn source_span(source: &str, text: Aligned, token: Range<usize>, floor: u32) -> Span {
    let (mut solid, mut blank) = (None::<Span>, None::<Span>);
    for (_, origin, _) in text.parts(token.clone()).filter(|part| !part.1.is_empty()) {
        let (span, is_solid) = trim(source, origin);
        let kind = if is_solid { &mut solid } else { &mut blank };
        *kind = Some(kind.map_or(span, |all| all.union(span)));
    }
    solid.or(blank).unwrap_or_else(|| {
        // Inserted text has no width, unless it stands inside one character's expansion.
        let start = source.floor_char_boundary(text.origin(token).start as usize) as u32;
        Span::new(start, start.max(floor))
    })
}

/// The offsets that `tokenizers` gives before its post-processor.
#[inline]
pub(crate) fn hf_span(source: &str, text: Aligned, token: Range<usize>) -> Span {
    widen(source, text.origin(token))
}

/// The trimming of the ByteLevel and RoBERTa post-processors. It counts the blanks in the token's spelling, and moves
/// the ends by as many source characters. A first token may keep one space.
pub(crate) fn hf_trim(source: &str, span: Span, spelling: &str, keeps_one: bool) -> Span {
    let is_blank = |c: &char| is_hf_blank(*c);
    let leading = spelling.chars().take_while(is_blank).count();
    let trailing = spelling.chars().rev().take_while(is_blank).count();
    let mut chars = source[span.range()].chars();
    let skipped: usize =
        chars.by_ref().take(if keeps_one && leading == 1 { 0 } else { leading }).map(char::len_utf8).sum();
    let cut: usize = chars.rev().take(trailing).map(char::len_utf8).sum();
    Span::new(span.start + skipped as u32, span.end - cut as u32)
}

pub(crate) fn is_hf_blank(c: char) -> bool {
    c == 'Ġ' || c.is_whitespace()
}
