//! Which token pads, begins or ends a row, and which inputs the model takes.
//!
//! The configuration decides. What it leaves open comes from the tokenizer.json, and then from the defaults that
//! transformers has for the model type.

use serde_json::{Value, json};
use spanloom_core::{Engine, Slot};

use super::companions::Companions;
use crate::Side;
use crate::choice::choice;

choice! {
    /// A job that a special token does.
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

pub(crate) const ROLES: [Role; 7] = [Role::Pad, Role::Bos, Role::Eos, Role::Unk, Role::Cls, Role::Sep, Role::Mask];

/// Model types, and their tokens in the order of `ROLES`, with `-` for none.
const FAMILIES: [(&str, &str); 12] = [
    (
        "bert convbert distilbert dpr electra ernie layoutlm mobilebert modernbert squeezebert",
        "[PAD] - - [UNK] [CLS] [SEP] [MASK]",
    ),
    ("bart camembert led longformer mbart roberta xlm-roberta", "<pad> <s> </s> <unk> <s> </s> <mask>"),
    ("codegen gpt2 gpt_neo gptj opt whisper", "- <|endoftext|> <|endoftext|> <|endoftext|> - - -"),
    ("mt5 t5", "<pad> - </s> <unk> - - -"),
    ("llama mistral", "- <s> </s> <unk> - - -"),
    ("gemma gemma2 gemma3 gemma3_text", "<pad> <bos> <eos> <unk> - - <mask>"),
    ("albert", "<pad> [CLS] [SEP] <unk> [CLS] [SEP] [MASK]"),
    ("deberta deberta-v2", "[PAD] [CLS] [SEP] [UNK] [CLS] [SEP] [MASK]"),
    ("mpnet", "<pad> <s> </s> [UNK] <s> </s> <mask>"),
    ("gpt_neox", "<|padding|> <|endoftext|> <|endoftext|> <|endoftext|> - - -"),
    ("dna", "[PAD] [BOS] [EOS] - - - -"),
    ("qwen2 qwen3", "<|endoftext|> - <|endoftext|> <|endoftext|> - - -"),
];
const PADS_LEFT: [&str; 5] = ["codellama", "cohere", "ergo", "llama", "siglip2"];
const WITHOUT_TYPE_IDS: [&str; 4] = ["albert", "distilbert", "modernbert", "xlnet"];

/// The model type that the tokenizer's class is named after: "bert" for `BertTokenizerFast`.
fn type_of_class(companions: &Companions) -> Option<String> {
    let (name, _) = companions.setting("tokenizer_class").as_str()?.split_once("Tokenizer")?;
    Some(name.to_lowercase()).filter(|name| !matches!(&**name, "" | "pretrained"))
}

/// The model type, or else what the tokenizer's class says of it.
pub(crate) fn model_type(companions: &Companions) -> Option<String> {
    companions.setting("model_type").as_str().map(str::to_owned).or_else(|| type_of_class(companions))
}

/// The model type whose tokenizer this is. The class decides, since a RoBERTa model may come with BERT's tokenizer.
pub(crate) fn tokenizer_type(companions: &Companions) -> Option<String> {
    let is_known = |name: &String| default_token(name, Role::Unk).is_some();
    type_of_class(companions).filter(is_known).or_else(|| model_type(companions))
}

pub(crate) fn default_token(model_type: &str, role: Role) -> Option<&'static str> {
    let family = FAMILIES
        .iter()
        .find(|family| family.0.split(' ').any(|name| name == model_type || name.replace('-', "") == model_type))?;
    family.1.split(' ').nth(role as usize).filter(|&token| token != "-")
}

/// A token in a configuration is its text, or an object with its flags.
pub(crate) fn content(token: &Value) -> Option<&str> {
    token.as_str().or(token["content"].as_str())
}

pub(crate) struct Roles {
    tokens: [Option<String>; 7],
    pub takes_type_ids: bool,
    pub padding_side: Side,
    pub vocab_size: usize,
}

impl Roles {
    pub fn new(engine: &Engine, companions: &Companions) -> Self {
        let spec = engine.spec();
        let model_type = model_type(companions);
        let tokenizer_type = tokenizer_type(companions);
        // If the model's type is not known, a family whose special tokens are all there is taken to be it.
        let has_all =
            |family: &&(&str, &str)| family.1.split(' ').all(|token| token == "-" || engine.is_special(token));
        let guessed = || FAMILIES.iter().find(has_all)?.0.split(' ').next();
        let is_configured = ROLES.iter().any(|role| companions.has_setting(&format!("{role}_token")));
        let family = model_type
            .as_deref()
            .filter(|name| default_token(name, Role::Unk).is_some())
            .or_else(|| guessed().filter(|_| !is_configured));
        let tokens = ROLES.map(|role| {
            let name = format!("{role}_token");
            let in_file = match role {
                Role::Pad => spec.padding["pad_token"].as_str(),
                Role::Unk => spec.model.unk_token(),
                _ => None,
            };
            let stored = spec.roles.get(&name).or(spec.roles.get(&role.to_string())).map(String::as_str);
            let default = |family: Option<&str>| default_token(family?, role);
            let candidates = if companions.has_setting(&name) {
                vec![content(companions.setting(&name))]
            } else {
                vec![stored, in_file, default(tokenizer_type.as_deref()), default(family)]
            };
            candidates.into_iter().flatten().find(|token| engine.token_to_id(token).is_some()).map(str::to_owned)
        });

        let is_typed = |slot: &Slot| matches!(slot, Slot::Token { type_id: 1.., .. });
        let takes_type_ids = match companions.setting("model_input_names").as_array() {
            Some(names) => names.contains(&json!("token_type_ids")),
            None if model_type.as_deref().is_some_and(|name| WITHOUT_TYPE_IDS.contains(&name)) => false,
            None => {
                tokens[Role::Cls as usize].is_some()
                    && engine.frame(true, true).is_ok_and(|frame| frame.iter().any(is_typed))
            }
        };
        // For these the class decides: a Llama that names the general one pads on the right.
        let class = companions.setting("tokenizer_class").as_str().map(str::to_lowercase).or(model_type.clone());
        let pads_left =
            model_type.as_deref().or(family).is_some_and(|name| name.starts_with("gemma") || name == "xlnet")
                || class.is_some_and(|class| PADS_LEFT.contains(&class.split("tokenizer").next().unwrap_or_default()));
        let side = companions.setting("padding_side").as_str().and_then(|side| side.parse().ok());
        let new_tokens =
            spec.added_tokens.iter().filter(|token| spec.model.vocab().id(&token.content).is_none()).count();
        Self {
            tokens,
            takes_type_ids,
            padding_side: side.unwrap_or(if pads_left { Side::Left } else { Side::Right }),
            vocab_size: spec.model.vocab().distinct() + new_tokens,
        }
    }

    pub fn token(&self, role: Role) -> Option<&str> {
        self.tokens[role as usize].as_deref()
    }

    /// The entries of a `tokenizer_config.json` that gives these roles.
    pub fn settings(&self) -> impl Iterator<Item = (String, Value)> {
        let inputs = ["input_ids", "token_type_ids", "attention_mask"];
        let inputs: Vec<_> =
            inputs.into_iter().filter(|&name| self.takes_type_ids || name != "token_type_ids").collect();
        let others = [
            ("model_input_names".into(), json!(inputs)),
            ("padding_side".into(), json!(self.padding_side.to_string())),
        ];
        ROLES.into_iter().map(|role| (format!("{role}_token"), json!(self.token(role)))).chain(others)
    }
}
