//! A corpus from Python: any iterable of texts or paths, or one path, read a block at a time.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyList, PyString};
use spanloom_io::{ReadOptions, Records, Source};

use crate::arguments::{self, Any, Text};
use crate::{arrow, detached};

/// Bytes of text in a block.
const BLOCK: usize = 4 << 20;

/// Hands the texts to `feed` in blocks. A path stands for the records of its file, as the command reads them.
pub(crate) fn feed(
    name: &str,
    corpus: &Any,
    mut feed: impl FnMut(Vec<Text>) -> spanloom::Result<()> + Send,
) -> PyResult<()> {
    if let Some(mut column) = arrow::Column::open(name, corpus)? {
        let mut all = std::iter::from_fn(|| column.next(corpus.py()).transpose());
        return all.try_for_each(|chunk| {
            let mut texts = chunk?.into_iter().peekable();
            while texts.peek().is_some() {
                let mut size = 0;
                let mut fits = |text: &Text| {
                    let next = size + text.as_ref().len() + size_of::<Text>();
                    std::mem::replace(&mut size, next) < BLOCK
                };
                let block = std::iter::from_fn(|| texts.next_if(&mut fits)).collect();
                detached(corpus.py(), || feed(block))?;
                corpus.py().check_signals()?;
            }
            Ok(())
        });
    }
    let (py, is_path) =
        (corpus.py(), |item: &Any| Ok::<_, PyErr>(!item.is_instance_of::<PyString>() && item.hasattr("__fspath__")?));
    let items = if is_path(corpus)? { PyList::new(py, [corpus])?.into_any() } else { corpus.clone() };
    let items = items.try_iter().ok().filter(|_| !corpus.is_instance_of::<PyString>());
    let (mut block, mut size) = (Vec::new(), 0);
    for (row, item) in
        items.ok_or_else(|| arguments::wrong_type(name, "an iterable of texts, or a pathlib.Path", corpus))?.enumerate()
    {
        let item = item?;
        let path = is_path(&item)?.then(|| item.extract::<PathBuf>()).transpose()?;
        if path.is_none() {
            let text = arguments::text(format_args!("{name}[{row}]"), &item)?;
            size += text.as_ref().len() + size_of::<Text>();
            block.push(text);
        }
        if size >= BLOCK || path.is_some() {
            size = 0;
            detached(py, || feed(std::mem::take(&mut block)))?;
            py.check_signals()?;
        }
        if let Some(path) = path {
            let options = ReadOptions { field: "text".into(), ..ReadOptions::default() };
            let mut records = detached(py, || Records::new(vec![Source::Path(path)], options))?;
            let mut step = || {
                let texts: Vec<Text> =
                    records.block(BLOCK)?.into_iter().map(|record| record.text.unwrap_or_default().into()).collect();
                Ok(!texts.is_empty() && feed(texts).map(|()| true)?)
            };
            while detached(py, &mut step)? {
                py.check_signals()?;
            }
        }
    }
    detached(py, || feed(block))
}
