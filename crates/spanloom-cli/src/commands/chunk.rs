use spanloom::Result;
use spanloom::align::Budget;
use spanloom_io::{Cell, Shape};

use crate::arguments::{Inputs, Model, Rows, Tokens};
use crate::job::Job;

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
        let (mut job, tokenizer) = (Job::texts(&self.inputs, &self.rows.keep)?, self.model.load()?);
        let (budget, options) = (Budget::new(self.max_tokens).overlap(self.overlap), self.tokens.options());
        tokenizer.chunks("", budget, &options)?;
        let mut table = self.rows.table(&[
            ("record", Shape::Int),
            ("text", Shape::Text),
            ("span", Shape::Span),
            ("n_tokens", Shape::Int),
        ])?;
        while let Some((block, before)) = job.block()? {
            for (index, record) in (before..).zip(&block) {
                let chunks =
                    tokenizer.chunks(record.as_ref(), budget, &options).map_err(|error| record.locate(error))?;
                job.lose("records with no text to chunk", usize::from(chunks.is_empty()), record)?;
                for chunk in chunks {
                    let cells = [
                        Cell::Int(index as i64),
                        Cell::Text(chunk.text),
                        Cell::Span(chunk.span),
                        Cell::Int(chunk.n_tokens as i64),
                    ];
                    table.push(self.rows.kept(record).chain(cells))?;
                }
            }
        }
        job.finish()?;
        table.finish()
    }
}
