//! Format 2.0, which `tokenizers` 1.0 saves, rewritten into the components of format 1.0.
//!
//! | Format 2.0 | Format 1.0 |
//! |---|---|
//! | A `Regex` that is an object with `pattern` and `syntax` | A string in Oniguruma's syntax |
//! | The model's `byte_level`, a Split by GPT-2's pattern, and perhaps a PrefixSpace | One ByteLevel pre-tokenizer |
//! | A Metaspace in `piece_normalizer`, and a Split before each marker | One Metaspace pre-tokenizer |
//! | Templates of `{"ids": […]}` and `{"seq": "A"}` | Templates of named tokens, and a table of those |

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::file::File;
use super::untyped::steps_of;
use super::{GPT2_PATTERN, Model, dialect};
use crate::{Result, Vocab, bad_tokenizer};

/// Rewrites the components of `file` in place. `byte_level` is the flag of its model.
pub(super) fn rewrite_as_1_0(file: &mut File, model: &Model, byte_level: bool) -> Result<()> {
    rewrite_patterns(&mut file.normalizer).map_err(|error| error.at("normalizer"))?;
    rewrite_patterns(&mut file.pre_tokenizer).map_err(|error| error.at("pre_tokenizer"))?;
    rewrite_patterns(&mut file.decoder).map_err(|error| error.at("decoder"))?;
    file.pre_tokenizer = rewrite_pre_tokenizer(file.pre_tokenizer.take(), &file.piece_normalizer, byte_level)?;
    rewrite_templates(&mut file.post_processor, &TokenNames::new(&file.added_tokens, model.vocab()));
    Ok(())
}

/// Turns each `{"pattern", "syntax"}`, however deep in `value`, into an Oniguruma pattern.
fn rewrite_patterns(value: &mut Value) -> Result<()> {
    if let Some(regex) = value.get_mut("Regex").filter(|regex| regex.is_object()) {
        *regex = match (regex["pattern"].as_str(), regex["syntax"].as_str()) {
            (Some(pattern), None | Some("oniguruma")) => pattern.into(),
            (Some(pattern), Some("fancy_regex")) => dialect::from_fancy_regex(pattern)?.into(),
            _ => return Err(bad_tokenizer!("{regex} needs a `pattern` whose `syntax` is oniguruma or fancy_regex")),
        };
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(rewrite_patterns),
        Value::Object(fields) => fields.values_mut().try_for_each(rewrite_patterns),
        _ => Ok(()),
    }
}

/// Folds the piece normalizer and the model's `byte_level` back into the pre-tokenizer.
fn rewrite_pre_tokenizer(mut pre_tokenizer: Value, piece_normalizer: &Value, byte_level: bool) -> Result<Value> {
    let mut steps = match pre_tokenizer.get_mut("pretokenizers").map(Value::take) {
        Some(Value::Array(steps)) => steps,
        _ if pre_tokenizer.is_null() => Vec::new(),
        _ => vec![pre_tokenizer],
    };

    let is_gpt2_split = |step: &Value| is_split(step, &json!({"Regex": GPT2_PATTERN}), "Isolated");
    let use_regex = byte_level && steps.last().is_some_and(is_gpt2_split);
    if use_regex {
        steps.pop();
    }

    let mut add_prefix_space = false;
    match piece_normalizer["type"].as_str() {
        None if piece_normalizer.is_null() => {}
        // ByteLevel adds its space after all other steps, so it can do this job only if there are none.
        Some("PrefixSpace") if byte_level && steps.is_empty() => add_prefix_space = true,
        Some("PrefixSpace") => {
            let space = json!({"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": false});
            steps.insert(0, space);
        }
        Some("Metaspace") => prepend_metaspace(&mut steps, piece_normalizer)?,
        _ => return Err(bad_tokenizer!("piece_normalizer: {piece_normalizer} is not Metaspace or PrefixSpace")),
    }

    if byte_level {
        steps.push(json!({
            "type": "ByteLevel",
            "add_prefix_space": add_prefix_space,
            "trim_offsets": true,
            "use_regex": use_regex,
        }));
    }
    Ok(match steps.len() {
        0 => Value::Null,
        1 => steps.remove(0),
        _ => json!({"type": "Sequence", "pretokenizers": steps}),
    })
}

/// Puts a Metaspace with these `options` first. If the first step cuts before each marker, the Metaspace takes that over.
fn prepend_metaspace(steps: &mut Vec<Value>, options: &Value) -> Result<()> {
    let replacement = options.get("replacement").cloned().unwrap_or("▁".into());
    let scheme = options.get("prepend").cloned().unwrap_or("always".into());
    let split = steps.first().is_some_and(|step| is_split(step, &json!({"String": replacement}), "MergedWithNext"));
    if split {
        steps.remove(0);
    }
    steps.insert(0, json!({"type": "Metaspace", "replacement": replacement, "prepend_scheme": scheme, "split": split}));
    match options["whitespace_match"].as_str() {
        None | Some("only_space") => {}
        Some("any_unicode") if split && scheme == "always" => steps.insert(0, json!({"type": "WhitespaceSplit"})),
        Some(other) => {
            return Err(bad_tokenizer!(
                "piece_normalizer Metaspace: `whitespace_match: {other}` is not supported here; \
                 `any_unicode` needs `prepend: always` and a Split before each replacement"
            ));
        }
    }
    Ok(())
}

/// Whether `step` is a Split with this pattern and behaviour that is not inverted.
fn is_split(step: &Value, pattern: &Value, behavior: &str) -> bool {
    step["type"] == "Split"
        && step["pattern"] == *pattern
        && step["behavior"].as_str().unwrap_or("Isolated") == behavior
        && step["invert"] != true
}

/// Finds the tokens that a template of format 2.0 gives only by id.
struct TokenNames<'a> {
    added: HashMap<u64, &'a str>,
    vocab: &'a Vocab,
}

impl<'a> TokenNames<'a> {
    fn new(added_tokens: &'a Value, vocab: &'a Vocab) -> Self {
        let mut added = HashMap::new();
        for token in added_tokens.as_array().into_iter().flatten() {
            if let (Some(id), Some(content)) = (token["id"].as_u64(), token["content"].as_str()) {
                added.entry(id).or_insert(content);
            }
        }
        Self { added, vocab }
    }

    /// The first added token with this id, or else the model's. An id that has neither is its own name.
    fn name(&self, id: &Value) -> String {
        let token = id.as_u64().and_then(|id| match self.added.get(&id) {
            Some(&content) => Some(content),
            None => self.vocab.token(id.try_into().ok()?),
        });
        token.map_or_else(|| id.to_string(), str::to_owned)
    }
}

/// Gives the `{"ids"}` and `{"seq"}` of each template their older, longer form.
fn rewrite_templates(processor: &mut Value, names: &TokenNames) {
    for step in steps_of(processor, "processors") {
        rewrite_templates(step, names);
    }
    let has_new_form = processor["type"] == "TemplateProcessing" && processor.get("special_tokens").is_none();
    if !has_new_form {
        return;
    }
    let mut special_tokens = Map::new();
    for template in ["single", "pair"] {
        if let Some(Value::Array(pieces)) = processor.get_mut(template) {
            *pieces = rewrite_pieces(pieces, names, &mut special_tokens);
        }
    }
    processor["special_tokens"] = special_tokens.into();
}

/// The pieces of one template in format 1.0. The tokens that they name are entered in `special_tokens`.
fn rewrite_pieces(pieces: &[Value], names: &TokenNames, special_tokens: &mut Map<String, Value>) -> Vec<Value> {
    let mut rewritten = Vec::new();
    for piece in pieces {
        let type_id = piece.get("type_id").cloned().unwrap_or(0.into());
        let Some(ids) = piece["ids"].as_array() else {
            rewritten.push(json!({"Sequence": {"id": piece["seq"], "type_id": type_id}}));
            continue;
        };
        for id in ids {
            let name = names.name(id);
            special_tokens.insert(name.clone(), json!({"id": name, "ids": [id], "tokens": [name]}));
            rewritten.push(json!({"SpecialToken": {"id": name, "type_id": type_id}}));
        }
    }
    rewritten
}
