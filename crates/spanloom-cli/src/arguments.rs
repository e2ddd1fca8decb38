//! The flags that several commands share, and what they mean.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use spanloom::files::Charset;
use spanloom::{Hub, Offsets, Options, Result, Special, Tokenizer, Unit, bad_input};
use spanloom_io::{Format, ReadOptions, Source};

use crate::note;

pub(crate) const DEFAULT_MODEL: &str = "openai-community/gpt2";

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
    pub fn load(&self) -> Result<Tokenizer> {
        Hub::from_env().revision(&self.revision).load(&self.model)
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
    pub fn tokenizer(&self) -> Result<Option<Tokenizer>> {
        self.model.as_ref().map(Tokenizer::from_pretrained).transpose()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(crate) struct Inputs {
    /// Files, folders, - for standard input, or the text itself [default: standard input]
    #[arg(value_name = "INPUT")]
    pub inputs: Vec<OsString>,
    /// A text, even if a file has that name; can be repeated
    #[arg(short, long, allow_hyphen_values = true, conflicts_with = "inputs")]
    pub text: Vec<String>,
    /// The field to read from each record, in any letter case
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    /// text, jsonl, json, csv, tsv, parquet or fasta [default: by the extension, or else the content]
    #[arg(long)]
    format: Option<Format>,
    /// The encoding of files that are not UTF-8 or UTF-16, such as windows-1252
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<Charset>,
    /// Read each plain text file as one record, not one for each line
    #[arg(long)]
    whole: bool,
    /// Read blank lines of plain text as records too
    #[arg(long)]
    keep_blank: bool,
    /// Count bad records and go on
    #[arg(long)]
    skip_bad: bool,
    /// Fail if any text, token or record is dropped
    #[arg(long)]
    pub strict: bool,
}

/// Whether an argument that names no file was meant to.
fn looks_like_path(argument: &str) -> bool {
    let path = Path::new(argument);
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_lowercase());
    let is_data = ["gz", "zst", "conllu", "conll"].contains(&extension.as_deref().unwrap_or_default());
    let is_in_folder = argument.contains('/') && !argument.contains(char::is_whitespace) && !argument.contains("://");
    is_data
        || Format::of(path).is_some()
        || (is_in_folder && (extension.is_some() || argument.starts_with(['/', '.', '~']) || argument.ends_with('/')))
}

/// With `expects_text`, a bare word that names no file is no surprise.
pub(crate) fn source(argument: &OsString, expects_text: bool) -> Source {
    match argument.to_str() {
        Some("-") => Source::Stdin,
        Some(text) if !Path::new(text).exists() && !looks_like_path(text) => {
            if !expects_text && !text.contains(char::is_whitespace) {
                note(format_args!("no file is named {text:?}, so it is read as text"));
            }
            Source::Text(text.into())
        }
        _ => Source::Path(argument.into()),
    }
}

pub(crate) fn files_or_stdin(paths: &[PathBuf]) -> Result<Vec<Source>> {
    let source = |path: &PathBuf| if path == Path::new("-") { Source::Stdin } else { Source::Path(path.clone()) };
    spanloom_io::expand(if paths.is_empty() { vec![Source::Stdin] } else { paths.iter().map(source).collect() })
}

impl Inputs {
    pub fn sources(&self, expects_text: bool) -> Result<Vec<Source>> {
        let sources: Vec<_> = self
            .inputs
            .iter()
            .map(|input| source(input, expects_text))
            .chain(self.text.iter().cloned().map(Source::Text))
            .collect();
        if let Some(Source::Path(path)) =
            sources.iter().find(|source| matches!(source, Source::Path(path) if !path.exists()))
        {
            return Err(bad_input!(
                "{}: no such file; check the path, or pass it with --text if it is the text itself",
                path.display()
            ));
        }
        if sources.is_empty() && std::io::stdin().is_terminal() {
            note("reading standard input; end it with Ctrl-D, or see --help");
        }
        Ok(if sources.is_empty() { vec![Source::Stdin] } else { sources })
    }

    pub fn options(&self, default_field: &str) -> ReadOptions {
        ReadOptions {
            field: self.field.as_deref().unwrap_or(default_field).into(),
            format: self.format,
            charset: self.encoding,
            whole: self.whole,
            keep_blank: self.keep_blank,
            skip_bad: self.skip_bad,
            ..ReadOptions::default()
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Tokens")]
pub(crate) struct Tokens {
    /// Leave out framing tokens such as [CLS] and [SEP]
    #[arg(long)]
    no_special_tokens: bool,
    /// How a special token typed in the text is read: token or text
    #[arg(long, default_value = "token", value_name = "HOW")]
    special: Special,
    /// What spans count: char, utf8 or utf16
    #[arg(long, default_value = "char")]
    pub unit: Unit,
    /// source for true spans, or hf for the offsets of the tokenizers package
    #[arg(long, default_value = "source", value_name = "MODE")]
    offsets: Offsets,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Tokens {
    pub fn options(&self) -> Options {
        let Self { no_special_tokens, special, unit, offsets, threads } = *self;
        Options::new()
            .add_special_tokens(!no_special_tokens)
            .special(special)
            .unit(unit)
            .offsets(offsets)
            .threads(threads)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Rows {
    /// The file to write: .jsonl, .jsonl.gz, .jsonl.zst, .parquet or .npy. It appears only when it is complete [default: JSON Lines on standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Input fields to carry along
    #[arg(long, value_delimiter = ',', value_name = "NAMES")]
    pub keep: Vec<String>,
}
