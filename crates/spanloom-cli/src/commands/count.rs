use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use spanloom::{Options, Result, Special};
use spanloom_io::Output;

use crate::arguments::{Inputs, Model};
use crate::job::{Job, in_block};

/// Count the tokens of each record, without framing tokens
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom count --total docs.jsonl")]
pub(crate) struct Count {
    #[command(flatten)]
    model: Model,
    /// Write only the sum
    #[arg(long)]
    total: bool,
    /// How a special token typed in the text is read: token or text
    #[arg(long, default_value = "token", value_name = "HOW")]
    special: Special,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Count {
    pub fn run(self) -> Result<()> {
        let (mut job, tokenizer) = (Job::texts(&self.inputs, &[])?, self.model.load()?);
        let (mut out, mut total) = (Output::create(self.output.as_deref())?, 0);
        while let Some((block, _)) = job.block()? {
            let options = Options::new().special(self.special).threads(self.threads);
            for count in tokenizer.count(&block, &options).map_err(in_block(&block))? {
                total += u64::from(count);
                if !self.total {
                    writeln!(out, "{count}")?;
                }
            }
        }
        job.finish()?;
        if self.total {
            writeln!(out, "{total}")?;
        }
        out.finish()
    }
}
