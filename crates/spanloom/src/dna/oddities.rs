//! What is read anyway from a genome, but should be known. Each kind is told at its first record, and counted in all.

use std::collections::HashSet;
use std::hash::BuildHasher;

use super::fasta::{Record, shown};

pub(super) const IUPAC: &[u8] = b"ACGTNRYSWKMBDHV";
/// Only so many names are remembered, which takes 36 MiB. Later records are still compared with those.
const MAX_NAMES: usize = 3_500_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Oddity {
    ForeignLetters,
    NoBases,
    UnlistedSpecies,
    RepeatedName,
}

impl Oddity {
    const ALL: [Self; 4] = [Self::ForeignLetters, Self::NoBases, Self::UnlistedSpecies, Self::RepeatedName];

    fn description(self) -> &'static str {
        match self {
            Self::ForeignLetters => "letters outside the IUPAC codes, read as unknown bases",
            Self::NoBases => "records without bases",
            Self::UnlistedSpecies => "records without a listed species",
            Self::RepeatedName => "records with the name of an earlier one",
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Count {
    total: usize,
    /// The part of it that the first warning gave.
    told: usize,
}

#[derive(Default)]
pub(super) struct Oddities {
    counts: [Count; Oddity::ALL.len()],
    /// Hashes of 64 bits stand for the names. Among a billion reads, a false alarm has a chance of 1 in 5,000.
    names: HashSet<u64, foldhash::fast::RandomState>,
    name_hasher: foldhash::quality::RandomState,
    /// The kinds of molecule that a record was said to look like.
    told_molecules: Vec<&'static str>,
    warnings: Vec<String>,
}

impl Oddities {
    pub fn warn(&mut self, warning: String) {
        self.warnings.push(warning);
    }

    pub fn take_warnings(&mut self, file: &str) -> Vec<String> {
        self.warnings.drain(..).map(|warning| format!("{file}: {warning}")).collect()
    }

    /// Counts `more` of a kind in a record.
    pub fn note(&mut self, oddity: Oddity, more: usize, record: &str) {
        let count = &mut self.counts[oddity as usize];
        if more > 0 && count.total == 0 {
            count.told = more;
            self.warnings.push(format!("{}: {more} in record {}", oddity.description(), shown(record)));
        }
        count.total += more;
    }

    pub fn inspect_name(&mut self, name: &str) {
        let hash = self.name_hasher.hash_one(name);
        let is_repeated =
            if self.names.len() < MAX_NAMES { !self.names.insert(hash) } else { self.names.contains(&hash) };
        self.note(Oddity::RepeatedName, usize::from(is_repeated), name);
    }

    pub fn inspect(&mut self, record: &Record) {
        let Record { name, bases } = record;
        self.inspect_name(name);
        self.note(Oddity::NoBases, usize::from(bases.is_empty()), name);

        // Testing a block without branches is vectorized, and nearly all blocks have only the common letters.
        let is_common = |byte: u8| (byte == b'A') | (byte == b'C') | (byte == b'G') | (byte == b'T') | (byte == b'N');
        let mut counts = [0usize; 256];
        for block in bases.as_bytes().chunks(256) {
            if !block.iter().fold(true, |all, &byte| all & is_common(byte)) {
                block.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
            }
        }
        let count_of = |letters: &[u8]| letters.iter().map(|&letter| counts[usize::from(letter)]).sum::<usize>();
        self.note(Oddity::ForeignLetters, counts.iter().sum::<usize>() - count_of(IUPAC), name);

        let is_frequent = |letters: &[u8]| count_of(letters) * 12 > bases.len();
        let molecule = if is_frequent(b"EFILPQ") {
            "protein"
        } else if is_frequent(b"U") {
            "RNA, with U for T"
        } else {
            return;
        };
        if !self.told_molecules.contains(&molecule) {
            self.told_molecules.push(molecule);
            self.warn(format!("record {} looks like {molecule}, but is read as DNA", shown(name)));
        }
    }

    /// At the end of the file, tells the total of each kind that was met again after its first warning.
    pub fn add_totals(&mut self) {
        for oddity in Oddity::ALL {
            let Count { total, told } = self.counts[oddity as usize];
            if total > told {
                let is_partial = oddity == Oddity::RepeatedName && self.names.len() == MAX_NAMES;
                let bound = if is_partial { "at least " } else { "" };
                self.warn(format!("{}: {bound}{total} in all", oddity.description()));
            }
        }
    }
}
