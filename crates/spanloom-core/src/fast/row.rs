//! One text on its way into columns: added tokens are cut out, and each segment between them takes the best path it can.

use std::ops::Range;

use super::cache::Base;
use crate::pipeline::added::Part;
use crate::pipeline::{Placer, Stretch};
use crate::runtime::cancel;
use crate::text::edit::{Aligned, Run};
use crate::{Columns, Edges, Engine, Request, Result, Scratch, UnitCursor};

pub(crate) struct Row<'a> {
    pub engine: &'a Engine,
    pub text: &'a str,
    /// Whether `text` reaches each end of the row.
    pub edges: Edges,
    pub request: Request,
    pub scratch: &'a mut Scratch,
    pub out: &'a mut Columns,
    /// How many tokens `out` had before this row.
    pub first_token: usize,
    pub cursor: UnitCursor<'a>,
    /// The id of the next new word.
    pub word: i32,
}

impl<'a> Row<'a> {
    pub fn encode(&mut self, shortcuts: bool) -> Result<()> {
        let (text, engine) = (self.text, self.engine);
        engine.pipeline.added.raw.split(text, self.request.special_as_text, |part| {
            let segment = match part {
                Part::Text(segment) => segment,
                Part::Token { id, own, all } => return self.added(id, own, all),
            };
            let edges =
                Edges { start: self.edges.start || segment.start > 0, end: self.edges.end || segment.end < text.len() };
            match (engine.plan.direct, &engine.plan.spaced) {
                (Some(plan), _)
                    if shortcuts && plan.form.is_none_or(|form| form.leaves_alone(&text[segment.clone()])) =>
                {
                    let shift = |range: Range<usize>| segment.start + range.start..segment.start + range.end;
                    let added = &engine.pipeline.added.normalized;
                    added.split(&text[segment.clone()], self.request.special_as_text, |part| match part {
                        Part::Text(piece) => self.direct(plan.pattern, shift(piece)),
                        Part::Token { id, own, all } => self.added(id, shift(own), shift(all)),
                    })?;
                    Ok(())
                }
                (_, Some(plan)) if shortcuts => self.spaced(plan, segment, edges),
                _ => self.plain(self.stretch(segment.clone(), edges, false), segment.start, |_| {}).map(|_| ()),
            }
        })?;
        Ok(())
    }

    pub fn is_first(&self) -> bool {
        self.edges.start && self.out.ids.len() == self.first_token
    }

    pub fn stretch(&self, range: Range<usize>, edges: Edges, continues_word: bool) -> Stretch<'a> {
        let opens_row = self.edges.start && range.start == 0;
        Stretch {
            text: &self.text[range],
            edges,
            opens_row,
            is_first: self.is_first(),
            word: self.word,
            continues_word,
        }
    }

    /// Where the row stands at `byte`. Positions are kept only if spans are wanted.
    pub fn base(&mut self, byte: usize) -> Base {
        Base {
            position: if self.request.spans.is_some() { self.cursor.position(byte) } else { 0 },
            word: self.word - 1,
        }
    }

    /// Runs the plain path on the stretch at `start`. Returns whether it ends in an added token.
    pub fn plain(&mut self, stretch: Stretch, start: usize, inspect: impl FnMut(&str)) -> Result<bool> {
        let first_span = self.out.spans.len();
        let outcome =
            self.engine.pipeline.run(stretch, self.request, &mut self.scratch.learner.plain, self.out, inspect)?;
        if self.request.spans.is_some() {
            let end =
                self.request.unit.convert(stretch.text, &mut self.out.spans[first_span..], self.cursor.position(start));
            self.cursor.jump(start + stretch.text.len(), end);
        }
        self.word = outcome.word;
        Ok(outcome.ends_in_added)
    }

    fn added(&mut self, id: u32, own: Range<usize>, all: Range<usize>) -> Result<()> {
        cancel::tick(16);
        let (opens_row, is_first, text) = (self.edges.start, self.is_first(), self.text);
        let spellings = &mut self.scratch.learner.plain.spellings;
        let (pipeline, request) = (&self.engine.pipeline, self.request);
        let mut placer =
            Placer { pipeline, source: text, request, out: self.out, spellings, opens_row, is_first, floor: 0 };
        placer.added(id, self.word, Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 }, own, all);
        if let Some(span) = self.out.spans.last_mut().filter(|_| request.spans.is_some()) {
            (span.start, span.end) =
                (self.cursor.position(span.start as usize), self.cursor.position(span.end as usize));
        }
        self.word += 1;
        Ok(())
    }
}
