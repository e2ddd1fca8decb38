//! The formats of vocabulary files. Each is a row of [`FORMATS`], and each reader gives the engine's own [`Spec`].
//!
//! A file is known by its content. Names serve only to find it in a model's folder, and to tell whether the files beside
//! it belong to it. What a file leaves out comes from its hash or from those files, and is never guessed.

mod added;
mod esm;
pub(super) mod gguf;
mod older;
mod patterns;
mod pieces;
mod sentencepiece;
mod tekken;
pub(super) mod tiktoken;

use std::io::Read;

use spanloom_core::spec::{MAX_FILE_BYTES, Spec};

use crate::config::Source;
use crate::config::companions::Companions;
use crate::files::Content;
use crate::{Error, Result, bad_tokenizer};

pub(crate) const MAIN_FILE: &str = "tokenizer.json";

/// What a reader may use besides the file itself.
pub(super) struct Context<'a> {
    /// The other files of the model.
    pub source: &'a mut dyn Source,
    /// What those files say. A reader adds what its own file says of roles and chat templates.
    pub companions: Companions,
    /// Whether the user named this very file, and not its folder or its model.
    pub is_chosen: bool,
}

pub(super) struct Format {
    /// The names that models give such a file, in the order in which they are looked for.
    names: &'static [&'static str],
    /// A file with one of these in its name is worth a try, if it is the only candidate in its folder.
    name_parts: &'static [&'static str],
    reader: Reader,
}

type ReadBytes = fn(&mut dyn Read, &mut Context) -> Result<Spec>;
type ReadText = fn(&str, &mut Context) -> Result<Spec>;

enum Reader {
    /// The format is known by its first bytes.
    Binary {
        recognises: fn(&[u8]) -> bool,
        read: ReadBytes,
    },
    Text {
        recognises: fn(&str) -> bool,
        read: ReadText,
    },
    /// Nearly any text could be of this format, so a file that has its usual name is taken at its word.
    Loose {
        recognises: fn(&str) -> bool,
        read: ReadText,
    },
}

/// A folder that has several formats is read by the first.
static FORMATS: [Format; 7] = [
    Format {
        names: &[MAIN_FILE],
        name_parts: &[],
        reader: Reader::Text { recognises: may_be_tokenizer_json, read: |json, _| Spec::from_json(json) },
    },
    Format {
        names: &["vocab.txt"],
        name_parts: &[],
        reader: Reader::Loose { recognises: older::is_vocab_txt, read: older::read_vocab_txt },
    },
    Format {
        names: &["vocab.json"],
        name_parts: &[],
        reader: Reader::Loose { recognises: |_| false, read: older::read_vocab_json },
    },
    Format {
        names: &["tekken.json"],
        name_parts: &["tekken"],
        reader: Reader::Text { recognises: tekken::recognises, read: tekken::read },
    },
    Format {
        names: &["tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "spm.model", "sentencepiece.model"],
        name_parts: &[".model"],
        reader: Reader::Binary { recognises: sentencepiece::recognises, read: sentencepiece::read },
    },
    Format {
        names: &[],
        name_parts: &[".tiktoken"],
        reader: Reader::Text { recognises: tiktoken::recognises, read: tiktoken::read },
    },
    Format {
        names: &[],
        name_parts: &[gguf::EXTENSION],
        reader: Reader::Binary { recognises: gguf::recognises, read: gguf::read },
    },
];

/// The usual names of vocabulary files, in the order in which they are looked for.
pub(crate) fn usual_names() -> impl Iterator<Item = &'static str> {
    FORMATS.iter().flat_map(|format| format.names).copied()
}

/// Whether a file with this name may be a vocabulary, although it has none of the [`usual_names`].
pub(super) fn is_candidate(name: &str) -> bool {
    FORMATS.iter().flat_map(|format| format.name_parts).any(|part| name.contains(part))
}

/// Whether this is JSON other than tekken's, or one of the failed downloads that the reader of tokenizer.json explains.
fn may_be_tokenizer_json(text: &str) -> bool {
    let start = text.trim_start();
    let is_web_page = ["<!", "<?", "<html", "<HTML"].iter().any(|opening| start.starts_with(opening));
    let is_json = start.starts_with('{') && !tekken::recognises(text);
    is_json || is_web_page || start.is_empty() || start.starts_with("version https://git-lfs")
}

/// The reader of the binary format that starts with these bytes, if there is one.
pub(super) fn binary_reader(start: &[u8]) -> Option<ReadBytes> {
    FORMATS.iter().find_map(|format| match format.reader {
        Reader::Binary { recognises, read } => recognises(start).then_some(read),
        _ => None,
    })
}

fn text_reader(name: &str, text: &str) -> Option<ReadText> {
    let by_name = FORMATS.iter().find_map(|format| match format.reader {
        Reader::Loose { read, .. } => format.names.contains(&name).then_some(read),
        _ => None,
    });
    by_name.or_else(|| {
        FORMATS.iter().find_map(|format| match format.reader {
            Reader::Text { recognises, read } | Reader::Loose { recognises, read } => recognises(text).then_some(read),
            Reader::Binary { .. } => None,
        })
    })
}

/// Reads a file of any format. `name` is its name without a folder, or empty.
pub(super) fn read(name: &str, content: Content, context: &mut Context) -> Result<Spec> {
    if let Some(read) = binary_reader(content.start()) {
        return read(&mut content.into_reader(), context);
    }
    // Advice on text encodings would mislead about a binary file.
    let is_binary = content.is_unknown_binary();
    let text = content.into_text(MAX_FILE_BYTES).map_err(|error| if is_binary { unknown_format() } else { error })?;
    text_reader(name, &text).ok_or_else(unknown_format)?(&text, context)
}

fn unknown_format() -> Error {
    bad_tokenizer!(
        "this is not a valid tokenizer.json, nor a file of SentencePiece, tiktoken, tekken or GGUF, nor a vocab.txt; \
         if it should be one, download it again"
    )
}
