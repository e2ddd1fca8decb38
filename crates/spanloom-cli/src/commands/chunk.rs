//! `spanloom chunk`.

use spanloom::Result;
use spanloom::align::Budget;
use spanloom_io::{Cell, Concern, Shape};

use crate::arguments::{Inputs, Model, Rows, Tokens};
use crate::job::Job;

const COLUMNS: [(&str, Shape); 4] =
    [("record", Shape::Int), ("text", Shape::Text), ("span", Shape::Span), ("n_tokens", Shape::Int)];
const NO_TEXT: Concern = Concern::loss("records with no text to chunk");

/// Cut each record into slices that fit a budget of tokens
///
/// Each row has the index of its record, the slice's text and span, and its number of tokens. Pass --whole to read a
/// plain text file as one document.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  spanloom chunk -m sentence-transformers/all-MiniLM-L6-v2 --max-tokens 128 --whole manual.md"
)]
pub(crate) struct Chunk {
    #[command(flatten)]
    model: Model,
    /// The most tokens in a chunk, framing tokens included
    #[arg(long, default_value_t = 256, value_name = "N")]
    max_tokens: usize,
    /// The most tokens that a chunk repeats of the one before
    #[arg(long, default_value_t = 0, value_name = "N")]
    overlap: usize,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    tokens: Tokens,
    #[command(flatten)]
    rows: Rows,
}

impl Chunk {
    pub fn run(self) -> Result<()> {
        let written = self.rows.written();
        let mut job = Job::texts(&self.inputs, &self.rows.keep, &written)?;
        let mut table = self.rows.table(&COLUMNS)?;
        let tokenizer = self.model.load(&written)?;
        let budget = Budget::new(self.max_tokens).overlap(self.overlap);
        let options = self.tokens.options();
        // An impossible budget is the fault of the flags, and not of the first record.
        tokenizer.chunks("", budget, &options)?;

        while let Some(block) = job.block()? {
            for record in &block {
                let Some(chunks) = job.accept(record, tokenizer.chunks(record.as_ref(), budget, &options))? else {
                    continue;
                };
                job.count(&NO_TEXT, usize::from(chunks.is_empty()), record)?;
                for chunk in chunks {
                    let cells = [
                        Cell::Int(record.index as i64),
                        Cell::Text(chunk.text),
                        Cell::Span(chunk.span),
                        Cell::Int(chunk.n_tokens as i64),
                    ];
                    table.push(self.rows.kept(record).chain(cells))?;
                }
            }
            table.pass_on()?;
        }
        job.finish()?;
        table.finish()
    }
}
