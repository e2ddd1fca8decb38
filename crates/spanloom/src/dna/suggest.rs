//! Names that a species may have been meant as. They are only ever offered, never used.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::SpeciesTable;
use super::similarity::{Histogram, Wanted, histogram};
use super::species::{loose_key, species_field};

const MIN_SCORE: f64 = 0.6;

/// The loose keys in the order of their rows, with what makes searching them quick.
pub(super) struct Suggester {
    keys: Vec<(u32, String)>,
    sketches: Vec<(Histogram, u32)>,
    /// By the first word, and by the second.
    by_word: [HashMap<String, Vec<usize>>; 2],
    longest: usize,
}

impl Suggester {
    fn new(loose: &HashMap<String, u32>) -> Self {
        let mut keys: Vec<_> = loose.iter().map(|(key, &row)| (row, key.clone())).collect();
        keys.sort_unstable();
        let mut by_word: [HashMap<_, Vec<_>>; 2] = Default::default();
        for (index, (_, key)) in keys.iter().enumerate() {
            by_word
                .iter_mut()
                .zip(key.split(' '))
                .for_each(|(words, word)| words.entry(word.into()).or_default().push(index));
        }
        let sketches = keys.iter().map(|(_, key)| (histogram(key), key.chars().count() as u32)).collect();
        Self { longest: keys.iter().map(|(_, key)| key.len()).max().unwrap_or(0), keys, sketches, by_word }
    }

    /// The rows of the `n` most similar candidates. Most are ruled out by a bound, without their real score.
    fn closest(&self, key: &str, candidates: impl Iterator<Item = usize>, n: usize) -> Vec<u32> {
        let (wanted, mut best, mut needed) = (Wanted::new(key), BTreeSet::new(), MIN_SCORE);
        for index in candidates {
            let (ref counts, len) = self.sketches[index];
            let score = |matched| wanted.score(matched, len as usize);
            if score(wanted.shared(counts, len as usize)) < needed {
                continue;
            }
            let (row, ref candidate) = self.keys[index];
            if score(wanted.in_order(candidate)) >= needed
                && let exact = score(wanted.matched(candidate))
                && exact >= needed
            {
                // The bits of positive floats are in their order.
                best.insert((exact.to_bits(), candidate, row));
                if best.len() > n {
                    best.pop_first();
                }
                needed = best.first().filter(|_| best.len() == n).map_or(needed, |worst| f64::from_bits(worst.0));
            }
        }
        best.into_iter().rev().map(|found| found.2).collect()
    }
}

impl SpeciesTable {
    /// At most `n` names: the name with or without "Candidatus", its leading words, what an initial may stand for, and
    /// then the most similar ones, within the genus if that is known.
    pub fn suggest(&self, name: &str, n: usize) -> Vec<&str> {
        let suggester = self.suggester.get_or_init(|| Box::new(Suggester::new(&self.loose)));
        let mut key = loose_key(species_field(name).filter(|field| !field.is_empty()).unwrap_or(name));
        if let [b'a'..=b'z', b'.', b'a'..=b'z', ..] = key.as_bytes() {
            key.insert(2, ' ');
        }
        let twin = key.strip_prefix("candidatus ").map_or_else(|| format!("candidatus {key}"), String::from);
        let mut rows = Vec::from_iter(self.loose.get(&twin).copied());
        for key in [&key, &twin] {
            let ends: Vec<_> =
                key.match_indices(' ').skip(1).map(|(at, _)| at).take_while(|&at| at <= suggester.longest).collect();
            rows.extend(ends.into_iter().rev().filter_map(|end| self.loose.get(&key[..end])));
        }
        let mut words = key.split(' ');
        let first = words.next().unwrap_or_default();
        if let (Ok(initial), Some(second)) = (first.trim_end_matches('.').parse::<char>(), words.next()) {
            let keys = suggester.by_word[1].get(second).into_iter().flatten().map(|&index| &suggester.keys[index]);
            rows.extend(keys.filter(|(_, key)| key.starts_with(initial)).map(|(row, _)| row));
        }
        rows.extend(match suggester.by_word[0].get(first) {
            Some(genus) => suggester.closest(&key, genus.iter().copied(), n),
            None => suggester.closest(&key, 0..suggester.keys.len(), n),
        });
        let mut seen = HashSet::new();
        rows.into_iter().filter(|&row| seen.insert(row)).take(n).map(|row| &self.names()[row as usize][..]).collect()
    }
}
