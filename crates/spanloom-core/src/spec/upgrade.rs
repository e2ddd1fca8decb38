//! Format 2.0, which `tokenizers` 1.0 saves, rewritten into the components of format 1.0.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::{File, Model, dialect};
use crate::spec::GPT2_PATTERN;
use crate::{Result, bad_tokenizer};

pub(super) fn rewrite_as_1_0(file: &mut File, model: &Model, byte_level: bool) -> Result<()> {
    let with_patterns = [
        ("normalizer", &mut file.normalizer),
        ("pre_tokenizer", &mut file.pre_tokenizer),
        ("decoder", &mut file.decoder),
    ];
    for (name, component) in with_patterns {
        patterns(component).map_err(|error| error.at(name))?;
    }
    file.pre_tokenizer = pre_tokenizer(&file.piece_normalizer, file.pre_tokenizer.take(), byte_level)?;
    let added = file.added_tokens.as_array().into_iter().flatten().rev();
    let added: HashMap<_, _> =
        added.filter_map(|token| Some((token["id"].as_u64()?, token["content"].as_str()?))).collect();
    let token = |id: &Value| {
        let added = id.as_u64().and_then(|id| added.get(&id).copied());
        added.or_else(|| model.vocab().token(id.as_u64()?.try_into().ok()?)).map_or(id.to_string(), str::to_owned)
    };
    templates(&mut file.post_processor, &token);
    Ok(())
}

/// Turns each `{"pattern", "syntax"}` into an Oniguruma pattern.
fn patterns(value: &mut Value) -> Result<()> {
    if let Some(regex) = value.get_mut("Regex").filter(|regex| regex.is_object()) {
        *regex = match (regex["pattern"].as_str(), regex["syntax"].as_str()) {
            (Some(pattern), None | Some("oniguruma")) => pattern.into(),
            (Some(pattern), Some("fancy_regex")) => dialect::from_fancy_regex(pattern)?.into(),
            _ => return Err(bad_tokenizer!("{regex} needs a `pattern` whose `syntax` is oniguruma or fancy_regex")),
        };
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(patterns),
        Value::Object(fields) => fields.values_mut().try_for_each(patterns),
        _ => Ok(()),
    }
}

/// Folds the piece normalizer and the model's `byte_level` back into the pre-tokenizer.
fn pre_tokenizer(piece_normalizer: &Value, mut splitter: Value, byte_level: bool) -> Result<Value> {
    let mut steps = match splitter.get_mut("pretokenizers").map(Value::take) {
        Some(Value::Array(steps)) => steps,
        _ => Vec::from_iter((!splitter.is_null()).then_some(splitter)),
    };
    let is_split = |step: &Value, pattern: Value, behavior: &str| {
        let behaves = step["behavior"].as_str().unwrap_or("Isolated") == behavior;
        step["type"] == "Split" && step["pattern"] == pattern && behaves && step["invert"] != true
    };
    let use_regex =
        byte_level && steps.pop_if(|step| is_split(step, json!({"Regex": GPT2_PATTERN}), "Isolated")).is_some();
    let mut add_prefix_space = false;
    match piece_normalizer["type"].as_str() {
        None if piece_normalizer.is_null() => {}
        Some("PrefixSpace") if byte_level && steps.is_empty() => add_prefix_space = true,
        Some("PrefixSpace") => {
            let space = json!({"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": false});
            steps.insert(0, space);
        }
        Some("Metaspace") => {
            let replacement = piece_normalizer.get("replacement").cloned().unwrap_or("▁".into());
            let scheme = piece_normalizer.get("prepend").cloned().unwrap_or("always".into());
            let split =
                steps.first().is_some_and(|step| is_split(step, json!({"String": replacement}), "MergedWithNext"));
            let mut first = vec![
                json!({"type": "Metaspace", "replacement": replacement, "prepend_scheme": scheme, "split": split}),
            ];
            match piece_normalizer["whitespace_match"].as_str() {
                None | Some("only_space") => {}
                Some("any_unicode") if split && scheme == "always" => {
                    first.insert(0, json!({"type": "WhitespaceSplit"}))
                }
                Some(other) => {
                    return Err(bad_tokenizer!(
                        "piece_normalizer Metaspace: `whitespace_match: {other}` is not supported here; \
                         `any_unicode` needs `prepend: always` and a Split before each replacement"
                    ));
                }
            }
            steps.splice(..usize::from(split), first);
        }
        _ => return Err(bad_tokenizer!("piece_normalizer: {piece_normalizer} is not Metaspace or PrefixSpace")),
    }
    if byte_level {
        steps.push(json!({"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": true, "use_regex": use_regex}));
    }
    Ok(if steps.len() > 1 { json!({"type": "Sequence", "pretokenizers": steps}) } else { steps.pop().into() })
}

/// Gives the `{"ids"}` and `{"seq"}` of a template their older, longer form.
fn templates(processor: &mut Value, token: &impl Fn(&Value) -> String) {
    for child in processor.get_mut("processors").and_then(Value::as_array_mut).into_iter().flatten() {
        templates(child, token);
    }
    if processor["type"] != "TemplateProcessing" || processor.get("special_tokens").is_some() {
        return;
    }
    let mut special_tokens = Map::new();
    for template in ["single", "pair"] {
        let Some(pieces) = processor.get_mut(template).and_then(Value::as_array_mut) else { continue };
        for piece in std::mem::take(pieces) {
            let type_id = piece.get("type_id").cloned().unwrap_or(0.into());
            match piece["ids"].as_array() {
                Some(ids) => pieces.extend(ids.iter().map(|id| {
                    let name = token(id);
                    special_tokens.insert(name.clone(), json!({"id": name, "ids": [id], "tokens": [name]}));
                    json!({"SpecialToken": {"id": name, "type_id": type_id}})
                })),
                None => pieces.push(json!({"Sequence": {"id": piece["seq"], "type_id": type_id}})),
            }
        }
    }
    processor["special_tokens"] = special_tokens.into();
}
