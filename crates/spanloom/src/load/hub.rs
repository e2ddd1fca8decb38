//! Models by name, through the cache that Hugging Face's own libraries use.
//!
//! ```text
//! models--owner--name/refs/main                     the commit of a revision
//!                     snapshots/<commit>/<file>     a link to a blob
//!                     blobs/<etag>                  the content
//!                     .no_exist/<commit>/<file>     a file that this commit does not have
//! ```
//!
//! Every file appears whole or not at all, so processes can share the cache without locks.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fmt, fs, io};

use regex::{Captures, Regex};

use super::http::{Client, Reply};
use super::{Fetch, MAIN_FILE, in_folder};
use crate::files::{self, at_path};
use crate::{Error, ErrorKind, Result, Tokenizer};

/// Where models are fetched from and kept.
#[derive(Clone)]
#[must_use]
pub struct Hub {
    endpoint: String,
    cache: PathBuf,
    token: Option<String>,
    revision: String,
    offline: bool,
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn folder_variable(name: &str) -> Option<PathBuf> {
    static REFERENCE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$([0-9A-Z_a-z]+)|\$\{([^}]+)\}").expect("valid"));
    let value = |found: &Captures| env::var(found.extract::<1>().1[0]).unwrap_or_else(|_| found[0].into());
    Some(with_home(REFERENCE.replace_all(&variable(name)?, value).into_owned().into()))
}

fn with_home(path: PathBuf) -> PathBuf {
    path.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest))).unwrap_or(path)
}

fn is_on(name: &str) -> bool {
    variable(name).is_some_and(|value| ["1", "on", "true", "yes"].contains(&value.to_lowercase().as_str()))
}

/// Safe as one part of a path and of a URL.
fn is_plain(name: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-+".contains(&byte);
    !name.is_empty() && name.len() <= 200 && !name.starts_with('.') && name.bytes().all(allowed)
}

fn failure(kind: io::ErrorKind, message: String) -> Error {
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
        let mut remote =
            Remote { hub: self, name, folder, is_cached, client: None, commit: known.clone().filter(|_| is_pinned) };
        let online = remote.find_commit().and_then(|()| load(&mut |file| remote.fetch(file)));
        if is_incomplete(&online) {
            return from_cache().filter(|result| !is_incomplete(result)).unwrap_or(online);
        }
        if let Some(commit) = remote.commit.filter(|commit| Some(commit) != known.as_ref()) {
            // A cache that is shared read-only has served all the same.
            let _ = store(&reference, commit.as_bytes());
        }
        online
    }
}

impl fmt::Debug for Hub {
    /// Leaves the token out.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hub").field("endpoint", &self.endpoint).field("cache", &self.cache).finish_non_exhaustive()
    }
}

fn store(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let written = fs::create_dir_all(folder)
        .map_err(|error| at_path(folder)(error.into()))
        .and_then(|()| files::write(path, content));
    written.map_err(|error| error.at("the cache cannot be written, so set HF_HOME to a folder that can"))
}

/// One model on the hub.
struct Remote<'a> {
    hub: &'a Hub,
    name: &'a str,
    folder: PathBuf,
    /// Whether there is a copy to fall back on, so that a fault is not worth waiting out.
    is_cached: bool,
    client: Option<Client>,
    commit: Option<String>,
}

impl Remote<'_> {
    /// Returns a reply of 200, or of 404 for a model that is there but lacks the file.
    fn ask(&mut self, file: &str, request: fn(&Client, &str) -> io::Result<Reply>) -> Result<Reply> {
        let (Hub { endpoint, revision, token, .. }, name) = (self.hub, self.name);
        let url = format!(
            "{endpoint}/{name}/resolve/{}/{file}",
            self.commit.as_ref().unwrap_or(revision).replace('/', "%2F")
        );
        let reply = request(self.client.get_or_insert_with(|| Client::new(token.clone())), &url).map_err(|error| {
            let advice = "check the network, HTTPS_PROXY and SSL_CERT_FILE, or pass a folder that holds the model";
            failure(io::ErrorKind::Other, format!("{name}: could not download {url} ({error}); {advice}"))
        })?;
        let login =
            if token.is_some() { "check that your token may read it" } else { "set HF_TOKEN to an access token" };
        let (kind, why) = match (reply.status, reply.header("x-error-code")) {
            (200, _) | (404, None | Some("EntryNotFound")) => return Ok(reply),
            (_, Some("RevisionNotFound")) => {
                (io::ErrorKind::NotFound, format!("it has no revision {revision:?}; check the spelling"))
            }
            (_, Some("GatedRepo")) => (
                io::ErrorKind::PermissionDenied,
                format!("it is gated; accept its terms at {endpoint}/{name}, and {login}"),
            ),
            (401 | 403 | 404, _) => (
                io::ErrorKind::NotFound,
                format!(
                    "it is no local file or folder, and {endpoint} did not find or allow it; check the name, and if it is private or gated, {login}"
                ),
            ),
            (429, _) => (io::ErrorKind::Other, format!("{endpoint} is limiting requests; wait a little, or {login}")),
            _ => (io::ErrorKind::Other, format!("{endpoint} failed to send {file}; try again later")),
        };
        Err(failure(kind, format!("{name}: {why} (HTTP {})", reply.status)))
    }

    /// Pins the revision, so that all files are from one commit. A mirror may name it only for a file that exists.
    fn find_commit(&mut self) -> Result<()> {
        let mut is_there = self.commit.is_some();
        for file in [MAIN_FILE, "vocab.txt", "vocab.json", "config.json"] {
            if self.commit.is_none() && !is_there {
                let reply = self.ask(file, Client::head).or_else(|error| match error.kind() {
                    ErrorKind::Io(io::ErrorKind::Other) if !self.is_cached => self.ask(file, Client::get),
                    _ => Err(error),
                })?;
                self.commit = reply.header("x-repo-commit").filter(|commit| is_plain(commit)).map(str::to_owned);
                is_there = reply.status == 200;
            }
        }
        if !is_there && self.commit.is_none() {
            let (name, Hub { endpoint, revision, .. }) = (self.name, self.hub);
            let message = format!(
                "{name}: it is no local file or folder, and {endpoint} has no tokenizer for it at the revision {revision:?}; check the name (HTTP 404)"
            );
            return Err(failure(io::ErrorKind::NotFound, message));
        }
        Ok(())
    }

    fn fetch(&mut self, file: &str) -> Result<Option<String>> {
        let Some(commit) = self.commit.clone() else {
            // A plain web server names no commit, so there is nothing to file the download under.
            let reply = self.ask(file, Client::get)?;
            return (reply.status == 200)
                .then(|| files::decode_text(reply.body).map_err(|error| error.at(file)))
                .transpose();
        };
        let (snapshot, absent) =
            (self.folder.join("snapshots").join(&commit), self.folder.join(".no_exist").join(&commit).join(file));
        if !snapshot.join(file).is_file() && !absent.exists() {
            let reply = self.ask(file, Client::get)?;
            if reply.status == 200 {
                self.keep(&snapshot.join(file), &reply)?;
            } else if reply.header("x-repo-commit").is_some() {
                store(&absent, b"")?;
            }
        }
        in_folder(&snapshot)(file)
    }

    fn keep(&self, path: &Path, reply: &Reply) -> Result<()> {
        let etag = reply
            .header("x-linked-etag")
            .or(reply.header("etag"))
            .map(|etag| etag.trim_start_matches("W/").trim_matches('"'));
        if let Some(etag) = etag.filter(|etag| cfg!(unix) && is_plain(etag)) {
            store(&self.folder.join("blobs").join(etag), &reply.body)?;
            #[cfg(unix)]
            let _ = fs::create_dir_all(path.parent().unwrap_or(path))
                .and_then(|()| std::os::unix::fs::symlink(Path::new("../../blobs").join(etag), path));
        }
        // Another process may have made the link first; where links cannot be made, a copy does.
        if path.is_file() { Ok(()) } else { store(path, &reply.body) }
    }
}
