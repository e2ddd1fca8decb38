//! What a spec becomes in a tokenizer.json, which lacks some of SentencePiece's parts.
//!
//! Each such part has a *stand-in*: steps of format 1.0 that do nearly the same. [`Spec::losses`] says where they do not.

use std::collections::HashSet;

use super::{
    AddedToken, Behavior, Decoder, DummySpace, Model, Nested, Normalizer, Pattern, PreTokenizer, SPACE_MARKER,
    SentencePiece, Spec,
};
use crate::Result;

impl SentencePiece {
    /// Whether it treats the ends of a text differently from its middle.
    pub fn acts_at_edges(&self) -> bool {
        self.squeezes_spaces || self.dummy_space != DummySpace::None
    }

    fn stand_in(&self) -> Vec<Normalizer> {
        let marker = if self.marks_spaces { SPACE_MARKER } else { ' ' };
        let replace = |regex: &str, content: &str| Normalizer::Replace {
            pattern: Pattern::Regex(regex.into()),
            content: content.into(),
        };
        let mut steps = Vec::new();
        if let Some(map) = &self.precompiled_charsmap {
            steps.push(Normalizer::Precompiled { precompiled_charsmap: map.clone() });
        }
        if self.squeezes_spaces {
            steps.push(replace(" {2,}", " "));
            steps.push(replace(&format!(r"\A |[ {marker}]+\z"), ""));
        }
        match self.dummy_space {
            DummySpace::None => {}
            DummySpace::Before => steps.push(Normalizer::Prepend { prepend: marker.into() }),
            DummySpace::After => steps.push(replace(r"\z", &marker.to_string())),
        }
        if self.marks_spaces {
            steps.push(Normalizer::Replace { pattern: Pattern::String(" ".into()), content: marker.into() });
        }
        steps
    }
}

/// The steps of a component. One that is past the limit on steps has none, since no engine is compiled from it.
fn steps_of<T: Nested>(component: &Option<T>) -> Vec<&T> {
    T::flatten(component.as_ref()).unwrap_or_default()
}

impl Spec {
    fn own_normalizer(&self) -> Option<&SentencePiece> {
        steps_of(&self.normalizer).into_iter().find_map(|step| match step {
            Normalizer::SentencePiece(own) => Some(own),
            _ => None,
        })
    }

    fn has_own_decoder(&self) -> bool {
        let is_own = |step: &&Decoder| matches!(step, Decoder::SentencePiece { .. } | Decoder::Denormalize(_));
        steps_of(&self.decoder).iter().any(is_own)
    }

    /// Whether format 1.0 has every part of this spec.
    pub fn is_portable(&self) -> bool {
        let has_own_model = match &*self.model {
            Model::Bpe(model) => model.ranking.is_some(),
            Model::Unigram(model) => model.has_f32_scores || !model.never_matched.is_empty(),
            _ => false,
        };
        !has_own_model && self.own_normalizer().is_none() && !self.has_own_decoder()
    }

    /// Has every added token but SentencePiece's own found in the source, if its normalizer acts at the edges of a text.
    ///
    /// That is how transformers adds tokens to such a model. It is also the only way that a tokenizer.json can express,
    /// since `tokenizers` would put a dummy space before a token that it finds in normalized text.
    pub(crate) fn settle_added_tokens(&mut self) {
        let Some(own) = self.own_normalizer().filter(|own| own.acts_at_edges()) else { return };
        let user_defined: HashSet<_> = own.protected.iter().cloned().collect();
        for token in &mut self.added_tokens {
            token.normalized &= user_defined.contains(&token.content);
        }
    }

    /// The added tokens, flagged so that `tokenizers` finds a user-defined piece wherever it stands.
    pub(super) fn portable_added_tokens(&self) -> Vec<AddedToken> {
        let may_be_normalized = !self.own_normalizer().is_some_and(SentencePiece::acts_at_edges);
        let portable =
            |token: &AddedToken| AddedToken { normalized: token.normalized && may_be_normalized, ..token.clone() };
        self.added_tokens.iter().map(portable).collect()
    }

    /// The normalizer, with a stand-in for each part that format 1.0 lacks.
    pub(super) fn portable_normalizer(&self) -> Option<Normalizer> {
        if self.own_normalizer().is_none() {
            return self.normalizer.clone();
        }
        let mut normalizers = Vec::new();
        for step in steps_of(&self.normalizer) {
            match step {
                Normalizer::SentencePiece(own) => normalizers.extend(own.stand_in()),
                _ => normalizers.push(step.clone()),
            }
        }
        Some(Normalizer::Sequence { normalizers })
    }

    /// The decoder, with a stand-in for each part that format 1.0 lacks.
    pub(super) fn portable_decoder(&self) -> Option<Decoder> {
        if !self.has_own_decoder() {
            return self.decoder.clone();
        }
        let mut decoders = Vec::new();
        let mut at_end = Vec::new();
        for step in steps_of(&self.decoder) {
            match step {
                Decoder::SentencePiece { .. } => {
                    decoders.push(Decoder::markers_to_spaces());
                    at_end.push(Decoder::Strip { content: ' ', start: 1, stop: 0 });
                }
                Decoder::Denormalize(_) => {}
                _ => decoders.push(step.clone()),
            }
        }
        decoders.extend(at_end);
        Some(Decoder::Sequence { decoders })
    }

    /// The ways in which the text from [`Spec::to_json`] differs from this spec. Each is a phrase for a warning.
    pub fn losses(&self) -> Vec<&'static str> {
        let mut losses = Vec::new();
        if let Some(own) = self.own_normalizer() {
            if own.precompiled_charsmap.is_some() {
                losses.push("its character map composes fewer sequences, such as a half-width kana and its mark");
            }
            if own.acts_at_edges() && self.added_tokens.iter().any(|token| token.normalized) {
                losses.push("it treats the text after a user-defined piece as a new text, with a space of its own");
            } else if !own.protected.is_empty() && (own.precompiled_charsmap.is_some() || own.squeezes_spaces) {
                losses.push("it normalizes user-defined pieces");
            }
        }
        match &*self.model {
            Model::Bpe(model) if model.ranking.is_some() => {
                losses.push("its merges cannot express equal scores, unused pieces, or characters without a piece");
            }
            Model::Unigram(model) => {
                let is_added = |id: u32| self.added_tokens.iter().any(|token| token.id == u64::from(id));
                if !model.never_matched.iter().copied().all(is_added) {
                    losses.push("it finds unused pieces, and the spellings of bytes, in the text");
                }
                if !model.scores_survive_saving() {
                    losses.push("it may choose the other of two segmentations with the same score");
                }
            }
            _ => {}
        }
        if steps_of(&self.decoder).iter().any(|step| matches!(step, Decoder::Denormalize(_))) {
            losses.push("it does not denormalize decoded text");
        }
        losses
    }

    /// This spec's model with the other components of `edited`, which began as the text from [`Spec::to_json`].
    ///
    /// Wherever a stand-in was left as it was, the part that it stood for comes back.
    pub fn with_components_of(&self, mut edited: Self) -> Result<Self> {
        edited.model = self.model.clone();
        if self.has_own_decoder() && steps_of(&edited.decoder) == steps_of(&self.portable_decoder()) {
            edited.decoder.clone_from(&self.decoder);
        }
        if let Some(own) = self.own_normalizer() {
            let stand_in = own.stand_in();
            let mut normalizers: Vec<_> =
                Normalizer::flatten(edited.normalizer.as_ref())?.into_iter().cloned().collect();
            if let Some(at) = (0..=normalizers.len()).find(|&at| normalizers[at..].starts_with(&stand_in)) {
                normalizers.splice(at..at + stand_in.len(), [Normalizer::SentencePiece(own.clone())]);
                edited.normalizer = Some(Normalizer::Sequence { normalizers });

                let normalized = self.added_tokens.iter().filter(|token| token.normalized && own.acts_at_edges());
                let user_defined: HashSet<_> = normalized.map(|token| &token.content).collect();
                for token in &mut edited.added_tokens {
                    token.normalized |= user_defined.contains(&token.content);
                }
            }
        }
        Ok(edited)
    }
}

impl Decoder {
    /// The step that writes each "▁" as a space.
    pub fn markers_to_spaces() -> Self {
        Self::Replace { pattern: Pattern::String(SPACE_MARKER.into()), content: " ".into() }
    }
}

impl PreTokenizer {
    /// The step that sets each match of a regular expression apart, and keeps the text between the matches.
    pub fn isolating(regex: &str) -> Self {
        Self::Split { pattern: Pattern::Regex(regex.into()), behavior: Behavior::Isolated, invert: false }
    }
}
