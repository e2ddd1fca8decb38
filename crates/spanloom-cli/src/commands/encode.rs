use spanloom::{Column, Result};
use spanloom_io::{Cell, Shape};

use super::NO_TOKEN;
use crate::arguments::{Inputs, Model, Rows, Tokens};
use crate::job::{Job, in_block};

/// Write the ids, spans and word ids of each record
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom encode -m google-bert/bert-base-cased docs.jsonl -o tokens.parquet")]
pub(crate) struct Encode {
    #[command(flatten)]
    model: Model,
    /// The columns to write
    #[arg(long, value_delimiter = ',', default_value = "ids,spans,word_ids", value_name = "NAMES")]
    columns: Vec<Column>,
    /// Cut each row to this many tokens, framing tokens included
    #[arg(long, value_name = "N")]
    max_length: Option<usize>,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    tokens: Tokens,
    #[command(flatten)]
    rows: Rows,
}

impl Encode {
    pub fn run(self) -> Result<()> {
        let (mut job, tokenizer) = (Job::texts(&self.inputs, &self.rows.keep)?, self.model.load()?);
        let names: Vec<_> = self.columns.iter().map(Column::to_string).collect();
        let shapes = self
            .columns
            .iter()
            .map(|&column| if column == Column::Spans { Shape::TokenSpans } else { Shape::TokenInts });
        let mut table = self.rows.table(&names.iter().map(String::as_str).zip(shapes).collect::<Vec<_>>())?;
        // Spans are computed even if they are not written, since they tell what was dropped.
        let options = self.tokens.options().max_length(self.max_length);
        while let Some((block, _)) = job.block()? {
            let batch = tokenizer.encode_batch(&block, &options).map_err(in_block(&block))?;
            for (record, row) in block.iter().zip(batch.iter()) {
                job.lose("tokens cut off by --max-length", row.truncated(), record)?;
                job.lose(NO_TOKEN, row.dropped_chars(None)?, record)?;
                let (spans, words) = (row.spans()?, row.word_ids()?);
                let cells = self.columns.iter().map(|column| match column {
                    _ if record.text.is_none() => Cell::Null,
                    Column::Spans => Cell::Spans(spans),
                    Column::WordIds => Cell::Ints(words),
                    _ => Cell::Ids(row.ids()),
                });
                table.push(self.rows.kept(record).chain(cells))?;
            }
        }
        job.finish()?;
        table.finish()
    }
}
