//! From an answer in the text to its tokens in each window, and from a model's scores back.
//!
//! An answer must lie within one window, since a model sees one window at a time.

use std::collections::VecDeque;
use std::ops::Range;

use super::document::{Document, Window};
use crate::batch::check_same_len;
use crate::batch::encoding::check_span;
use crate::{Batch, Result, Span, bad_input};

/// The best answer in a text.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// Where it is in the text, in the unit of the batch.
    pub span: Span,
    /// The start score of its first token plus the end score of its last.
    pub score: f64,
}

/// Which answers count. By default, any.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct AnswerOptions {
    max_tokens: Option<usize>,
    allow_none: bool,
}

impl AnswerOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most tokens in an answer.
    pub fn max_tokens(self, max_tokens: Option<usize>) -> Self {
        Self { max_tokens, ..self }
    }

    /// As in SQuAD 2: there is no answer if the first token of every window scores higher than the best one.
    pub fn allow_none(self, allow_none: bool) -> Self {
        Self { allow_none, ..self }
    }
}

impl<S> Batch<S> {
    /// For each row, the tokens of its text's answer within that row. `None` unless all of them are there.
    ///
    /// ```
    /// use spanloom::align::Budget;
    /// use spanloom::{Options, Span, Tokenizer};
    ///
    /// let tokenizer = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let windows = tokenizer.windows(["Ada lives in Paris"], Some(vec!["Where?"]), Budget::new(16), &Options::new())?;
    /// // The row is: [CLS] where ? [SEP] ada lives in paris [SEP]
    /// assert_eq!(windows.locate(&[Some(Span::new(13, 18))])?, [Some(7..8)]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn locate(&self, answers: &[Option<Span>]) -> Result<Vec<Option<Range<usize>>>> {
        check_same_len(("texts", self.source_len()), ("answers", answers.len()))?;
        let mut ranges = vec![None; self.len()];
        self.each_document(|document| {
            let Some(answer) = answers[document.source] else { return Ok(()) };
            check_span(answer, document.len)?;
            let tokens = document.tokens_for(answer);
            if tokens.is_empty() || !document.shows(answer) {
                return Ok(());
            }
            for window in &document.windows {
                let shown = window.in_document();
                if shown.start <= tokens.start && tokens.end <= shown.end {
                    let text_start_in_row = window.tokens.start - self.tokens_of(window.row).start;
                    let start = text_start_in_row + (tokens.start - shown.start);
                    ranges[window.row] = Some(start..start + tokens.len());
                }
            }
            Ok(())
        })?;
        Ok(ranges)
    }

    /// For each text, the best answer in any of its windows, from scores that are flat like the ids.
    /// An answer lies in the text, never in the prefix. A text with no tokens has none.
    ///
    /// ```
    /// use spanloom::align::{AnswerOptions, Budget};
    /// use spanloom::{Options, Span, Tokenizer};
    ///
    /// let tokenizer = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let windows = tokenizer.windows(["Ada lives in Paris"], Some(vec!["Where?"]), Budget::new(16), &Options::new())?;
    /// let mut scores = vec![0.0; windows.ids().len()];
    /// scores[7] = 5.0;
    /// let answers = windows.answers(&scores, &scores, &AnswerOptions::new())?;
    /// assert_eq!(answers[0].map(|answer| answer.span), Some(Span::new(13, 18)));
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn answers(&self, starts: &[f32], ends: &[f32], options: &AnswerOptions) -> Result<Vec<Option<Answer>>> {
        self.check_per_token("start scores", starts.len())?;
        self.check_per_token("end scores", ends.len())?;
        if options.max_tokens == Some(0) {
            return Err(bad_input!("an answer has at least one token, so its limit cannot be 0"));
        }
        let scores = Scores { starts, ends, spans: self.spans()? };
        let mut answers = Vec::new();
        self.each_document(|document| {
            answers.push(self.best_answer(document, &scores, options)?);
            Ok(())
        })?;
        Ok(answers)
    }

    fn best_answer(&self, document: &Document, scores: &Scores, options: &AnswerOptions) -> Result<Option<Answer>> {
        let mut best = None;
        // A model says "no answer here" by pointing at a row's first token. The least sure window speaks for the text.
        let mut none_score = f64::INFINITY;
        for window in &document.windows {
            let row = self.tokens_of(window.row);
            if row.clone().any(|token| scores.starts[token].is_nan() || scores.ends[token].is_nan()) {
                return Err(bad_input!("a score is NaN; check the model's inputs"));
            }
            if !row.is_empty() {
                none_score = none_score.min(scores.of(row.start, row.start));
            }
            scores.improve(&mut best, window, options.max_tokens);
        }
        Ok(best.filter(|best| !options.allow_none || best.score >= none_score))
    }
}

/// A model's scores and the tokens' spans, all flat like the ids.
struct Scores<'a> {
    starts: &'a [f32],
    ends: &'a [f32],
    spans: &'a [Span],
}

impl Scores<'_> {
    /// The score of the answer from the token `first` to the token `last`.
    fn of(&self, first: usize, last: usize) -> f64 {
        f64::from(self.starts[first]) + f64::from(self.ends[last])
    }

    /// Replaces `best` if the window has a better answer.
    ///
    /// The best start for each end is the maximum over a sliding range, which a queue finds in linear time.
    fn improve(&self, best: &mut Option<Answer>, window: &Window, max_tokens: Option<usize>) {
        // The queue holds the starts in reach that no later one beats, best first.
        let mut candidates = VecDeque::<usize>::new();
        for last in window.tokens.clone() {
            while candidates.back().is_some_and(|&first| self.starts[first] < self.starts[last]) {
                candidates.pop_back();
            }
            candidates.push_back(last);
            let is_out_of_reach = Some(last - candidates[0]) == max_tokens;
            if is_out_of_reach {
                candidates.pop_front();
            }

            let first = candidates[0];
            let score = self.of(first, last);
            if !self.spans[last].is_empty() && best.is_none_or(|best| score > best.score) {
                *best = Some(Answer { span: Span::new(self.spans[first].start, self.spans[last].end), score });
            }
        }
    }
}
