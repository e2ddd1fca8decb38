//! Which tokens each entity is tagged on.
//!
//! A token has one tag, so overlapping entities are sorted out first. The rest are then laid over the document's
//! *pieces*, the parts that get one tag each. No piece goes to two entities.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use super::document::Document;
use super::{Entity, Overlaps, SpanMap};
use crate::{Result, Span, bad_input};

/// The entities of a text without duplicates, in two lists that are each in order.
pub(super) struct Disjoint<'a> {
    /// The entities to tag, which do not overlap.
    pub kept: Vec<&'a Entity>,
    /// The entities that overlap a longer one.
    pub lost: Vec<&'a Entity>,
}

/// Sorts entities, and deals with those that overlap as the caller asked.
pub(super) fn disjoint(entities: &[Entity], overlaps: Overlaps) -> Result<Disjoint<'_>> {
    let mut all: Vec<_> = entities.iter().collect();
    all.sort();
    all.dedup();
    let Some(clash) = all.windows(2).find(|pair| pair[0].span.end > pair[1].span.start) else {
        return Ok(Disjoint { kept: all, lost: Vec::new() });
    };
    if overlaps == Overlaps::Raise {
        let [a, b] = [clash[0], clash[1]].map(|entity| (entity.span.start, entity.span.end, &entity.name));
        return Err(bad_input!("the entities {a:?} and {b:?} overlap; remove one, or set overlaps to \"longest\""));
    }

    // The sort is stable, so of two entities that are equally long the earlier one is kept.
    all.sort_by_key(|entity| Reverse(entity.span.len()));
    let mut kept = BTreeMap::<Span, &Entity>::new();
    let mut lost = Vec::new();
    for entity in all {
        // The kept spans are disjoint, so only the last that starts before this one's end can reach into it.
        let nearest = kept.range(..Span::new(entity.span.end, 0)).next_back();
        let overlaps_kept = nearest.is_some_and(|(span, _)| span.end > entity.span.start);
        if overlaps_kept || kept.contains_key(&entity.span) {
            lost.push(entity);
        } else {
            kept.insert(entity.span, entity);
        }
    }
    lost.sort();
    Ok(Disjoint { kept: kept.into_values().collect(), lost })
}

/// The parts of a document that get one tag each: its tokens, or its words.
#[derive(Default)]
pub(super) struct Pieces {
    spans: Vec<Span>,
    /// The token that carries each piece's tag.
    pub carriers: Vec<usize>,
}

impl Pieces {
    /// Starts a piece at each token that carries a tag, and adds each other token to the piece before it.
    pub fn refill(&mut self, document: &Document, is_carrier: &[bool]) {
        self.spans.clear();
        self.carriers.clear();
        for (token, &span) in document.spans.iter().enumerate() {
            match self.spans.last_mut() {
                Some(word) if !is_carrier[token] => *word = word.union(span),
                _ => {
                    self.spans.push(span);
                    self.carriers.push(token);
                }
            }
        }
    }

    /// Whether some pieces cover exactly this span.
    fn cover_exactly(&self, pieces: &Range<usize>, span: Span) -> bool {
        !pieces.is_empty() && self.spans[pieces.start].union(self.spans[pieces.end - 1]) == span
    }
}

/// An entity with the pieces that it is tagged on.
pub(super) struct Placed<'a> {
    pub entity: &'a Entity,
    pub pieces: Range<usize>,
    /// Whether the tags give its span back.
    pub is_exact: bool,
}

/// Finds the pieces of entities that are disjoint and in order.
///
/// `neighbours_merge` says that the tags cannot keep two neighbours of one type apart, so that neither is exact.
pub(super) fn place<'a>(entities: Vec<&'a Entity>, pieces: &Pieces, neighbours_merge: bool) -> Vec<Placed<'a>> {
    debug_assert!(entities.is_sorted());
    let mut all: Vec<Placed> = Vec::with_capacity(entities.len());
    let mut last_tagged: Option<usize> = None;
    for entity in entities {
        let mut own = SpanMap::new(&pieces.spans).overlapping(entity.span);
        let mut is_exact = pieces.cover_exactly(&own, entity.span);
        if let Some(before) = last_tagged.map(|index| &mut all[index]) {
            // A piece that two entities share stays with the first.
            own.start = own.start.max(before.pieces.end);
            let is_next = !own.is_empty() && own.start == before.pieces.end;
            if neighbours_merge && is_next && before.entity.name == entity.name {
                before.is_exact = false;
                is_exact = false;
            }
        }
        if !own.is_empty() {
            last_tagged = Some(all.len());
        }
        all.push(Placed { entity, pieces: own, is_exact });
    }
    all
}
