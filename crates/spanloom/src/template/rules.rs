//! Cleaning rules as data, and lifting the variables out of a cleaned report.

use std::ops::Range;
use std::str::FromStr;
use std::sync::Arc;

use once_cell::race::OnceBox;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};
use spanloom_core::Tracked;
use unicode_general_category::{GeneralCategory, get_general_category};

use super::SLOT;
use crate::flags::pairs_where;
use crate::text::is_space;
use crate::{Error, Result, bad_input, cancel};

/// Bytes of all compiled patterns.
const MAX_COMPILED: usize = 1 << 28;
const MAX_STEPS: usize = 1000;
const SEVERITIES: [&str; 6] = ["MODERATE/SEVERE", "MILD/MODERATE", "MILD", "MODERATE", "SEVERE", "VERY SEVERE"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Place {
    #[default]
    Anywhere,
    WholeWords,
    /// With something other than a digit on at least one side.
    OutsideNumbers,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case", deny_unknown_fields)]
enum Step {
    Upper,
    Trim,
    /// Each run of whitespace becomes one space.
    Squeeze,
    Append {
        text: String,
    },
    /// If the pattern has groups, only the first that took part is replaced, and the search goes on after it.
    Replace {
        pattern: String,
        with: String,
        #[serde(default, rename = "where")]
        place: Place,
    },
    StopAfter {
        phrases: Vec<String>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Written {
    /// Of this format. Rules that do not say are of version 1.
    #[serde(default, skip_serializing)]
    version: Option<u32>,
    clean: Vec<Step>,
    /// Literal replacements in the text whose variables have become slots.
    #[serde(default)]
    rewrite: Vec<(String, String)>,
}

/// How a report is cleaned before phrases are matched. `docs/templates.md` has the steps.
#[derive(Clone, Debug)]
pub struct Rules(Arc<(Written, Vec<Option<Regex>>)>);

fn is_digit(c: char) -> bool {
    c.is_ascii_digit() || (!c.is_ascii() && get_general_category(c) == GeneralCategory::DecimalNumber)
}

pub(super) fn is_letter(c: char) -> bool {
    c.is_ascii_alphabetic() || (!c.is_ascii() && get_general_category(c).abbreviation().starts_with('L'))
}

impl FromStr for Rules {
    type Err = Error;

    /// Reads the name of a preset, `echo` or `plain`, or rules in JSON.
    fn from_str(rules: &str) -> Result<Self> {
        let json = match rules {
            "echo" => return Ok(Self::echo()),
            "plain" => {
                r#"{"clean": [{"step": "upper"}, {"step": "squeeze"}, {"step": "trim"}, {"step": "append", "text": " "}]}"#
            }
            json => json,
        };
        Self::new(
            serde_json::from_str(json)
                .map_err(|error| bad_input!("the rules are not \"echo\", \"plain\" or valid JSON rules: {error}"))?,
        )
    }
}

impl Rules {
    /// The rules of EchoCLIP-R, for echocardiography reports.
    pub fn echo() -> Self {
        static ECHO: OnceBox<Rules> = OnceBox::new();
        ECHO.get_or_init(|| Box::new(include_str!("echo.json").parse().expect("the preset is valid"))).clone()
    }

    pub(super) fn new(written: Written) -> Result<Self> {
        if let Some(version) = written.version.filter(|&version| version != 1) {
            return Err(bad_input!("these rules have version {version}, which is unknown; upgrade spanloom"));
        }
        if written.clean.len() + written.rewrite.len() > MAX_STEPS {
            return Err(bad_input!("there may be at most {MAX_STEPS} rules"));
        }
        if let Some((old, _)) = written
            .rewrite
            .iter()
            .find(|(old, new)| old.is_empty() || old.matches(SLOT).count() != new.matches(SLOT).count())
        {
            return Err(bad_input!("the rewrite of {old:?} must find something, and keep its number of slots"));
        }
        let compile = |step: &Step| {
            let pattern = match step {
                Step::Replace { pattern, .. } => pattern.clone(),
                Step::StopAfter { phrases } if !phrases.is_empty() => {
                    let with_numbers =
                        |phrase: &String| phrase.split(SLOT).map(regex::escape).collect::<Vec<_>>().join(r"\d+\.?\d*");
                    format!("(?:{})()(?:[^.]|$)", phrases.iter().map(with_numbers).collect::<Vec<_>>().join("|"))
                }
                _ => return Ok(None),
            };
            RegexBuilder::new(&pattern)
                .size_limit((MAX_COMPILED / written.clean.len()).min(10 << 20))
                .build()
                .map(Some)
                .map_err(|error| bad_input!("the pattern of a rule is not valid: {error}"))
        };
        let patterns = written.clean.iter().map(compile).collect::<Result<_>>()?;
        Ok(Self(Arc::new((written, patterns))))
    }

    pub(super) fn written(&self) -> &Written {
        &self.0.0
    }

    /// The cleaned text. One of fewer than two characters stays as it is.
    pub fn clean(&self, text: &str) -> Result<String> {
        Ok(self.apply(Tracked::without_spans(text))?.text().into())
    }

    pub(super) fn apply<'a>(&self, mut tracked: Tracked<'a>) -> Result<Tracked<'a>> {
        let is_long_enough = tracked.text().chars().nth(1).is_some();
        for (step, regex) in self.0.0.clean.iter().zip(&self.0.1).filter(|_| is_long_enough) {
            cancel::tick(tracked.text().len());
            let mut is_done = true;
            tracked.edit(|text, put| match (step, regex) {
                (Step::Upper, _) if text.is_ascii() => put(0..text.len(), &text.to_ascii_uppercase()),
                (Step::Upper, _) => {
                    for (at, c) in text.char_indices().filter(|&(_, c)| !c.to_uppercase().eq([c])) {
                        put(at..at + c.len_utf8(), &c.to_uppercase().to_string());
                    }
                }
                (Step::Trim, _) => {
                    let end = text.trim_end_matches(is_space).len();
                    let blanks = [0..end - text[..end].trim_start_matches(is_space).len(), end..text.len()];
                    blanks.into_iter().filter(|blank| !blank.is_empty()).for_each(|blank| put(blank, ""));
                }
                (Step::Squeeze, _) => squeeze(text, put),
                (Step::Append { text: tail }, _) => put(text.len()..text.len(), tail),
                (Step::Replace { with, place, .. }, Some(regex)) => {
                    is_done = replace(text, regex, *place, |found| put(found, with))
                }
                (Step::StopAfter { .. }, Some(regex)) => {
                    is_done = replace(text, regex, Place::Anywhere, |end| put(end, "."))
                }
                _ => {}
            })?;
            if let Some(regex) = regex.as_ref().filter(|_| !is_done) {
                return Err(bad_input!("the rule `{regex:.200}` is over its limit of work on this text; simplify it"));
            }
        }
        Ok(tracked)
    }

    pub(super) fn rewrite(&self, masked: &mut Tracked) -> Result<()> {
        for (old, new) in &self.0.0.rewrite {
            if masked.text().len() >= old.len() && masked.text().contains(&old[..old.floor_char_boundary(16)]) {
                masked.edit(|text, put| text.match_indices(old).for_each(|(at, _)| put(at..at + old.len(), new)))?;
            }
        }
        Ok(())
    }
}

fn squeeze(text: &str, put: &mut dyn FnMut(Range<usize>, &str)) {
    // A single space before a visible character, by far the commonest case, is passed over.
    let is_odd = |own: u8, next: u8| !(own.is_ascii_graphic() | ((own == b' ') & next.is_ascii_graphic()));
    let mut done = 0;
    for at in pairs_where(text.as_bytes(), is_odd).chain(text.len().checked_sub(1)) {
        if let Some(rest) = text.get(at..).filter(|rest| at >= done && rest.starts_with(is_space)) {
            done = text.len() - rest.trim_start_matches(is_space).len();
            put(at..done, " ");
        }
    }
}

/// Returns `false` if the matches that are turned down, and so searched again, come to 64 times the text.
fn replace(text: &str, regex: &Regex, place: Place, mut found: impl FnMut(Range<usize>)) -> bool {
    let (mut at, mut groups, mut again) = (0, None, 0);
    while let Some(whole) = (at <= text.len()).then(|| regex.find_at(text, at)).flatten() {
        let mut range = whole.range();
        if regex.captures_len() > 1 {
            let groups = groups.get_or_insert_with(|| regex.capture_locations());
            regex.captures_read_at(groups, text, whole.start());
            range = (1..groups.len()).find_map(|group| groups.get(group)).map_or(range, |(start, end)| start..end);
        }
        let mut sides =
            [text[..range.start].chars().next_back(), text[range.end..].chars().next()].into_iter().flatten();
        let fits = match place {
            Place::Anywhere => true,
            Place::WholeWords => !sides.any(|c| is_letter(c) || c.is_numeric() || c == '_'),
            Place::OutsideNumbers => !sides.all(is_digit),
        };
        let after_first = whole.start() + text[whole.start()..].chars().next().map_or(1, char::len_utf8);
        at = if fits { range.end.max(after_first) } else { after_first };
        again += whole.end().saturating_sub(at);
        if again > 64 * text.len() + (1 << 20) {
            return false;
        }
        cancel::tick(256);
        if fits {
            found(range);
        }
    }
    true
}

/// The numbers and severity words of a text. With `legacy`, a number swallows a full stop after it.
pub(super) fn variables(text: &str, legacy: bool) -> Vec<Range<usize>> {
    let (bytes, mut found, mut done) = (text.as_bytes(), Vec::new(), 0);
    let digits_end = |at: usize| text.len() - text[at..].trim_start_matches(is_digit).len();
    let may_start = |before: u8, own: u8| {
        let opens_severity =
            ((own == b'M') | (own == b'S') | (own == b'V')) & ((before | 0x20).wrapping_sub(b'a') >= 26);
        own.is_ascii_digit() | (own >= 0xC0) | opens_severity
    };
    for at in (0..bytes.len().min(1)).chain(pairs_where(bytes, may_start).map(|before| before + 1)) {
        if at < done {
            continue;
        }
        let mut end = digits_end(at);
        if end == at {
            end += SEVERITIES.iter().find(|word| text[at..].starts_with(**word)).map_or(0, |word| word.len());
        } else if text[end..].starts_with('.') && (legacy || digits_end(end + 1) > end + 1) {
            end = digits_end(end + 1);
        }
        found.extend((end > at).then_some(at..end));
        done = end;
    }
    found
}
