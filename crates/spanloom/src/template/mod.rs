//! One token for each stock phrase of a report, with its numbers kept apart.
//!
//! ```
//! use spanloom::Unit;
//! use spanloom::template::{Rules, TemplateTokenizer};
//!
//! let phrases = TemplateTokenizer::from_phrases(vec!["OIL LEAK. ".into()], Rules::echo(), false)?;
//! let report = phrases.encode("No oil leak.", None, Unit::Char)?;
//! assert_eq!((report.ids.len(), report.unmatched), (2, vec![spanloom::Span::new(0, 12)]));
//! # Ok::<(), spanloom::Error>(())
//! ```

mod atoms;
mod coverage;
mod headings;
mod learned;
mod list;
mod mining;
mod outline;
mod parse;
mod rules;
mod stored;

use std::num::NonZeroUsize;
use std::sync::Arc;

pub use coverage::Coverage;
use learned::Learned;
use list::PhraseList;
pub use rules::Rules;

use crate::{Error, ErrorKind, Result, Span, Tokenizer, Unit, UnitCursor, bad_input, threads};

/// Where a phrase takes a variable.
pub const SLOT: &str = "<#>";
/// The length of the published scheme's rows.
pub const LENGTH: usize = 77;
const MAX_PHRASES: usize = 1_000_000;
const MAX_LENGTH: usize = 1 << 24;

/// The numbers and severity words of a text, and the text with a [`SLOT`] for each.
/// With `legacy`, a number swallows a full stop after it.
pub fn extract_variables(text: &str, legacy: bool) -> (Vec<&str>, String) {
    let mut values = Vec::new();
    let mut masked = String::new();
    let mut done = 0;
    for place in rules::variables(text, legacy) {
        masked.extend([&text[done..place.start], SLOT]);
        done = place.end;
        values.push(&text[place]);
    }
    (values, masked + &text[done..])
}

/// Fills a list up with zeros, or cuts it and keeps its last id at the end.
pub fn pad_or_trunc<T: Copy + Default>(mut ids: Vec<T>, length: usize) -> Result<Vec<T>> {
    if length > MAX_LENGTH {
        return Err(bad_input!("length is {length}, over the limit of {MAX_LENGTH}"));
    }
    if ids.len() > length && length > 0 {
        ids[length - 1] = ids[ids.len() - 1];
    }
    ids.resize(length, T::default());
    Ok(ids)
}

/// Like [`pad_or_trunc`], but keeps the largest id at the end.
pub fn legacy_pad_or_trunc<T: Copy + Default + Ord>(mut ids: Vec<T>, length: usize) -> Result<Vec<T>> {
    if length == 0 && !ids.is_empty() {
        return Err(Error::legacy("the length is 0"));
    }
    ids.extend(ids.iter().max().copied().filter(|_| ids.len() > length));
    pad_or_trunc(ids, length)
}

/// The value in one slot of a phrase.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    /// As it reads after cleaning.
    pub value: String,
    /// In the raw report.
    pub span: Span,
    /// The index of its phrase among the ids.
    pub token: usize,
}

/// An encoded report. All spans point into the raw report.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// A phrase is followed by the tokens of its values.
    pub ids: Vec<u32>,
    /// One for each id. A phrase's span holds those of its values.
    pub spans: Vec<Span>,
    /// The values of the phrases, in order.
    pub slots: Vec<Slot>,
    /// The stretches outside phrases. A phrase list drops them; a learned vocabulary gives them to its fallback.
    pub unmatched: Vec<Span>,
    /// What `max_tokens` left out.
    pub truncated: Vec<Span>,
}

impl Report {
    fn push(&mut self, id: u32, span: Span) {
        self.ids.push(id);
        self.spans.push(span);
    }

    /// Takes back the phrase that starts at `token` and `slot`, if it does not fit or an earlier one did not.
    fn close_phrase(&mut self, span: Span, token: usize, slot: usize, max_tokens: usize) {
        if self.ids.len() > max_tokens || !self.truncated.is_empty() {
            self.ids.truncate(token);
            self.spans.truncate(token);
            self.slots.truncate(slot);
            self.truncated.push(span);
        }
    }
}

enum Kind {
    List(PhraseList),
    Learned(Learned),
}

/// A vocabulary of phrases: a given list, or one learned from reports. It never changes, and clones are cheap.
#[derive(Clone)]
pub struct TemplateTokenizer(Arc<Kind>);

impl TemplateTokenizer {
    fn new(kind: Kind) -> Self {
        Self(Arc::new(kind))
    }

    /// The published scheme on these phrases. Trailing spaces count. With `legacy`, the ids are the published ones.
    pub fn from_phrases(phrases: Vec<String>, rules: Rules, legacy: bool) -> Result<Self> {
        Ok(Self::new(Kind::List(PhraseList::new(phrases, rules, legacy)?)))
    }

    /// Learns at most `max_phrases` phrases that each occur in `min_reports` reports or more. They hold text from the
    /// reports. Other text goes to the `fallback`, or without one becomes its bytes.
    pub fn learn(
        reports: &[impl AsRef<str>],
        max_phrases: usize,
        min_reports: usize,
        fallback: Option<Tokenizer>,
    ) -> Result<Self> {
        if !(1..=MAX_PHRASES).contains(&max_phrases) || min_reports == 0 {
            return Err(bad_input!("max_phrases must be from 1 to {MAX_PHRASES}, and min_reports at least 1"));
        }
        let fallback = fallback.map_or_else(learned::byte_tokenizer, Ok)?;
        Ok(Self::new(Kind::Learned(Learned::new(
            mining::mine(reports, &fallback, max_phrases, min_reports)?,
            fallback,
        )?)))
    }

    /// Why some phrases of a list may fail to match.
    pub fn warnings(&self) -> Vec<String> {
        if let Kind::List(list) = &*self.0 { list.warnings() } else { Vec::new() }
    }

    /// Whether text outside phrases is kept, as it is by a learned vocabulary.
    pub fn has_fallback(&self) -> bool {
        matches!(*self.0, Kind::Learned(_))
    }

    /// The phrases in the order of their ids.
    pub fn phrases(&self) -> Vec<String> {
        match &*self.0 {
            Kind::List(list) => list.phrases.clone(),
            Kind::Learned(learned) => learned.phrases.iter().map(|parts| parts.join(SLOT)).collect(),
        }
    }

    /// One more than the largest id.
    pub fn vocab_size(&self) -> usize {
        match &*self.0 {
            Kind::List(list) => list.bos_id() as usize + 2,
            Kind::Learned(learned) => learned.vocab_size(),
        }
    }

    /// The id that fills short rows.
    pub fn pad_id(&self) -> u32 {
        if let Kind::Learned(learned) = &*self.0 { learned.base } else { 0 }
    }

    /// The id that begins a row.
    pub fn bos_id(&self) -> u32 {
        if let Kind::List(list) = &*self.0 { list.bos_id() } else { self.pad_id() + 1 }
    }

    /// The id that ends a row.
    pub fn eos_id(&self) -> u32 {
        self.bos_id() + 1
    }

    /// Exactly `length` ids, framed and padded, and warnings about what they leave out.
    pub fn tokenize(&self, report: &str, length: usize) -> Result<(Vec<u32>, Vec<String>)> {
        if !(2..=MAX_LENGTH).contains(&length) {
            return Err(bad_input!("length is {length}, but must be from 2 to {MAX_LENGTH}"));
        }
        if let Kind::List(list) = &*self.0 {
            return list.tokenize(report, length);
        }
        let encoded = self.encode(report, Some(length - 2), Unit::Utf8)?;
        let mut ids = [&[self.bos_id()], &encoded.ids[..], &[self.eos_id()]].concat();
        ids.resize(length, self.pad_id());
        Ok((
            ids,
            Vec::from_iter(
                (!encoded.truncated.is_empty())
                    .then(|| format!("the report does not fit {length} ids, and its end is cut off")),
            ),
        ))
    }

    /// A label for each id: a phrase in square brackets, a value in angle brackets, a fallback token as it is.
    pub fn detokenize(&self, ids: &[u32]) -> Result<Vec<String>> {
        let label = |&id: &u32| match &*self.0 {
            Kind::List(list) => list.label(id),
            Kind::Learned(learned) => learned.label(id),
        };
        let unknown = |id| {
            Error::new(
                ErrorKind::UnknownKey,
                format!(
                    "the id {id} is not among the {} of this vocabulary; check that the ids are from it",
                    self.vocab_size()
                ),
            )
        };
        ids.iter().map(|id| label(id).ok_or_else(|| unknown(id))).collect()
    }

    /// Encodes a report and tells what became of all of it. Truncation keeps phrases whole.
    ///
    /// A list frames the ids. It matches a phrase only where a sentence or a list's item starts, after a heading or
    /// after another phrase, and not under a heading that denies it. A learned vocabulary drops nothing and adds no frame.
    pub fn encode(&self, report: &str, max_tokens: Option<usize>, unit: Unit) -> Result<Report> {
        spanloom_core::check_len(report)?;
        let mut encoded = match &*self.0 {
            Kind::List(list) => list.encode(report, max_tokens.unwrap_or(usize::MAX))?,
            Kind::Learned(learned) => learned.encode(report, max_tokens.unwrap_or(usize::MAX))?,
        };
        let Report { spans, slots, unmatched, truncated, .. } = &mut encoded;
        let slot_spans = slots.iter_mut().map(|slot| &mut slot.span);
        // Many tokens may share one long span, so starts and ends each have a cursor that need not go back.
        let mut starts = UnitCursor::new(report, unit);
        let mut ends = starts.clone();
        for span in spans.iter_mut().chain(slot_spans).chain(unmatched).chain(truncated) {
            *span = Span::new(starts.position(span.start as usize), ends.position(span.end as usize));
        }
        Ok(encoded)
    }

    /// [`TemplateTokenizer::encode`] for many reports, in parallel.
    pub fn encode_batch(
        &self,
        reports: &[impl AsRef<str> + Sync],
        max_tokens: Option<usize>,
        unit: Unit,
        threads: Option<NonZeroUsize>,
    ) -> Result<Vec<Report>> {
        let parts = threads::map(reports.chunks(64).collect(), threads::thread_count(threads), |reports| {
            reports.iter().map(|report| self.encode(report.as_ref(), max_tokens, unit)).collect::<Vec<_>>()
        });
        parts.into_iter().flatten().enumerate().map(|(row, report)| report.map_err(|error| error.in_row(row))).collect()
    }

    /// The text of some ids. From a list it is the cleaned phrases with their values. From a learned vocabulary with a
    /// byte-level fallback it is the report, byte for byte.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.detokenize(ids)?;
        match &*self.0 {
            Kind::List(list) => Ok(list.decode(ids)),
            Kind::Learned(learned) => learned.decode(ids),
        }
    }

    /// The phrase with an id.
    pub fn phrase(&self, id: u32) -> Option<String> {
        match &*self.0 {
            Kind::List(list) => list.phrase(id).map(String::from),
            Kind::Learned(learned) => learned.phrase(id).map(|parts| parts.join(SLOT)),
        }
    }
}

/// A phrase with its slots filled, such as a prompt. One value fills all slots; otherwise there is one for each.
pub fn fill(phrase: &str, values: &[impl AsRef<str>]) -> Result<String> {
    let slots = phrase.matches(SLOT).count();
    if slots == 0 || (values.len() != 1 && values.len() != slots) {
        return Err(bad_input!(
            "the phrase {phrase:?} has {slots} slots, which {} values cannot fill; a slot is written {SLOT}",
            values.len()
        ));
    }
    let values = [""].into_iter().chain(values.iter().map(AsRef::as_ref).cycle());
    Ok(values.zip(phrase.split(SLOT)).flat_map(|(value, part)| [value, part]).collect())
}

impl std::fmt::Debug for TemplateTokenizer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "TemplateTokenizer({} phrases, {} ids)", self.phrases().len(), self.vocab_size())
    }
}
