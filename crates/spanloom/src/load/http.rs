//! Requests to a model hub. Redirects are followed here, so that the access token goes to the hub alone.

use std::io::{self, Read};
use std::sync::Arc;
use std::time::Duration;

use spanloom_core::spec::MAX_FILE_BYTES;
use ureq::http::{HeaderMap, Uri};
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

use crate::parallel::stoppable;

const MAX_REDIRECTS: usize = 10;
const ATTEMPTS: u32 = 3;
/// The longest pause, in seconds, that a server may ask for.
const MAX_PAUSE: u64 = 60;

/// The answer at the end of the redirects.
pub(super) struct Reply {
    pub status: u16,
    pub body: Vec<u8>,
    /// Of every answer on the way, in order.
    headers: Vec<HeaderMap>,
}

impl Reply {
    /// The first value on the way. The hub describes a file when it redirects to where the file is stored.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|headers| headers.get(name)?.to_str().ok())
    }

    /// The seconds that the server asks to wait.
    fn pause(&self) -> Option<u64> {
        let reset = || self.header("ratelimit")?.split(';').find_map(|part| part.trim().strip_prefix("t="));
        self.header("retry-after").or_else(reset)?.trim().parse().ok()
    }

    /// Whether the server may do better later.
    pub fn is_passing_fault(&self) -> bool {
        self.status == 429 || self.status >= 500
    }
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
    for pem in
        ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].iter().filter_map(|name| std::fs::read(std::env::var_os(name)?).ok())
    {
        all.extend(
            ureq::tls::parse_pem(&pem)
                .filter_map(|item| if let Ok(PemItem::Certificate(one)) = item { Some(one) } else { None }),
        );
    }
    RootCerts::new_with_certs(&all)
}

fn seconds(variable: &str, default: u64) -> Option<Duration> {
    let set = std::env::var(variable).ok().and_then(|value| value.parse().ok());
    Some(Duration::from_secs(set.unwrap_or(default).clamp(1, 86_400)))
}

/// Scheme, host and port.
fn origin(url: &str) -> Option<String> {
    let uri: Uri = url.parse().ok()?;
    Some(format!("{}://{}", uri.scheme_str()?, uri.authority()?).to_lowercase())
}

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
    let read = |name: String| std::env::var(name).ok().filter(|value| !value.is_empty());
    let variable = |kind: &str| read(format!("{kind}_proxy")).or_else(|| read(format!("{kind}_proxy").to_uppercase()));
    let uri: Uri = url.parse().map_err(io::Error::other)?;
    let host = uri.host().unwrap_or_default().to_lowercase();
    let with_port = format!("{host}:{}", uri.port_u16().unwrap_or_default());
    let exempts = |entry: &str| {
        let domain = entry.trim().trim_start_matches(['*', '.']).to_lowercase();
        let is_within = |name: &String| *name == domain || name.ends_with(&format!(".{domain}"));
        entry.trim() == "*" || (!domain.is_empty() && [&host, &with_port].into_iter().any(is_within))
    };
    let named = variable(uri.scheme_str().unwrap_or_default()).or_else(|| variable("all"));
    let named = named.filter(|_| !variable("no").unwrap_or_default().split(',').any(exempts));
    named.map(|proxy| ureq::Proxy::new(&proxy).map_err(ureq::Error::into_io)).transpose()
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
            .timeout_connect(seconds("HF_HUB_ETAG_TIMEOUT", 10))
            .timeout_recv_response(seconds("HF_HUB_ETAG_TIMEOUT", 10))
            .timeout_per_read(seconds("HF_HUB_DOWNLOAD_TIMEOUT", 10));
        Self { agent: config.build().into(), token }
    }

    /// Asks only for the headers, once.
    pub fn head(&self, url: &str) -> io::Result<Reply> {
        self.after(Duration::ZERO, url, false)
    }

    /// Downloads, and tries again after a fault that may pass.
    pub fn get(&self, url: &str) -> io::Result<Reply> {
        let mut reply = self.after(Duration::ZERO, url, true);
        for attempt in 1..ATTEMPTS {
            let pause = match &reply {
                Ok(reply) if !reply.is_passing_fault() || reply.pause() > Some(MAX_PAUSE) => break,
                Ok(reply) => reply.pause().map(Duration::from_secs),
                Err(_) => None,
            };
            reply = self.after(pause.unwrap_or(Duration::from_millis(200 << attempt)), url, true);
        }
        reply
    }

    fn after(&self, pause: Duration, url: &str, with_body: bool) -> io::Result<Reply> {
        let (client, url) = (self.clone(), url.to_owned());
        stoppable(move || (std::thread::sleep(pause), client.follow(&url, with_body)).1)?
    }

    fn follow(&self, first_url: &str, with_body: bool) -> io::Result<Reply> {
        let (mut url, mut headers) = (first_url.to_owned(), Vec::new());
        while headers.len() <= MAX_REDIRECTS {
            let mut request = if with_body { self.agent.get(&url) } else { self.agent.head(&url) };
            if let Some(proxy) = proxy(&url)? {
                request = request.config().proxy(Some(proxy)).build();
            }
            if let Some(token) = self.token.as_ref().filter(|_| origin(&url) == origin(first_url)) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            let (parts, body) = request.call().map_err(ureq::Error::into_io)?.into_parts();
            let location = parts.headers.get("location").and_then(|location| resolve(&url, location.to_str().ok()?));
            headers.push(parts.headers);
            if let Some(location) = location.filter(|_| parts.status.is_redirection()) {
                url = location;
                continue;
            }
            let mut reply = Reply { status: parts.status.as_u16(), body: Vec::new(), headers };
            if with_body && reply.status == 200 {
                let len = body.into_reader().take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut reply.body)?;
                if len > MAX_FILE_BYTES || reply.header("x-linked-size").is_some_and(|size| size != len.to_string()) {
                    return Err(io::Error::other(format!(
                        "{len} bytes arrived, which is not the file's size or is over 1 GiB"
                    )));
                }
            }
            return Ok(reply);
        }
        Err(io::Error::other(format!("more than {MAX_REDIRECTS} redirects")))
    }
}
