//! Rows as Parquet. A thread of its own packs and writes them while the next are made.
//!
//! A Parquet file has one type for each column. If a kept column needs a wider one than its first rows did, what is
//! written so far is written again.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema, SchemaRef};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Encoding};
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use spanloom::internal::bad_input;
use spanloom::internal::files::AtomicFile;
use spanloom::{Error, Result};

use super::builders::Builder;
use crate::{Cell, Shape, Value};

/// About how many bytes of rows are handed over at a time.
const BATCH: usize = 2 << 20;
/// The packed size of a row group, which is held in memory until it is complete.
const ROW_GROUP: usize = 8 << 20;

/// A failure of the disk stays what it is. Any other means that Parquet cannot hold the rows.
fn failed(error: impl Into<ParquetError>) -> Error {
    match error.into() {
        ParquetError::External(cause) if cause.is::<io::Error>() => {
            let cause: Box<io::Error> = cause.downcast().expect("its type was just checked");
            Error::from(*cause)
        }
        error => bad_input!("the rows cannot be written as Parquet ({error}); write JSON Lines, or --keep less"),
    }
}

/// The thread that writes batches of one schema.
struct Sink {
    schema: SchemaRef,
    /// `None` once it has been closed.
    running: Option<Running>,
}

struct Running {
    sender: SyncSender<RecordBatch>,
    thread: JoinHandle<Result<AtomicFile>>,
}

impl Sink {
    fn start(file: AtomicFile, schema: SchemaRef, builders: &[Builder]) -> Result<Self> {
        let mut properties =
            WriterProperties::builder().set_compression(Compression::SNAPPY).set_max_row_group_bytes(Some(ROW_GROUP));
        let layout = ArrowSchemaConverter::new().convert(&schema).map_err(failed)?;
        for (leaf, column) in layout.columns().iter().enumerate() {
            // Spans and word ids rise in small steps, and nobody filters rows by a least or greatest token.
            if let Builder::Numbers(_) = builders[layout.get_column_root_idx(leaf)] {
                properties = properties
                    .set_column_dictionary_enabled(column.path().clone(), false)
                    .set_column_encoding(column.path().clone(), Encoding::DELTA_BINARY_PACKED)
                    .set_column_statistics_enabled(column.path().clone(), EnabledStatistics::None);
            }
        }
        let mut writer = ArrowWriter::try_new(file, schema.clone(), Some(properties.build())).map_err(failed)?;
        let (sender, batches) = sync_channel(2);
        let thread = thread::Builder::new().spawn(move || {
            for batch in batches {
                writer.write(&batch).map_err(failed)?;
            }
            writer.into_inner().map_err(failed)
        })?;
        Ok(Self { schema, running: Some(Running { sender, thread }) })
    }

    fn write(&mut self, arrays: Vec<ArrayRef>) -> Result<()> {
        let batch = RecordBatch::try_new(self.schema.clone(), arrays).map_err(failed)?;
        match &self.running {
            Some(Running { sender, .. }) if sender.send(batch).is_ok() => Ok(()),
            // The thread ends early only with an error.
            _ => self.close().map(drop),
        }
    }

    /// Waits until all batches are written, and gives the file back.
    fn close(&mut self) -> Result<AtomicFile> {
        let Running { sender, thread } =
            self.running.take().ok_or_else(|| bad_input!("the Parquet file has failed already"))?;
        drop(sender);
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Drop for Sink {
    /// Waits for the thread, so that an unfinished file is gone before the process is.
    fn drop(&mut self) {
        let _ = self.close();
    }
}

pub(super) struct Parquet {
    path: PathBuf,
    names: Vec<String>,
    builders: Vec<Builder>,
    /// The bytes in the builders.
    size: usize,
    /// The file waits here until the first batch tells the schema. It is made at once, so that a wrong path fails
    /// before the work.
    file: Option<AtomicFile>,
    sink: Option<Sink>,
}

impl Parquet {
    pub fn create(path: &Path, columns: &[(&str, Shape)]) -> Result<Self> {
        let (names, builders) = columns.iter().map(|&(name, shape)| (name.to_owned(), Builder::new(shape))).unzip();
        Ok(Self { path: path.into(), names, builders, size: 0, file: Some(AtomicFile::create(path)?), sink: None })
    }

    pub fn push<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) -> Result<()> {
        if self.size >= BATCH {
            self.sink = Some(self.flush()?);
        }
        for (builder, cell) in self.builders.iter_mut().zip(cells) {
            self.size += builder.push(cell);
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?.close()?.finish()
    }

    fn schema(&self, arrays: &[ArrayRef]) -> SchemaRef {
        let field = |(name, array): (_, &ArrayRef)| Field::new(name, array.data_type().clone(), true);
        Arc::new(Schema::new(self.names.iter().zip(arrays).map(field).collect::<Vec<_>>()))
    }

    /// Hands the rows in the builders to the sink, and gives the sink that now has them.
    fn flush(&mut self) -> Result<Sink> {
        let mut arrays = Vec::new();
        for (builder, name) in self.builders.iter_mut().zip(&self.names) {
            arrays.push(builder.take().map_err(|error| error.at(format_args!("the column {name:?}")))?);
        }
        self.size = 0;
        let sink = self.sink.take();
        self.append(sink, arrays)
    }

    /// Adds rows. If their types are not the sink's, a new sink first takes over its rows.
    fn append(&mut self, sink: Option<Sink>, mut arrays: Vec<ArrayRef>) -> Result<Sink> {
        let schema = self.schema(&arrays);
        let mut sink = match sink {
            Some(sink) if sink.schema == schema => sink,
            Some(mut old) => {
                let rows = ParquetRecordBatchReaderBuilder::try_new(old.close()?.abandon()?).map_err(failed)?;
                let mut new = None;
                for batch in rows.with_batch_size(256).build().map_err(failed)? {
                    let earlier = self.widen(batch.map_err(failed)?.columns())?;
                    new = Some(self.append(new, earlier)?);
                }
                // The earlier rows may have widened the types further.
                arrays = self.widen(&arrays)?;
                return self.append(new, arrays);
            }
            None => {
                let file = self.file.take().map_or_else(|| AtomicFile::create(&self.path), Ok)?;
                Sink::start(file, schema, &self.builders)?
            }
        };
        sink.write(arrays)?;
        Ok(sink)
    }

    /// Converts the kept columns to types that hold all the values seen so far.
    fn widen(&mut self, arrays: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let widen = |(builder, array): (&mut Builder, &ArrayRef)| match builder {
            Builder::Kept(kept) => kept.convert(&Value::rows(array).collect::<Vec<_>>()),
            _ => Ok(array.clone()),
        };
        self.builders.iter_mut().zip(arrays).map(widen).collect()
    }
}
