//! What an automaton's table proves about all texts.

use super::alphabet::Class;
use super::automaton::{Automaton, DEAD, START, State};
use super::set::CharSet;

impl Automaton {
    /// Whether a match starts at every character, so that the matches leave no gaps.
    pub fn leaves_no_gaps(&self) -> bool {
        self.alphabet.classes().all(|class| self.is_sure[self.next(START, class)])
    }

    /// The characters that the pattern can tell from the end of the text. No match has any other, or depends on one.
    pub fn chars_that_matter(&self) -> CharSet {
        let tells_from_end = |state, class| {
            self.next(state, class) != DEAD || self.accepts(state, Some(class)) != self.accepts(state, None)
        };
        self.alphabet.chars_of(|class| self.states().any(|state| tells_from_end(state, class)))
    }

    /// Whether this automaton and `model` find the same match in any two texts that are made of these pairs of classes,
    /// with the first of each pair in ours. Also, ours never reads further than the model to decide.
    pub fn behaves_as(&self, model: &Self, pairs: &[(Class, Class)]) -> bool {
        let mut is_reached = vec![false; self.states().end * model.states().end];
        let mut to_visit = vec![(START, START)];
        while let Some((own, other)) = to_visit.pop() {
            if std::mem::replace(&mut is_reached[own * model.states().end + other], true) {
                continue;
            }
            if self.accepts(own, None) != model.accepts(other, None) {
                return false;
            }
            for &(own_class, other_class) in pairs {
                let next = (self.next(own, own_class), model.next(other, other_class));
                let accept_alike = self.accepts(own, Some(own_class)) == model.accepts(other, Some(other_class));
                if !accept_alike || (next.0 == DEAD) != (next.1 == DEAD) {
                    return false;
                }
                to_visit.push(next);
            }
        }
        true
    }

    /// Whether finding all matches certainly takes time in proportion to the text.
    ///
    /// Text that was read in vain is read again by the next search. `a+b` does that from each character of "aaaa…".
    /// Reading in vain without limit needs a loop in the table. It is harmless if a search that starts within the
    /// loop's text cannot get into such a loop itself. For example, `\s*\n|\s+` reads in vain the spaces after a line
    /// feed, but the next search takes them all.
    pub fn is_linear(&self) -> bool {
        let all_classes: Vec<_> = self.alphabet.classes().collect();
        let looping = self.classes_of_vain_loops(self.states().collect(), &all_classes);
        self.classes_of_vain_loops(self.reachable(&looping, None), &looping).is_empty()
    }

    /// The classes of the steps that may be part of a loop among `states` which never accepts and may end in nothing.
    fn classes_of_vain_loops(&self, states: Vec<State>, classes: &[Class]) -> Vec<Class> {
        let mut steps = Vec::new();
        for from in states {
            for &class in classes {
                let to = self.next(from, class);
                if to != DEAD && !self.is_sure[to] && !self.accepts(from, Some(class)) {
                    steps.push(VainStep { from, class, to });
                }
            }
        }
        // A step of a loop has a step before it and one after it. The others are removed until none is left.
        loop {
            let mut is_left = vec![false; self.states().end];
            let mut is_entered = is_left.clone();
            for step in &steps {
                is_left[step.from] = true;
                is_entered[step.to] = true;
            }
            let count_before = steps.len();
            steps.retain(|step| is_entered[step.from] && is_left[step.to]);
            if steps.len() == count_before {
                break;
            }
        }
        let mut looping: Vec<_> = steps.iter().map(|step| step.class).collect();
        looping.sort_unstable();
        looping.dedup();
        looping
    }

    /// The states after one or more characters of these classes, but after no more than `most`. One may be [`DEAD`].
    pub(super) fn reachable(&self, classes: &[Class], most: Option<usize>) -> Vec<State> {
        let mut is_reached = vec![false; self.states().end];
        let mut latest = vec![START];
        for _ in 0..most.unwrap_or(usize::MAX).min(self.states().end) {
            let next = latest.iter().flat_map(|&state| classes.iter().map(move |&class| self.next(state, class)));
            latest = next.filter(|&state| !std::mem::replace(&mut is_reached[state], true)).collect();
        }
        (DEAD..self.states().end).filter(|&state| is_reached[state]).collect()
    }
}

/// A step that does not accept, into a state that may never accept.
struct VainStep {
    from: State,
    class: Class,
    to: State,
}
