//! One model on the hub, for the time of one load: which files it has, and what of that may go into the cache.
//!
//! A file that fails to arrive is an error, never a file that the model lacks. The hub marks a file that is truly
//! missing with `X-Error-Code: EntryNotFound`, and only that is remembered. Likewise, a listing that fails for the
//! moment is an error, never an empty folder. Only a server that has no API at all is taken to have nothing to list.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;

use super::head::{Ranges, Snapshot, folder_of_heads};
use super::http::{Client, Reply};
use super::{Hub, failure, is_plain, stays_inside};
use crate::config::source::HeadReader;
use crate::files::{self, Content, at_path};
use crate::load::Source;
use crate::{Error, ErrorKind, Result};

/// One of the client's ways to ask for a URL.
type Request<'a> = &'a dyn Fn(&Client, &str) -> io::Result<Reply>;

pub(super) struct Remote<'a> {
    hub: &'a Hub,
    name: &'a str,
    /// The model's folder in the cache.
    folder: PathBuf,
    /// Whether there is a copy to fall back on, so that a fault is not worth waiting out.
    is_cached: bool,
    /// It is made on first use, since a pinned commit that is cached needs none.
    client: Option<Client>,
    /// The commit that all files come from. A plain web server names none.
    commit: Option<String>,
    /// Whether the server has answered any request, even with an error.
    has_answered: bool,
    /// The file, or the folder's listing, that failed to arrive.
    failed: Option<String>,
    /// It is taken when a *bare* 404, one without an `X-Error-Code`, first calls for it.
    inventory: Option<Inventory>,
    /// The passing fault that kept the API from giving the inventory.
    api_fault: Option<Error>,
    downloads: Vec<Download>,
    /// The name and the first bytes of a file of which only the head was fetched.
    head: Option<(String, Vec<u8>)>,
    /// The files and folders that the hub says this commit does not have.
    absent: Vec<String>,
}

/// How to tell what a bare 404 from this server means.
enum Inventory {
    /// The server lists the model's files.
    Listed(Vec<String>),
    /// It marks a missing file as the hub does, so a bare 404 is a fault.
    MarksMissing,
    /// It is a plain web server, which has no other way to say that a file is missing.
    Unknown,
}

/// A verified file that is not in the cache yet.
struct Download {
    file: String,
    content: Vec<u8>,
    /// The hash by which the hub knows it, which names its blob in the cache. Blobs need links, so only Unix has them.
    #[cfg_attr(not(unix), expect(dead_code))]
    hash: Option<String>,
}

impl<'a> Remote<'a> {
    pub fn new(hub: &'a Hub, name: &'a str, folder: PathBuf, is_cached: bool, commit: Option<String>) -> Self {
        Self {
            hub,
            name,
            folder,
            is_cached,
            client: None,
            commit,
            has_answered: false,
            failed: None,
            inventory: None,
            api_fault: None,
            downloads: Vec::new(),
            head: None,
            absent: Vec::new(),
        }
    }

    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// The commit, or else the revision, as a part of a URL.
    fn version(&self) -> String {
        self.commit.as_ref().unwrap_or(&self.hub.revision).replace('/', "%2F")
    }

    fn file_url(&self, file: &str) -> String {
        format!("{}/{}/resolve/{}/{}", self.hub.endpoint, self.name, self.version(), percent_encoded(file))
    }

    /// Returns any reply. It is an error only if none comes.
    fn send(&mut self, url: &str, request: Request) -> Result<Reply> {
        let client = self.client.get_or_insert_with(|| Client::new(self.hub.token.clone()));
        let reply = request(client, url).map_err(|error| {
            let advice = "check the network, HTTPS_PROXY and SSL_CERT_FILE, or pass a folder that holds the model";
            failure(io::ErrorKind::Other, format!("{}: could not download {url} ({error}); {advice}", self.name))
        })?;
        self.has_answered = true;
        Ok(reply)
    }

    /// Returns a reply that has the file or a part of it, or one of of 404 for a model that may be there but lack the file.
    fn ask(&mut self, file: &str, request: Request) -> Result<Reply> {
        let reply = self.send(&self.file_url(file), request)?;
        match (reply.status, reply.header("x-error-code")) {
            (200 | 206 | 416, _) | (404, None | Some("EntryNotFound")) if !reply.is_lost_on_the_way() => Ok(reply),
            _ => Err(self.refusal(file, &reply)),
        }
    }

    /// The error for a reply that did not bring `file`.
    fn refusal(&self, file: &str, reply: &Reply) -> Error {
        let Hub { endpoint, revision, token, .. } = self.hub;
        let name = self.name;
        let login =
            if token.is_some() { "check that your token may read it" } else { "set HF_TOKEN to an access token" };
        let (kind, why) = match (reply.status, reply.header("x-error-code")) {
            (_, Some("RevisionNotFound")) => {
                (io::ErrorKind::NotFound, format!("it has no revision {revision:?}; check the spelling"))
            }
            (_, Some("GatedRepo")) => (
                io::ErrorKind::PermissionDenied,
                format!("it is gated; accept its terms at {endpoint}/{name}, and {login}"),
            ),
            (401 | 403, _) | (404, Some(_)) => (
                io::ErrorKind::NotFound,
                format!(
                    "it is no local file or folder, and {endpoint} did not find or allow it; check the name, and if it is private or gated, {login}"
                ),
            ),
            (429, _) => (io::ErrorKind::Other, format!("{endpoint} is limiting requests; wait a little, or {login}")),
            _ => (io::ErrorKind::Other, format!("{endpoint} failed to send {file:?}; try again later")),
        };
        failure(kind, format!("{name}: {why} (HTTP {})", reply.status))
    }

    /// Pins the revision, so that all files are from one commit. A mirror may name it only for a file that exists.
    ///
    /// `vocabularies` are the paths at which the model's vocabulary could be.
    pub fn find_commit(&mut self, vocabularies: &[String]) -> Result<()> {
        if self.commit.is_some() {
            return Ok(());
        }
        for file in vocabularies.iter().map(String::as_str).chain(["config.json"]) {
            let mut asked = self.ask(file, &Client::head);
            // Asking for headers is not retried. With no copy to fall back on, a download is worth trying, which is.
            let may_pass = asked.as_ref().is_err_and(|error| error.kind() == ErrorKind::Io(io::ErrorKind::Other));
            if may_pass && !self.is_cached {
                asked = match self.hub.gguf_file {
                    Some(_) => self.ask(file, &|client, url| client.download_range(url, 0..1)),
                    None => self.ask(file, &Client::download),
                };
            }
            let reply = asked?;
            self.commit = reply.header("x-repo-commit").filter(|commit| is_plain(commit)).map(str::to_owned);
            if self.commit.is_some() || reply.status != 404 {
                return Ok(());
            }
        }
        let Hub { endpoint, revision, .. } = self.hub;
        let wanted =
            if self.hub.gguf_file.is_some() { format!("file {:?}", vocabularies[0]) } else { "tokenizer".into() };
        let message = format!(
            "{}: it is no local file or folder, and {endpoint} has no {wanted} for it at the revision {revision:?}; check the name (HTTP 404)",
            self.name
        );
        Err(failure(io::ErrorKind::NotFound, message))
    }

    /// What the cache has of a commit.
    fn snapshot(&self, commit: &str) -> Snapshot {
        Snapshot::new(&self.folder, commit)
    }

    /// The empty file in the cache which says that a commit lacks a file or a folder.
    fn absence_mark(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(name.trim_end_matches('/'))
    }

    /// Whether the cache has this file, or knows that the commit lacks it.
    fn is_settled(&self, commit: &str, name: &str) -> bool {
        self.snapshot(commit).files.join(name).is_file() || self.absence_mark(commit, name).is_file()
    }

    /// Whether the cached files of a commit can stand in after a fault. Another library may have fetched only some of
    /// them, and the model would then load without its padding token or its chat template.
    pub fn can_fall_back_on(&self, commit: &str) -> bool {
        // A folder is in the cache only if it was listed before, and its files are written before the vocabulary.
        let has = |name: &str| self.is_settled(commit, name) || self.snapshot(commit).files.join(name).is_dir();
        let lacks_failed = self.has_answered && self.failed.as_deref().is_some_and(|name| !has(name));
        // A GGUF file is whole in itself.
        let is_gguf = self.hub.gguf_file.is_some() || self.snapshot(commit).heads.is_dir();
        !lacks_failed && (is_gguf || self.is_settled(commit, &format!("{}tokenizer_config.json", self.hub.subfolder)))
    }

    /// The cached files, if they settle whether the commit has this file or folder.
    fn settling(&self, name: &str) -> Option<Snapshot> {
        self.commit().filter(|commit| self.is_settled(commit, name)).map(|commit| self.snapshot(commit))
    }

    /// Remembers which file or folder a failure was about.
    fn noting_failure<T>(&mut self, name: &str, result: Result<T>) -> Result<T> {
        result.inspect_err(|_| self.failed = Some(name.to_owned()))
    }

    fn download(&mut self, file: &str) -> Result<Option<Content>> {
        let reply = self.ask(file, &Client::download)?;
        match reply.status {
            200 => {
                let content = Content::of_bytes(&format!("{}: {file}", self.name), reply.body.clone())?;
                self.downloads.push(Download { file: file.to_owned(), content: reply.body, hash: reply.hash });
                Ok(Some(content))
            }
            404 => self.confirm_absence(file, &reply).map(|()| None),
            _ => Err(self.refusal(file, &reply)),
        }
    }

    /// Some bytes of a file, or fewer if it ends there.
    fn download_range(&mut self, file: &str, range: Range<usize>) -> Result<Option<Vec<u8>>> {
        let reply = self.ask(file, &|client, url| client.download_range(url, range.clone()))?;
        match reply.status {
            404 if range.start == 0 => self.confirm_absence(file, &reply).map(|()| None),
            404 => Err(self.refusal(file, &reply)),
            _ => Ok(Some(reply.body)),
        }
    }

    /// Makes sure that a reply of 404 means that the model lacks the file, and is no fault on the way.
    fn confirm_absence(&mut self, file: &str, reply: &Reply) -> Result<()> {
        if reply.is_entry_not_found() {
            self.absent.push(file.to_owned());
            return Ok(());
        }
        let is_fault = match self.inventory()? {
            Inventory::Listed(files) => files.iter().any(|listed| listed == file),
            Inventory::MarksMissing => true,
            Inventory::Unknown => false,
        };
        if is_fault { Err(self.refusal(file, reply)) } else { Ok(()) }
    }

    /// Asks the API about this model. A mirror need not have one, so only a passing fault is an error.
    fn query(&mut self, path: &str) -> Result<Reply> {
        let url = format!("{}/api/models/{}/{path}", self.hub.endpoint, self.name);
        let reply = self.send(&url, &Client::query)?;
        if reply.is_passing_fault() { Err(self.refusal("the list of files", &reply)) } else { Ok(reply) }
    }

    fn inventory(&mut self) -> Result<&Inventory> {
        let inventory = match self.inventory.take() {
            Some(known) => known,
            None => self.take_inventory()?,
        };
        Ok(self.inventory.insert(inventory))
    }

    /// Asks the API for the model's files. Failing that, it asks for a file that cannot exist, to see how that is refused.
    fn take_inventory(&mut self) -> Result<Inventory> {
        match self.query(&format!("revision/{}", self.version())) {
            Ok(reply) => {
                if let Some(files) = strings_in(&json_of(&reply)["siblings"], "rfilename") {
                    return Ok(Inventory::Listed(files));
                }
            }
            Err(fault) => self.api_fault = Some(fault),
        }
        let probe = self.send(&self.file_url("no-such-file.json"), &Client::head)?;
        if probe.is_passing_fault() {
            return Err(self.refusal("the list of files", &probe));
        }
        Ok(if probe.is_entry_not_found() { Inventory::MarksMissing } else { Inventory::Unknown })
    }

    /// The names in a folder of the model.
    fn download_listing(&mut self, folder: &str) -> Result<Vec<String>> {
        let reply = self.query(format!("tree/{}/{}", self.version(), percent_encoded(folder)).trim_end_matches('/'))?;
        if reply.is_entry_not_found() {
            self.absent.extend((!folder.is_empty()).then(|| folder.to_owned()));
            return Ok(Vec::new());
        }
        let mut paths = strings_in(&json_of(&reply), "path");
        if paths.is_none()
            && let Inventory::Listed(files) = self.inventory()?
        {
            paths = Some(files.clone());
        }
        let Some(paths) = paths else {
            return match &self.api_fault {
                Some(fault) => Err(fault.clone()),
                None => self.list_cached(folder),
            };
        };
        let names = paths.iter().filter_map(|path| path.strip_prefix(folder));
        Ok(names.filter(|name| !name.contains('/') && stays_inside(name)).map(str::to_owned).collect())
    }

    /// The names in a folder of the cached copy, for a server that cannot list.
    fn list_cached(&self, folder: &str) -> Result<Vec<String>> {
        self.commit().map_or(Ok(Vec::new()), |commit| self.snapshot(commit).list(folder))
    }

    /// Writes what this load learned into the cache.
    pub fn fill_cache(&self) -> Result<()> {
        // A plain web server names no commit, so there is nothing to file the downloads under.
        let Some(commit) = self.commit() else { return Ok(()) };
        for name in &self.absent {
            // Without the mark, as in a cache that is shared read-only, the next load only asks again.
            let _ = store(&self.absence_mark(commit, name), b"");
        }
        // The vocabulary is fetched first and written last, so that it is not found without its companions.
        for download in self.downloads.iter().rev() {
            self.keep(commit, download)?;
        }
        if let Some((file, head)) = &self.head {
            store(&folder_of_heads(&self.folder, commit).join(file), head)?;
            // Hugging Face's tools call a cache damaged if a revision's commit has no folder.
            let _ = fs::create_dir_all(self.snapshot(commit).files);
        }
        Ok(())
    }

    /// Writes a download into the cache, as a blob and a link to it where that is possible.
    fn keep(&self, commit: &str, download: &Download) -> Result<()> {
        let path = self.snapshot(commit).files.join(&download.file);
        #[cfg(unix)]
        if let Some(hash) = &download.hash {
            store(&self.folder.join("blobs").join(hash), &download.content)?;
            // The link is relative, so that the cache can be moved: `../../blobs/HASH` for a file in no subfolder.
            let up_to_model = "../".repeat(1 + download.file.split('/').count());
            let blob = format!("{up_to_model}blobs/{hash}");
            let _ = fs::create_dir_all(path.parent().unwrap_or(&path))
                .and_then(|()| std::os::unix::fs::symlink(blob, &path));
        }
        // Another process may have made the link first; where links cannot be made, a copy does.
        if path.is_file() { Ok(()) } else { store(&path, &download.content) }
    }
}

impl Source for Remote<'_> {
    fn open(&mut self, name: &str) -> Result<Option<Content>> {
        if let Some(mut cached) = self.settling(name) {
            return cached.open(name);
        }
        let content = self.download(name);
        self.noting_failure(name, content)
    }

    fn list(&mut self, folder: &str) -> Result<Vec<String>> {
        if let Some(mut cached) = self.settling(folder) {
            return cached.list(folder);
        }
        let names = self.download_listing(folder);
        self.noting_failure(folder, names)
    }

    fn read_head(&mut self, name: &str, read: &mut HeadReader) -> Result<bool> {
        let cached = self.commit().map(|commit| self.snapshot(commit)).filter(|cached| cached.has(name));
        if let Some(mut cached) = cached {
            return cached.read_head(name, read);
        }
        let Some(mut ranges) = Ranges::open(|range| self.download_range(name, range))? else { return Ok(false) };
        read(&mut ranges)?;
        self.head = Some((name.to_owned(), ranges.fetched));
        Ok(true)
    }
}

/// Null if the reply holds no JSON.
fn json_of(reply: &Reply) -> Value {
    serde_json::from_slice(&reply.body).unwrap_or_default()
}

/// One field of each object in a list, or `None` if this is no list.
fn strings_in(list: &Value, field: &str) -> Option<Vec<String>> {
    Some(list.as_array()?.iter().filter_map(|entry| entry[field].as_str()).map(str::to_owned).collect())
}

fn percent_encoded(path: &str) -> String {
    let encode = |byte: u8| match byte {
        _ if byte.is_ascii_alphanumeric() || b"/._-".contains(&byte) => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}

/// Writes a file of the cache.
pub(super) fn store(path: &Path, content: &[u8]) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    let written = fs::create_dir_all(folder)
        .map_err(|error| at_path(folder)(error.into()))
        .and_then(|()| files::write(path, content));
    written.map_err(|error| error.at("the cache cannot be written, so set HF_HOME to a folder that can"))
}
