//! From entities in the text to a tag for each token.
//!
//! A document is tagged once and its windows copy their part, so an entity that a window cuts goes on with `I-`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::windows::Document;
use crate::batch::check_same_len;
use crate::encoding::check_span;
use crate::options::choice;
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
    /// What annotation tools call the start, the end and the name.
    #[doc(hidden)]
    pub const KEYS: [&[&str]; 3] =
        [&["start", "start_offset"], &["end", "end_offset"], &["label", "name", "entity_group", "type"]];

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
        /// The first. An edge of an entity inside a word starts a new word.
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

    fn tags(&self, entities: &[impl AsRef<[Entity]>]) -> Vec<String> {
        let types: Vec<&String> = match &self.names {
            Some(tags) if tags.iter().any(|tag| tag == "O") => return tags.clone(),
            Some(types) => types.iter().collect(),
            None => Vec::from_iter(
                entities.iter().flat_map(AsRef::as_ref).map(|entity| &entity.name).collect::<BTreeSet<_>>(),
            ),
        };
        let prefixes = match self.scheme {
            Scheme::Bio => "BI",
            Scheme::Bioes => "BIES",
            Scheme::Io => "I",
        };
        let tags = types.into_iter().flat_map(|name| prefixes.chars().map(move |prefix| format!("{prefix}-{name}")));
        ["O".into()].into_iter().chain(tags).collect()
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
    /// Entities with an edge that is not the edge of a token. They are tagged on every token that they touch.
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

impl Document {
    pub(super) fn starts_word(&self, token: usize) -> bool {
        token == 0 || self.words[token] != self.words[token - 1]
    }

    /// Tags the tokens of one entity. `tags` has `O` or [`IGNORED`] so far.
    fn tag(
        &self,
        tags: &mut [i64],
        own: Range<usize>,
        options: &LabelOptions,
        id_of: &mut impl FnMut(char) -> Result<i64>,
    ) -> Result<()> {
        let carries = |at: usize| at == own.start || options.subwords == Subwords::All || self.starts_word(at);
        let last = own.clone().rfind(|&at| carries(at));
        for at in own.clone().filter(|&at| carries(at)) {
            tags[at] = id_of(match (options.scheme, at == own.start, Some(at) == last) {
                (Scheme::Bioes, true, true) => 'S',
                (Scheme::Bioes, false, true) => 'E',
                (Scheme::Bio | Scheme::Bioes, true, _) => 'B',
                _ => 'I',
            })?;
        }
        Ok(())
    }
}

impl<S> Batch<S> {
    /// Tags the tokens with the entities of each text. Framing tokens and a prefix are [`IGNORED`].
    pub fn label(&self, entities: &[impl AsRef<[Entity]>], options: &LabelOptions) -> Result<Labels> {
        check_same_len(("texts", self.source_len()), ("lists of entities", entities.len()))?;
        let is_first_only = options.subwords == Subwords::First;
        if is_first_only {
            self.word_ids()?;
        }
        let names = options.tags(entities);
        let ids: HashMap<_, _> = names.iter().zip(0..).map(|(tag, id)| (super::entities::parse_tag(tag), id)).collect();
        let (outside, mut labels, mut tags) =
            (ids[&None], Labels { ids: vec![IGNORED; self.ids().len()], ..Labels::default() }, Vec::new());
        self.each_document(|document| {
            let (own_entities, report) =
                (entities[document.source].as_ref(), |entity: &Entity| (document.source, entity.clone()));
            own_entities.iter().try_for_each(|entity| check_span(entity.span, document.len))?;
            let (kept, lost) = disjoint(own_entities, options.overlaps)?;
            labels.overlapping.extend(lost.into_iter().map(report));
            tags.clear();
            tags.extend(
                (0..document.spans.len())
                    .map(|at| if !is_first_only || document.starts_word(at) { outside } else { IGNORED }),
            );
            let mut done = 0;
            for entity in kept {
                let mut own = document.tokens_for(entity.span);
                if !document.shows(entity.span) {
                    labels.truncated.push(report(entity));
                } else if own.is_empty() || document.spans[own.start].union(document.spans[own.end - 1]) != entity.span
                {
                    labels.misaligned.push(report(entity));
                }
                // A token that two entities share stays with the first.
                own.start = own.start.max(done);
                if own.is_empty() {
                    continue;
                }
                if is_first_only {
                    // A lone `▁` is its word's first token.
                    while own.start > done
                        && !document.starts_word(own.start)
                        && document.spans[own.start - 1].is_empty()
                    {
                        own.start -= 1;
                    }
                    tags.get_mut(own.end).into_iter().for_each(|next| *next = outside);
                }
                done = own.end;
                let missing = |prefix| {
                    bad_input!(
                        "the tag \"{prefix}-{}\" is not among the names {names:?}; add it, or check the scheme",
                        entity.name
                    )
                };
                document.tag(&mut tags, own, options, &mut |prefix| {
                    ids.get(&Some((prefix, &entity.name[..]))).copied().ok_or_else(|| missing(prefix))
                })?;
            }
            for (_, tokens, first) in &document.views {
                labels.ids[tokens.clone()].copy_from_slice(&tags[*first..][..tokens.len()]);
            }
            Ok(())
        })?;
        Ok(Labels { names, ..labels })
    }
}
