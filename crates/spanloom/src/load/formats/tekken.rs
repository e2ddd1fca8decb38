//! Mistral's `tekken.json`: tiktoken's ranks, whose ids come after a block of special tokens.

use serde::Deserialize;
use spanloom_core::spec::{self, PostProcessor, Spec};

use super::pieces::damaged;
use super::tiktoken::Ranks;
use super::{Context, added};
use crate::{Result, Role, bad_tokenizer};

/// The most special tokens. Each takes memory although the file need not list it, so the number is not trusted.
const MAX_SPECIAL: usize = 1 << 16;
/// The last version that need not list its special tokens.
const LAST_UNLISTED_VERSION: u32 = 7;
/// The first special tokens of those versions.
const UNLISTED: &str = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] \
    [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] \
    [/SYSTEM_PROMPT] [TOOL_CONTENT]";
const ROLES: [(Role, &str); 4] = [(Role::Unk, "<unk>"), (Role::Bos, "<s>"), (Role::Eos, "</s>"), (Role::Pad, "<pad>")];

#[derive(Deserialize)]
struct File<'a> {
    config: Config,
    #[serde(borrow)]
    vocab: Vec<Token<'a>>,
    special_tokens: Option<Vec<Special>>,
}

#[derive(Deserialize)]
struct Config {
    pattern: String,
    /// How many ids the model has, with the special ones. The file lists more tokens than that.
    default_vocab_size: usize,
    default_num_special_tokens: usize,
    version: String,
}

#[derive(Deserialize)]
struct Token<'a> {
    rank: usize,
    /// The bytes in base64.
    #[serde(borrow)]
    token_bytes: std::borrow::Cow<'a, str>,
}

#[derive(Deserialize)]
struct Special {
    rank: usize,
    token_str: String,
}

/// Whether this JSON is tekken's. It looks for keys, so that the file need not be parsed twice.
pub(super) fn recognises(json: &str) -> bool {
    let has = |key: &str| memchr::memmem::find(json.as_bytes(), key.as_bytes()).is_some();
    has("\"default_num_special_tokens\"") && !has("\"added_tokens\"") && json.trim_start().starts_with('{')
}

pub(super) fn read(json: &str, context: &mut Context) -> Result<Spec> {
    let file: File = serde_json::from_str(json)
        .map_err(|error| bad_tokenizer!("the tekken.json is cut short or damaged ({error}); download it again"))?;
    let specials = special_tokens(&file)?;
    let size = file.config.default_vocab_size;
    let Some(tokens) = size.checked_sub(specials.len()).and_then(|ordinary| file.vocab.get(..ordinary)) else {
        return Err(damaged(&format!("its size of {size} does not fit the {} tokens that it lists", file.vocab.len())));
    };

    let mut ranks = Ranks::with_capacity(size);
    for (rank, token) in tokens.iter().enumerate() {
        if token.rank != rank {
            return Err(damaged(&format!("the token at position {rank} has the rank {}", token.rank)));
        }
        let pushed = ranks.push(&token.token_bytes, (rank + specials.len()) as u64);
        pushed.map_err(|error| error.at(format_args!("rank {rank}")))?;
    }
    let specials: Vec<_> = specials.into_iter().zip(0..).collect();
    let mut spec =
        ranks.into_spec(&spec::from_fancy_regex(&file.config.pattern)?, &specials, &added::listed(&[], context)?)?;

    let vocab = spec.model.vocab();
    let find = |text: &str| Some((text.to_owned(), vocab.id(text)?));
    spec.post_processor = find("<s>").map(PostProcessor::starting_with);
    let roles = ROLES.into_iter().filter(|(_, text)| find(text).is_some());
    spec.roles = roles.map(|(role, text)| (role.setting_name(), text.to_owned())).collect();
    context.companions.settle_roles(&spec);
    Ok(spec)
}

/// The text of each special token, by its id.
fn special_tokens(file: &File) -> Result<Vec<String>> {
    let Config { default_num_special_tokens: count, ref version, .. } = file.config;
    if count > MAX_SPECIAL {
        return Err(damaged(&format!("it has {count} special tokens, and the limit is {MAX_SPECIAL}")));
    }
    let mut tokens: Vec<String> = (0..count).map(|id| format!("<SPECIAL_{id}>")).collect();
    let Some(listed) = &file.special_tokens else {
        let number = version.strip_prefix('v').and_then(|number| number.parse::<u32>().ok());
        if number.is_none_or(|number| number > LAST_UNLISTED_VERSION) {
            return Err(damaged(&format!("a file of the version {version:?} must list its `special_tokens`")));
        }
        for (token, name) in tokens.iter_mut().zip(UNLISTED.split(' ')) {
            *token = name.to_owned();
        }
        return Ok(tokens);
    };
    for Special { rank, token_str } in listed {
        let beyond = || damaged(&format!("the special token {token_str:.40?} has the rank {rank}, of only {count}"));
        tokens.get_mut(*rank).ok_or_else(beyond)?.clone_from(token_str);
    }
    Ok(tokens)
}
