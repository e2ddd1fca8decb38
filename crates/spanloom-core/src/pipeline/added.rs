//! Added tokens: their ids, and where they stand in a text.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use aho_corasick::{AhoCorasick, packed};

use super::normalize::Normalizer;
use crate::model::trie::Trie;
use crate::runtime::cancel;
use crate::spec::vocab::ID_LIMIT;
use crate::spec::{AddedToken, Model};
use crate::text::unicode::Traits;
use crate::{AsText, Result, bad_input, bad_tokenizer};

/// In bytes. A search for added tokens can cost this much for each byte of text.
pub(crate) const MAX_TOKEN_LEN: usize = 4096;
/// Of all added tokens together, in bytes.
const MAX_TOTAL_LEN: usize = 1 << 27;

pub(crate) struct Added {
    /// Each distinct token once, with the id that is in force.
    pub tokens: Vec<AddedToken>,
    /// Searched before normalizing.
    pub raw: Finder,
    pub normalized: Finder,
    by_content: HashMap<String, usize>,
    /// A token's text as it is matched and decoded.
    by_id: HashMap<u32, String>,
}

impl Added {
    pub fn new(listed: &[AddedToken], model: &Model, normalizer: &Normalizer) -> Result<Self> {
        let vocab = model.vocab();
        let mut next_id = if let Model::Unigram(_) = model { vocab.entries().len() } else { vocab.distinct() } as u64;
        let (mut tokens, mut by_content) = (Vec::<AddedToken>::new(), HashMap::new());
        for token in listed.iter().filter(|token| !token.content.is_empty()) {
            if let Some(&index) = by_content.get(&token.content) {
                let earlier: &mut AddedToken = &mut tokens[index];
                *earlier = AddedToken { id: earlier.id, special: earlier.special || token.special, ..token.clone() };
                continue;
            }
            let id = vocab.id(&token.content).map_or_else(|| (next_id, next_id += 1).0, u64::from);
            by_content.insert(token.content.clone(), tokens.len());
            tokens.push(AddedToken { id, ..token.clone() });
        }
        if next_id >= u64::from(ID_LIMIT) {
            return Err(bad_tokenizer!("ids must be below {ID_LIMIT}"));
        }
        let (mut passes, mut by_id, mut total) = ([Vec::new(), Vec::new()], HashMap::new(), 0);
        for token in &tokens {
            let content = if token.normalized { normalizer.normalize(&token.content)? } else { token.content.clone() };
            total += content.len();
            if content.len() > MAX_TOKEN_LEN || total > MAX_TOTAL_LEN {
                return Err(bad_tokenizer!(
                    "{:.40}: the limit is {MAX_TOKEN_LEN} bytes for a token, and {MAX_TOTAL_LEN} for all",
                    token.content
                ));
            }
            by_id.insert(token.id as u32, content.clone());
            passes[usize::from(token.normalized)].push(AddedToken { content, ..token.clone() });
        }
        let [raw, normalized] = passes.map(Finder::new);
        Ok(Self { tokens, raw, normalized, by_content, by_id })
    }

    pub fn get(&self, content: &str) -> Option<&AddedToken> {
        Some(&self.tokens[*self.by_content.get(content)?])
    }

    pub fn token(&self, id: u32) -> Option<&str> {
        self.by_id.get(&id).map(String::as_str)
    }

    /// The tokens that `text` contains, even inside one another, and that are neither special nor whitespace.
    pub fn ordinary_within(&self, text: &str) -> Result<Vec<&AddedToken>> {
        let is_candidate = |token: &&AddedToken| !token.special && !token.content.trim().is_empty();
        let candidates: Vec<_> = self.tokens.iter().filter(is_candidate).collect();
        let searcher = AhoCorasick::new(candidates.iter().map(|token| &token.content))
            .map_err(|error| bad_tokenizer!("there are too many added tokens ({error})"))?;
        let found: HashSet<_> = searcher.find_overlapping_iter(text).map(|found| found.pattern().as_usize()).collect();
        Ok(found.into_iter().map(|index| candidates[index]).collect())
    }
}

/// A stretch of a text, as one pass over it sees it.
pub(crate) enum Part {
    Text(Range<usize>),
    Token {
        id: u32,
        own: Range<usize>,
        /// With the whitespace that it swallows.
        all: Range<usize>,
    },
}

/// The tokens of one pass.
pub(crate) struct Finder {
    /// With their content as it is matched.
    pub tokens: Vec<AddedToken>,
    /// The ids of the control tokens that are not flagged special, in order.
    pub unflagged_controls: Vec<u32>,
    trie: Trie,
    first_bytes: [bool; 256],
    opening: Opening,
}

/// How to find the places where a token may start.
enum Opening {
    /// All start with this sign.
    Byte(u8),
    /// By the first two bytes of each, if there are few enough kinds.
    Pairs(packed::Searcher),
    Any,
}

impl Finder {
    fn new(mut tokens: Vec<AddedToken>) -> Self {
        tokens.retain(|token| !token.content.is_empty());
        let contents = || tokens.iter().map(|token| token.content.as_bytes());
        let mut first_bytes = [false; 256];
        contents().for_each(|content| first_bytes[usize::from(content[0])] = true);
        let openings: HashSet<_> = contents().map(|content| &content[..content.len().min(2)]).collect();
        let opening = match contents().next() {
            Some(&[first, ..]) if first.is_ascii_punctuation() && contents().all(|content| content[0] == first) => {
                Opening::Byte(first)
            }
            _ => packed::Config::new()
                .heuristic_pattern_limits(false)
                .builder()
                .extend(openings)
                .build()
                .map_or(Opening::Any, Opening::Pairs),
        };
        Self { trie: Trie::new(contents().zip(0..)), first_bytes, opening, tokens, unflagged_controls: Vec::new() }
    }

    #[inline]
    fn reads_as_text(&self, token: &AddedToken, as_text: AsText) -> bool {
        match as_text {
            AsText::Nothing => false,
            AsText::Special => token.special,
            AsText::Control => token.special || self.unflagged_controls.binary_search(&(token.id as u32)).is_ok(),
        }
    }

    /// The leftmost longest match at or after `at`.
    pub fn find(&self, bytes: &[u8], mut at: usize) -> Option<(Range<usize>, &AddedToken)> {
        while !self.tokens.is_empty() {
            let rest = &bytes[at..];
            at += match &self.opening {
                &Opening::Byte(first) => memchr::memchr(first, rest)?,
                Opening::Pairs(pairs) if rest.len() >= 64 => pairs.find(rest)?.start(),
                _ => rest.iter().position(|&byte| self.first_bytes[usize::from(byte)])?,
            };
            if let Some((len, index)) = self.trie.longest(self.trie.root(), &bytes[at..]) {
                return Some((at..at + len, &self.tokens[index as usize]));
            }
            cancel::tick(16);
            at += 1;
        }
        None
    }

    /// Cuts the tokens out of `text`. Returns whether there was a match, even one that was turned down.
    #[inline]
    pub fn split(&self, text: &str, as_text: AsText, mut part: impl FnMut(Part) -> Result<()>) -> Result<bool> {
        let is_word = |c: char| Traits::of(c).has(Traits::WORD);
        let (mut from, mut done, mut blank_end) = (0, 0, 0);
        while let Some((own, token)) = self.find(text.as_bytes(), from) {
            from = own.end;
            let in_word = || text[..own.start].ends_with(is_word) || text[own.end..].starts_with(is_word);
            if self.reads_as_text(token, as_text) || (token.single_word && in_word()) {
                continue;
            }
            let mut all = own.clone();
            if token.lstrip {
                all.start = done + text.get(done..own.start).map_or(0, |before| before.trim_end().len());
            }
            if token.rstrip {
                if blank_end < own.end {
                    blank_end = text.len() - text[own.end..].trim_start().len();
                }
                all.end = blank_end;
            }
            if all.start > all.end {
                return Err(bad_input!(
                    "the added token {:?} has `lstrip` and lies in whitespace that another token's `rstrip` swallowed; \
                     turn one of the two off",
                    token.content
                ));
            }
            if done < all.start {
                part(Part::Text(done..all.start))?;
            }
            done = all.end;
            if !all.is_empty() {
                part(Part::Token { id: token.id as u32, own, all })?;
            }
        }
        if done < text.len() {
            part(Part::Text(done..text.len()))?;
        }
        Ok(from > 0)
    }
}
