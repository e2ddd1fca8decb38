//! From a FASTA or FASTQ file to batches of windows.
//!
//! Records are read and encoded a group at a time: one long record, or many short ones. So memory follows the longest
//! record, and every window has the ids that the whole record gives.

use std::path::Path;
use std::sync::Arc;

use super::strands::{GROUP_BYTES, RecordStrand, Skipped, Strands};
use super::{DnaTokenizer, Place, WindowOptions};
use crate::batch::job::{Encoded, Job};
use crate::batch::truncation::{self, Cut};
use crate::files::Input;
use crate::{Batch, Column, Options, Result, Span, Special, Tokenizer, bad_input};

/// Some windows with their places.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GenomeBatch<S = Arc<str>> {
    /// A row for each window. Spans count bases along the strand that was read.
    pub batch: Batch<S>,
    /// One for each row.
    pub places: Vec<Place>,
}

/// Some strands that were encoded together, and their windows.
#[derive(Default)]
struct Group {
    strands: Vec<RecordStrand>,
    encoded: Encoded,
    /// The index of each strand's first token in `encoded`.
    starts: Vec<usize>,
    /// The tokens of each window.
    cuts: Vec<Cut>,
    /// How many windows have been handed out.
    served: usize,
}

impl Group {
    fn place_of(&self, window: &Cut) -> Place {
        let source = window.source as usize;
        let whole = &self.strands[source].place;
        let token_spans = &self.encoded.columns.spans[self.starts[source]..][window.kept[0].range()];
        let mut span = match (token_spans.first(), token_spans.last()) {
            (Some(first), Some(last)) => first.union(*last),
            _ => whole.span,
        };
        if whole.is_reverse {
            // Tokens count along the strand that was read, but a place is always on the forward one.
            let len = whole.span.end;
            span = Span::new(len - span.end, len - span.start);
        }
        Place { span, ..whole.clone() }
    }
}

/// Streams the windows of a file. It ends after an error. Look at [`FastaWindows::take_warnings`] as you go.
pub struct FastaWindows {
    tokenizer: Tokenizer,
    strands: Strands,
    group: Group,
    is_done: bool,
}

impl DnaTokenizer {
    /// Streams the windows of a FASTA or FASTQ file, which may be compressed.
    pub fn fasta_windows(&self, path: impl AsRef<Path>, options: WindowOptions) -> Result<FastaWindows> {
        self.windows_of(Input::open(path.as_ref(), None)?, options)
    }

    #[doc(hidden)]
    pub fn windows_of(&self, input: Input, options: WindowOptions) -> Result<FastaWindows> {
        options.budget.room(self.tokenizer(), false, &Options::new())?;
        if options.batch_size == 0 {
            return Err(bad_input!("a batch has at least one window, so batch_size cannot be 0"));
        }
        let strands = Strands::new(input, self.species.clone(), options)?;
        Ok(FastaWindows { tokenizer: self.tokenizer.clone(), strands, group: Group::default(), is_done: false })
    }
}

impl FastaWindows {
    /// What was odd since the last call: letters that are not bases, protein or RNA, empty records, records that share
    /// a name, unknown species.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.strands.take_warnings()
    }

    /// The records that [`WindowOptions::skip_bad`] passed over since the last call.
    #[doc(hidden)]
    pub fn take_skipped(&mut self) -> Option<Skipped> {
        self.strands.take_skipped()
    }

    fn encoding_options(&self) -> Options {
        let WindowOptions { budget, threads, .. } = self.strands.options;
        Options::new()
            .special(Special::Text)
            .columns(&[Column::Spans])
            .threads(threads)
            .max_length(Some(budget.max_tokens))
            .overlap(Some(budget.overlap))
    }

    /// The strands of the next group. There are none at the end of the file.
    fn read_strands(&mut self) -> Result<Vec<RecordStrand>> {
        let mut strands = Vec::new();
        let mut size = 0;
        while size < GROUP_BYTES {
            let may_wait = strands.is_empty() || !self.strands.options.is_prompt;
            let Some(strand) = self.strands.read(may_wait)? else { break };
            size += strand.bases.len() + size_of::<Place>();
            strands.push(strand);
        }
        Ok(strands)
    }

    fn read_group(&mut self) -> Result<()> {
        // The old group is freed first, so that two long records are never in memory together.
        std::mem::take(&mut self.group).encoded.columns.recycle();

        let strands = self.read_strands()?;
        let tokenizer = &self.tokenizer;
        let options = self.encoding_options();
        let texts: Vec<_> = strands.iter().map(|strand| &strand.bases).collect();
        let job = Job { tokenizer, texts: &texts, options, frame: [&[], &[]], keep: true };
        let encoded = job.run().map_err(|error| error.at(&self.strands.file))?;
        let cuts = truncation::cuts(std::slice::from_ref(&encoded), tokenizer.engine().frame(false, true)?, &options)?;
        self.group = Group { starts: encoded.starts(), strands, encoded, cuts, served: 0 };
        Ok(())
    }

    /// The next windows, or `None` at the end of the file. A batch never reaches across two groups.
    fn next_batch<S: AsRef<str> + From<Arc<str>> + Sync>(&mut self) -> Result<Option<GenomeBatch<S>>> {
        if self.group.served == self.group.cuts.len() {
            self.read_group()?;
        }
        let first = self.group.served;
        self.group.served = first.saturating_add(self.strands.options.batch_size).min(self.group.cuts.len());

        let group = &self.group;
        let cuts = &group.cuts[first..group.served];
        let text_of = |source: usize| group.strands[source].bases.clone().into();
        let options = self.encoding_options();
        let batch = Batch::from_cuts(&self.tokenizer, text_of, &group.encoded, &group.starts, cuts, options)?;
        if cuts.is_empty() {
            return Ok(None);
        }
        let places = cuts.iter().map(|cut| group.place_of(cut)).collect();
        Ok(Some(GenomeBatch { batch, places }))
    }

    /// The next batch, with its texts in any type.
    #[doc(hidden)]
    pub fn next_as<S: AsRef<str> + From<Arc<str>> + Sync>(&mut self) -> Option<Result<GenomeBatch<S>>> {
        if self.is_done {
            return None;
        }
        let next = self.next_batch().transpose();
        self.is_done = !matches!(next, Some(Ok(_)));
        if next.is_none() {
            self.strands.finish();
        }
        next
    }
}

impl Iterator for FastaWindows {
    type Item = Result<GenomeBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_as()
    }
}
