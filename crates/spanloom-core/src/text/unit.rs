//! The units that positions are counted in. The engine works in bytes and converts once.

use std::str::FromStr;

use crate::{Error, Span, bad_input};

/// What a position counts.
///
/// ```
/// # use spanloom_core::{Error, Unit};
/// let text = "é🙂";
/// assert_eq!(Unit::Utf8.len_of(text), 6);
/// assert_eq!(Unit::Char.len_of(text), 2);
/// assert_eq!(Unit::Utf16.len_of(text), 3);
/// assert_eq!("utf16".parse::<Unit>()?, Unit::Utf16);
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Unit {
    /// UTF-8 bytes, which index a Rust `str`.
    #[default]
    Utf8,
    /// Code points, which index a Python `str`.
    Char,
    /// UTF-16 code units, which index a JavaScript or Java string.
    Utf16,
}

impl Unit {
    /// The length of `text` in this unit.
    pub fn len_of(self, text: &str) -> usize {
        self.count(text.as_bytes())
    }

    /// Converts ordered byte spans in `text` to this unit, counted from `base`. Returns the position of the text's end.
    #[inline]
    pub(crate) fn convert(self, text: &str, spans: &mut [Span], base: u32) -> u32 {
        if self == Self::Utf8 || text.is_ascii() {
            for span in spans {
                *span = Span::new(base + span.start, base + span.end);
            }
            return base + text.len() as u32;
        }
        // Many neighbours may share one long span. A single cursor would cross it twice for each of them.
        let mut starts = UnitCursor::new(text, self);
        let mut ends = starts.clone();
        for span in spans {
            *span = Span::new(base + starts.position(span.start as usize), base + ends.position(span.end as usize));
        }
        base + ends.position(text.len())
    }

    /// The length of some UTF-8 in this unit. Each character counts at its first byte, so `bytes` may cut one.
    #[inline]
    pub(crate) fn count(self, bytes: &[u8]) -> usize {
        match self {
            Self::Utf8 => bytes.len(),
            Self::Char => sum_weights(bytes, |byte| u8::from(starts_char(byte))),
            Self::Utf16 => {
                sum_weights(bytes, |byte| u8::from(starts_char(byte)) + u8::from(starts_surrogate_pair(byte)))
            }
        }
    }
}

/// Whether a byte of UTF-8 is the first of its character. The others are 0x80 to 0xBF, the lowest values of an `i8`.
#[inline]
fn starts_char(byte: u8) -> bool {
    byte as i8 >= -0x40
}

/// Whether a byte starts a character of four bytes, which takes two units in UTF-16.
#[inline]
fn starts_surrogate_pair(byte: u8) -> bool {
    byte >= 0xF0
}

/// Adds up the weights of some bytes. No weight may be more than 2.
fn sum_weights(bytes: &[u8], weight: impl Fn(u8) -> u8) -> usize {
    /// Fewer bytes than this do not fill a vector.
    const VECTOR: usize = 16;
    /// Summing in a `u8` lets the compiler use the most lanes. Up to 127 weights cannot overflow it.
    const BLOCK: usize = 96;
    if bytes.len() < VECTOR {
        return bytes.iter().map(|&byte| usize::from(weight(byte))).sum();
    }
    let sum_block = |block: &[u8]| block.iter().fold(0u8, |sum, &byte| sum.wrapping_add(weight(byte)));
    bytes.chunks(BLOCK).map(|block| usize::from(sum_block(block))).sum()
}

impl FromStr for Unit {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "char" => Ok(Self::Char),
            "utf8" => Ok(Self::Utf8),
            "utf16" => Ok(Self::Utf16),
            _ => Err(bad_input!("unknown unit {name:?}; use \"char\", \"utf8\" or \"utf16\"")),
        }
    }
}

/// Converts byte positions in one text to a unit, and back. Each call costs the distance from the one before.
#[derive(Clone, Debug)]
pub struct UnitCursor<'a> {
    bytes: &'a [u8],
    unit: Unit,
    /// Where the cursor stands, in bytes.
    byte: usize,
    /// Where it stands in the unit. This is always `unit.count(&bytes[..byte])`.
    position: usize,
}

impl<'a> UnitCursor<'a> {
    /// A cursor at the start of `text`.
    pub fn new(text: &'a str, unit: Unit) -> Self {
        Self { bytes: text.as_bytes(), unit, byte: 0, position: 0 }
    }

    /// The position of `byte`, which must be a character boundary. A byte beyond the text has the position of its end.
    #[inline]
    pub fn position(&mut self, byte: usize) -> u32 {
        self.move_to(byte);
        self.position as u32
    }

    /// The byte at `position`: the next character's if it lies inside one, and the text's end if beyond it.
    #[inline]
    pub fn byte(&mut self, position: u32) -> usize {
        let position = position as usize;
        while self.position > position {
            self.byte -= 1;
            self.position -= self.unit.count(&self.bytes[self.byte..=self.byte]);
        }
        // No byte counts for more than this, so a step never goes past the character that is sought.
        let most_per_byte = if self.unit == Unit::Utf16 { 2 } else { 1 };
        while self.position < position && self.byte < self.bytes.len() {
            let step = ((position - self.position) / most_per_byte).max(1);
            self.move_to(self.byte + step);
        }
        while self.bytes.get(self.byte).is_some_and(|&byte| !starts_char(byte)) {
            self.move_to(self.byte + 1);
        }
        self.byte
    }

    /// Moves to a byte, or to the end of the text if that comes first, and counts the way there.
    #[inline]
    fn move_to(&mut self, byte: usize) {
        let byte = byte.min(self.bytes.len());
        if byte >= self.byte {
            self.position += self.unit.count(&self.bytes[self.byte..byte]);
        } else {
            self.position -= self.unit.count(&self.bytes[byte..self.byte]);
        }
        self.byte = byte;
    }

    /// Moves to a byte whose position is known already.
    #[inline]
    pub(crate) fn jump(&mut self, byte: usize, position: u32) {
        debug_assert!(byte <= self.bytes.len());
        self.byte = byte;
        self.position = position as usize;
    }
}
