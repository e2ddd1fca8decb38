//! Reading and writing a whole tokenizer.json.
//!
//! The small components are first read as plain JSON values. That lets [`upgrade`] and [`untyped`] bring every variety
//! of file into one form before it becomes Rust types, and lets an error name the component that it is about.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::model_json::{self, ParsedModel, SavedModel};
use super::{AddedToken, Decoder, Normalizer, PostProcessor, PreTokenizer, Spec, untyped, upgrade};
use crate::{Error, Result, bad_tokenizer};

/// The largest file that is read. The largest known ones have about 35 MB.
pub const MAX_FILE_BYTES: usize = 1 << 30;

/// The `version` of our own format, which is format 1.0 with SentencePiece's parts. It is the second form in which
/// tokenizers are stored, after format 1.0 itself.
const OWN_VERSION: &str = "spanloom-2";

const BYTE_ORDER_MARK: char = '\u{FEFF}';

/// The file with its model left as text, since that is large and is parsed straight into its final form.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a JSON object with a `model`")]
pub(super) struct File<'a> {
    pub version: Option<String>,
    #[serde(borrow)]
    pub model: &'a RawValue,
    #[serde(default)]
    pub truncation: Value,
    #[serde(default)]
    pub padding: Value,
    #[serde(default)]
    pub added_tokens: Value,
    #[serde(default)]
    pub normalizer: Value,
    /// Only format 2.0 has this.
    #[serde(default)]
    pub piece_normalizer: Value,
    #[serde(default)]
    pub pre_tokenizer: Value,
    #[serde(default)]
    pub post_processor: Value,
    #[serde(default)]
    pub decoder: Value,
    /// Only format 2.0 has this.
    #[serde(default)]
    pub role_to_token: Value,
}

/// A file as it is written, with its keys in this order.
#[derive(Serialize)]
struct SavedFile<'a> {
    version: &'a str,
    truncation: &'a Value,
    padding: &'a Value,
    added_tokens: &'a [AddedToken],
    normalizer: &'a Option<Normalizer>,
    pre_tokenizer: &'a Option<PreTokenizer>,
    post_processor: &'a Option<PostProcessor>,
    decoder: &'a Option<Decoder>,
    model: SavedModel<'a>,
}

impl Spec {
    /// Reads the text of a tokenizer.json.
    pub fn from_json(json: &str) -> Result<Self> {
        let json = json.trim_start_matches(BYTE_ORDER_MARK);
        if json.len() > MAX_FILE_BYTES {
            return Err(bad_tokenizer!("a tokenizer.json may have at most {MAX_FILE_BYTES} bytes"));
        }
        let mut file: File = serde_json::from_str(json).map_err(|error| not_a_tokenizer(json, &error))?;
        let ParsedModel { model, byte_level } =
            model_json::parse(file.model.get()).map_err(|error| error.at("model"))?;

        // A file that uses the fields of format 2.0 is read as that, whichever version it names.
        let has_new_fields = !file.piece_normalizer.is_null() || byte_level;
        match file.version.as_deref() {
            None | Some("1.0" | OWN_VERSION) if !has_new_fields => {}
            Some(later) if later.starts_with("spanloom-") => {
                return Err(bad_tokenizer!("version: {later:?} is later than {OWN_VERSION:?}; upgrade spanloom"));
            }
            None | Some("1.0" | "2.0") => upgrade::rewrite_as_1_0(&mut file, &model, byte_level)?,
            Some(other) => {
                return Err(bad_tokenizer!("version: the format {other:?} is not supported, only \"1.0\" and \"2.0\""));
            }
        }
        untyped::name_normalizers(&mut file.normalizer);
        untyped::name_post_processors(&mut file.post_processor);
        untyped::name_decoders(&mut file.decoder);

        Ok(Self {
            truncation: file.truncation,
            padding: file.padding,
            added_tokens: component("added_tokens", file.added_tokens)?.unwrap_or_default(),
            normalizer: component("normalizer", file.normalizer)?,
            pre_tokenizer: component("pre_tokenizer", file.pre_tokenizer)?,
            model: Arc::new(model),
            post_processor: component("post_processor", file.post_processor)?,
            decoder: component("decoder", file.decoder)?,
            roles: component("role_to_token", file.role_to_token)?.unwrap_or_default(),
        })
    }

    /// The text of a format 1.0 file, which has the [`Spec::losses`]. Equal specs give equal text.
    pub fn to_json(&self) -> String {
        self.write("1.0", &self.portable_added_tokens(), &self.portable_normalizer(), &self.portable_decoder())
    }

    /// A text from which [`Spec::from_json`] gives this very spec back. It is of format 1.0 if that is enough.
    pub fn to_lossless_json(&self) -> String {
        let version = if self.is_portable() { "1.0" } else { OWN_VERSION };
        self.write(version, &self.added_tokens, &self.normalizer, &self.decoder)
    }

    fn write(
        &self,
        version: &str,
        added_tokens: &[AddedToken],
        normalizer: &Option<Normalizer>,
        decoder: &Option<Decoder>,
    ) -> String {
        let saved = SavedFile {
            version,
            truncation: &self.truncation,
            padding: &self.padding,
            added_tokens,
            normalizer,
            pre_tokenizer: &self.pre_tokenizer,
            post_processor: &self.post_processor,
            decoder,
            model: SavedModel { model: &self.model, is_lossless: version == OWN_VERSION },
        };
        serde_json::to_string(&saved).expect("a spec has only string keys")
    }
}

/// Reads the component under the key `name`, which may be null. An error starts with that key and the component's type.
fn component<T: DeserializeOwned>(name: &str, value: Value) -> Result<Option<T>> {
    let kind = value["type"].as_str().map(|kind| format!(" {kind}")).unwrap_or_default();
    serde_json::from_value(value).map_err(|error| {
        // "Variant" is Rust's word, and means nothing to someone who is looking at a JSON file.
        let problem = error.to_string().replace("unknown variant", "unsupported value");
        bad_tokenizer!("{name}{kind}: {problem}")
    })
}

/// Says what a text that cannot be parsed probably is. Most such files are downloads that went wrong.
fn not_a_tokenizer(json: &str, error: &serde_json::Error) -> Error {
    let start = json.trim_start();
    if start.is_empty() {
        bad_tokenizer!("the file is empty; download it again")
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
