//! The arguments that say how to download a model. They are named as in transformers.

use std::path::PathBuf;

use pyo3::prelude::*;
use spanloom::Hub;

/// The argument `token`.
#[derive(FromPyObject)]
pub(crate) enum AccessToken {
    #[pyo3(annotation = "str")]
    Given(String),
    /// Whether to send the token that the user has saved.
    #[pyo3(annotation = "bool")]
    Saved(bool),
}

/// The hub that the environment describes, changed by each argument that was given.
pub(crate) fn from_arguments(
    revision: Option<String>,
    token: Option<AccessToken>,
    cache_dir: Option<PathBuf>,
    local_files_only: bool,
) -> Hub {
    let mut hub = Hub::from_env();
    if let Some(revision) = revision {
        hub = hub.revision(revision);
    }
    match token {
        Some(AccessToken::Given(token)) => hub = hub.token(token),
        // An empty token stands for none, and keeps the saved one from being sent.
        Some(AccessToken::Saved(false)) => hub = hub.token(String::new()),
        Some(AccessToken::Saved(true)) | None => {}
    }
    if let Some(cache_dir) = cache_dir {
        hub = hub.cache_dir(cache_dir);
    }
    if local_files_only {
        hub = hub.offline(true);
    }
    hub
}
