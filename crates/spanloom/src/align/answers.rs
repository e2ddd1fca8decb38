//! From an answer in the text to its tokens in each window, and from a model's scores back.

use std::collections::VecDeque;
use std::ops::Range;

use crate::batch::check_same_len;
use crate::batch::encoding::check_span;
use crate::{Batch, Result, Span, bad_input};

/// The best answer in a text.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// In the unit of the batch.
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
    pub fn locate(&self, answers: &[Option<Span>]) -> Result<Vec<Option<Range<usize>>>> {
        check_same_len(("texts", self.source_len()), ("answers", answers.len()))?;
        let mut ranges = vec![None; self.len()];
        self.each_document(|document| {
            let Some(answer) = answers[document.source] else { return Ok(()) };
            check_span(answer, document.len)?;
            let own = document.tokens_for(answer);
            for &(row, ref tokens, first) in &document.views {
                if !own.is_empty() && document.shows(answer) && first <= own.start && own.end <= first + tokens.len() {
                    let start = tokens.start - self.tokens_of(row).start + own.start - first;
                    ranges[row] = Some(start..start + own.len());
                }
            }
            Ok(())
        })?;
        Ok(ranges)
    }

    /// For each text, the best answer in any of its windows, from scores that are flat like the ids.
    /// An answer lies in the text, never in the prefix. A text with no tokens has none.
    pub fn answers(&self, starts: &[f32], ends: &[f32], options: &AnswerOptions) -> Result<Vec<Option<Answer>>> {
        self.check_per_token("start scores", starts.len())?;
        self.check_per_token("end scores", ends.len())?;
        if options.max_tokens == Some(0) {
            return Err(bad_input!("an answer has at least one token, so its limit cannot be 0"));
        }
        let (spans, mut all) = (self.spans()?, Vec::new());
        let score = |start: usize, end: usize| f64::from(starts[start]) + f64::from(ends[end]);
        self.each_document(|document| {
            let (mut best, mut none_score) = (None::<Answer>, f64::INFINITY);
            for (row, tokens, _) in &document.views {
                let whole = self.tokens_of(*row);
                if whole.clone().any(|at| starts[at].is_nan() || ends[at].is_nan()) {
                    return Err(bad_input!("a score is NaN; check the model's inputs"));
                }
                none_score = whole.take(1).map(|first| score(first, first)).fold(none_score, f64::min);
                // The starts in reach that no later one beats, best first.
                let mut candidates = VecDeque::<usize>::new();
                for end in tokens.clone() {
                    while candidates.pop_back_if(|start| starts[*start] < starts[end]).is_some() {}
                    candidates.push_back(end);
                    candidates.pop_front_if(|start| Some(end - *start) == options.max_tokens);
                    let answer = Answer {
                        span: Span::new(spans[candidates[0]].start, spans[end].end),
                        score: score(candidates[0], end),
                    };
                    if !spans[end].is_empty() && best.is_none_or(|best| answer.score > best.score) {
                        best = Some(answer);
                    }
                }
            }
            all.push(best.filter(|best| !options.allow_none || best.score >= none_score));
            Ok(())
        })?;
        Ok(all)
    }
}
