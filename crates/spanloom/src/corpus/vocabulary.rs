//! Choosing a vocabulary from counts, and the order of its ids.

use std::cmp::Ordering;

use unicode_general_category::get_general_category;

use crate::tally::Tally;

/// The kinds of token in a subword vocabulary, in the order in which they are kept under a cap. Single characters come
/// last, since they are there only so that any text can be encoded.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// `<s>`
    Special,
    /// `▁the`, and also `▁A` and `▁I`, which are words.
    WordStart,
    /// `ing`
    Piece,
    /// `▁t`
    InitialLetter,
    /// `t`
    Character,
}

impl Class {
    fn of(token: &str) -> Self {
        if token.starts_with('<') && token.ends_with('>') {
            return Self::Special;
        }
        let is_letter = |c: char| get_general_category(c).abbreviation().starts_with('L');
        match token.strip_prefix('▁') {
            Some(rest) if rest.parse().is_ok_and(|c| is_letter(c) && c != 'A' && c != 'I') => Self::InitialLetter,
            Some(_) => Self::WordStart,
            None if token.parse::<char>().is_ok() => Self::Character,
            None => Self::Piece,
        }
    }

    /// Whether only a subword vocabulary has such tokens.
    fn suggests_subwords(self) -> bool {
        matches!(self, Self::Special | Self::WordStart | Self::InitialLetter)
    }
}

/// The tokens that occur at least `min_frequency` times, by falling count and then by rising code points.
///
/// With `max_vocab`, only that many are kept. If any then looks like a subword (`▁the`) or a special token (`<s>`),
/// classes rank first: special tokens, word starts, longer pieces, single letters that start a word, single characters.
pub fn build_vocabulary_from_counts<T: AsRef<str>>(
    counts: impl IntoIterator<Item = (T, f64)>,
    min_frequency: f64,
    max_vocab: Option<usize>,
) -> Vec<T> {
    let mut kept: Vec<_> = counts.into_iter().filter(|(_, count)| *count >= min_frequency).collect();
    kept.sort_unstable_by(|(token, count), (other, other_count)| {
        let commoner_first = other_count.partial_cmp(count).unwrap_or(Ordering::Equal);
        commoner_first.then_with(|| token.as_ref().cmp(other.as_ref()))
    });
    if let Some(max_vocab) = max_vocab {
        if kept.iter().any(|(token, _)| Class::of(token.as_ref()).suggests_subwords()) {
            // This sort is stable, so the order by count holds within each class.
            kept.sort_by_cached_key(|(token, _)| Class::of(token.as_ref()));
        }
        kept.truncate(max_vocab);
    }
    kept.into_iter().map(|(token, _)| token).collect()
}

/// Counts equal tokens, and goes on as [`build_vocabulary_from_counts`] does.
///
/// ```
/// let vocabulary = spanloom::corpus::build_vocabulary(["b", "c", "a", "c"], 1.0, Some(2));
/// assert_eq!(vocabulary, ["c", "a"]);
/// ```
pub fn build_vocabulary(
    tokens: impl IntoIterator<Item: AsRef<str>>,
    min_frequency: f64,
    max_vocab: Option<usize>,
) -> Vec<String> {
    let mut tally = Tally::default();
    for token in tokens {
        tally.add(token.as_ref(), 1);
    }
    let counts = tally.iter().map(|(token, count)| (token.to_owned(), count as f64));
    build_vocabulary_from_counts(counts, min_frequency, max_vocab)
}
