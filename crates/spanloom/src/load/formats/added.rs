//! The added tokens that a model's configuration lists, for formats that have no list of their own.

use serde_json::Value;
use spanloom_core::spec::AddedToken;

use super::Context;
use crate::Result;
use crate::config::parse::fetch_object;
use crate::config::roles::content;

/// A token that is matched just as it is typed.
pub(super) fn raw(content: &str, special: bool) -> AddedToken {
    AddedToken { content: content.into(), special, ..AddedToken::default() }
}

/// A token as a configuration gives it, with the id 0. It is special if `special` or its own flag says so.
pub(super) fn configured(token: &Value, special: bool) -> Option<AddedToken> {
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

/// The tokens that the configuration names as special without giving them a role.
pub(super) fn further_specials(context: &Context) -> Vec<AddedToken> {
    let further = context.companions.setting("additional_special_tokens").as_array().into_iter().flatten();
    further.filter_map(|token| configured(token, true)).collect()
}

/// The added tokens that the configuration lists, or else those of `added_tokens.json`, in the order of their ids.
pub(super) fn listed(specials: &[AddedToken], context: &mut Context) -> Result<Vec<AddedToken>> {
    let mut listed = Vec::new();
    for (id, token) in context.companions.added_tokens() {
        if let Ok(id) = id.parse()
            && let Some(token) = configured(token, false)
        {
            listed.push(AddedToken { id, ..token });
        }
    }
    if listed.is_empty() {
        // That file has no flags, so a token is special only if the configuration names it as such.
        for (text, id) in fetch_object(context.source, "added_tokens.json")? {
            let special = specials.iter().find(|token| token.content == text).cloned();
            if let Some(token) = special.or_else(|| configured(&text.into(), false)) {
                listed.push(AddedToken { id: id.as_u64().unwrap_or(0), ..token });
            }
        }
    }
    listed.sort_by_key(|token| token.id);
    Ok(listed)
}
