//! Models by name, through the cache that Hugging Face's own libraries use.
//!
//! ```text
//! models--owner--name/refs/main                     the commit of a revision
//!                     snapshots/<commit>/<file>     a link to a blob
//!                     blobs/<etag>                  the content
//!                     .no_exist/<commit>/<file>     a file that this commit does not have
//!                     .spanloom-heads/<commit>/<file>   our own: the head of a GGUF file
//! ```
//!
//! Every file appears whole or not at all, so processes can share the cache without locks. Other libraries trust what
//! they find there, so nothing is written until a model's files have all arrived, been verified and loaded.
//!
//! This is our own code, and not a client library's, because of that rule: a client caches file by file, and cannot know
//! when a model is whole. It also lets the command and Python share one downloader that Ctrl-C can stop.

mod encodings;
mod environment;
mod head;
mod http;
mod remote;

use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use self::environment::with_home;
use self::head::Snapshot;
use self::remote::{Remote, store};
use super::formats::tiktoken::Given;
use super::formats::tiktoken::known::Encoding;
use super::{Folder, Source, usual_names};
use crate::config::source::Within;
use crate::{Error, ErrorKind, Result, Tokenizer, bad_input};

/// The longest part of a model's name or of a revision, in bytes.
const MAX_NAME_LEN: usize = 200;
/// The length of a commit's hash, in hexadecimal digits.
const COMMIT_DIGITS: usize = 40;

/// Where models are fetched from and kept.
///
/// [`Tokenizer::from_pretrained`] uses [`Hub::from_env`]. Make a `Hub` yourself to choose a revision, a subfolder, a
/// GGUF file, a token or a cache.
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
    /// It is empty, or ends in a slash.
    subfolder: String,
    gguf_file: Option<String>,
}

/// Whether a name is safe as one part of a path and of a URL.
fn is_plain(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte);
    !name.is_empty() && name.len() <= MAX_NAME_LEN && !name.starts_with('.') && name.bytes().all(allowed)
}

/// Whether a path with slashes cannot lead out of the folder that it is joined to.
fn stays_inside(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains(['\\', ':']))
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

    /// The files of that commit.
    fn snapshot(&self) -> Option<Snapshot> {
        Some(Snapshot::new(&self.folder, self.commit.as_ref()?))
    }

    fn has_any(&self, files: &[String]) -> bool {
        self.snapshot().is_some_and(|snapshot| files.iter().any(|file| snapshot.has(file)))
    }

    /// Runs `load` on the cached files. It gives `None` if they are not enough.
    fn load<T>(&self, load: impl Fn(&mut dyn Source) -> Result<T>) -> Option<Result<T>> {
        let result = load(&mut self.snapshot()?);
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
            subfolder: String::new(),
            gguf_file: None,
        }
    }

    /// A branch, a tag or a commit. The default is `main`.
    pub fn revision(self, revision: impl Into<String>) -> Self {
        Self { revision: revision.into(), ..self }
    }

    /// The folder inside the model that has the tokenizer's files, such as `tokenizer_2`.
    pub fn subfolder(self, subfolder: &str) -> Self {
        let parts = subfolder.split('/').filter(|part| !matches!(*part, "" | "."));
        Self { subfolder: parts.flat_map(|part| [part, "/"]).collect(), ..self }
    }

    /// The GGUF file of the model to take the tokenizer from. Only its head is downloaded.
    pub fn gguf_file(self, name: impl Into<String>) -> Self {
        Self { gguf_file: Some(name.into()), ..self }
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

    /// Loads a file, a folder, one of tiktoken's encodings, or else the model of that name. If the hub cannot be
    /// reached, the cached copy serves.
    pub fn load(&self, model: impl AsRef<Path>) -> Result<Tokenizer> {
        self.load_path(model.as_ref())
    }

    fn load_path(&self, model: &Path) -> Result<Tokenizer> {
        // The hub's "gpt2" is older than tiktoken's, and gives the same ids.
        let encoding = model.to_str().filter(|&name| name != "gpt2").and_then(Encoding::with_name);
        if model.is_dir() || (!model.exists() && encoding.is_none()) {
            return self.with_files(model, |source| self.load_source(source, model));
        }
        self.refuse_parts_of(model)?;
        match encoding {
            Some(encoding) if !model.exists() => self.load_encoding(encoding, Given::default()),
            _ => Tokenizer::from_file(model),
        }
    }

    /// Refuses a subfolder or a GGUF file for something that is a single file itself.
    pub(crate) fn refuse_parts_of(&self, file: &Path) -> Result<()> {
        if self.subfolder.is_empty() && self.gguf_file.is_none() {
            return Ok(());
        }
        Err(bad_input!(
            "{} is a single file; leave out the subfolder and the GGUF file, or pass its folder",
            file.display()
        ))
    }

    /// Loads the tokenizer among the files that [`Hub::with_files`] lends.
    pub(crate) fn load_source(&self, source: &mut dyn Source, model: &Path) -> Result<Tokenizer> {
        let whole = model.join(&self.subfolder);
        let origin = if self.subfolder.is_empty() { model.display() } else { whole.display() };
        match &self.gguf_file {
            Some(name) => Tokenizer::from_gguf(source, name, &origin),
            None => Tokenizer::from_source(source, &origin),
        }
    }

    /// The paths in a model of the files that could be its vocabulary.
    fn vocabulary_paths(&self) -> Vec<String> {
        let in_subfolder = |name: &str| [&self.subfolder, name].concat();
        match &self.gguf_file {
            Some(name) => vec![in_subfolder(name)],
            None => usual_names().map(in_subfolder).collect(),
        }
    }

    /// Lends `load` the files of a folder, or of a model by name. After a fault, it may be called again with the cached
    /// files.
    pub(crate) fn with_files<T>(&self, model: &Path, load: impl Fn(&mut dyn Source) -> Result<T>) -> Result<T> {
        let vocabularies = self.vocabulary_paths();
        if !vocabularies.iter().all(|path| stays_inside(path)) {
            let path = [&self.subfolder, self.gguf_file.as_deref().unwrap_or_default()].concat();
            return Err(bad_input!(
                "{path:?} is not a path inside the model; write it without \"..\" or a leading slash"
            ));
        }
        let load = |source: &mut dyn Source| load(&mut Within { source, folder: &self.subfolder });
        if model.is_dir() {
            return load(&mut Folder(model));
        }
        let name = model_name(model)?;
        if !self.revision.split('/').all(is_plain) {
            return Err(bad_input!("{:?} is not a revision; give a branch, a tag or a commit", self.revision));
        }
        let cached = Cached::find(self, name);
        if self.offline {
            return cached.load(load).unwrap_or_else(|| Err(self.not_cached(name)));
        }

        let pinned_commit = if cached.is_pinned { cached.commit.clone() } else { None };
        let mut remote = Remote::new(self, name, cached.folder.clone(), cached.has_any(&vocabularies), pinned_commit);
        let online = remote.find_commit(&vocabularies).and_then(|()| load(&mut remote));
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
