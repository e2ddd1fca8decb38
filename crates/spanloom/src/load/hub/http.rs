//! Requests to a model hub. Redirects are followed here, so that the access token goes to the hub alone.
//!
//! The proxy is chosen here too, and not by `ureq`, which takes one proxy from the environment for all requests. A
//! download must take the route that curl and Python's clients take on the same machine, and that depends on the scheme
//! and the host of each URL, also after a redirect.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use sha1::Sha1;
use sha2::{Digest, Sha256};
use spanloom_core::spec::MAX_FILE_BYTES;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use crate::cancel;
use crate::threads::stoppable;

const MAX_REDIRECTS: usize = 10;
/// How often a request is made before a fault that may pass counts as an error.
const ATTEMPTS: u32 = 3;
/// The longest pause, in seconds, that a server may ask for.
const MAX_PAUSE: u64 = 60;
/// The pause before the second attempt, if the server asks for none. It doubles with each further attempt.
const FIRST_PAUSE: Duration = Duration::from_millis(400);
/// The timeout, in seconds, if the environment sets none.
const DEFAULT_TIMEOUT: u64 = 10;
/// A longer timeout than a day is cut to that.
const MAX_TIMEOUT: u64 = 86_400;
/// The lengths of the two kinds of hash, in hexadecimal digits.
const SHA1_DIGITS: usize = 40;
const SHA256_DIGITS: usize = 64;

/// The answer at the end of the redirects.
pub(super) struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// The headers of every answer on the way, in order.
    headers: Vec<HeaderMap>,
    /// Whether the last answer came from the host that was asked, and not from a store of files.
    is_from_hub: bool,
    /// The hash by which the hub knows the file, if it gave one. The body has been checked against it.
    pub hash: Option<String>,
}

impl Reply {
    /// A header's first value on the way. The hub describes a file when it redirects to where the file is stored.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|headers| headers.get(name)?.to_str().ok())
    }

    /// The seconds that the server asks to wait.
    fn pause(&self) -> Option<u64> {
        let reset = || self.header("ratelimit")?.split(';').find_map(|part| part.trim().strip_prefix("t="));
        self.header("retry-after").or_else(reset)?.trim().parse().ok()
    }

    /// A header's value in the last answer.
    fn last_header(&self, name: &str) -> Option<&str> {
        self.headers.last()?.get(name)?.to_str().ok()
    }

    /// Whether the hub itself says that the model has no such file. Any proxy on the way can send a bare 404.
    pub fn is_entry_not_found(&self) -> bool {
        self.status == 404 && self.last_header("x-error-code") == Some("EntryNotFound")
    }

    /// Whether the hub described the file and sent us on to where it is stored, but it was not there.
    pub fn is_lost_on_the_way(&self) -> bool {
        let describes =
            |headers: &HeaderMap| headers.contains_key("x-repo-commit") || headers.contains_key("x-linked-etag");
        let redirects = &self.headers[..self.headers.len() - 1];
        self.status == 404 && self.last_header("x-error-code").is_none() && redirects.iter().any(describes)
    }

    /// Whether the server may do better later. 501 is not such a fault: it says that the server lacks a feature.
    pub fn is_passing_fault(&self) -> bool {
        self.status == 429 || (self.status >= 500 && self.status != 501) || self.is_lost_on_the_way()
    }

    /// The file's SHA-1 or SHA-256, in hex. Other kinds of ETag say nothing about the content.
    fn stated_hash(&self) -> Option<String> {
        let linked = self.header("x-linked-etag");
        let tag = linked.or(self.last_header("etag"))?.trim_start_matches("W/").trim_matches('"');
        // The hub's store of large files has tags of 64 digits too, but from another hash function.
        let is_hubs_own = linked.is_some() || self.is_from_hub;
        let has_hash_length = tag.len() == SHA1_DIGITS || (tag.len() == SHA256_DIGITS && is_hubs_own);
        (has_hash_length && tag.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| tag.to_ascii_lowercase())
    }

    fn stated_size(&self) -> Option<usize> {
        self.header("x-linked-size").or(self.last_header("content-length"))?.parse().ok()
    }
}

/// Whether `hash` is that of the content. The hub gives Git's hash of a small file, and the SHA-256 of a large one.
/// Some mirrors give the SHA-1 of the content alone.
fn has_hash(content: &[u8], hash: &str) -> bool {
    if hash.len() == SHA256_DIGITS {
        return format!("{:x}", Sha256::digest(content)) == hash;
    }
    let as_git_blob = Sha1::new_with_prefix(format!("blob {}\0", content.len())).chain_update(content).finalize();
    format!("{as_git_blob:x}") == hash || format!("{:x}", Sha1::digest(content)) == hash
}

/// Whether this is HTML, which a network that wants a login sends in place of any file.
fn is_web_page(content: &[u8]) -> bool {
    let opens_with = |opening: &[u8]| {
        content.trim_ascii_start().get(..opening.len()).is_some_and(|start| start.eq_ignore_ascii_case(opening))
    };
    opens_with(b"<!doctype html") || opens_with(b"<html")
}

/// Reads a range of a file from the body of a reply. A server that knows no ranges sends the whole file, which is then
/// read only that far.
fn read_part(reply: &Reply, mut body: impl Read, range: Range<usize>) -> io::Result<Vec<u8>> {
    match reply.status {
        200 => {
            io::copy(&mut body.by_ref().take(range.start as u64), &mut io::sink())?;
        }
        206 => {
            let stated = reply.last_header("content-range").unwrap_or_default();
            if !stated.starts_with(&format!("bytes {}-", range.start)) {
                return Err(io::Error::other(format!("the server sent the range {stated:?}, which was not asked for")));
            }
        }
        _ => return Ok(Vec::new()),
    }
    let mut part = Vec::new();
    body.take(range.len() as u64).read_to_end(&mut part)?;
    Ok(part)
}

/// What a request is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Wanted {
    Headers,
    /// An answer of the hub's API, which has no hash.
    Answer,
    File,
    /// These bytes of a file, which no hash can verify.
    Part {
        start: usize,
        end: usize,
    },
}

#[derive(Clone)]
pub(super) struct Client {
    agent: ureq::Agent,
    token: Option<String>,
}

/// The system's certificates, which `SSL_CERT_FILE` and `SSL_CERT_DIR` can replace, and those named for Python's clients.
fn certificates() -> RootCerts {
    let system = rustls_native_certs::load_native_certs().certs;
    let mut all: Vec<_> = system.iter().map(|der| Certificate::from_der(der).to_owned()).collect();
    for variable in ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"] {
        let Some(bundle) = std::env::var_os(variable).and_then(|path| std::fs::read(path).ok()) else { continue };
        for item in ureq::tls::parse_pem(&bundle) {
            if let Ok(PemItem::Certificate(certificate)) = item {
                all.push(certificate);
            }
        }
    }
    RootCerts::new_with_certs(&all)
}

/// The timeout that an environment variable gives in seconds.
fn timeout(variable: &str) -> Duration {
    let seconds = std::env::var(variable).ok().and_then(|value| value.parse().ok());
    Duration::from_secs(seconds.unwrap_or(DEFAULT_TIMEOUT).clamp(1, MAX_TIMEOUT))
}

/// The scheme, host and port of an absolute URL.
fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    Some(format!("{}://{}", uri.scheme_str()?, uri.authority()?).to_lowercase())
}

/// The URL that a redirect from `base` to `location` leads to. The location may be relative.
fn resolve(base: &str, location: &str) -> Option<String> {
    Some(match location {
        _ if location.starts_with("//") => format!("{}:{location}", base.split_once(':')?.0),
        _ if location.starts_with('/') => origin(base)? + location,
        _ if origin(location).is_some() => location.into(),
        _ => format!("{}/{location}", base.split('?').next()?.rsplit_once('/')?.0),
    })
}

/// The proxy for a URL, chosen as curl and Python's clients do.
fn proxy(url: &str) -> io::Result<Option<ureq::Proxy>> {
    let uri: Uri = url.parse().map_err(io::Error::other)?;
    let exemptions = proxy_variable("no").unwrap_or_default();
    if exemptions.split(',').any(|entry| exempts(entry.trim(), &uri)) {
        return Ok(None);
    }
    let named = proxy_variable(uri.scheme_str().unwrap_or_default()).or_else(|| proxy_variable("all"));
    named.map(|proxy| ureq::Proxy::new(&proxy).map_err(ureq::Error::into_io)).transpose()
}

/// For the `kind` "https", the value of `https_proxy`, or else of `HTTPS_PROXY`.
fn proxy_variable(kind: &str) -> Option<String> {
    let read = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let name = format!("{kind}_proxy");
    read(&name).or_else(|| read(&name.to_uppercase()))
}

/// Whether an entry of `NO_PROXY` covers a URL. It is `*`, or a domain with or without a port, and covers subdomains.
fn exempts(entry: &str, uri: &Uri) -> bool {
    if entry == "*" {
        return true;
    }
    let domain = entry.trim_start_matches(['*', '.']).to_lowercase();
    let host = uri.host().unwrap_or_default().to_lowercase();
    let with_port = format!("{host}:{}", uri.port_u16().unwrap_or_default());
    let is_within = |name: &str| name == domain || name.ends_with(&format!(".{domain}"));
    !domain.is_empty() && (is_within(&host) || is_within(&with_port))
}

/// Sleeps in such a way that a stop ends the sleep.
fn wait(pause: Duration) {
    let start = Instant::now();
    while let Some(left) = pause.checked_sub(start.elapsed()) {
        std::thread::sleep(left.min(cancel::INTERVAL));
        cancel::check();
    }
}

impl Client {
    pub fn new(token: Option<String>) -> Self {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds in a fraction of the time")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ureq::Agent::config_builder()
            .tls_config(
                TlsConfig::builder().root_certs(certificates()).unversioned_rustls_crypto_provider(provider).build(),
            )
            .user_agent(concat!("spanloom/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .timeout_connect(Some(timeout("HF_HUB_ETAG_TIMEOUT")))
            .timeout_recv_response(Some(timeout("HF_HUB_ETAG_TIMEOUT")))
            .timeout_per_read(Some(timeout("HF_HUB_DOWNLOAD_TIMEOUT")));
        Self { agent: config.build().into(), token }
    }

    /// Asks only for the headers, once.
    pub fn head(&self, url: &str) -> io::Result<Reply> {
        self.request(url, Wanted::Headers)
    }

    /// Asks the hub's API, and tries again after a fault that may pass.
    pub fn query(&self, url: &str) -> io::Result<Reply> {
        self.with_retries(url, Wanted::Answer)
    }

    /// Downloads a file and verifies it, and tries again after a fault that may pass.
    pub fn download(&self, url: &str) -> io::Result<Reply> {
        self.with_retries(url, Wanted::File)
    }

    /// Downloads some bytes of a file, or fewer if it ends there, and tries again after a fault that may pass.
    pub fn download_range(&self, url: &str, range: Range<usize>) -> io::Result<Reply> {
        self.with_retries(url, Wanted::Part { start: range.start, end: range.end })
    }

    fn with_retries(&self, url: &str, wanted: Wanted) -> io::Result<Reply> {
        let mut reply = self.request(url, wanted);
        let mut own_pause = FIRST_PAUSE;
        for _ in 1..ATTEMPTS {
            let asked_pause = match &reply {
                Ok(reply) if !reply.is_passing_fault() || reply.pause() > Some(MAX_PAUSE) => break,
                Ok(reply) => reply.pause().map(Duration::from_secs),
                Err(_) => None,
            };
            wait(asked_pause.unwrap_or(own_pause));
            own_pause *= 2;
            reply = self.request(url, wanted);
        }
        reply
    }

    /// Makes one attempt. It runs on another thread, since a read from a socket cannot be stopped.
    fn request(&self, url: &str, wanted: Wanted) -> io::Result<Reply> {
        let client = self.clone();
        let url = url.to_owned();
        stoppable(move || {
            let mut reply = client.follow(&url, wanted)?;
            if wanted == Wanted::File && reply.status == 200 {
                reply.hash = client.verify(&url, &reply)?;
            }
            Ok(reply)
        })?
    }

    /// Checks a download against the size and the hash that the server states, and returns that hash.
    fn verify(&self, url: &str, download: &Reply) -> io::Result<Option<String>> {
        let mut size = download.stated_size();
        let mut hash = download.stated_hash();
        if hash.is_none() {
            // Some mirrors describe a file only when they are asked for its headers alone.
            let description = self.follow(url, Wanted::Headers)?;
            if description.status == 200 {
                size = size.or(description.stated_size().filter(|&size| size > 0));
                hash = description.stated_hash();
            } else if description.is_passing_fault() {
                return Err(io::Error::other(format!("it could not be verified, for HTTP {}", description.status)));
            }
        }
        let body = &download.body;
        let fault = match (size, &hash) {
            (Some(size), _) if size != body.len() => format!("{} bytes arrived, but the file has {size}", body.len()),
            (_, Some(hash)) if !has_hash(body, hash) => format!("what arrived does not have the file's hash {hash}"),
            (_, None) if is_web_page(body) => "a web page arrived in its place".to_owned(),
            _ => return Ok(hash),
        };
        Err(io::Error::other(fault))
    }

    /// Requests a URL and follows its redirects.
    fn follow(&self, first_url: &str, wanted: Wanted) -> io::Result<Reply> {
        let mut url = first_url.to_owned();
        let mut headers = Vec::new();
        while headers.len() <= MAX_REDIRECTS {
            let is_hub = origin(&url) == origin(first_url);
            let mut request = if wanted == Wanted::Headers { self.agent.head(&url) } else { self.agent.get(&url) };
            if let Wanted::Part { start, end } = wanted {
                request = request.header("range", format!("bytes={start}-{}", end - 1));
            }
            if let Some(proxy) = proxy(&url)? {
                request = request.config().proxy(Some(proxy)).build();
            }
            if is_hub && let Some(token) = &self.token {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let (parts, body) = request.call().map_err(ureq::Error::into_io)?.into_parts();
            let location = parts.headers.get("location").and_then(|location| resolve(&url, location.to_str().ok()?));
            headers.push(parts.headers);
            if parts.status.is_redirection()
                && let Some(location) = location
            {
                url = location;
                continue;
            }
            let status = parts.status.as_u16();
            let mut reply = Reply { status, body: Vec::new(), headers, is_from_hub: is_hub, hash: None };
            if let Wanted::Part { start, end } = wanted {
                reply.body = read_part(&reply, body.into_reader(), start..end)?;
            } else if wanted != Wanted::Headers && status == 200 {
                let len = body.into_reader().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut reply.body)?;
                if len > MAX_FILE_BYTES {
                    return Err(io::Error::other("the file is over the limit of 1 GiB"));
                }
            }
            return Ok(reply);
        }
        Err(io::Error::other(format!("more than {MAX_REDIRECTS} redirects")))
    }
}
