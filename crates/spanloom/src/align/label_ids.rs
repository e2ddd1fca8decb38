//! From what a tag means to its id among a model's names.
//!
//! The names may be spelled in any notation, so "the beginning of a `PER`" finds `B-PER`, `B_PER` or `PER-B` alike.

use std::collections::HashMap;

use super::Scheme;
use super::tags::{Mark, Notation, Tag};
use crate::{Result, bad_input};

/// The position of `O`, however it is spelled. A list of types has none.
pub(super) fn outside_id(names: &[String]) -> Option<usize> {
    names.iter().position(|name| name == "O").or_else(|| {
        let notation = Notation::of(names.iter().map(String::as_str));
        names.iter().position(|name| notation.read(name) == Tag::Outside)
    })
}

/// Finds the label id of a tag by its meaning, so that the names may be spelled in any notation.
pub(super) struct LabelIds<'a> {
    names: &'a [String],
    by_tag: HashMap<Tag<'a>, i64>,
    /// The id of `O`.
    pub outside: i64,
    scheme: Scheme,
}

impl<'a> LabelIds<'a> {
    /// `names` must include `O`.
    pub fn new(names: &'a [String], scheme: Scheme) -> Self {
        let notation = Notation::of(names.iter().map(String::as_str));
        // Each name is found both as it is written and by what it means.
        let mut by_tag: HashMap<_, _> = names.iter().map(|name| Tag::Bare(name)).zip(0..).collect();
        by_tag.extend(names.iter().map(|name| notation.read(name)).zip(0..));
        let outside = outside_id(names).expect("the tags include O") as i64;
        Self { names, by_tag, outside, scheme }
    }

    /// The id for a token of an entity of the type `name`, given whether it is the entity's first and its last.
    pub fn of(&self, is_first: bool, is_last: bool, name: &str) -> Result<i64> {
        let mark = match (self.scheme, is_first, is_last) {
            (Scheme::Bioes, true, true) => Mark::Single,
            (Scheme::Bioes, false, true) => Mark::End,
            (Scheme::Bio | Scheme::Bioes, true, _) => Mark::Begin,
            _ => Mark::Inside,
        };
        let find = |tag| self.by_tag.get(&tag).copied();
        let mut id = find(Tag::Marked(mark, name));
        // BMES writes `M` where BIOES writes `I`, and IO may write the type alone.
        if mark == Mark::Inside && self.scheme == Scheme::Bioes {
            id = id.or_else(|| find(Tag::Marked(Mark::Middle, name)));
        }
        if mark == Mark::Inside {
            id = id.or_else(|| find(Tag::Bare(name)));
        }
        id.ok_or_else(|| {
            let tag = format!("{}-{name}", mark.letter());
            bad_input!("the tag {tag:?} is not among the names {:?}; add it, or check the scheme", self.names)
        })
    }
}
