//! `spanloom train`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use spanloom::internal::files::{AtomicFile, at_path, names_folder};
use spanloom::train::{Preset, Trainer};
use spanloom::{Result, Tokenizer};
use spanloom_io::{Written, open_output};

use crate::arguments::Inputs;
use crate::job::Job;
use crate::note;
use crate::progress::Progress;

/// The files that saving into a folder writes.
const SAVED_FILES: [&str; 2] = ["tokenizer.json", "tokenizer_config.json"];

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
    /// The file to write, or a folder for it and its configuration; end a new one with / [default: standard output]
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    #[command(flatten)]
    inputs: Inputs,
}

impl Train {
    pub fn run(self) -> Result<()> {
        match self.output.as_deref() {
            Some(folder) if folder.is_dir() || names_folder(folder) => self.run_into_folder(folder),
            file => {
                let job = Job::texts(&self.inputs, &[], &Written::new(file))?;
                let mut out = open_output(file)?;
                writeln!(out, "{}", self.train(job)?.to_json())?;
                out.finish()
            }
        }
    }

    fn run_into_folder(&self, folder: &Path) -> Result<()> {
        let files = SAVED_FILES.map(|name| folder.join(name));
        let job = Job::texts(&self.inputs, &[], &Written::files(files.clone()))?;
        std::fs::create_dir_all(folder).map_err(Into::into).map_err(at_path(folder))?;
        // Each file is started and dropped, so that one which cannot be written is found before the work.
        files.iter().try_for_each(|file| AtomicFile::create(file).map(drop))?;
        self.train(job)?.save_pretrained(folder)
    }

    fn train(&self, job: Job) -> Result<Tokenizer> {
        let mut trainer = Trainer::new(self.preset, self.vocab_size)
            .min_frequency(self.min_frequency)
            .special_tokens(self.special_token.clone())
            .lowercase(!self.cased)
            .threads(self.threads);
        job.drain(|block| trainer.feed(block))?;

        let mut progress = Progress::new();
        progress.start("learning merges".into());
        let tokenizer = trainer.finish()?;
        drop(progress);
        let size = tokenizer.vocab_size();
        if size < self.vocab_size {
            note(format_args!("the texts have pairs for only {size} of the {} tokens asked for", self.vocab_size));
        }
        Ok(tokenizer)
    }
}
