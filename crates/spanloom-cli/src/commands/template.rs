use std::io::Write;
use std::path::{Path, PathBuf};

use spanloom::template::{LENGTH, TemplateTokenizer};
use spanloom::{Result, Tokenizer, Unit};
use spanloom_io::{Cell, Output, Shape};

use super::decode::Texts;
use crate::arguments::{DEFAULT_MODEL, Inputs, Rows};
use crate::job::{Job, Progress, in_block};
use crate::note;

/// One token for each stock phrase of a report
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  spanloom template learn reports.jsonl -o phrases.json")]
pub(crate) enum Template {
    /// Learn phrases from reports. The vocabulary holds text from them
    #[command(after_help = "Example:\n  spanloom template learn --whole reports/ -o phrases.json")]
    Learn {
        /// The tokenizer for all other text: a name on the Hugging Face Hub, a folder or a tokenizer.json
        #[arg(short, long, visible_alias = "fallback", default_value = DEFAULT_MODEL)]
        model: PathBuf,
        /// The most phrases to learn
        #[arg(long, default_value_t = 1000, value_name = "N")]
        max_phrases: usize,
        /// A phrase must occur in this many reports
        #[arg(long, default_value_t = 3, value_name = "N")]
        min_reports: usize,
        /// The file to write [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
        #[command(flatten)]
        inputs: Inputs,
    },
    /// Write each report's ids with their spans, its slots, and the stretches that no phrase matched
    #[command(after_help = "Example:\n  spanloom template encode -v phrases.json reports.jsonl")]
    Encode {
        #[command(flatten)]
        vocabulary: Vocabulary,
        /// Keep whole phrases up to this many ids
        #[arg(long, value_name = "N")]
        max_tokens: Option<usize>,
        /// Write only the 77 ids of the published scheme
        #[arg(long, conflicts_with = "max_tokens")]
        fixed: bool,
        #[command(flatten)]
        inputs: Inputs,
        #[command(flatten)]
        rows: Rows,
    },
    /// Turn ids back into text
    #[command(after_help = "Example:\n  spanloom template decode -v phrases.json --json encoded.jsonl")]
    Decode {
        #[command(flatten)]
        vocabulary: Vocabulary,
        #[command(flatten)]
        texts: Texts,
    },
    /// Say how much of the reports the phrases match, and what they miss most often
    #[command(after_help = "Example:\n  spanloom template coverage -v phrases.json reports.jsonl")]
    Coverage {
        #[command(flatten)]
        vocabulary: Vocabulary,
        /// Count the reports that have more ids than this
        #[arg(long, default_value_t = LENGTH, value_name = "N")]
        max_tokens: usize,
        /// How many unmatched sentences to list
        #[arg(long, default_value_t = 20, value_name = "N")]
        top: usize,
        #[command(flatten)]
        inputs: Inputs,
    },
}

#[derive(clap::Args)]
pub(crate) struct Vocabulary {
    /// A file from `template learn`, or a list with a phrase on each line
    #[arg(short, long, value_name = "FILE")]
    vocabulary: PathBuf,
    /// How reports are cleaned for a list: echo, plain, or a JSON file of rules
    #[arg(long, default_value = "echo")]
    rules: String,
    /// Give the published ids, faults included
    #[arg(long)]
    legacy: bool,
}

impl Vocabulary {
    fn load(&self, inputs: &Inputs) -> Result<TemplateTokenizer> {
        let is_preset = ["echo", "plain"].contains(&&*self.rules);
        let rules =
            if is_preset { self.rules.clone() } else { spanloom::files::read_text(Path::new(&self.rules), 1 << 24)? };
        let tokenizer =
            TemplateTokenizer::from_file_in(&self.vocabulary, inputs.encoding, rules.parse()?, self.legacy)?;
        tokenizer.warnings().iter().for_each(|warning| note(format_args!("{}: {warning}", self.vocabulary.display())));
        Ok(tokenizer)
    }
}

impl Template {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Learn { model, max_phrases, min_reports, output, inputs } => {
                let (fallback, mut out, mut reports) =
                    (Tokenizer::from_pretrained(model)?, Output::create(output.as_deref())?, Vec::new());
                Job::texts(&inputs, &[])?.drain(|block| {
                    reports.extend(block.iter().map(|record| record.as_ref().to_owned()));
                    Ok(())
                })?;
                let mut progress = Progress::default();
                progress.start(format!("learning from {} reports", reports.len()));
                let learned = TemplateTokenizer::learn(&reports, max_phrases, min_reports, Some(fallback))?;
                drop(progress);
                note(format_args!(
                    "learned {} phrases; they hold text from the reports, so guard the file as you do those",
                    learned.phrases().len()
                ));
                out.write_all(learned.to_json().as_bytes())?;
                out.finish()
            }
            Self::Encode { vocabulary, fixed: true, inputs, rows, .. } => {
                encode_fixed(&vocabulary.load(&inputs)?, &inputs, &rows)
            }
            Self::Encode { vocabulary, max_tokens, inputs, rows, .. } => {
                encode(&vocabulary.load(&inputs)?, max_tokens, &inputs, &rows)
            }
            Self::Decode { vocabulary, texts } => {
                vocabulary.load(&texts.inputs).and_then(|tokenizer| texts.write(|ids| tokenizer.decode(ids)))
            }
            Self::Coverage { vocabulary, max_tokens, top, inputs } => {
                let (mut coverage, mut out) = (vocabulary.load(&inputs)?.coverage(max_tokens), Output::create(None)?);
                Job::texts(&inputs, &[])?.drain(|block| coverage.feed(block))?;
                let (reports, tokens, too_long) = (coverage.reports(), coverage.tokens(), coverage.too_long());
                let summary = serde_json::json!({"reports": reports, "tokens": tokens, "matched": coverage.matched(), "too_long": too_long, "unmatched": coverage.unmatched(top)});
                writeln!(out, "{summary:#}")?;
                out.finish()
            }
        }
    }
}

fn encode_fixed(tokenizer: &TemplateTokenizer, inputs: &Inputs, rows: &Rows) -> Result<()> {
    let (mut job, mut table) = (Job::texts(inputs, &rows.keep)?, rows.table(&[("ids", Shape::TokenInts)])?);
    while let Some((block, _)) = job.block()? {
        for record in &block {
            let (ids, warnings) = tokenizer.tokenize(record.as_ref(), LENGTH).map_err(|error| record.locate(error))?;
            job.lose(
                "reports that are cut off, or have dropped text in a phrase's sentence",
                warnings.len().min(1),
                record,
            )?;
            table.push(rows.kept(record).chain([if record.text.is_some() { Cell::Ids(&ids) } else { Cell::Null }]))?;
        }
    }
    job.finish()?;
    table.finish()
}

fn encode(tokenizer: &TemplateTokenizer, max_tokens: Option<usize>, inputs: &Inputs, rows: &Rows) -> Result<()> {
    let (mut job, mut table) = (
        Job::texts(inputs, &rows.keep)?,
        rows.table(&[
            ("ids", Shape::TokenInts),
            ("spans", Shape::TokenSpans),
            ("slots", Shape::Texts),
            ("slot_spans", Shape::Spans),
            ("unmatched", Shape::Spans),
            ("truncated", Shape::Spans),
        ])?,
    );
    while let Some((block, _)) = job.block()? {
        for (record, report) in
            block.iter().zip(tokenizer.encode_batch(&block, max_tokens, Unit::Char, None).map_err(in_block(&block))?)
        {
            job.lose(
                "stretches that no phrase matched",
                if tokenizer.has_fallback() { 0 } else { report.unmatched.len() },
                record,
            )?;
            job.lose("stretches cut off by --max-tokens", report.truncated.len(), record)?;
            let (values, spans): (Vec<_>, Vec<_>) =
                report.slots.iter().map(|slot| (&slot.value[..], slot.span)).unzip();
            let [own, spans, unmatched, truncated] =
                [&report.spans, &spans, &report.unmatched, &report.truncated].map(|spans| Cell::Spans(spans));
            let cells = [Cell::Ids(&report.ids), own, Cell::Texts(&values), spans, unmatched, truncated];
            table.push(
                rows.kept(record).chain(cells.map(|cell| if record.text.is_some() { cell } else { Cell::Null })),
            )?;
        }
    }
    job.finish()?;
    table.finish()
}
