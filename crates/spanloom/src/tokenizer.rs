//! The tokenizer: an immutable engine, the files that came with it, and a pool of per-thread caches.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use spanloom_core::spec::{self, Spec};
use spanloom_core::{Columns, Engine, Scratch};

use crate::config::companions::Companions;
use crate::config::roles::Roles;
use crate::{Result, Role, Side, Truncation, bad_input};

/// A tokenizer. It never changes, clones are cheap, and any number of threads can use it at once.
#[derive(Clone)]
pub struct Tokenizer(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub engine: Engine,
    pub companions: Companions,
    pub roles: Roles,
    #[expect(clippy::vec_box, reason = "a scratch is large, and is taken and returned on every call")]
    idle: Mutex<Vec<Box<Scratch>>>,
}

/// A token that is cut out of the text before the model runs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct AddedToken {
    /// Its text.
    pub content: String,
    /// Whether decoding can skip it, and it is always a control token: see [`Special`](crate::Special).
    pub special: bool,
    /// Whether it is matched after normalizing.
    pub normalized: bool,
    /// Whether it matches only as a whole word.
    pub single_word: bool,
    /// Whether it swallows the whitespace before it.
    pub lstrip: bool,
    /// Whether it swallows the whitespace after it.
    pub rstrip: bool,
}

impl AddedToken {
    /// An ordinary token, matched after normalizing.
    pub fn new(content: impl Into<String>) -> Self {
        Self { content: content.into(), normalized: true, ..Self::default() }
    }

    /// A special token, matched as it is typed.
    pub fn special(content: impl Into<String>) -> Self {
        Self { content: content.into(), special: true, ..Self::default() }
    }
}

/// The truncation and padding stored in a file. They are offered, and never applied unasked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredLimits {
    /// The most tokens in a row.
    pub max_length: Option<usize>,
    /// Which text of a pair loses tokens.
    pub truncation: Option<Truncation>,
    /// Which end loses tokens.
    pub truncation_side: Option<Side>,
    /// The overlap of windows.
    pub stride: Option<usize>,
    /// The fixed length to pad to.
    pub pad_to: Option<usize>,
    /// Padded lengths are a multiple of this.
    pub pad_to_multiple_of: Option<usize>,
    /// Which end is padded.
    pub padding_side: Option<Side>,
    /// The longest row that the model takes, from `tokenizer_config.json`.
    pub model_max_length: Option<usize>,
}

impl Tokenizer {
    pub(crate) fn new(spec: Spec, companions: Companions) -> Result<Self> {
        let mut engine = Engine::new(spec)?;
        engine.set_controls(&companions.named_controls(), &companions.template_text())?;
        let roles = Roles::new(&engine, &companions);
        Ok(Self(Arc::new(Shared { engine, companions, roles, idle: Mutex::default() })))
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.0.engine
    }

    /// Lends `work` the cache that was used last.
    pub(crate) fn with_scratch<T>(&self, work: impl FnOnce(&mut Scratch) -> T) -> T {
        // The lock is never waited for, since a fork may have left it held. Giving up costs only a cold cache.
        let lock = || (0..100).find_map(|_| self.0.idle.try_lock().inspect_err(|_| std::thread::yield_now()).ok());
        let mut scratch = lock().and_then(|mut idle| idle.pop()).unwrap_or_default();
        let result = work(&mut scratch);
        if let Some(mut idle) = lock() {
            idle.push(scratch);
        }
        result
    }

    /// Frees the memory that is kept to make later calls faster. Results do not change.
    pub fn clear_cache(&self) {
        if let Ok(mut idle) = self.0.idle.try_lock() {
            idle.clear();
        }
        Columns::clear_pool();
    }

    /// The id of a token.
    pub fn token_to_id(&self, token: &str) -> Option<u32> {
        self.engine().token_to_id(token)
    }

    /// The token with an id.
    pub fn id_to_token(&self, id: u32) -> Option<&str> {
        self.engine().id_to_token(id)
    }

    /// Every token with its id, added tokens last.
    pub fn vocab(&self) -> impl Iterator<Item = (&str, u32)> {
        let Spec { model, added_tokens, .. } = self.engine().spec();
        let new = added_tokens.iter().filter(|token| model.vocab().id(&token.content).is_none());
        model.vocab().iter().chain(new.map(|token| (token.content.as_str(), token.id as u32)))
    }

    /// The number of distinct tokens, added tokens included.
    pub fn vocab_size(&self) -> usize {
        self.0.roles.vocab_size
    }

    /// The id of the token with a role, if the model has one.
    pub fn role_id(&self, role: Role) -> Option<u32> {
        self.token_to_id(self.0.roles.token(role)?)
    }

    /// The added tokens by id.
    pub fn added_tokens(&self) -> BTreeMap<u32, AddedToken> {
        let public = |token: &spec::AddedToken| {
            let &spec::AddedToken { id, ref content, special, normalized, single_word, lstrip, rstrip } = token;
            (id as u32, AddedToken { content: content.clone(), special, normalized, single_word, lstrip, rstrip })
        };
        self.engine().spec().added_tokens.iter().map(public).collect()
    }

    /// A tokenizer with more added tokens. New ones get the next free ids.
    pub fn with_added_tokens(&self, tokens: impl IntoIterator<Item = AddedToken>) -> Result<Self> {
        let mut spec = self.engine().spec().clone();
        for (index, AddedToken { content, special, normalized, single_word, lstrip, rstrip }) in
            tokens.into_iter().enumerate()
        {
            if content.is_empty() {
                return Err(bad_input!("added token {index} is empty; leave it out"));
            }
            spec.added_tokens.push(spec::AddedToken {
                id: 0,
                content,
                special,
                normalized,
                single_word,
                lstrip,
                rstrip,
            });
        }
        Self::new(spec, self.0.companions.clone())
    }

    /// The truncation and padding that the files store.
    pub fn stored_limits(&self) -> StoredLimits {
        let Spec { truncation, padding, .. } = self.engine().spec();
        let size = |value: &serde_json::Value| value.as_u64().and_then(|size| size.try_into().ok());
        let side = |value: &serde_json::Value| value.as_str()?.to_lowercase().parse().ok();
        let strategies = [
            ("LongestFirst", Truncation::LongestFirst),
            ("OnlyFirst", Truncation::OnlyFirst),
            ("OnlySecond", Truncation::OnlySecond),
        ];
        StoredLimits {
            max_length: size(&truncation["max_length"]),
            truncation: strategies
                .iter()
                .find(|strategy| truncation["strategy"] == strategy.0)
                .map(|strategy| strategy.1),
            truncation_side: side(&truncation["direction"]),
            stride: size(&truncation["stride"]),
            pad_to: size(&padding["strategy"]["Fixed"]),
            pad_to_multiple_of: size(&padding["pad_to_multiple_of"]),
            padding_side: side(&padding["direction"]),
            model_max_length: size(self.0.companions.setting("model_max_length")),
        }
    }
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = match *self.engine().spec().model {
            spec::Model::Bpe(_) => "BPE",
            spec::Model::WordPiece(_) => "WordPiece",
            spec::Model::WordLevel(_) => "WordLevel",
            spec::Model::Unigram(_) => "Unigram",
        };
        write!(f, "Tokenizer({model}, {} tokens)", self.vocab_size())
    }
}
