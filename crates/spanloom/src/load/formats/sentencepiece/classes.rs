//! What a model adds to its SentencePiece file: a shift of ids, further tokens, lower case and framing.
//!
//! None of that is in the file. It is in the code of a class of transformers, which the configuration names or implies by
//! its model type. A class that is not known here is not guessed at.

use spanloom_core::spec::{AddedToken, PrependScheme, SPACE_MARKER, Spec};
use spanloom_core::spec::{DummySpace, Metaspace, Normalizer, Pattern, PostProcessor, PreTokenizer};

use super::{Algorithm, Model};
use crate::config::companions::Companions;
use crate::config::model_types;
use crate::config::roles::content;
use crate::load::formats::pieces::{Kind, Piece, Pieces};
use crate::load::formats::{Context, added};
use crate::{Result, Role, bad_tokenizer};

/// How many sentinel tokens T5 has if its configuration does not say, and the most that it may ask for.
const DEFAULT_SENTINELS: u64 = 100;
const MAX_SENTINELS: u64 = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Albert,
    DebertaV2,
    /// Also Mistral and Gemma, which differ only in their files.
    Llama,
    T5,
    XlmRoberta,
}

impl Class {
    /// The class with this name, which is a model type or a class's name in lower case and without "Tokenizer".
    fn named(name: &str) -> Option<Self> {
        Some(match name.replace('-', "").as_str() {
            "albert" => Self::Albert,
            "debertav2" => Self::DebertaV2,
            "llama" | "mistral" | "mixtral" | "phi3" => Self::Llama,
            gemma if gemma.starts_with("gemma") => Self::Llama,
            "longt5" | "mt5" | "switch_transformers" | "t5" | "umt5" => Self::T5,
            "xlmroberta" | "xlmrobertaxl" => Self::XlmRoberta,
            _ => return None,
        })
    }
}

/// The tokenizer of the model that this file came with, or of the file alone if it came with none.
pub(super) fn build(model: Model, context: &mut Context) -> Result<Spec> {
    let name = model_types::class_or_type(&context.companions);
    let mut spec = match name.as_deref().map(|name| (name, Class::named(name))) {
        Some((_, Some(class))) => build_for(class, model, context)?,
        Some((name, None)) if !context.is_chosen => {
            return Err(bad_tokenizer!(
                "it is not known whether a model of the kind {name:?} shifts or frames SentencePiece's ids; save a \
                 tokenizer.json with transformers, or pass this file itself to get SentencePiece's own ids"
            ));
        }
        Some(_) => {
            // The configuration is about ids that may not be these.
            context.companions = Companions::default();
            return model.into_spec().inspect(|spec| context.companions.settle_roles(spec));
        }
        None => model.into_spec().inspect(|spec| context.companions.settle_roles(spec))?,
    };
    add_listed_tokens(&mut spec, context)?;
    Ok(spec)
}

fn build_for(class: Class, mut model: Model, context: &Context) -> Result<Spec> {
    let companions = &context.companions;
    let flag = |name: &str| companions.setting(name).as_bool();
    match class {
        Class::XlmRoberta => shift_as_fairseq(&mut model.pieces)?,
        Class::Albert => part_commas_from_numbers(&mut model.pieces),
        Class::T5 => add_sentinels(&mut model.pieces, companions)?,
        Class::DebertaV2 if flag("split_by_punct") == Some(true) => {
            return Err(bad_tokenizer!(
                "`split_by_punct` is not supported without a tokenizer.json; save one with transformers"
            ));
        }
        Class::DebertaV2 if model.pieces.find("[MASK]").is_none() => model.pieces.0.push(Piece::control("[MASK]")),
        _ => {}
    }
    let post_processor = frame(class, &model, companions)?;

    // Without `legacy`, transformers puts no dummy space after a special token, nor before a space.
    let has_dummy = model.normalizer.dummy_space == DummySpace::Before;
    let is_llama = class == Class::Llama && model.algorithm == Algorithm::Bpe;
    if is_llama && flag("add_prefix_space") == Some(false) {
        model.normalizer.dummy_space = DummySpace::None;
    }
    let marks_only_first =
        is_llama && has_dummy && flag("legacy") == Some(false) && flag("add_prefix_space") != Some(false);

    let mut spec = model.into_spec()?;
    spec.post_processor = Some(post_processor);
    if marks_only_first && let Some(Normalizer::SentencePiece(own)) = &mut spec.normalizer {
        own.dummy_space = DummySpace::None;
        let first = Metaspace { replacement: SPACE_MARKER, prepend_scheme: PrependScheme::First, split: false };
        spec.pre_tokenizer = Some(PreTokenizer::Metaspace(first));
    }
    let mut normalizers = cleaning(class, companions);
    if !normalizers.is_empty() {
        normalizers.extend(spec.normalizer.take());
        spec.normalizer = Some(Normalizer::Sequence { normalizers });
    }
    Ok(spec)
}

/// XLM-R's ids are fairseq's: its own four special tokens, then the file's pieces after their first three, then a mask.
fn shift_as_fairseq(pieces: &mut Pieces) -> Result<()> {
    let opening: Vec<_> = pieces.0.iter().take(3).map(|piece| &piece.text).collect();
    if opening != ["<unk>", "<s>", "</s>"] {
        return Err(bad_tokenizer!(
            "XLM-RoBERTa's file starts with <unk>, <s> and </s>, but this one with {opening:?}; check the model type"
        ));
    }
    let unknown = Piece { kind: Kind::Unknown, ..Piece::control("<unk>") };
    pieces.0.splice(..3, [Piece::control("<s>"), Piece::control("<pad>"), Piece::control("</s>"), unknown]);
    pieces.0.push(Piece::control("<mask>"));
    Ok(())
}

/// ALBERT never gives a piece such as "1948,". As in its tokenizer.json, a very low score sees to that.
fn part_commas_from_numbers(pieces: &mut Pieces) {
    const PENALTY: f32 = 100.0;
    for piece in &mut pieces.0 {
        if piece.text.strip_suffix(',').is_some_and(|rest| rest.ends_with(|c: char| c.is_ascii_digit())) {
            piece.score -= PENALTY;
        }
    }
}

/// T5's sentinels count down from the end of the vocabulary: `<extra_id_0>` is the last token.
fn add_sentinels(pieces: &mut Pieces, companions: &Companions) -> Result<()> {
    let count = companions.setting("extra_ids").as_u64().unwrap_or(DEFAULT_SENTINELS);
    if count > MAX_SENTINELS {
        return Err(bad_tokenizer!("`extra_ids` is {count}, but may be at most {MAX_SENTINELS}"));
    }
    if pieces.find("<extra_id_0>").is_none() {
        pieces.0.extend((0..count).rev().map(|number| Piece::control(format!("<extra_id_{number}>"))));
    }
    Ok(())
}

fn frame(class: Class, model: &Model, companions: &Companions) -> Result<PostProcessor> {
    let flag = |name: &str, default: bool| companions.setting(name).as_bool().unwrap_or(default);
    let token = |role: Role, default: &str| {
        let of_file = model.roles.iter().find(|(own, _)| *own == role).map(|(_, text)| text.as_str());
        let text = content(companions.setting(&role.setting_name())).or(of_file).unwrap_or(default);
        let listed = companions.added_tokens().find(|(_, token)| content(token) == Some(text));
        let found = model.pieces.find(text).or_else(|| Some((text.to_owned(), listed?.0.parse().ok()?)));
        found.ok_or_else(|| {
            bad_tokenizer!(
                "the {role} token {text:?} is not in the vocabulary; name the right one in tokenizer_config.json"
            )
        })
    };
    Ok(match class {
        Class::Albert | Class::DebertaV2 => {
            PostProcessor::BertProcessing { sep: token(Role::Sep, "[SEP]")?, cls: token(Role::Cls, "[CLS]")? }
        }
        Class::Llama => {
            let before = flag("add_bos_token", true).then(|| token(Role::Bos, "<s>")).transpose()?;
            let after = flag("add_eos_token", false).then(|| token(Role::Eos, "</s>")).transpose()?;
            PostProcessor::around_each(before, after, 1)
        }
        Class::T5 => PostProcessor::around_each(None, Some(token(Role::Eos, "</s>")?), 0),
        Class::XlmRoberta => PostProcessor::RobertaProcessing {
            sep: token(Role::Sep, "</s>")?,
            cls: token(Role::Cls, "<s>")?,
            trim_offsets: false,
            add_prefix_space: false,
        },
    })
}

/// What the class does to a text before SentencePiece sees it.
fn cleaning(class: Class, companions: &Companions) -> Vec<Normalizer> {
    let flag = |name: &str, default: bool| companions.setting(name).as_bool().unwrap_or(default);
    let mut steps = Vec::new();
    if class == Class::Albert {
        for quotes in ["``", "''"] {
            steps.push(Normalizer::Replace { pattern: Pattern::String(quotes.into()), content: "\"".into() });
        }
        if !flag("keep_accents", false) {
            steps.extend([Normalizer::Nfkd, Normalizer::StripAccents]);
        }
    }
    if matches!(class, Class::Albert | Class::DebertaV2) && flag("do_lower_case", class == Class::Albert) {
        steps.push(Normalizer::Lowercase);
    }
    steps
}

/// Adds the tokens that the configuration lists. Each must then have the id that it is listed with.
fn add_listed_tokens(spec: &mut Spec, context: &mut Context) -> Result<()> {
    let vocab = spec.model.vocab();
    let mut next_id = vocab.id_bound() as u64;
    for token in added::listed(&added::further_specials(context), context)? {
        let id = vocab.id(&token.content).map_or(next_id, u64::from);
        if id != token.id {
            return Err(bad_tokenizer!(
                "the configuration gives {:?} the id {}, but by this file it has {id}; take both from the same model",
                token.content,
                token.id
            ));
        }
        next_id += u64::from(id == next_id);
        // A configuration calls every piece raw, but the file knows better where a user-defined one is found.
        let is_normalized_piece = |own: &AddedToken| own.normalized && own.content == token.content;
        if token.special || !spec.added_tokens.iter().any(is_normalized_piece) {
            spec.added_tokens.push(token);
        }
    }
    Ok(())
}
