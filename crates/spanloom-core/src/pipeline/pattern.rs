//! A file's own search patterns.
//!
//! Regular expressions run on Oniguruma, as they do in `tokenizers`, because ids depend on its dialect. It backtracks,
//! so a bad pattern could take hours on a short text. Each text therefore has a [`Budget`].
#![allow(unsafe_code)]

use std::ops::Range;

use memchr::memmem;
use onig::{MatchParam, Regex, Region, SearchOptions};

use crate::runtime::cancel;
use crate::{Result, bad_input, bad_tokenizer, spec};

/// The most bytes in a regular expression.
const MAX_PATTERN: usize = 1 << 20;

pub(crate) enum Pattern {
    Literal(Box<memmem::Finder<'static>>),
    Regex { regex: Regex, source: String },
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
                Ok(regex) => Ok(Self::Regex { regex, source: source.clone() }),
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
            Self::Regex { .. } => None,
        }
    }

    /// The pattern as the file has it.
    pub fn source(&self) -> &str {
        match self {
            Self::Literal(_) => self.as_literal().unwrap_or_default(),
            Self::Regex { source, .. } => source,
        }
    }

    /// Reports the matches from left to right. An empty text has none, and no empty match touches the one before it.
    pub fn find(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        match self {
            Self::Literal(finder) => {
                finder.find_iter(text.as_bytes()).try_for_each(|at| found(at..at + finder.needle().len()))
            }
            Self::Regex { regex, source } => find_regex(regex, source, text, &mut found),
        }
    }
}

fn find_regex(
    regex: &Regex,
    source: &str,
    text: &str,
    found: &mut dyn FnMut(Range<usize>) -> Result<()>,
) -> Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let mut search = Search { regex, source, text, region: Region::new(), budget: Budget::for_text(text) };
    let mut from = 0;
    let mut last_end = None;
    while from <= text.len() {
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
