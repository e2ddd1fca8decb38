//! The flags that choose a model.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use spanloom::{Hub, Result, Tokenizer};
use spanloom_io::Written;

pub(crate) const DEFAULT_MODEL: &str = "openai-community/gpt2";

/// The files that are read from a model's folder.
const MODEL_FILES: [&str; 10] = [
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "merges.txt",
    "special_tokens_map.json",
    "species_vocab.txt",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
    "vocab.txt",
];

/// Refuses an output that would replace a file of the model, which is an input too.
pub(crate) fn protect_model(model: &Path, written: &Written) -> Result<()> {
    let stands_for_folder = model.is_file() && MODEL_FILES.iter().any(|name| model.ends_with(name));
    let folder = model.parent().filter(|_| stands_for_folder).unwrap_or(model);
    written.check(model)?;
    MODEL_FILES.iter().try_for_each(|name| written.check(&folder.join(name)))
}

pub(crate) fn load_model(model: &Path, revision: &str, written: &Written) -> Result<Tokenizer> {
    protect_model(model, written)?;
    Hub::from_env().revision(revision).load(model)
}

#[derive(Args)]
pub(crate) struct Model {
    /// A model's name on the Hugging Face Hub, its folder, or its tokenizer.json
    #[arg(short, long, default_value = DEFAULT_MODEL)]
    model: PathBuf,
    /// The branch, tag or commit of a model on the Hub
    #[arg(long, default_value = "main")]
    revision: String,
}

impl Model {
    pub fn load(&self, written: &Written) -> Result<Tokenizer> {
        load_model(&self.model, &self.revision, written)
    }
}

/// What a corpus is counted in.
#[derive(Args)]
pub(crate) struct Counting {
    /// Count this model's tokens, not words: a name on the Hugging Face Hub, a folder or a tokenizer.json
    #[arg(short, long)]
    model: Option<PathBuf>,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

impl Counting {
    pub fn tokenizer(&self, written: &Written) -> Result<Option<Tokenizer>> {
        self.model.as_ref().map(|model| load_model(model, "main", written)).transpose()
    }
}
