//! Which token pads, begins or ends a row, and which inputs the model takes.
//!
//! The configuration decides. What it leaves open comes from the tokenizer.json, and then from the defaults that
//! transformers has for the model type.

use serde_json::{Map, Value, json};
use spanloom_core::{Engine, Slot};

use super::companions::Companions;
use super::model_types::{self, Family};
use crate::Side;
use crate::choice::choice;

choice! {
    /// A job that a special token does.
    ///
    /// ```
    /// use spanloom::{Role, Tokenizer};
    ///
    /// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?;
    /// assert_eq!(gpt2.role_id(Role::Eos), gpt2.token_to_id("<|endoftext|>"));
    /// assert_eq!(gpt2.role_id(Role::Pad), None);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
    Role, "role" {
        /// Fills short rows.
        #[default]
        Pad = "pad",
        /// Begins a text.
        Bos = "bos",
        /// Ends a text.
        Eos = "eos",
        /// Stands for unknown text.
        Unk = "unk",
        /// Stands for the whole row.
        Cls = "cls",
        /// Separates the texts of a pair.
        Sep = "sep",
        /// Hides a token.
        Mask = "mask",
    }
}

/// All roles, in such an order that `role as usize` is a role's index.
pub(crate) const ROLES: [Role; 7] = [Role::Pad, Role::Bos, Role::Eos, Role::Unk, Role::Cls, Role::Sep, Role::Mask];

impl Role {
    /// The name of its setting in a configuration, such as `pad_token`.
    pub(crate) fn setting_name(self) -> String {
        format!("{self}_token")
    }
}

/// The text of a token in a configuration, which gives either that text alone or an object with its flags.
pub(crate) fn content(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

/// The answers for one tokenizer, worked out when it is loaded.
pub(crate) struct Roles {
    /// The token of each of [`ROLES`]. Every one of them is in the vocabulary.
    tokens: [Option<String>; ROLES.len()],
    /// Whether `token_type_ids` is among the model's inputs.
    pub takes_type_ids: bool,
    pub padding_side: Side,
    /// The number of distinct tokens, added tokens included.
    pub vocab_size: usize,
}

impl Roles {
    pub fn new(engine: &Engine, companions: &Companions) -> Self {
        let family = family_of_model(engine, companions);
        let tokens = ROLES.map(|role| find_token(role, engine, companions, family));
        let has_cls = tokens[Role::Cls as usize].is_some();

        let spec = engine.spec();
        let vocab = spec.model.vocab();
        let new_tokens = spec.added_tokens.iter().filter(|token| vocab.id(&token.content).is_none()).count();
        Self {
            tokens,
            takes_type_ids: takes_type_ids(engine, companions, has_cls),
            padding_side: padding_side(companions, family),
            vocab_size: vocab.distinct() + new_tokens,
        }
    }

    pub fn token(&self, role: Role) -> Option<&str> {
        self.tokens[role as usize].as_deref()
    }

    /// The entries of a `tokenizer_config.json` that gives these roles. A role without a token is null.
    pub fn settings(&self) -> Map<String, Value> {
        let mut settings = Map::new();
        for role in ROLES {
            settings.insert(role.setting_name(), json!(self.token(role)));
        }
        let inputs = if self.takes_type_ids {
            json!(["input_ids", "token_type_ids", "attention_mask"])
        } else {
            json!(["input_ids", "attention_mask"])
        };
        settings.insert("model_input_names".into(), inputs);
        settings.insert("padding_side".into(), json!(self.padding_side.to_string()));
        settings
    }
}

/// The family of the model's type. If that is not known and the configuration names no role at all, it is the first
/// family whose tokens are all special tokens of this tokenizer.
fn family_of_model(engine: &Engine, companions: &Companions) -> Option<&'static Family> {
    if let Some(family) = model_types::model_type(companions).and_then(|name| Family::recognized(&name)) {
        return Some(family);
    }
    let names_a_role = ROLES.iter().any(|role| companions.has_setting(&role.setting_name()));
    if names_a_role { None } else { Family::with_all_tokens(|token| engine.is_special(token)) }
}

/// The first candidate for a role that is in the vocabulary.
fn find_token(role: Role, engine: &Engine, companions: &Companions, family: Option<&Family>) -> Option<String> {
    let is_in_vocabulary = |token: &&str| engine.token_to_id(token).is_some();
    let setting = role.setting_name();
    // The configuration has the last word, even if it says null or names a token that does not exist.
    if companions.has_setting(&setting) {
        return content(companions.setting(&setting)).filter(is_in_vocabulary).map(str::to_owned);
    }

    let spec = engine.spec();
    let stored_role = spec.roles.get(&setting).or(spec.roles.get(&role.to_string())).map(String::as_str);
    let used_by_component = match role {
        Role::Pad => spec.padding["pad_token"].as_str(),
        Role::Unk => spec.model.unk_token(),
        _ => None,
    };
    let of_class = model_types::tokenizer_type(companions).and_then(|name| model_types::default_token(&name, role));
    let of_family = family.and_then(|family| family.token(role));
    let candidates = [stored_role, used_by_component, of_class, of_family];
    candidates.into_iter().flatten().find(is_in_vocabulary).map(str::to_owned)
}

fn takes_type_ids(engine: &Engine, companions: &Companions, has_cls: bool) -> bool {
    if let Some(inputs) = companions.setting("model_input_names").as_array() {
        return inputs.contains(&json!("token_type_ids"));
    }
    if model_types::model_type(companions).is_some_and(|name| model_types::WITHOUT_TYPE_IDS.contains(&name.as_str())) {
        return false;
    }
    // Otherwise a model takes them if it is like BERT, which gives the `[SEP]` after a pair a type id of its own.
    let is_typed = |slot: &Slot| matches!(slot, Slot::Token { type_id: 1.., .. });
    has_cls && engine.frame(true, true).is_ok_and(|frame| frame.iter().any(is_typed))
}

fn padding_side(companions: &Companions, family: Option<&Family>) -> Side {
    if let Some(side) = companions.setting("padding_side").as_str().and_then(|side| side.parse().ok()) {
        return side;
    }
    let model_type = model_types::model_type(companions);
    let type_or_guess = model_type.as_deref().or(family.map(Family::name));
    let type_pads_left = type_or_guess.is_some_and(|name| name.starts_with("gemma") || name == "xlnet");

    // For other models the class decides: a Llama that names the general `PreTrainedTokenizerFast` pads on the right.
    let class = companions.setting("tokenizer_class").as_str().map(str::to_lowercase).or(model_type);
    let class_stem = class.as_deref().and_then(|class| class.split("tokenizer").next());
    let class_pads_left = class_stem.is_some_and(|stem| model_types::CLASSES_THAT_PAD_LEFT.contains(&stem));

    if type_pads_left || class_pads_left { Side::Left } else { Side::Right }
}
