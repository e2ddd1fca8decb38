//! tokenizer.json as data: read from format 1.0 or 2.0, written as 1.0.

mod components;
mod dialect;
mod model;
mod score;
mod upgrade;
pub(crate) mod vocab;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use components::*;
pub use model::{Bpe, Model, Unigram, WordLevel, WordPiece};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use crate::{Result, bad_tokenizer};

/// The pattern that a `ByteLevel` pre-tokenizer splits by.
pub(crate) const GPT2_PATTERN: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";

/// Everything in a tokenizer.json.
#[derive(Clone, Debug)]
pub struct Spec {
    /// Kept and saved, never applied.
    pub truncation: Value,
    /// Kept and saved, never applied.
    pub padding: Value,
    /// In file order, which decides their ids.
    pub added_tokens: Vec<AddedToken>,
    /// Rewrites the text.
    pub normalizer: Option<Normalizer>,
    /// Cuts it into words.
    pub pre_tokenizer: Option<PreTokenizer>,
    /// Cuts words into tokens.
    pub model: Arc<Model>,
    /// Frames the tokens.
    pub post_processor: Option<PostProcessor>,
    /// Turns tokens back into text.
    pub decoder: Option<Decoder>,
    /// Format 2.0's `role_to_token`, for which format 1.0 has no place.
    pub roles: BTreeMap<String, String>,
}

/// The file with its model left as text, since that is large and is parsed straight into its final form.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON object with a `model`")]
struct File<'a> {
    version: Option<String>,
    #[serde(borrow)]
    model: &'a RawValue,
    #[serde(default)]
    truncation: Value,
    #[serde(default)]
    padding: Value,
    #[serde(default)]
    added_tokens: Value,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    piece_normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
    #[serde(default)]
    decoder: Value,
    #[serde(default)]
    role_to_token: Value,
}

/// The largest file that is read. The largest known ones have about 35 MB.
pub const MAX_FILE_BYTES: usize = 1 << 30;

impl Spec {
    /// A model with no other component.
    pub fn new(model: Model) -> Self {
        Self {
            truncation: Value::Null,
            padding: Value::Null,
            added_tokens: Vec::new(),
            normalizer: None,
            pre_tokenizer: None,
            model: Arc::new(model),
            post_processor: None,
            decoder: None,
            roles: BTreeMap::new(),
        }
    }

    /// Reads the text of a tokenizer.json.
    pub fn from_json(json: &str) -> Result<Self> {
        let json = json.trim_start_matches('\u{FEFF}');
        if json.len() > MAX_FILE_BYTES {
            return Err(bad_tokenizer!("a tokenizer.json may have at most {MAX_FILE_BYTES} bytes"));
        }
        let mut file: File = serde_json::from_str(json).map_err(|error| not_a_tokenizer(json, &error))?;
        let (model, byte_level) = Model::from_json(file.model.get()).map_err(|error| error.at("model"))?;
        match file.version.as_deref() {
            None | Some("1.0") if file.piece_normalizer.is_null() && !byte_level => {}
            None | Some("1.0" | "2.0") => upgrade::rewrite_as_1_0(&mut file, &model, byte_level)?,
            Some(other) => {
                return Err(bad_tokenizer!("version: the format {other:?} is not supported, only \"1.0\" and \"2.0\""));
            }
        }
        name_normalizers(&mut file.normalizer);
        name_post_processors(&mut file.post_processor);
        name_decoders(&mut file.decoder);
        Ok(Self {
            truncation: file.truncation,
            padding: file.padding,
            added_tokens: component::<Option<_>>("added_tokens", file.added_tokens)?.unwrap_or_default(),
            normalizer: component("normalizer", file.normalizer)?,
            pre_tokenizer: component("pre_tokenizer", file.pre_tokenizer)?,
            model: Arc::new(model),
            post_processor: component("post_processor", file.post_processor)?,
            decoder: component("decoder", file.decoder)?,
            roles: component::<Option<_>>("role_to_token", file.role_to_token)?.unwrap_or_default(),
        })
    }

    /// The text of a format 1.0 file. Equal specs give equal text.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Saved<'a> {
            version: &'a str,
            truncation: &'a Value,
            padding: &'a Value,
            added_tokens: &'a [AddedToken],
            normalizer: &'a Option<Normalizer>,
            pre_tokenizer: &'a Option<PreTokenizer>,
            post_processor: &'a Option<PostProcessor>,
            decoder: &'a Option<Decoder>,
            model: &'a Model,
        }
        let Self {
            truncation, padding, added_tokens, normalizer, pre_tokenizer, model, post_processor, decoder, ..
        } = self;
        let saved = Saved {
            version: "1.0",
            truncation,
            padding,
            added_tokens,
            normalizer,
            pre_tokenizer,
            post_processor,
            decoder,
            model,
        };
        serde_json::to_string(&saved).expect("a spec has only string keys")
    }
}

fn component<T: DeserializeOwned>(name: &str, value: Value) -> Result<T> {
    let kind = value["type"].as_str().map(|kind| format!(" {kind}")).unwrap_or_default();
    serde_json::from_value(value).map_err(|error| {
        bad_tokenizer!("{name}{kind}: {}", error.to_string().replace("unknown variant", "unsupported value"))
    })
}

fn not_a_tokenizer(json: &str, error: &serde_json::Error) -> crate::Error {
    let start = json.trim_start();
    if start.is_empty() {
        bad_tokenizer!("the tokenizer.json is empty; download it again")
    } else if start.starts_with("version https://git-lfs") {
        bad_tokenizer!("this is a Git LFS pointer, not the tokenizer.json itself; run `git lfs pull`")
    } else if start.starts_with('<') {
        bad_tokenizer!("this is a web page, not a tokenizer.json; download the raw file")
    } else if error.is_eof() {
        bad_tokenizer!("the tokenizer.json is cut short ({error}); download it again")
    } else {
        bad_tokenizer!("this is not a valid tokenizer.json: {error}")
    }
}

/// Gives `type` to a component and to those in its `children`, by the first of `fields` that it has.
fn name_by_fields(component: &mut Value, children: &str, fields: &[(&str, &str)], overrule: &[&str]) {
    let Some(object) = component.as_object_mut() else { return };
    let named = object.get("type").and_then(Value::as_str).is_some_and(|kind| !overrule.contains(&kind));
    if let Some((_, kind)) = fields.iter().find(|(field, _)| !named && object.contains_key(*field)) {
        object.insert("type".into(), (*kind).into());
    }
    for child in object.get_mut(children).and_then(Value::as_array_mut).into_iter().flatten() {
        name_by_fields(child, children, fields, overrule);
    }
}

fn name_normalizers(normalizer: &mut Value) {
    let fields = [
        ("clean_text", "BertNormalizer"),
        ("strip_left", "Strip"),
        ("normalizers", "Sequence"),
        ("precompiled_charsmap", "Precompiled"),
        ("pattern", "Replace"),
        ("prepend", "Prepend"),
    ];
    name_by_fields(normalizer, "normalizers", &fields, &[]);
}

/// `tokenizers` tells BERT's processor from RoBERTa's by their fields, whatever `type` says.
fn name_post_processors(processor: &mut Value) {
    let framed = ["BertProcessing", "RobertaProcessing"];
    let fields = [("cls", framed[0]), ("single", "TemplateProcessing"), ("processors", "Sequence")];
    name_by_fields(processor, "processors", &fields, &framed);
    fn promote(processor: &mut Value) {
        let trims = ["trim_offsets", "add_prefix_space"].iter().all(|field| processor[field].is_boolean());
        if trims && processor["type"] == "BertProcessing" {
            processor["type"] = "RobertaProcessing".into();
        }
        processor.get_mut("processors").and_then(Value::as_array_mut).into_iter().flatten().for_each(promote);
    }
    promote(processor);
}

fn name_decoders(decoder: &mut Value) {
    let fields = [
        ("suffix", "BPEDecoder"),
        ("prefix", "WordPiece"),
        ("pad_token", "CTC"),
        ("decoders", "Sequence"),
        ("pattern", "Replace"),
        ("stop", "Strip"),
    ];
    name_by_fields(decoder, "decoders", &fields, &[]);
}
