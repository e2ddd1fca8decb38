//! How well a vocabulary fits some reports.

use super::outline::Outline;
use super::{TemplateTokenizer, extract_variables};
use crate::sentences::marker_len;
use crate::tally::Tally;
use crate::{Result, Span, Unit};

/// Sums up reports as they come. Make one with [`TemplateTokenizer::coverage`].
///
/// ```
/// use spanloom::template::{LENGTH, Rules, TemplateTokenizer};
///
/// let phrases = TemplateTokenizer::from_phrases(vec!["OIL LEAK. ".into()], Rules::echo(), false)?;
/// let mut coverage = phrases.coverage(LENGTH);
/// coverage.feed(&["Oil leak. Tread is 4 mm.", "Tread is 7 mm."])?;
/// assert_eq!(coverage.unmatched(1), [("Tread is <#> mm.", 2)]);
/// # Ok::<(), spanloom::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Coverage {
    tokenizer: TemplateTokenizer,
    max_tokens: usize,
    reports: usize,
    tokens: usize,
    too_long: usize,
    visible_chars: usize,
    /// The visible characters outside phrases.
    unmatched_chars: usize,
    /// The sentences outside phrases, with slots for their numbers.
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
            visible_chars: 0,
            unmatched_chars: 0,
            sentences: Tally::default(),
        }
    }
}

impl Coverage {
    /// Adds some reports.
    pub fn feed(&mut self, reports: &[impl AsRef<str> + Sync]) -> Result<()> {
        let visible = |text: &str| text.chars().filter(|c| !c.is_whitespace()).count();
        let all_encoded = self.tokenizer.encode_batch(reports, None, Unit::Utf8, None)?;
        for (report, encoded) in reports.iter().map(AsRef::as_ref).zip(all_encoded) {
            self.reports += 1;
            self.tokens += encoded.ids.len();
            self.too_long += usize::from(encoded.ids.len() > self.max_tokens);
            self.visible_chars += visible(report);
            self.unmatched_chars += encoded.unmatched.iter().map(|span| visible(&report[span.range()])).sum::<usize>();
            self.count_sentences(report, &encoded.unmatched);
        }
        Ok(())
    }

    /// Cuts the unmatched stretches of a report where its sentences start, and counts the parts.
    fn count_sentences(&mut self, report: &str, unmatched: &[Span]) {
        if unmatched.is_empty() {
            return;
        }
        let outline = Outline::of(report);
        // "Paid: 20 euros." would be listed as one phrase, so it is counted as one sentence.
        let mut cuts = outline.starts.iter().filter(|start| !start.follows_colon).map(|start| start.at).peekable();
        for stretch in unmatched.iter().map(|span| span.range()) {
            let mut start = stretch.start;
            while let Some(cut) = cuts.next_if(|&cut| cut < stretch.end) {
                if cut > start {
                    self.count_sentence(&report[start..cut]);
                    start = cut;
                }
            }
            self.count_sentence(&report[start..stretch.end]);
        }
    }

    fn count_sentence(&mut self, sentence: &str) {
        let is_marker = marker_len(sentence) == Some(sentence.trim_end().len());
        if sentence.contains(char::is_alphabetic) && !is_marker {
            let squeezed = sentence.split_whitespace().collect::<Vec<_>>().join(" ");
            let (_, masked) = extract_variables(&squeezed, false);
            self.sentences.add(&masked, 1);
        }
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
        1.0 - self.unmatched_chars as f64 / self.visible_chars.max(1) as f64
    }

    /// The `n` commonest sentences, or parts of them, outside phrases, with slots for their numbers.
    pub fn unmatched(&self, n: usize) -> Vec<(&str, u64)> {
        let commonest = self.sentences.ranked().into_iter().take(n);
        commonest.map(|id| (self.sentences.word(id), self.sentences.count(id))).collect()
    }
}
