//! From a model's tags back to entities in the text.

use super::tags::{EntityBuilder, Notation, Tag};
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
    /// The entities of each text, with its windows merged. `names` are the tags by label id, in BIO, BIOES, BILOU, BMES
    /// or IO. They may be spelled like `B_PER`, `b-per` or `PER-B`. Tags with no type give entities with an empty name.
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
        let notation = Notation::of(names.iter().map(AsRef::as_ref));
        let tags: Vec<Tag> = names.iter().map(|name| notation.read(name.as_ref())).collect();
        let mut all = Vec::new();
        self.each_document(|document| {
            let labels = document.merge(predictions, tags.len())?;
            let carriers = self.tag_carriers(document, subwords);
            let mut builder = EntityBuilder::default();
            for (token, &span) in document.spans.iter().enumerate() {
                if let Some(label) = labels[token].filter(|_| carriers[token]) {
                    builder.tag(tags[label]);
                }
                builder.cover(span);
            }
            all.push(builder.finish());
            Ok(())
        })?;
        Ok(all)
    }
}
