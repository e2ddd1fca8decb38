//! The small components of format 1.0. Names are the file's own, so they are not documented one by one.
#![allow(missing_docs)]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

fn yes() -> bool {
    true
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddedToken {
    /// Ignored when read, as `tokenizers` ignores it. An engine's spec has the ids that are in force.
    pub id: u64,
    pub content: String,
    pub single_word: bool,
    pub lstrip: bool,
    pub rstrip: bool,
    pub normalized: bool,
    pub special: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pattern {
    String(String),
    Regex(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Normalizer {
    BertNormalizer {
        clean_text: bool,
        handle_chinese_chars: bool,
        strip_accents: Option<bool>,
        lowercase: bool,
    },
    ByteLevel,
    Lowercase,
    #[serde(rename = "NFC")]
    Nfc,
    #[serde(rename = "NFD")]
    Nfd,
    #[serde(rename = "NFKC")]
    Nfkc,
    #[serde(rename = "NFKD")]
    Nfkd,
    Nmt,
    Precompiled {
        precompiled_charsmap: String,
    },
    Prepend {
        prepend: String,
    },
    Replace {
        pattern: Pattern,
        content: String,
    },
    Sequence {
        normalizers: Vec<Normalizer>,
    },
    Strip {
        strip_left: bool,
        strip_right: bool,
    },
    StripAccents,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Behavior {
    Removed,
    #[default]
    Isolated,
    MergedWithPrevious,
    MergedWithNext,
    Contiguous,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ByteLevel {
    pub add_prefix_space: bool,
    pub trim_offsets: bool,
    #[serde(default = "yes")]
    pub use_regex: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PrependScheme {
    #[default]
    Always,
    First,
    Never,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "OldMetaspace")]
pub struct Metaspace {
    pub replacement: char,
    pub prepend_scheme: PrependScheme,
    pub split: bool,
}

#[derive(Deserialize)]
struct OldMetaspace {
    replacement: char,
    add_prefix_space: Option<bool>,
    #[serde(default)]
    prepend_scheme: PrependScheme,
    split: Option<bool>,
}

impl TryFrom<OldMetaspace> for Metaspace {
    type Error = &'static str;

    fn try_from(old: OldMetaspace) -> Result<Self, Self::Error> {
        if old.add_prefix_space == Some(false) && old.prepend_scheme != PrependScheme::Never {
            return Err("Metaspace has `add_prefix_space: false`, so it also needs `prepend_scheme: \"never\"`");
        }
        Ok(Self { replacement: old.replacement, prepend_scheme: old.prepend_scheme, split: old.split.unwrap_or(true) })
    }
}

fn five() -> usize {
    5
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum PreTokenizer {
    BertPreTokenizer,
    ByteLevel(ByteLevel),
    CharDelimiterSplit {
        delimiter: char,
    },
    Digits {
        individual_digits: bool,
    },
    FixedLength {
        #[serde(default = "five")]
        length: usize,
    },
    Metaspace(Metaspace),
    Punctuation {
        #[serde(default)]
        behavior: Behavior,
    },
    Sequence {
        pretokenizers: Vec<PreTokenizer>,
    },
    Split {
        pattern: Pattern,
        #[serde(default)]
        behavior: Behavior,
        #[serde(default)]
        invert: bool,
    },
    UnicodeScripts,
    Whitespace,
    WhitespaceSplit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SequenceName {
    A,
    B,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TemplatePiece {
    Sequence { id: SequenceName, type_id: u32 },
    SpecialToken { id: String, type_id: u32 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TemplateToken {
    pub id: String,
    pub ids: Vec<u32>,
    pub tokens: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum PostProcessor {
    BertProcessing {
        sep: (String, u32),
        cls: (String, u32),
    },
    ByteLevel(ByteLevel),
    RobertaProcessing {
        sep: (String, u32),
        cls: (String, u32),
        trim_offsets: bool,
        add_prefix_space: bool,
    },
    Sequence {
        processors: Vec<PostProcessor>,
    },
    TemplateProcessing {
        single: Vec<TemplatePiece>,
        pair: Vec<TemplatePiece>,
        special_tokens: BTreeMap<String, TemplateToken>,
    },
}

impl PostProcessor {
    /// Puts one token before each text.
    pub fn starting_with((token, id): (String, u32)) -> Self {
        let framed = |name, type_id| {
            [TemplatePiece::SpecialToken { id: token.clone(), type_id }, TemplatePiece::Sequence { id: name, type_id }]
        };
        let (single, second) = (framed(SequenceName::A, 0), framed(SequenceName::B, 1));
        let special = TemplateToken { id: token.clone(), ids: vec![id], tokens: vec![token.clone()] };
        Self::TemplateProcessing {
            pair: [single.clone(), second].concat(),
            single: single.into(),
            special_tokens: [(token, special)].into(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Decoder {
    #[serde(rename = "BPEDecoder", alias = "BPE")]
    Bpe {
        suffix: String,
    },
    ByteFallback,
    ByteLevel(ByteLevel),
    #[serde(rename = "CTC")]
    Ctc {
        pad_token: String,
        word_delimiter_token: String,
        cleanup: bool,
    },
    Fuse,
    Metaspace(Metaspace),
    Replace {
        pattern: Pattern,
        content: String,
    },
    Sequence {
        decoders: Vec<Decoder>,
    },
    Strip {
        content: char,
        start: usize,
        stop: usize,
    },
    WordPiece {
        prefix: String,
        cleanup: bool,
    },
}

/// The most steps in one sequence of normalizers, pre-tokenizers, post-processors or decoders.
const MAX_STEPS: usize = 256;

/// A component that may be a sequence of its own kind.
pub(crate) trait Nested: Sized {
    fn children(&self) -> Option<&[Self]>;

    /// The steps in order, with all nesting removed.
    fn flatten(component: Option<&Self>) -> crate::Result<Vec<&Self>> {
        let (mut steps, mut pending) = (Vec::new(), Vec::from_iter(component));
        while let Some(step) = pending.pop() {
            match step.children() {
                Some(children) => pending.extend(children.iter().rev()),
                None => steps.push(step),
            }
        }
        if steps.len() > MAX_STEPS {
            return Err(crate::bad_tokenizer!(
                "the Sequence has {} steps, but at most {MAX_STEPS} are allowed",
                steps.len()
            ));
        }
        Ok(steps)
    }
}

macro_rules! nested {
    ($($kind:ident: $field:ident),*) => {$(
        impl Nested for $kind {
            fn children(&self) -> Option<&[Self]> {
                if let Self::Sequence { $field } = self { Some($field) } else { None }
            }
        }
    )*};
}

nested!(Normalizer: normalizers, PreTokenizer: pretokenizers, PostProcessor: processors, Decoder: decoders);
