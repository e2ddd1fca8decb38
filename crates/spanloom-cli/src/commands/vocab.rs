use std::path::PathBuf;

use spanloom::Result;
use spanloom::corpus::WordCounter;
use spanloom_io::{Cell, Shape, Table};

use crate::arguments::{Counting, Inputs};
use crate::job::Job;
use crate::note;

/// List the words of a corpus with their ids and counts, commonest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom vocab --min-frequency 5 corpus.txt")]
pub(crate) struct Vocab {
    /// Leave out rarer words
    #[arg(long, default_value_t = 1, value_name = "N")]
    min_frequency: u64,
    /// Keep only this many
    #[arg(long, value_name = "N")]
    max_vocab: Option<usize>,
    /// The file to write [default: JSON Lines on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    inputs: Inputs,
}

impl Vocab {
    pub fn run(self) -> Result<()> {
        let mut counter = WordCounter::new().tokenizer(self.counting.tokenizer()?).threads(self.counting.threads);
        let mut table = Table::create(
            self.output.as_deref(),
            &[("token", Shape::Text), ("id", Shape::Int), ("count", Shape::Int)],
        )?;
        Job::texts(&self.inputs, &[])?.drain(|block| counter.feed(block))?;
        let (kept, all) = (counter.vocabulary(self.min_frequency, self.max_vocab), counter.distinct());
        if all == 0 {
            return Err(spanloom::bad_input!("the corpus has no words; check the input and --field"));
        } else if kept.len() < all {
            note(format_args!("kept {} of {all} distinct tokens", kept.len()));
        }
        (0..).zip(kept).try_for_each(|(id, (token, count))| {
            table.push([Cell::Text(token), Cell::Int(id), Cell::Int(count as i64)])
        })?;
        table.finish()
    }
}
