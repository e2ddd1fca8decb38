//! The classes of character that a pattern can tell apart.
//!
//! Two characters are in one class if each set in the pattern has both or neither. `\p{L}+|\s+` has three classes, so
//! its automaton needs three columns and not a million.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::set::{CODE_POINTS, CharSet};

/// The number of a class. They count from 0.
pub(crate) type Class = u8;

/// The most sets that an alphabet can be made for.
pub(super) const MAX_SETS: usize = u128::BITS as usize;
/// The code points of the Basic Multilingual Plane, which has nearly all characters in use.
const COMMON: usize = 1 << 16;

#[derive(Clone)]
pub(super) struct Alphabet {
    ascii: [Class; 128],
    /// The class of each common character. It is made when the first one beyond ASCII is met.
    common: OnceBox<Vec<Class>>,
    /// All code points in order, as ranges that are each of one class.
    ranges: Vec<(Range<u32>, Class)>,
    /// For each class, a bit for each of the sets that it is part of.
    memberships: Vec<u128>,
}

impl Alphabet {
    /// Returns `None` if there are too many sets or classes.
    pub fn new(sets: &[CharSet]) -> Option<Self> {
        if sets.len() > MAX_SETS {
            return None;
        }
        // At each of these code points, one set begins or ends.
        let mut edges = vec![(CODE_POINTS, 0)];
        for (index, set) in sets.iter().enumerate() {
            edges.extend(set.ranges().iter().flat_map(|range| [range.start, range.end]).map(|at| (at, 1 << index)));
        }
        edges.sort_by_key(|&(at, _)| at);

        let mut alphabet =
            Self { ascii: [0; 128], common: OnceBox::new(), ranges: Vec::new(), memberships: Vec::new() };
        let mut start = 0;
        let mut membership = 0;
        for (at, set_bit) in edges {
            if start < at {
                let class = alphabet.class_with(membership)?;
                alphabet.ranges.push((start..at, class));
                start = at;
            }
            membership ^= set_bit;
        }
        fill(&mut alphabet.ascii, &alphabet.ranges);
        Some(alphabet)
    }

    /// The class that is part of just these sets. It is added if it is new.
    fn class_with(&mut self, membership: u128) -> Option<Class> {
        let index = self.memberships.iter().position(|&known| known == membership).unwrap_or_else(|| {
            self.memberships.push(membership);
            self.memberships.len() - 1
        });
        index.try_into().ok()
    }

    /// How many classes there are.
    pub fn len(&self) -> usize {
        self.memberships.len()
    }

    pub fn classes(&self) -> impl Iterator<Item = Class> + Clone + use<> {
        (0..self.len()).map(|class| class as Class)
    }

    /// Whether a class is part of the set that had this index when the alphabet was made.
    pub fn is_in(&self, class: Class, set: usize) -> bool {
        self.memberships[usize::from(class)] >> set & 1 == 1
    }

    #[inline(always)]
    pub fn class_of(&self, c: char) -> Class {
        if let Some(&class) = self.ascii.get(c as usize) {
            return class;
        }
        match self.common.get().and_then(|common| common.get(c as usize)) {
            Some(&class) => class,
            None => self.search(c),
        }
    }

    /// The class of a character that is not in the table of common ones. Makes that table, if there is none yet.
    #[inline(never)]
    fn search(&self, c: char) -> Class {
        self.common.get_or_init(|| {
            let mut common = vec![0; COMMON];
            fill(&mut common, &self.ranges);
            Box::new(common)
        });
        let (_, class) = self.ranges[self.ranges.partition_point(|(range, _)| range.end <= c as u32)];
        class
    }

    /// The classes that have a character in `set`, in order.
    pub fn classes_in(&self, set: &CharSet) -> Vec<Class> {
        let mut is_met = vec![false; self.len()];
        for wanted in set.ranges() {
            let first = self.ranges.partition_point(|(range, _)| range.end <= wanted.start);
            for &(_, class) in self.ranges[first..].iter().take_while(|(range, _)| range.start < wanted.end) {
                is_met[usize::from(class)] = true;
            }
        }
        self.classes().filter(|&class| is_met[usize::from(class)]).collect()
    }

    /// The characters of the classes that are `wanted`.
    pub fn chars_of(&self, wanted: impl Fn(Class) -> bool) -> CharSet {
        let is_wanted: Vec<_> = self.classes().map(wanted).collect();
        let ranges = self.ranges.iter().filter(|&&(_, class)| is_wanted[usize::from(class)]);
        CharSet::from_ranges(ranges.map(|(range, _)| range.clone()))
    }
}

/// Writes the class of each code point that `table` has room for.
fn fill(table: &mut [Class], ranges: &[(Range<u32>, Class)]) {
    let len = table.len();
    for (range, class) in ranges.iter().take_while(|(range, _)| (range.start as usize) < len) {
        table[range.start as usize..len.min(range.end as usize)].fill(*class);
    }
}
