//! The components other than the model. Every field is public, so they can be built as well as read.
//!
//! Names are those of format 1.0, wherever it has the part. The fields are documented only where the name does not say enough.
#![allow(missing_docs)]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::bad_tokenizer;

/// A token that is cut out of the text before the model sees it, such as `<mask>`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AddedToken {
    /// Ignored when read, as `tokenizers` ignores it. An engine's spec has the ids that are in force.
    pub id: u64,
    pub content: String,
    /// Whether a match counts only if it touches no word character.
    pub single_word: bool,
    /// Whether it swallows the whitespace before it.
    pub lstrip: bool,
    /// Whether it swallows the whitespace after it.
    pub rstrip: bool,
    /// Whether it is looked for in the normalized text, and not in the source.
    pub normalized: bool,
    /// Whether decoding may skip it.
    pub special: bool,
}

/// What to search for: a literal text, or a regular expression in Oniguruma's syntax.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pattern {
    String(String),
    Regex(String),
}

/// Rewrites the text before it is cut into words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Normalizer {
    /// Cleans, puts spaces around ideographs, strips accents and lowercases. No `strip_accents` follows `lowercase`.
    BertNormalizer {
        clean_text: bool,
        handle_chinese_chars: bool,
        strip_accents: Option<bool>,
        lowercase: bool,
    },
    /// Spells each byte in the byte-level alphabet.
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
    /// Deletes some control characters, and turns others into spaces.
    Nmt,
    /// SentencePiece's character map, in base64.
    Precompiled {
        precompiled_charsmap: String,
    },
    /// Puts a prefix before any text that is not empty, even one that has it already.
    Prepend {
        prepend: String,
    },
    /// `content` is literal, so `$1` stands for no group.
    Replace {
        pattern: Pattern,
        content: String,
    },
    /// Format 1.0 lacks this.
    SentencePiece(SentencePiece),
    Sequence {
        normalizers: Vec<Normalizer>,
    },
    /// Deletes whitespace at the ends.
    Strip {
        strip_left: bool,
        strip_right: bool,
    },
    /// Deletes combining marks. It does not decompose first, so a composed "é" stays.
    StripAccents,
}

/// SentencePiece's normalizer, which maps characters and deals with spaces in one pass.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SentencePiece {
    /// The character map, in base64. Its longest key at each position is replaced.
    pub precompiled_charsmap: Option<String>,
    /// The user-defined pieces, which the map leaves as they are. They may be left out if only spaces are marked.
    pub protected: Vec<String>,
    pub dummy_space: DummySpace,
    /// Whether spaces at the ends are removed, and a run of them elsewhere becomes one.
    pub squeezes_spaces: bool,
    /// Whether a space is written as "▁".
    pub marks_spaces: bool,
}

/// Where SentencePiece adds a space to a text, so that the word at that end looks like any other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DummySpace {
    #[default]
    None,
    Before,
    After,
}

/// What a split does with its matches. The examples split `a--b` at `-`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Behavior {
    /// Gives `a`, `b`.
    Removed,
    /// Gives `a`, `-`, `-`, `b`.
    #[default]
    Isolated,
    /// Gives `a-`, `-`, `b`.
    MergedWithPrevious,
    /// Gives `a`, `-`, `-b`.
    MergedWithNext,
    /// Gives `a`, `--`, `b`.
    Contiguous,
}

/// The options of GPT-2's pre-tokenizer, post-processor and decoder. Each stores them all, and heeds only its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ByteLevel {
    /// Whether a space is put before each piece that does not start with one.
    pub add_prefix_space: bool,
    /// Whether the post-processor trims spaces from the offsets of `tokenizers`.
    pub trim_offsets: bool,
    /// Whether the pre-tokenizer splits by GPT-2's pattern.
    #[serde(default = "default_use_regex")]
    pub use_regex: bool,
}

fn default_use_regex() -> bool {
    true
}

/// Which pieces get a [`Metaspace`] marker in front, if they do not start with one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PrependScheme {
    #[default]
    Always,
    /// Only a piece that starts at position 0 of the source, so none after an added token.
    First,
    Never,
}

/// SentencePiece's way with spaces: "a b" becomes "▁a", "▁b".
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "OldMetaspace")]
pub struct Metaspace {
    /// The marker that stands for a space.
    pub replacement: char,
    pub prepend_scheme: PrependScheme,
    /// Whether a new word starts at each marker.
    pub split: bool,
}

/// A [`Metaspace`] as files have it. Old ones have `add_prefix_space`, and lack `prepend_scheme` and `split`.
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

/// Cuts the normalized text into words. No token reaches across two words.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum PreTokenizer {
    /// Drops whitespace, and makes a word of each punctuation sign.
    BertPreTokenizer,
    ByteLevel(ByteLevel),
    /// Cuts at one character, and drops it.
    CharDelimiterSplit {
        delimiter: char,
    },
    /// Sets numerals apart, one by one or in runs.
    Digits {
        individual_digits: bool,
    },
    /// Cuts after every `length` code points.
    FixedLength {
        #[serde(default = "default_fixed_length")]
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
    /// Cuts at a pattern. `invert` swaps the matches and the gaps between them.
    Split {
        pattern: Pattern,
        #[serde(default)]
        behavior: Behavior,
        #[serde(default)]
        invert: bool,
    },
    /// Cuts where the script changes.
    UnicodeScripts,
    /// Keeps runs of word characters, and runs of other characters that are not whitespace.
    Whitespace,
    /// Cuts at whitespace, and drops it.
    WhitespaceSplit,
}

fn default_fixed_length() -> usize {
    5
}

/// The first text of a row, or its pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SequenceName {
    A,
    B,
}

/// One item of a template such as `[CLS] A [SEP]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum TemplatePiece {
    Sequence {
        id: SequenceName,
        type_id: u32,
    },
    /// `id` is a key of the processor's `special_tokens`.
    SpecialToken {
        id: String,
        type_id: u32,
    },
}

/// What a [`TemplatePiece::SpecialToken`] stands for, which may be several tokens.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TemplateToken {
    pub id: String,
    pub ids: Vec<u32>,
    pub tokens: Vec<String>,
}

/// Puts framing tokens around the tokens of a text or a pair. `sep` and `cls` are each a token and its id.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum PostProcessor {
    /// Gives `cls A sep B sep`.
    BertProcessing {
        sep: (String, u32),
        cls: (String, u32),
    },
    /// Adds no token, and only trims offsets.
    ByteLevel(ByteLevel),
    /// Gives `cls A sep sep B sep`, and every type id is 0.
    RobertaProcessing {
        sep: (String, u32),
        cls: (String, u32),
        trim_offsets: bool,
        add_prefix_space: bool,
    },
    Sequence {
        processors: Vec<PostProcessor>,
    },
    /// Follows one template for a single text and another for a pair.
    TemplateProcessing {
        single: Vec<TemplatePiece>,
        pair: Vec<TemplatePiece>,
        special_tokens: BTreeMap<String, TemplateToken>,
    },
}

impl PostProcessor {
    /// Puts one token before each text.
    pub fn starting_with(token: (String, u32)) -> Self {
        Self::around_each(Some(token), None, 1)
    }

    /// Puts a token, which is given with its id, `before` each text and another `after` it.
    pub fn around_each(before: Option<(String, u32)>, after: Option<(String, u32)>, pair_type_id: u32) -> Self {
        let framed = |name, type_id| {
            let special = |(token, _): &(String, u32)| TemplatePiece::SpecialToken { id: token.clone(), type_id };
            let text = TemplatePiece::Sequence { id: name, type_id };
            before.iter().map(special).chain([text]).chain(after.iter().map(special)).collect::<Vec<_>>()
        };
        let single = framed(SequenceName::A, 0);
        let pair = [framed(SequenceName::A, 0), framed(SequenceName::B, pair_type_id)].concat();
        let mut special_tokens = BTreeMap::new();
        for (token, id) in before.into_iter().chain(after) {
            special_tokens
                .insert(token.clone(), TemplateToken { id: token.clone(), ids: vec![id], tokens: vec![token] });
        }
        Self::TemplateProcessing { single, pair, special_tokens }
    }
}

/// Rewrites a list of token strings on its way back to text.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type")]
pub enum Decoder {
    /// Turns the suffix that ends a word into a space.
    #[serde(rename = "BPEDecoder", alias = "BPE")]
    Bpe {
        suffix: String,
    },
    /// Turns tokens such as `<0x0A>` into the text of their bytes.
    ByteFallback,
    ByteLevel(ByteLevel),
    /// Collapses repeated tokens and then drops padding, as speech models need.
    #[serde(rename = "CTC")]
    Ctc {
        pad_token: String,
        word_delimiter_token: String,
        cleanup: bool,
    },
    /// Normalizes each token, as SentencePiece's denormalizer does. Format 1.0 lacks this.
    Denormalize(SentencePiece),
    /// Joins all tokens into one, so that later steps see the whole text.
    Fuse,
    Metaspace(Metaspace),
    Replace {
        pattern: Pattern,
        content: String,
    },
    /// Writes each "▁" as a space, but drops the one that opens the first token. With `squeezes_spaces`, tokens go on
    /// losing theirs until one has given some text. Format 1.0 lacks this.
    SentencePiece {
        squeezes_spaces: bool,
    },
    Sequence {
        decoders: Vec<Decoder>,
    },
    /// Removes `content` from each token, up to `start` times at its start and `stop` times at its end.
    Strip {
        content: char,
        start: usize,
        stop: usize,
    },
    /// Joins a token that has the prefix to the one before it, and puts a space before any other.
    WordPiece {
        prefix: String,
        cleanup: bool,
    },
}

/// The most steps in one sequence of normalizers, pre-tokenizers, post-processors or decoders.
const MAX_STEPS: usize = 256;

/// A component that may be a sequence of its own kind.
pub(crate) trait Nested: Sized {
    /// Its steps, if it is a sequence.
    fn children(&self) -> Option<&[Self]>;

    /// The steps in order, with all nesting removed.
    fn flatten(component: Option<&Self>) -> crate::Result<Vec<&Self>> {
        let mut steps = Vec::new();
        // This is a stack, so the step that comes next is last.
        let mut pending = Vec::from_iter(component);
        while let Some(step) = pending.pop() {
            match step.children() {
                Some(children) => pending.extend(children.iter().rev()),
                None => steps.push(step),
            }
        }
        if steps.len() > MAX_STEPS {
            return Err(bad_tokenizer!("the Sequence has {} steps, but at most {MAX_STEPS} are allowed", steps.len()));
        }
        Ok(steps)
    }
}

impl Nested for Normalizer {
    fn children(&self) -> Option<&[Self]> {
        if let Self::Sequence { normalizers } = self { Some(normalizers) } else { None }
    }
}

impl Nested for PreTokenizer {
    fn children(&self) -> Option<&[Self]> {
        if let Self::Sequence { pretokenizers } = self { Some(pretokenizers) } else { None }
    }
}

impl Nested for PostProcessor {
    fn children(&self) -> Option<&[Self]> {
        if let Self::Sequence { processors } = self { Some(processors) } else { None }
    }
}

impl Nested for Decoder {
    fn children(&self) -> Option<&[Self]> {
        if let Self::Sequence { decoders } = self { Some(decoders) } else { None }
    }
}
