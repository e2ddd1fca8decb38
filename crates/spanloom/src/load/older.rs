//! Models from before tokenizer.json: BERT's `vocab.txt`, and GPT-2's `vocab.json` with `merges.txt`.
//!
//! These files hold only a vocabulary. The rest of the tokenizer is in the code of a class of transformers, so this
//! module builds what that class builds. A class that is not known to be built this way is refused, not guessed at.

use serde_json::Value;
use spanloom_core::Vocab;
use spanloom_core::spec::{self, AddedToken, Decoder, Model, Normalizer, PostProcessor, PreTokenizer, Spec};

use super::{Fetch, MAIN_FILE};
use crate::config::companions::Companions;
use crate::config::model_types;
use crate::config::parse::fetch_object;
use crate::config::roles::{ROLES, content};
use crate::{Result, Role, bad_tokenizer};

pub(super) const FILES: [&str; 3] = ["vocab.txt", "vocab.json", "merges.txt"];

/// The classes whose `vocab.txt` is read here, by what comes before "Tokenizer" in their names.
const WORD_PIECE_CLASSES: &[&str] = &[
    "Bert",
    "ConvBert",
    "DistilBert",
    "DPRContextEncoder",
    "DPRQuestionEncoder",
    "Electra",
    "LayoutLM",
    "MobileBert",
    "MPNet",
    "SqueezeBert",
];
/// The classes whose `vocab.json` and `merges.txt` are read here.
const BYTE_LEVEL_CLASSES: &[&str] = &["Bart", "CodeGen", "Deberta", "GPT2", "LED", "Longformer", "Roberta"];
/// Model types that imply another class even if the configuration names none.
const TYPES_WITH_OWN_CLASS: &[&str] = &["bert-japanese", "cpmant", "esm", "roc_bert", "roformer"];

/// BERT takes a longer word as unknown.
const MAX_WORD_CHARS: usize = 100;
/// What marks a token that continues a word in a `vocab.txt`.
const CONTINUATION_PREFIX: &str = "##";

/// Whether the file `other` belongs to another vocabulary than `chosen`, which is one of [`FILES`].
pub(super) fn competes_with(chosen: &str, other: &str) -> bool {
    match other {
        MAIN_FILE => true,
        "vocab.txt" => chosen != "vocab.txt",
        "vocab.json" | "merges.txt" => chosen == "vocab.txt",
        _ => false,
    }
}

/// The tokenizer of an older model, or `None` if the model has neither kind of vocabulary.
pub(super) fn spec(fetch: &mut Fetch, companions: &Companions) -> Result<Option<Spec>> {
    if let Some(lines) = fetch("vocab.txt")? {
        let is_mpnet = model_types::tokenizer_type(companions).as_deref() == Some("mpnet");
        let builder = Builder { companions, family: if is_mpnet { "mpnet" } else { "bert" } };
        let spec = builder.word_piece(&lines).map_err(|error| error.at("vocab.txt"))?;
        return builder.add_tokens(spec, fetch).map(Some);
    }
    let vocab = fetch("vocab.json")?;
    let merges = fetch("merges.txt")?;
    let (Some(vocab), Some(merges)) = (vocab, merges) else { return Ok(None) };
    let model = read_bpe(&vocab, &merges, companions)?;
    let builder = Builder { companions, family: byte_level_family(&model.vocab, companions) };
    let spec = builder.byte_level(model)?;
    builder.add_tokens(spec, fetch).map(Some)
}

/// Refuses a class that is not among `known`. Other classes keep files of the same names, but cut text in their own ways.
fn check_class(companions: &Companions, known: &[&str]) -> Result<()> {
    let is_known = |class: &str| class.split_once("Tokenizer").is_some_and(|(stem, _)| known.contains(&stem));
    let class = companions.setting("tokenizer_class").as_str();
    let model_type = companions.setting("model_type").as_str();
    let unsupported = match (class, model_type) {
        (Some(class), _) if !is_known(class) => format!("the class {class:?}"),
        (None, Some(name)) if TYPES_WITH_OWN_CLASS.contains(&name) => format!("the model type {name:?}"),
        _ => return Ok(()),
    };
    Err(bad_tokenizer!("{unsupported} is not supported without a tokenizer.json; save one with transformers"))
}

/// Reads the texts of `vocab.json` and `merges.txt`.
fn read_bpe(vocab: &str, merges: &str, companions: &Companions) -> Result<spec::Bpe> {
    check_class(companions, BYTE_LEVEL_CLASSES)?;
    let vocab = Vocab::from_json(vocab).map_err(|error| error.at("vocab.json"))?;
    let mut model = spec::Bpe { vocab, ..spec::Bpe::default() };
    for (line, merge) in (1..).zip(merges.lines()) {
        if !merge.trim().is_empty() {
            let pushed = model.push_merge_line(merge.trim_end_matches(' '));
            pushed.map_err(|error| error.at(format_args!("merges.txt, line {line}")))?;
        }
    }

    // "Ġ" is how GPT-2 spells a space. CLIP and Qwen have it too, but split text by other patterns.
    let is_byte_level = model.vocab.id("Ġ").is_some();
    let splits_otherwise =
        model_types::model_type(companions).is_some_and(|name| name == "clip" || name.starts_with("qwen"));
    if !is_byte_level || splits_otherwise {
        return Err(bad_tokenizer!(
            "vocab.json is not a GPT-2 style vocabulary; save a tokenizer.json with transformers"
        ));
    }
    Ok(model)
}

/// The model type whose special tokens and framing a byte-level vocabulary gets.
fn byte_level_family(vocab: &Vocab, companions: &Companions) -> &'static str {
    let looks_like_roberta = vocab.id("<s>") == Some(0) && vocab.id("<mask>").is_some();
    match model_types::tokenizer_type(companions).as_deref() {
        Some("bart" | "led" | "longformer" | "roberta") => "roberta",
        Some("deberta") => "deberta",
        None if looks_like_roberta => "roberta",
        _ => "gpt2",
    }
}

/// A token as a configuration gives it, with the id 0. It is special if `special` or its own flag says so.
fn added_token(token: &Value, special: bool) -> Option<AddedToken> {
    let flag = |name: &str, default: bool| token[name].as_bool().unwrap_or(default);
    let special = special || flag("special", false);
    Some(AddedToken {
        id: 0,
        content: content(token)?.into(),
        single_word: flag("single_word", false),
        lstrip: flag("lstrip", false),
        rstrip: flag("rstrip", false),
        normalized: flag("normalized", !special),
        special,
    })
}

/// Builds the components around a vocabulary.
struct Builder<'a> {
    companions: &'a Companions,
    /// The model type whose defaults apply: "bert", "mpnet", "gpt2", "roberta" or "deberta".
    family: &'static str,
}

impl Builder<'_> {
    fn flag(&self, name: &str) -> Option<bool> {
        self.companions.setting(name).as_bool()
    }

    /// The token with a role, from the configuration or else from the family's defaults.
    fn special(&self, role: Role) -> Option<AddedToken> {
        let configured = self.companions.setting(&role.setting_name());
        let default = || added_token(&model_types::default_token(self.family, role)?.into(), true);
        let mut token = added_token(configured, true).or_else(default)?;
        // In these families the mask swallows the space before it, unless the configuration spells out its flags.
        if role == Role::Mask && matches!(self.family, "roberta" | "mpnet") && !configured.is_object() {
            token.lstrip = true;
        }
        Some(token)
    }

    /// The text and the id of a token that a component needs.
    fn required(&self, vocab: &Vocab, role: Role) -> Result<(String, u32)> {
        let token = self.special(role).map(|token| token.content).unwrap_or_default();
        match vocab.id(&token) {
            Some(id) => Ok((token, id)),
            None => Err(bad_tokenizer!(
                "the {role} token {token:?} is not in the vocabulary; name the right one in tokenizer_config.json"
            )),
        }
    }

    /// The tokenizer of a `vocab.txt`, without added tokens.
    fn word_piece(&self, lines: &str) -> Result<Spec> {
        check_class(self.companions, WORD_PIECE_CLASSES)?;
        let mut vocab = Vocab::default();
        // As in transformers, every line takes an id, even a blank one, and whitespace at its end is no part of the token.
        for (id, line) in (0..).zip(lines.lines()) {
            vocab.push(line.trim_end(), id)?;
        }
        let cls = self.required(&vocab, Role::Cls)?;
        let sep = self.required(&vocab, Role::Sep)?;
        let (unk_token, _) = self.required(&vocab, Role::Unk)?;

        let has_capitals = vocab.id("A").is_some();
        let normalizer = Normalizer::BertNormalizer {
            clean_text: true,
            handle_chinese_chars: self.flag("tokenize_chinese_chars").unwrap_or(true),
            strip_accents: self.flag("strip_accents"),
            lowercase: self.flag("do_lower_case").unwrap_or(!has_capitals),
        };
        let post_processor = match self.family {
            "mpnet" => PostProcessor::RobertaProcessing { sep, cls, trim_offsets: true, add_prefix_space: false },
            _ => PostProcessor::BertProcessing { sep, cls },
        };
        let model = spec::WordPiece {
            vocab,
            unk_token,
            continuing_subword_prefix: CONTINUATION_PREFIX.into(),
            max_input_chars_per_word: MAX_WORD_CHARS,
        };
        Ok(Spec {
            normalizer: Some(normalizer),
            pre_tokenizer: Some(PreTokenizer::BertPreTokenizer),
            post_processor: Some(post_processor),
            decoder: Some(Decoder::WordPiece { prefix: CONTINUATION_PREFIX.into(), cleanup: true }),
            ..Spec::new(Model::WordPiece(model))
        })
    }

    /// The tokenizer of a byte-level BPE model, without added tokens.
    fn byte_level(&self, model: spec::Bpe) -> Result<Spec> {
        let add_prefix_space = self.flag("add_prefix_space").unwrap_or(false);
        let options = spec::ByteLevel { add_prefix_space, trim_offsets: false, use_regex: true };
        let token = |role| self.required(&model.vocab, role);
        let post_processor = match self.family {
            "roberta" => PostProcessor::RobertaProcessing {
                sep: token(Role::Sep)?,
                cls: token(Role::Cls)?,
                trim_offsets: true,
                add_prefix_space,
            },
            "deberta" => PostProcessor::BertProcessing { sep: token(Role::Sep)?, cls: token(Role::Cls)? },
            _ if self.flag("add_bos_token") == Some(true) => PostProcessor::starting_with(token(Role::Bos)?),
            _ => PostProcessor::ByteLevel(options),
        };
        Ok(Spec {
            pre_tokenizer: Some(PreTokenizer::ByteLevel(options)),
            post_processor: Some(post_processor),
            decoder: Some(Decoder::ByteLevel(options)),
            ..Spec::new(Model::Bpe(model))
        })
    }

    /// Gives `spec` its added tokens: the special tokens of its vocabulary, and then those that the files list by id.
    fn add_tokens(&self, mut spec: Spec, fetch: &mut Fetch) -> Result<Spec> {
        let mut specials: Vec<_> = ROLES.iter().filter_map(|&role| self.special(role)).collect();
        if let Some(further) = self.companions.setting("additional_special_tokens").as_array() {
            specials.extend(further.iter().filter_map(|token| added_token(token, true)));
        }
        let listed = self.listed_tokens(&specials, fetch)?;
        specials.retain(|token| {
            let is_listed = listed.iter().any(|other| other.content == token.content);
            !is_listed && spec.model.vocab().id(&token.content).is_some()
        });
        spec.added_tokens = [specials, listed].concat();
        Ok(spec)
    }

    /// The added tokens that the configuration lists, or else those of `added_tokens.json`, in the order of their ids.
    fn listed_tokens(&self, specials: &[AddedToken], fetch: &mut Fetch) -> Result<Vec<AddedToken>> {
        let mut listed = Vec::new();
        for (id, token) in self.companions.added_tokens() {
            if let Ok(id) = id.parse()
                && let Some(token) = added_token(token, false)
            {
                listed.push(AddedToken { id, ..token });
            }
        }
        if listed.is_empty() {
            // That file has no flags, so a token is special only if the configuration names it as such.
            for (text, id) in fetch_object(fetch, "added_tokens.json")? {
                let special = specials.iter().find(|token| token.content == text).cloned();
                if let Some(token) = special.or_else(|| added_token(&text.into(), false)) {
                    listed.push(AddedToken { id: id.as_u64().unwrap_or(0), ..token });
                }
            }
        }
        listed.sort_by_key(|token| token.id);
        Ok(listed)
    }
}
