//! What to colour in a text. Tokens that share a character become one mark, so marks never overlap.

use std::fmt::Write;
use std::ops::Range;

use crate::{Encoding, Result, Span, UnitCursor, cancel};

/// Neighbours differ in colour.
const COLOURS: [&str; 4] = ["a", "b", "c", "d"];

pub(super) struct Mark {
    pub bytes: Range<usize>,
    pub class: String,
    pub tip: String,
}

/// One text of one encoding.
pub(super) struct Marked {
    /// The bytes that the encoding covers: all, unless it is truncated or a window.
    pub shown: Range<usize>,
    pub marks: Vec<Mark>,
    /// Framing tokens, each with its spelling.
    pub before: Vec<(Mark, String)>,
    pub after: Vec<(Mark, String)>,
}

impl Marked {
    pub fn new<S: AsRef<str>>(encoding: &Encoding<S>, sequence: usize) -> Result<Self> {
        let (text, seat) = (encoding.text(Some(sequence))?, encoding.batch.sequence_range(encoding.row, sequence));
        let (tokens, ids, spans, words) = (encoding.tokens()?, encoding.ids(), encoding.spans()?, encoding.word_ids()?);
        let mut cursor = UnitCursor::new(text, encoding.unit());
        let mut bytes = |span: Span| cursor.byte(span.start)..cursor.byte(span.end);

        // The bytes of each group of tokens, and its tokens.
        let mut groups: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for index in seat.tokens.clone() {
            match (bytes(spans[index]), groups.last_mut()) {
                (own, Some((all, members))) if own.start < all.end => {
                    (all.end, members.end) = (all.end.max(own.end), index + 1)
                }
                (own, _) => groups.push((own, index..index + 1)),
            }
        }
        let total = encoding.batch.0.sizes[sequence][encoding.source()].tokens as usize;
        let start = groups.first().filter(|_| seat.first > 0).map_or(0, |first| first.0.start);
        let end = if seat.first + seat.tokens.len() < total {
            groups.last().map_or(0, |last| last.0.end)
        } else {
            text.len()
        };

        let mark = |(number, (bytes, members)): (usize, &(Range<usize>, Range<usize>))| {
            cancel::tick(128);
            let is_thin = text[bytes.clone()].chars().all(char::is_control);
            let more = if is_thin {
                " thin"
            } else if members.len() > 1 {
                " many"
            } else {
                ""
            };
            let line = |index: usize| {
                let Span { start, end } = spans[index];
                format!("{}  id {}  span {start}-{end}  word {}", tokens[index], ids[index], words[index])
            };
            let tip = members.clone().map(line).collect::<Vec<_>>().join("\n");
            Mark { bytes: bytes.clone(), class: format!("t {}{more}", COLOURS[number % COLOURS.len()]), tip }
        };
        let mut marks: Vec<_> = groups.iter().enumerate().map(mark).collect();
        for span in encoding.dropped(Some(sequence))? {
            let own = bytes(span);
            // The offsets of `tokenizers` may cover what is dropped, and then it stays their colour.
            let next = groups.get(groups.partition_point(|group| group.0.end <= own.start));
            if start <= own.start && own.end <= end && next.is_none_or(|group| own.end <= group.0.start) {
                let mut tip = format!("dropped  span {}-{} ", span.start, span.end);
                let _ = text[own.clone()].chars().take(8).try_for_each(|c| write!(tip, " U+{:04X}", u32::from(c)));
                marks.push(Mark { bytes: own, class: "dropped".into(), tip });
            }
        }
        marks.sort_by_key(|mark| (mark.bytes.start, mark.bytes.end));

        let is_framing = encoding.special_tokens_mask();
        let frame = |index: usize| {
            let tip = format!("{}  id {}  no span", tokens[index], ids[index]);
            (Mark { bytes: 0..0, class: "frame".into(), tip }, tokens[index].to_string())
        };
        let before = (0..seat.tokens.start).take_while(|&index| is_framing[index]);
        let before = if before.clone().count() == seat.tokens.start { before.map(frame).collect() } else { Vec::new() };
        let after = (seat.tokens.end..ids.len()).take_while(|&index| is_framing[index]).map(frame).collect();
        Ok(Self { shown: start..end, marks, before, after })
    }
}
