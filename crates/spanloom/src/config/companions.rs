//! The files beside a tokenizer.json, which name its special tokens and the model's inputs.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use spanloom_core::Engine;
use spanloom_core::spec::Spec;

use super::Source;
use super::chat_templates;
use super::parse::fetch_object;
use super::roles::{ROLES, Roles, content};
use crate::Result;

const CONFIG: &str = "tokenizer_config.json";
/// The setting that lists the added tokens by id. Older versions of transformers did not write it.
const ADDED_TOKENS: &str = "added_tokens_decoder";
/// Settings that repeat what tokenizer.json says or point away from it, and so are not saved.
const STALE_SETTINGS: [&str; 6] =
    [ADDED_TOKENS, "auto_map", "fast_tokenizer_files", "name_or_path", "special_tokens_map_file", "tokenizer_file"];

/// What the files beside a tokenizer.json say. The default is that of a tokenizer.json that came alone.
#[derive(Clone, Debug, Default)]
pub(crate) struct Companions {
    /// `tokenizer_config.json`, filled up from `special_tokens_map.json` and `config.json`.
    config: Map<String, Value>,
    /// The chat templates that have files of their own, by file name. They overrule those in `config`.
    template_files: BTreeMap<String, String>,
}

impl Companions {
    /// Reads those of the files that the model has.
    pub fn fetch(source: &mut dyn Source) -> Result<Self> {
        let mut config = fetch_object(source, CONFIG)?;
        // As in transformers, `special_tokens_map.json` overrules a configuration of the older kind, and only fills the
        // gaps in a newer one.
        let overrules = !config.contains_key(ADDED_TOKENS);
        for (role, token) in fetch_object(source, "special_tokens_map.json")? {
            if overrules || !config.contains_key(&role) {
                config.insert(role, token);
            }
        }
        let mut of_model = fetch_object(source, "config.json")?;
        for name in ["model_type", "tokenizer_class"] {
            let is_set = config.get(name).is_some_and(Value::is_string);
            if !is_set && let Some(value) = of_model.remove(name) {
                config.insert(name.to_owned(), value);
            }
        }
        Ok(Self { config, template_files: chat_templates::fetch_files(source)? })
    }

    /// Gives a setting a value, unless the configuration has that setting.
    pub fn set_default(&mut self, name: &str, value: Value) {
        self.config.entry(name).or_insert(value);
    }

    /// Takes each role that the configuration leaves open from a file that names all of its own, so that none is guessed.
    pub fn settle_roles(&mut self, spec: &Spec) {
        for name in ROLES.map(|role| role.setting_name()) {
            self.set_default(&name, spec.roles.get(&name).cloned().into());
        }
    }

    /// Adds a chat template, under the name of the file that would hold it.
    pub fn add_template(&mut self, file: String, source: String) {
        self.template_files.insert(file, source);
    }

    /// The control tokens that the configuration names: its `chat_control_tokens`, and those that it calls special or
    /// gives a role, which transformers flags as special even if `tokenizer.json` does not.
    pub fn named_controls(&self) -> Vec<&str> {
        let listed = self.setting("chat_control_tokens").as_array().into_iter().flatten();
        let special = self.added_tokens().map(|(_, token)| token).filter(|token| token["special"] == true);
        let with_role = ROLES.iter().map(|role| self.setting(&role.setting_name()));
        listed.chain(special).chain(with_role).filter_map(content).collect()
    }

    /// The text that the chat templates write by themselves, in which the engine looks for control tokens.
    ///
    /// It is empty if `chat_control_tokens` lists those tokens, since there is then nothing to look for.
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

    /// Whether the configuration has this setting, even if it is null.
    pub fn has_setting(&self, name: &str) -> bool {
        self.config.contains_key(name)
    }

    /// The added tokens that the configuration lists, each after its id in decimal.
    pub fn added_tokens(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.setting(ADDED_TOKENS).as_object().into_iter().flatten()
    }

    /// The files to save. They spell out what defaults gave, and name the class that takes tokenizer.json as it is.
    pub fn to_files(&self, roles: &Roles, engine: &Engine) -> BTreeMap<String, String> {
        let mut config = self.config.clone();
        for name in STALE_SETTINGS {
            config.remove(name);
        }

        // A token that only the configuration names is unknown to the engine. But transformers adds it, so both its
        // entry and its role are saved as they were.
        let is_extra = |token: &Value| content(token).is_some_and(|token| engine.token_to_id(token).is_none());
        let mut extra_tokens = Map::new();
        for (id, token) in self.added_tokens() {
            if is_extra(token) {
                extra_tokens.insert(id.clone(), token.clone());
            }
        }
        if !extra_tokens.is_empty() {
            config.insert(ADDED_TOKENS.into(), extra_tokens.into());
        }
        for (name, value) in roles.settings() {
            let names_extra_token = value.is_null() && is_extra(self.setting(&name));
            if !names_extra_token {
                config.insert(name, value);
            }
        }
        config.insert("tokenizer_class".into(), "PreTrainedTokenizerFast".into());

        let mut files = self.template_files.clone();
        files.insert(CONFIG.into(), format!("{:#}\n", Value::from(config)));
        files
    }
}
