//! Gives a `type` to the components of old files, which `tokenizers` tells apart by their fields.
//!
//! `{"prepend": "▁"}` becomes `{"type": "Prepend", "prepend": "▁"}`. Pre-tokenizers must always name their type.

use serde_json::Value;

/// How to recognise the components of one kind, such as the normalizers.
struct Kind {
    /// The field in which a Sequence has its steps.
    steps: &'static str,
    /// Pairs of a field and the type that it gives away. The first field that a component has decides.
    type_by_field: &'static [(&'static str, &'static str)],
    /// Types that are decided by the fields even where the file names them.
    distrusted: &'static [&'static str],
}

const NORMALIZERS: Kind = Kind {
    steps: "normalizers",
    type_by_field: &[
        ("clean_text", "BertNormalizer"),
        ("strip_left", "Strip"),
        ("normalizers", "Sequence"),
        ("precompiled_charsmap", "Precompiled"),
        ("pattern", "Replace"),
        ("prepend", "Prepend"),
    ],
    distrusted: &[],
};

const POST_PROCESSORS: Kind = Kind {
    steps: "processors",
    type_by_field: &[("cls", "BertProcessing"), ("single", "TemplateProcessing"), ("processors", "Sequence")],
    distrusted: &["BertProcessing", "RobertaProcessing"],
};

const DECODERS: Kind = Kind {
    steps: "decoders",
    type_by_field: &[
        ("suffix", "BPEDecoder"),
        ("prefix", "WordPiece"),
        ("pad_token", "CTC"),
        ("decoders", "Sequence"),
        ("pattern", "Replace"),
        ("stop", "Strip"),
    ],
    distrusted: &[],
};

pub(super) fn name_normalizers(normalizer: &mut Value) {
    name_by_fields(normalizer, &NORMALIZERS);
}

pub(super) fn name_post_processors(processor: &mut Value) {
    name_by_fields(processor, &POST_PROCESSORS);
    tell_roberta_from_bert(processor);
}

pub(super) fn name_decoders(decoder: &mut Value) {
    name_by_fields(decoder, &DECODERS);
}

/// The items of the list in a component's `field`. There are none if it has no such list.
pub(super) fn steps_of<'a>(component: &'a mut Value, field: &str) -> &'a mut [Value] {
    match component.get_mut(field) {
        Some(Value::Array(steps)) => steps,
        _ => &mut [],
    }
}

/// Names a component and all that are nested in it.
fn name_by_fields(component: &mut Value, kind: &Kind) {
    let is_named = component["type"].as_str().is_some_and(|name| !kind.distrusted.contains(&name));
    if !is_named && let Some(&(_, name)) = kind.type_by_field.iter().find(|(field, _)| component.get(field).is_some()) {
        component["type"] = name.into();
    }
    for step in steps_of(component, kind.steps) {
        name_by_fields(step, kind);
    }
}

/// `tokenizers` takes a processor with `cls` for RoBERTa's if it also has the two options, whatever `type` says.
fn tell_roberta_from_bert(processor: &mut Value) {
    let has_options = processor["trim_offsets"].is_boolean() && processor["add_prefix_space"].is_boolean();
    if has_options && processor["type"] == "BertProcessing" {
        processor["type"] = "RobertaProcessing".into();
    }
    for step in steps_of(processor, POST_PROCESSORS.steps) {
        tell_roberta_from_bert(step);
    }
}
