//! `spanloom encode`.

use spanloom::{Column, Result};
use spanloom_io::{Cell, Concern, Shape, Table};

use super::NO_TOKEN;
use crate::arguments::{Inputs, Model, Rows, Tokens};
use crate::job::{Done, Job};

const CUT_OFF: Concern = Concern::loss("tokens cut off by --max-length");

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
        let written = self.rows.written();
        let mut job = Job::texts(&self.inputs, &self.rows.keep, &written)?;
        let mut table = self.table()?;
        let tokenizer = self.model.load(&written)?;
        // Spans are computed even if they are not written, since they tell what was dropped.
        let options = self.tokens.options().max_length(self.max_length);
        // An impossible length is the fault of the flags, and not of the first record.
        tokenizer.encode("", &options)?;

        while let Some(block) = job.block()? {
            for Done { records, result } in job.attempt(&block, |records| tokenizer.encode_batch(records, &options))? {
                for (record, row) in records.iter().zip(result.iter()) {
                    job.count(&CUT_OFF, row.truncated(), record)?;
                    job.count(&NO_TOKEN, row.dropped_chars(None)?, record)?;
                    let spans = row.spans()?;
                    let word_ids = row.word_ids()?;
                    let cells = self.columns.iter().map(|column| match column {
                        _ if record.text.is_none() => Cell::Null,
                        Column::Spans => Cell::Spans(spans),
                        Column::WordIds => Cell::Ints(word_ids),
                        _ => Cell::Ids(row.ids()),
                    });
                    table.push(self.rows.kept(record).chain(cells))?;
                }
            }
            table.pass_on()?;
        }
        job.finish()?;
        table.finish()
    }

    fn table(&self) -> Result<Table> {
        let names: Vec<String> = self.columns.iter().map(Column::to_string).collect();
        let shape = |column: &Column| if *column == Column::Spans { Shape::TokenSpans } else { Shape::TokenInts };
        let columns: Vec<_> = names.iter().map(String::as_str).zip(self.columns.iter().map(shape)).collect();
        self.rows.table(&columns)
    }
}
