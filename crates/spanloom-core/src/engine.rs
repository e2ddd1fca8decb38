//! A compiled tokenizer. It is immutable; what changes from call to call lives in a [`Scratch`].

use std::borrow::Cow;

use crate::arch::Cpu;
use crate::fast::blocks::Block;
use crate::fast::misses::Learner;
use crate::fast::plan::Plan;
use crate::fast::row::Row;
use crate::model::Model;
use crate::pipeline::added::Added;
use crate::pipeline::control::ModelControls;
use crate::pipeline::decode::Decoder;
use crate::pipeline::normalize::Normalizer;
use crate::pipeline::post_process::Frames;
use crate::pipeline::pre_tokenize::{self, Stage};
use crate::pipeline::spans;
use crate::pipeline::{Pipeline, Stretch};
use crate::runtime::cancel;
use crate::spec::{AddedToken, Spec};
use crate::text::edit::{Aligned, Edited, Run, Source};
use crate::{AsText, Columns, Edges, Progress, Request, Result, Slot, Span, UnitCursor, View, check_len};

/// One thread's cache and working memory. It must only ever be used with one engine.
#[derive(Default)]
pub struct Scratch {
    /// Absent while it is in use, and before.
    pub(crate) block: Option<Box<Block>>,
    pub(crate) learner: Learner,
}

/// Working memory beyond this many items is given back after a text.
const KEPT_CAPACITY: usize = 1 << 18;

/// A tokenizer, ready to run.
pub struct Engine {
    spec: Spec,
    pub(crate) pipeline: Pipeline,
    pub(crate) plan: Plan,
    pub(crate) cpu: Cpu,
    frames: Frames,
    decoder: Decoder,
}

impl Engine {
    /// Checks and compiles a spec.
    pub fn new(mut spec: Spec) -> Result<Self> {
        let normalizer = Normalizer::new(spec.normalizer.as_ref()).map_err(|error| error.at("normalizer"))?;
        let mut stages =
            pre_tokenize::stages(spec.pre_tokenizer.as_ref()).map_err(|error| error.at("pre_tokenizer"))?;
        let frames = Frames::new(spec.post_processor.as_ref()).map_err(|error| error.at("post_processor"))?;
        let added =
            Added::new(&spec.added_tokens, &spec.model, &normalizer).map_err(|error| error.at("added_tokens"))?;
        let decoder = Decoder::new(&spec, &added).map_err(|error| error.at("decoder"))?;
        let spelled = matches!(stages.last(), Some(Stage::SpellBytes));
        let model = Model::new(spec.model.clone(), spelled).map_err(|error| error.at("model"))?;
        stages.truncate(stages.len() - usize::from(model.reads_bytes()));
        spec.added_tokens.clone_from(&added.tokens);
        let model_controls = ModelControls::new(&model, special_ids(&spec));
        let pipeline = Pipeline { normalizer, added, stages, model, model_controls, trims: frames.trims.clone() };
        Ok(Self { spec, plan: Plan::new(&pipeline), pipeline, cpu: Cpu::detect(), frames, decoder })
    }

    /// Makes control tokens of the added tokens that are `named`, and of those in `template_text` that are not
    /// whitespace. Special tokens always are.
    pub fn set_controls(&mut self, named: &[&str], template_text: &str) -> Result<()> {
        let pipeline = &mut self.pipeline;
        let mut tokens: Vec<_> = named.iter().filter_map(|content| pipeline.added.get(content)).collect();
        if !template_text.is_empty() {
            tokens.extend(pipeline.added.ordinary_within(template_text)?);
        }
        let mut ids: Vec<_> = tokens.iter().filter(|token| !token.special).map(|token| token.id as u32).collect();
        ids.sort_unstable();
        let all = special_ids(&self.spec).chain(ids.iter().copied());
        pipeline.model_controls = ModelControls::new(&pipeline.model, all);
        pipeline.added.raw.unflagged_controls.clone_from(&ids);
        pipeline.added.normalized.unflagged_controls = ids;
        Ok(())
    }

    /// What it was compiled from, with the ids of added tokens that are in force.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Appends the tokens of a text, or of a part of it between cuts from [`Engine::cut_after`].
    /// Spans and word ids count from the start of `text`.
    pub fn encode(
        &self,
        text: &str,
        edges: Edges,
        request: Request,
        scratch: &mut Scratch,
        out: &mut Columns,
    ) -> Result<Progress> {
        let first_token = out.ids.len();
        let progress = self.run(text, edges, request, scratch, out, true)?;
        // The fast paths use the whole vocabulary, and so can give a control token. Only the plain path avoids them.
        if request.special_as_text == AsText::Control
            && self.pipeline.model_controls.any_in(out.ids[first_token..].iter().copied())
        {
            out.truncate(first_token);
            return self.run(text, edges, request, scratch, out, false);
        }
        Ok(progress)
    }

    /// The same, and without `shortcuts` on the plain path alone, which is what the fast ones are tested against.
    pub fn run(
        &self,
        text: &str,
        edges: Edges,
        request: Request,
        scratch: &mut Scratch,
        out: &mut Columns,
        shortcuts: bool,
    ) -> Result<Progress> {
        check_len(text)?;
        cancel::tick(16);
        let (first_token, cursor) = (out.ids.len(), UnitCursor::new(text, request.unit));
        let mut row = Row { engine: self, text, edges, request, scratch, out, first_token, cursor, word: 0 };
        let result = row.encode(shortcuts);
        let end = row.base(text.len());
        if text.len() > KEPT_CAPACITY / 128 && scratch.learner.plain.capacity() > KEPT_CAPACITY {
            scratch.learner.plain.release();
            scratch.learner.tokens = Columns::default();
        }
        result.map(|()| Progress { position: end.position, words: if request.words { end.word + 1 } else { 0 } })
    }

    /// A place in `from..to` where the text can be cut so that its parts give the tokens of the whole.
    pub fn cut_after(&self, text: &str, from: usize, to: usize, scratch: &mut Scratch) -> Option<usize> {
        let (plan, bytes) = (self.plan.spaced.as_ref().filter(|plan| !plan.has_phrases)?, text.as_bytes());
        let reach = self.pipeline.added.raw.tokens.iter().map(|token| token.content.len()).max().unwrap_or(0) + 8;
        let mut start = plan.cuts.next(&text[..text.floor_char_boundary(to)], from.max(1));
        for _ in 0..64 {
            let end = plan.cuts.next(&text[..text.floor_char_boundary(to)], start + 1);
            if end >= text.floor_char_boundary(to) {
                break;
            }
            // The chunk before the cut must be firm, and out of reach of added tokens and the whitespace they swallow.
            let chunk = &text[std::mem::replace(&mut start, end)..end];
            let near = &bytes[(end - chunk.len()).saturating_sub(reach)..bytes.len().min(end + reach)];
            if self.pipeline.added.raw.find(near, 0).is_some()
                || text[end..].chars().nth(1).is_none_or(char::is_whitespace)
            {
                continue;
            }
            let stretch = Stretch {
                text: chunk,
                edges: Edges::default(),
                opens_row: false,
                is_first: false,
                word: 0,
                continues_word: false,
            };
            let mut is_firm = !chunk.ends_with(char::is_whitespace);
            scratch.learner.tokens.truncate(0);
            let inspect = |text: &str| is_firm &= !plan.guarded || plan.is_firm(text);
            let outcome = self.pipeline.run(
                stretch,
                Request::default(),
                &mut scratch.learner.plain,
                &mut scratch.learner.tokens,
                inspect,
            );
            if outcome.is_ok_and(|outcome| !outcome.has_added) && is_firm && !scratch.learner.tokens.ids.is_empty() {
                return Some(end);
            }
        }
        None
    }

    /// A token's own text: the model's spelling, or else the added token's in the form that is matched.
    pub fn spelling(&self, id: u32) -> Option<&str> {
        self.spec.model.vocab().token(id).or_else(|| self.pipeline.added.token(id))
    }

    /// The offsets of `tokenizers` for a token that was not first in its text, but is first in a window.
    pub fn hf_span_as_first(&self, id: u32, span: Span) -> Span {
        let mut blanks = self.spelling(id).unwrap_or_default().chars().map(spans::is_hf_blank);
        match (&self.frames.trims[..], blanks.next(), blanks.next()) {
            ([true], Some(true), None) if span.start > 0 => Span::new(span.start - 1, span.start - 1),
            ([true], Some(true), Some(false)) if span.start > 0 => Span::new(span.start - 1, span.end),
            _ => span,
        }
    }

    /// Whether [`Engine::hf_spellings`] could differ from the vocabulary for any of these ids.
    pub fn has_hf_spellings(&self, ids: &[u32]) -> bool {
        let swallows = |token: &&AddedToken| {
            token.lstrip || token.rstrip || self.id_to_token(token.id as u32) != Some(&token.content)
        };
        let swallowing: Vec<_> = self.spec.added_tokens.iter().filter(swallows).map(|token| token.id as u32).collect();
        ids.iter().any(|id| swallowing.contains(id) || self.pipeline.model.is_spelled_as_text(*id))
    }

    /// The tokens that `tokenizers` spells with the text they matched and not from the vocabulary, each with its index.
    pub fn hf_spellings(
        &self,
        text: &str,
        special_as_text: AsText,
        scratch: &mut Scratch,
    ) -> Result<Vec<(usize, String)>> {
        scratch.learner.plain.spellings = Some(Vec::new());
        let request = Request { spans: Some(View::Hf), special_as_text, ..Request::default() };
        let result = self.run(text, Edges::WHOLE, request, scratch, &mut Columns::default(), false);
        let spellings = scratch.learner.plain.spellings.take().unwrap_or_default();
        result.map(|_| spellings)
    }

    /// Visits the words that would reach the model if the text had no added tokens.
    pub fn words(&self, text: &str, mut word: impl FnMut(&str)) -> Result<()> {
        let (Pipeline { normalizer, stages, .. }, mut normalized) = (&self.pipeline, Default::default());
        let (source, input) =
            (Source { text, borrow_origins: true }, Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 });
        let text = normalizer.run(source, input, Edges::WHOLE, &mut normalized, |_| {})?;
        let mut buffers: Vec<Edited> = stages.iter().map(|_| Edited::default()).collect();
        pre_tokenize::run(stages, &mut buffers, source, text, 0..text.text.len(), &mut |text, range| {
            word(&text.text[range]);
            Ok(())
        })
    }

    /// The layout of a row with one text or a pair, with or without framing tokens.
    pub fn frame(&self, pair: bool, framed: bool) -> Result<&[Slot]> {
        self.frames.get(pair, framed)
    }

    /// The added token with this content.
    pub fn added_token(&self, content: &str) -> Option<&AddedToken> {
        self.pipeline.added.get(content)
    }

    /// The id of an added token or of one in the model.
    pub fn token_to_id(&self, token: &str) -> Option<u32> {
        self.added_token(token).map(|added| added.id as u32).or_else(|| self.spec.model.vocab().id(token))
    }

    /// The token with this id. An added token that is matched after normalizing is given in normalized form.
    #[inline]
    pub fn id_to_token(&self, id: u32) -> Option<&str> {
        self.pipeline.added.token(id).or_else(|| self.spec.model.vocab().token(id))
    }

    /// Whether decoding may skip this token.
    pub fn is_special(&self, token: &str) -> bool {
        self.added_token(token).is_some_and(|added| added.special)
    }

    /// The text of some token strings.
    pub fn decode(&self, tokens: Vec<Cow<str>>) -> Result<String> {
        self.decoder.decode(tokens)
    }

    /// Whether the text of this token can depend on the tokens after it, although it decodes to whole characters alone.
    pub fn decodes_by_context(&self, token: &str) -> bool {
        self.decoder.is_ambiguous(token)
    }
}

fn special_ids(spec: &Spec) -> impl Iterator<Item = u32> {
    spec.added_tokens.iter().filter(|token| token.special).map(|token| token.id as u32)
}
