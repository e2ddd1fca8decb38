//! Loading a tokenizer from text, a file, a folder or a model's name, and saving it.
//!
//! Wherever a model's files are, they are read through a [`Fetch`], so the same rules apply to a folder, to the hub and
//! to files in memory.

mod folder;
#[cfg(feature = "hub")]
pub(crate) mod hub;
mod older;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::str::FromStr;

use spanloom_core::spec::{MAX_FILE_BYTES, Spec};

pub(crate) use self::folder::{in_folder, write_folder};
pub(crate) use crate::config::Fetch;
use crate::config::companions::Companions;
use crate::files::{self, at_path};
use crate::{Error, ErrorKind, Result, Tokenizer, bad_tokenizer};

pub(crate) const MAIN_FILE: &str = "tokenizer.json";

impl Tokenizer {
    /// Loads a `tokenizer.json` of format 1.0 or 2.0, or a model's folder.
    ///
    /// If the file has that very name, the files beside it that name the special tokens are read too. The `vocab.txt`
    /// or `vocab.json` of an older model stands for its folder.
    ///
    /// ```
    /// # use spanloom::{Role, Tokenizer};
    /// # let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// # let temporary = tempfile::tempdir()?;
    /// # let folder = temporary.path();
    /// bert.save_pretrained(folder)?;
    /// let loaded = Tokenizer::from_file(folder)?;
    /// assert_eq!(loaded.role_id(Role::Mask), Some(103));
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_path(path.as_ref())
    }

    fn from_path(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Self::from_files(&mut in_folder(path), &path.display());
        }
        let text = files::read_text(path, MAX_FILE_BYTES)?;
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let mut beside = in_folder(path.parent().unwrap_or(path));
        if older::FILES.contains(&name) {
            // The caller chose this vocabulary, so any other in the same folder is hidden.
            let mut fetch = |wanted: &str| if older::competes_with(name, wanted) { Ok(None) } else { beside(wanted) };
            return Self::from_files(&mut fetch, &path.display());
        }
        let spec = Spec::from_json(&text).map_err(at_path(path))?;
        let companions = if name == MAIN_FILE { Companions::fetch(&mut beside) } else { Ok(Companions::default()) };
        companions.and_then(|companions| Self::new(spec, companions)).map_err(at_path(path))
    }

    /// Loads a file, a folder, or else the model of that name on the Hugging Face Hub. See [`Hub`](crate::Hub).
    #[cfg(feature = "hub")]
    pub fn from_pretrained(model: impl AsRef<Path>) -> Result<Self> {
        crate::Hub::from_env().load(model)
    }

    /// Loads the model whose files `fetch` gives. Errors call that model `origin`.
    pub(crate) fn from_files(fetch: &mut Fetch, origin: &dyn Display) -> Result<Self> {
        // A failure to read or download names its file already.
        let with_origin = |error: Error| if error.kind() == ErrorKind::Tokenizer { error.at(origin) } else { error };
        let main = fetch(MAIN_FILE)?;
        let companions = Companions::fetch(fetch).map_err(with_origin)?;
        let spec = match main {
            Some(text) => Spec::from_json(&text).map_err(|error| with_origin(error.at(MAIN_FILE)))?,
            None => older::spec(fetch, &companions).map_err(with_origin)?.ok_or_else(|| no_vocabulary(origin))?,
        };
        Self::new(spec, companions).map_err(with_origin)
    }

    /// The text of a `tokenizer.json` of format 1.0, which `tokenizers` 0.23 loads to the same ids.
    pub fn to_json(&self) -> String {
        self.engine().spec().to_json()
    }

    /// Writes a `tokenizer.json`, which appears only when it is whole. A name that ends in `.gz` or `.zst` compresses it.
    ///
    /// If `path` is a folder or ends in a slash, this does as [`Tokenizer::save_pretrained`] does.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if path.is_dir() || files::names_folder(path) {
            return self.save_pretrained(path);
        }
        files::write(path, self.to_json().as_bytes())
    }

    /// Writes `tokenizer.json` into a folder, with the files that name the special tokens and hold the chat templates.
    /// Files of an earlier save that would overrule these are removed.
    pub fn save_pretrained(&self, folder: impl AsRef<Path>) -> Result<()> {
        write_folder(folder.as_ref(), None, &self.to_files(), &[])
    }

    /// What [`Tokenizer::save_pretrained`] writes, by file name. Equal tokenizers give equal files.
    pub fn to_files(&self) -> BTreeMap<String, String> {
        let mut files = self.0.companions.to_files(&self.0.roles, self.engine());
        files.insert(MAIN_FILE.into(), self.to_json());
        files
    }

    /// Loads a model's files from memory, by file name.
    pub fn from_file_texts(mut files: BTreeMap<String, String>) -> Result<Self> {
        if files.is_empty() {
            return Err(bad_tokenizer!("no files were given; one must be named {MAIN_FILE}"));
        }
        let mut fetch = |name: &str| {
            if !name.ends_with('/') {
                return Ok(files.remove(name));
            }
            let inside: Vec<_> = files.keys().filter_map(|path| path.strip_prefix(name)).collect();
            Ok(Some(inside.join("\n")))
        };
        Self::from_files(&mut fetch, &"the stored tokenizer")
    }
}

fn no_vocabulary(origin: &dyn Display) -> Error {
    let message = format!(
        "{origin} has no tokenizer.json, no vocab.txt, and no vocab.json with merges.txt; \
         for a model with only a SentencePiece file, load and save it with transformers once to get one"
    );
    Error::new(ErrorKind::Io(io::ErrorKind::NotFound), message)
}

impl FromStr for Tokenizer {
    type Err = Error;

    /// Loads the text of a `tokenizer.json`.
    fn from_str(json: &str) -> Result<Self> {
        Self::new(Spec::from_json(json)?, Companions::default())
    }
}
