use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use clap::ColorChoice;
use spanloom::{Encoding, Hub, Result, Span, UnitCursor, view};
use spanloom_io::{Output, Record};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::NO_TOKEN;
use crate::arguments::{DEFAULT_MODEL, Inputs, Tokens};
use crate::job::Job;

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

const HEADER: [&str; 5] = ["token", "id", "span", "source", "word"];
const IS_NUMBER: [bool; 5] = [false, true, false, false, true];
/// A cell wider than this does not widen its column.
const MAX_WIDTH: usize = 40;
const WORD_COLOURS: [&str; 4] = ["36", "33", "32", "35"];
const DIM: &str = "2";

/// Spells out what a terminal would hide or obey.
fn visible(text: &str) -> String {
    let is_hidden = |c: char| matches!(c, '\u{AD}' | '\u{61C}' | '\u{200B}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2060}'..='\u{2069}' | '\u{FEFF}');
    let shown = |(at, c): (usize, char)| match c {
        _ if c.is_control() || is_hidden(c) || (at == 0 && c.width() == Some(0)) => c.escape_default().to_string(),
        _ => c.to_string(),
    };
    text.char_indices().map(shown).collect()
}

impl Show {
    pub fn run(self) -> Result<()> {
        let mut job = Job::new(&self.inputs, self.inputs.sources(true)?, self.inputs.options("text"))?;
        let hub = Hub::from_env().revision(&self.revision);
        let tokenizers = self.model.iter().map(|model| hub.load(model)).collect::<Result<Vec<_>>>()?;
        let names: Vec<_> = self.model.iter().map(|model| model.to_string_lossy()).collect();
        let (mut out, extension) =
            (Output::create(self.output.as_deref())?, self.output.as_ref().and_then(|path| path.extension()));
        let is_page = self.html || extension.is_some_and(|extension| extension.eq_ignore_ascii_case("html"));
        let is_wanted = self.output.is_none()
            && std::io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let coloured = self.color == ColorChoice::Always || (self.color == ColorChoice::Auto && is_wanted);
        if is_page {
            out.write_all(view::page_start().as_bytes())?;
        }
        let mut gap = "";
        while let Some((block, _)) = job.block()? {
            for record in &block {
                let encodings = tokenizers.iter().map(|tokenizer| tokenizer.encode(record, &self.tokens.options()));
                let encodings = encodings.collect::<Result<Vec<_>>>().map_err(|error| record.locate(error))?;
                let columns: Vec<_> = names.iter().map(AsRef::as_ref).zip(&encodings).collect();
                encodings.iter().try_for_each(|encoding| job.lose(NO_TOKEN, encoding.dropped_chars(None)?, record))?;
                if is_page {
                    out.write_all(view::section(&columns, usize::MAX)?.as_bytes())?;
                    continue;
                }
                for (name, encoding) in columns {
                    let title = if names.len() > 1 { visible(name) + "\n" } else { String::new() };
                    write!(out, "{}{title}{}", std::mem::replace(&mut gap, "\n"), table(encoding, coloured)?)?;
                }
            }
        }
        if is_page {
            out.write_all(view::PAGE_END.as_bytes())?;
        }
        out.flush()?;
        job.finish()?;
        out.finish()
    }
}

fn table(encoding: &Encoding<&Record>, coloured: bool) -> Result<String> {
    let text = encoding.text(None)?;
    let mut cursor = UnitCursor::new(text, encoding.unit());
    let mut place = |span: Span| {
        let slice = &text[cursor.byte(span.start)..cursor.byte(span.end)];
        [format!("{}-{}", span.start, span.end), format!("\"{}\"", visible(slice))]
    };
    let dropped_row =
        |[span, source]: [String; 2]| ("31", ["(dropped)".into(), String::new(), span, source, String::new()]);
    let (mut rows, mut dropped) =
        (vec![("1", HEADER.map(String::from))], encoding.dropped(None)?.into_iter().peekable());
    for (((token, id), &span), &word) in
        encoding.tokens()?.iter().zip(encoding.ids()).zip(encoding.spans()?).zip(encoding.word_ids()?)
    {
        while let Some(gap) =
            dropped.next_if(|gap| gap.end <= span.start || (word < 0 && rows.len() + 1 > encoding.len()))
        {
            rows.push(dropped_row(place(gap)));
        }
        rows.push(match usize::try_from(word) {
            Ok(word) => {
                let [span, source] = place(span);
                (
                    WORD_COLOURS[word % WORD_COLOURS.len()],
                    [visible(token), id.to_string(), span, source, word.to_string()],
                )
            }
            Err(_) => (DIM, [visible(token), id.to_string(), "-".into(), "-".into(), "-".into()]),
        });
    }
    rows.extend(dropped.map(|gap| dropped_row(place(gap))));

    let widths: [usize; 5] =
        std::array::from_fn(|at| rows.iter().map(|row| row.1[at].width()).max().unwrap_or(0).min(MAX_WIDTH));
    let line = |(colour, cells): &(&str, [String; 5])| {
        let cell = |at: usize| {
            let padding = " ".repeat(widths[at].saturating_sub(cells[at].width()));
            if IS_NUMBER[at] { padding + &cells[at] } else { cells[at].clone() + &padding }
        };
        let line = [0, 1, 2, 3, 4].map(cell).join("  ");
        if coloured { format!("\x1b[{colour}m{}\x1b[0m\n", line.trim_end()) } else { format!("{}\n", line.trim_end()) }
    };
    Ok(rows.iter().map(line).collect())
}
