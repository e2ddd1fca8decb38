//! Which shortcuts a pipeline allows, decided once when it is loaded.
//!
//! The fast paths encode a snippet of source text alone and remember the result. That is right only if no stage acts
//! across the cuts at the snippet's ends. A pipeline with neither kind of plan takes the plain path, and is still
//! right.

use super::proof;
use super::verbatim::Verbatim;
use crate::Edges;
use crate::arch::Cpu;
use crate::pipeline::Pipeline;
use crate::pipeline::normalize::{Form, Step};
use crate::pipeline::pre_tokenize::{Cutter, Stage};
use crate::regex::{CharSet, Splitter};
use crate::scan::{Cuts, Ends, Scanner};

/// The most simple splits that join a pattern's automaton. Each may cost another try at making it.
const MAX_JOINED_SPLITS: usize = 6;

/// The fast paths that are open to a pipeline. Where it has both, the direct one is preferred.
pub(crate) struct Plan {
    pub direct: Option<Direct>,
    pub spaced: Option<Spaced>,
}

impl Plan {
    pub fn new(pipeline: &Pipeline) -> Self {
        // Cutting before line feeds too gives shorter snippets, which repeat more often, but fewer pipelines allow it.
        let at_line_feeds = proof::prove(pipeline, &[' ', '\n']).ok().filter(|plan| plan.unsafe_ends.is_empty());
        let mut spaced = at_line_feeds.or_else(|| proof::prove(pipeline, &[' ']).ok());
        // The test for a verbatim snippet knows only the sticky characters.
        if let Some(spaced) = &mut spaced
            && spaced.unsafe_ends.is_empty()
        {
            spaced.verbatim = Verbatim::new(pipeline, &spaced.sticky);
        }

        // On the direct path, the stages that the scanner cannot take on read all the text. The spaced path runs them
        // only on misses, and so is quicker, unless common snippets do not end safely and can never be cached.
        let suits_prose = |spaced: &Spaced| !spaced.unsafe_ends.contains(',') && !spaced.unsafe_ends.contains('.');
        let is_better = |direct: &Direct| direct.plain_stages == 0 || !spaced.as_ref().is_some_and(suits_prose);
        let mut direct = Direct::new(pipeline).ok().filter(is_better);
        if let Some(direct) = &mut direct {
            direct.may_have_phrases = spaced.is_none();
        }
        Self { direct, spaced }
    }
}

/// The plan for splits on unedited text: each word is a snippet, and goes straight to the model.
pub(crate) struct Direct {
    /// How many of the first stages cut the text as they do on the plain path.
    pub plain_stages: usize,
    /// Does the work of all later stages, if there are any.
    pub scanner: Option<Scanner>,
    /// Whether a word may go on across spaces, so that long words are worth cutting into fragments in any script.
    pub may_have_phrases: bool,
    /// The normal form that the pipeline puts text in, if any. Most text is in it already.
    pub form: Option<Form>,
}

impl Direct {
    /// The plan, or the reason why there can be none.
    pub(super) fn new(pipeline: &Pipeline) -> Result<Self, &'static str> {
        let cutters: Vec<_> = pipeline.stages.iter().filter_map(Stage::as_cutter).collect();
        if !pipeline.model.reads_bytes() {
            return Err("the model is not BPE with a ByteLevel step right before it");
        }
        let form = match pipeline.normalizer.steps[..] {
            [] => None,
            [Step::Form(form)] => Some(form),
            _ => return Err("the normalizer does more than put the text in a normal form"),
        };
        if cutters.len() < pipeline.stages.len() {
            return Err("the pre-tokenizer edits the text");
        }
        if cutters.is_empty() {
            return Err("the pre-tokenizer does not split the text");
        }
        let (plain_stages, scanner) = match splitter_for_last(&cutters) {
            Some((count, splitter)) => (cutters.len() - count, Some(Scanner::new(splitter))),
            None => (cutters.len(), None),
        };
        Ok(Self { plain_stages, scanner, may_have_phrases: false, form })
    }

    /// Whether the plan holds for this text, which it does if the normalizer would not change it.
    #[inline]
    pub fn holds_for(&self, text: &str) -> bool {
        self.form.is_none_or(|form| form.leaves_alone(text))
    }

    /// Adds to `ends` some words of a piece that the plain stages have made. It starts at `at`, and ends with `text`.
    /// Returns where the last of them ends.
    #[inline]
    pub fn add_words(&self, cpu: Cpu, text: &str, at: usize, ends: &mut Ends) -> usize {
        if let Some(scanner) = &self.scanner {
            return scanner.scan(cpu, text, at, ends);
        }
        ends.has_wide_chars |= !text.as_bytes()[at].is_ascii();
        ends.push(text.len());
        text.len()
    }
}

/// One splitter that does the work of the last cutters, and how many they are.
fn splitter_for_last(cutters: &[&Cutter]) -> Option<(usize, Splitter)> {
    let (last, earlier) = cutters.split_last()?;
    let pattern = last.as_isolating_pattern()?;
    let mut runs: Vec<_> = earlier.iter().rev().take(MAX_JOINED_SPLITS).map_while(|cutter| cutter.as_runs()).collect();
    runs.reverse();
    (0..=runs.len()).find_map(|left_out| {
        let included = &runs[left_out..];
        Some((included.len() + 1, Splitter::new(included, pattern)?))
    })
}

/// The plan for snippets that start at a space and go through the whole pipeline. [`proof`] fills it in.
#[derive(Default)]
pub(crate) struct Spaced {
    /// Where the scanner cuts.
    pub cuts: Cuts,
    /// Whether a cut is safe only after some snippets. See [`Spaced::ends_safely`].
    pub checks_ends: bool,
    /// The characters that some search or merge can join to a separator after them, in order. With an added token
    /// "New York", 'w' is sticky.
    pub sticky: Vec<char>,
    /// Further characters that a cut must not follow. A pattern can make whole classes so, such as all digits.
    pub unsafe_ends: CharSet,
    /// Whether the first or the last snippet of a segment can get other tokens than the same text elsewhere, as it does
    /// under a normalizer that prepends "▁" or strips whitespace. Such a snippet bypasses the cache.
    pub differs_at: Edges,
    /// Whether a search can match across several snippets. Then a cut cannot be judged without all the text before it.
    pub has_phrases: bool,
    /// Whether a word goes on from snippet to snippet. No stage cuts then, and the cuts are safe because no merge
    /// crosses.
    pub continues_words: bool,
    /// How most new snippets can reach the model without going through the stages.
    pub verbatim: Option<Verbatim>,
}

impl Spaced {
    /// Whether `state` ends so that nothing can join it to the next separator: it is not empty, and its last character
    /// is neither whitespace, sticky nor one of the unsafe ends.
    ///
    /// The cut after a snippet is safe if this holds for every state that its text passes through as it is normalized.
    #[inline]
    pub fn ends_safely(&self, state: &str) -> bool {
        let is_safe =
            |last: char| !last.is_whitespace() && !self.sticky.contains(&last) && !self.unsafe_ends.contains(last);
        !self.checks_ends || state.chars().next_back().is_some_and(is_safe)
    }
}
