//! Names that a species may have been meant as. They are only ever offered, never used.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::SpeciesTable;
use super::similarity::{Histogram, Wanted, histogram};
use super::species::{loose_key, species_field};

/// The least similarity of a suggestion, as in `difflib.get_close_matches`.
const MIN_SCORE: f64 = 0.6;

/// A species as [`loose_key`] spells it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    row: u32,
    text: String,
}

/// What the cheapest bound needs of a key. Sketches lie apart from the keys, so that a scan reads little memory.
struct Sketch {
    histogram: Histogram,
    chars: u32,
}

/// A candidate that is similar enough. The order is from worst to best.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Scored<'a> {
    /// The bits of positive floats are in the order of their values.
    score_bits: u64,
    text: &'a str,
    row: u32,
}

/// The loose keys in the order of their rows, with what makes searching them quick.
pub(super) struct Suggester {
    keys: Vec<Key>,
    sketches: Vec<Sketch>,
    /// The indices of the keys with each first word.
    by_genus: HashMap<String, Vec<usize>>,
    /// The indices of the keys with each second word.
    by_epithet: HashMap<String, Vec<usize>>,
    /// The bytes of the longest key.
    max_len: usize,
}

impl Suggester {
    fn new(loose: &HashMap<String, u32>) -> Self {
        let mut keys: Vec<Key> = loose.iter().map(|(text, &row)| Key { row, text: text.clone() }).collect();
        keys.sort_unstable();
        let mut sketches = Vec::with_capacity(keys.len());
        let mut by_genus: HashMap<String, Vec<usize>> = HashMap::new();
        let mut by_epithet: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, Key { text, .. }) in keys.iter().enumerate() {
            sketches.push(Sketch { histogram: histogram(text), chars: text.chars().count() as u32 });
            let mut words = text.split(' ');
            if let Some(genus) = words.next() {
                by_genus.entry(genus.into()).or_default().push(index);
            }
            if let Some(epithet) = words.next() {
                by_epithet.entry(epithet.into()).or_default().push(index);
            }
        }
        let max_len = keys.iter().map(|key| key.text.len()).max().unwrap_or(0);
        Self { keys, sketches, by_genus, by_epithet, max_len }
    }

    /// The starts of a key that have two words or more, longest first. Those of a strain include its species.
    fn leading_words<'a>(&self, key: &'a str) -> impl Iterator<Item = &'a str> {
        let word_ends = key.match_indices(' ').map(|(at, _)| at);
        let ends: Vec<usize> = word_ends.skip(1).take_while(|&end| end <= self.max_len).collect();
        ends.into_iter().rev().map(|end| &key[..end])
    }

    /// The rows that a key with an initial for its genus may stand for, as "e. coli" does for "escherichia coli".
    fn expansions(&self, key: &str) -> Vec<u32> {
        let mut words = key.split(' ');
        let genus = words.next().unwrap_or_default();
        let Ok(initial) = genus.trim_end_matches('.').parse::<char>() else { return Vec::new() };
        let Some(indices) = words.next().and_then(|epithet| self.by_epithet.get(epithet)) else { return Vec::new() };
        let keys = indices.iter().map(|&index| &self.keys[index]);
        keys.filter(|key| key.text.starts_with(initial)).map(|key| key.row).collect()
    }

    /// The rows of the `n` most similar keys, within the genus if that is known.
    fn closest(&self, key: &str, n: usize) -> Vec<u32> {
        let genus = key.split(' ').next().unwrap_or_default();
        match self.by_genus.get(genus) {
            Some(indices) => self.closest_among(key, indices.iter().copied(), n),
            None => self.closest_among(key, 0..self.keys.len(), n),
        }
    }

    /// The rows of the `n` most similar candidates. Most are ruled out by a bound, without their real score.
    fn closest_among(&self, key: &str, candidates: impl Iterator<Item = usize>, n: usize) -> Vec<u32> {
        let wanted = Wanted::new(key);
        let mut best = BTreeSet::new();
        let mut needed = MIN_SCORE;
        for index in candidates {
            let sketch = &self.sketches[index];
            let len = sketch.chars as usize;
            if wanted.score(wanted.bound_by_counts(&sketch.histogram, len), len) < needed {
                continue;
            }
            let Key { row, text } = &self.keys[index];
            if wanted.score(wanted.bound_by_order(text), len) < needed {
                continue;
            }
            let score = wanted.score(wanted.matched(text), len);
            if score < needed {
                continue;
            }
            best.insert(Scored { score_bits: score.to_bits(), text, row: *row });
            if best.len() > n {
                best.pop_first();
            }
            if best.len() == n
                && let Some(worst) = best.first()
            {
                needed = f64::from_bits(worst.score_bits);
            }
        }
        best.into_iter().rev().map(|scored| scored.row).collect()
    }
}

impl SpeciesTable {
    /// At most `n` names: the name with or without "Candidatus", its leading words, what an initial may stand for, and
    /// then the most similar ones, within the genus if that is known.
    pub fn suggest(&self, name: &str, n: usize) -> Vec<&str> {
        let suggester = self.suggester.get_or_init(|| Box::new(Suggester::new(&self.loose)));
        let species = species_field(name).filter(|field| !field.is_empty()).unwrap_or(name);
        let mut key = loose_key(species);
        // "e.coli" is read as "e. coli".
        if let [b'a'..=b'z', b'.', b'a'..=b'z', ..] = key.as_bytes() {
            key.insert(2, ' ');
        }
        let other_form = match key.strip_prefix("candidatus ") {
            Some(bare) => bare.to_owned(),
            None => format!("candidatus {key}"),
        };

        let mut rows = Vec::new();
        if let Some(&row) = self.loose.get(&other_form) {
            rows.push(row);
        }
        for form in [&key, &other_form] {
            rows.extend(suggester.leading_words(form).filter_map(|start| self.loose.get(start)));
        }
        rows.extend(suggester.expansions(&key));
        rows.extend(suggester.closest(&key, n));

        let mut seen = HashSet::new();
        rows.retain(|&row| seen.insert(row));
        rows.into_iter().take(n).map(|row| self.names()[row as usize].as_str()).collect()
    }
}
