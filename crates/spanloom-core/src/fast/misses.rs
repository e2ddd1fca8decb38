//! Gives the cache the tokens of the chunks that are new to it.
//!
//! A chunk that is one word goes to the model together with the others of its block. Any other takes the plain path.
//! One that fails there, or whose tokens depend on what surrounds it, stays unknown.

use super::cache::{Base, Cache, Chunks, New};
use super::plan::Spaced;
use super::verbatim::Lead;
use crate::model::{Piece, Words};
use crate::pipeline::spans;
use crate::pipeline::{self, Pipeline, Placer, Stretch};
use crate::text::edit::{Aligned, Run};
use crate::text::span;
use crate::{AsText, Columns, Edges, Request, Span, Unit, View};

/// The plain path's memory, and that of new chunks.
#[derive(Default)]
pub(crate) struct Learner {
    pub plain: pipeline::Scratch,
    /// The tokens of one chunk.
    pub tokens: Columns,
    words: Words,
    /// For each of `words`.
    waiting: Vec<Waiting>,
}

#[derive(Clone, Copy)]
struct Waiting {
    new: New,
    /// The bytes before the body: in the source, and in the word.
    lead: u32,
    prefix: u32,
    /// Of a token that is only prefix.
    span: Span,
    /// 1, or 0 if the word goes on from the chunk before.
    word: i32,
}

impl Waiting {
    #[inline(always)]
    fn span(&self, chunk: &str, piece: &Piece) -> Span {
        let body = |at: u32| at.saturating_sub(self.prefix) + self.lead;
        if piece.end <= self.prefix {
            self.span
        } else {
            spans::trim(chunk, Span::new(body(piece.start), body(piece.end))).0
        }
    }
}

/// The new chunks of a block, and what is wanted of them.
pub(crate) struct Lesson<'a> {
    pub pipeline: &'a Pipeline,
    /// `None` in the direct plan, where each chunk is a word or a part of one.
    pub plan: Option<&'a Spaced>,
    pub request: Request,
    pub chunks: Chunks<'a>,
    pub new: &'a [New],
}

impl Learner {
    #[inline(never)]
    pub fn learn(&mut self, Lesson { pipeline, plan, request, chunks, new }: Lesson, cache: &mut Cache) {
        // The cache serves later calls too, so it holds all columns, and the tokens of the whole vocabulary.
        let spans = request.spans.or(Some(View::Source));
        let request = Request { spans, words: true, special_as_text: AsText::Nothing, ..request };
        let (verbatim, no_lead) = (
            plan.and_then(|plan| plan.verbatim.as_ref()),
            Lead { len: 0, prefix: String::new(), span: Span::default() },
        );
        self.words.clear();
        self.waiting.clear();
        for &new in new {
            let chunk = &chunks.text[chunks.range(new.index as usize)];
            let word = i32::from(!plan.map_or_else(|| chunks.continues(new.index as usize), |plan| plan.joins));
            let lead = match plan {
                _ if request.spans != Some(View::Source) => None,
                Some(_) => verbatim.and_then(|verbatim| verbatim.lead(pipeline, chunk)),
                None => Some(&no_lead),
            };
            if let Some(Lead { len, prefix, span }) = lead {
                self.words.push([prefix, &chunk[*len as usize..]]);
                self.waiting.push(Waiting { new, lead: *len, prefix: prefix.len() as u32, span: *span, word });
            } else if let Some(words) = self.run_plain(pipeline, plan, request, chunk, word) {
                keep(cache, new, chunk, &mut self.tokens, request.unit, words);
            }
        }
        if verbatim.is_some_and(|verbatim| verbatim.lowercases) {
            self.words.lowercase_ascii();
        }
        pipeline.model.encode_all(&mut self.words, &mut self.plain.model);
        for (index, waiting) in self.waiting.iter().enumerate() {
            let Some(pieces) = self.words.pieces(index) else { continue };
            let (chunk, word) = (&chunks.text[chunks.range(waiting.new.index as usize)], waiting.word);
            if chunk.is_ascii() {
                cache.learn(waiting.new, chunk.len(), |packer| {
                    pieces.iter().for_each(|piece| packer.push(piece.id, waiting.span(chunk, piece), word));
                    Base { position: chunk.len() as u32, word }
                });
                continue;
            }
            let tokens = &mut self.tokens;
            tokens.truncate(0);
            tokens.ids.extend(pieces.iter().map(|piece| piece.id));
            tokens.spans.extend(pieces.iter().map(|piece| waiting.span(chunk, piece)));
            tokens.words.resize(pieces.len(), word);
            span::share_out_of_order(&mut tokens.spans, |span| span);
            keep(cache, waiting.new, chunk, tokens, request.unit, word);
        }
    }

    /// Leaves a chunk's tokens in `self.tokens`, and returns how many words it begins. Its first has the id `word`.
    fn run_plain(
        &mut self,
        pipeline: &Pipeline,
        plan: Option<&Spaced>,
        request: Request,
        text: &str,
        word: i32,
    ) -> Option<i32> {
        let (plain, out) = (&mut self.plain, &mut self.tokens);
        out.truncate(0);
        let Some(plan) = plan else {
            let mut placer = Placer {
                pipeline,
                source: text,
                request,
                out,
                spellings: &mut None,
                opens_row: false,
                is_first: false,
                floor: 0,
            };
            let aligned = Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 };
            return placer.word(aligned, 0..text.len(), word, &mut plain.model).ok().map(|()| word);
        };
        let stretch = Stretch {
            text,
            edges: Edges::default(),
            opens_row: false,
            is_first: false,
            word: 1,
            continues_word: plan.joins,
        };
        let mut is_firm = true;
        let outcome =
            pipeline.run(stretch, request, plain, out, |text| is_firm &= !plan.guarded || plan.is_firm(text)).ok()?;
        (is_firm && !outcome.has_added).then_some(outcome.word - 1)
    }
}

/// Remembers tokens whose spans are in bytes of the chunk.
fn keep(cache: &mut Cache, new: New, chunk: &str, tokens: &mut Columns, unit: Unit, words: i32) {
    let position = unit.convert(chunk, &mut tokens.spans, 0);
    cache.learn(new, chunk.len(), |packer| {
        let all = tokens.ids.iter().zip(&tokens.spans).zip(&tokens.words);
        all.for_each(|((&id, &span), &word)| packer.push(id, span, word));
        Base { position, word: words }
    });
}
