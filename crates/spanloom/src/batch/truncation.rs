//! Rows that are not just one whole text: pairs, truncation and windows.
//!
//! Each text is encoded once, and a row is a frame around a [`Cut`] of its tokens. So spans stay those of the document.

use std::ops::Range;

use spanloom_core::{Columns, Engine, Slot};

use super::job::{Encoded, check_tokens, push_framing};
use crate::{Offsets, Options, Result, Side, Span, Truncation, bad_input, cancel, check_memory};

/// Which tokens a row shows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    /// The index of its text.
    pub source: u32,
    /// A range of tokens in the text, and one in its pair.
    pub kept: [Span; 2],
}

/// The overlap of windows for which none was named, if they have room for more than that.
const DEFAULT_OVERLAP: usize = 128;

/// How much a row repeats of the one before it.
#[derive(Clone, Copy)]
pub(crate) enum Overlap {
    AsInOptions,
    /// [`DEFAULT_OVERLAP`] where it fits, and otherwise a third of the window. Each text decides for itself, so its
    /// windows do not depend on the rest of the batch.
    Fitting,
}

impl Overlap {
    /// The overlap of windows that have room for `size` tokens of a text. `None` means that the rest is cut off.
    fn of(self, size: usize, options: &Options) -> Option<usize> {
        match self {
            Self::AsInOptions => options.overflow,
            Self::Fitting if size > DEFAULT_OVERLAP => Some(DEFAULT_OVERLAP),
            Self::Fitting => Some(size / 3),
        }
    }
}

impl Options {
    /// The memory that a token takes in the columns that were asked for.
    pub(crate) fn bytes_per_token(&self) -> usize {
        4 + 8 * usize::from(self.spans) + 4 * usize::from(self.words)
    }
}

pub(crate) fn framing_len(frame: &[Slot]) -> usize {
    frame.iter().filter(|slot| matches!(slot, Slot::Token { .. })).count()
}

/// How many tokens of text fit in a row of `max_length`.
pub(crate) fn budget(max_length: usize, frame: &[Slot], name: &str) -> Result<usize> {
    let framing = framing_len(frame);
    let too_small = || {
        bad_input!("{name} is {max_length}, but the framing tokens alone take {framing}; raise it, or leave them out")
    };
    max_length.checked_sub(framing).ok_or_else(too_small)
}

/// How many tokens each text may keep.
fn shares(lens: [usize; 2], is_pair: bool, budget: usize, truncation: Truncation) -> Result<[usize; 2]> {
    let Some(excess) = (lens[0] + lens[1]).checked_sub(budget).filter(|&excess| excess > 0) else { return Ok(lens) };
    let only = |index: usize, name: &str| {
        let mut shares = lens;
        shares[index] = lens[index].checked_sub(excess).filter(|&share| share > 0).ok_or_else(|| {
            bad_input!(
                "{excess} tokens must go, but the {name} text has {}; raise the length, or truncate both texts",
                lens[index]
            )
        })?;
        Ok(shares)
    };
    match truncation {
        _ if budget == 0 => Ok([0, 0]),
        Truncation::OnlyFirst => only(0, "first"),
        Truncation::OnlySecond if is_pair => only(1, "second"),
        Truncation::OnlySecond => Err(bad_input!("the truncation \"only_second\" needs a pair")),
        Truncation::LongestFirst => {
            let shorter = lens[0].min(lens[1]).min(budget / 2);
            Ok(if lens[0] > lens[1] { [budget - shorter, shorter] } else { [shorter, budget - shorter] })
        }
    }
}

/// The ranges of `size` tokens that cover `len`, or without an `overlap` only the first.
fn slide(
    len: usize,
    size: usize,
    overlap: Option<usize>,
    side: Side,
) -> Result<impl ExactSizeIterator<Item = Span> + Clone> {
    let (step, count) = match overlap.filter(|_| len > size) {
        None => (0, 1),
        Some(overlap) if overlap < size => (size - overlap, 1 + (len - size).div_ceil(size - overlap)),
        Some(overlap) => {
            return Err(bad_input!(
                "a window has room for {size} tokens of the text, which must be more than the overlap of {overlap}; \
                 make windows longer, or the overlap or the other text shorter"
            ));
        }
    };
    Ok((0..count).map(move |index| {
        let Range { start, end } = index * step..len.min(index * step + size);
        Span::from(if side == Side::Right { start..end } else { len - end..len - start })
    }))
}

/// The rows of all texts.
pub(crate) fn cuts(sequences: &[Encoded], frame: &[Slot], options: &Options) -> Result<Vec<Cut>> {
    cuts_with(sequences, frame, options, Overlap::AsInOptions)
}

pub(crate) fn cuts_with(
    sequences: &[Encoded],
    frame: &[Slot],
    options: &Options,
    overlap: Overlap,
) -> Result<Vec<Cut>> {
    let budget = options.max_length.map_or(Ok(usize::MAX), |max_length| budget(max_length, frame, "max_length"))?;
    let rows = sequences[0].sizes.len();
    let mut tokens = 0usize;
    check_memory(rows * size_of::<Cut>(), "pass fewer texts at a time")?;
    let mut cuts: Vec<Cut> = Vec::with_capacity(rows);
    for row in 0..rows {
        let lens = [0, 1].map(|index| sequences.get(index).map_or(0, |sequence| sequence.sizes[row].tokens as usize));
        let mut add_rows = || {
            let shares = shares(lens, sequences.len() == 2, budget, options.truncation)?;
            let windows = |index: usize| {
                slide(lens[index], shares[index], overlap.of(shares[index], options), options.truncation_side)
            };
            let mut first = windows(0)?;
            let second = windows(1)?;
            let width = shares[0].min(lens[0]) + shares[1].min(lens[1]) + framing_len(frame);
            tokens = tokens.saturating_add(first.len().saturating_mul(second.len()).saturating_mul(width));
            check_tokens(tokens)?;
            let wanted = cuts.len() + first.len() * second.len();
            if wanted > cuts.capacity() {
                check_memory(wanted.max(2 * cuts.capacity()) * size_of::<Cut>(), "use less overlap")?;
                cuts.reserve(wanted - cuts.len());
            }
            // Every combination, in the order of `tokenizers`: the first text's first window is used up last.
            let head = first.next().unwrap_or_default();
            let cut = |a, b| Cut { source: row as u32, kept: [a, b] };
            cuts.extend(second.clone().take(1).map(|b| cut(head, b)));
            cuts.extend(first.flat_map(|a| second.clone().map(move |b| cut(a, b))));
            cuts.extend(second.clone().skip(1).map(|b| cut(head, b)));
            Result::<()>::Ok(())
        };
        add_rows().map_err(|error| error.in_row(row))?;
    }
    Ok(cuts)
}

/// Copies the tokens of each cut into its frame. Returns the columns and the row boundaries.
/// Each sequence comes with its [`Encoded::starts`].
pub(crate) fn fill(
    engine: &Engine,
    sequences: &[(&Encoded, &[usize])],
    cuts: &[Cut],
    frame: &[Slot],
    options: &Options,
) -> Result<(Columns, Vec<u32>)> {
    let tokens =
        cuts.iter().map(|cut| cut.kept[0].len() + cut.kept[1].len()).sum::<usize>() + cuts.len() * framing_len(frame);
    let advice = "use less overlap, or fewer texts at a time";
    let mut columns = Columns::recycled(tokens);
    columns.try_reserve(tokens, options.spans, options.words, advice)?;
    check_memory((cuts.len() + 1) * size_of::<u32>(), advice)?;
    let mut splits = Vec::with_capacity(cuts.len() + 1);
    splits.push(0);
    for cut in cuts {
        for slot in frame {
            if let &Slot::Sequence { index, .. } = slot {
                let (start, kept) = (sequences[index].1[cut.source as usize], cut.kept[index].range());
                let first = columns.ids.len();
                columns.extend_from(&sequences[index].0.columns, start + kept.start..start + kept.end);
                if let Some(span) =
                    columns.spans.get_mut(first).filter(|_| options.offsets == Offsets::Hf && kept.start > 0)
                {
                    *span = engine.hf_span_as_first(columns.ids[first], *span);
                }
            }
            push_framing(slot, options, &mut columns);
        }
        check_tokens(columns.ids.len())?;
        cancel::tick(16 + cut.kept[0].len() + cut.kept[1].len());
        splits.push(columns.ids.len() as u32);
    }
    Ok((columns, splits))
}
