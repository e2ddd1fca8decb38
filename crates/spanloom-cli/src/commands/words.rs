use std::path::Path;

use spanloom::files::Input;
use spanloom::words::{self, ConllFormat, ConllReader, Detokenized, Language, Spacing, Subtokenized};
use spanloom::{Options, Result, Span, Tokenizer, bad_input};
use spanloom_io::{Cell, ReadOptions, Record, Shape, Source, Table};

use crate::arguments::{Inputs, Model, Rows};
use crate::job::{Job, in_block, report_skipped};

/// Turn word lists into running text, and tie each word to its subwords
///
/// A record is a line with spaces between its words, or has a list in the field `tokens`. Files that end in .conllu,
/// .conll, .iob, .iob2 or .bio have a word on each line. Each row has the text, its words and their spans, the ids, and
/// each word's range of ids.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  spanloom words --lang en \"We ca n't go ( yet ) .\"\n  spanloom words -m FacebookAI/xlm-roberta-base train.conllu"
)]
pub(crate) struct Words {
    #[command(flatten)]
    model: Model,
    /// ar, de, en, fr, hi, no, ru or zh [default: by the script]
    #[arg(long)]
    lang: Option<Language>,
    /// Close the gaps around every lone hyphen
    #[arg(long)]
    compact_dashes: bool,
    /// Read CoNLL-U or a tagging file, whatever its name
    #[arg(long)]
    conll: bool,
    #[command(flatten)]
    inputs: Inputs,
    #[command(flatten)]
    rows: Rows,
}

const COLUMNS: [(&str, Shape); 5] = [
    ("text", Shape::Text),
    ("words", Shape::Texts),
    ("word_spans", Shape::Spans),
    ("ids", Shape::TokenInts),
    ("ranges", Shape::Spans),
];

fn is_conll(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split('.').skip(1).any(|extension| ["conllu", "conll", "iob", "iob2", "bio"].contains(&extension.trim()))
}

fn tokens(record: &Record) -> Result<Vec<String>> {
    let line = record.as_ref();
    let is_list = line.starts_with("[\"") || line.starts_with("[ \"") || line.starts_with("[\n");
    match serde_json::from_str(line) {
        Ok(tokens) => Ok(tokens),
        Err(error) if is_list && line.contains("\",") => {
            Err(record.error(format_args!("this is not a list of strings ({error})")))
        }
        Err(_) => Ok(line.split([' ', '\t']).filter(|token| !token.is_empty()).map(String::from).collect()),
    }
}

/// Writes a row for each sentence, between the cells that `before` and `after` give for it.
fn write<'a>(
    table: &mut Table,
    tokenizer: &Tokenizer,
    sentences: &[Detokenized],
    words: &[Vec<String>],
    around: impl Fn(usize) -> (Vec<Cell<'a>>, &'a [String]),
) -> Result<()> {
    let found: Subtokenized<String> = words::subtokenize(sentences, tokenizer, &Options::new())?;
    for (row, (sentence, encoding)) in sentences.iter().zip(found.batch.iter()).enumerate() {
        let ranges: Vec<Span> =
            found.ranges[found.word_splits[row]..found.word_splits[row + 1]].iter().cloned().map(Span::from).collect();
        let (kept, tags) = around(row);
        let [words, tags] = [&words[row][..], tags].map(|list| list.iter().map(String::as_str).collect::<Vec<_>>());
        let cells = [
            Cell::Text(&sentence.text),
            Cell::Texts(&words),
            Cell::Spans(&sentence.spans),
            Cell::Ids(encoding.ids()),
            Cell::Spans(&ranges),
        ];
        table.push(kept.into_iter().chain(cells).chain([Cell::Texts(&tags)]))?;
    }
    Ok(())
}

impl Words {
    pub fn run(self) -> Result<()> {
        let sources = spanloom_io::expand(self.inputs.sources(false)?)?;
        let spacing = Spacing::new().language(self.lang).compact_dashes(self.compact_dashes);
        let options = ReadOptions { lists: true, extra: self.rows.keep.clone(), ..self.inputs.options("tokens") };
        let conll_files =
            sources.iter().filter(|source| matches!(source, Source::Path(path) if is_conll(path))).count();
        if self.conll || conll_files == sources.len() {
            return self.run_conll(sources, spacing, &options);
        } else if conll_files > 0 {
            return Err(bad_input!("some inputs are CoNLL files and some are not; give each kind in a run of its own"));
        }
        let (mut job, tokenizer, mut table) =
            (Job::new(&self.inputs, sources, options)?, self.model.load()?, self.rows.table(&COLUMNS)?);
        while let Some((block, _)) = job.block()? {
            let lists = block.iter().map(tokens).collect::<Result<Vec<_>>>()?;
            let sentences: Vec<_> = lists.iter().map(|tokens| words::detokenize(tokens, &spacing)).collect();
            write(&mut table, &tokenizer, &sentences, &lists, |row| (self.rows.kept(&block[row]).collect(), &[]))
                .map_err(in_block(&block))?;
        }
        job.finish()?;
        table.finish()
    }

    fn run_conll(&self, sources: Vec<Source>, spacing: Spacing, options: &ReadOptions) -> Result<()> {
        if !self.rows.keep.is_empty() {
            return Err(bad_input!("CoNLL files have no fields to keep; leave out --keep"));
        }
        let (tokenizer, mut table) =
            (self.model.load()?, self.rows.table(&[&COLUMNS[..], &[("tags", Shape::Texts)]].concat())?);
        let mut skipped = (0, None);
        for source in sources {
            let input: Input = source.open(options.charset)?;
            let is_conllu = input.name.to_lowercase().contains(".conllu");
            let mut reader =
                ConllReader::new(input, if is_conllu { ConllFormat::Conllu } else { ConllFormat::Tagged(spacing) });
            let mut sentences = std::iter::from_fn(|| reader.read().transpose()).filter_map(|read| match read {
                Ok(Err(error)) if options.skip_bad => {
                    skipped = (skipped.0 + 1, skipped.1.take().or(Some(error)));
                    None
                }
                read => Some(read.flatten()),
            });
            while let block = sentences.by_ref().take(1024).collect::<Result<Vec<_>>>()?
                && !block.is_empty()
            {
                let (sentences, lists): (Vec<_>, Vec<_>) =
                    block.iter().map(|one| (one.detokenized(), one.words.clone())).unzip();
                write(&mut table, &tokenizer, &sentences, &lists, |row| (Vec::new(), &block[row].tags))?;
            }
        }
        report_skipped(&skipped, self.inputs.strict)?;
        table.finish()
    }
}
