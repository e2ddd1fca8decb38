//! A file's own search patterns.
//!
//! Oniguruma defines what a regular expression matches, as it does in `tokenizers`, because ids depend on its dialect.
//! A pattern that [`regex`](crate::regex) understands runs on its automaton, which is quicker. Any other runs on
//! Oniguruma itself. That backtracks, so a bad pattern could take hours on a short text, and each text has a [`Budget`].
#![allow(unsafe_code)]

use std::ops::Range;

use memchr::memmem;
use onig::{MatchParam, Regex, Region, SearchOptions};

use crate::regex::{self, Automaton, CharSet, Node};
use crate::runtime::cancel;
use crate::{Result, bad_input, bad_tokenizer, spec};

/// The most bytes in a regular expression.
const MAX_PATTERN: usize = 1 << 20;

/// An automaton that may take quadratic time is still the quicker way for a text of up to this many bytes.
const SHORT_TEXT: usize = 256;

pub(crate) enum Pattern {
    Literal(Box<memmem::Finder<'static>>),
    Regex(Box<Expression>),
}

/// A regular expression, and as much as is understood of it.
pub(crate) struct Expression {
    regex: Regex,
    source: String,
    syntax: Option<Node>,
    automaton: Option<Automaton>,
    /// The most bytes in a text that the automaton is used for.
    longest_for_automaton: usize,
    /// For each byte, whether a match might start with it. Oniguruma is slow to pass over the others.
    may_start: Option<[bool; 256]>,
}

impl Pattern {
    pub fn new(pattern: &spec::Pattern) -> Result<Self> {
        match pattern {
            spec::Pattern::String(text) if !text.is_empty() => Ok(Self::literal(text)),
            spec::Pattern::Regex(source) if source.len() > MAX_PATTERN => {
                Err(bad_tokenizer!("a pattern is longer than the limit of {MAX_PATTERN} bytes"))
            }
            // An empty literal comes here too. It must match between characters, and `memmem` would match between bytes.
            spec::Pattern::String(source) | spec::Pattern::Regex(source) => match Regex::new(source) {
                Ok(regex) => Ok(Self::Regex(Box::new(Expression::new(regex, source)))),
                Err(error) => Err(bad_tokenizer!("the pattern `{source}` is not valid: {}", error.description())),
            },
        }
    }

    /// The pattern that matches just this text.
    pub fn literal(text: &str) -> Self {
        Self::Literal(Box::new(memmem::Finder::new(text).into_owned()))
    }

    /// The text of a literal pattern.
    pub fn as_literal(&self) -> Option<&str> {
        match self {
            Self::Literal(finder) => str::from_utf8(finder.needle()).ok(),
            Self::Regex(_) => None,
        }
    }

    /// The pattern as the file has it.
    pub fn source(&self) -> &str {
        match self {
            Self::Literal(_) => self.as_literal().unwrap_or_default(),
            Self::Regex(expression) => &expression.source,
        }
    }

    /// The tree of a regular expression that is understood. None of its matches is empty.
    pub fn syntax(&self) -> Option<&Node> {
        if let Self::Regex(expression) = self { expression.syntax.as_ref() } else { None }
    }

    pub fn automaton(&self) -> Option<&Automaton> {
        if let Self::Regex(expression) = self { expression.automaton.as_ref() } else { None }
    }

    /// Reports the matches from left to right. An empty text has none, and no empty match touches the one before it.
    pub fn find(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        match self {
            Self::Literal(finder) => {
                finder.find_iter(text.as_bytes()).try_for_each(|at| found(at..at + finder.needle().len()))
            }
            Self::Regex(expression) => match &expression.automaton {
                Some(automaton) if text.len() <= expression.longest_for_automaton => {
                    find_by_automaton(automaton, text, found)
                }
                _ => find_by_oniguruma(expression, text, &mut found),
            },
        }
    }
}

impl Expression {
    fn new(regex: Regex, source: &str) -> Self {
        let syntax = regex::parse(source);
        let automaton = syntax.as_ref().and_then(Automaton::new);
        let is_linear = automaton.as_ref().is_some_and(Automaton::is_linear);
        let longest_for_automaton = if is_linear { usize::MAX } else { SHORT_TEXT };
        // `\G` matches where a search starts, so that place must not be moved.
        let skippable = syntax.as_ref().filter(|_| !source.contains(r"\G"));
        let may_start = skippable.map(|syntax| first_bytes(&syntax.first_chars()));
        Self { regex, source: source.to_owned(), syntax, automaton, longest_for_automaton, may_start }
    }
}

/// For each byte, whether some character of the set starts with it in UTF-8.
fn first_bytes(set: &CharSet) -> [bool; 256] {
    let first_byte = |c: char| usize::from(c.encode_utf8(&mut [0; 4]).as_bytes()[0]);
    let mut is_first = [false; 256];
    for (low, high) in set.bounds() {
        is_first[first_byte(low)..=first_byte(high)].fill(true);
    }
    // These bytes only ever continue a character.
    is_first[0x80..0xC0].fill(false);
    is_first
}

#[inline]
fn find_by_automaton(
    automaton: &Automaton,
    text: &str,
    mut found: impl FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut from = 0;
    while let Some(range) = automaton.find(text, from) {
        from = range.end;
        found(range)?;
    }
    Ok(())
}

fn find_by_oniguruma(
    expression: &Expression,
    text: &str,
    found: &mut dyn FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    let Expression { regex, source, may_start, .. } = expression;
    if text.is_empty() {
        return Ok(());
    }
    let mut search = Search { regex, source, text, region: Region::new(), budget: Budget::for_text(text) };
    let mut from = 0;
    let mut last_end = None;
    while from <= text.len() {
        if let Some(may_start) = may_start {
            let Some(skipped) = text[from..].bytes().position(|byte| may_start[usize::from(byte)]) else { break };
            from += skipped;
        }
        let Some(Range { start, end }) = search.first_from(from)? else { break };
        // Oniguruma has escapes, such as `\K`, with which a match can lie where no piece of the text may.
        let goes_backwards = start < from && start < last_end.unwrap_or(0);
        if goes_backwards || text.get(start..end).is_none() {
            return Err(bad_input!("the pattern `{source}` matches part of a character, or backwards"));
        }
        if start == end && last_end == Some(end) {
            from += text[from..].chars().next().map_or(1, char::len_utf8);
        } else {
            found(start..end)?;
            from = end;
            last_end = Some(end);
        }
    }
    Ok(())
}

/// The searches of one regular expression in one text.
struct Search<'a> {
    regex: &'a Regex,
    source: &'a str,
    text: &'a str,
    /// Where Oniguruma leaves a match.
    region: Region,
    budget: Budget,
}

impl Search<'_> {
    /// The first match that a search from the byte `from` finds.
    ///
    /// Oniguruma does not tell how many steps it took. So a search that runs out is tried again with four times as many,
    /// and the budget pays for all that were allowed.
    fn first_from(&mut self, from: usize) -> Result<Option<Range<usize>>> {
        let Self { regex, source, text, region, budget } = self;
        let mut steps = Budget::FREE_STEPS;
        loop {
            cancel::tick(steps as usize);
            region.clear();
            let options = SearchOptions::SEARCH_OPTION_NONE;
            match regex.search_with_param(*text, from, text.len(), options, Some(region), at_most(steps)) {
                Ok(None) => return Ok(None),
                Ok(Some(_)) => return Ok(region.pos(0).map(|(start, end)| start..end)),
                Err(error) if error.code() == onig_sys::ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER => steps *= 4,
                Err(error) => {
                    let why = error.description();
                    return Err(bad_input!("the pattern `{source}` gave up on this text ({why}); simplify it"));
                }
            }
            if steps > budget.steps_left {
                return Err(bad_input!(
                    "the pattern `{source:.200}` is over its limit of work on this text; simplify it"
                ));
            }
            budget.steps_left -= steps;
        }
    }
}

/// How many steps back the long searches in one text may still take together.
struct Budget {
    steps_left: u64,
}

impl Budget {
    /// The steps back that any search may take without drawing on the budget.
    const FREE_STEPS: u64 = 256;
    const STEPS_PER_TEXT: u64 = 20_000_000;
    const STEPS_PER_BYTE: u64 = 256;

    fn for_text(text: &str) -> Self {
        Self { steps_left: Self::STEPS_PER_TEXT + Self::STEPS_PER_BYTE * text.len() as u64 }
    }
}

/// Parameters that stop a search after so many steps back. The `onig` crate has no safe way to set this limit.
fn at_most(steps: u64) -> MatchParam {
    let limits = MatchParam::default();
    let steps = steps.min(u32::MAX.into());
    // SAFETY: the pointer is that of `limits`, and the call only sets a field.
    unsafe { onig_sys::onig_set_retry_limit_in_search_of_match_param(limits.as_raw(), steps as _) };
    limits
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Pattern;
    use crate::spec;
    use crate::testing::{PATTERN_TEXT, any_pattern, matches_by_oniguruma, text_of};

    proptest! {
        #![proptest_config(crate::seeded!(2000))]

        #[test]
        fn no_shortcut_changes_a_match(source in any_pattern(), text in text_of(PATTERN_TEXT, 12)) {
            let pattern = Pattern::new(&spec::Pattern::Regex(source.clone())).unwrap();
            if pattern.syntax().is_some() {
                let mut matches = Vec::new();
                let result = pattern.find(&text, |found| {
                    matches.push(found);
                    Ok(())
                });
                result.unwrap();
                prop_assert_eq!(matches, matches_by_oniguruma(&onig::Regex::new(&source).unwrap(), &text));
            }
        }
    }
}
