//! Models by name, through the cache that Hugging Face's own libraries use.
//!
//! ```text
//! models--owner--name/refs/main                     the commit of a revision
//!                     snapshots/<commit>/<file>     a link to a blob
//!                     blobs/<etag>                  the content
//!                     .no_exist/<commit>/<file>     a file that this commit does not have
//! ```
//!
//! Every file appears whole or not at all, so processes can share the cache without locks. Other libraries trust what
//! they find there, so nothing is written until a model's files have all arrived, been verified and loaded.

pub(crate) mod http;
pub(crate) mod remote;

use std::path::{Path, PathBuf};
use std::{env, fmt, fs, io};

use regex::{Captures, Regex};

use super::hub::remote::{Remote, store};
use super::{Fetch, MAIN_FILE, in_folder};
use crate::{Error, ErrorKind, Result, Tokenizer};

/// Where models are fetched from and kept.
#[derive(Clone)]
#[must_use]
pub struct Hub {
    pub(super) endpoint: String,
    cache: PathBuf,
    pub(super) token: Option<String>,
    pub(super) revision: String,
    offline: bool,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn folder_variable(name: &str) -> Option<PathBuf> {
    let setting = variable(name)?;
    let reference = Regex::new(r"\$([0-9A-Z_a-z]+)|\$\{([^}]+)\}").expect("valid");
    let value = |found: &Captures| env::var(found.extract::<1>().1[0]).unwrap_or_else(|_| found[0].into());
    Some(with_home(reference.replace_all(&setting, value).into_owned().into()))
}

fn with_home(path: PathBuf) -> PathBuf {
    path.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(path)
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "true", "yes"].contains(&value.to_lowercase().as_str()))
}

/// Safe as one part of a path and of a URL.
pub(super) fn is_plain(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte);
    !name.is_empty() && name.len() <= 200 && !name.starts_with('.') && name.bytes().all(allowed)
}

pub(super) fn failure(kind: io::ErrorKind, message: String) -> Error {
    Error::new(ErrorKind::Io(kind), message)
}

impl Hub {
    /// Follows `HF_ENDPOINT`, `HF_HOME`, `HF_HUB_CACHE`, `HF_TOKEN` or the saved login, and `HF_HUB_OFFLINE`.
    /// Downloads also follow the usual variables for proxies and certificates.
    pub fn from_env() -> Self {
        let caches =
            || folder_variable("XDG_CACHE_HOME").unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache"));
        let home = folder_variable("HF_HOME").unwrap_or_else(|| caches().join("huggingface"));
        let saved = || fs::read_to_string(folder_variable("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"))).ok();
        let token = variable("HF_TOKEN").or_else(|| variable("HUGGING_FACE_HUB_TOKEN")).or_else(saved);
        Self {
            endpoint: variable("HF_ENDPOINT")
                .as_deref()
                .unwrap_or("https://huggingface.co")
                .trim_end_matches('/')
                .into(),
            cache: folder_variable("HF_HUB_CACHE")
                .or(folder_variable("HUGGINGFACE_HUB_CACHE"))
                .unwrap_or_else(|| home.join("hub")),
            token: token
                .map(|token| token.trim().to_owned())
                .filter(|token| !token.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            revision: "main".into(),
            offline: is_on(if variable("HF_HUB_OFFLINE").is_some() {
                "HF_HUB_OFFLINE"
            } else {
                "TRANSFORMERS_OFFLINE"
            }),
        }
    }

    /// A branch, a tag or a commit. The default is `main`.
    pub fn revision(self, revision: impl Into<String>) -> Self {
        Self { revision: revision.into(), ..self }
    }

    /// The access token for private and gated models. With an empty one, none is sent.
    pub fn token(self, token: impl Into<String>) -> Self {
        Self { token: Some(token.into()).filter(|token| !token.is_empty()), ..self }
    }

    /// The folder that holds the models.
    pub fn cache_dir(self, cache: impl Into<PathBuf>) -> Self {
        Self { cache: with_home(cache.into()), ..self }
    }

    /// Whether to use the cache alone.
    pub fn offline(self, offline: bool) -> Self {
        Self { offline, ..self }
    }

    /// Loads a file, a folder, or else the model of that name. If the hub cannot be reached, the cached copy serves.
    pub fn load(&self, model: impl AsRef<Path>) -> Result<Tokenizer> {
        let model = model.as_ref();
        if model.exists() {
            return Tokenizer::from_file(model);
        }
        self.with_files(model, |fetch| Tokenizer::from_files(fetch, &model.display()))
    }

    /// Lends `load` the files of a model by name.
    pub(crate) fn with_files<T>(&self, model: &Path, load: impl Fn(&mut Fetch) -> Result<T>) -> Result<T> {
        let is_name =
            |name: &&str| name.split('/').count() <= 2 && name.split('/').all(is_plain) && !name.ends_with(".json");
        let name = model.to_str().filter(is_name).ok_or_else(|| {
            let message = format!(
                "{}: no such file or folder, and not a model name like \"openai-community/gpt2\"",
                model.display()
            );
            failure(io::ErrorKind::NotFound, message)
        })?;
        if !self.revision.split('/').all(is_plain) {
            return Err(crate::bad_input!("{:?} is not a revision; give a branch, a tag or a commit", self.revision));
        }
        let folder = self.cache.join(format!("models--{}", name.replace('/', "--")));
        let (reference, snapshots) = (folder.join("refs").join(&self.revision), folder.join("snapshots"));
        let is_pinned = self.revision.len() == 40 && self.revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let known = if is_pinned { Some(self.revision.clone()) } else { fs::read_to_string(&reference).ok() };
        let known = known.map(|commit| commit.trim().to_owned()).filter(|commit| is_plain(commit));
        let from_cache = || known.as_ref().map(|commit| load(&mut in_folder(&snapshots.join(commit))));
        let is_incomplete =
            |result: &Result<T>| matches!(result, Err(error) if matches!(error.kind(), ErrorKind::Io(_)));
        if self.offline {
            let message = format!(
                "{name} is not in the cache at {}, and offline mode is on; load it once online",
                self.cache.display()
            );
            return from_cache()
                .filter(|result| !is_incomplete(result))
                .unwrap_or_else(|| Err(failure(io::ErrorKind::NotFound, message)));
        }
        let has = |file: &str| known.as_ref().is_some_and(|commit| snapshots.join(commit).join(file).is_file());
        let is_cached = [MAIN_FILE, "vocab.txt", "vocab.json"].into_iter().any(has);
        let mut remote = Remote::new(self, name, folder, is_cached, known.clone().filter(|_| is_pinned));
        let online = remote.find_commit().and_then(|()| load(&mut |file| remote.fetch(file)));
        if is_incomplete(&online) && known.as_ref().is_some_and(|commit| remote.can_fall_back_on(commit)) {
            return from_cache().filter(|result| !is_incomplete(result)).unwrap_or(online);
        }
        let loaded = online?;
        remote.fill_cache()?;
        if let Some(commit) = remote.commit().filter(|&commit| Some(commit) != known.as_deref()) {
            // A cache that is shared read-only has served all the same.
            let _ = store(&reference, commit.as_bytes());
        }
        Ok(loaded)
    }
}

impl fmt::Debug for Hub {
    /// Leaves the token out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").field("endpoint", &self.endpoint).field("cache", &self.cache).finish_non_exhaustive()
    }
}
