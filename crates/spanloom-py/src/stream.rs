//! A corpus from Python: any iterable of texts or paths, or one path, read a block at a time.

use std::path::{Path, PathBuf};

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use spanloom_io::{Format, Ledger, ReadOptions, Records, Source, Written, expand};

use crate::arguments::{self, Any, Text};
use crate::{arrow, detached, warn};

/// Bytes of text in a block.
const BLOCK: usize = 4 << 20;
/// A longer text is not looked at as a possible path.
const MAX_PATH_BYTES: usize = 4096;

/// Hands the texts to `consume` in blocks. A path stands for the records of its file, as the command reads them.
pub(crate) fn feed(
    name: &str,
    corpus: &Any,
    consume: impl FnMut(Vec<Text>) -> spanloom::Result<()> + Send,
) -> PyResult<()> {
    let py = corpus.py();
    let mut feeder = Feeder { py, consume, block: Vec::new(), size: 0 };
    if let Some(mut column) = arrow::Column::open(name, corpus)? {
        while let Some(texts) = column.next(py)? {
            texts.into_iter().try_for_each(|text| feeder.push(text))?;
        }
        return feeder.flush();
    }

    let items = if is_path(corpus)? { PyList::new(py, [corpus])?.into_any() } else { corpus.clone() };
    let items = items.try_iter().ok().filter(|_| !corpus.is_instance_of::<PyString>());
    let items = items.ok_or_else(|| arguments::wrong_type(name, "an iterable of texts, or a pathlib.Path", corpus))?;
    for (row, item) in items.enumerate() {
        let item = item?;
        if is_path(&item)? {
            feeder.push_file(item.extract()?)?;
            continue;
        }
        let text = arguments::text(format_args!("{name}[{row}]"), &item)?;
        if row == 0 && names_data_file(text.as_ref()) {
            let text = text.as_ref();
            warn(py, [format!("{name}[0] is read as the text {text:?}; pass a pathlib.Path to read that file")])?;
        }
        feeder.push(text)?;
    }
    feeder.flush()
}

fn is_path(item: &Any) -> PyResult<bool> {
    Ok(!item.is_instance_of::<PyString>() && item.hasattr("__fspath__")?)
}

/// Other libraries take files as strings, so such a text is most likely a slip.
fn names_data_file(text: &str) -> bool {
    text.len() <= MAX_PATH_BYTES && Format::of(Path::new(text)).is_some() && Path::new(text).is_file()
}

/// Gathers texts, and hands them on without the GIL whenever it has a block.
struct Feeder<'py, F> {
    py: Python<'py>,
    consume: F,
    block: Vec<Text>,
    size: usize,
}

impl<F: FnMut(Vec<Text>) -> spanloom::Result<()> + Send> Feeder<'_, F> {
    fn push(&mut self, text: Text) -> PyResult<()> {
        self.size += text.as_ref().len() + size_of::<Text>();
        self.block.push(text);
        if self.size >= BLOCK { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> PyResult<()> {
        self.size = 0;
        let block = std::mem::take(&mut self.block);
        let consume = &mut self.consume;
        detached(self.py, || consume(block))?;
        self.py.check_signals()
    }

    /// Hands on the records of a file or a folder, and warns of what the command would note.
    fn push_file(&mut self, path: PathBuf) -> PyResult<()> {
        let mut ledger = Ledger::default();
        let sources = detached(self.py, || expand(vec![Source::Path(path)], &Written::default(), &mut ledger))?;
        let options = ReadOptions { field: "text".into(), ..ReadOptions::default() };
        let mut records = Records::new(sources, options, BLOCK);
        while let Some(block) = detached(self.py, || records.block(&mut ledger))? {
            block.into_iter().try_for_each(|record| self.push(record.text.unwrap_or_default().into()))?;
        }
        warn(self.py, ledger.losses())
    }
}
