//! New snippets that must go through the normalizer and the stages, but whose words still go to the model together.
//!
//! The plain path runs the model on each word as it is cut off, and so waits for memory word by word. Here a word is put
//! aside with a copy of its alignment. Once the model has had them all, each token is traced back through that copy.
//! Spans follow the contract: the other views are left to the plain path.

use std::ops::Range;

use super::cache::New;
use super::plan::Spaced;
use crate::Columns;
use crate::model::Words;
use crate::pipeline::spans::source_span;
use crate::pipeline::{self, Pipeline};
use crate::text::edit::{Aligned, Run};
use crate::text::span::share_out_of_order;

#[derive(Default)]
pub(super) struct Deferred {
    snippets: Vec<Snippet>,
    words: Words,
    /// For each of `words`, where it came from.
    origins: Vec<WordOrigin>,
    /// The alignments of all the edited texts that words were cut from.
    runs: Vec<Run>,
}

struct Snippet {
    new: New,
    /// Its part of [`Deferred::words`].
    words: Range<usize>,
}

struct WordOrigin {
    /// The part of [`Deferred::runs`] that aligns the word's edited text with the snippet.
    runs: Range<usize>,
    /// The byte of that text at which the word starts.
    start: usize,
}

impl Deferred {
    pub fn clear(&mut self) {
        self.snippets.clear();
        self.words.clear();
        self.origins.clear();
        self.runs.clear();
    }

    /// Puts aside the words of a snippet, as it would be in the middle of a text. A snippet that fails, does not end
    /// safely or has an added token is left out, and so stays unknown.
    pub fn add(&mut self, pipeline: &Pipeline, plan: &Spaced, new: New, text: &str, plain: &mut pipeline::Scratch) {
        let first_word = self.words.len();
        let mut ends_safely = true;
        let check_end = |state: &str| ends_safely &= plan.ends_safely(state);
        let has_added = pipeline.visit_words(text, plain, check_end, &mut |edited, word| {
            let first_run = self.runs.len();
            self.runs.extend_from_slice(edited.runs);
            self.origins.push(WordOrigin { runs: first_run..self.runs.len(), start: word.start });
            self.words.push(["", &edited.text[word]]);
            Ok(())
        });
        if matches!(has_added, Ok(false)) && ends_safely {
            self.snippets.push(Snippet { new, words: first_word..self.words.len() });
        }
    }

    /// Runs the model on all the words.
    pub fn encode(&mut self, pipeline: &Pipeline, plain: &mut pipeline::Scratch) {
        if !self.snippets.is_empty() {
            pipeline.model.encode_all(&mut self.words, &mut plain.model);
        }
    }

    /// The snippets that were put aside, in the order of their indices.
    pub fn snippets(&self) -> impl Iterator<Item = New> {
        self.snippets.iter().map(|snippet| snippet.new)
    }

    /// Appends the tokens of the snippet with this index and `text`, whose first word has the id `first_word`.
    ///
    /// Returns the id of its last word, which is 0 if it has none. Returns `None` if the model refused a word.
    pub fn place(&self, index: usize, text: &str, first_word: i32, out: &mut Columns) -> Option<i32> {
        let first_span = out.spans.len();
        let mut last_word = 0;
        let mut floor = 0;
        for (word, word_id) in self.snippets[index].words.clone().zip(first_word..) {
            let WordOrigin { ref runs, start } = self.origins[word];
            // Tracing a range back needs only the alignment, and not the edited text itself.
            let edited = Aligned { text: "", runs: &self.runs[runs.clone()], bytes_at_zero: 0 };
            for piece in self.words.pieces(word)? {
                let span = source_span(text, edited, start + piece.start as usize..start + piece.end as usize, floor);
                floor = span.end;
                out.ids.push(piece.id);
                out.spans.push(span);
                out.words.push(word_id);
            }
            last_word = word_id;
        }
        share_out_of_order(&mut out.spans[first_span..], |span| span);
        Some(last_word)
    }
}
