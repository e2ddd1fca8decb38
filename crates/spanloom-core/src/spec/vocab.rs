//! Token strings and their ids.
//!
//! All tokens stand in one string, so that loading 250,000 of them does not take 250,000 allocations. The tables for
//! both directions hold only indices into the list of entries.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::{Result, Span, bad_tokenizer};

/// Every id is below this. Ids index tables, so a stray huge one must not reserve gigabytes.
pub(crate) const ID_LIMIT: u32 = (1 << 24) - 1;
/// Stands in `by_id` for an id that has no token. It is beyond every real index.
const NO_ENTRY: u32 = u32::MAX;

/// A model's vocabulary. A token listed twice has its last id; an id listed twice has its first token.
#[derive(Clone, Debug, Default)]
pub struct Vocab {
    /// The tokens of all entries, one after another.
    text: String,
    /// In file order, repeats included.
    entries: Vec<Entry>,
    /// The index of the last entry of each token.
    by_token: HashTable<u32>,
    /// The index of the first entry of each id.
    by_id: Vec<u32>,
    has_shared_ids: bool,
    hasher: foldhash::fast::RandomState,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    /// Where the token stands in the vocabulary's text.
    token: Span,
    id: u32,
}

impl Vocab {
    /// An empty vocabulary with room for this many entries.
    pub fn with_capacity(entries: usize) -> Self {
        Self { entries: Vec::with_capacity(entries), by_token: HashTable::with_capacity(entries), ..Self::default() }
    }

    /// Adds an entry.
    pub fn push(&mut self, token: &str, id: u64) -> Result<()> {
        if id >= u64::from(ID_LIMIT) {
            return Err(bad_tokenizer!("the token {token:?} has the id {id}, but ids must be below {ID_LIMIT}"));
        }
        let index = self.entries.len() as u32;
        let start = self.text.len();
        self.text.push_str(token);
        self.entries.push(Entry { token: (start..self.text.len()).into(), id: id as u32 });
        self.index_by_token(token.as_bytes(), index);
        self.index_by_id(id as usize, index);
        Ok(())
    }

    fn index_by_token(&mut self, token: &[u8], index: u32) {
        let token_at = |index: &u32| &self.text.as_bytes()[self.entries[*index as usize].token.range()];
        let is_same = |other: &u32| token_at(other) == token;
        let rehash = |other: &u32| self.hasher.hash_one(token_at(other));
        self.by_token.entry(self.hasher.hash_one(token), is_same, rehash).insert(index);
    }

    fn index_by_id(&mut self, id: usize, index: u32) {
        if self.by_id.len() <= id {
            self.by_id.resize(id + 1, NO_ENTRY);
        }
        if self.by_id[id] == NO_ENTRY {
            self.by_id[id] = index;
        } else {
            self.has_shared_ids = true;
        }
    }

    /// The index of the last entry of `token`.
    #[inline]
    fn index_of(&self, token: &[u8]) -> Option<u32> {
        let token_at = |index: &u32| &self.text.as_bytes()[self.entries[*index as usize].token.range()];
        self.by_token.find(self.hasher.hash_one(token), |index| token_at(index) == token).copied()
    }

    /// The id of `token`.
    #[inline]
    pub fn id(&self, token: &str) -> Option<u32> {
        self.id_of_bytes(token.as_bytes())
    }

    /// The id of the token with this UTF-8.
    #[inline]
    pub(crate) fn id_of_bytes(&self, token: &[u8]) -> Option<u32> {
        let index = self.index_of(token)?;
        Some(self.entries[index as usize].id)
    }

    /// The token with this id.
    #[inline]
    pub fn token(&self, id: u32) -> Option<&str> {
        let index = *self.by_id.get(id as usize)?;
        let entry = self.entries.get(index as usize)?;
        Some(&self.text[entry.token.range()])
    }

    /// The token and the id of every entry in file order, repeats included.
    pub fn entries(&self) -> impl ExactSizeIterator<Item = (&str, u32)> {
        self.entries.iter().map(|entry| (&self.text[entry.token.range()], entry.id))
    }

    /// Each distinct token with its id, in file order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, u32)> {
        let has_repeats = self.by_token.len() < self.entries.len();
        self.entries().zip(0..).filter_map(move |((token, id), index)| {
            let is_in_force = !has_repeats || self.index_of(token.as_bytes()) == Some(index);
            is_in_force.then_some((token, id))
        })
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
    pub fn id_bound(&self) -> usize {
        self.by_id.len()
    }
}
