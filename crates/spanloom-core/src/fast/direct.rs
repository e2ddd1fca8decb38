//! The direct path, for byte-level BPE with a known pattern, as in GPT-2 and Llama 3.
//!
//! Nothing edits the text, and the scanner finds the pattern's own matches. So each snippet is a word just as the model
//! would get it, and no cut needs checking. A word may be cut further, into *fragments* that no token can cross.

use std::ops::Range;

use super::blocks::Block;
use super::cache::{BLOCK, Base, CONTINUES, SHORT_SNIPPET, Snippets};
use super::row::Row;
use crate::pipeline::Placer;
use crate::scan::{Known, Rule, scan};
use crate::text::edit::{Aligned, Run};
use crate::text::span;
use crate::{Result, View};

/// The first byte of U+3000 in UTF-8. The scripts that are written without spaces lie from there on.
const FIRST_UNSPACED_BYTE: u8 = 0xE3;
/// The bytes in a character of those scripts.
const UNSPACED_CHAR_LEN: usize = 3;

impl Row<'_> {
    /// Encodes a piece of unedited text that holds no added token.
    pub(super) fn encode_direct(&mut self, pattern: Known, piece: Range<usize>) -> Result<()> {
        let text = self.text;
        let scanned = &text[..piece.end];
        let mut at = piece.start;
        let mut base = self.base_at(at);
        while at < piece.end && self.awaits_favoured_token() {
            let end = pattern.word_end(scanned, at);
            self.encode_uncached_word(at..end, false, &mut base)?;
            at = end;
        }

        let pipeline = self.pipeline;
        let joinable = pipeline.model.bpe().and_then(|model| model.joinable());
        self.with_block(|row, Block { cache, ends, fragment_ends, new }| {
            while at < piece.end {
                scan(row.cpu, Rule::Words(pattern), scanned, at, ends);
                let mut snippet_ends = ends.as_slice();
                let mut has_continuing = false;
                if ends.has_wide_chars
                    && let Some(joinable) = &joinable
                {
                    cut_into_fragments(text.as_bytes(), at, snippet_ends, joinable, fragment_ends);
                    snippet_ends = fragment_ends;
                    has_continuing = true;
                }
                for ends in snippet_ends.chunks(BLOCK) {
                    let snippets = Snippets { text, start: at, ends, has_continuing };
                    row.look_up(cache, new, None, snippets);
                    let mut next = 0;
                    while let Some(unknown) = row.copy_known(cache, next..ends.len(), &mut base) {
                        row.encode_uncached_word(snippets.range(unknown), snippets.continues(unknown), &mut base)?;
                        next = unknown + 1;
                    }
                    at = snippets.range(ends.len() - 1).end;
                }
            }
            Ok(())
        })?;
        debug_assert_eq!(at, piece.end, "the matches of a known pattern cover any text");
        self.move_to(at, base);
        Ok(())
    }

    /// Runs the model on a word, or on a fragment that `continues` one, and advances `base` past it.
    #[inline(never)]
    fn encode_uncached_word(&mut self, word: Range<usize>, continues: bool, base: &mut Base) -> Result<()> {
        let text = &self.text[word.clone()];
        let first_span = self.out.spans.len();
        let is_first = self.has_no_token_yet();
        if !continues {
            base.word += 1;
        }
        let mut placer = Placer {
            pipeline: self.pipeline,
            source: text,
            request: self.request,
            out: self.out,
            spellings: &mut None,
            opens_row: self.edges.start && word.start == 0,
            is_first,
            floor: 0,
        };
        let unedited = Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 };
        placer.word(unedited, 0..text.len(), base.word, &mut self.scratch.plain.model)?;

        let spans = &mut self.out.spans[first_span..];
        if self.request.spans == Some(View::Source) {
            span::share_out_of_order(spans, |span| span);
        }
        base.position = self.request.unit.convert(text, spans, base.position);
        Ok(())
    }
}

/// Whether a word is unlikely to come again: it ends beyond ASCII, and is long or in a script without spaces.
#[inline(always)]
fn seldom_repeats(word: &[u8]) -> bool {
    !word[word.len() - 1].is_ascii()
        && word.len() > UNSPACED_CHAR_LEN
        && (word.len() > SHORT_SNIPPET || word[word.len() - UNSPACED_CHAR_LEN] >= FIRST_UNSPACED_BYTE)
}

/// Copies `word_ends` to `out`, and adds the ends of fragments. The first word begins at the byte `start`.
///
/// In Chinese a "word" is a whole clause, which seldom repeats although its parts do. So such a word is cut between any
/// two bytes that are not `joinable` by a merge. The end of each fragment but the first is marked with [`CONTINUES`].
fn cut_into_fragments(
    text: &[u8],
    mut start: usize,
    word_ends: &[u32],
    joinable: impl Fn(u8, u8) -> bool,
    out: &mut Vec<u32>,
) {
    out.clear();
    for &end in word_ends {
        let word = &text[start..end as usize];
        let mut last_mark = 0;
        if seldom_repeats(word) {
            let first = out.len();
            out.resize(first + word.len(), 0);
            let cuts = &mut out[first..];
            let mut count = 0;
            // Every position is written, and is kept only if it is a cut. A branch on that could not be predicted.
            for (at, pair) in (start as u32 + 1..).zip(word.windows(2)) {
                cuts[count] = at | CONTINUES;
                count += usize::from(!joinable(pair[0], pair[1]));
            }
            cuts[0] &= !CONTINUES;
            last_mark = if count > 0 { CONTINUES } else { 0 };
            out.truncate(first + count);
        }
        out.push(end | last_mark);
        start = end as usize;
    }
}
