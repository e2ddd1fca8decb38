//! The defaults that transformers has for each type of model.
//!
//! They live in that library's code and not in a model's files, so a model such as GPT-2 never says what its special
//! tokens are. A *model type* is the `model_type` of `config.json`, such as "bert".

use super::companions::Companions;
use crate::Role::{self, Bos, Cls, Eos, Mask, Pad, Sep, Unk};

/// Model types that have the same special tokens.
pub(super) struct Family {
    model_types: &'static [&'static str],
    tokens: &'static [(Role, &'static str)],
}

/// The order matters when a family is guessed from a tokenizer's special tokens, since the first that fits is taken.
static FAMILIES: [Family; 12] = [
    Family {
        model_types: &[
            "bert",
            "convbert",
            "distilbert",
            "dpr",
            "electra",
            "ernie",
            "layoutlm",
            "mobilebert",
            "modernbert",
            "squeezebert",
        ],
        tokens: &[(Pad, "[PAD]"), (Unk, "[UNK]"), (Cls, "[CLS]"), (Sep, "[SEP]"), (Mask, "[MASK]")],
    },
    Family {
        model_types: &["bart", "camembert", "led", "longformer", "mbart", "roberta", "xlm-roberta"],
        tokens: &[
            (Pad, "<pad>"),
            (Bos, "<s>"),
            (Eos, "</s>"),
            (Unk, "<unk>"),
            (Cls, "<s>"),
            (Sep, "</s>"),
            (Mask, "<mask>"),
        ],
    },
    Family {
        model_types: &["codegen", "gpt2", "gpt_neo", "gptj", "opt", "whisper"],
        tokens: &[(Bos, "<|endoftext|>"), (Eos, "<|endoftext|>"), (Unk, "<|endoftext|>")],
    },
    Family { model_types: &["mt5", "t5"], tokens: &[(Pad, "<pad>"), (Eos, "</s>"), (Unk, "<unk>")] },
    Family { model_types: &["llama", "mistral"], tokens: &[(Bos, "<s>"), (Eos, "</s>"), (Unk, "<unk>")] },
    Family {
        model_types: &["gemma", "gemma2", "gemma3", "gemma3_text"],
        tokens: &[(Pad, "<pad>"), (Bos, "<bos>"), (Eos, "<eos>"), (Unk, "<unk>"), (Mask, "<mask>")],
    },
    Family {
        model_types: &["albert"],
        tokens: &[
            (Pad, "<pad>"),
            (Bos, "[CLS]"),
            (Eos, "[SEP]"),
            (Unk, "<unk>"),
            (Cls, "[CLS]"),
            (Sep, "[SEP]"),
            (Mask, "[MASK]"),
        ],
    },
    Family {
        model_types: &["deberta", "deberta-v2"],
        tokens: &[
            (Pad, "[PAD]"),
            (Bos, "[CLS]"),
            (Eos, "[SEP]"),
            (Unk, "[UNK]"),
            (Cls, "[CLS]"),
            (Sep, "[SEP]"),
            (Mask, "[MASK]"),
        ],
    },
    Family {
        model_types: &["mpnet"],
        tokens: &[
            (Pad, "<pad>"),
            (Bos, "<s>"),
            (Eos, "</s>"),
            (Unk, "[UNK]"),
            (Cls, "<s>"),
            (Sep, "</s>"),
            (Mask, "<mask>"),
        ],
    },
    Family {
        model_types: &["gpt_neox"],
        tokens: &[(Pad, "<|padding|>"), (Bos, "<|endoftext|>"), (Eos, "<|endoftext|>"), (Unk, "<|endoftext|>")],
    },
    Family { model_types: &["dna"], tokens: &[(Pad, "[PAD]"), (Bos, "[BOS]"), (Eos, "[EOS]")] },
    Family {
        model_types: &["qwen2", "qwen3"],
        tokens: &[(Pad, "<|endoftext|>"), (Eos, "<|endoftext|>"), (Unk, "<|endoftext|>")],
    },
];

/// The tokenizer classes that pad on the left, in lower case and without "Tokenizer".
pub(super) const CLASSES_THAT_PAD_LEFT: [&str; 5] = ["codellama", "cohere", "ergo", "llama", "siglip2"];
/// The model types that take no type ids, although their post-processor gives some.
pub(super) const WITHOUT_TYPE_IDS: [&str; 4] = ["albert", "distilbert", "modernbert", "xlnet"];

impl Family {
    /// The family of a model type. Hyphens may be missing, as they are in the name of a class: `XLMRobertaTokenizer`.
    fn of(model_type: &str) -> Option<&'static Self> {
        let matches = |name: &&str| *name == model_type || name.replace('-', "") == model_type;
        FAMILIES.iter().find(|family| family.model_types.iter().any(matches))
    }

    /// Like [`Family::of`], but passes over a family without a token for unknown text, such as that of DNA. Its tokens
    /// are only a weak default, which does not rule out guessing another family.
    pub fn recognized(model_type: &str) -> Option<&'static Self> {
        Self::of(model_type).filter(|family| family.token(Unk).is_some())
    }

    /// The first family for all of whose tokens `is_special` holds.
    pub fn with_all_tokens(is_special: impl Fn(&str) -> bool) -> Option<&'static Self> {
        FAMILIES.iter().find(|family| family.tokens.iter().all(|(_, token)| is_special(token)))
    }

    /// The model type that stands for the family.
    pub fn name(&self) -> &'static str {
        self.model_types[0]
    }

    pub fn token(&self, role: Role) -> Option<&'static str> {
        self.tokens.iter().find_map(|&(its_role, token)| (its_role == role).then_some(token))
    }
}

/// The token that has a role in a type of model, unless the configuration says otherwise.
pub(crate) fn default_token(model_type: &str, role: Role) -> Option<&'static str> {
    Family::of(model_type)?.token(role)
}

/// The model type that the tokenizer's class is named after: "bert" for `BertTokenizerFast`.
fn type_of_class(companions: &Companions) -> Option<String> {
    let (stem, _) = companions.setting("tokenizer_class").as_str()?.split_once("Tokenizer")?;
    let name = stem.to_lowercase();
    let is_general = matches!(name.as_str(), "" | "pretrained");
    (!is_general).then_some(name)
}

/// The model type, or else what the tokenizer's class says of it.
pub(crate) fn model_type(companions: &Companions) -> Option<String> {
    companions.setting("model_type").as_str().map(str::to_owned).or_else(|| type_of_class(companions))
}

/// The model type whose tokenizer this is. The class decides, since a RoBERTa model may come with BERT's tokenizer.
pub(crate) fn tokenizer_type(companions: &Companions) -> Option<String> {
    type_of_class(companions).filter(|name| Family::recognized(name).is_some()).or_else(|| model_type(companions))
}

/// What the tokenizer's class is named after, or else the model type. Unlike [`tokenizer_type`], it prefers even a class
/// that is unknown, since that may do anything with a vocabulary.
pub(crate) fn class_or_type(companions: &Companions) -> Option<String> {
    type_of_class(companions).or_else(|| model_type(companions))
}
