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
//!
//! This is our own code, and not a client library's, because of that rule: a client caches file by file, and cannot know
//! when a model is whole. It also lets the command and Python share one downloader that Ctrl-C can stop.

mod environment;
mod http;
mod remote;

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use self::environment::with_home;
use self::remote::{Remote, store};
use super::{Fetch, MAIN_FILE, in_folder};
use crate::{Error, ErrorKind, Result, Tokenizer, bad_input};

/// The longest part of a model's name or of a revision, in bytes.
const MAX_NAME_LEN: usize = 200;
/// The length of a commit's hash, in hexadecimal digits.
const COMMIT_DIGITS: usize = 40;

/// Where models are fetched from and kept.
///
/// [`Tokenizer::from_pretrained`] uses [`Hub::from_env`]. Make a `Hub` yourself to choose a revision, a token or a cache.
///
/// ```
/// use spanloom::Hub;
///
/// let hub = Hub::from_env().revision("main");
/// let downloaded = hub.load("openai-community/gpt2")?;
///
/// // Now that it is in the cache, it loads without the network.
/// let cached = hub.offline(true).load("openai-community/gpt2")?;
/// assert_eq!(cached.vocab_size(), downloaded.vocab_size());
/// # Ok::<(), spanloom::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Hub {
    /// The hub's URL, without a final slash.
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    revision: String,
    offline: bool,
}

/// Whether a name is safe as one part of a path and of a URL.
fn is_plain(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte);
    !name.is_empty() && name.len() <= MAX_NAME_LEN && !name.starts_with('.') && name.bytes().all(allowed)
}

fn failure(kind: io::ErrorKind, message: String) -> Error {
    Error::new(ErrorKind::Io(kind), message)
}

/// The name of a model, which is `name` or `owner/name`. Anything else was meant as a path, and does not exist.
fn model_name(model: &Path) -> Result<&str> {
    if let Some(name) = model.to_str()
        && name.split('/').count() <= 2
        && name.split('/').all(is_plain)
        && !name.ends_with(".json")
    {
        return Ok(name);
    }
    let message =
        format!("{}: no such file or folder, and not a model name like \"openai-community/gpt2\"", model.display());
    Err(failure(io::ErrorKind::NotFound, message))
}

/// Whether a load failed for want of a file, so that another copy might do better. A damaged file is not such a case.
fn lacked_a_file<T>(result: &Result<T>) -> bool {
    result.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Io(_)))
}

/// What the cache knows about one revision of one model.
struct Cached {
    /// The model's folder, which need not exist.
    folder: PathBuf,
    /// The file that holds the revision's commit.
    reference: PathBuf,
    /// The commit that the revision had when it was last loaded.
    commit: Option<String>,
    /// Whether the revision is itself a commit, and so cannot have moved.
    is_pinned: bool,
}

impl Cached {
    fn find(hub: &Hub, name: &str) -> Self {
        let folder = hub.cache.join(format!("models--{}", name.replace('/', "--")));
        let reference = folder.join("refs").join(&hub.revision);
        let is_pinned =
            hub.revision.len() == COMMIT_DIGITS && hub.revision.bytes().all(|byte| byte.is_ascii_hexdigit());
        let commit = if is_pinned { Some(hub.revision.clone()) } else { fs::read_to_string(&reference).ok() };
        let commit = commit.map(|commit| commit.trim().to_owned()).filter(|commit| is_plain(commit));
        Self { folder, reference, commit, is_pinned }
    }

    /// The folder with the files of that commit.
    fn snapshot(&self) -> Option<PathBuf> {
        Some(self.folder.join("snapshots").join(self.commit.as_ref()?))
    }

    fn has_vocabulary(&self) -> bool {
        let Some(snapshot) = self.snapshot() else { return false };
        [MAIN_FILE, "vocab.txt", "vocab.json"].iter().any(|file| snapshot.join(file).is_file())
    }

    /// Runs `load` on the cached files. It gives `None` if they are not enough.
    fn load<T>(&self, load: impl Fn(&mut Fetch) -> Result<T>) -> Option<Result<T>> {
        let snapshot = self.snapshot()?;
        let result = load(&mut in_folder(&snapshot));
        if lacked_a_file(&result) { None } else { Some(result) }
    }
}

impl Hub {
    /// Follows `HF_ENDPOINT`, `HF_HOME`, `HF_HUB_CACHE`, `HF_TOKEN` or the saved login, and `HF_HUB_OFFLINE`.
    /// Downloads also follow the usual variables for proxies and certificates.
    pub fn from_env() -> Self {
        Self {
            endpoint: environment::endpoint(),
            cache: environment::cache(),
            token: environment::token(),
            revision: "main".into(),
            offline: environment::is_offline(),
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
        self.load_path(model.as_ref())
    }

    fn load_path(&self, model: &Path) -> Result<Tokenizer> {
        if model.exists() {
            return Tokenizer::from_file(model);
        }
        self.with_files(model, |fetch| Tokenizer::from_files(fetch, &model.display()))
    }

    /// Lends `load` the files of a model by name. After a fault, it may be called again with the cached files.
    pub(crate) fn with_files<T>(&self, model: &Path, load: impl Fn(&mut Fetch) -> Result<T>) -> Result<T> {
        let name = model_name(model)?;
        if !self.revision.split('/').all(is_plain) {
            return Err(bad_input!("{:?} is not a revision; give a branch, a tag or a commit", self.revision));
        }
        let cached = Cached::find(self, name);
        if self.offline {
            return cached.load(load).unwrap_or_else(|| Err(self.not_cached(name)));
        }

        let pinned_commit = if cached.is_pinned { cached.commit.clone() } else { None };
        let mut remote = Remote::new(self, name, cached.folder.clone(), cached.has_vocabulary(), pinned_commit);
        let online = remote.find_commit().and_then(|()| load(&mut |file| remote.fetch(file)));
        if lacked_a_file(&online) && cached.commit.as_ref().is_some_and(|commit| remote.can_fall_back_on(commit)) {
            return cached.load(load).unwrap_or(online);
        }

        let loaded = online?;
        remote.fill_cache()?;
        if let Some(commit) = remote.commit()
            && cached.commit.as_deref() != Some(commit)
        {
            // A failure is ignored, since a cache that is shared read-only has served all the same.
            let _ = store(&cached.reference, commit.as_bytes());
        }
        Ok(loaded)
    }

    fn not_cached(&self, name: &str) -> Error {
        let cache = self.cache.display();
        let message = format!("{name} is not in the cache at {cache}, and offline mode is on; load it once online");
        failure(io::ErrorKind::NotFound, message)
    }
}

impl fmt::Debug for Hub {
    /// Leaves the token out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").field("endpoint", &self.endpoint).field("cache", &self.cache).finish_non_exhaustive()
    }
}
