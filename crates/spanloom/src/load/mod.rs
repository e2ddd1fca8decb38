//! Loading a tokenizer from text, bytes, a file, a folder or a model's name, and saving it.
//!
//! Wherever a model's files are, they are read through a [`Source`]. This module finds the vocabulary among them, and
//! `formats` reads it.

mod folder;
mod formats;
#[cfg(feature = "hub")]
pub(crate) mod hub;
mod save;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::io;
use std::path::Path;
use std::str::FromStr;

use spanloom_core::spec::{MAX_FILE_BYTES, Spec};

pub(crate) use self::folder::{Folder, write_folder};
use self::formats::tiktoken::known::Encoding;
use self::formats::tiktoken::{self, Given};
use self::formats::{Context, gguf};
pub(crate) use self::formats::{MAIN_FILE, usual_names};
pub(crate) use crate::config::Source;
use crate::config::companions::Companions;
use crate::config::source::InMemory;
use crate::files::{self, Content};
use crate::{Error, ErrorKind, Result, Tokenizer, bad_tokenizer};

/// An error names at most this many of the vocabularies that a model has.
const MAX_NAMED: usize = 8;

impl Tokenizer {
    /// Loads a vocabulary file, or a model's folder.
    ///
    /// A file is known by its content. It may be a `tokenizer.json` of format 1.0 or 2.0, a SentencePiece model, tiktoken's
    /// ranks, a `tekken.json`, a GGUF file or a `vocab.txt`. If it has a name that models give such a file, like
    /// `tokenizer.json` or `spiece.model`, the files beside it that describe the model are read too.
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
            return Self::from_source(&mut Folder(path), &path.display());
        }
        let content = Content::open(path)?;
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        let folder = path.parent().unwrap_or(path);
        let loaded = if name == "merges.txt" {
            // This is half of a vocabulary, and stands for the other half beside it.
            Self::from_chosen("vocab.json", Content::open(&folder.join("vocab.json"))?, &mut Folder(folder))
        } else if usual_names().any(|usual| usual == name) {
            Self::from_chosen(name, content, &mut Folder(folder))
        } else {
            Self::from_chosen(name, content, &mut InMemory::default())
        };
        loaded.map_err(|error| if is_placed(&error) { error } else { error.in_file(path) })
    }

    /// Loads the content of a vocabulary file, in any format that [`Tokenizer::from_file`] takes.
    ///
    /// ```
    /// let tokenizer = spanloom::Tokenizer::from_bytes(b"[UNK]\n[CLS]\n[SEP]\nzebra\n##s\n")?;
    /// assert_eq!(tokenizer.encode("Zebras", &Default::default())?.ids(), [1, 3, 4, 2]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn from_bytes(content: &[u8]) -> Result<Self> {
        let mut alone = InMemory::default();
        // A binary file is read where it is, since a GGUF file's weights are not worth copying.
        let Some(read) = formats::binary_reader(content) else {
            let enough = &content[..content.len().min(2 * MAX_FILE_BYTES + 2)];
            return Self::from_chosen("", Content::of_bytes("the content", enough.to_vec())?, &mut alone);
        };
        let mut context = Context { source: &mut alone, companions: Companions::default(), is_chosen: true };
        Self::new(read(&mut { content }, &mut context)?, context.companions)
    }

    /// Loads a file that the user named. `beside` has the files that belong to it.
    fn from_chosen(name: &str, content: Content, beside: &mut dyn Source) -> Result<Self> {
        let mut context = Context { companions: Companions::fetch(beside)?, source: beside, is_chosen: true };
        Self::new(formats::read(name, content, &mut context)?, context.companions)
    }

    /// Loads a file, a folder, one of tiktoken's encodings, or else the model of that name on the Hugging Face Hub.
    /// See [`Hub`](crate::Hub).
    #[cfg(feature = "hub")]
    pub fn from_pretrained(model: impl AsRef<Path>) -> Result<Self> {
        crate::Hub::from_env().load(model)
    }

    /// Loads one of tiktoken's encodings by its name, such as `cl100k_base`, or a file of ranks.
    ///
    /// A name uses tiktoken's own cache, and needs the feature `hub`. Ranks of your own need their `pattern`, in
    /// tiktoken's syntax. For a known encoding, `pattern` and `special_tokens` replace its own.
    ///
    /// ```no_run
    /// use spanloom::Tokenizer;
    ///
    /// let gpt4 = Tokenizer::from_tiktoken("cl100k_base", None, None)?;
    /// let own = Tokenizer::from_tiktoken("own.tiktoken", Some(r"\S+|\s+"), Some(&[("<|end|>", 20_000)]))?;
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    pub fn from_tiktoken(
        name_or_path: impl AsRef<Path>,
        pattern: Option<&str>,
        special_tokens: Option<&[(&str, u32)]>,
    ) -> Result<Self> {
        let path = name_or_path.as_ref();
        let given = Given { pattern, special_tokens, listed: &[] };
        if path.exists() && !path.is_dir() {
            let text = files::read_text(path, MAX_FILE_BYTES)?;
            return Self::from_ranks(&text, None, given).map_err(files::at_path(path));
        }
        match path.to_str().and_then(Encoding::with_name) {
            #[cfg(feature = "hub")]
            Some(encoding) => crate::Hub::from_env().load_encoding(encoding, given),
            #[cfg(not(feature = "hub"))]
            Some(_) => Err(not_found("an encoding's name needs spanloom's feature `hub`; pass its file".into())),
            None => {
                let names = Encoding::all_names().join(", ");
                Err(not_found(format!("{}: no such file, and not one of the encodings {names}", path.display())))
            }
        }
    }

    fn from_ranks(text: &str, named: Option<&'static Encoding>, given: Given) -> Result<Self> {
        let spec = tiktoken::build(text, named, given)?;
        let mut companions = Companions::default();
        companions.settle_roles(&spec);
        Self::new(spec, companions)
    }

    /// Loads the model whose files `source` has. Errors call that model `origin`.
    pub(crate) fn from_source(source: &mut dyn Source, origin: &dyn Display) -> Result<Self> {
        for name in usual_names() {
            if let Some(content) = source.open(name)? {
                return Self::from_found(name, content, source, origin);
            }
        }
        let mut candidates = source.list("")?;
        candidates.retain(|name| formats::is_candidate(name) && !gguf::is_accessory(name) && !name.starts_with('.'));
        candidates.sort_unstable();
        match candidates.as_slice() {
            [] => Err(no_vocabulary(origin)),
            [only] if only.ends_with(gguf::EXTENSION) => Self::from_gguf(source, only, origin),
            [only] => Self::from_found(only, source.open(only)?.ok_or_else(|| no_vocabulary(origin))?, source, origin),
            several => Err(bad_tokenizer!(
                "{origin} has {} vocabulary files, such as {:?}; pass the one that you mean, or name a GGUF file with \
                 gguf_file (--gguf-file in the command)",
                several.len(),
                &several[..several.len().min(MAX_NAMED)]
            )),
        }
    }

    /// Loads the file that was found to be a model's vocabulary.
    fn from_found(name: &str, content: Content, source: &mut dyn Source, origin: &dyn Display) -> Result<Self> {
        // A failure to read or download names its file already.
        let with_origin = |error: Error| if error.kind() == ErrorKind::Tokenizer { error.at(origin) } else { error };
        let companions = Companions::fetch(source).map_err(with_origin)?;
        let mut context = Context { source, companions, is_chosen: false };
        let spec = formats::read(name, content, &mut context);
        let spec = spec.map_err(|error| if is_placed(&error) { error } else { error.at(name).at(origin) })?;
        Self::new(spec, context.companions).map_err(with_origin)
    }

    /// Loads the tokenizer in one GGUF file of a model, of which only the head is fetched.
    pub(crate) fn from_gguf(source: &mut dyn Source, name: &str, origin: &dyn Display) -> Result<Self> {
        let mut loaded = None;
        source.read_head(name, &mut |input| {
            let mut alone = InMemory::default();
            let mut context = Context { source: &mut alone, companions: Companions::default(), is_chosen: true };
            let built = gguf::read(input, &mut context).and_then(|spec| Self::new(spec, context.companions));
            loaded = Some(built.map_err(|error| if is_placed(&error) { error } else { error.at(name).at(origin) })?);
            Ok(())
        })?;
        loaded.ok_or_else(|| not_found(format!("{origin} has no file {name:?}; check its name")))
    }

    /// Loads a model's files from memory, by file name.
    pub fn from_file_texts(files: BTreeMap<String, String>) -> Result<Self> {
        if files.is_empty() {
            return Err(bad_tokenizer!("no files were given; one must be named {MAIN_FILE}"));
        }
        Self::from_source(&mut InMemory(files), &"the stored tokenizer")
    }
}

/// Whether this is a failure to read or download a file, which names that file already.
fn is_placed(error: &Error) -> bool {
    error.kind() != ErrorKind::Tokenizer && error.place().is_some()
}

fn not_found(message: String) -> Error {
    Error::new(ErrorKind::Io(io::ErrorKind::NotFound), message)
}

fn no_vocabulary(origin: &dyn Display) -> Error {
    not_found(format!(
        "{origin} has no tokenizer.json, and no file of SentencePiece, tiktoken, tekken or GGUF, no vocab.txt and no \
         vocab.json; if they are in a subfolder, name that"
    ))
}

impl FromStr for Tokenizer {
    type Err = Error;

    /// Loads the text of a `tokenizer.json`.
    fn from_str(json: &str) -> Result<Self> {
        Self::new(Spec::from_json(json)?, Companions::default())
    }
}
