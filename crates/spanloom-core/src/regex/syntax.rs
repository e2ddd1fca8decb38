//! A pattern as a tree. Groups, escapes and flags are gone, so many spellings give the same one.

use super::set::CharSet;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    /// One character of the set.
    Set(CharSet),
    Sequence(Vec<Node>),
    /// The alternatives, in the order that they are tried.
    Choice(Vec<Node>),
    Repeat(Repeat),
    /// Matches no text, and only before a character of the set, or at the end of the text if `or_end`.
    Before {
        set: CharSet,
        or_end: bool,
    },
    /// Matches no text, on a condition that the tree does not fully describe. No automaton can be made of it.
    Condition(Condition),
}

#[derive(Clone, Debug)]
pub(crate) enum Condition {
    /// It depends on whether this matches here, as in `(?=ab)` and `(?!ab)`.
    Ahead(Box<Node>),
    /// It depends on the one character before, or on there being none, as for `\b`, `^` and `(?<=a)`.
    Behind,
    /// It marks that the next node only shows which characters may be taken. The pattern may try them in another order,
    /// or not try them all, as in `a+?` and `(?>a|ab)`.
    Inexact,
}

/// As many matches of `body` as possible. The body cannot match an empty text.
#[derive(Clone, Debug)]
pub(crate) struct Repeat {
    pub body: Box<Node>,
    pub least: usize,
    pub most: Option<usize>,
    /// Whether it never gives back a match, as in `a++`. The body is then a set.
    pub is_possessive: bool,
}

impl Node {
    /// Whether it might match without taking a character.
    pub fn may_be_empty(&self) -> bool {
        match self {
            Self::Set(_) => false,
            Self::Sequence(items) => items.iter().all(Self::may_be_empty),
            Self::Choice(alternatives) => alternatives.iter().any(Self::may_be_empty),
            Self::Repeat(repeat) => repeat.least == 0,
            Self::Before { .. } | Self::Condition(_) => true,
        }
    }

    /// Every character that a match might start with.
    pub fn first_chars(&self) -> CharSet {
        let of_all = |nodes: &[Self]| nodes.iter().fold(CharSet::default(), |all, node| all.union(&node.first_chars()));
        match self {
            Self::Set(set) => set.clone(),
            Self::Sequence(items) => of_all(Self::opening_items(items)),
            Self::Choice(alternatives) => of_all(alternatives),
            Self::Repeat(repeat) => repeat.body.first_chars(),
            Self::Before { .. } | Self::Condition(_) => CharSet::default(),
        }
    }

    /// The items of a sequence that may be tried where it starts.
    pub(super) fn opening_items(items: &[Self]) -> &[Self] {
        let first_needed = items.iter().position(|item| !item.may_be_empty());
        first_needed.map_or(items, |index| &items[..=index])
    }

    /// The node for `(?=self)`, or for `(?!self)` if `is_negative`.
    pub(super) fn looking_ahead(&self, is_negative: bool) -> Self {
        match self.as_one_step() {
            Some((set, or_end)) if is_negative => Self::Before { set: set.complement(), or_end: !or_end },
            Some((set, or_end)) => Self::Before { set, or_end },
            None => Self::Condition(Condition::Ahead(Box::new(self.clone()))),
        }
    }

    /// If the next character alone decides whether it matches: those for which it does, and whether it does at the end.
    fn as_one_step(&self) -> Option<(CharSet, bool)> {
        match self {
            Self::Set(set) => Some((set.clone(), false)),
            Self::Before { set, or_end } => Some((set.clone(), *or_end)),
            Self::Choice(alternatives) => {
                alternatives.iter().try_fold((CharSet::default(), false), |(all, any_at_end), alternative| {
                    let (set, or_end) = alternative.as_one_step()?;
                    Some((all.union(&set), any_at_end || or_end))
                })
            }
            _ => None,
        }
    }

    /// The node for `(?>self)`.
    pub(super) fn atomic(self) -> Self {
        match self {
            Self::Repeat(repeat) if matches!(*repeat.body, Self::Set(_)) => {
                Self::Repeat(Repeat { is_possessive: true, ..repeat })
            }
            other => other.inexact(),
        }
    }

    pub(super) fn inexact(self) -> Self {
        Self::Sequence(vec![Self::Condition(Condition::Inexact), self])
    }
}
