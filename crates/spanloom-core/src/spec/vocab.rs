//! Token strings and their ids, in one allocation.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::{Result, Span, bad_tokenizer};

/// Ids index tables, so a stray huge one must not reserve gigabytes.
pub(crate) const ID_LIMIT: u32 = (1 << 24) - 1;
const NONE: u32 = u32::MAX;

/// A model's vocabulary. A token listed twice has its last id; an id listed twice has its first token.
#[derive(Clone, Debug, Default)]
pub struct Vocab {
    text: String,
    /// In file order, repeats included.
    entries: Vec<(Span, u32)>,
    by_token: HashTable<u32>,
    by_id: Vec<u32>,
    has_shared_ids: bool,
    hasher: foldhash::fast::RandomState,
}

impl Vocab {
    /// Adds an entry.
    pub fn push(&mut self, token: &str, id: u64) -> Result<()> {
        if id >= u64::from(ID_LIMIT) {
            return Err(bad_tokenizer!("the token {token:?} has the id {id}, but ids must be below {ID_LIMIT}"));
        }
        let Self { text, entries, by_token, by_id, has_shared_ids, hasher } = self;
        let entry = entries.len() as u32;
        entries.push(((text.len()..text.len() + token.len()).into(), id as u32));
        text.push_str(token);
        let token = token.as_bytes();
        let token_of = |entry: &u32| &text.as_bytes()[entries[*entry as usize].0.range()];
        by_token
            .entry(hasher.hash_one(token), |other| token_of(other) == token, |other| hasher.hash_one(token_of(other)))
            .insert(entry);
        if by_id.len() <= id as usize {
            by_id.resize(id as usize + 1, NONE);
        }
        *has_shared_ids |= by_id[id as usize] != NONE;
        by_id[id as usize] = by_id[id as usize].min(entry);
        Ok(())
    }

    #[inline]
    fn entry_of(&self, token: &[u8]) -> Option<u32> {
        let spelled = |entry: &u32| &self.text.as_bytes()[self.entries[*entry as usize].0.range()];
        self.by_token.find(self.hasher.hash_one(token), |entry| spelled(entry) == token).copied()
    }

    /// The id of `token`.
    #[inline]
    pub fn id(&self, token: &str) -> Option<u32> {
        self.id_of_bytes(token.as_bytes())
    }

    #[inline]
    pub(crate) fn id_of_bytes(&self, token: &[u8]) -> Option<u32> {
        Some(self.entries[self.entry_of(token)? as usize].1)
    }

    /// The token with this id.
    #[inline]
    pub fn token(&self, id: u32) -> Option<&str> {
        let entry = self.entries.get(*self.by_id.get(id as usize)? as usize)?;
        Some(&self.text[entry.0.range()])
    }

    /// Every entry in file order, repeats included.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, u32)> {
        self.entries.iter().map(|&(span, id)| (&self.text[span.range()], id))
    }

    /// Each distinct token with its id, in file order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        let distinct = self.by_token.len() == self.entries.len();
        (0..)
            .zip(self.entries())
            .filter(move |&(at, (token, _))| distinct || self.entry_of(token.as_bytes()) == Some(at))
            .map(|e| e.1)
    }

    /// The number of distinct tokens.
    pub fn distinct(&self) -> usize {
        self.by_token.len()
    }

    /// Whether some id stands for two entries.
    pub(crate) fn has_shared_ids(&self) -> bool {
        self.has_shared_ids
    }

    /// One more than the largest id.
    pub(crate) fn id_bound(&self) -> usize {
        self.by_id.len()
    }
}
