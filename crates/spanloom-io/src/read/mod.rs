//! From files as people save them to records.

mod array;
mod delimited;
mod fields;
pub(crate) mod json;
mod parquet;
mod records;
mod source;

pub use records::{ReadOptions, Record, Records};
pub use source::{Source, expand};
