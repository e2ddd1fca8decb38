use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use spanloom::Result;
use spanloom::train::{Preset, Trainer};
use spanloom_io::Output;

use crate::arguments::Inputs;
use crate::job::{Job, Progress};
use crate::note;

/// Train a tokenizer, and write its tokenizer.json
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  spanloom train corpus.txt -o tokenizer.json\n  spanloom train --preset dna --vocab-size 4096 genome.fna.gz -o tokenizer.json"
)]
pub(crate) struct Train {
    /// byte-bpe, wordpiece or dna
    #[arg(long, default_value = "byte-bpe")]
    preset: Preset,
    /// The most tokens, special ones included
    #[arg(long, default_value_t = 32000, value_name = "N")]
    vocab_size: usize,
    /// A pair must occur this often to be merged
    #[arg(long, default_value_t = 1, value_name = "N")]
    min_frequency: u64,
    /// A special token; can be repeated
    #[arg(long, value_name = "TOKEN")]
    special_token: Option<Vec<String>>,
    /// Keep case and accents in WordPiece
    #[arg(long)]
    cased: bool,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The file to write, or an existing folder for it and its configuration [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Train {
    pub fn run(self) -> Result<()> {
        let folder = self.output.as_deref().filter(|path| path.is_dir());
        let (mut out, mut progress) =
            (Output::create(self.output.as_deref().filter(|_| folder.is_none()))?, Progress::default());
        let trainer = Trainer::new(self.preset, self.vocab_size)
            .min_frequency(self.min_frequency)
            .special_tokens(self.special_token);
        let mut trainer = trainer.lowercase(!self.cased).threads(self.threads);
        Job::texts(&self.inputs, &[])?.drain(|block| trainer.feed(block))?;
        progress.start("learning merges".into());
        let tokenizer = trainer.finish()?;
        drop(progress);
        if tokenizer.vocab_size() < self.vocab_size {
            note(format_args!(
                "the texts have pairs for only {} of the {} tokens asked for",
                tokenizer.vocab_size(),
                self.vocab_size
            ));
        }
        if let Some(folder) = folder {
            return tokenizer.save_pretrained(folder);
        }
        writeln!(out, "{}", tokenizer.to_json())?;
        out.finish()
    }
}
