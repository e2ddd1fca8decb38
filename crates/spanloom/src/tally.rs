//! Distinct strings with their counts, numbered in the order of first sight.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use crate::cancel;

#[derive(Clone, Default)]
pub(crate) struct Tally {
    text: String,
    ends: Vec<usize>,
    pub counts: Vec<u64>,
    /// Each entry starts with a summary that is exact for short strings, so most hits touch nothing else.
    table: HashTable<([u32; 3], u32)>,
    hasher: foldhash::fast::RandomState,
}

/// The length, the first four bytes and the last four.
#[inline(always)]
fn summary(word: &[u8]) -> [u32; 3] {
    match (word.first_chunk(), word.last_chunk()) {
        (Some(&first), Some(&last)) => [word.len() as u32, u32::from_le_bytes(first), u32::from_le_bytes(last)],
        _ if word.is_empty() => [0; 3],
        _ => [word.len() as u32, u32::from_le_bytes([word[0], word[word.len() / 2], word[word.len() - 1], 0]), 0],
    }
}

fn slice<'a>(text: &'a str, ends: &[usize], id: u32) -> &'a str {
    &text[(id as usize).checked_sub(1).map_or(0, |before| ends[before])..ends[id as usize]]
}

impl Tally {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn word(&self, id: u32) -> &str {
        slice(&self.text, &self.ends, id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, u64)> {
        (0..).zip(&self.counts).map(|(id, &count)| (self.word(id), count))
    }

    #[inline(always)]
    fn hash(hasher: &impl BuildHasher, summary: [u32; 3], word: &str) -> u64 {
        if word.len() <= 8 { hasher.hash_one((summary[0], summary[1], summary[2])) } else { hasher.hash_one(word) }
    }

    #[inline(always)]
    pub fn id(&self, word: &str) -> Option<u32> {
        let summary = summary(word.as_bytes());
        let is_same = |entry: &([u32; 3], u32)| entry.0 == summary && (word.len() <= 8 || self.word(entry.1) == word);
        self.table.find(Self::hash(&self.hasher, summary, word), is_same).map(|entry| entry.1)
    }

    /// Counts a string, and gives its number.
    #[inline(always)]
    pub fn add(&mut self, word: &str, count: u64) -> u32 {
        let id = self.id(word).unwrap_or_else(|| self.insert(word));
        self.counts[id as usize] = self.counts[id as usize].saturating_add(count);
        if self.counts[id as usize].is_multiple_of(1024) {
            cancel::tick(8192);
        }
        id
    }

    #[inline(never)]
    fn insert(&mut self, word: &str) -> u32 {
        let (Self { text, ends, counts, table, hasher }, summary) = (self, summary(word.as_bytes()));
        cancel::tick(32 + word.len());
        let id = ends.len() as u32;
        text.push_str(word);
        ends.push(text.len());
        counts.push(0);
        table.insert_unique(Self::hash(hasher, summary, word), (summary, id), |entry| {
            Self::hash(hasher, entry.0, slice(text, ends, entry.1))
        });
        id
    }

    /// The numbers by falling count, and then by rising string.
    pub fn ranked(&self) -> Vec<u32> {
        let mut ids: Vec<u32> = (0..self.len() as u32).collect();
        ids.sort_unstable_by(|&a, &b| {
            cancel::tick(4);
            self.counts[b as usize].cmp(&self.counts[a as usize]).then_with(|| self.word(a).cmp(self.word(b)))
        });
        ids
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    proptest! {
        #![proptest_config(spanloom_core::seeded!(200))]

        #[test]
        fn counts_as_a_map_does(words in vec("[ab]{0,4}|aaaa[ab]{0,3}aaaa", 0..200)) {
            let (mut tally, mut map) = (super::Tally::default(), std::collections::BTreeMap::new());
            for word in &words {
                tally.add(word, 1);
                *map.entry(&word[..]).or_insert(0) += 1;
            }
            prop_assert_eq!(tally.iter().collect::<std::collections::BTreeMap<_, _>>(), map);
        }
    }
}
