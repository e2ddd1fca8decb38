//! Choosing phrases by the tokens they save.
//!
//! Merging the commonest neighbours again and again proposes several times as many phrases as are wanted, of any
//! length. Then, round by round, the reports are covered as cheaply as possible, and the phrases that would be missed
//! least are let go.

use super::atoms::{NUMBERS, PhraseTrie, Step, atoms};
use super::learned::{MAX_ATOMS, pieces, plain_text};
use crate::merges::Merger;
use crate::tally::Tally;
use crate::{Result, Tokenizer, bad_input};

/// Candidates for each phrase wanted.
const SURPLUS: usize = 10;
/// What a use counts for in a report that has used the phrase already. Such repeats say less about other reports.
const REPEAT: f64 = 0.5;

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
    for pair in std::iter::from_fn(|| merger.merge(min_reports as u64)).take(SURPLUS * max_phrases.max(100)) {
        phrases.push(pair.map(|symbol| &phrases[symbol as usize][..]).concat());
    }
    drop(merger);
    phrases.retain(|phrase| phrase.iter().all(|&symbol| symbols.counts[symbol as usize] >= min_reports as u64));

    loop {
        let mut worth = worth(&rows, &phrases, min_reports);
        // A phrase that is not used now may be needed once a longer one has gone, so only some go in each round.
        worth.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| phrases[a.1].len().cmp(&phrases[b.1].len())));
        let (allowed, is_last) =
            (worth.iter().take_while(|phrase| phrase.0 >= 0.0).count(), worth.len() <= max_phrases);
        let kept = if is_last {
            worth.iter().take_while(|phrase| phrase.0 > 0.0).count()
        } else {
            allowed.min(max_phrases.max(worth.len() * 7 / 8))
        };
        phrases = worth[..kept].iter().map(|&(_, index)| std::mem::take(&mut phrases[index])).collect();
        if is_last {
            return Ok(phrases.iter().map(|phrase| spell(phrase, &symbols)).collect());
        }
    }
}

/// Each phrase's index, with how many tokens it saves. That is negative if too few reports use it.
fn worth(rows: &[Vec<Step>], phrases: &[Vec<u32>], min_reports: usize) -> Vec<(f64, usize)> {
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
    let value = |used: &Use| match used.reports {
        0 => 0.0,
        reports if reports < min_reports => -1.0,
        _ => (used.weight - 0.9) * f64::from(used.saving),
    };
    uses.iter().map(value).zip(0..).collect()
}

fn spell(phrase: &[u32], symbols: &Tally) -> Vec<String> {
    phrase.iter().map(|&symbol| symbols.word(symbol)).collect::<String>().split(NUMBERS[0]).map(String::from).collect()
}
