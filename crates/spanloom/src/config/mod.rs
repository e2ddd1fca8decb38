//! What the files beside a model's vocabulary say: its special tokens' roles, its inputs and its chat templates.

pub(crate) mod chat_templates;
pub(crate) mod companions;
pub(crate) mod model_types;
pub(crate) mod parse;
pub(crate) mod roles;
pub(crate) mod source;

pub(crate) use source::Source;
