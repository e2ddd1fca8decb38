//! A file's own search patterns. Regular expressions run on Oniguruma, as they do in `tokenizers`.
#![allow(unsafe_code)]

use std::ops::Range;

use memchr::memmem;
use onig::{MatchParam, Regex, Region, SearchOptions};

use crate::runtime::cancel;
use crate::{Result, bad_input, bad_tokenizer, spec};

const MAX_PATTERN: usize = 1 << 20;
/// The steps back that any search may take. A longer one draws on a budget for the whole text.
const FREE_STEPS: u64 = 256;
const BASE_BUDGET: u64 = 20_000_000;
const BUDGET_PER_BYTE: u64 = 256;

fn at_most(steps: u64) -> MatchParam {
    let limits = MatchParam::default();
    // SAFETY: the pointer is that of `limits`, and the call only sets a field.
    unsafe {
        onig_sys::onig_set_retry_limit_in_search_of_match_param(limits.as_raw(), steps.min(u32::MAX.into()) as _)
    };
    limits
}

pub(crate) enum Pattern {
    Literal(Box<memmem::Finder<'static>>),
    Regex(Regex, String),
}

impl Pattern {
    pub fn new(pattern: &spec::Pattern) -> Result<Self> {
        match pattern {
            spec::Pattern::String(text) if !text.is_empty() => Ok(Self::literal(text)),
            spec::Pattern::Regex(source) if source.len() > MAX_PATTERN => {
                Err(bad_tokenizer!("a pattern is longer than the limit of {MAX_PATTERN} bytes"))
            }
            spec::Pattern::String(source) | spec::Pattern::Regex(source) => match Regex::new(source) {
                Ok(regex) => Ok(Self::Regex(regex, source.clone())),
                Err(error) => Err(bad_tokenizer!("the pattern `{source}` is not valid: {}", error.description())),
            },
        }
    }

    pub fn literal(text: &str) -> Self {
        Self::Literal(Box::new(memmem::Finder::new(text).into_owned()))
    }

    /// The text of a literal pattern.
    pub fn as_literal(&self) -> Option<&str> {
        match self {
            Self::Literal(finder) => str::from_utf8(finder.needle()).ok(),
            Self::Regex(..) => None,
        }
    }

    /// The pattern as the file has it.
    pub fn source(&self) -> &str {
        match self {
            Self::Literal(_) => self.as_literal().unwrap_or_default(),
            Self::Regex(_, source) => source,
        }
    }

    /// Reports the matches from left to right. An empty text has none, and no empty match touches the one before it.
    pub fn find(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let (regex, source) = match self {
            Self::Literal(finder) => {
                return finder.find_iter(text.as_bytes()).try_for_each(|at| found(at..at + finder.needle().len()));
            }
            Self::Regex(regex, source) => (regex, source),
        };
        let (mut region, mut from, mut last_end) = (Region::new(), 0, None);
        let (mut budget, mut steps) = (BASE_BUDGET + BUDGET_PER_BYTE * text.len() as u64, FREE_STEPS);
        while from <= text.len() && !text.is_empty() {
            cancel::tick(steps as usize);
            region.clear();
            let options = SearchOptions::SEARCH_OPTION_NONE;
            let hit = regex.search_with_param(text, from, text.len(), options, Some(&mut region), at_most(steps));
            // Oniguruma does not tell how many steps it took, so a search that runs out is tried with more.
            if hit.as_ref().is_err_and(|error| error.code() == onig_sys::ONIGERR_RETRY_LIMIT_IN_SEARCH_OVER) {
                steps *= 4;
                budget = budget.checked_sub(steps).ok_or_else(|| {
                    bad_input!("the pattern `{source:.200}` is over its limit of work on this text; simplify it")
                })?;
                continue;
            }
            steps = FREE_STEPS;
            let hit = hit.map_err(|error| {
                bad_input!("the pattern `{source}` gave up on this text ({}); simplify it", error.description())
            })?;
            let Some((start, end)) = hit.and_then(|_| region.pos(0)) else { break };
            if start < from && start < last_end.unwrap_or(0) || text.get(start..end).is_none() {
                return Err(bad_input!("the pattern `{source}` matches part of a character, or backwards"));
            }
            if start == end && last_end == Some(end) {
                from += text[from..].chars().next().map_or(1, char::len_utf8);
            } else {
                found(start..end)?;
                (from, last_end) = (end, Some(end));
            }
        }
        Ok(())
    }
}
