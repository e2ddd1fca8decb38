//! The hub's settings in the environment, read as Hugging Face's own libraries read them, older names included.

use std::path::PathBuf;
use std::{env, fs};

use regex::{Captures, Regex};

/// The hub's URL, without a final slash.
pub(super) fn endpoint() -> String {
    let endpoint = variable("HF_ENDPOINT");
    endpoint.as_deref().unwrap_or("https://huggingface.co").trim_end_matches('/').to_owned()
}

/// The folder that holds the models.
pub(super) fn cache() -> PathBuf {
    let named = folder_variable("HF_HUB_CACHE").or_else(|| folder_variable("HUGGINGFACE_HUB_CACHE"));
    named.unwrap_or_else(|| hf_home().join("hub"))
}

/// The access token from a variable, or else the one that a login saved.
pub(super) fn token() -> Option<String> {
    if is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN") {
        return None;
    }
    let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved_token)?;
    let token = token.trim();
    (!token.is_empty()).then(|| token.to_owned())
}

pub(super) fn is_offline() -> bool {
    let deciding = if variable("HF_HUB_OFFLINE").is_some() { "HF_HUB_OFFLINE" } else { "TRANSFORMERS_OFFLINE" };
    is_on(deciding)
}

/// Replaces a leading `~` with the user's home folder.
pub(super) fn with_home(path: PathBuf) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path,
    }
}

fn saved_token() -> Option<String> {
    let path = folder_variable("HF_TOKEN_PATH").unwrap_or_else(|| hf_home().join("token"));
    fs::read_to_string(path).ok()
}

/// The folder of all Hugging Face's libraries, which is usually `~/.cache/huggingface`.
fn hf_home() -> PathBuf {
    if let Some(home) = folder_variable("HF_HOME") {
        return home;
    }
    let caches =
        folder_variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
    caches.join("huggingface")
}

/// The value of a variable. A blank one counts as not set.
pub(super) fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// A variable that holds a path, with `~`, `$NAME` and `${NAME}` expanded. A name that is not set stays as it is.
fn folder_variable(name: &str) -> Option<PathBuf> {
    let setting = variable(name)?;
    let reference = Regex::new(r"\$([0-9A-Z_a-z]+)|\$\{([^}]+)\}").expect("valid");
    let expanded = reference.replace_all(&setting, |found: &Captures| {
        let (whole, [name]) = found.extract();
        env::var(name).unwrap_or_else(|_| whole.to_owned())
    });
    Some(with_home(expanded.into_owned().into()))
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "true", "yes"].contains(&value.to_lowercase().as_str()))
}
