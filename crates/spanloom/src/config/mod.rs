//! What the files beside a model's vocabulary say: its special tokens' roles, its inputs and its chat templates.

pub(crate) mod chat_templates;
pub(crate) mod companions;
pub(crate) mod model_types;
pub(crate) mod parse;
pub(crate) mod roles;

use crate::Result;

/// Gives the text of a model's file, or `None` if the model has no such file.
///
/// A name that ends in a slash is a folder's, and gives the names of the files in it, one to a line.
pub(crate) type Fetch<'a> = dyn FnMut(&str) -> Result<Option<String>> + 'a;
