//! Says in words which path a pipeline takes, and what keeps it from a faster one.

use super::plan::{Direct, Plan, Spaced};
use super::proof::{self, Obstacle};
use crate::pipeline::Pipeline;
use crate::pipeline::normalize::Step;
use crate::pipeline::pattern::Pattern;
use crate::pipeline::pre_tokenize::{Cutter, Matcher, Stage};

/// How many characters of a pattern are quoted.
const QUOTED_CHARS: usize = 60;

/// Some lines of the form "topic: sentence". The first is about the path.
pub(crate) fn explain(pipeline: &Pipeline, plan: &Plan) -> String {
    let mut lines = Vec::new();
    match (&plan.direct, &plan.spaced) {
        (Some(direct), _) => explain_direct(direct, &mut lines),
        (None, Some(spaced)) => lines.push(explain_spaced(spaced)),
        (None, None) => lines.push("path: plain. Every step runs on all the text, and nothing is cached.".into()),
    }
    if plan.direct.is_none() {
        let reason = Direct::new(pipeline).err().unwrap_or("no one automaton does the work of all its splits");
        lines.push(format!("not direct: {reason}."));
    }
    if plan.spaced.is_none()
        && let Err(obstacle) = proof::prove(pipeline, &[' '])
    {
        lines.push(format!("not spaced: {}.", describe(obstacle)));
    }
    for pattern in patterns(pipeline).filter(|pattern| pattern.as_literal().is_none() && pattern.automaton().is_none())
    {
        lines.push(format!("regex: {} has no automaton, so it runs on Oniguruma.", quoted(pattern)));
    }
    lines.push(match &plan.spaced {
        Some(spaced) if !spaced.has_phrases => "threads: several can share one long text.".into(),
        _ => "threads: each text takes one.".into(),
    });
    lines.join("\n")
}

fn explain_direct(direct: &Direct, lines: &mut Vec<String>) {
    lines.push("path: direct. The text is only split, so each word is looked up in the cache as it stands.".into());
    if direct.plain_stages > 0 {
        lines.push(format!("splits: the first {} read the text one after another.", direct.plain_stages));
    }
    if let Some(scanner) = &direct.scanner {
        lines.push(match scanner.uses_masks() {
            true => {
                "scanner: bit masks, since the words are proved to be those of a relative of GPT-2's pattern.".into()
            }
            false => "scanner: an automaton, since the pattern is too unlike GPT-2's for bit masks.".into(),
        });
    }
    if direct.form.is_some() {
        lines.push("exception: text that is not in the normalizer's form takes a slower path.".into());
    }
}

fn explain_spaced(spaced: &Spaced) -> String {
    let places = match (spaced.cuts.punctuation, spaced.cuts.newlines) {
        (true, _) => "spaces and around punctuation",
        (false, true) => "spaces and line feeds",
        (false, false) => "spaces",
    };
    format!("path: spaced. The text is cut before {places}, and the steps run only on snippets that the cache lacks.")
}

fn describe(obstacle: Obstacle) -> String {
    match obstacle {
        Obstacle::Step(Step::Replace(pattern, _))
        | Obstacle::Stage(Stage::Cut(Cutter::Matches { of: Matcher::Pattern(pattern), .. })) => {
            let is_understood = pattern.as_literal().is_some() || pattern.syntax().is_some();
            let fault = if is_understood { "may act across a space" } else { "is of a kind that is not analysed" };
            format!("the pattern {} {fault}", quoted(pattern))
        }
        Obstacle::Step(_) => "a step of the normalizer may act across a space".into(),
        Obstacle::AddedToken => "an added token with `single_word` starts with a space".into(),
        Obstacle::Stage(_) => "a step of the pre-tokenizer may act across a space".into(),
        Obstacle::UncertainSplit => "the pre-tokenizer does not always split before a space".into(),
        Obstacle::Model => "nothing splits the text, and the model may act across a space".into(),
    }
}

/// The patterns of the normalizer and the pre-tokenizer.
fn patterns(pipeline: &Pipeline) -> impl Iterator<Item = &Pattern> {
    let replaced = pipeline.normalizer.steps.iter().filter_map(|step| match step {
        Step::Replace(pattern, _) => Some(pattern),
        _ => None,
    });
    replaced.chain(pipeline.stages.iter().filter_map(|stage| match stage {
        Stage::Cut(Cutter::Matches { of: Matcher::Pattern(pattern), .. }) => Some(pattern),
        _ => None,
    }))
}

/// The start of a pattern, on one line and with nothing that a terminal would obey.
fn quoted(pattern: &Pattern) -> String {
    let mut chars = pattern.source().chars();
    let visible = |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    let start: String = chars.by_ref().take(QUOTED_CHARS).map(visible).collect();
    let ellipsis = if chars.next().is_some() { "…" } else { "" };
    format!("`{start}{ellipsis}`")
}
