//! The tokens that a learned vocabulary spells numbers with.
//!
//! A *piece* is one to three digits, and says whether its number ends, goes on, or goes on after a point. So the slots
//! of a phrase need no separator. "1234.5" has the pieces "123" (goes on), "4." (goes on after a point) and "5" (ends).
//!
//! The index of a piece is part of the saved format: its [`Sequel`] times [`DIGIT_STRINGS`], plus the index of its
//! digits.

use std::ops::Range;

/// The index of the first string of one, of two and of three digits. Each length has its strings in rising order.
const FIRST_OF_LEN: [u32; 3] = [0, 10, 110];
/// How many strings of one to three digits there are.
const DIGIT_STRINGS: u32 = 1110;
pub(super) const PIECE_COUNT: u32 = 3 * DIGIT_STRINGS;

/// What follows the digits of a piece.
#[derive(Clone, Copy, PartialEq)]
enum Sequel {
    End = 0,
    Digit = 1,
    Point = 2,
}

pub(super) struct Piece {
    /// It is below [`PIECE_COUNT`].
    pub index: u32,
    /// Its bytes in the number, including any point.
    pub bytes: Range<usize>,
}

/// The piece that starts at a byte of a number, or `None` at its end.
fn piece_at(number: &[u8], start: usize) -> Option<Piece> {
    let len = number[start..].iter().take(FIRST_OF_LEN.len()).take_while(|byte| byte.is_ascii_digit()).count();
    if len == 0 {
        return None;
    }
    let value = number[start..start + len].iter().fold(0, |value, digit| 10 * value + u32::from(digit - b'0'));
    let sequel = match number.get(start + len) {
        None => Sequel::End,
        Some(b'.') => Sequel::Point,
        Some(_) => Sequel::Digit,
    };
    let index = sequel as u32 * DIGIT_STRINGS + FIRST_OF_LEN[len - 1] + value;
    let end = start + len + usize::from(sequel == Sequel::Point);
    Some(Piece { index, bytes: start..end })
}

/// The pieces of a number, which is ASCII digits with at most one point between them.
pub(super) fn pieces(number: &str) -> impl Iterator<Item = Piece> {
    let number = number.as_bytes();
    std::iter::successors(piece_at(number, 0), |piece| piece_at(number, piece.bytes.end))
}

/// The digits of the piece with an index, and its point if it has one.
pub(super) fn piece_text(index: u32) -> String {
    let digits = index % DIGIT_STRINGS;
    let len = FIRST_OF_LEN.partition_point(|&first| first <= digits);
    let value = digits - FIRST_OF_LEN[len - 1];
    let point = if index / DIGIT_STRINGS == Sequel::Point as u32 { "." } else { "" };
    format!("{value:0len$}{point}")
}

/// Whether the piece with an index is the last of its number.
pub(super) fn ends_number(index: u32) -> bool {
    index / DIGIT_STRINGS == Sequel::End as u32
}
