//! Records in Parquet. Only the wanted columns are read, a few megabytes at a time.

use std::cell::Cell;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Once;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::RowGroupMetaData;
use spanloom::files::{Input, MAX_LINE, check_expansion};
use spanloom::{Error, Result, bad_input};

use super::fields::{Fields, find_field};
use super::json;
use super::records::Place;
use crate::{ReadOptions, Value};

/// The mark of the format, and the first byte of the header that always follows it.
pub(super) const MAGIC: &[u8] = b"PAR1\x15";
/// About how many bytes are decoded at a time.
const BATCH: i64 = 2 << 20;

/// The file, if it is Parquet and can be read from its end.
pub(super) fn open(path: &Path) -> Option<File> {
    let (mut file, mut start) = (path.is_file().then(|| File::open(path))?.ok()?, [0; MAGIC.len()]);
    (file.read_exact(&mut start).is_ok() && start == MAGIC).then_some(file)
}

/// Copies a stream into a temporary file, since Parquet has its index at the end.
pub(super) fn spool(mut input: Input) -> Result<File> {
    let copied = tempfile::tempfile().and_then(|mut file| io::copy(&mut input.reader, &mut file).map(|_| file));
    copied.map_err(|error| Error::from(error).at(&input.name))
}

/// Runs the Parquet library, which panics on some kinds of damage.
fn guarded<T, E: Display>(name: &str, read: impl FnOnce() -> Result<T, E>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_GUARDED.get() {
                report(info);
            }
        }));
    });
    IS_GUARDED.set(true);
    let result = panic::catch_unwind(AssertUnwindSafe(|| read().map_err(|error| error.to_string())));
    IS_GUARDED.set(false);
    result.unwrap_or_else(|_| Err("its parts do not agree".into())).map_err(|cause| {
        bad_input!("{name}: this is not a whole Parquet file ({cause}); copy it again, or name its --format")
    })
}

pub(super) struct Parquet {
    name: String,
    options: ReadOptions,
    batches: ParquetRecordBatchReader,
    /// In a batch: the text's column, and then each extra field's.
    columns: Vec<usize>,
    /// What is left of the latest batch, by column.
    rest: Vec<Box<dyn Iterator<Item = Value> + Send>>,
    row: usize,
}

impl Parquet {
    pub fn new(file: File, name: String, options: ReadOptions) -> Result<Self> {
        let builder = guarded(&name, || ParquetRecordBatchReaderBuilder::try_new(file))?;
        let names: Vec<_> = builder.schema().fields().iter().map(|field| field.name()).collect();
        let wanted = [&options.field].into_iter().chain(&options.extra).map(|field| find_field(&names, field));
        let wanted = wanted.collect::<Result<Vec<_>>>().map_err(|error| error.at(&name))?;
        let mut roots = wanted.clone();
        roots.sort_unstable();
        roots.dedup();
        let columns = wanted.iter().map(|root| roots.partition_point(|other| other < root)).collect();
        let row_size = |group: &RowGroupMetaData| {
            let texts = group.columns().iter().filter_map(|column| column.unencoded_byte_array_data_bytes());
            texts.fold(0, i64::saturating_add).max(group.total_byte_size()) / group.num_rows().max(1)
        };
        let widest = builder.metadata().row_groups().iter().map(row_size).fold(1, i64::max);
        for column in builder.metadata().row_groups().iter().flat_map(|group| group.columns()) {
            check_expansion(column.compressed_size() as u64, column.uncompressed_size() as u64)
                .map_err(|error| Error::from(error).at(&name))?;
        }
        if widest > MAX_LINE as i64 {
            return Err(bad_input!("{name}: its rows are longer than the limit of {MAX_LINE} bytes; split them"));
        }
        let mask = ProjectionMask::roots(builder.parquet_schema(), roots);
        let builder = builder.with_projection(mask).with_batch_size((BATCH / widest).clamp(1, 1024) as usize);
        Ok(Self { batches: guarded(&name, || builder.build())?, name, options, columns, rest: Vec::new(), row: 0 })
    }

    /// The next row and its fields. The outer error ends the file; the inner one is only that row's.
    pub fn read(&mut self) -> Result<Option<(Place, Result<Fields>)>> {
        loop {
            let mut values = self.rest.iter_mut().filter_map(Iterator::next);
            if let Some(text) = values.next() {
                self.row += 1;
                let extra = values.collect();
                return Ok(Some((Place::Row(self.row), self.text(&text).map(|text| (text, extra)))));
            }
            let Some(batch) = guarded(&self.name, || self.batches.next().transpose())? else { return Ok(None) };
            self.rest = self.columns.iter().map(|&column| Box::new(Value::rows(batch.column(column))) as _).collect();
        }
    }

    fn text(&self, value: &Value) -> Result<Option<String>> {
        if let Value::Arrow { array, row, .. } = value
            && let Some(bytes) = bytes_at(array, *row)
        {
            let not_text = |_| {
                bad_input!(
                    "the field {:?} holds bytes that are not UTF-8; name another with --field",
                    self.options.field
                )
            };
            return Ok(Some(str::from_utf8(bytes).map_err(not_text)?.into()));
        }
        json::text(&value.json()?, &self.options)
    }
}

/// Old writers do not say that their bytes are text.
fn bytes_at(array: &ArrayRef, row: usize) -> Option<&[u8]> {
    Some(match array.data_type() {
        _ if array.is_null(row) => return None,
        DataType::Utf8 => array.as_string::<i32>().value(row).as_bytes(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(row).as_bytes(),
        DataType::Utf8View => array.as_string_view().value(row).as_bytes(),
        DataType::Binary => array.as_binary::<i32>().value(row),
        DataType::LargeBinary => array.as_binary::<i64>().value(row),
        DataType::BinaryView => array.as_binary_view().value(row),
        _ => return None,
    })
}
