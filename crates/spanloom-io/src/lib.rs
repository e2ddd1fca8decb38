//! The one input layer and the one output layer of the `spanloom` command. Its API is not stable.
#![forbid(unsafe_code)]

mod format;
mod read;
mod value;
mod write;

pub use format::Format;
pub use read::{ReadOptions, Record, Records, Source, expand};
pub use value::Value;
pub use write::{Cell, Output, Shape, Table};
