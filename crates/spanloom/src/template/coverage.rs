//! How well a vocabulary fits some reports.

use super::rules::variables;
use super::{SLOT, TemplateTokenizer};
use crate::tally::Tally;
use crate::{Result, Unit};

/// Sums up reports as they come. Make one with [`TemplateTokenizer::coverage`].
#[derive(Clone)]
#[must_use]
pub struct Coverage {
    tokenizer: TemplateTokenizer,
    max_tokens: usize,
    reports: usize,
    tokens: usize,
    too_long: usize,
    /// All, and those outside phrases.
    visible_chars: [usize; 2],
    sentences: Tally,
}

impl TemplateTokenizer {
    /// An empty summary, which counts the reports with more than `max_tokens` ids.
    pub fn coverage(&self, max_tokens: usize) -> Coverage {
        Coverage {
            tokenizer: self.clone(),
            max_tokens,
            reports: 0,
            tokens: 0,
            too_long: 0,
            visible_chars: [0; 2],
            sentences: Tally::default(),
        }
    }
}

impl Coverage {
    /// Adds some reports.
    pub fn feed(&mut self, reports: &[impl AsRef<str> + Sync]) -> Result<()> {
        let visible = |text: &str| text.chars().filter(|c| !c.is_whitespace()).count();
        for (report, encoded) in
            reports.iter().map(AsRef::as_ref).zip(self.tokenizer.encode_batch(reports, None, Unit::Utf8, None)?)
        {
            self.reports += 1;
            self.tokens += encoded.ids.len();
            self.too_long += usize::from(encoded.ids.len() > self.max_tokens);
            self.visible_chars[0] += visible(report);
            for stretch in encoded.unmatched.iter().map(|span| &report[span.range()]) {
                self.visible_chars[1] += visible(stretch);
                for sentence in stretch
                    .lines()
                    .flat_map(|line| line.split_inclusive(". "))
                    .filter(|part| part.contains(char::is_alphabetic))
                {
                    let mut masked = sentence.split_whitespace().collect::<Vec<_>>().join(" ");
                    let mut done = 0;
                    let parts: Vec<_> = variables(&masked, false)
                        .into_iter()
                        .map(|place| &masked[std::mem::replace(&mut done, place.end)..place.start])
                        .collect();
                    masked = [&parts[..], &[&masked[done..]]].concat().join(SLOT);
                    self.sentences.add(&masked, 1);
                }
            }
        }
        Ok(())
    }

    /// How many reports there were.
    pub fn reports(&self) -> usize {
        self.reports
    }

    /// How many ids they have in all.
    pub fn tokens(&self) -> usize {
        self.tokens
    }

    /// How many have more ids than the limit.
    pub fn too_long(&self) -> usize {
        self.too_long
    }

    /// The share of visible characters that lie in phrases; 1 if there are none.
    pub fn matched(&self) -> f64 {
        1.0 - self.visible_chars[1] as f64 / self.visible_chars[0].max(1) as f64
    }

    /// The `n` commonest sentences, or parts of them, outside phrases, with slots for their numbers.
    pub fn unmatched(&self, n: usize) -> Vec<(&str, u64)> {
        self.sentences
            .ranked()
            .into_iter()
            .take(n)
            .map(|id| (self.sentences.word(id), self.sentences.counts[id as usize]))
            .collect()
    }
}
