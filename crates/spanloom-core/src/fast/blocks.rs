//! The fast path: find a block of chunks, look them all up, learn the new ones, and copy their tokens from the cache.

use std::ops::Range;

use super::cache::{BLOCK, Base, CONTINUES, Cache, Chunks, Kind, New, SHORT_CHUNK};
use super::misses::Lesson;
use super::plan::Spaced;
use super::row::Row;
use crate::pipeline::Placer;
use crate::runtime::cancel;
use crate::scan::{Ends, Known, Rule, scan};
use crate::text::edit::{Aligned, Run};
use crate::text::span;
use crate::{Edges, Result, Unit, View};

/// The cache, and the chunks that are being looked up in it.
#[derive(Default)]
pub(crate) struct Block {
    cache: Cache,
    ends: Ends,
    /// The same ends with those of fragments between them.
    fragments: Vec<u32>,
    new: Vec<New>,
}

/// The first byte of the characters from U+3000 on, where the scripts without spaces are.
const UNSPACED: u8 = 0xE3;

/// Words of unspaced scripts seldom repeat, but their parts do. So they are cut wherever no token can cross.
fn fragment(text: &[u8], mut start: usize, ends: &[u32], joinable: impl Fn(u8, u8) -> bool, out: &mut Vec<u32>) {
    out.clear();
    for &end in ends {
        let word = &text[std::mem::replace(&mut start, end as usize)..end as usize];
        let mut mark = 0;
        if word[word.len() - 1] >= 0x80
            && word.len() > 3
            && (word.len() > SHORT_CHUNK || word[word.len() - 3] >= UNSPACED)
        {
            let first = out.len();
            out.resize(first + word.len(), 0);
            let (cuts, mut len) = (&mut out[first..], 0);
            for (at, pair) in (end + 1 - word.len() as u32..).zip(word.windows(2)) {
                cuts[len] = at | CONTINUES;
                len += usize::from(!joinable(pair[0], pair[1]));
            }
            cuts[0] &= !CONTINUES;
            mark = if len > 0 { CONTINUES } else { 0 };
            out.truncate(first + len);
        }
        out.push(end | mark);
    }
}

impl Row<'_> {
    fn kind(&self, direct: bool) -> Kind {
        let unit = match self.request.unit {
            Unit::Utf8 => 0,
            Unit::Char => 1,
            Unit::Utf16 => 2,
        };
        let view = match self.request.spans {
            None | Some(View::Source) => 1 + unit,
            Some(View::Hf) => 4 + unit,
            Some(View::Bytes) => 7,
        };
        Kind(view | u8::from(direct) << 3)
    }

    fn with_block(&mut self, work: impl FnOnce(&mut Self, &mut Block) -> Result<()>) -> Result<()> {
        let mut block = self.scratch.block.take().unwrap_or_default();
        let result = work(self, &mut block);
        block.fragments.clear();
        block.fragments.shrink_to(16 * BLOCK);
        self.scratch.block = Some(block);
        result
    }

    /// Makes the cache ready to copy these chunks.
    fn prepare(&mut self, cache: &mut Cache, new: &mut Vec<New>, plan: Option<&Spaced>, chunks: Chunks) {
        cancel::tick(8 * chunks.ends.len());
        cache.look_up(self.engine.cpu, chunks, self.kind(plan.is_none()), new);
        if !new.is_empty() {
            let lesson = Lesson { pipeline: &self.engine.pipeline, plan, request: self.request, chunks, new };
            self.scratch.learner.learn(lesson, cache);
        }
        cache.settle();
    }

    /// Copies some of the chunks. Returns the index of the first that is unknown, if any is.
    fn copy(&mut self, cache: &Cache, chunks: Range<usize>, base: &mut Base) -> Option<usize> {
        let copy = match (self.request.spans.is_some(), self.request.words) {
            (true, true) => Cache::copy::<true, true>,
            (true, false) => Cache::copy::<true, false>,
            (false, true) => Cache::copy::<false, true>,
            (false, false) => Cache::copy::<false, false>,
        };
        Some(copy(cache, self.engine.cpu, chunks.clone(), base, self.out)).filter(|&index| index < chunks.end)
    }

    fn move_to(&mut self, byte: usize, base: Base) {
        self.word = base.word + 1;
        self.cursor.jump(byte, base.position);
    }

    /// Encodes a piece of unedited text by its known pattern.
    pub(crate) fn direct(&mut self, pattern: Known, piece: Range<usize>) -> Result<()> {
        let (text, engine, mut at, mut base) = (self.text, self.engine, piece.start, self.base(piece.start));
        while at < piece.end && engine.pipeline.favours_first(self.request) && self.is_first() {
            let end = pattern.word_end(&text[..piece.end], at);
            self.uncached_word(std::mem::replace(&mut at, end)..end, false, &mut base)?;
        }
        let joinable = engine.pipeline.model.bpe().and_then(|model| model.joinable());
        self.with_block(|row, Block { cache, ends, fragments, new }| {
            while at < piece.end {
                scan(engine.cpu, Rule::Words(pattern), &text[..piece.end], at, ends);
                let joinable = joinable.as_ref().filter(|_| ends.has_wide_chars);
                joinable.inspect(|joinable| fragment(text.as_bytes(), at, ends.as_slice(), joinable, fragments));
                for ends in if joinable.is_some() { &fragments[..] } else { ends.as_slice() }.chunks(BLOCK) {
                    let (chunks, mut next) = (Chunks { text, start: at, ends, has_continuing: joinable.is_some() }, 0);
                    row.prepare(cache, new, None, chunks);
                    while let Some(index) = row.copy(cache, next..ends.len(), &mut base) {
                        row.uncached_word(chunks.range(index), chunks.continues(index), &mut base)?;
                        next = index + 1;
                    }
                    at = chunks.range(ends.len() - 1).end;
                }
            }
            Ok(())
        })?;
        self.move_to(at, base);
        Ok(())
    }

    /// Runs the model on a word of unedited text, or on a fragment that `continues` one.
    #[inline(never)]
    fn uncached_word(&mut self, word: Range<usize>, continues: bool, base: &mut Base) -> Result<()> {
        let (text, request, pipeline) = (&self.text[word.clone()], self.request, &self.engine.pipeline);
        let (opens_row, is_first, first) = (self.edges.start && word.start == 0, self.is_first(), self.out.spans.len());
        base.word += i32::from(!continues);
        let mut placer = Placer {
            pipeline,
            source: text,
            request,
            out: self.out,
            spellings: &mut None,
            opens_row,
            is_first,
            floor: 0,
        };
        let aligned = Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 };
        placer.word(aligned, 0..text.len(), base.word, &mut self.scratch.learner.plain.model)?;
        if request.spans == Some(View::Source) {
            span::share_out_of_order(&mut self.out.spans[first..], |span| span);
        }
        base.position = request.unit.convert(text, &mut self.out.spans[first..], base.position);
        Ok(())
    }

    /// Encodes a segment in chunks that start at spaces.
    pub(crate) fn spaced(&mut self, plan: &Spaced, segment: Range<usize>, edges: Edges) -> Result<()> {
        let (text, engine, mut at) = (self.text, self.engine, segment.start);
        let favours_first = engine.pipeline.favours_first(self.request);
        while at < segment.end
            && ((at == segment.start && edges.start && plan.sensitive.start) || (favours_first && self.is_first()))
        {
            at = self.uncached(plan, at, &segment, edges)?;
        }
        self.with_block(|row, Block { cache, ends, new, .. }| {
            while at < segment.end {
                scan(engine.cpu, Rule::Cuts(plan.cuts), &text[..segment.end], at, ends);
                let ends = &ends.as_slice()[..ends.as_slice().len().min(BLOCK)];
                let ends = ends.strip_suffix(&[segment.end as u32]).filter(|_| plan.sensitive.end).unwrap_or(ends);
                let (chunks, mut next) = (Chunks { text, start: at, ends, has_continuing: false }, 0);
                if ends.is_empty() {
                    at = row.uncached(plan, at, &segment, edges)?;
                    continue;
                }
                row.prepare(cache, new, Some(plan), chunks);
                while next < ends.len() {
                    let mut base = row.base(at);
                    let unknown = row.copy(cache, next..ends.len(), &mut base);
                    at = unknown.map_or(ends[ends.len() - 1] as usize, |index| chunks.range(index).start);
                    row.move_to(at, base);
                    if unknown.is_some() {
                        at = row.uncached(plan, at, &segment, edges)?;
                    }
                    next = ends.partition_point(|&end| end as usize <= at);
                }
            }
            Ok(())
        })
    }

    /// Runs the plain path from `at` to a firm cut, reaching twice as far each time a cut fails. Returns that cut.
    #[inline(never)]
    fn uncached(&mut self, plan: &Spaced, at: usize, segment: &Range<usize>, edges: Edges) -> Result<usize> {
        let (tokens, word, mut reach) = (self.out.ids.len(), self.word, 1);
        loop {
            let end = plan.cuts.next(&self.text[..segment.end], at + reach);
            let own = Edges { start: edges.start && at == segment.start, end: edges.end && end == segment.end };
            let (stretch, mut is_firm) = (self.stretch(at..end, own, plan.joins && !own.start), true);
            let ends_in_added = self.plain(stretch, at, |text| is_firm &= !plan.guarded || plan.is_firm(text))?;
            if end == segment.end || (is_firm && !ends_in_added) {
                return Ok(end);
            }
            self.out.truncate(tokens);
            (self.word, reach) = (word, 2 * (end - at));
        }
    }
}
