//! `offsets="hf"`: the offsets that `tokenizers` gives, value for value, because existing code leans on them.
//!
//! They differ from the span contract in the ways below. Each example gives the offsets of `tokenizers` and then the
//! contract's span, in characters.
//!
//! | Quirk | Example | Copied by |
//! |---|---|---|
//! | Whitespace stays in a span | GPT-2's "Ġb" in "a b": 1..3, not 2..3 | [`untrimmed_span`] |
//! | An added token covers the whitespace that it swallows | XLM-R's `<mask>` in `a <mask>`: 1..8, not 2..8 | `Placer::added` |
//! | Inserted text borrows the next character | A lone "▁" before "a": 0..1, not 0..0 | [`Editor::insert`] |
//! | A replacement points at the last character matched | "abc" replaced by "X": 2..3, not 0..3 | [`Editor::replace`] |
//! | A stripped mark is left out | "e" and U+0301, stripped to "e": 0..1, not 0..2 | [`Editor::delete`] |
//! | A composed mark is left out | "e" and U+0301, composed to "é": 0..1, not 0..2 | [`StandIns`] |
//! | Reordered marks go by position | NFD swaps U+0301 and U+0323 after "a": 1..2 and 2..3, not 1..3 for both | [`StandIns`] |
//! | Trimming empties a token that is a space | RoBERTa's "Ġ" in `a  b`: 2..2, not 1..2 | [`trim`] |
//! | Trimming may spare a first token's space | "Ġa" in " a" with `add_prefix_space`: 0..2, not 1..2 | [`trim`] |
//!
//! The [`Editor`] copies its quirks by giving written text a *stand-in*, as [`crate::text::edit`] explains. The models
//! copy their own, such as the one span that Unigram gives to all the fallback bytes of an unknown run.
//!
//! Two bugs of `tokenizers` shift all later offsets, and are not copied: a character that Precompiled deletes at the
//! start of a text, and one that BPE drops for want of an unknown token. But the first can change ids too, and that much
//! of it is kept in every view: see [`overlook_leading_deletion`].

use std::ops::Range;

use crate::Span;
use crate::spec::PostProcessor;
use crate::text::edit::{Aligned, Editor};
use crate::text::source_span::widen;

/// The offsets of a token before the post-processor trims them: all of its origin, in whole characters.
#[inline]
pub(super) fn untrimmed_span(source: &str, text: Aligned, token: Range<usize>) -> Span {
    widen(source, text.origin(token))
}

/// The `add_prefix_space` of each post-processor that trims offsets, in order. Only ByteLevel and RoBERTa's can.
pub(super) fn trims_of(processors: &[&PostProcessor]) -> Vec<bool> {
    let trim_of = |processor: &&PostProcessor| match **processor {
        PostProcessor::ByteLevel(options) => options.trim_offsets.then_some(options.add_prefix_space),
        PostProcessor::RobertaProcessing { trim_offsets, add_prefix_space, .. } => {
            trim_offsets.then_some(add_prefix_space)
        }
        _ => None,
    };
    processors.iter().filter_map(trim_of).collect()
}

/// The trimming of one post-processor.
///
/// It counts the blanks at each end of the token's `spelling`, and moves that end of the span by as many characters,
/// without looking at what those are. With `spares_one_space`, a single leading blank stays: `tokenizers` assumes that
/// `add_prefix_space` put it before the row's first token, even where it was typed.
pub(super) fn trim(source: &str, span: Span, spelling: &str, spares_one_space: bool) -> Span {
    let mut leading = spelling.chars().take_while(|&c| is_hf_blank(c)).count();
    let trailing = spelling.chars().rev().take_while(|&c| is_hf_blank(c)).count();
    if spares_one_space && leading == 1 {
        leading = 0;
    }
    // Both ends draw on one iterator, so they cannot cross.
    let mut chars = source[span.range()].chars();
    let leading_bytes: usize = chars.by_ref().take(leading).map(char::len_utf8).sum();
    let trailing_bytes: usize = chars.rev().take(trailing).map(char::len_utf8).sum();
    Span::new(span.start + leading_bytes as u32, span.end - trailing_bytes as u32)
}

/// Whether trimming counts this character of a token's spelling. A spelled space does; a spelled line feed, "Ċ", does not.
pub(crate) fn is_hf_blank(c: char) -> bool {
    c == 'Ġ' || c.is_whitespace()
}

/// Deals out the characters of a rewritten stretch, in order, as the stand-ins of the characters that replace them.
///
/// So `tokenizers` aligns by position and not by cause. A composed "é" uses up both "e" and U+0301, and stands on the
/// first. Of the "f" and "i" that "ﬁ" becomes, the second uses up nothing, and stands on the same character as the first.
pub(super) struct StandIns<'a> {
    input: Aligned<'a>,
    /// The characters before this are used up.
    dealt: usize,
}

impl<'a> StandIns<'a> {
    /// Starts at the byte `start` of `input`.
    pub fn new(input: Aligned<'a>, start: usize) -> Self {
        Self { input, dealt: start }
    }

    /// The stand-in of a new character that uses up `count` old ones: the first of those, or else the one before.
    #[inline]
    pub fn deal(&mut self, count: u32) -> Range<usize> {
        let stand_in = if count == 0 { self.input.char_before(self.dealt) } else { self.input.char_at(self.dealt) };
        for _ in 0..count {
            self.dealt = self.input.char_at(self.dealt).end;
        }
        stand_in
    }

    /// The stand-in of a new character that uses up one old one, as long as any is left before `end`.
    pub fn deal_one_before(&mut self, end: usize) -> Range<usize> {
        self.deal(u32::from(self.dealt < end))
    }
}

/// The [`Aligned::bytes_at_zero`] of a text that is not edited yet: its first character, if it opens the row.
#[inline]
pub(super) fn unedited_bytes_at_zero(text: &str, opens_row: bool) -> usize {
    if opens_row { text.ceil_char_boundary(1) } else { 0 }
}

/// Counts the character after a deletion at the very start of a text as standing at position 0.
///
/// The Precompiled normalizer of `tokenizers` fails to record such a deletion. So when XLM-R's map makes "a" of
/// "\u{1}a", Metaspace's `first` scheme still puts its marker before "a". When Strip makes "a" of " a", it does not.
pub(super) fn overlook_leading_deletion(editor: &mut Editor, deleted: Range<usize>) {
    let next_char = editor.input.char_at(deleted.end);
    editor.extend_zero_to(next_char.end);
}
