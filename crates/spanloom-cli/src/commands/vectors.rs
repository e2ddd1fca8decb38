use std::path::PathBuf;

use spanloom::Result;
use spanloom::corpus::{Counter, VectorOptions};
use spanloom_io::Output;

use crate::arguments::{Counting, Inputs};
use crate::job::{Job, Progress};

/// Make word vectors from a corpus, in word2vec's formats
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom vectors --dim 100 corpus.txt -o vectors.bin")]
pub(crate) struct Vectors {
    /// The length of a vector
    #[arg(long, default_value_t = 200, value_name = "N")]
    dim: usize,
    /// The greatest distance between two words that counts
    #[arg(long, default_value_t = 5, value_name = "N")]
    window: usize,
    /// Leave out rarer words
    #[arg(long, default_value_t = 5, value_name = "N")]
    min_frequency: u64,
    /// Where the decomposition starts from
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Write the binary format, as an output file that ends in .bin also does
    #[arg(long)]
    binary: bool,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    counting: Counting,
    #[command(flatten)]
    inputs: Inputs,
}

impl Vectors {
    pub fn run(self) -> Result<()> {
        let (mut out, mut progress, threads) =
            (Output::create(self.output.as_deref())?, Progress::default(), self.counting.threads);
        let mut counter = Counter::new(self.window)?
            .min_frequency(self.min_frequency)
            .tokenizer(self.counting.tokenizer()?)
            .threads(threads);
        Job::texts(&self.inputs, &[])?.drain(|block| counter.feed(block))?;
        progress.start("counting pairs".into());
        let counts = counter.finish()?;
        progress.start(format!("making vectors for {} words", counts.tokens().len()));
        let vectors = counts.vectors(&VectorOptions::new().dim(self.dim).seed(self.seed).threads(threads))?;
        drop(progress);
        let is_bin = self
            .output
            .as_ref()
            .and_then(|path| path.extension())
            .is_some_and(|extension| extension.eq_ignore_ascii_case("bin"));
        vectors.write_to(&mut out, self.binary || is_bin)?;
        out.finish()
    }
}
