//! One automaton for a split pattern and the simple splits that come before it.
//!
//! DeepSeek V3 first sets apart up to three digits, then runs of ideographs, and only then applies its pattern to each
//! piece. Such a split cuts wherever the text enters or leaves a set. So it needs no pass of its own: the pattern's
//! automaton just takes a character of another *zone* for the end of the text. Each set is a zone, and so is the rest.

use super::alphabet::Class;
use super::automaton::{Automaton, DEAD, START, State};
use super::onward::Onward;
use super::set::CharSet;
use super::syntax::{Node, Repeat};

/// A split that sets apart each run of some characters.
pub(crate) struct Runs {
    pub set: CharSet,
    /// A run is cut again after every so many characters.
    pub most: Option<usize>,
}

impl Runs {
    /// The runs that a pattern such as `\p{N}{1,3}` matches, if it is that simple.
    pub fn of(pattern: &Node) -> Option<Self> {
        match *pattern {
            Node::Set(ref set) => Some(Self { set: set.clone(), most: Some(1) }),
            Node::Repeat(Repeat { ref body, least: 1, most, .. }) if let Node::Set(set) = &**body => {
                Some(Self { set: set.clone(), most })
            }
            _ => None,
        }
    }
}

/// The index of some [`Runs`], or `None` for the characters that are in none.
type Zone = Option<usize>;

/// Cuts any text into words: the matches of a pattern, and the gaps between them. It takes linear time.
pub(crate) struct Splitter {
    pub automaton: Automaton,
    onward: Onward,
    /// The zone of each class.
    zones: Vec<Zone>,
}

/// A state of the joint automaton, other than its start.
#[derive(Clone, PartialEq, Eq, Hash)]
struct InZone {
    zone: Zone,
    /// The state of the pattern, or `None` if it is known to leave this zone's pieces whole.
    pattern: Option<State>,
    /// How many more characters the piece may have.
    room: Option<usize>,
}

impl Splitter {
    /// The splitter that applies `pattern` to each piece that the `earlier` splits make, if one automaton can do that.
    pub fn new(earlier: &[Runs], pattern: &Node) -> Option<Self> {
        let alone = Automaton::with_sets(pattern, earlier.iter().map(|runs| runs.set.clone()).collect())?;
        let mut zones = Vec::new();
        for class in alone.alphabet.classes() {
            let mut owners = (0..earlier.len()).filter(|&index| alone.alphabet.is_in(class, index));
            zones.push(owners.next());
            if owners.next().is_some() {
                return None;
            }
        }
        let automaton = if earlier.is_empty() { alone } else { within_zones(&alone, earlier, &zones)? };
        automaton.is_linear().then(|| Self { onward: Onward::new(&automaton), automaton, zones })
    }

    /// Where the word that starts at the byte `start` ends. `start` must be before the end of the text.
    #[inline]
    pub fn word_end(&self, text: &str, start: usize) -> usize {
        self.automaton.match_end(text, start).unwrap_or_else(|| self.gap_end(text, start))
    }

    /// Sets bit `i` for each of the first few words of `text` if it ends at the byte `i`. There may be none.
    #[inline]
    pub fn first_word_ends(&self, text: &str) -> u64 {
        self.onward.match_ends(&self.automaton, text)
    }

    /// A gap reaches to the next match or the next zone.
    fn gap_end(&self, text: &str, start: usize) -> usize {
        let zone_of = |c| self.zones[usize::from(self.automaton.class_of(c))];
        let mut chars = text[start..].char_indices().map(|(offset, c)| (start + offset, c));
        let zone = chars.next().and_then(|(_, first)| zone_of(first));
        let after = chars.find(|&(at, c)| zone_of(c) != zone || self.automaton.match_end(text, at).is_some());
        after.map_or(text.len(), |(at, _)| at)
    }
}

/// The automaton that matches as `pattern` does, but never sees beyond the piece that it starts in.
fn within_zones(pattern: &Automaton, earlier: &[Runs], zones: &[Zone]) -> Option<Automaton> {
    let mut entries = Vec::new();
    for (index, runs) in earlier.iter().enumerate() {
        let is_whole = leaves_whole(pattern, runs);
        // A word that started in the middle of a counted piece would not know how much of the count is left.
        if runs.most.is_some() && !is_whole {
            return None;
        }
        entries.push(InZone { zone: Some(index), pattern: (!is_whole).then_some(START), room: runs.most });
    }
    let elsewhere = InZone { zone: None, pattern: Some(START), room: None };
    let zone_of = |class: Class| zones[usize::from(class)];

    Automaton::explore(&pattern.alphabet, None, usize::MAX, |state: &Option<InZone>, next| {
        let entry = next.map(|class| zone_of(class).map_or(&elsewhere, |index| &entries[index]));
        let Some(here) = state.as_ref().or(entry) else { return (false, None) };
        let next_in_piece = next.filter(|&class| zone_of(class) == here.zone && here.room != Some(0));
        let accepts = here.pattern.map_or(next_in_piece.is_none(), |state| pattern.accepts(state, next_in_piece));
        let after = next_in_piece.map(|class| InZone {
            zone: here.zone,
            pattern: here.pattern.map(|state| pattern.next(state, class)),
            room: here.room.map(|room| room - 1),
        });
        (accepts, after.filter(|after| after.pattern != Some(DEAD)).map(Some))
    })
}

/// Whether the pattern never cuts one of these runs, because it matches all of it or nothing in it.
fn leaves_whole(pattern: &Automaton, runs: &Runs) -> bool {
    let classes = pattern.classes_in(&runs.set);
    let states = pattern.reachable(&classes, runs.most);
    let matches_all = |&state: &State| pattern.accepts(state, None);
    let matches_nothing = |&state: &State| {
        !pattern.accepts(state, None) && !classes.iter().any(|&next| pattern.accepts(state, Some(next)))
    };
    runs.most == Some(1) || states.iter().all(matches_all) || states.iter().all(matches_nothing)
}
