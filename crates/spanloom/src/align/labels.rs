//! From entities in the text to a tag for each token.
//!
//! A document is tagged once and its windows copy their part, so an entity that a window cuts goes on with `I-`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::SpanMap;
use super::tags::{Mark, Notation, Tag};
use super::windows::Document;
use crate::batch::check_same_len;
use crate::batch::encoding::check_span;
use crate::choice::choice;
use crate::{Batch, Result, Span, bad_input};

/// The label of a token that the loss should ignore, as PyTorch has it.
pub const IGNORED: i64 = -100;

/// A named range of a text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Entity {
    /// In the unit of the batch.
    pub span: Span,
    /// Its type, such as `PER`.
    pub name: String,
}

impl Entity {
    /// An entity.
    pub fn new(span: impl Into<Span>, name: impl Into<String>) -> Self {
        Self { span: span.into(), name: name.into() }
    }
}

choice! {
    /// How tags mark the edges of an entity.
    Scheme, "scheme" {
        /// `B-` begins one and `I-` continues it.
        #[default]
        Bio = "BIO",
        /// Also `E-` for its end, and `S-` for one of a single token.
        Bioes = "BIOES",
        /// Only `I-`, so neighbours of one type run together.
        Io = "IO",
    }
}

choice! {
    /// Which tokens of a word carry a tag.
    Subwords, "subwords" {
        /// All.
        #[default]
        All = "all",
        /// The first. A word ends at whitespace and at punctuation, and in a script without spaces it is one token.
        First = "first",
    }
}

choice! {
    /// What becomes of entities that overlap, which tags cannot express.
    Overlaps, "overlaps" {
        /// They are an error.
        #[default]
        Raise = "raise",
        /// The longest is tagged, and the others are reported.
        Longest = "longest",
    }
}

/// How to tag. By default: BIO on all subwords, with tags for the types that occur.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct LabelOptions {
    scheme: Scheme,
    subwords: Subwords,
    overlaps: Overlaps,
    names: Option<Vec<String>>,
    /// Whether the entities are single words with tags such as parts of speech, so that equal neighbours are no loss.
    tags_words: bool,
}

impl LabelOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// How tags mark the edges of an entity.
    pub fn scheme(self, scheme: Scheme) -> Self {
        Self { scheme, ..self }
    }

    /// Which tokens of a word carry a tag.
    pub fn subwords(self, subwords: Subwords) -> Self {
        Self { subwords, ..self }
    }

    /// What becomes of entities that overlap.
    pub fn overlaps(self, overlaps: Overlaps) -> Self {
        Self { overlaps, ..self }
    }

    /// Fixes the label ids, so that all batches agree. Either the tags in order, with `O` among them, or just the types.
    pub fn names(self, names: Option<Vec<String>>) -> Self {
        Self { names, ..self }
    }

    pub(crate) fn given_names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// Gives each word its own tag as it is. `names` are all tags.
    pub(crate) fn word_tags(self, names: Vec<String>) -> Self {
        Self { scheme: Scheme::Io, names: Some(names), tags_words: true, ..self }
    }

    /// All tags, in the order of their ids.
    fn tags(&self, entities: &[impl AsRef<[Entity]>]) -> Vec<String> {
        let types: Vec<&String> = match &self.names {
            Some(tags) if outside_id(tags).is_some() => return tags.clone(),
            Some(types) => types.iter().collect(),
            None => {
                let names = entities.iter().flat_map(AsRef::as_ref).map(|entity| &entity.name);
                names.collect::<BTreeSet<_>>().into_iter().collect()
            }
        };
        let letters = match self.scheme {
            Scheme::Bio => "BI",
            Scheme::Bioes => "BIES",
            Scheme::Io => "I",
        };
        let has_no_types = types.iter().all(|name| name.is_empty());
        let mut tags = vec!["O".to_owned()];
        for name in types {
            for letter in letters.chars() {
                tags.push(if has_no_types { letter.to_string() } else { format!("{letter}-{name}") });
            }
        }
        tags
    }
}

/// The position of `O`, however it is spelled. A list of types has none.
fn outside_id(names: &[String]) -> Option<usize> {
    names.iter().position(|name| name == "O").or_else(|| {
        let notation = Notation::of(names.iter().map(String::as_str));
        names.iter().position(|name| notation.read(name) == Tag::Outside)
    })
}

/// Finds the label id of a tag by its meaning, so that the names may be spelled in any notation.
struct LabelIds<'a> {
    names: &'a [String],
    by_tag: HashMap<Tag<'a>, i64>,
    outside: i64,
    scheme: Scheme,
}

impl<'a> LabelIds<'a> {
    fn new(names: &'a [String], scheme: Scheme) -> Self {
        let notation = Notation::of(names.iter().map(String::as_str));
        let mut by_tag: HashMap<_, _> = names.iter().map(|name| Tag::Bare(name)).zip(0..).collect();
        by_tag.extend(names.iter().map(|name| notation.read(name)).zip(0..));
        let outside = outside_id(names).expect("the tags include O") as i64;
        Self { names, by_tag, outside, scheme }
    }

    fn of(&self, is_first: bool, is_last: bool, name: &str) -> Result<i64> {
        let mark = match (self.scheme, is_first, is_last) {
            (Scheme::Bioes, true, true) => Mark::Single,
            (Scheme::Bioes, false, true) => Mark::End,
            (Scheme::Bio | Scheme::Bioes, true, _) => Mark::Begin,
            _ => Mark::Inside,
        };
        let find = |tag| self.by_tag.get(&tag).copied();
        let mut id = find(Tag::Marked(mark, name));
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

/// The tags of a batch, and the entities that they do not give back exactly, each with the index of its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Labels {
    /// For each token, an index into `names` or [`IGNORED`].
    pub ids: Vec<i64>,
    /// The tags.
    pub names: Vec<String>,
    /// Entities with an edge that tags cannot mark: inside a token, inside a word with [`Subwords::First`], or next to
    /// an entity of the same type with [`Scheme::Io`]. They are tagged on every token or word that they touch.
    pub misaligned: Vec<(usize, Entity)>,
    /// Entities that gave way to a longer one.
    pub overlapping: Vec<(usize, Entity)>,
    /// Entities in text that truncation cut off, wholly or in part. Windows cut off nothing.
    pub truncated: Vec<(usize, Entity)>,
}

/// The entities to tag, in order, and those that overlap a longer one.
fn disjoint(entities: &[Entity], overlaps: Overlaps) -> Result<(Vec<&Entity>, Vec<&Entity>)> {
    let mut all: Vec<_> = entities.iter().collect();
    all.sort();
    all.dedup();
    let Some(clash) = all.windows(2).find(|pair| pair[0].span.end > pair[1].span.start) else {
        return Ok((all, Vec::new()));
    };
    if overlaps == Overlaps::Raise {
        let [a, b] = [clash[0], clash[1]].map(|entity| (entity.span.start, entity.span.end, &entity.name));
        return Err(bad_input!("the entities {a:?} and {b:?} overlap; remove one, or set overlaps to \"longest\""));
    }
    all.sort_by_key(|entity| usize::MAX - entity.span.len());
    let (mut kept, mut lost) = (BTreeMap::<Span, &Entity>::new(), Vec::new());
    for entity in all {
        let before = kept.range(..Span::new(entity.span.end, 0)).next_back();
        if before.is_some_and(|(before, _)| before.end > entity.span.start) || kept.contains_key(&entity.span) {
            lost.push(entity);
        } else {
            kept.insert(entity.span, entity);
        }
    }
    lost.sort();
    Ok((kept.into_values().collect(), lost))
}

/// The parts of a document that get one tag each: its tokens, or its words.
#[derive(Default)]
struct Pieces {
    spans: Vec<Span>,
    /// The token that carries each piece's tag.
    carriers: Vec<usize>,
}

impl Pieces {
    fn refill(&mut self, document: &Document, is_carrier: &[bool]) {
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
    fn spell(&self, pieces: &Range<usize>, span: Span) -> bool {
        !pieces.is_empty() && self.spans[pieces.start].union(self.spans[pieces.end - 1]) == span
    }
}

/// An entity with the pieces that it is tagged on.
struct Placed<'a> {
    entity: &'a Entity,
    pieces: Range<usize>,
    /// Whether the tags give its span back.
    is_exact: bool,
}

/// Finds the pieces of entities that are disjoint and in order.
fn place<'a>(entities: Vec<&'a Entity>, pieces: &Pieces, options: &LabelOptions) -> Vec<Placed<'a>> {
    let neighbours_merge = options.scheme == Scheme::Io && !options.tags_words;
    let mut all: Vec<Placed> = Vec::with_capacity(entities.len());
    let mut last_tagged: Option<usize> = None;
    for entity in entities {
        let mut own = SpanMap::new(&pieces.spans).overlapping(entity.span);
        let mut is_exact = pieces.spell(&own, entity.span);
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

impl<S> Batch<S> {
    /// Tags the tokens with the entities of each text. Framing tokens and a prefix are [`IGNORED`].
    pub fn label(&self, entities: &[impl AsRef<[Entity]>], options: &LabelOptions) -> Result<Labels> {
        check_same_len(("texts", self.source_len()), ("lists of entities", entities.len()))?;
        let names = options.tags(entities);
        let label_ids = LabelIds::new(&names, options.scheme);
        let mut labels = Labels { ids: vec![IGNORED; self.ids().len()], ..Labels::default() };
        let mut pieces = Pieces::default();
        let mut tags = Vec::new();
        self.each_document(|document| {
            let report = |entity: &Entity| (document.source, entity.clone());
            let own_entities = entities[document.source].as_ref();
            for entity in own_entities {
                check_span(entity.span, document.len)?;
            }
            let (kept, lost) = disjoint(own_entities, options.overlaps)?;
            labels.overlapping.extend(lost.into_iter().map(report));

            let is_carrier = self.tag_carriers(document, options.subwords);
            pieces.refill(document, &is_carrier);
            tags.clear();
            tags.extend(is_carrier.iter().map(|&carries| if carries { label_ids.outside } else { IGNORED }));
            for Placed { entity, pieces: own, is_exact } in place(kept, &pieces, options) {
                if !document.shows(entity.span) {
                    labels.truncated.push(report(entity));
                } else if !is_exact {
                    labels.misaligned.push(report(entity));
                }
                for piece in own.clone() {
                    tags[pieces.carriers[piece]] =
                        label_ids.of(piece == own.start, piece + 1 == own.end, &entity.name)?;
                }
            }
            for (_, tokens, first) in &document.views {
                labels.ids[tokens.clone()].copy_from_slice(&tags[*first..][..tokens.len()]);
            }
            Ok(())
        })?;
        Ok(Labels { names, ..labels })
    }
}
