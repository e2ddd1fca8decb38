//! The `vocab.txt` of transformers' `EsmTokenizer`, which ESM and Nucleotide Transformer use.
//!
//! Every token of the file is looked for in the text, the longest first. What lies between is split at whitespace, and
//! each part is one unknown token. So all tokens are added tokens, and the model only ever gives the unknown one.

use spanloom_core::Vocab;
use spanloom_core::spec::{
    AddedToken, Model, PostProcessor, PreTokenizer, SequenceName, Spec, TemplatePiece, WordLevel,
};

use super::{Context, added};
use crate::config::model_types;
use crate::{Result, Role, bad_tokenizer};

/// The vocabulary of ESM-1b and ESM-2, which needs no configuration to be known.
const ESM: &str = "<cls> <pad> <eos> <unk> L A G V S E R T I D P K Q N F Y M H W C X B U Z O . - <null_1> <mask>";

const DEFAULT_ROLES: [(Role, &str); 5] =
    [(Role::Cls, "<cls>"), (Role::Eos, "<eos>"), (Role::Pad, "<pad>"), (Role::Unk, "<unk>"), (Role::Mask, "<mask>")];

/// Whether a `vocab.txt` is of this kind, by the configuration or else by its content.
pub(super) fn is_meant(lines: &str, context: &Context) -> bool {
    match model_types::class_or_type(&context.companions) {
        Some(name) => name == "esm",
        None => lines.trim_end().lines().map(str::trim).eq(ESM.split(' ')),
    }
}

pub(super) fn read(lines: &str, context: &mut Context) -> Result<Spec> {
    let mut vocab = Vocab::default();
    for (id, line) in (0..).zip(lines.trim_end().lines()) {
        vocab.push(line.trim(), id)?;
    }

    let mut specials = added::further_specials(context);
    for (role, token) in DEFAULT_ROLES {
        context.companions.set_default(&role.setting_name(), token.into());
        specials.extend(added::configured(context.companions.setting(&role.setting_name()), true));
    }
    let with_role = |role: Role| {
        let Some(token) = added::configured(context.companions.setting(&role.setting_name()), true) else {
            return Ok(None);
        };
        match vocab.id(&token.content) {
            Some(id) => Ok(Some((token.content, id))),
            None => Err(bad_tokenizer!(
                "the {role} token {:?} is not in the vocabulary; name the right one in tokenizer_config.json",
                token.content
            )),
        }
    };
    let post_processor = frame(with_role(Role::Cls)?, with_role(Role::Eos)?);
    let unk_token = with_role(Role::Unk)?.map(|(token, _)| token).unwrap_or_default();

    let mut added_tokens: Vec<AddedToken> = vocab.iter().map(|(token, _)| added::raw(token, false)).collect();
    let listed = added::listed(&specials, context)?;
    specials.retain(|token| vocab.id(&token.content).is_some());
    // Nothing is normalized, so that flag would only keep a longer token from being preferred.
    added_tokens.extend(specials.into_iter().chain(listed).map(|token| AddedToken { normalized: false, ..token }));
    Ok(Spec {
        added_tokens,
        pre_tokenizer: Some(PreTokenizer::WhitespaceSplit),
        post_processor: Some(post_processor),
        ..Spec::new(Model::WordLevel(WordLevel { vocab, unk_token }))
    })
}

/// Gives `<cls> A <eos>`, and `<cls> A <eos> B <eos>` for a pair.
fn frame(cls: Option<(String, u32)>, eos: Option<(String, u32)>) -> PostProcessor {
    let has_cls = cls.is_some();
    let mut processor = PostProcessor::around_each(cls, eos, 0);
    if has_cls && let PostProcessor::TemplateProcessing { single, pair, .. } = &mut processor {
        pair.remove(single.len());
        debug_assert!(matches!(pair[single.len()], TemplatePiece::Sequence { id: SequenceName::B, .. }));
    }
    processor
}
