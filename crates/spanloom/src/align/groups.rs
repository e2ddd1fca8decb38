//! Two tokenizations of one text, side by side.

use std::ops::Range;

use crate::{Encoding, Result, bad_input};

/// The smallest groups of tokens of `a` and of `b` that cover the same bytes. Every token is in one group.
///
/// A token that covers nothing joins the group before it. If both rows have framing tokens at an end, those form a group.
pub fn align<A: AsRef<str>, B: AsRef<str>>(a: &Encoding<A>, b: &Encoding<B>) -> Result<Vec<[Range<usize>; 2]>> {
    if a.batch.0.is_pair || b.batch.0.is_pair || a.text(None)? != b.text(None)? {
        return Err(bad_input!("both encodings must be of one and the same text, with no pair"));
    }
    if a.truncated() + b.truncated() > 0 {
        return Err(bad_input!(
            "an encoding was truncated, so the two do not cover the same text; encode without max_length"
        ));
    }
    let (extents, seats) = (
        [a.extents()?, b.extents()?],
        [a.batch.sequence_range(a.row, 0).tokens, b.batch.sequence_range(b.row, 0).tokens],
    );
    let (mut at, ends) = ([seats[0].start, seats[1].start], [seats[0].end, seats[1].end]);
    let mut cuts = vec![[0, 0], at];
    while at[0] < ends[0] && at[1] < ends[1] {
        let reach = [0, 1].map(|side| extents[side][at[side]].end);
        let nearest = reach[0].min(reach[1]);
        for side in [0, 1] {
            at[side] += extents[side][at[side]..ends[side]].iter().take_while(|extent| extent.end == nearest).count();
        }
        cuts.extend((reach[0] == reach[1]).then_some(at));
    }
    let lens = [a.len(), b.len()];
    // A cut stands only if it leaves tokens of both on each side.
    cuts.dedup_by(|cut, last| (0..2).any(|side| cut[side] == last[side] || cut[side] == lens[side]));
    cuts.extend((lens != [0, 0]).then_some(lens));
    Ok(cuts.windows(2).map(|pair| [0, 1].map(|side| pair[0][side]..pair[1][side])).collect())
}
