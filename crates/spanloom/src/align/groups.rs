//! Two tokenizations of one text, side by side.
//!
//! Tokens are compared by their extents, which unlike spans leave no byte of the text out. Wherever a token of each
//! encoding ends at the same byte, one group ends and the next begins.

use std::ops::Range;

use crate::{Encoding, Result, Span, bad_input};

/// The smallest groups of tokens of `a` and of `b` that cover the same bytes. Every token is in one group.
///
/// A token that covers nothing joins the group before it. If both rows have framing tokens at an end, those form a group.
///
/// ```
/// use spanloom::{Options, Tokenizer};
///
/// let bare = Options::new().add_special_tokens(false);
/// let gpt2 = Tokenizer::from_pretrained("openai-community/gpt2")?.encode("a zebra", &bare)?;
/// let bert = Tokenizer::from_pretrained("google-bert/bert-base-uncased")?.encode("a zebra", &bare)?;
/// // GPT-2 has "a", " z" and "ebra", where BERT has "a" and "zebra".
/// assert_eq!(spanloom::align(&gpt2, &bert)?, [[0..1, 0..1], [1..3, 1..2]]);
/// # Ok::<(), spanloom::Error>(())
/// ```
pub fn align<A: AsRef<str>, B: AsRef<str>>(a: &Encoding<A>, b: &Encoding<B>) -> Result<Vec<[Range<usize>; 2]>> {
    if a.batch.0.is_pair || b.batch.0.is_pair || a.text(None)? != b.text(None)? {
        return Err(bad_input!("both encodings must be of one and the same text, with no pair"));
    }
    if a.truncated() + b.truncated() > 0 {
        return Err(bad_input!(
            "an encoding was truncated, so the two do not cover the same text; encode without max_length"
        ));
    }
    let a = Row { extents: &a.extents()?, text_tokens: a.batch.sequence_range(a.row, 0).tokens, len: a.len() };
    let b = Row { extents: &b.extents()?, text_tokens: b.batch.sequence_range(b.row, 0).tokens, len: b.len() };
    Ok(groups(&a, &b))
}

/// The tokens of one encoding.
struct Row<'a> {
    extents: &'a [Span],
    /// The tokens that are not framing tokens.
    text_tokens: Range<usize>,
    len: usize,
}

impl Row<'_> {
    /// How many tokens in a row, from the token `from` on, end at the position `end`.
    fn count_ending_at(&self, from: usize, end: u32) -> usize {
        self.extents[from..self.text_tokens.end].iter().take_while(|extent| extent.end == end).count()
    }
}

/// A border between two groups, as the index of the next token in each row.
#[derive(Clone, Copy, PartialEq)]
struct Cut {
    a: usize,
    b: usize,
}

fn groups(a: &Row, b: &Row) -> Vec<[Range<usize>; 2]> {
    let start = Cut { a: 0, b: 0 };
    let end = Cut { a: a.len, b: b.len };
    let mut next = Cut { a: a.text_tokens.start, b: b.text_tokens.start };
    let mut cuts = vec![start, next];
    while next.a < a.text_tokens.end && next.b < b.text_tokens.end {
        // The row that is behind moves on. If neither is, both do, and a group ends.
        let a_reaches = a.extents[next.a].end;
        let b_reaches = b.extents[next.b].end;
        let nearest = a_reaches.min(b_reaches);
        next.a += a.count_ending_at(next.a, nearest);
        next.b += b.count_ending_at(next.b, nearest);
        if a_reaches == b_reaches {
            cuts.push(next);
        }
    }
    // A cut stands only if it leaves tokens of both rows on each side.
    cuts.dedup_by(|cut, previous| cut.a == previous.a || cut.b == previous.b || cut.a == end.a || cut.b == end.b);
    if end != start {
        cuts.push(end);
    }
    cuts.iter().zip(&cuts[1..]).map(|(from, to)| [from.a..to.a, from.b..to.b]).collect()
}
