//! Rows as flat NumPy arrays, which a training loop can map into memory.
//!
//! For `out.npy`, the first column of tokens goes there and each other one to `out.NAME.npy`. `out.row_splits.npy` has
//! the rows' boundaries, and `out.rows.jsonl` the columns that are not one value for each token.

use std::io::{ErrorKind, Seek, Write};
use std::path::{Path, PathBuf};

use spanloom::Result;
use spanloom::internal::bad_input;
use spanloom::internal::files::{AtomicFile, at_path};

use super::json_lines::JsonLines;
use crate::{Cell, Shape};

/// The header has a fixed length, so that it can be written again when the number of items is known.
const HEADER: usize = 128;
const SPLITS: &str = "row_splits.npy";
const OTHERS: &str = "rows.jsonl";
/// Every file that some command writes beside the first array.
pub(super) const COMPANIONS: [&str; 6] = ["ids.npy", "spans.npy", "word_ids.npy", "labels.npy", SPLITS, OTHERS];

struct Array {
    file: AtomicFile,
    /// NumPy's name for the type of a number.
    kind: &'static str,
    has_pairs: bool,
    len: u64,
}

impl Array {
    fn create(path: &Path, kind: &'static str, has_pairs: bool) -> Result<Self> {
        let mut file = AtomicFile::create(path)?;
        if file.is_in_place() {
            return Err(bad_input!("an array's header is written last, so it needs a regular file").in_file(path));
        }
        file.write_all(&[0; HEADER])?;
        Ok(Self { file, kind, has_pairs, len: 0 })
    }

    fn extend<T: Copy, const N: usize>(&mut self, items: &[T], bytes: impl Fn(T) -> [u8; N]) -> Result<u64> {
        self.len += items.len() as u64;
        self.file.write_all(items.iter().map(|&item| bytes(item)).collect::<Vec<_>>().as_flattened())?;
        Ok(self.len)
    }

    fn into_file(mut self) -> Result<AtomicFile> {
        let (kind, len, width) = (self.kind, self.len, if self.has_pairs { " 2" } else { "" });
        let fields = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({len},{width})}}");
        self.file.rewind()?;
        self.file.write_all(b"\x93NUMPY\x01\x00")?;
        self.file.write_all(&(HEADER as u16 - 10).to_le_bytes())?;
        writeln!(self.file, "{fields:0$}", HEADER - 11)?;
        Ok(self.file)
    }
}

pub(super) struct Arrays {
    /// For each column; `None` for those that go to `others`.
    arrays: Vec<Option<Array>>,
    splits: Array,
    others: Option<JsonLines>,
    /// The files of an earlier output of this name that this one does not replace.
    stale: Vec<PathBuf>,
}

impl Arrays {
    pub fn create(path: &Path, columns: &[(&str, Shape)]) -> Result<Self> {
        let is_flat = |shape| matches!(shape, Shape::TokenInts | Shape::TokenSpans);
        let first = columns.iter().position(|column| is_flat(column.1)).ok_or_else(|| {
            bad_input!("{}: these rows have no token ids to put in an array; write .jsonl or .parquet", path.display())
        })?;
        let mut stale = if path.with_extension(SPLITS).exists() { COMPANIONS.to_vec() } else { Vec::new() };
        let mut beside = |ending: &str| {
            stale.retain(|other| *other != ending);
            path.with_extension(ending)
        };
        let mut arrays = Vec::new();
        for (index, &(name, shape)) in columns.iter().enumerate() {
            let mut own = || if index == first { path.into() } else { beside(&format!("{name}.npy")) };
            arrays.push(is_flat(shape).then(|| Array::create(&own(), "<i4", shape == Shape::TokenSpans)).transpose()?);
        }
        let mut splits = Array::create(&beside(SPLITS), "<i8", false)?;
        splits.extend(&[0], u64::to_le_bytes)?;
        let mut names = columns.iter().filter(|column| !is_flat(column.1)).map(|column| column.0).peekable();
        let others = names.peek().is_some().then(|| JsonLines::create(Some(&beside(OTHERS)), names)).transpose()?;
        Ok(Self { arrays, splits, others, stale: stale.iter().map(|ending| path.with_extension(ending)).collect() })
    }

    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        let (mut rest, mut end) = (Vec::new(), 0);
        for (array, cell) in self.arrays.iter_mut().zip(cells) {
            let Some(array) = array else {
                rest.push(cell);
                continue;
            };
            end = match cell {
                Cell::Ids(ids) => array.extend(ids, u32::to_le_bytes)?,
                Cell::Ints(values) => array.extend(values, i32::to_le_bytes)?,
                Cell::Spans(spans) => {
                    array.extend(spans, |span| (u64::from(span.end) << 32 | u64::from(span.start)).to_le_bytes())?
                }
                _ => array.len,
            };
        }
        self.splits.extend(&[end], u64::to_le_bytes)?;
        self.others.as_mut().map_or(Ok(()), |others| others.push(rest))
    }

    /// All files are on the disk before any takes its name, and the first array takes its name last.
    pub fn finish(self) -> Result<()> {
        let arrays = self.arrays.into_iter().flatten().chain([self.splits]);
        let mut files = arrays.map(Array::into_file).collect::<Result<Vec<_>>>()?;
        files.extend(self.others.map(|others| others.into_output().into_file()).transpose()?.flatten());
        files.iter_mut().try_for_each(AtomicFile::sync)?;
        files.into_iter().rev().try_for_each(AtomicFile::finish)?;
        self.stale.iter().try_for_each(|path| match std::fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(at_path(path)(error.into())),
            _ => Ok(()),
        })
    }
}
