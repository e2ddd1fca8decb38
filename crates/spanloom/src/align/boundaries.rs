//! Places to cut a text, from the best kind to the worst. Positions are bytes.
//!
//! Each search sees only a chunk and a little of what follows it, which keeps chunking linear.

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

/// How far past the last possible cut a search may look.
const LOOKAHEAD: usize = 64;

fn is_breaking_space(c: char) -> bool {
    c.is_whitespace() && !matches!(c, '\u{A0}' | '\u{2007}' | '\u{202F}')
}

fn is_cluster_edge(text: &str, at: usize) -> bool {
    GraphemeCursor::new(at, text.len(), true).is_boundary(text, 0).unwrap_or(true)
}

/// The runs of whitespace that start in `from..=to`, last first, each with its start.
fn gaps(text: &str, from: usize, to: usize) -> impl Iterator<Item = (usize, &str)> {
    let chars = text[from..text.ceil_char_boundary(to + 1)].rmatch_indices(is_breaking_space);
    let starts = chars.map(move |(at, _)| from + at).filter(|&at| !text[..at].ends_with(is_breaking_space));
    starts
        .map(|at| (at, &text[at..text.len() - text[at..].trim_start().len()]))
        .filter(|&(at, gap)| is_cluster_edge(text, at + gap.len()))
}

fn line_breaks(gap: &str) -> usize {
    let breaks = gap.matches(['\n', '\r', '\u{85}', '\u{2028}']).count() - gap.matches("\r\n").count();
    breaks + 2 * gap.matches(['\u{C}', '\u{2029}']).count()
}

/// Whether a boundary of UAX #29 really ends a sentence, and not just a line or an abbreviation such as "Dr.".
fn ends_sentence(before: &str, after: &str) -> bool {
    let word = before.rsplit(|c: char| c.is_whitespace() || c == '(').next().unwrap_or_default();
    let is_short = |stem: &str| stem.starts_with(char::is_uppercase) && stem.chars().nth(2).is_none();
    let is_abbreviation = word
        .strip_suffix('.')
        .is_some_and(|stem| is_short(stem) || ["Mrs", "Prof", "e.g", "i.e", "vs"].contains(&stem));
    // A capital in place of any line break shows whether the boundary owes to that alone.
    let tail = &before[before.floor_char_boundary(before.len().saturating_sub(24))..];
    let is_stopped = format!("{tail} A").split_sentence_bounds().last() == Some("A");
    is_stopped && !is_abbreviation && !after.starts_with(char::is_lowercase)
}

/// The best place in `near..=to` to end a chunk that starts `text`. A paragraph or a sentence may end it from `far` on.
pub(super) fn best_end(text: &str, far: usize, near: usize, to: usize) -> usize {
    let text = &text[..text.ceil_char_boundary(to + LOOKAHEAD)];
    let gap =
        |from: usize, breaks: usize| gaps(text, from, to).find(|(_, gap)| line_breaks(gap) >= breaks).map(|gap| gap.0);
    let sentence = |from: usize| {
        let context = text.floor_char_boundary(from.saturating_sub(LOOKAHEAD));
        let edges: Vec<_> =
            text[context..].split_sentence_bound_indices().skip(1).map(|(at, _)| context + at).collect();
        let mut ends = edges.into_iter().rev().map(|edge| (text[..edge].trim_end(), edge));
        let is_good = |&(before, edge): &(&str, usize)| {
            (from..=to).contains(&before.len()) && ends_sentence(before, &text[edge..]) && is_cluster_edge(text, edge)
        };
        ends.find(is_good).map(|(before, _)| before.len())
    };
    let clause = || {
        text[near.min(to)..to]
            .rmatch_indices(['，', '、', '；', '：'])
            .map(|(at, mark)| near + at + mark.len())
            .find(|&at| is_cluster_edge(text, at))
    };
    let word = || {
        let edges = text.split_word_bound_indices().map(|(at, _)| at).take_while(|&at| at <= to);
        edges.filter(|&at| at >= near && is_cluster_edge(text, at)).last()
    };
    let cluster =
        || text.grapheme_indices(true).map(|(at, _)| at).take_while(|&at| at <= to).last().filter(|&at| at >= far);
    let structural = |from| gap(from, 2).or_else(|| sentence(from));
    (structural(near).or_else(|| structural(far)).or_else(|| gap(near, 1)))
        .or_else(clause)
        .or_else(|| gap(near, 0))
        .or_else(word)
        .or_else(|| gap(far, 0))
        .or_else(cluster)
        .unwrap_or(to)
}

/// The first place from `from` on to start a chunk that repeats the end of `text`, or else that end.
pub(super) fn best_start(text: &str, from: usize) -> usize {
    let before = text.floor_char_boundary(from.saturating_sub(1));
    let word = gaps(text, text[..before].trim_end().len(), text.len() - 1)
        .map(|(at, gap)| at + gap.len())
        .filter(|&at| at >= from)
        .last();
    let is_spaced =
        word.is_some() || text[..from].rfind(is_breaking_space).is_some_and(|space| text[space..].len() < 32);
    let cluster = || (from..text.len()).find(|&at| text.is_char_boundary(at) && is_cluster_edge(text, at));
    if is_spaced { word } else { cluster() }.unwrap_or(text.len())
}
