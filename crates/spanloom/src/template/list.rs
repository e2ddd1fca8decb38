//! The published scheme: a list of phrases, a fixed set of tokens for their variables, and nothing for other text.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use spanloom_core::{Tracked, Trie};

use super::rules::{is_letter, variables};
use super::{Report, Rules, SLOT, Slot, pad_or_trunc};
use crate::{Error, Result, Span, bad_input};

const MAX_PHRASE_LEN: usize = 1 << 14;

const SPECIALS: [&str; 5] = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"];
const SEPARATOR: &str = "‡";

/// The tokens of variables in the order of their ids, and a trie of those that are matched.
static VALUES: LazyLock<(Vec<String>, Trie)> = LazyLock::new(|| {
    let mut tokens: Vec<String> = SPECIALS.map(String::from).into();
    tokens.extend((0..=100).map(|number| number.to_string()));
    tokens.extend([SEPARATOR, "MILD", "MODERATE", "SEVERE", "MILD/MODERATE", "MODERATE/SEVERE"].map(String::from));
    tokens.extend(['.', '0'].into_iter().flat_map(|first| (0..10).map(move |digit| format!("{first}{digit}"))));
    let trie = Trie::new(tokens.iter().map(String::as_bytes).zip(0..).skip(SPECIALS.len()));
    (tokens, trie)
});

pub(super) struct PhraseList {
    pub phrases: Vec<String>,
    pub rules: Rules,
    pub legacy: bool,
    slots: Vec<usize>,
    trie: Trie,
}

/// A report, cleaned and matched.
struct Parse<'a> {
    masked: Tracked<'a>,
    cleaned: String,
    /// Each value in the cleaned text, and in the report.
    values: Vec<(Range<usize>, Span)>,
    /// Each phrase that matched: its index, its place in the masked text, and its values.
    matches: Vec<(usize, Range<usize>, Range<usize>)>,
}

impl PhraseList {
    /// Empty and repeated phrases get no id.
    pub fn new(mut phrases: Vec<String>, rules: Rules, legacy: bool) -> Result<Self> {
        let mut seen = HashSet::new();
        phrases.retain(|phrase| !phrase.is_empty() && seen.insert(phrase.clone()));
        if !(1..=super::MAX_PHRASES).contains(&phrases.len()) {
            return Err(bad_input!(
                "there are {} phrases, but must be from 1 to {}; put one on each line",
                phrases.len(),
                super::MAX_PHRASES
            ));
        }
        if let Some(long) = phrases.iter().find(|phrase| phrase.len() > MAX_PHRASE_LEN) {
            return Err(bad_input!(
                "the phrase \"{long:.40}…\" is over the limit of {MAX_PHRASE_LEN} bytes; put one on each line"
            ));
        }
        let (slots, trie) = (
            phrases.iter().map(|phrase| phrase.matches(SLOT).count()).collect(),
            Trie::new(phrases.iter().map(String::as_bytes).zip(0..)),
        );
        Ok(Self { phrases, rules, legacy, slots, trie })
    }

    /// Why phrases may fail to match.
    pub fn warnings(&self) -> Vec<String> {
        let cleaned = self.rules.clean("ab").unwrap_or_default();
        let count = |is_odd: fn(&&String) -> bool| self.phrases.iter().filter(is_odd).count();
        let (bare, lower) =
            (count(|phrase| !phrase.ends_with(' ')), count(|phrase| phrase.contains(char::is_lowercase)));
        let stripped = format!(
            "{bare} phrases do not end in a space, so the phrase after one cannot match; an editor may have stripped trailing spaces, so put them back"
        );
        let small =
            format!("{lower} phrases have lower-case letters and cannot match, since reports are put in capitals");
        let blank = count(|phrase| phrase.trim().is_empty() || phrase.ends_with("  "));
        let spaces =
            format!("{blank} phrases are only spaces or end in two, yet each takes an id; remove the extra spaces");
        [
            (blank > 0, spaces),
            (cleaned.ends_with(' ') && bare > 0, stripped),
            (cleaned.starts_with('A') && lower > 0, small),
        ]
        .into_iter()
        .filter(|warning| warning.0)
        .map(|warning| warning.1)
        .collect()
    }

    fn first_value_id(&self) -> u32 {
        (SPECIALS.len() + self.phrases.len()) as u32
    }

    pub fn bos_id(&self) -> u32 {
        self.first_value_id() + VALUES.0.len() as u32
    }

    pub fn phrase(&self, id: u32) -> Option<&str> {
        self.phrases.get((id as usize).checked_sub(SPECIALS.len())?).map(String::as_str)
    }

    fn value(&self, id: u32) -> Option<&'static str> {
        VALUES.0.get(id.checked_sub(self.first_value_id())? as usize).map(String::as_str)
    }

    pub fn label(&self, id: u32) -> Option<String> {
        let special = SPECIALS.get(id as usize).map(|&special| if id == 0 && !self.legacy { "PAD" } else { special });
        let edge = || ["BOS", "EOS"].get(id.checked_sub(self.bos_id())? as usize).copied();
        special
            .or(self.phrase(id))
            .or_else(edge)
            .map(|name| format!("[{name}]"))
            .or_else(|| Some(format!("<{}>", self.value(id)?)))
    }

    /// The phrases with their slots filled.
    pub fn decode(&self, ids: &[u32]) -> String {
        let mut text = String::new();
        for group in ids.chunk_by(|_, &id| self.value(id).is_some()) {
            let joined: String = group.iter().filter_map(|&id| self.value(id)).collect();
            let mut values = joined.split(SEPARATOR).filter(|value| !value.is_empty());
            for (index, part) in self.phrase(group[0]).into_iter().flat_map(|phrase| phrase.split(SLOT)).enumerate() {
                text.extend([if index == 0 { "" } else { values.next().unwrap_or(SLOT) }, part]);
            }
        }
        text
    }

    /// With `strict`, a phrase matches only where a sentence starts or another phrase ends.
    fn parse<'a>(&self, report: &'a str, strict: bool) -> Result<Parse<'a>> {
        let mut masked =
            self.rules.apply(if strict { Tracked::new(report)? } else { Tracked::without_spans(report) })?;
        if !self.legacy || strict {
            // A slot that was typed is plain text, so it is made to look like none.
            masked.edit(|text, put| {
                memchr::memchr_iter(b'#', text.as_bytes())
                    .filter(|&at| text[..at].ends_with('<') && text[at..].starts_with("#>"))
                    .for_each(|at| put(at..at + 1, "\u{FFFD}"))
            })?;
        }
        let places = variables(masked.text(), self.legacy);
        let values: Vec<_> = places.iter().map(|place| (place.clone(), masked.span(place.clone()))).collect();
        let cleaned = masked.text().to_owned();
        masked.edit(|_, put| places.into_iter().for_each(|place| put(place, SLOT)))?;
        self.rules.rewrite(&mut masked)?;

        let (text, mut matches, mut at, mut done, mut dealt) = (masked.text(), Vec::new(), 0, 0, 0);
        while at < text.len() {
            let (before, rest) = text.split_at(at);
            let may_start = match strict {
                true => at == done || before.ends_with(". "),
                false => self.legacy || !(before.ends_with(is_letter) && rest.starts_with(is_letter)),
            };
            let Some((len, index)) = may_start.then(|| self.trie.longest_prefix(rest.as_bytes())).flatten() else {
                at = text.ceil_char_boundary(at + 1);
                continue;
            };
            let first =
                dealt + text.as_bytes()[done..at].windows(SLOT.len()).filter(|part| *part == SLOT.as_bytes()).count();
            dealt = first + self.slots[index as usize];
            if dealt > values.len() && dealt > first {
                return Err(Error::legacy("the report holds a typed <#>"));
            }
            matches.push((index as usize, at..at + len, first.min(values.len())..dealt.min(values.len())));
            (at, done) = (at + len, at + len);
        }
        Ok(Parse { masked, cleaned, values, matches })
    }

    /// Visits the tokens of a value with their bytes in it. Each stretch that has none is one unknown token.
    fn value_tokens(&self, value: &str, mut token: impl FnMut(u32, Range<usize>)) {
        let (longest, mut at) = (|at: usize| VALUES.1.longest_prefix(&value.as_bytes()[at..]), 0);
        while at < value.len() {
            let (len, index) =
                longest(at).unwrap_or_else(|| ((at..value.len()).take_while(|&at| longest(at).is_none()).count(), 0));
            token(self.first_value_id() + index, at..at + len);
            at += len;
        }
    }

    fn separator_id(&self) -> u32 {
        self.first_value_id() + SPECIALS.len() as u32 + 101
    }

    /// The fixed number of ids, and what the caller should know of them.
    pub fn tokenize(&self, report: &str, length: usize) -> Result<(Vec<u32>, Vec<String>)> {
        let Parse { masked, cleaned, values, matches } = self.parse(report, false)?;
        let (text, mut ids, mut warnings) = (masked.text(), Vec::with_capacity(super::LENGTH + 16), Vec::new());
        ids.push(self.bos_id());
        for (nth, (index, place, own)) in matches.iter().enumerate() {
            let before = ids.len();
            ids.push((SPECIALS.len() + index) as u32);
            for (slot, (value, _)) in values[own.clone()].iter().enumerate() {
                ids.extend((slot > 0).then(|| self.separator_id()));
                self.value_tokens(&cleaned[value.clone()], |id, _| ids.push(id));
            }
            if ids.len() >= length {
                warnings.push(format!(
                    "the report does not fit {length} ids, and its last {} phrases are cut off",
                    matches.len() - nth
                ));
                ids.truncate(if self.legacy { length } else { before });
                break;
            }
            let gap_before = &text[nth.checked_sub(1).map_or(0, |last| matches[last].1.end)..place.start];
            let gap_after = &text[place.end..matches.get(nth + 1).map_or(text.len(), |next| next.1.start)];
            let is_open = |text: &str| !text.trim_end().is_empty() && !text.trim_end().ends_with('.');
            if warnings.is_empty()
                && (is_open(gap_before)
                    || gap_before.ends_with('.')
                    || (is_open(&text[place.clone()]) && gap_after.contains(char::is_alphanumeric)))
            {
                // Warnings reach logs, so this one names a phrase and nothing from the report.
                warnings.push(format!(
                    "the phrase {:?} shares its sentence with dropped text, which may change its meaning; see `encode`",
                    self.phrases[*index]
                ));
            }
        }
        ids.push(self.bos_id() + 1);
        Ok((pad_or_trunc(ids, length)?, warnings))
    }

    /// Spans are in bytes.
    pub fn encode(&self, report: &str, max_tokens: usize) -> Result<Report> {
        let room = max_tokens
            .checked_sub(2)
            .ok_or_else(|| bad_input!("max_tokens is {max_tokens}, but the begin and end ids alone take 2"))?;
        let (Parse { masked, cleaned, values, matches }, mut encoded, mut reached, mut done) =
            (self.parse(report, true)?, Report::default(), 0, 0);
        let note_gap = |encoded: &mut Report, masked_gap: Range<usize>, source: Range<usize>| {
            // What cleaning deleted counts too, if it is more than marks.
            let gap = report.get(source.clone()).unwrap_or_default();
            if !gap.trim().is_empty()
                && (!masked.text()[masked_gap].trim().is_empty()
                    || gap.replace("CRLF", "").contains(char::is_alphanumeric))
            {
                encoded
                    .unmatched
                    .push((source.end - gap.trim_start().len()..source.start + gap.trim_end().len()).into());
            }
        };
        encoded.push(self.bos_id(), Span::default());
        for (index, place, own) in matches {
            let (span, token, slots) = (masked.span(place.clone()), encoded.ids.len(), encoded.slots.len());
            note_gap(&mut encoded, done..place.start, reached..span.start as usize);
            (reached, done) = (span.end as usize, place.end);
            encoded.push((SPECIALS.len() + index) as u32, span);
            for (slot, (value, whole)) in values[own].iter().enumerate() {
                let value = &cleaned[value.clone()];
                if slot > 0 {
                    encoded.push(self.separator_id(), Span::new(whole.start, whole.start));
                }
                let is_verbatim =
                    report[whole.range()].get(..value.len()).is_some_and(|raw| raw.eq_ignore_ascii_case(value));
                self.value_tokens(value, |id, part| {
                    let end = if part.end == value.len() {
                        whole.end as usize
                    } else {
                        whole.start as usize + value[..part.end].trim_end().len()
                    };
                    let own = if is_verbatim { (whole.start as usize + part.start..end).into() } else { *whole };
                    encoded.unmatched.extend((id == self.first_value_id()).then_some(own));
                    encoded.push(id, own);
                });
                encoded.slots.push(Slot { value: value.into(), span: *whole, token });
            }
            encoded.close_phrase(span, token, slots, room.saturating_add(1));
        }
        note_gap(&mut encoded, done..masked.text().len(), reached..report.len());
        encoded.push(self.bos_id() + 1, Span::default());
        Ok(encoded)
    }
}
