//! From a model's tags back to entities in the text.
//!
//! The windows of a text are merged first, so that an entity comes back whole even if a window's edge cuts it.

use super::document::Document;
use super::tags::{EntityBuilder, Notation, Tag};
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
    /// The label that was predicted for a token, among `labels` of them. Of equal scores, the first wins.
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

/// The label that one window gives a token.
#[derive(Clone, Copy, Default)]
struct Vote {
    label: Option<usize>,
    /// How far the token is from the nearer edge of that window, counting itself. It is 0 where there is no label.
    context: usize,
}

impl Document {
    /// Each token's label, from the window that shows it with the most context on its narrower side.
    fn merge(&self, predictions: Predictions, labels: usize) -> Result<Vec<Option<usize>>> {
        let mut votes = vec![Vote::default(); self.spans.len()];
        for window in &self.windows {
            for (index, vote) in votes[window.in_document()].iter_mut().enumerate() {
                let label = predictions.label(window.tokens.start + index, labels)?;
                let context = (index + 1).min(window.tokens.len() - index);
                if label.is_some() && context > vote.context {
                    *vote = Vote { label, context };
                }
            }
        }
        Ok(votes.into_iter().map(|vote| vote.label).collect())
    }
}

impl<S> Batch<S> {
    /// The entities of each text, with its windows merged. `names` are the tags by label id, in BIO, BIOES, BILOU, BMES
    /// or IO. They may be spelled like `B_PER`, `b-per` or `PER-B`. Tags with no type give entities with an empty name.
    ///
    /// A token that is [`IGNORED`] goes with the one before it, and with [`Subwords::First`] so does the rest of each
    /// word. An `I-` that continues nothing begins an entity.
    ///
    /// ```
    /// use spanloom::align::{Entity, Predictions, Subwords};
    /// use spanloom::{Options, Tokenizer};
    ///
    /// let tokenizer = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?;
    /// let batch = tokenizer.encode_batch(["in New York"], &Options::new())?;
    /// let predicted = Predictions::Ids(&[0, 0, 1, 2, 0]);
    /// let entities = batch.entities(predicted, &["O", "B-LOC", "I-LOC"], Subwords::All)?;
    /// assert_eq!(entities, [[Entity::new(3..11, "LOC")]]);
    /// # Ok::<(), spanloom::Error>(())
    /// ```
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
        let mut entities = Vec::new();
        self.each_document(|document| {
            let labels = document.merge(predictions, tags.len())?;
            let carriers = self.tag_carriers(document, subwords);
            let mut builder = EntityBuilder::default();
            for (token, &span) in document.spans.iter().enumerate() {
                if carriers[token]
                    && let Some(label) = labels[token]
                {
                    builder.tag(tags[label]);
                }
                builder.cover(span);
            }
            entities.push(builder.finish());
            Ok(())
        })?;
        Ok(entities)
    }
}
