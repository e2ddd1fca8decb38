//! Proves from a pattern's tree that a text can be cut before a separator, such as a space, without changing a match.
//!
//! Cutting changes two things. The left part ends where it had a separator, and the right part has nothing before its
//! separator. If no try of a backtracking search can notice either, every try goes just as it did. That holds in whatever
//! order the tries are made, so look-aheads, atomic groups and lazy repeats need no argument of their own.
//!
//! A separator must not be a word character, so that `\b` takes it for the end of the text.

use super::set::CharSet;
use super::syntax::{Condition, Node, Repeat};

impl Node {
    /// The characters after which a cut before `separator` might change the matches.
    ///
    /// For GPT-2's pattern and a space, these are just the whitespace.
    pub fn chars_that_reach(&self, separator: char) -> CharSet {
        let mut reaching = CharSet::default();
        if self.looks_behind_to_take(separator) {
            return reaching.complement();
        }
        self.gather_reaching(separator, false, &mut reaching);
        reaching
    }

    /// Adds the characters that this node can take right before the pattern notices the separator. `rest_notices` says
    /// whether what follows the node can notice one at its start.
    fn gather_reaching(&self, separator: char, mut rest_notices: bool, reaching: &mut CharSet) {
        match self {
            Self::Set(set) if rest_notices => *reaching = reaching.union(set),
            Self::Sequence(items) => {
                for item in items.iter().rev() {
                    item.gather_reaching(separator, rest_notices, reaching);
                    rest_notices = item.notices(separator, rest_notices);
                }
            }
            Self::Choice(alternatives) => {
                for alternative in alternatives {
                    alternative.gather_reaching(separator, rest_notices, reaching);
                }
            }
            Self::Repeat(repeat) => {
                let next_round_notices = repeat.most != Some(1) && repeat.body.notices(separator, false);
                repeat.body.gather_reaching(separator, rest_notices || next_round_notices, reaching);
            }
            Self::Condition(Condition::Ahead(body)) => body.gather_reaching(separator, false, reaching),
            Self::Set(_) | Self::Before { .. } | Self::Condition(_) => {}
        }
    }

    /// Whether a try that comes to this node right before the separator might tell it from the end of the text.
    fn notices(&self, separator: char, rest_notices: bool) -> bool {
        match self {
            Self::Set(set) => set.contains(separator),
            Self::Sequence(items) => items.iter().rev().fold(rest_notices, |rest, item| item.notices(separator, rest)),
            Self::Choice(alternatives) => alternatives.iter().any(|node| node.notices(separator, rest_notices)),
            Self::Repeat(repeat) => repeat.body.notices(separator, false) || (repeat.least == 0 && rest_notices),
            Self::Before { set, or_end } => set.contains(separator) != *or_end || (*or_end && rest_notices),
            Self::Condition(Condition::Ahead(body)) => body.notices(separator, false) || rest_notices,
            Self::Condition(_) => rest_notices,
        }
    }

    /// Whether a match that starts at the separator might depend on what comes before it.
    fn looks_behind_to_take(&self, separator: char) -> bool {
        match self {
            Self::Choice(alternatives) => alternatives.iter().any(|node| node.looks_behind_to_take(separator)),
            Self::Sequence(items) => (0..Self::opening_items(items).len()).any(|index| {
                let takes_separator = |item: &Self| item.first_chars().contains(separator);
                items[index].may_start_by_looking_behind()
                    && Self::opening_items(&items[index..]).iter().any(takes_separator)
            }),
            _ => self.may_start_by_looking_behind() && self.first_chars().contains(separator),
        }
    }

    fn may_start_by_looking_behind(&self) -> bool {
        match self {
            Self::Set(_) | Self::Before { .. } | Self::Condition(Condition::Inexact) => false,
            Self::Sequence(items) => Self::opening_items(items).iter().any(Self::may_start_by_looking_behind),
            Self::Choice(alternatives) => alternatives.iter().any(Self::may_start_by_looking_behind),
            Self::Repeat(repeat) => repeat.body.may_start_by_looking_behind(),
            Self::Condition(Condition::Ahead(body)) => body.may_start_by_looking_behind(),
            Self::Condition(Condition::Behind) => true,
        }
    }

    /// Characters at which it certainly matches, whatever text is around them. Some may be left out.
    pub fn sure_first_chars(&self) -> CharSet {
        match self {
            Self::Set(set) => set.clone(),
            Self::Sequence(items) => {
                let can_be_skipped =
                    |node: &&Self| matches!(node, Self::Repeat(Repeat { least: 0, is_possessive: false, .. }));
                let mut needed = items.iter().filter(|node| !can_be_skipped(node));
                match (needed.next(), needed.next()) {
                    (Some(only), None) => only.sure_first_chars(),
                    _ => CharSet::default(),
                }
            }
            Self::Choice(alternatives) => {
                alternatives.iter().fold(CharSet::default(), |all, node| all.union(&node.sure_first_chars()))
            }
            Self::Repeat(repeat) if repeat.least <= 1 => repeat.body.sure_first_chars(),
            Self::Repeat(_) | Self::Before { .. } | Self::Condition(_) => CharSet::default(),
        }
    }
}
