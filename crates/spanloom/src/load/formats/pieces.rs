//! Vocabularies in which each token has a score and a kind, as SentencePiece and GGUF store them.

use spanloom_core::Vocab;
use spanloom_core::spec::{self, AddedToken, Behavior, Decoder, Model, Pattern, PreTokenizer, Ranking};

use super::added;
use crate::{Result, bad_tokenizer};

/// What Unigram scores a user-defined piece with, for each byte after its first. That favours it over any other path.
const USER_DEFINED_SCORE: f32 = 0.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Normal,
    Unknown,
    /// A special token, such as `<s>`.
    Control,
    /// A token that is kept whole wherever it is typed.
    UserDefined,
    Unused,
    /// A byte, spelled as in `<0x0A>`.
    Byte,
}

impl Kind {
    /// The kind that both formats write as this number.
    pub fn from_number(number: i64) -> Option<Self> {
        let kinds = [Self::Normal, Self::Unknown, Self::Control, Self::UserDefined, Self::Unused, Self::Byte];
        (1..).zip(kinds).find_map(|(own, kind)| (own == number).then_some(kind))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub text: String,
    pub score: f32,
    pub kind: Kind,
}

impl Piece {
    pub fn control(text: impl Into<String>) -> Self {
        Self { text: text.into(), score: 0.0, kind: Kind::Control }
    }
}

/// The pieces of a model. A piece's index is its id.
pub(super) struct Pieces(pub Vec<Piece>);

impl Pieces {
    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&str, u32)> {
        self.0.iter().zip(0..).filter(move |(piece, _)| piece.kind == kind).map(|(piece, id)| (&*piece.text, id))
    }

    /// A piece's text and id, as a post-processor takes them.
    pub fn find(&self, text: &str) -> Option<(String, u32)> {
        let id = self.0.iter().position(|piece| piece.text == text)?;
        Some((text.to_owned(), id as u32))
    }

    /// The vocabulary. It refuses what would leave an id or a score without a meaning.
    pub fn vocab(&self) -> Result<Vocab> {
        let mut vocab = Vocab::with_capacity(self.0.len());
        for (piece, id) in self.0.iter().zip(0..) {
            if !piece.score.is_finite() {
                return Err(damaged(&format!("the score of {:.40?} is {}", piece.text, piece.score)));
            }
            vocab.push(&piece.text, id)?;
            if vocab.distinct() as u64 == id {
                return Err(damaged(&format!("the token {:.40?} has two ids", piece.text)));
            }
        }
        Ok(vocab)
    }

    /// The control and unknown pieces, as special tokens.
    pub fn special_tokens(&self) -> Vec<AddedToken> {
        let special = self.0.iter().filter(|piece| matches!(piece.kind, Kind::Control | Kind::Unknown));
        special.map(|piece| added::raw(&piece.text, true)).collect()
    }

    pub fn unigram(&self, unk_id: Option<u32>, byte_fallback: bool) -> Result<Model> {
        let score = |piece: &Piece| match piece.kind {
            Kind::UserDefined => USER_DEFINED_SCORE * piece.text.len().saturating_sub(1) as f32,
            _ => piece.score,
        };
        let scores: Vec<_> = self.0.iter().map(score).collect();
        let mut model = spec::Unigram::with_f32_scores(self.vocab()?, &scores, unk_id, byte_fallback);
        let never_matched = self.0.iter().zip(0..).filter(|(piece, _)| !is_matched_by_unigram(piece));
        model.never_matched = never_matched.map(|(_, id)| id).collect();
        Ok(Model::Unigram(model))
    }

    /// BPE that joins the pieces with the highest score first. The `unused` ids are taken apart again at the end.
    pub fn bpe(&self, unused: Vec<u32>, unk_token: Option<String>, byte_fallback: bool) -> Result<Model> {
        let rank = |piece: &Piece| matches!(piece.kind, Kind::Normal | Kind::Unused).then(|| rank_of(piece.score));
        let ranking = Ranking { ranks: self.0.iter().map(rank).collect(), unused };
        let model = spec::Bpe::from_ranking(self.vocab()?, ranking)?;
        Ok(Model::Bpe(spec::Bpe { unk_token, byte_fallback, fuse_unk: true, ..model }))
    }

    /// A split into words that Unigram would make by itself, since no piece reaches across it.
    ///
    /// SentencePiece gives its model the whole text. Splitting changes no id, but gives words, which can be cached.
    pub fn unigram_split(&self, marker: char) -> Option<PreTokenizer> {
        let matched = || self.0.iter().filter(|piece| is_matched_by_unigram(piece)).map(|piece| &*piece.text);
        // An unknown marker would be fused with the unknown text before it.
        matched().find(|text| text.parse() == Ok(marker))?;
        let pattern = if matched().all(|text| text.rfind(marker).is_none_or(|at| at == 0)) {
            Pattern::String(marker.into())
        } else if matched().all(|text| !text.trim_start_matches(marker).contains(marker)) {
            Pattern::Regex(format!("{marker}+"))
        } else {
            return None;
        };
        Some(PreTokenizer::Split { pattern, behavior: Behavior::MergedWithNext, invert: false })
    }
}

fn is_matched_by_unigram(piece: &Piece) -> bool {
    matches!(piece.kind, Kind::Normal | Kind::UserDefined)
}

/// A number that falls as the score rises, and is the same for equal scores.
fn rank_of(score: f32) -> u32 {
    const SIGN: u32 = 1 << 31;
    // Adding 0 turns -0 into 0. Apart from the sign, the bits of a float rise with its magnitude.
    let bits = (score + 0.0).to_bits();
    if bits & SIGN == 0 { !bits & !SIGN } else { bits }
}

/// The decoder of a model that writes spaces as "▁". `drops_first` says that encoding may have put one before the text.
pub(super) fn decoder(drops_first: bool, squeezes_spaces: bool, byte_fallback: bool) -> Vec<Decoder> {
    let mut steps = Vec::new();
    if drops_first || squeezes_spaces {
        steps.push(Decoder::SentencePiece { squeezes_spaces });
    } else {
        steps.push(Decoder::markers_to_spaces());
    }
    if byte_fallback {
        steps.push(Decoder::ByteFallback);
    }
    steps.push(Decoder::Fuse);
    steps
}

/// The error for a file that contradicts its own format.
pub(super) fn damaged(why: &str) -> crate::Error {
    bad_tokenizer!("the file is damaged: {why}; download it again")
}

#[cfg(test)]
mod tests {
    use super::rank_of;

    #[test]
    fn ranks_fall_as_scores_rise() {
        let ranks = [1e9, 2.5, 1e-30, 0.0, -1e-30, -1.0, -1e9].map(rank_of);
        assert!(ranks.is_sorted_by(|a, b| a < b));
        assert_eq!(rank_of(-0.0), rank_of(0.0));
    }
}
