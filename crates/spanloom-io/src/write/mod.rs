//! From rows to files that appear only when they are whole.

mod builders;
mod json_lines;
mod kept;
mod npy;
mod output;
mod parquet;
mod table;

pub use output::Output;
pub use table::{Cell, Shape, Table};
