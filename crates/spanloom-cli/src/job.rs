//! One run over the input: blocks of records, progress on a terminal, and a count of whatever is dropped.

use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressBar};
use spanloom::{Error, Result, bad_input};
use spanloom_io::{Cell, ReadOptions, Record, Records, Shape, Source, Table};

use crate::arguments::{Inputs, Rows};
use crate::note;

/// Bytes of text in a block. Memory follows this, not the input.
const BLOCK: usize = 2 << 20;

/// A line on standard error, if that is a terminal and the work takes a while.
pub(crate) struct Progress(Instant, Option<ProgressBar>);

impl Default for Progress {
    fn default() -> Self {
        Self(Instant::now(), None)
    }
}

impl Progress {
    pub fn show(&mut self, message: impl FnOnce() -> String) {
        if self.0.elapsed() > Duration::from_millis(500) {
            self.start(message());
        }
    }

    /// Shows the line at once, before work that will not report again.
    pub fn start(&mut self, message: String) {
        let spinner = || {
            let bar = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        };
        self.1.get_or_insert_with(spinner).set_message(message);
    }
}

pub(crate) struct Job {
    records: Records,
    strict: bool,
    progress: Progress,
    /// Records and bytes so far.
    seen: (usize, usize),
    /// What was dropped, how much, and where first.
    losses: Vec<(&'static str, usize, Error)>,
}

impl Job {
    pub fn new(inputs: &Inputs, sources: Vec<Source>, options: ReadOptions) -> Result<Self> {
        Ok(Self {
            records: Records::new(sources, options)?,
            strict: inputs.strict,
            progress: Progress::default(),
            seen: (0, 0),
            losses: Vec::new(),
        })
    }

    /// A job that reads texts, and the `extra` fields of each.
    pub fn texts(inputs: &Inputs, extra: &[String]) -> Result<Self> {
        Self::new(inputs, inputs.sources(false)?, ReadOptions { extra: extra.into(), ..inputs.options("text") })
    }

    /// The next block, and the number of records before it.
    pub fn block(&mut self) -> Result<Option<(Vec<Record>, usize)>> {
        let (block, before) = (self.records.block(BLOCK)?, self.seen.0);
        self.progress.show(|| format!("{before} records, {}", HumanBytes(self.seen.1 as u64)));
        self.seen =
            (before + block.len(), self.seen.1 + block.iter().map(|record| record.as_ref().len()).sum::<usize>());
        Ok((!block.is_empty()).then_some((block, before)))
    }

    /// Hands every block to `feed`, and reports what was dropped.
    pub fn drain(mut self, mut feed: impl FnMut(&[Record]) -> Result<()>) -> Result<()> {
        while let Some((block, _)) = self.block()? {
            feed(&block).map_err(in_block(&block))?;
        }
        self.finish()
    }

    /// Counts something that does not reach the output.
    pub fn lose(&mut self, what: &'static str, count: usize, record: &Record) -> Result<()> {
        match self.losses.iter_mut().find(|loss| loss.0 == what) {
            _ if count == 0 => {}
            _ if self.strict => {
                return Err(record.error(format_args!("{what}: {count}; this is a failure because of --strict")));
            }
            Some(loss) => loss.1 += count,
            None => self.losses.push((what, count, record.error(count))),
        }
        Ok(())
    }

    /// Reports what was dropped. Call it before the output is completed, since it may fail the run.
    pub fn finish(self) -> Result<()> {
        drop(self.progress);
        if self.seen.0 == 0 {
            note("the input has no records");
        }
        if self.records.blank_lines > 0 {
            note(format_args!("blank lines passed over: {} (--keep-blank reads them)", self.records.blank_lines));
        }
        for (what, count, first) in &self.losses {
            note(format_args!("{what}: {count} (first in {first})"));
        }
        report_skipped(&self.records.skipped, self.strict)
    }
}

/// Says how many bad records were passed over, and what was wrong with the first.
pub(crate) fn report_skipped(skipped: &(usize, Option<Error>), strict: bool) -> Result<()> {
    match skipped {
        (count, Some(first)) if strict => {
            return Err(bad_input!("bad records: {count}, and --strict is set; first in {first}"));
        }
        (count, Some(first)) => note(format_args!("bad records skipped: {count} (first in {first})")),
        _ => {}
    }
    Ok(())
}

/// Gives an error that names a row of a batch the file and line of its record.
pub(crate) fn in_block(block: &[Record]) -> impl Fn(Error) -> Error {
    move |error| match (error.row(), block) {
        (Some((row, cause)), _) if row < block.len() => block[row].locate(cause),
        (None, [only]) => only.locate(error),
        _ => error,
    }
}

impl Rows {
    /// A table of the kept fields and then `columns`.
    pub fn table(&self, columns: &[(&str, Shape)]) -> Result<Table> {
        let all: Vec<_> =
            self.keep.iter().map(|name| (name.as_str(), Shape::Kept)).chain(columns.iter().copied()).collect();
        if let Some((_, (name, _))) =
            all.iter().enumerate().find(|&(index, column)| all[..index].iter().any(|other| other.0 == column.0))
        {
            return Err(bad_input!("the output would have the column {name:?} twice; leave it out of --keep"));
        }
        Table::create(self.output.as_deref(), &all)
    }

    /// The cells of a record's kept fields, which are its first extra ones.
    pub fn kept<'a>(&self, record: &'a Record) -> impl Iterator<Item = Cell<'a>> + use<'a> {
        record.extra[..self.keep.len()].iter().map(Cell::Kept)
    }
}
