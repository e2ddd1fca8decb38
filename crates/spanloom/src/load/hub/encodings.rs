//! tiktoken's encodings by name, through that library's own cache.
//!
//! A file in the cache is named by the SHA-1 of its address. It counts only if it has the encoding's SHA-256, wherever it
//! came from, so a mirror need not be trusted.

use std::path::PathBuf;
use std::{env, fs, io};

use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::http::Client;
use super::{Hub, environment, failure};
use crate::load::formats::tiktoken::Given;
use crate::load::formats::tiktoken::known::Encoding;
use crate::{Error, Result, Tokenizer, files};

const OPENAI_FOLDER: &str = "https://openaipublic.blob.core.windows.net/encodings";
/// Names a folder of a mirror to download from, in place of OpenAI's.
const MIRROR_VARIABLE: &str = "SPANLOOM_TIKTOKEN_ENDPOINT";

/// The cache's folder, and whether the user chose it. It is `None` if the user chose an empty name, which turns it off.
fn cache_folder() -> Option<(PathBuf, bool)> {
    match env::var_os("TIKTOKEN_CACHE_DIR").or_else(|| env::var_os("DATA_GYM_CACHE_DIR")) {
        Some(named) if named.is_empty() => None,
        Some(named) => Some((named.into(), true)),
        None => Some((env::temp_dir().join("data-gym-cache"), false)),
    }
}

fn is_file_of(encoding: &Encoding, content: &[u8]) -> bool {
    format!("{:x}", Sha256::digest(content)) == encoding.sha256
}

impl Hub {
    pub(in crate::load) fn load_encoding(&self, encoding: &'static Encoding, given: Given) -> Result<Tokenizer> {
        let key = format!("{:x}", Sha1::digest(format!("{OPENAI_FOLDER}/{}", encoding.file)));
        let cache = cache_folder();
        let cached = cache.as_ref().and_then(|(folder, _)| fs::read(folder.join(&key)).ok());
        let content = match cached.filter(|content| is_file_of(encoding, content)) {
            Some(content) => content,
            None => {
                let content = self.download_encoding(encoding)?;
                if let Some((folder, is_chosen)) = cache {
                    let created = fs::create_dir_all(&folder).map_err(|error| Error::from(error).in_file(&folder));
                    let written = created.and_then(|()| files::write(&folder.join(&key), &content));
                    // The default folder is shared between users, and so may belong to another.
                    if is_chosen {
                        written.map_err(|error| {
                            error.with_advice("set TIKTOKEN_CACHE_DIR to a folder that can be written")
                        })?;
                    }
                }
                content
            }
        };
        Tokenizer::from_ranks(&String::from_utf8_lossy(&content), Some(encoding), given)
    }

    fn download_encoding(&self, encoding: &Encoding) -> Result<Vec<u8>> {
        let name = encoding.names[0];
        if self.offline {
            let message = format!(
                "{name} is not in tiktoken's cache, and offline mode is on; load it once online, or pass its file"
            );
            return Err(failure(io::ErrorKind::NotFound, message));
        }
        let folder = environment::variable(MIRROR_VARIABLE).unwrap_or_else(|| OPENAI_FOLDER.to_owned());
        let url = format!("{}/{}", folder.trim_end_matches('/'), encoding.file);
        // The token is the hub's, and is not sent here.
        let fault = match Client::new(None).download(&url) {
            Ok(reply) if reply.status == 200 && is_file_of(encoding, &reply.body) => return Ok(reply.body),
            Ok(reply) if reply.status == 200 => format!("what arrived does not have the hash {}", encoding.sha256),
            Ok(reply) => format!("HTTP {}", reply.status),
            Err(error) => error.to_string(),
        };
        let advice = format!("check the network and HTTPS_PROXY, set {MIRROR_VARIABLE} to a mirror, or pass its file");
        Err(failure(io::ErrorKind::Other, format!("{name}: could not download {url} ({fault}); {advice}")))
    }
}
