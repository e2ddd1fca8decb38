//! The `model` of a tokenizer.json. Fields are named as in the file.
#![allow(missing_docs)]

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::score;
use crate::{Result, Vocab, bad_tokenizer};

#[derive(Clone, Debug)]
pub enum Model {
    Bpe(Bpe),
    WordPiece(WordPiece),
    WordLevel(WordLevel),
    Unigram(Unigram),
}

#[derive(Clone, Debug, Default)]
pub struct Bpe {
    pub vocab: Vocab,
    /// The ids of the left part, the right part and their product, from the first merge to the last.
    pub merges: Vec<[u32; 3]>,
    /// The two tokens of each merge, if the vocabulary has ids that stand for several.
    pub spelled_merges: Vec<[String; 2]>,
    /// Kept and saved, never applied.
    pub dropout: Option<f32>,
    pub unk_token: Option<String>,
    pub continuing_subword_prefix: Option<String>,
    pub end_of_word_suffix: Option<String>,
    pub fuse_unk: bool,
    pub byte_fallback: bool,
    pub ignore_merges: bool,
}

#[derive(Clone, Debug)]
pub struct WordPiece {
    pub vocab: Vocab,
    pub unk_token: String,
    pub continuing_subword_prefix: String,
    pub max_input_chars_per_word: usize,
}

#[derive(Clone, Debug)]
pub struct WordLevel {
    pub vocab: Vocab,
    pub unk_token: String,
}

#[derive(Clone, Debug)]
pub struct Unigram {
    pub vocab: Vocab,
    pub scores: Vec<f64>,
    /// The scores as written, with a comma after each. Printing and parsing them again could move their last bit.
    score_text: String,
    pub unk_id: Option<u32>,
    pub byte_fallback: bool,
}

impl Bpe {
    /// Appends the merge of two tokens, which must be in the vocabulary along with their product.
    pub fn push_merge(&mut self, left: &str, right: &str) -> Result<()> {
        let prefix = self.continuing_subword_prefix.as_deref().unwrap_or_default();
        let product = [left, right.get(prefix.len()..).unwrap_or(right)].concat();
        let id = |token: &str| {
            self.vocab.id(token).ok_or_else(|| {
                let number = self.merges.len() + 1;
                bad_tokenizer!(
                    "merge {number} ({left:?} + {right:?}) needs the token {token:?}, which is not in the vocabulary; \
                     take both from the same model"
                )
            })
        };
        let merge = [id(left)?, id(right)?, id(&product)?];
        self.merges.push(merge);
        self.spelled_merges.extend(self.vocab.has_shared_ids().then(|| [left.into(), right.into()]));
        Ok(())
    }

    /// Appends a merge written as `left right`. A `#version` line is skipped.
    pub fn push_merge_line(&mut self, line: &str) -> Result<()> {
        match line.split_once(' ') {
            _ if line.starts_with("#version") => Ok(()),
            Some((left, right)) if !right.contains(' ') => self.push_merge(left, right),
            _ => {
                Err(bad_tokenizer!("merge {} is {line:?}, not two tokens with a space between", self.merges.len() + 1))
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a `vocab`")]
struct Fields<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    vocab: &'a RawValue,
    #[serde(borrow)]
    merges: Option<&'a RawValue>,
    dropout: Option<f32>,
    unk_token: Option<String>,
    unk_id: Option<u32>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
    max_input_chars_per_word: Option<usize>,
    fuse_unk: Option<bool>,
    byte_fallback: Option<bool>,
    ignore_merges: Option<bool>,
    byte_level: Option<bool>,
}

impl Model {
    /// This model without the tokens whose ids are picked. The others keep their ids. It is for encoding, not for saving.
    pub(crate) fn without(&self, is_removed: impl Fn(u32) -> bool) -> Result<Self> {
        let mut kept = Vocab::default();
        for (token, id) in self.vocab().iter().filter(|&(_, id)| !is_removed(id)) {
            kept.push(token, id.into())?;
        }
        let mut model = self.clone();
        match &mut model {
            Self::Bpe(bpe) => {
                bpe.vocab = kept;
                bpe.merges.retain(|merge| !merge.iter().any(|&id| is_removed(id)));
            }
            Self::WordPiece(WordPiece { vocab, .. })
            | Self::WordLevel(WordLevel { vocab, .. })
            | Self::Unigram(Unigram { vocab, .. }) => *vocab = kept,
        }
        Ok(model)
    }

    /// The vocabulary, without added tokens.
    pub fn vocab(&self) -> &Vocab {
        match self {
            Self::Bpe(Bpe { vocab, .. })
            | Self::WordPiece(WordPiece { vocab, .. })
            | Self::WordLevel(WordLevel { vocab, .. })
            | Self::Unigram(Unigram { vocab, .. }) => vocab,
        }
    }

    /// The token that stands for unknown text.
    pub fn unk_token(&self) -> Option<&str> {
        match self {
            Self::Bpe(model) => model.unk_token.as_deref(),
            Self::WordPiece(WordPiece { unk_token, .. }) | Self::WordLevel(WordLevel { unk_token, .. }) => {
                Some(unk_token)
            }
            Self::Unigram(model) => model.vocab.token(model.unk_id?),
        }
    }

    /// Also returns format 2.0's `byte_level`.
    pub(super) fn from_json(json: &str) -> Result<(Self, bool)> {
        let fields: Fields = serde_json::from_str(json).map_err(without_position)?;
        let kind = fields.kind.clone().unwrap_or_else(|| {
            let word_piece = fields.max_input_chars_per_word.is_some() && fields.continuing_subword_prefix.is_some();
            let guesses = [
                (fields.merges.is_some(), "BPE"),
                (word_piece, "WordPiece"),
                (fields.vocab.get().starts_with('{'), "WordLevel"),
            ];
            guesses.iter().find(|guess| guess.0).map_or("Unigram", |guess| guess.1).into()
        });
        let byte_level = fields.byte_level == Some(true);
        Ok((Self::from_fields(&kind, fields).map_err(|error| error.at(kind))?, byte_level))
    }

    fn from_fields(kind: &str, fields: Fields) -> Result<Self> {
        fn required<T>(value: Option<T>, name: &str) -> Result<T> {
            value.ok_or_else(|| bad_tokenizer!("missing field `{name}`"))
        }
        let vocab = || Vocab::from_json(fields.vocab.get()).map_err(|error| error.at("vocab"));
        Ok(match kind {
            "BPE" => {
                if fields.dropout.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
                    return Err(bad_tokenizer!("`dropout` must be between 0 and 1"));
                }
                let mut model = Bpe {
                    spelled_merges: Vec::new(),
                    vocab: vocab()?,
                    merges: Vec::new(),
                    dropout: fields.dropout,
                    unk_token: fields.unk_token,
                    continuing_subword_prefix: fields.continuing_subword_prefix,
                    end_of_word_suffix: fields.end_of_word_suffix,
                    fuse_unk: fields.fuse_unk == Some(true),
                    byte_fallback: fields.byte_fallback == Some(true),
                    ignore_merges: fields.ignore_merges == Some(true),
                };
                visit(required(fields.merges, "merges")?.get(), Merges(&mut model))?;
                Self::Bpe(model)
            }
            "WordPiece" => Self::WordPiece(WordPiece {
                vocab: vocab()?,
                unk_token: required(fields.unk_token, "unk_token")?,
                continuing_subword_prefix: required(fields.continuing_subword_prefix, "continuing_subword_prefix")?,
                max_input_chars_per_word: required(fields.max_input_chars_per_word, "max_input_chars_per_word")?,
            }),
            "WordLevel" => {
                Self::WordLevel(WordLevel { vocab: vocab()?, unk_token: required(fields.unk_token, "unk_token")? })
            }
            "Unigram" => Self::Unigram(Unigram::from_fields(&fields)?),
            _ => return Err(bad_tokenizer!("this type is not supported, only BPE, WordPiece, WordLevel and Unigram")),
        })
    }
}

impl Unigram {
    fn from_fields(fields: &Fields) -> Result<Self> {
        let entries: Vec<(Text, &RawValue)> =
            serde_json::from_str(fields.vocab.get()).map_err(|error| without_position(error).at("vocab"))?;
        let (mut vocab, mut scores, mut score_text) = (Vocab::default(), Vec::new(), String::new());
        for (id, (Text(token), score)) in (0..).zip(entries) {
            vocab.push(&token, id)?;
            let value = score::parse(score.get());
            scores.push(value.ok_or_else(|| bad_tokenizer!("the score of {token:?} is {score}, not a finite number"))?);
            score_text.extend([score.get(), ","]);
        }
        if let Some(id) = fields.unk_id.filter(|&id| id as usize >= scores.len()) {
            return Err(bad_tokenizer!("`unk_id` is {id}, but the vocabulary has {} entries", scores.len()));
        }
        Ok(Self { vocab, scores, score_text, unk_id: fields.unk_id, byte_fallback: fields.byte_fallback == Some(true) })
    }
}

impl Vocab {
    /// Reads a JSON object of tokens and ids.
    pub fn from_json(json: &str) -> Result<Self> {
        visit(json, Entries)
    }
}

/// Positions count from the start of a fragment, so they would mislead.
fn without_position(error: serde_json::Error) -> crate::Error {
    let message = error.to_string();
    bad_tokenizer!("{}", message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message))
}

fn visit<'a, V: Visitor<'a>>(json: &'a str, visitor: V) -> Result<V::Value> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_any(visitor).and_then(|value| parser.end().map(|()| value)).map_err(without_position)
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

struct Entries;

impl<'de> Visitor<'de> for Entries {
    type Value = Vocab;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of tokens and their ids")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Vocab, A::Error> {
        let mut vocab = Vocab::default();
        while let Some(Text(token)) = map.next_key()? {
            let id = map.next_value().map_err(|error| de::Error::custom(format!("the id of {token:?}: {error}")))?;
            vocab.push(&token, id).map_err(de::Error::custom)?;
        }
        Ok(vocab)
    }
}

struct Merges<'a>(&'a mut Bpe);

impl<'de> Visitor<'de> for Merges<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of merges")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut merges: A) -> Result<(), A::Error> {
        while merges.next_element_seed(Merge(self.0))?.is_some() {}
        Ok(())
    }
}

struct Merge<'a>(&'a mut Bpe);

impl<'de> DeserializeSeed<'de> for Merge<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Merge<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a merge of two tokens")
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<(), E> {
        self.0.push_merge_line(line).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<(), A::Error> {
        match (parts.next_element()?, parts.next_element()?, parts.next_element::<de::IgnoredAny>()?) {
            (Some(Text(left)), Some(Text(right)), None) => self.0.push_merge(&left, &right).map_err(de::Error::custom),
            _ => Err(de::Error::custom(format!("merge {} does not have two tokens", self.0.merges.len() + 1))),
        }
    }
}

/// Serializes what a function yields, without collecting it.
struct List<F>(F);

impl<F: Fn() -> I, I: Iterator<Item: Serialize>> Serialize for List<F> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0())
    }
}

impl Serialize for Vocab {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl Serialize for Model {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        macro_rules! fields {
            ($kind:literal, $model:ident: $($field:ident),*) => {
                map.serialize_entry("type", $kind)?;
                $(map.serialize_entry(stringify!($field), &$model.$field)?;)*
            };
        }
        match self {
            Self::Bpe(model) => {
                fields!("BPE", model: dropout, unk_token, continuing_subword_prefix, end_of_word_suffix);
                map.serialize_entry("fuse_unk", &model.fuse_unk)?;
                map.serialize_entry("byte_fallback", &model.byte_fallback)?;
                map.serialize_entry("ignore_merges", &model.ignore_merges)?;
                map.serialize_entry("vocab", &model.vocab)?;
                let spell = |&[left, right, _]: &[u32; 3]| [left, right].map(|id| model.vocab.token(id));
                if model.spelled_merges.is_empty() {
                    map.serialize_entry("merges", &List(|| model.merges.iter().map(spell)))?;
                } else {
                    map.serialize_entry("merges", &model.spelled_merges)?;
                }
            }
            Self::WordPiece(model) => {
                fields!("WordPiece", model: unk_token, continuing_subword_prefix, max_input_chars_per_word, vocab);
            }
            Self::WordLevel(model) => {
                fields!("WordLevel", model: vocab, unk_token);
            }
            Self::Unigram(model) => {
                fields!("Unigram", model: unk_id, byte_fallback);
                let scores = || model.score_text.split(',').map(|score| serde_json::from_str::<&RawValue>(score).ok());
                map.serialize_entry("vocab", &List(|| model.vocab.entries().map(|entry| entry.0).zip(scores())))?;
            }
        }
        map.end()
    }
}
