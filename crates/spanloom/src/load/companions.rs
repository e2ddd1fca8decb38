//! The files beside a tokenizer.json, which name its special tokens and the model's inputs.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use spanloom_core::Engine;

use super::Fetch;
use super::roles::{Roles, content};
use crate::{Result, bad_tokenizer};

const CONFIG: &str = "tokenizer_config.json";
const CHAT_TEMPLATE: &str = "chat_template.jinja";

#[derive(Clone, Debug, Default)]
pub(crate) struct Companions {
    /// `tokenizer_config.json`, filled up from `special_tokens_map.json` and with the `model_type` of `config.json`.
    config: Map<String, Value>,
    chat_template: Option<String>,
}

pub(super) fn fetch_object(fetch: &mut Fetch, name: &str) -> Result<Map<String, Value>> {
    let Some(text) = fetch(name)? else { return Ok(Map::new()) };
    // Python writes these two, which JSON does not have.
    let finite = || serde_json::from_str(&text.replace("Infinity", "1e308").replace("NaN", "null"));
    let parsed = serde_json::from_str(&text).or_else(|error| finite().map_err(|_| error));
    parsed
        .map_err(|error| bad_tokenizer!("{name} is not a valid JSON object ({error}); repair it or download it again"))
}

impl Companions {
    pub fn fetch(fetch: &mut Fetch) -> Result<Self> {
        let mut config = fetch_object(fetch, CONFIG)?;
        // As in transformers, the older file overrules a configuration that is as old.
        let overrules = !config.contains_key("added_tokens_decoder");
        for (role, token) in fetch_object(fetch, "special_tokens_map.json")? {
            if overrules || !config.contains_key(&role) {
                config.insert(role, token);
            }
        }
        config.extend(fetch_object(fetch, "config.json")?.remove_entry("model_type"));
        Ok(Self { config, chat_template: fetch(CHAT_TEMPLATE)? })
    }

    /// A value of the configuration, or null.
    pub fn setting(&self, name: &str) -> &Value {
        self.config.get(name).unwrap_or(&Value::Null)
    }

    pub fn has_setting(&self, name: &str) -> bool {
        self.config.contains_key(name)
    }

    /// The files to save. They spell out what defaults gave, and name the class that takes tokenizer.json as it is.
    pub fn to_files(&self, roles: &Roles, engine: &Engine) -> BTreeMap<String, String> {
        let mut config = self.config.clone();
        // These repeat or point away from what tokenizer.json says.
        for stale in ["added_tokens_decoder", "auto_map", "name_or_path", "special_tokens_map_file", "tokenizer_file"] {
            config.remove(stale);
        }
        // Tokens that only the configuration names are not the engine's, but transformers adds them.
        let is_extra = |token: &Value| content(token).is_some_and(|token| engine.token_to_id(token).is_none());
        let listed = self.setting("added_tokens_decoder").as_object().into_iter().flatten();
        let extra: Map<_, _> =
            listed.filter(|entry| is_extra(entry.1)).map(|(id, token)| (id.clone(), token.clone())).collect();
        config.extend((!extra.is_empty()).then(|| ("added_tokens_decoder".into(), extra.into())));
        config.extend(roles.settings().filter(|(name, value)| !value.is_null() || !is_extra(self.setting(name))));
        config.insert("tokenizer_class".into(), "PreTrainedTokenizerFast".into());
        let template = self.chat_template.clone().map(|template| (CHAT_TEMPLATE.into(), template));
        [(CONFIG.into(), format!("{:#}\n", Value::from(config)))].into_iter().chain(template).collect()
    }
}
