//! Tokens in the order of their ids.

use std::cmp::Ordering;

use unicode_general_category::get_general_category;

use crate::tally::Tally;

/// In a subword vocabulary, single characters are there only so that any text can be encoded, and go first under a cap.
fn class(token: &str) -> u8 {
    let is_letter = |c: char| get_general_category(c).abbreviation().starts_with('L');
    match token.strip_prefix('▁') {
        _ if token.starts_with('<') && token.ends_with('>') => 0,
        Some(rest) if rest.parse().is_ok_and(|c| is_letter(c) && c != 'A' && c != 'I') => 3,
        Some(_) => 1,
        None if token.parse::<char>().is_ok() => 4,
        None => 2,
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
    let mut kept: Vec<_> = counts.into_iter().filter(|entry| entry.1 >= min_frequency).collect();
    kept.sort_unstable_by(|a, b| {
        b.1.partial_cmp(&a.1).unwrap_or(Ordering::Equal).then_with(|| a.0.as_ref().cmp(b.0.as_ref()))
    });
    if max_vocab.is_some() && kept.iter().any(|entry| matches!(class(entry.0.as_ref()), 0 | 1 | 3)) {
        kept.sort_by_cached_key(|entry| class(entry.0.as_ref()));
    }
    kept.into_iter().take(max_vocab.unwrap_or(usize::MAX)).map(|entry| entry.0).collect()
}

/// Counts equal tokens, and goes on as [`build_vocabulary_from_counts`] does.
pub fn build_vocabulary(
    tokens: impl IntoIterator<Item: AsRef<str>>,
    min_frequency: f64,
    max_vocab: Option<usize>,
) -> Vec<String> {
    let mut tally = Tally::default();
    tokens.into_iter().for_each(|token| _ = tally.add(token.as_ref(), 1));
    build_vocabulary_from_counts(
        tally.iter().map(|(token, count)| (token.to_owned(), count as f64)),
        min_frequency,
        max_vocab,
    )
}
