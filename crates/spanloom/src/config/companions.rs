//! The files beside a tokenizer.json, which name its special tokens and the model's inputs.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use spanloom_core::Engine;

use super::Fetch;
use super::chat_templates;
use super::parse::fetch_object;
use super::roles::{ROLES, Roles, content};
use crate::Result;

const CONFIG: &str = "tokenizer_config.json";

#[derive(Clone, Debug, Default)]
pub(crate) struct Companions {
    /// `tokenizer_config.json`, filled up from `special_tokens_map.json` and `config.json`.
    config: Map<String, Value>,
    /// The chat templates that have files of their own, by file name. They overrule those in `config`.
    template_files: BTreeMap<String, String>,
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
        let mut of_model = fetch_object(fetch, "config.json")?;
        for name in ["model_type", "tokenizer_class"] {
            if !config.get(name).is_some_and(Value::is_string) {
                config.extend(of_model.remove_entry(name));
            }
        }
        Ok(Self { config, template_files: chat_templates::fetch_files(fetch)? })
    }

    /// The control tokens that the configuration names: its `chat_control_tokens`, and those that it calls special or
    /// gives a role, which transformers flags as special even if `tokenizer.json` does not.
    pub fn named_controls(&self) -> Vec<&str> {
        let listed = self.setting("chat_control_tokens").as_array().into_iter().flatten();
        let added = self.setting("added_tokens_decoder").as_object().into_iter().flat_map(Map::values);
        let special = added.filter(|token| token["special"] == true);
        let with_role = ROLES.iter().map(|role| self.setting(&format!("{role}_token")));
        listed.chain(special).chain(with_role).filter_map(content).collect()
    }

    /// What the chat templates write by themselves. It is empty if `chat_control_tokens` says which tokens that holds.
    pub fn template_text(&self) -> String {
        let sources = if self.setting("chat_control_tokens").is_array() {
            Vec::new()
        } else if self.template_files.is_empty() {
            chat_templates::in_setting(self.setting("chat_template"))
        } else {
            self.template_files.values().map(String::as_str).collect()
        };
        let mut text = String::new();
        for source in sources {
            chat_templates::push_own_text(source, &mut text);
        }
        text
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
        for stale in [
            "added_tokens_decoder",
            "auto_map",
            "fast_tokenizer_files",
            "name_or_path",
            "special_tokens_map_file",
            "tokenizer_file",
        ] {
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
        let mut files = self.template_files.clone();
        files.insert(CONFIG.into(), format!("{:#}\n", Value::from(config)));
        files
    }
}
