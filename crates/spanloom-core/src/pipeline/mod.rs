//! The plain path, which handles every file: normalize, find added tokens, split, run the model, place the tokens.

pub(crate) mod added;
pub(crate) mod control;
pub(crate) mod decode;
pub(crate) mod normalize;
pub(crate) mod pattern;
pub(crate) mod post_process;
pub(crate) mod pre_tokenize;
pub(crate) mod spans;

use std::ops::Range;

use crate::model::{self, Model};
use crate::pipeline::added::{Added, Part};
use crate::pipeline::control::ModelControls;
use crate::pipeline::normalize::Normalizer;
use crate::pipeline::pre_tokenize::Stage;
use crate::runtime::cancel;
use crate::text::edit::{Aligned, Edited, Run, Source};
use crate::text::span::share_out_of_order;
use crate::{AsText, Columns, Edges, Request, Result, Span, View};

pub(crate) struct Pipeline {
    pub normalizer: Normalizer,
    pub added: Added,
    /// Without a last `SpellBytes` if the model reads bytes.
    pub stages: Vec<Stage>,
    pub model: Model,
    pub model_controls: ModelControls,
    /// See [`crate::pipeline::post_process::Frames::trims`].
    pub trims: Vec<bool>,
}

#[derive(Default)]
pub(crate) struct Scratch {
    normalized: [Edited; 2],
    stages: Vec<Edited>,
    pub model: model::Scratch,
    /// If present, receives the index and text of each token that `tokenizers` spells with the text it matched.
    pub spellings: Option<Vec<(usize, String)>>,
}

impl Scratch {
    pub fn release(&mut self) {
        *self = Self { spellings: self.spellings.take(), ..Self::default() };
    }

    pub fn capacity(&self) -> usize {
        self.normalized.iter().chain(&self.stages).map(Edited::capacity).sum::<usize>() + self.model.capacity()
    }
}

/// Some text between two raw added tokens, and how it stands in its row.
#[derive(Clone, Copy)]
pub(crate) struct Stretch<'a> {
    pub text: &'a str,
    /// Whether it reaches the added token, or the end of the row, on each side.
    pub edges: Edges,
    /// Whether it starts at position 0 of the row.
    pub opens_row: bool,
    /// Whether the row has no token yet.
    pub is_first: bool,
    /// The id of the next new word.
    pub word: i32,
    /// Whether its first word goes on from the text before it.
    pub continues_word: bool,
}

pub(crate) struct Outcome {
    /// The id of the next new word.
    pub word: i32,
    /// Whether the text holds an added token, taken or not. What becomes of that depends on the request.
    pub has_added: bool,
    /// Whether an added token comes last, and so might swallow what follows.
    pub ends_in_added: bool,
}

/// Appends tokens to columns, with spans in bytes of one text.
pub(crate) struct Placer<'a> {
    pub pipeline: &'a Pipeline,
    pub source: &'a str,
    pub request: Request,
    pub out: &'a mut Columns,
    pub spellings: &'a mut Option<Vec<(usize, String)>>,
    pub opens_row: bool,
    pub is_first: bool,
    /// Where the latest span ends.
    pub floor: u32,
}

impl Placer<'_> {
    /// Runs the model on one word.
    #[inline]
    pub fn word(&mut self, text: Aligned, range: Range<usize>, word: i32, scratch: &mut model::Scratch) -> Result<()> {
        cancel::tick(range.len());
        let Pipeline { model, model_controls, .. } = self.pipeline;
        let hf = self.request.spans == Some(View::Hf);
        model.encode(&text.text[range.clone()], hf, scratch)?;
        if self.request.special_as_text == AsText::Control
            && model_controls.any_in(scratch.pieces.iter().map(|piece| piece.id))
        {
            model_controls.removed_from(model)?.encode(&text.text[range.clone()], hf, scratch)?;
        }
        self.out.reserve(scratch.pieces.len(), self.request.spans.is_some(), self.request.words);
        // A long word that stands in the source byte for byte, in visible ASCII, is its own map.
        if scratch.pieces.len() > 32
            && self.request.spans == Some(View::Source)
            && let Some(start) = text.verbatim_start(range.clone())
            && self.source.as_bytes()[start as usize..][..range.len()]
                .iter()
                .fold(true, |all, byte| all & byte.is_ascii_graphic())
        {
            self.out.ids.extend(scratch.pieces.iter().map(|piece| piece.id));
            self.out.spans.extend(scratch.pieces.iter().map(|piece| Span::new(start + piece.start, start + piece.end)));
            self.out.words.extend(std::iter::repeat_n(word, if self.request.words { scratch.pieces.len() } else { 0 }));
            self.floor = self.out.spans[self.out.spans.len() - 1].end;
            return Ok(());
        }
        for piece in &scratch.pieces {
            cancel::tick(4);
            let token = range.start + piece.start as usize..range.start + piece.end as usize;
            let matched = text.text.get(token.clone()).filter(|_| hf && model.is_spelled_as_text(piece.id));
            self.token(piece.id, word, text, token, matched);
        }
        Ok(())
    }

    /// An added token has the span of its `own` text; `tokenizers` includes `all` that it swallowed.
    pub fn added(&mut self, id: u32, word: i32, text: Aligned, own: Range<usize>, all: Range<usize>) {
        let token = if self.request.spans == Some(View::Hf) { all.clone() } else { own };
        self.token(id, word, text, token, Some(&text.text[all]));
    }

    #[inline(always)]
    fn token(&mut self, id: u32, word: i32, text: Aligned, token: Range<usize>, matched: Option<&str>) {
        if let Some(view) = self.request.spans {
            let span = match view {
                View::Source => spans::source_span(self.source, text, token, self.floor),
                View::Hf => self.hf_span(id, text, token, matched),
                View::Bytes => text.origin(token),
            };
            self.floor = span.end;
            self.out.spans.push(span);
        }
        if self.request.words {
            self.out.words.push(word);
        }
        self.out.ids.push(id);
    }

    fn hf_span(&mut self, id: u32, text: Aligned, token: Range<usize>, matched: Option<&str>) -> Span {
        if let (Some(spellings), Some(matched)) = (&mut self.spellings, matched) {
            spellings.push((self.out.ids.len(), matched.to_owned()));
        }
        let is_first = std::mem::take(&mut self.is_first);
        self.pipeline.trims.iter().fold(spans::hf_span(self.source, text, token), |span, &add_prefix_space| {
            let spelling = matched.or_else(|| self.pipeline.model.spec.vocab().token(id)).unwrap_or_default();
            spans::hf_trim(
                self.source,
                span,
                spelling,
                add_prefix_space && (is_first || (self.opens_row && span.start == 0)),
            )
        })
    }
}

impl Pipeline {
    /// Whether a row's first token can get other offsets than it would further on.
    pub fn favours_first(&self, request: Request) -> bool {
        request.spans == Some(View::Hf) && self.trims.contains(&true)
    }

    /// Appends the tokens of a stretch, with spans in its own bytes. `inspect` sees each state of the normalized text.
    pub fn run(
        &self,
        stretch: Stretch,
        request: Request,
        scratch: &mut Scratch,
        out: &mut Columns,
        inspect: impl FnMut(&str),
    ) -> Result<Outcome> {
        let Stretch { text, edges, opens_row, is_first, mut word, mut continues_word } = stretch;
        let Scratch { normalized, stages, model, spellings } = scratch;
        if stages.len() < self.stages.len() {
            stages.resize_with(self.stages.len(), Edited::default);
        }
        let source = Source { text, borrow_origins: request.spans == Some(View::Hf) };
        let bytes_at_zero = if opens_row { text.ceil_char_boundary(1) } else { 0 };
        let input = Aligned { text, runs: &Run::identity(text), bytes_at_zero };
        let normalized = self.normalizer.run(source, input, edges, normalized, inspect)?;

        let (first_span, mut ends_in_added) = (out.spans.len(), false);
        let mut placer =
            Placer { pipeline: self, source: text, request, out, spellings, opens_row, is_first, floor: 0 };
        let has_added = self.added.normalized.split(normalized.text, request.special_as_text, |part| {
            ends_in_added = matches!(part, Part::Token { .. });
            match part {
                Part::Token { id, own, all } => {
                    placer.added(id, word, normalized, own, all);
                    (word, continues_word) = (word + 1, false);
                    Ok(())
                }
                Part::Text(piece) => {
                    pre_tokenize::run(&self.stages, stages, source, normalized, piece, &mut |text, range| {
                        word += i32::from(!std::mem::take(&mut continues_word));
                        placer.word(text, range, word - 1, model)
                    })
                }
            }
        })?;
        if request.spans == Some(View::Source) {
            share_out_of_order(&mut out.spans[first_span..], |span| span);
        }
        Ok(Outcome { word, has_added, ends_in_added })
    }
}
