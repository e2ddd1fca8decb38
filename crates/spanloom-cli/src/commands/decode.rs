use std::io::Write;
use std::path::PathBuf;

use spanloom::{Result, bad_input};
use spanloom_io::{Output, ReadOptions, Source};

use crate::arguments::{Inputs, Model};
use crate::job::Job;

/// Turn ids back into text
///
/// A record is a list of ids, with spaces or commas between them, or the field `ids`, as `encode` writes it.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  spanloom decode 1135 2497\n  spanloom encode docs.jsonl | spanloom decode --json")]
pub(crate) struct Decode {
    #[command(flatten)]
    model: Model,
    /// Leave out special tokens such as [CLS] and [SEP]
    #[arg(long)]
    skip_special_tokens: bool,
    #[command(flatten)]
    texts: Texts,
}

/// Rows of ids in, texts out.
#[derive(clap::Args)]
pub(crate) struct Texts {
    /// Write JSON Lines, in which a text with line breaks is still one line
    #[arg(long)]
    json: bool,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    pub inputs: Inputs,
}

fn parse_ids(list: &str) -> Result<Vec<u32>> {
    let items = list.split(|c: char| c.is_whitespace() || matches!(c, ',' | '[' | ']')).filter(|item| !item.is_empty());
    items
        .map(|item| item.parse().map_err(|_| bad_input!("{item:.40} is not a token id; give whole numbers from 0 up")))
        .collect()
}

impl Decode {
    pub fn run(self) -> Result<()> {
        let tokenizer = self.model.load()?;
        self.texts.write(|ids| tokenizer.decode(ids, self.skip_special_tokens))
    }
}

impl Texts {
    pub fn write(&self, decode: impl Fn(&[u32]) -> Result<String>) -> Result<()> {
        let joined = self.inputs.inputs.join(" ".as_ref()).into_string().unwrap_or_default();
        let is_one_row = self.inputs.inputs.len() > 1 && parse_ids(&joined).is_ok();
        let sources = if is_one_row { vec![Source::Text(joined)] } else { self.inputs.sources(true)? };
        let mut job = Job::new(&self.inputs, sources, ReadOptions { lists: true, ..self.inputs.options("ids") })?;
        let as_json = self.json
            || self.output.as_deref().and_then(spanloom_io::Format::of) == Some(spanloom_io::Format::JsonLines);
        let mut out = Output::create(self.output.as_deref())?;
        while let Some((block, _)) = job.block()? {
            for record in block {
                let decode = |list: &String| decode(&parse_ids(list)?);
                let text = record.text.as_ref().map(decode).transpose().map_err(|error| record.locate(error))?;
                match as_json {
                    true => writeln!(out, "{}", serde_json::json!({ "text": text }))?,
                    false => writeln!(out, "{}", text.unwrap_or_default())?,
                }
            }
        }
        job.finish()?;
        out.finish()
    }
}
