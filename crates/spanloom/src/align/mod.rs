//! From spans to a model and back.

mod answers;
mod boundaries;
mod chunks;
mod entities;
mod groups;
mod labels;
mod map;
mod windows;

pub use answers::{Answer, AnswerOptions};
pub use chunks::Chunk;
pub use entities::Predictions;
pub(crate) use entities::parse_tag;
pub use groups::align;
pub use labels::{Entity, IGNORED, LabelOptions, Labels, Overlaps, Scheme, Subwords};
pub use map::SpanMap;
pub use windows::Budget;
