//! Choosing phrases by the tokens they save.
//!
//! Merging the commonest neighbours again and again proposes several times as many phrases as are wanted, of any
//! length. Then, round by round, the reports are covered as cheaply as possible, and the phrases that would be missed
//! least are let go.

use super::atoms::{NUMBERS, PhraseTrie, Step, atoms};
use super::learned::{MAX_ATOMS, pieces, plain_text};
use crate::tally::Tally;
use crate::train::bpe::Merger;
use crate::{Result, Tokenizer, bad_input, cancel};

/// Candidates for each phrase wanted.
const SURPLUS: usize = 10;
/// What a use counts for in a report that has used the phrase already. Such repeats say less about other reports.
const REPEAT: f64 = 0.5;

/// What the tokens count for that a phrase would save if longer ones were not there.
const RESERVE: f64 = 0.01;

/// The phrases, most useful first, each as its text between the slots.
pub(super) fn mine(
    reports: &[impl AsRef<str>],
    fallback: &Tokenizer,
    max_phrases: usize,
    min_reports: usize,
) -> Result<Vec<Vec<String>>> {
    let (mut symbols, mut rows) = (Tally::default(), Vec::new());
    NUMBERS.iter().for_each(|number| _ = symbols.add(number, 0));
    for report in reports.iter().map(AsRef::as_ref) {
        let all: Vec<_> = atoms(report).collect();
        let costs =
            fallback.count(&all.iter().map(|atom| &report[atom.bytes.clone()]).collect::<Vec<_>>(), &plain_text())?;
        let step = |(atom, cost): (&super::atoms::Atom, u32)| Step {
            symbol: symbols.add(atom.key, 1),
            costs: [cost, pieces(atom.number).count() as u32],
        };
        rows.push(all.iter().zip(costs).map(step).collect::<Vec<_>>());
    }
    if rows.iter().filter(|row| !row.is_empty()).count() < min_reports {
        return Err(bad_input!(
            "a phrase must occur in {min_reports} reports, but fewer have any text; give more, or lower min_reports"
        ));
    }
    let mut merger = Merger::new(symbols.len(), MAX_ATOMS, rows.iter().map(Vec::len).sum())?;
    rows.iter().for_each(|row| merger.push(row.iter().map(|step| step.symbol), 1));
    let mut phrases: Vec<Vec<u32>> = (0..symbols.len() as u32).map(|symbol| vec![symbol]).collect();
    let merges: Vec<_> =
        std::iter::from_fn(|| merger.merge(min_reports as u64)).take(SURPLUS * max_phrases.max(100)).collect();
    drop(merger);
    merges.iter().for_each(|pair| phrases.push(pair.map(|symbol| &phrases[symbol as usize][..]).concat()));

    // A phrase that longer ones hide is still the one to keep if there is room, provided that it also stands without
    // each of them: new reports put the same sentences in new orders.
    let (reports, mut longer) = (occurrences(&rows, &phrases), vec![0; phrases.len()]);
    for (pair, &count) in merges.iter().zip(&reports[symbols.len()..]) {
        pair.iter().for_each(|&half| longer[half as usize] = count.max(longer[half as usize]));
    }
    let in_reserve =
        |index: usize| RESERVE * (reports[index].saturating_sub(longer[index]) * (phrases[index].len() - 1)) as f64;
    let common: Vec<_> = (0..phrases.len())
        .filter(|&index| reports[index] >= min_reports)
        .map(|index| (index, in_reserve(index)))
        .collect();
    let (mut phrases, mut reserve): (Vec<_>, Vec<_>) =
        common.into_iter().map(|(index, value)| (std::mem::take(&mut phrases[index]), value)).unzip();

    loop {
        let mut worth = worth(&rows, &phrases);
        worth.iter_mut().for_each(|(value, index)| *value += reserve[*index]);
        // A phrase that is not used now may be needed once a longer one has gone, so only some go in each round.
        worth.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| phrases[a.1].len().cmp(&phrases[b.1].len())));
        let is_last = worth.len() <= max_phrases;
        let kept = if is_last {
            worth.iter().take_while(|phrase| phrase.0 > 0.0).count()
        } else {
            max_phrases.max(worth.len() * 7 / 8)
        };
        (phrases, reserve) =
            worth[..kept].iter().map(|&(_, index)| (std::mem::take(&mut phrases[index]), reserve[index])).unzip();
        if is_last {
            return Ok(phrases.iter().map(|phrase| spell(phrase, &symbols)).collect());
        }
    }
}

/// In how many reports each phrase occurs.
fn occurrences(rows: &[Vec<Step>], phrases: &[Vec<u32>]) -> Vec<usize> {
    let (mut trie, mut seen) = (PhraseTrie::default(), vec![(0, 0); phrases.len()]);
    (0..).zip(phrases).for_each(|(index, phrase)| trie.insert(phrase, index));
    for (report, row) in (1..).zip(rows) {
        cancel::tick(32 * row.len());
        for phrase in (0..row.len()).flat_map(|at| trie.walk(&row[at..])).flatten() {
            let (count, last) = &mut seen[phrase as usize];
            *count += usize::from(std::mem::replace(last, report) != report);
        }
    }
    seen.into_iter().map(|seen| seen.0).collect()
}

/// Each phrase's index, with how many tokens it saves.
fn worth(rows: &[Vec<Step>], phrases: &[Vec<u32>]) -> Vec<(f64, usize)> {
    #[derive(Clone, Copy, Default)]
    struct Use {
        reports: usize,
        last_report: usize,
        weight: f64,
        saving: u32,
    }
    let (mut trie, mut uses) = (PhraseTrie::default(), vec![Use::default(); phrases.len()]);
    (0..).zip(phrases).for_each(|(index, phrase)| trie.insert(phrase, index));
    for (report, row) in (1..).zip(rows) {
        cancel::tick(32 * row.len());
        for (phrase, own) in trie.cover(row) {
            let used = &mut uses[phrase as usize];
            if used.reports == 0 {
                used.saving = trie.plan(&row[own.clone()], Some(phrase))[0].0 - trie.plan(&row[own], None)[0].0;
            }
            let is_new = std::mem::replace(&mut used.last_report, report) != report;
            (used.reports, used.weight) =
                (used.reports + usize::from(is_new), used.weight + if is_new { 1.0 } else { REPEAT });
        }
    }
    // The first report would have had its phrase by chance alone.
    let value = |used: &Use| (used.weight - 0.9).max(0.0) * f64::from(used.saving);
    uses.iter().map(value).zip(0..).collect()
}

fn spell(phrase: &[u32], symbols: &Tally) -> Vec<String> {
    phrase.iter().map(|&symbol| symbols.word(symbol)).collect::<String>().split(NUMBERS[0]).map(String::from).collect()
}
