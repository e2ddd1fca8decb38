//! Models from before tokenizer.json: BERT's `vocab.txt`, and GPT-2's `vocab.json` with `merges.txt`.

use serde_json::Value;
use spanloom_core::Vocab;
use spanloom_core::spec::{self, AddedToken, Decoder, Model, Normalizer, PostProcessor, PreTokenizer, Spec};

use super::Fetch;
use crate::config::companions::Companions;
use crate::config::parse::fetch_object;
use crate::config::roles::{self, ROLES};
use crate::{Result, Role, bad_tokenizer};

pub(super) const FILES: [&str; 3] = ["vocab.txt", "vocab.json", "merges.txt"];

/// `None` if the model has neither kind of vocabulary.
pub(super) fn spec(fetch: &mut Fetch, companions: &Companions) -> Result<Option<Spec>> {
    let (mut spec, family) = if let Some(lines) = fetch("vocab.txt")? {
        let family = if roles::tokenizer_type(companions).as_deref() == Some("mpnet") { "mpnet" } else { "bert" };
        (word_piece(&lines, companions, family).map_err(|error| error.at("vocab.txt"))?, family)
    } else if let (Some(vocab), Some(merges)) = (fetch("vocab.json")?, fetch("merges.txt")?) {
        byte_level(&vocab, &merges, companions)?
    } else {
        return Ok(None);
    };
    let listed = companions.setting("added_tokens_decoder").as_object().into_iter().flatten();
    let mut added: Vec<_> = listed
        .filter_map(|(id, token)| Some(AddedToken { id: id.parse().ok()?, ..added_token(token, false)? }))
        .collect();
    let mut specials: Vec<_> = ROLES.iter().filter_map(|&role| special(companions, family, role)).collect();
    let further = companions.setting("additional_special_tokens").as_array().into_iter().flatten();
    specials.extend(further.filter_map(|token| added_token(token, true)));
    if added.is_empty() {
        for (content, id) in fetch_object(fetch, "added_tokens.json")? {
            let known = specials.iter().find(|token| token.content == content).cloned();
            added.extend(
                known
                    .or(added_token(&content.into(), false))
                    .map(|token| AddedToken { id: id.as_u64().unwrap_or(0), ..token }),
            );
        }
    }
    added.sort_by_key(|token| token.id);
    specials.retain(|token| {
        spec.model.vocab().id(&token.content).is_some() && added.iter().all(|other| other.content != token.content)
    });
    spec.added_tokens = [specials, added].concat();
    Ok(Some(spec))
}

fn added_token(token: &Value, special: bool) -> Option<AddedToken> {
    let flag = |name: &str, default: bool| token[name].as_bool().unwrap_or(default);
    let special = special || flag("special", false);
    Some(AddedToken {
        id: 0,
        content: roles::content(token)?.into(),
        single_word: flag("single_word", false),
        lstrip: flag("lstrip", false),
        rstrip: flag("rstrip", false),
        normalized: flag("normalized", !special),
        special,
    })
}

fn special(companions: &Companions, family: &str, role: Role) -> Option<AddedToken> {
    let configured = companions.setting(&format!("{role}_token"));
    let token =
        added_token(configured, true).or_else(|| added_token(&roles::default_token(family, role)?.into(), true))?;
    Some(AddedToken {
        lstrip: token.lstrip
            || (matches!(family, "roberta" | "mpnet") && role == Role::Mask && !configured.is_object()),
        ..token
    })
}

fn with_id(vocab: &Vocab, companions: &Companions, family: &str, role: Role) -> Result<(String, u32)> {
    let token = special(companions, family, role).map(|token| token.content).unwrap_or_default();
    let missing = || {
        bad_tokenizer!(
            "the {role} token {token:?} is not in the vocabulary; name the right one in tokenizer_config.json"
        )
    };
    Ok((token.clone(), vocab.id(&token).ok_or_else(missing)?))
}

/// Other classes keep files of the same names, but cut text in their own ways.
fn check_class(companions: &Companions, known: &str) -> Result<()> {
    const TYPES_WITH_OWN_CLASS: [&str; 5] = ["bert-japanese", "cpmant", "esm", "roc_bert", "roformer"];
    let is_known =
        |class: &str| class.split_once("Tokenizer").is_some_and(|(name, _)| known.split(' ').any(|one| one == name));
    let unsupported = match (companions.setting("tokenizer_class").as_str(), companions.setting("model_type").as_str())
    {
        (Some(class), _) if !is_known(class) => format!("the class {class:?}"),
        (None, Some(name)) if TYPES_WITH_OWN_CLASS.contains(&name) => format!("the model type {name:?}"),
        _ => return Ok(()),
    };
    Err(bad_tokenizer!("{unsupported} is not supported without a tokenizer.json; save one with transformers"))
}

fn word_piece(lines: &str, companions: &Companions, family: &str) -> Result<Spec> {
    check_class(
        companions,
        "Bert ConvBert DistilBert DPRContextEncoder DPRQuestionEncoder Electra LayoutLM MobileBert MPNet SqueezeBert",
    )?;
    let mut vocab = Vocab::default();
    // As in transformers, every line takes an id, even a blank one, and whitespace at its end is no part of the token.
    for (id, line) in (0..).zip(lines.lines()) {
        vocab.push(line.trim_end(), id)?;
    }
    let [unk, cls, sep] = [Role::Unk, Role::Cls, Role::Sep].map(|role| with_id(&vocab, companions, family, role));
    let flag = |name: &str| companions.setting(name).as_bool();
    let lowercase = flag("do_lower_case").unwrap_or_else(|| vocab.id("A").is_none());
    let (cls, sep, prefix) = (cls?, sep?, String::from("##"));
    let model = spec::WordPiece {
        vocab,
        unk_token: unk?.0,
        continuing_subword_prefix: prefix.clone(),
        max_input_chars_per_word: 100,
    };
    let handle_chinese_chars = flag("tokenize_chinese_chars").unwrap_or(true);
    let post_processor = match family {
        "mpnet" => PostProcessor::RobertaProcessing { sep, cls, trim_offsets: true, add_prefix_space: false },
        _ => PostProcessor::BertProcessing { sep, cls },
    };
    Ok(Spec {
        normalizer: Some(Normalizer::BertNormalizer {
            clean_text: true,
            handle_chinese_chars,
            strip_accents: flag("strip_accents"),
            lowercase,
        }),
        pre_tokenizer: Some(PreTokenizer::BertPreTokenizer),
        post_processor: Some(post_processor),
        decoder: Some(Decoder::WordPiece { prefix, cleanup: true }),
        ..Spec::new(Model::WordPiece(model))
    })
}

fn byte_level(vocab: &str, merges: &str, companions: &Companions) -> Result<(Spec, &'static str)> {
    check_class(companions, "Bart CodeGen Deberta GPT2 LED Longformer Roberta")?;
    let mut model =
        spec::Bpe { vocab: Vocab::from_json(vocab).map_err(|error| error.at("vocab.json"))?, ..spec::Bpe::default() };
    for (line, merge) in (1..).zip(merges.lines()).filter(|(_, merge)| !merge.trim().is_empty()) {
        model
            .push_merge_line(merge.trim_end_matches(' '))
            .map_err(|error| error.at(format_args!("merges.txt, line {line}")))?;
    }
    let model_type = roles::model_type(companions);
    if model.vocab.id("Ġ").is_none()
        || model_type.as_deref().is_some_and(|name| name == "clip" || name.starts_with("qwen"))
    {
        return Err(bad_tokenizer!(
            "vocab.json is not a GPT-2 style vocabulary; save a tokenizer.json with transformers"
        ));
    }
    let family = match roles::tokenizer_type(companions).as_deref() {
        Some("bart" | "led" | "longformer" | "roberta") => "roberta",
        Some("deberta") => "deberta",
        None if model.vocab.id("<s>") == Some(0) && model.vocab.id("<mask>").is_some() => "roberta",
        _ => "gpt2",
    };
    let flag = |name: &str| companions.setting(name) == true;
    let (add_prefix_space, token) = (flag("add_prefix_space"), |role| with_id(&model.vocab, companions, family, role));
    let options = spec::ByteLevel { add_prefix_space, trim_offsets: false, use_regex: true };
    let post_processor = match family {
        "roberta" => PostProcessor::RobertaProcessing {
            sep: token(Role::Sep)?,
            cls: token(Role::Cls)?,
            trim_offsets: true,
            add_prefix_space,
        },
        "deberta" => PostProcessor::BertProcessing { sep: token(Role::Sep)?, cls: token(Role::Cls)? },
        _ if flag("add_bos_token") => PostProcessor::starting_with(token(Role::Bos)?),
        _ => PostProcessor::ByteLevel(options),
    };
    let spec = Spec {
        pre_tokenizer: Some(PreTokenizer::ByteLevel(options)),
        post_processor: Some(post_processor),
        decoder: Some(Decoder::ByteLevel(options)),
        ..Spec::new(Model::Bpe(model))
    };
    Ok((spec, family))
}
