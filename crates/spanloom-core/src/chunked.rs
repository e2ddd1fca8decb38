//! The fast path: find a block of chunks, hash them and prefetch their slots, then copy their tokens from the cache.
//! Working in stages lets the waits for memory overlap. Only a chunk that is new reaches the model.

use std::ops::Range;

use crate::cache::{Base, Key, Kind, MAX_CHUNK, Probe, SHORT_CHUNK};
use crate::edit::{Aligned, Run};
use crate::pipeline::{Placer, Stretch};
use crate::plan::Spaced;
use crate::row::Row;
use crate::scan::{Ends, Known, MAX_ENDS, Rule};
use crate::{Columns, Edges, Request, Result, Span, Unit, View, place};

/// The chunks that are being looked up.
pub(crate) struct Block {
    ends: Ends,
    probes: [Probe; MAX_ENDS],
}

impl Default for Block {
    fn default() -> Self {
        Self { ends: Ends::default(), probes: [Probe::default(); MAX_ENDS] }
    }
}

/// Calls a method that is specialised for the columns wanted.
macro_rules! for_columns {
    ($row:ident.$method:ident($($argument:expr),*)) => {
        match ($row.request.spans.is_some(), $row.request.words) {
            (true, true) => $row.$method::<true, true>($($argument),*),
            (true, false) => $row.$method::<true, false>($($argument),*),
            (false, true) => $row.$method::<false, true>($($argument),*),
            (false, false) => $row.$method::<false, false>($($argument),*),
        }
    };
}

impl Row<'_> {
    /// The cache holds all columns, whichever this call wants.
    fn full_request(&self) -> Request {
        Request { spans: self.request.spans.or(Some(View::Source)), words: true, ..self.request }
    }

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

    /// Scans the block of chunks from `at`, which lies before `end`.
    fn scan(&mut self, rule: Rule, at: usize, end: usize, kind: Kind) {
        let (Block { ends, probes }, cache) = (&mut *self.scratch.block, &self.scratch.cache);
        let (cpu, bytes) = (self.engine.cpu, self.text.as_bytes());
        cpu.scan(rule, &self.text[..end], at, ends);
        cpu.run(
            #[inline(always)]
            || {
                let mut start = at;
                for (probe, &end) in probes.iter_mut().zip(ends.as_slice()) {
                    *probe = cache.probe(Key::short(bytes, start, end as usize - start, kind));
                    start = end as usize;
                }
            },
        );
    }

    /// Copies the cached chunks of the block that starts at `at`, from the index `next` up to `count`.
    /// Returns the first chunk that is not cached.
    #[inline(always)]
    fn copy_block<const SPANS: bool, const WORDS: bool>(
        &mut self,
        at: usize,
        next: &mut usize,
        count: usize,
        kind: Kind,
        base: &mut Base,
    ) -> Option<Range<usize>> {
        let (Block { ends, probes }, cache) = (&*self.scratch.block, &self.scratch.cache);
        let (ends, bytes, out) = (&ends.as_slice()[..count], self.text.as_bytes(), &mut *self.out);
        self.engine.cpu.run(
            #[inline(always)]
            || loop {
                *next += cache.copy_hits::<SPANS, WORDS>(&probes[*next..count], base, out);
                let chunk = next.checked_sub(1).map_or(at, |before| ends[before] as usize)..*ends.get(*next)? as usize;
                *next += 1;
                let probe = || cache.probe_any(bytes, chunk.start, chunk.len(), kind);
                if chunk.len() > MAX_CHUNK || !cache.copy::<SPANS, WORDS>(probe(), &bytes[chunk.clone()], base, out) {
                    return Some(chunk);
                }
            },
        )
    }

    /// Remembers the result in `scratch.tokens`, whose spans are in bytes, and appends it to the row.
    fn keep(&mut self, chunk: Range<usize>, words: i32, kind: Option<Kind>, base: &mut Base) {
        let (text, tokens, cache) = (&self.text[chunk.clone()], &mut self.scratch.tokens, &mut self.scratch.cache);
        let end = Base { position: self.request.unit.convert(text, &mut tokens.spans, 0), word: words };
        if let Some(kind) = kind {
            cache.insert(
                cache.probe_any(self.text.as_bytes(), chunk.start, chunk.len(), kind),
                text.as_bytes(),
                tokens,
                end,
            );
        }
        self.out.reserve(tokens.ids.len(), self.request.spans.is_some(), self.request.words);
        self.out.ids.extend(tokens.ids.iter().copied());
        if self.request.spans.is_some() {
            let shift = |span: &Span| Span::new(base.position + span.start, base.position + span.end);
            self.out.spans.extend(tokens.spans.iter().map(shift));
        }
        if self.request.words {
            self.out.words.extend(tokens.words.iter().map(|word| base.word + word));
        }
        *base = Base { position: base.position + end.position, word: base.word + end.word };
    }

    /// Encodes a piece of unedited text by its known pattern.
    pub(crate) fn direct(&mut self, pattern: Known, piece: Range<usize>) -> Result<()> {
        for_columns!(self.direct_for(pattern, piece))
    }

    fn direct_for<const SPANS: bool, const WORDS: bool>(&mut self, pattern: Known, piece: Range<usize>) -> Result<()> {
        let (mut at, mut base, kind) = (piece.start, self.base(piece.start), self.kind(true));
        while at < piece.end && self.engine.pipeline.favours_first(self.request) && self.is_first() {
            let end = pattern.word_end(&self.text[..piece.end], at);
            self.new_word(std::mem::replace(&mut at, end)..end, None, &mut base)?;
        }
        while at < piece.end {
            self.scan(Rule::Words(pattern), at, piece.end, kind);
            let (count, mut next) = (self.scratch.block.ends.as_slice().len(), 0);
            while let Some(word) = self.copy_block::<SPANS, WORDS>(at, &mut next, count, kind, &mut base) {
                if word.len() <= SHORT_CHUNK || self.text[word.clone()].is_ascii() {
                    self.new_word(word, Some(kind), &mut base)?;
                } else {
                    self.fragments::<SPANS, WORDS>(word, kind, &mut base)?;
                }
            }
            at = self.scratch.block.ends.as_slice()[count - 1] as usize;
        }
        self.word = base.word;
        self.cursor.jump(at, base.position);
        Ok(())
    }

    /// Words of unspaced scripts seldom repeat, but their parts do.
    #[inline(never)]
    fn fragments<const SPANS: bool, const WORDS: bool>(
        &mut self,
        word: Range<usize>,
        kind: Kind,
        base: &mut Base,
    ) -> Result<()> {
        let (bytes, id, mut at) = (self.text.as_bytes(), base.word, word.start);
        let model = self.engine.pipeline.model.bpe().expect("only BPE reads bytes");
        while at < word.end {
            let part = at..model.fragment_end(&bytes[..word.end], at);
            let cache = &self.scratch.cache;
            let probe = || cache.probe_any(bytes, at, part.len(), kind);
            base.word = id;
            if part.len() > MAX_CHUNK || !cache.copy::<SPANS, WORDS>(probe(), &bytes[part.clone()], base, self.out) {
                self.new_word(part.clone(), Some(kind), base)?;
            }
            at = part.end;
        }
        Ok(())
    }

    /// Runs the model on a word of unedited text. Only a word with a `kind` is remembered.
    #[inline(never)]
    fn new_word(&mut self, word: Range<usize>, kind: Option<Kind>, base: &mut Base) -> Result<()> {
        let (text, request, pipeline) = (&self.text[word.clone()], self.full_request(), &self.engine.pipeline);
        let (opens_row, is_first) = (kind.is_none() && word.start == 0, kind.is_none());
        let (plain, out) = (&mut self.scratch.plain, &mut self.scratch.tokens);
        out.truncate(0);
        if request.spans == Some(View::Source) {
            pipeline.model.encode(text, false, &mut plain.model)?;
            let pieces = &plain.model.pieces;
            out.ids.extend(pieces.iter().map(|piece| piece.id));
            out.spans.extend(pieces.iter().map(|piece| place::trim(text, Span::new(piece.start, piece.end)).0));
            out.words.resize(pieces.len(), 0);
            crate::span::share_out_of_order(&mut out.spans, |span| span);
        } else {
            let mut placer =
                Placer { pipeline, source: text, request, out, spellings: &mut None, opens_row, is_first, floor: 0 };
            placer.word(Aligned { text, runs: &Run::identity(text), head: 0 }, 0..text.len(), 0, &mut plain.model)?;
        }
        self.keep(word, 1, kind.filter(|_| text.len() <= MAX_CHUNK), base);
        Ok(())
    }

    /// Encodes a segment in chunks that start at spaces.
    pub(crate) fn spaced(&mut self, plan: &Spaced, segment: Range<usize>, edges: Edges) -> Result<()> {
        for_columns!(self.spaced_for(plan, segment, edges))
    }

    fn spaced_for<const SPANS: bool, const WORDS: bool>(
        &mut self,
        plan: &Spaced,
        segment: Range<usize>,
        edges: Edges,
    ) -> Result<()> {
        let (mut at, kind, joined) = (segment.start, self.kind(false), i32::from(plan.joins));
        let favours_first = self.engine.pipeline.favours_first(self.request);
        'blocks: while at < segment.end {
            if (at == segment.start && edges.start && plan.sensitive.start) || (favours_first && self.is_first()) {
                at = self.uncached(plan, at, &segment, edges)?;
                continue;
            }
            self.scan(Rule::Cuts(plan.cuts), at, segment.end, kind);
            let ends = self.scratch.block.ends.as_slice();
            let count = ends.len() - usize::from(plan.sensitive.end && ends[ends.len() - 1] as usize == segment.end);
            let Some(&end) = ends[..count].last() else {
                at = self.uncached(plan, at, &segment, edges)?;
                continue;
            };
            let (mut next, mut base) = (0, self.base(at));
            base.word -= joined;
            while let Some(chunk) = self.copy_block::<SPANS, WORDS>(at, &mut next, count, kind, &mut base) {
                if chunk.len() > MAX_CHUNK || !self.new_chunk(plan, chunk.clone(), kind, &mut base)? {
                    self.word = base.word + joined;
                    self.cursor.jump(chunk.start, base.position);
                    let reached = self.uncached(plan, chunk.start, &segment, edges)?;
                    if reached > chunk.end {
                        at = reached;
                        continue 'blocks;
                    }
                    base = self.base(reached);
                    base.word -= joined;
                }
            }
            (at, self.word) = (end as usize, base.word + joined);
            self.cursor.jump(at, base.position);
        }
        Ok(())
    }

    /// Runs the plain path on an inner chunk and remembers it. Does nothing and returns `false` if it is not firm.
    #[inline(never)]
    fn new_chunk(&mut self, plan: &Spaced, chunk: Range<usize>, kind: Kind, base: &mut Base) -> Result<bool> {
        let (text, joined, mut is_firm) = (&self.text[chunk.clone()], i32::from(plan.joins), true);
        let stretch = Stretch {
            text,
            edges: Edges::default(),
            opens_row: false,
            is_first: false,
            word: joined,
            continues_word: plan.joins,
        };
        let (request, tokens): (_, &mut Columns) = (self.full_request(), &mut self.scratch.tokens);
        tokens.truncate(0);
        let inspect = |text: &str| is_firm &= !plan.guarded || plan.is_firm(text);
        let outcome = self.engine.pipeline.run(stretch, request, &mut self.scratch.plain, tokens, inspect)?;
        if is_firm && !outcome.ends_in_added {
            self.keep(chunk, outcome.word - joined, (!outcome.has_added).then_some(kind), base);
        }
        Ok(is_firm && !outcome.ends_in_added)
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
