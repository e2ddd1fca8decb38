//! `spanloom show`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::ColorChoice;
use spanloom::internal::explain;
use spanloom::internal::files::extension;
use spanloom::{Result, view};
use spanloom_io::{Written, open_output};

use super::NO_TOKEN;
use crate::arguments::{DEFAULT_MODEL, Inputs, Positional, Tokens, load_model};
use crate::job::Job;
use crate::terminal::{token_table, visible};

/// Show each token with its id, span, source text and word
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  spanloom show -m FacebookAI/xlm-roberta-base \"We saw a zebra\"\n  spanloom show --html -m gpt2 -m google-t5/t5-small --whole story.txt > story.html"
)]
pub(crate) struct Show {
    /// A model's name on the Hugging Face Hub, its folder, or its tokenizer.json; repeat it to compare models
    #[arg(short, long, default_value = DEFAULT_MODEL)]
    model: Vec<PathBuf>,
    /// The branch, tag or commit of the models on the Hub
    #[arg(long, default_value = "main")]
    revision: String,
    /// Write a web page with the text coloured by token, as an output file that ends in .html also does
    #[arg(long)]
    html: bool,
    /// Say which path each model takes through the engine and why, in place of showing tokens
    #[arg(long, conflicts_with_all = ["html", "inputs", "text"])]
    explain: bool,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// When to use colour
    #[arg(long, default_value = "auto", value_name = "WHEN")]
    color: ColorChoice,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    tokens: Tokens,
}

impl Show {
    pub fn run(self) -> Result<()> {
        if self.explain {
            return self.explain_models();
        }
        let output = self.output.as_deref();
        let written = Written::new(output);
        let sources = self.inputs.sources(Positional::Texts)?;
        let mut job = Job::new(&self.inputs, sources, self.inputs.options("text"), &written)?;
        let mut out = open_output(output)?;
        let load = |model: &PathBuf| load_model(model, &self.revision, &written);
        let tokenizers = self.model.iter().map(load).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = self.model.iter().map(|model| model.to_string_lossy()).collect();
        let options = self.tokens.options();
        let is_page = self.html || output.and_then(extension).as_deref() == Some("html");

        if is_page {
            out.write_all(view::page_start().as_bytes())?;
        }
        let mut gap = "";
        while let Some(block) = job.block()? {
            for record in &block {
                let encoded = tokenizers.iter().map(|tokenizer| tokenizer.encode(record, &options)).collect();
                let Some::<Vec<_>>(encodings) = job.accept(record, encoded)? else { continue };
                for encoding in &encodings {
                    job.count(&NO_TOKEN, encoding.dropped_chars(None)?, record)?;
                }
                let columns: Vec<_> = names.iter().map(AsRef::as_ref).zip(&encodings).collect();
                if is_page {
                    out.write_all(view::section(&columns, usize::MAX)?.as_bytes())?;
                    continue;
                }
                for (name, encoding) in columns {
                    let title = if names.len() > 1 { visible(name) + "\n" } else { String::new() };
                    write!(out, "{gap}{title}{}", token_table(encoding, self.is_coloured())?)?;
                    gap = "\n";
                }
            }
            out.pass_on()?;
        }
        if is_page {
            out.write_all(view::PAGE_END.as_bytes())?;
        }
        out.pass_on()?;
        job.finish()?;
        out.finish()
    }

    fn explain_models(&self) -> Result<()> {
        let output = self.output.as_deref();
        let written = Written::new(output);
        let mut explanations = Vec::new();
        for model in &self.model {
            let title = if self.model.len() > 1 { visible(&model.to_string_lossy()) + "\n" } else { String::new() };
            explanations.push(title + &explain(&load_model(model, &self.revision, &written)?));
        }
        let mut out = open_output(output)?;
        writeln!(out, "{}", explanations.join("\n\n"))?;
        out.finish()
    }

    fn is_coloured(&self) -> bool {
        let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        match self.color {
            ColorChoice::Always => true,
            ColorChoice::Never => false,
            ColorChoice::Auto => self.output.is_none() && std::io::stdout().is_terminal() && !is_refused,
        }
    }
}
