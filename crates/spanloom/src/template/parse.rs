//! Finding the phrases of a list in a report.
//!
//! Phrases are matched in the *masked* text: the report after cleaning, with a slot for each value. Whether a phrase
//! stands alone is judged in the raw report, since cleaning removes the case and the line breaks that tell.

use std::ops::Range;

use spanloom_core::Tracked;

use super::SLOT;
use super::list::PhraseList;
use super::outline::Outline;
use super::rules::is_letter;
use super::variables::variables;
use crate::{Error, Result, Span};

/// Where phrases match, and whether their places in the report are needed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Matching {
    /// After any word, as in the published scheme. Spans are empty, which is faster.
    Anywhere,
    /// After any word too, but with spans.
    AnywhereWithSpans,
    /// Only where a phrase stands alone. See [`Judge::stands_alone`].
    Alone,
}

/// A number or a severity word.
pub(super) struct Value {
    /// Its bytes in the cleaned text.
    pub cleaned: Range<usize>,
    /// Its bytes in the report.
    pub span: Span,
}

/// A phrase that was found.
pub(super) struct Found {
    /// Its index in the list.
    pub phrase: usize,
    /// Its bytes in the masked text.
    pub place: Range<usize>,
    /// Its indices among the report's values.
    pub values: Range<usize>,
}

/// A report, cleaned and matched.
pub(super) struct Parse<'a> {
    pub masked: Tracked<'a>,
    pub cleaned: String,
    pub values: Vec<Value>,
    pub found: Vec<Found>,
}

impl Parse<'_> {
    /// Whether a phrase comes directly after a number that took its sentence's stop, as legacy numbers do.
    fn follows_swallowed_stop(&self, found: &Found) -> bool {
        let last_value = self.values[..found.values.start].last();
        self.masked.text()[..found.place.start].trim_end().ends_with(SLOT)
            && last_value.is_some_and(|value| self.cleaned[value.cleaned.clone()].ends_with('.'))
    }
}

/// Tells whether phrases stand alone. It is asked in the order of the text, and told of each phrase that is taken.
struct Judge<'a> {
    report: &'a str,
    masked: &'a Tracked<'a>,
    outline: &'a Outline,
    /// The end of the last phrase in the masked text.
    taken_end: usize,
    /// The end of the last denying heading that lay in a phrase. The ids hold that denial, so nothing is misread.
    listed_heading: Option<usize>,
}

impl<'a> Judge<'a> {
    fn new(report: &'a str, masked: &'a Tracked<'a>, outline: &'a Outline) -> Self {
        Self { report, masked, outline, taken_end: 0, listed_heading: None }
    }

    /// The bytes of the report behind the masked character at `at`.
    fn source(&self, at: usize) -> Range<usize> {
        self.masked.span(at..self.masked.text().ceil_char_boundary(at + 1)).range()
    }

    /// Whether a phrase at `at` would start a statement or follow another phrase, and no dropped heading denies it.
    fn stands_alone(&self, at: usize) -> bool {
        let start = self.source(at).start;
        let denial = self.outline.denial_at(start);
        if denial.is_some_and(|denial| Some(denial.heading_end) != self.listed_heading) {
            return false;
        }
        let before = &self.masked.text()[..at];
        let Some((last, mark)) = before.trim_end().char_indices().next_back() else { return true };
        if at == self.taken_end {
            return true;
        }
        // What cleaning deleted, such as a date, may stand between the start of the statement and the phrase.
        let previous = self.source(last);
        // A cleaning rule may have put a stop where the report has none.
        let is_stop_of_a_rule = mark == '.' && before.ends_with(' ') && !self.report[previous.clone()].contains('.');
        is_stop_of_a_rule || self.outline.has_start_in(previous.end..start)
    }

    /// Notes that a phrase was matched at these bytes of the masked text.
    fn take(&mut self, place: Range<usize>) {
        self.taken_end = place.end;
        if self.outline.denials.is_empty() {
            return;
        }
        let span = self.masked.span(place).range();
        let denial = self.outline.denial_at(span.end);
        if let Some(denial) = denial.filter(|denial| span.start < denial.heading_end) {
            self.listed_heading = Some(denial.heading_end);
        }
    }
}

/// Makes a slot that was typed look like none, since it is plain text.
fn disguise_typed_slots(cleaned: &mut Tracked) -> Result<()> {
    cleaned.edit(|text, put| {
        for at in memchr::memchr_iter(b'#', text.as_bytes()) {
            if text[..at].ends_with('<') && text[at..].starts_with("#>") {
                put(at..at + 1, "\u{FFFD}");
            }
        }
    })
}

fn count_slots(text: &[u8]) -> usize {
    text.windows(SLOT.len()).filter(|part| *part == SLOT.as_bytes()).count()
}

/// Whether a piece of the masked text leaves its sentence open.
fn is_open(text: &str) -> bool {
    text.trim_end().ends_with(|c| c != '.')
}

impl PhraseList {
    pub(super) fn parse<'a>(&self, report: &'a str, matching: Matching) -> Result<Parse<'a>> {
        let raw = if matching == Matching::Anywhere { Tracked::without_spans(report) } else { Tracked::new(report)? };
        let mut masked = self.rules.apply(raw)?;
        if !self.legacy || matching == Matching::Alone {
            disguise_typed_slots(&mut masked)?;
        }
        let values: Vec<Value> = variables(masked.text(), self.legacy)
            .into_iter()
            .map(|place| Value { span: masked.span(place.clone()), cleaned: place })
            .collect();
        let cleaned = masked.text().to_owned();
        masked.edit(|_, put| {
            for value in &values {
                put(value.cleaned.clone(), SLOT);
            }
        })?;
        self.rules.rewrite(&mut masked)?;

        let outline = (matching == Matching::Alone).then(|| Outline::of(report));
        let judge = outline.as_ref().map(|outline| Judge::new(report, &masked, outline));
        let found = self.find_phrases(masked.text(), values.len(), judge)?;
        Ok(Parse { masked, cleaned, values, found })
    }

    /// The leftmost longest phrases of a masked text that has this many values.
    fn find_phrases(&self, text: &str, values: usize, mut judge: Option<Judge>) -> Result<Vec<Found>> {
        let mut found = Vec::new();
        let mut at = 0;
        let mut last_end = 0;
        // How many values lie before `last_end`.
        let mut passed_values = 0;
        while at < text.len() {
            let (before, rest) = text.split_at(at);
            let is_inside_word = || before.ends_with(is_letter) && rest.starts_with(is_letter);
            let may_start = match judge {
                Some(_) => at == last_end || !is_inside_word(),
                None => self.legacy || !is_inside_word(),
            };
            let longest = if may_start { self.trie.longest_prefix(rest.as_bytes()) } else { None };
            let accepted = longest.filter(|_| judge.as_ref().is_none_or(|judge| judge.stands_alone(at)));
            let Some((len, phrase)) = accepted else {
                at = text.ceil_char_boundary(at + 1);
                continue;
            };
            let first_value = passed_values + count_slots(&text.as_bytes()[last_end..at]);
            passed_values = first_value + self.slots[phrase as usize];
            // The published scheme takes a typed slot for a real one, and then runs out of values.
            if passed_values > values && passed_values > first_value {
                return Err(Error::legacy("the report holds a typed <#>"));
            }
            let place = at..at + len;
            if let Some(judge) = &mut judge {
                judge.take(place.clone());
            }
            at = place.end;
            last_end = place.end;
            found.push(Found {
                phrase: phrase as usize,
                place,
                values: first_value.min(values)..passed_values.min(values),
            });
        }
        Ok(found)
    }

    /// The index of the first phrase, among those found anywhere, whose meaning dropped text may change.
    pub(super) fn first_doubtful(&self, report: &str, parse: &Parse) -> Result<Option<usize>> {
        let text = parse.masked.text();
        let mut follows_dropped_text = false;
        let mut first_after_open_text = None;
        // The first phrase whose own sentence goes on in dropped text.
        let mut goes_on = None;
        let mut last_end = 0;
        for (nth, found) in parse.found.iter().enumerate() {
            let gap_before = &text[last_end..found.place.start];
            follows_dropped_text |= !gap_before.trim().is_empty();
            if is_open(gap_before) && !parse.follows_swallowed_stop(found) {
                first_after_open_text.get_or_insert(nth);
            }
            last_end = found.place.end;
            let gap_after = &text[last_end..parse.found.get(nth + 1).map_or(text.len(), |next| next.place.start)];
            if is_open(&text[found.place.clone()]) && gap_after.contains(char::is_alphanumeric) {
                goes_on = Some(nth);
                break;
            }
        }
        if !follows_dropped_text {
            return Ok(goes_on);
        }
        // Spans are costly. They are not needed if the stops, which the masked text has too, tell the whole layout.
        let outline = Outline::of(report);
        if !outline.is_intricate {
            return Ok(first_after_open_text.or(goes_on));
        }
        let parse = self.parse(report, Matching::AnywhereWithSpans)?;
        let mut judge = Judge::new(report, &parse.masked, &outline);
        for (nth, Found { place, .. }) in parse.found.iter().enumerate() {
            if Some(nth) == goes_on || !judge.stands_alone(place.start) {
                return Ok(Some(nth));
            }
            judge.take(place.clone());
        }
        Ok(None)
    }
}
