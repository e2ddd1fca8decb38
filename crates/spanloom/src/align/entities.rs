//! From a model's tags back to entities in the text.

use super::windows::Document;
use super::{Entity, IGNORED, Subwords};
use crate::{Batch, Result, bad_input};

/// What a tagger gave, flat like the ids of its batch.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Predictions<'a> {
    /// A label id, or [`IGNORED`], for each token.
    Ids(&'a [i64]),
    /// A score for each label of each token.
    Scores(&'a [f32]),
}

/// A tag's prefix and type, or `None` for `O`. BILOU is read as BIOES, and a bare type as its `I-`.
pub(crate) fn parse_tag(tag: &str) -> Option<(char, &str)> {
    match tag.as_bytes() {
        b"O" => None,
        [b'L', b'-', _, ..] => Some(('E', &tag[2..])),
        [b'U', b'-', _, ..] => Some(('S', &tag[2..])),
        [prefix @ (b'B' | b'I' | b'E' | b'S'), b'-', ..] => Some((char::from(*prefix), &tag[2..])),
        _ => Some(('I', tag)),
    }
}

impl Predictions<'_> {
    fn label(self, token: usize, labels: usize) -> Result<Option<usize>> {
        match self {
            Self::Ids(ids) if ids[token] == IGNORED => Ok(None),
            Self::Ids(ids) => match usize::try_from(ids[token]) {
                Ok(id) if id < labels => Ok(Some(id)),
                _ => Err(bad_input!("the label id {} is neither {IGNORED} nor one of the {labels} names", ids[token])),
            },
            Self::Scores(scores) => {
                let own = &scores[token * labels..][..labels];
                if own.iter().any(|score| score.is_nan()) {
                    return Err(bad_input!("a score is NaN; check the model's inputs"));
                }
                Ok((0..labels).reduce(|best, id| if own[id] > own[best] { id } else { best }))
            }
        }
    }
}

impl Document {
    /// Each token's label, from the window that shows it with the most context on its narrower side.
    fn merge(&self, predictions: Predictions, labels: usize) -> Result<Vec<Option<usize>>> {
        let mut best = vec![(0, None); self.spans.len()];
        for (_, tokens, first) in &self.views {
            for (index, (token, best)) in tokens.clone().zip(&mut best[*first..]).enumerate() {
                let context = (index + 1).min(tokens.len() - index);
                if let Some(label) = predictions.label(token, labels)?.filter(|_| context > best.0) {
                    *best = (context, Some(label));
                }
            }
        }
        Ok(best.into_iter().map(|best| best.1).collect())
    }
}

impl<S> Batch<S> {
    /// The entities of each text, with its windows merged. `names` are the tags by label id, in BIO, BIOES, BILOU or IO.
    ///
    /// A token that is [`IGNORED`] goes with the one before it, and with [`Subwords::First`] so does the rest of each
    /// word. An `I-` that continues nothing begins an entity.
    pub fn entities(
        &self,
        predictions: Predictions,
        names: &[impl AsRef<str>],
        subwords: Subwords,
    ) -> Result<Vec<Vec<Entity>>> {
        match predictions {
            Predictions::Ids(ids) => self.check_per_token("label ids", ids.len())?,
            Predictions::Scores(scores) if names.is_empty() || scores.len() % names.len() != 0 => {
                return Err(bad_input!(
                    "{} scores are not one for each token and each of the {} names",
                    scores.len(),
                    names.len()
                ));
            }
            Predictions::Scores(scores) => self.check_per_token("rows of scores", scores.len() / names.len())?,
        }
        if subwords == Subwords::First {
            self.word_ids()?;
        }
        let (tags, mut all): (Vec<_>, _) = (names.iter().map(|name| parse_tag(name.as_ref())).collect(), Vec::new());
        self.each_document(|document| {
            // The type of the entity that the latest token belongs to, whether `I-` can go on with it, and whether it has a span yet.
            let (mut found, mut current, mut is_open, mut is_placed) = (Vec::<Entity>::new(), None, false, false);
            for (at, (label, &span)) in
                document.merge(predictions, tags.len())?.into_iter().zip(&document.spans).enumerate()
            {
                if let Some(label) = label.filter(|_| subwords == Subwords::All || document.starts_word(at)) {
                    let (prefix, name) = tags[label].unzip();
                    is_placed &= is_open && name == current && matches!(prefix, Some('I' | 'E'));
                    (current, is_open) = (name, matches!(prefix, Some('B' | 'I')));
                }
                match (current, found.last_mut()) {
                    _ if span.is_empty() => {}
                    // Tokens that hold parts of one character cannot begin two entities there.
                    (Some(name), Some(last)) if is_placed || (last.name == name && span.end <= last.span.end) => {
                        (last.span.end, is_placed) = (span.end, true);
                    }
                    (Some(name), _) => is_placed = (found.push(Entity::new(span, name)), true).1,
                    (None, _) => {}
                }
            }
            all.push(found);
            Ok(())
        })?;
        Ok(all)
    }
}
