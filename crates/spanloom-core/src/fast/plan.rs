//! Which shortcuts a pipeline allows, decided once when it is loaded.
//!
//! The fast path encodes a chunk of source text alone and remembers the result. That is right only at places where no
//! stage acts across the cut. A pipeline for which this file finds no proof takes the plain path.

use super::verbatim::Verbatim;
use crate::Edges;
use crate::pipeline::Pipeline;
use crate::pipeline::decode::fallback_byte;
use crate::pipeline::normalize::{Form, Normalizer, Step};
use crate::pipeline::pre_tokenize::{Cutter, Matcher, Stage};
use crate::scan::{Cuts, Known};
use crate::spec::{self, Behavior, PrependScheme};

#[derive(Default)]
pub(crate) struct Plan {
    pub direct: Option<Direct>,
    pub spaced: Option<Spaced>,
}

/// A known pattern on unedited text: each match is a chunk, and goes straight to the model.
#[derive(Clone, Copy)]
pub(crate) struct Direct {
    pub pattern: Known,
    /// The plan holds for text that is in this form already.
    pub form: Option<Form>,
}

/// Chunks start at a space, and go through the whole pipeline.
///
/// The proof follows that space, the *lead*, through the stages, until one certainly cuts before it. Some stages also
/// need the chunk on the left to be *firm*, which is checked when it is first met: see [`Spaced::is_firm`].
#[derive(Default)]
pub(crate) struct Spaced {
    pub cuts: Cuts,
    /// Whether chunks must be firm.
    pub guarded: bool,
    /// Characters that some stage or merge can join to a lead after them.
    pub sticky: Vec<char>,
    /// Whether the first chunk after an added token, or the last before one, differs from the same text elsewhere.
    pub sensitive: Edges,
    /// Whether a search can match across several chunks. Then a chunk says nothing certain without all before it.
    pub has_phrases: bool,
    /// No stage cuts, so a word goes on from chunk to chunk. Instead, no merge crosses.
    pub joins: bool,
    /// How most new chunks reach the model without the stages.
    pub verbatim: Option<Verbatim>,
}

impl Plan {
    pub fn new(pipeline: &Pipeline) -> Self {
        let spaced = Spaced::prove(pipeline, vec![' ', '\n']).or_else(|| Spaced::prove(pipeline, vec![' ']));
        let direct = match (&pipeline.normalizer.steps[..], &pipeline.stages[..]) {
            _ if !pipeline.model.reads_bytes() => None,
            ([], &[Stage::Cut(Cutter::Known(pattern))]) => Some(Direct { pattern, form: None }),
            (&[Step::Form(form)], &[Stage::Cut(Cutter::Known(pattern))]) => Some(Direct { pattern, form: Some(form) }),
            _ => None,
        };
        Self { direct, spaced }
    }
}

pub(crate) fn is_lead(c: &char) -> bool {
    matches!(c, ' ' | '\n' | '▁')
}

impl Spaced {
    /// Whether one state of a chunk's text ends so that nothing can join it to the next lead.
    #[inline]
    pub fn is_firm(&self, text: &str) -> bool {
        text.chars().next_back().is_some_and(|last| !last.is_whitespace() && !self.sticky.contains(&last))
    }

    fn prove(pipeline: &Pipeline, mut leads: Vec<char>) -> Option<Self> {
        let mut plan = Self { cuts: Cuts { newlines: leads.contains(&'\n'), ..Cuts::default() }, ..Self::default() };
        for step in &pipeline.normalizer.steps {
            leads = plan.pass_step(step, leads)?;
            leads.sort_unstable();
            leads.dedup();
        }
        for token in &pipeline.added.normalized.tokens {
            // `single_word` looks at the character before the token.
            if token.single_word && token.content.starts_with(&leads[..]) {
                return None;
            }
            plan.guard_against(&token.content, &leads);
        }
        if !plan.pass_stages(&pipeline.stages, &mut leads)? {
            plan.pass_merges(pipeline, &leads)?;
        }
        let acts_on_single_chars = |step: &Step| {
            matches!(
                step,
                Step::Clean | Step::PadIdeographs | Step::Form(Form::D) | Step::StripNonspacing | Step::Lowercase
            )
        };
        if let [Stage::Cut(Cutter::Bert)] = pipeline.stages[..]
            && !plan.guarded
            && pipeline.normalizer.steps.iter().all(acts_on_single_chars)
        {
            plan.cuts.punctuation = true;
            plan.cuts.ideographs = pipeline.normalizer.steps.iter().any(|step| matches!(step, Step::PadIdeographs));
        }
        plan.sticky.sort_unstable();
        plan.sticky.dedup();
        plan.verbatim = Verbatim::new(pipeline, &plan);
        Some(plan)
    }

    /// A search for `needle` may match across a cut only after one of the characters that precede a lead in it.
    fn guard_against(&mut self, needle: &str, leads: &[char]) {
        self.guarded = true;
        self.has_phrases |= needle.chars().skip(1).any(|c| leads.contains(&c)) && !needle.chars().all(|c| is_lead(&c));
        self.sticky.extend(
            needle.chars().zip(needle.chars().skip(1)).filter(|pair| leads.contains(&pair.1)).map(|pair| pair.0),
        );
    }

    /// What the leads may be after a normalizer step, or `None` if it might act across the cut.
    fn pass_step(&mut self, step: &Step, mut leads: Vec<char>) -> Option<Vec<char>> {
        match step {
            Step::Bytes => return None,
            Step::CharsMap(map) if leads.contains(&'▁') || !map.ignores_spaces() => return None,
            Step::Prepend(_) => (self.guarded, self.sensitive.start) = (true, true),
            &Step::Strip { left, right } => {
                self.guarded = true;
                self.sensitive = Edges { start: self.sensitive.start || left, end: self.sensitive.end || right };
            }
            Step::Replace(pattern, content) => {
                // A run of whitespace cannot reach into a firm chunk, so these behave as a literal space would.
                let needle =
                    pattern.as_literal().or([" {2,}", " +", r"\s+"].contains(&pattern.source()).then_some(" "))?;
                let takes_newline = pattern.source() == r"\s+" && pattern.as_literal().is_none();
                self.guard_against(needle, &leads);
                if needle.starts_with(&leads[..]) || takes_newline {
                    if let Some(only) = pattern.as_literal().and_then(|literal| literal.parse::<char>().ok()) {
                        leads.retain(|&lead| lead != only);
                    }
                    leads.push(content.chars().next().filter(is_lead)?);
                }
            }
            _ => {
                let after = |lead: char| {
                    Normalizer::apply_all(std::slice::from_ref(step), &lead.to_string(), Edges::WHOLE).ok()
                };
                leads =
                    leads.into_iter().map(|lead| after(lead)?.parse().ok().filter(is_lead)).collect::<Option<_>>()?;
            }
        }
        Some(leads)
    }

    /// Whether a stage certainly cuts before the lead, or `None` if one might act across the cut first.
    fn pass_stages(&mut self, stages: &[Stage], leads: &mut [char]) -> Option<bool> {
        self.sensitive.start |= stages.iter().any(|stage| matches!(stage, Stage::Mark(_, PrependScheme::First)));
        let mut may_cut_elsewhere = false;
        for stage in stages {
            let blank = leads.iter().all(|lead| lead.is_whitespace());
            match *stage {
                Stage::Mark(marker, _)
                    if is_lead(&marker) && leads.iter().all(|&lead| lead == ' ' || lead == marker) =>
                {
                    leads.fill(marker);
                }
                Stage::Cut(Cutter::Bert | Cutter::Words) if blank => return Some(true),
                Stage::Cut(Cutter::Known(_)) if leads.iter().all(|&lead| lead == ' ') => {
                    self.guarded = true;
                    return Some(true);
                }
                Stage::Cut(Cutter::Matches { ref of, behavior, invert: false }) => {
                    let cuts_before =
                        matches!(behavior, Behavior::Removed | Behavior::Isolated | Behavior::MergedWithNext);
                    match *of {
                        Matcher::Whitespace if blank && cuts_before => return Some(true),
                        Matcher::Char(c) if cuts_before && leads.iter().all(|&lead| lead == c) => return Some(true),
                        Matcher::Char(' ') if !leads.contains(&' ') && !may_cut_elsewhere => self.guarded = true,
                        Matcher::Numeric | Matcher::Punctuation if behavior != Behavior::MergedWithNext => {
                            may_cut_elsewhere = true
                        }
                        _ => return None,
                    }
                }
                _ => return None,
            }
        }
        (!may_cut_elsewhere).then_some(false)
    }

    /// With no cut, BPE may still be run in parts, wherever no merge crosses.
    fn pass_merges(&mut self, pipeline: &Pipeline, leads: &[char]) -> Option<()> {
        let spec::Model::Bpe(model) = &*pipeline.model.spec else { return None };
        let affixes = [&model.continuing_subword_prefix, &model.end_of_word_suffix];
        let is_plain = !model.ignore_merges && affixes.iter().all(|affix| affix.as_deref().is_none_or(str::is_empty));
        // Without an unknown token, characters can vanish and let others meet.
        let unknown = model.vocab.id(model.unk_token.as_deref()?)?;
        let lead_ids: Vec<u32> = leads.iter().map(|lead| model.vocab.id(&lead.to_string())).collect::<Option<_>>()?;
        if !is_plain || pipeline.model.reads_bytes() || lead_ids.contains(&unknown) || model.vocab.has_shared_ids() {
            return None;
        }
        for &[left, right, _] in &model.merges {
            if model.vocab.token(right)?.starts_with(leads) {
                let token = model.vocab.token(left)?;
                let ends_in_byte = token.len().checked_sub(6).and_then(|at| fallback_byte(token.get(at..)?)).is_some();
                if ends_in_byte || token.ends_with(model.vocab.token(unknown)?) {
                    return None;
                }
                self.sticky.push(token.chars().next_back()?);
            }
        }
        (self.guarded, self.joins, self.sensitive.start) = (true, true, true);
        Some(())
    }
}
