//! The direct path, for byte-level BPE after splits alone, as in GPT-2 and Llama 3.
//!
//! Nothing edits the text, and the scanner finds the splits' own pieces. So each snippet is a word just as the model
//! would get it, and no cut needs checking. A word may be cut further, into *fragments* that no token can cross.

use std::ops::Range;

use super::blocks::Block;
use super::cache::{BLOCK, Base, CONTINUES, SHORT_SNIPPET, Snippets};
use super::plan::Direct;
use super::row::Row;
use crate::model::Joinable;
use crate::pipeline::Placer;
use crate::pipeline::pre_tokenize::cut_unedited;
use crate::text::edit::{Aligned, Run};
use crate::text::span;
use crate::{Result, View};

/// The first byte of U+3000 in UTF-8. The scripts that are written without spaces lie from there on.
const FIRST_UNSPACED_BYTE: u8 = 0xE3;
/// The bytes in a character of those scripts.
const UNSPACED_CHAR_LEN: usize = 3;

impl Row<'_> {
    /// Encodes a piece of unedited text that holds no added token.
    pub(super) fn encode_direct(&mut self, plan: &Direct, piece: Range<usize>) -> Result<()> {
        let text = self.text;
        let plain_stages = &self.pipeline.stages[..plan.plain_stages];
        self.with_block(|row, block| {
            // The words that wait in `block.ends` cover these bytes.
            let mut waiting = piece.start..piece.start;
            block.ends.clear();
            let result = cut_unedited(plain_stages, text, piece, &mut |part| {
                if part.start != waiting.end {
                    // A stage has dropped some text, and the snippets of a block must be consecutive.
                    row.encode_waiting(plan, block, &mut waiting)?;
                    waiting = part.start..part.start;
                }
                while waiting.end < part.end {
                    waiting.end = plan.add_words(row.cpu, &text[..part.end], waiting.end, &mut block.ends);
                    if !block.ends.wants_more() {
                        row.encode_waiting(plan, block, &mut waiting)?;
                    }
                }
                Ok(())
            });
            // If a stage has failed, the words before that place may fail too, and theirs is the error to raise.
            row.encode_waiting(plan, block, &mut waiting)?;
            result
        })
    }

    /// Encodes the words in `block.ends`, which cover the bytes `waiting`. Both are empty afterwards, even on an error.
    #[inline]
    fn encode_waiting(&mut self, plan: &Direct, block: &mut Block, waiting: &mut Range<usize>) -> Result<()> {
        let start = std::mem::replace(&mut waiting.start, waiting.end);
        let result = if start < waiting.end { self.encode_words(plan, block, start) } else { Ok(()) };
        block.ends.clear();
        result
    }

    /// Encodes the words in `block.ends`, of which the first starts at the byte `at`.
    fn encode_words(&mut self, plan: &Direct, block: &mut Block, mut at: usize) -> Result<()> {
        let Block { cache, ends, fragment_ends, new } = block;
        let text = self.text;
        let mut base = self.base_at(at);
        let mut snippet_ends = ends.as_slice();
        while self.awaits_favoured_token()
            && let Some(&end) = snippet_ends.split_off_first()
        {
            self.encode_uncached_word(at..end as usize, false, &mut base)?;
            at = end as usize;
        }

        let mut has_continuing = false;
        if (ends.has_wide_chars || plan.may_have_phrases)
            && let Some(joinable) = self.pipeline.model.bpe().and_then(|model| model.joinable())
        {
            let is_rare = |word: &[u8]| seldom_repeats(word) || (plan.may_have_phrases && word.len() > SHORT_SNIPPET);
            cut_into_fragments(text, at, snippet_ends, is_rare, joinable, fragment_ends);
            snippet_ends = fragment_ends;
            has_continuing = true;
        }
        for ends in snippet_ends.chunks(BLOCK) {
            let snippets = Snippets { text, start: at, ends, has_continuing };
            self.look_up(cache, new, None, snippets);
            let mut next = 0;
            while let Some(unknown) = self.copy_known(cache, next..ends.len(), &mut base) {
                self.encode_uncached_word(snippets.range(unknown), snippets.continues(unknown), &mut base)?;
                next = unknown + 1;
            }
            at = snippets.range(ends.len() - 1).end;
        }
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
/// In Chinese a "word" is a whole clause, which seldom repeats although its parts do. So a word that `is_rare` is cut
/// between any two characters that are not `joinable` by a merge. The end of each fragment but the first is marked with
/// [`CONTINUES`].
fn cut_into_fragments(
    text: &str,
    mut start: usize,
    word_ends: &[u32],
    is_rare: impl Fn(&[u8]) -> bool,
    joinable: &Joinable,
    out: &mut Vec<u32>,
) {
    out.clear();
    for &end in word_ends {
        let word = &text[start..end as usize];
        let mut last_mark = 0;
        if is_rare(word.as_bytes()) {
            let first = out.len();
            out.resize(first + word.len(), 0);
            let cuts = &mut out[first..];
            let mut count = 0;
            // Every position is written, and is kept only if it is a cut. A branch on that could not be predicted.
            joinable.for_each_boundary(word, |at, is_joinable| {
                cuts[count] = (start + at) as u32 | CONTINUES;
                count += usize::from(!is_joinable);
            });
            cuts[0] &= !CONTINUES;
            last_mark = if count > 0 { CONTINUES } else { 0 };
            out.truncate(first + count);
        }
        out.push(end | last_mark);
        start = end as usize;
    }
}
