//! tiktoken's rank files. Each line has a token's bytes in base64, a space, and its rank, which is also its id.
//!
//! A file holds neither its split pattern nor its special tokens. They come from the caller, or from [`known`].

pub(crate) mod known;

use std::collections::HashSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use spanloom_core::spec::{
    self, AddedToken, Behavior, Decoder, Model, Pattern, PostProcessor, PreTokenizer, Ranking, Spec,
};
use spanloom_core::{Vocab, spell_byte};

use self::known::Encoding;
use super::pieces::damaged;
use super::{Context, added};
use crate::{Result, Role, bad_input, bad_tokenizer};

/// What a caller or a configuration says of a rank file. It overrules what is known of it.
#[derive(Clone, Copy, Default)]
pub(crate) struct Given<'a> {
    /// It is in tiktoken's syntax.
    pub pattern: Option<&'a str>,
    pub special_tokens: Option<&'a [(&'a str, u32)]>,
    /// The tokens that the model's configuration lists.
    pub listed: &'a [AddedToken],
}

/// The token and the rank on a line.
fn fields(line: &str) -> Option<(&str, u64)> {
    let mut fields = line.split_ascii_whitespace();
    let token = fields.next()?;
    let rank = fields.next()?.parse().ok()?;
    fields.next().is_none().then_some((token, rank))
}

/// Whether the first line that is not blank is one of a rank file.
pub(super) fn recognises(text: &str) -> bool {
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    fields(first_line).is_some_and(|(token, _)| STANDARD.decode(token).is_ok())
}

pub(super) fn read(text: &str, context: &mut Context) -> Result<Spec> {
    let listed = added::listed(&[], context)?;
    let spec = build(text, None, Given { listed: &listed, ..Given::default() })?;
    context.companions.settle_roles(&spec);
    Ok(spec)
}

/// The tokenizer of a rank file. Unless it is `named`, an encoding is known by the file's hash.
pub(crate) fn build(text: &str, named: Option<&'static Encoding>, given: Given) -> Result<Spec> {
    // A line has at least as many bytes as this one.
    let most_tokens = text.len() / "YQ== 0\n".len();
    let mut ranks = Ranks::with_capacity(memchr::memchr_iter(b'\n', text.as_bytes()).count().min(most_tokens));
    // The hash is of the lines as tiktoken writes them, so that other line ends do not make a known file a stranger.
    let mut hasher = Sha256::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim_ascii().is_empty()) {
        let parsed = fields(line).ok_or_else(|| damaged("this is not a token in base64, a space and a rank"));
        let pushed = parsed.and_then(|(token, rank)| ranks.push(token, rank));
        pushed.map_err(|error| error.at(format_args!("line {number}")))?;
        hasher.update(line.trim_ascii());
        hasher.update("\n");
    }
    let known = named.or_else(|| Encoding::with_hash(&format!("{:x}", hasher.finalize())));

    let pattern = match (given.pattern, known) {
        (Some(pattern), _) => spec::from_fancy_regex(pattern)?,
        (None, Some(known)) => known.pattern.to_owned(),
        (None, None) => {
            return Err(bad_tokenizer!(
                "these ranks are not a known encoding's, and a rank file does not hold its split pattern; pass the \
                 pattern to Tokenizer.from_tiktoken, and save the result for the command, or if the file should be a \
                 known one, download it again"
            ));
        }
    };
    let specials = match (given.special_tokens, known) {
        (Some(given), _) => given.iter().map(|&(text, id)| (text.to_owned(), id)).collect(),
        (None, Some(known)) => (known.special_tokens)(),
        (None, None) => Vec::new(),
    };
    let mut spec = ranks.into_spec(&pattern, &specials, given.listed)?;

    for &(role, text) in known.map_or(known::OPENAI_ROLES, |known| known.roles) {
        let Some(id) = spec.model.vocab().id(text) else { continue };
        spec.roles.insert(role.setting_name(), text.to_owned());
        if role == Role::Bos && known.is_some_and(|known| known.starts_with_bos) {
            spec.post_processor = Some(PostProcessor::starting_with((text.to_owned(), id)));
        }
    }
    Ok(spec)
}

/// Tokens whose ids are in the order of their ranks.
pub(super) struct Ranks {
    /// The tokens, in the byte-level alphabet.
    vocab: Vocab,
    /// These two are only buffers.
    bytes: Vec<u8>,
    spelled: String,
}

impl Ranks {
    pub fn with_capacity(tokens: usize) -> Self {
        Self { vocab: Vocab::with_capacity(tokens), bytes: Vec::new(), spelled: String::new() }
    }

    /// Adds the token whose bytes are `base64`.
    pub fn push(&mut self, base64: &str, id: u64) -> Result<()> {
        self.bytes.clear();
        // Whisper's file has an empty token, which it writes as padding alone.
        if base64 != "=" {
            STANDARD
                .decode_vec(base64, &mut self.bytes)
                .map_err(|_| damaged(&format!("{base64:.40?} is not base64")))?;
        }
        self.spelled.clear();
        self.spelled.extend(self.bytes.iter().copied().map(spell_byte));
        if u32::try_from(id).is_ok_and(|id| self.vocab.token(id).is_some()) {
            return Err(damaged("another token has this rank"));
        }
        let count_before = self.vocab.distinct();
        self.vocab.push(&self.spelled, id)?;
        if self.vocab.distinct() == count_before {
            return Err(damaged(&format!("the token {base64:.40?} has two ranks")));
        }
        Ok(())
    }

    /// The tokenizer that splits by a pattern in Oniguruma's syntax, and has these special tokens and ids.
    ///
    /// A token that is `listed` in the configuration replaces a special one with the same id or the same text.
    pub fn into_spec(self, pattern: &str, specials: &[(String, u32)], listed: &[AddedToken]) -> Result<Spec> {
        let listed_ids: HashSet<_> = listed.iter().map(|token| token.id).collect();
        let listed_texts: HashSet<_> = listed.iter().map(|token| &token.content).collect();
        let kept =
            specials.iter().filter(|(text, id)| !listed_ids.contains(&u64::from(*id)) && !listed_texts.contains(text));
        let mut added_tokens: Vec<_> =
            kept.map(|(text, id)| AddedToken { id: (*id).into(), ..added::raw(text, true) }).collect();
        added_tokens.extend_from_slice(listed);

        let vocab = self.vocab;
        if let Some(byte) = (0..=u8::MAX).find(|&byte| vocab.id(&spell_byte(byte).to_string()).is_none()) {
            return Err(bad_tokenizer!(
                "no token is the byte 0x{byte:02X}, so some text could not be encoded; add one for each byte"
            ));
        }
        let ranking = Ranking { ranks: (0..vocab.id_bound() as u32).map(Some).collect(), unused: Vec::new() };
        for AddedToken { content: text, id, .. } in &added_tokens {
            if let Some(taken) = u32::try_from(*id).ok().and_then(|id| vocab.token(id)) {
                return Err(bad_input!(
                    "the special token {text:?} has the id {id}, which is {taken:?}; give it a free one"
                ));
            }
        }
        let mut model = spec::Bpe::from_ranking(vocab, ranking)?;
        // A piece that is a token is that token. That only needs saying if joining does not arrive at every token.
        let single_bytes = usize::from(u8::MAX) + 1;
        model.ignore_merges = single_bytes + model.merges.len() < model.vocab.distinct();
        // An added token keeps its id only if the model has it too.
        for AddedToken { content: text, id, .. } in &added_tokens {
            if text.is_empty() || model.vocab.id(text).is_some() {
                return Err(bad_input!("the special token {text:?} is empty, or is a token already; rename it"));
            }
            model.vocab.push(text, *id)?;
        }

        // tiktoken drops any text that the pattern does not match.
        let split =
            PreTokenizer::Split { pattern: Pattern::Regex(pattern.into()), behavior: Behavior::Removed, invert: true };
        let byte_level = spec::ByteLevel { add_prefix_space: false, trim_offsets: false, use_regex: false };
        Ok(Spec {
            added_tokens,
            pre_tokenizer: Some(PreTokenizer::Sequence {
                pretokenizers: vec![split, PreTokenizer::ByteLevel(byte_level)],
            }),
            decoder: Some(Decoder::ByteLevel(byte_level)),
            ..Spec::new(Model::Bpe(model))
        })
    }
}
