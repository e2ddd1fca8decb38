//! Models from before tokenizer.json: BERT's `vocab.txt`, and GPT-2's `vocab.json` with `merges.txt`.
//!
//! These files hold only a vocabulary. The rest of the tokenizer is in the code of a class of transformers, so this
//! module builds what that class builds. A class that is not known to be built this way is refused, not guessed at.

use std::io;

use spanloom_core::Vocab;
use spanloom_core::spec::{self, AddedToken, Decoder, Model, Normalizer, PostProcessor, PreTokenizer, Spec};

use super::{Context, added, esm};
use crate::config::companions::Companions;
use crate::config::model_types;
use crate::config::roles::ROLES;
use crate::{Error, ErrorKind, Result, Role, bad_tokenizer};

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
const TYPES_WITH_OWN_CLASS: &[&str] = &["bert-japanese", "cpmant", "roc_bert", "roformer"];

/// BERT takes a longer word as unknown.
const MAX_WORD_CHARS: usize = 100;
/// What marks a token that continues a word in a `vocab.txt`.
const CONTINUATION_PREFIX: &str = "##";

/// Whether a text has the lines of the special tokens that BERT's vocabulary has, or ESM's.
pub(super) fn is_vocab_txt(text: &str) -> bool {
    let has = |token: &str| text.lines().any(|line| line.trim_end() == token);
    has("[UNK]") || (has("<unk>") && has("<cls>"))
}

pub(super) fn read_vocab_txt(lines: &str, context: &mut Context) -> Result<Spec> {
    if esm::is_meant(lines, context) {
        return esm::read(lines, context);
    }
    let companions = &context.companions;
    let is_mpnet = model_types::tokenizer_type(companions).as_deref() == Some("mpnet");
    let builder = Builder { companions, family: if is_mpnet { "mpnet" } else { "bert" } };
    let spec = builder.word_piece(lines)?;
    add_tokens(spec, builder.specials(), context)
}

pub(super) fn read_vocab_json(vocab: &str, context: &mut Context) -> Result<Spec> {
    let Some(merges) = context.source.text("merges.txt")? else {
        let message =
            "it needs a merges.txt beside it; for a model that has none, save a tokenizer.json with transformers";
        return Err(Error::new(ErrorKind::Io(io::ErrorKind::NotFound), message));
    };
    let companions = &context.companions;
    let model = read_bpe(vocab, &merges, companions)?;
    let builder = Builder { companions, family: byte_level_family(&model.vocab, companions) };
    let spec = builder.byte_level(model)?;
    add_tokens(spec, builder.specials(), context)
}

/// Gives `spec` its added tokens: those of the `specials` that it has, and then those that the files list by id.
fn add_tokens(mut spec: Spec, mut specials: Vec<AddedToken>, context: &mut Context) -> Result<Spec> {
    specials.extend(added::further_specials(context));
    let listed = added::listed(&specials, context)?;
    specials.retain(|token| {
        let is_listed = listed.iter().any(|other| other.content == token.content);
        !is_listed && spec.model.vocab().id(&token.content).is_some()
    });
    spec.added_tokens = [specials, listed].concat();
    Ok(spec)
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
    let vocab = Vocab::from_json(vocab)?;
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
        let default = || added::configured(&model_types::default_token(self.family, role)?.into(), true);
        let mut token = added::configured(configured, true).or_else(default)?;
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

    /// The tokens that have a role.
    fn specials(&self) -> Vec<AddedToken> {
        ROLES.iter().filter_map(|&role| self.special(role)).collect()
    }
}
