//! The one input layer and the one output layer of the `spanloom` command. Its API is not stable.
#![forbid(unsafe_code)]

mod array;
mod delimited;
mod json;
mod output;
mod records;
mod table;

pub use output::Output;
pub use records::{Format, ReadOptions, Record, Records, Source, expand};
pub use table::{Cell, Table};
