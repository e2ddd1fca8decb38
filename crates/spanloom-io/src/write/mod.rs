//! From rows to files that appear only when they are whole.

mod builders;
mod json_lines;
mod json_types;
mod kept;
mod names;
mod npy;
mod parquet;
mod row;
mod table;

pub(crate) use names::files_of_table;
use names::is_binary_table;
pub use names::open_output;
pub use row::{Cell, Shape};
pub use table::Table;
