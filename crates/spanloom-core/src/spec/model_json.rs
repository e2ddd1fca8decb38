//! Reading and writing the `model` of a tokenizer.json.
//!
//! The vocabulary and the merges are nearly all of a file. So they never become a tree of JSON values: they stay text
//! until the model's type is known, and serde's visitors then put each entry straight into its final place.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Bpe, Model, Ranking, Unigram, WordLevel, WordPiece};
use crate::{Error, Result, Vocab, bad_tokenizer};

pub(super) struct ParsedModel {
    pub model: Model,
    /// Format 2.0's flag for a vocabulary in the byte-level alphabet. Format 1.0 says so in the pre-tokenizer.
    pub byte_level: bool,
}

/// Reads the JSON object of a model.
pub(super) fn parse(json: &str) -> Result<ParsedModel> {
    let fields: Fields = serde_json::from_str(json).map_err(without_position)?;
    let byte_level = fields.byte_level == Some(true);
    let kind = fields.kind.clone().unwrap_or_else(|| fields.guess_kind().to_owned());
    let model = match kind.as_str() {
        "BPE" => fields.into_bpe().map(Model::Bpe),
        "WordPiece" => fields.into_word_piece().map(Model::WordPiece),
        "WordLevel" => fields.into_word_level().map(Model::WordLevel),
        "Unigram" => fields.into_unigram().map(Model::Unigram),
        _ => Err(bad_tokenizer!("this type is not supported, only BPE, WordPiece, WordLevel and Unigram")),
    };
    Ok(ParsedModel { model: model.map_err(|error| error.at(kind))?, byte_level })
}

/// The fields of all four types of model together.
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
    /// Only format 2.0 has this.
    byte_level: Option<bool>,
    /// Only our own format has these three.
    ranking: Option<Ranking>,
    f32_scores: Option<bool>,
    never_matched: Option<Vec<u32>>,
}

impl Fields<'_> {
    /// The type of a model that does not name it, as those of GPT-2, BERT and XLM-R do not. `tokenizers` tries the
    /// types in this order.
    fn guess_kind(&self) -> &'static str {
        if self.merges.is_some() {
            "BPE"
        } else if self.max_input_chars_per_word.is_some() && self.continuing_subword_prefix.is_some() {
            "WordPiece"
        } else if self.vocab.get().starts_with('{') {
            "WordLevel"
        } else {
            "Unigram"
        }
    }

    fn parse_vocab(&self) -> Result<Vocab> {
        Vocab::from_json(self.vocab.get()).map_err(|error| error.at("vocab"))
    }

    fn into_bpe(self) -> Result<Bpe> {
        if self.dropout.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            return Err(bad_tokenizer!("`dropout` must be between 0 and 1"));
        }
        let mut model = Bpe {
            vocab: self.parse_vocab()?,
            merges: Vec::new(),
            spelled_merges: Vec::new(),
            dropout: self.dropout,
            unk_token: self.unk_token,
            continuing_subword_prefix: self.continuing_subword_prefix,
            end_of_word_suffix: self.end_of_word_suffix,
            fuse_unk: self.fuse_unk == Some(true),
            byte_fallback: self.byte_fallback == Some(true),
            ignore_merges: self.ignore_merges == Some(true),
            ranking: self.ranking,
        };
        let merges = required(self.merges, "merges")?;
        visit(merges.get(), MergeListVisitor { model: &mut model })?;
        Ok(model)
    }

    fn into_word_piece(self) -> Result<WordPiece> {
        Ok(WordPiece {
            vocab: self.parse_vocab()?,
            unk_token: required(self.unk_token, "unk_token")?,
            continuing_subword_prefix: required(self.continuing_subword_prefix, "continuing_subword_prefix")?,
            max_input_chars_per_word: required(self.max_input_chars_per_word, "max_input_chars_per_word")?,
        })
    }

    fn into_word_level(self) -> Result<WordLevel> {
        Ok(WordLevel { vocab: self.parse_vocab()?, unk_token: required(self.unk_token, "unk_token")? })
    }

    fn into_unigram(self) -> Result<Unigram> {
        // This vocabulary is a list of pairs of a token and its score.
        let entries: Vec<(Text, &RawValue)> =
            serde_json::from_str(self.vocab.get()).map_err(|error| without_position(error).at("vocab"))?;
        let entries = entries.into_iter().map(|(Text(token), score)| (token, score.get()));
        let mut model = Unigram::from_written_scores(entries, self.unk_id, self.byte_fallback == Some(true))?;
        if self.f32_scores == Some(true) {
            model.restore_f32_scores();
        }
        model.never_matched = self.never_matched.unwrap_or_default();
        model.never_matched.sort_unstable();
        Ok(model)
    }
}

fn required<T>(value: Option<T>, name: &str) -> Result<T> {
    value.ok_or_else(|| bad_tokenizer!("missing field `{name}`"))
}

impl Vocab {
    /// Reads a JSON object of tokens and ids.
    pub fn from_json(json: &str) -> Result<Self> {
        visit(json, VocabVisitor)
    }
}

/// Converts an error, and leaves out its line and column. They count from the start of a fragment, so they would mislead.
fn without_position(error: serde_json::Error) -> Error {
    let message = error.to_string();
    let problem = message.rsplit_once(" at line ").map_or(message.as_str(), |(problem, _)| problem);
    bad_tokenizer!("{problem}")
}

/// Runs a visitor on the one JSON value that `json` must hold.
fn visit<'a, V: Visitor<'a>>(json: &'a str, visitor: V) -> Result<V::Value> {
    let mut parser = serde_json::Deserializer::from_str(json);
    let value = parser.deserialize_any(visitor).map_err(without_position)?;
    parser.end().map_err(without_position)?;
    Ok(value)
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// Reads `{"a": 0, "b": 1}`.
struct VocabVisitor;

impl<'de> Visitor<'de> for VocabVisitor {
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

/// Appends a list of merges to a model.
struct MergeListVisitor<'a> {
    model: &'a mut Bpe,
}

impl<'de> Visitor<'de> for MergeListVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list of merges")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut merges: A) -> Result<(), A::Error> {
        // Reading an element is what appends it.
        while merges.next_element_seed(MergeVisitor { model: self.model })?.is_some() {}
        Ok(())
    }
}

/// Appends one merge to a model. It may be written `"a b"` or `["a", "b"]`.
struct MergeVisitor<'a> {
    model: &'a mut Bpe,
}

impl<'de> DeserializeSeed<'de> for MergeVisitor<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for MergeVisitor<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a merge of two tokens")
    }

    fn visit_str<E: de::Error>(self, line: &str) -> Result<(), E> {
        self.model.push_merge_line(line).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<(), A::Error> {
        let left = parts.next_element()?;
        let right = parts.next_element()?;
        let surplus = parts.next_element::<de::IgnoredAny>()?;
        let (Some(Text(left)), Some(Text(right)), None) = (left, right, surplus) else {
            return Err(de::Error::custom(format!("merge {} does not have two tokens", self.model.merges.len() + 1)));
        };
        self.model.push_merge(&left, &right).map_err(de::Error::custom)
    }
}

impl Serialize for Vocab {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

/// The merges of a model, which are written as pairs of tokens.
struct Merges<'a>(&'a Bpe);

impl Serialize for Merges<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(Bpe { vocab, merges, spelled_merges, .. }) = self;
        if spelled_merges.is_empty() {
            out.collect_seq(merges.iter().map(|&[left, right, _]| [vocab.token(left), vocab.token(right)]))
        } else {
            spelled_merges.serialize(out)
        }
    }
}

/// The tokens of a model, each with its score just as that was read.
struct ScoredTokens<'a>(&'a Unigram);

impl Serialize for ScoredTokens<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(model) = self;
        let tokens = model.vocab.entries().map(|(token, _)| token);
        let scores = model.written_scores().map(|score| RawValue::from_string(score.into_owned()).ok());
        out.collect_seq(tokens.zip(scores))
    }
}

/// A model as it is written.
pub(super) struct SavedModel<'a> {
    pub model: &'a Model,
    /// Whether to write the fields that format 1.0 lacks.
    pub is_lossless: bool,
}

impl Serialize for SavedModel<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut map = out.serialize_map(None)?;
        match self.model {
            Model::Bpe(model) => {
                map.serialize_entry("type", "BPE")?;
                map.serialize_entry("dropout", &model.dropout)?;
                map.serialize_entry("unk_token", &model.unk_token)?;
                map.serialize_entry("continuing_subword_prefix", &model.continuing_subword_prefix)?;
                map.serialize_entry("end_of_word_suffix", &model.end_of_word_suffix)?;
                map.serialize_entry("fuse_unk", &model.fuse_unk)?;
                map.serialize_entry("byte_fallback", &model.byte_fallback)?;
                map.serialize_entry("ignore_merges", &model.ignore_merges)?;
                map.serialize_entry("vocab", &model.vocab)?;
                map.serialize_entry("merges", &Merges(model))?;
                if self.is_lossless {
                    map.serialize_entry("ranking", &model.ranking)?;
                }
            }
            Model::WordPiece(model) => {
                map.serialize_entry("type", "WordPiece")?;
                map.serialize_entry("unk_token", &model.unk_token)?;
                map.serialize_entry("continuing_subword_prefix", &model.continuing_subword_prefix)?;
                map.serialize_entry("max_input_chars_per_word", &model.max_input_chars_per_word)?;
                map.serialize_entry("vocab", &model.vocab)?;
            }
            Model::WordLevel(model) => {
                map.serialize_entry("type", "WordLevel")?;
                map.serialize_entry("vocab", &model.vocab)?;
                map.serialize_entry("unk_token", &model.unk_token)?;
            }
            Model::Unigram(model) => {
                map.serialize_entry("type", "Unigram")?;
                map.serialize_entry("unk_id", &model.unk_id)?;
                map.serialize_entry("byte_fallback", &model.byte_fallback)?;
                map.serialize_entry("vocab", &ScoredTokens(model))?;
                if self.is_lossless {
                    map.serialize_entry("f32_scores", &model.has_f32_scores)?;
                    map.serialize_entry("never_matched", &model.never_matched)?;
                }
            }
        }
        map.end()
    }
}
