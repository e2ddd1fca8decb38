//! The units that positions are counted in. The engine works in bytes and converts once.

use std::str::FromStr;

use crate::{Error, Span, bad_input};

/// What a position counts.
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
            spans.iter_mut().for_each(|span| *span = Span::new(base + span.start, base + span.end));
            return base + text.len() as u32;
        }
        let mut cursor = UnitCursor::new(text, self);
        // Neighbours may share a long span, so an end is reached from the end before it.
        let mut ends = cursor.clone();
        for span in spans {
            *span = Span::new(base + cursor.position(span.start as usize), base + ends.position(span.end as usize));
        }
        base + ends.position(text.len())
    }

    /// Counts each character at its first byte.
    #[inline]
    pub(crate) fn count(self, bytes: &[u8]) -> usize {
        // Summing in a byte lets the compiler use the widest lanes; 127 bytes cannot overflow it.
        fn sum(bytes: &[u8], weight: impl Fn(u8) -> u8) -> usize {
            if bytes.len() < 16 {
                return bytes.iter().map(|&byte| usize::from(weight(byte))).sum();
            }
            bytes.chunks(96).map(|part| usize::from(part.iter().fold(0u8, |n, &b| n.wrapping_add(weight(b))))).sum()
        }
        let leads = |byte: u8| u8::from(byte as i8 >= -0x40);
        match self {
            Self::Utf8 => bytes.len(),
            Self::Char => sum(bytes, leads),
            Self::Utf16 => sum(bytes, |byte| leads(byte) + u8::from(byte >= 0xF0)),
        }
    }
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

/// Converts byte positions in one text to a unit. Each call costs the distance from the one before.
#[derive(Clone, Debug)]
pub struct UnitCursor<'a> {
    bytes: &'a [u8],
    unit: Unit,
    byte: usize,
    position: usize,
}

impl<'a> UnitCursor<'a> {
    /// A cursor at the start of `text`.
    pub fn new(text: &'a str, unit: Unit) -> Self {
        Self { bytes: text.as_bytes(), unit, byte: 0, position: 0 }
    }

    /// The position of `byte`, which must be a character boundary. Beyond the text it is the end's.
    #[inline]
    pub fn position(&mut self, byte: usize) -> u32 {
        let byte = byte.min(self.bytes.len());
        if byte >= self.byte {
            self.position += self.unit.count(&self.bytes[self.byte..byte]);
        } else {
            self.position -= self.unit.count(&self.bytes[byte..self.byte]);
        }
        self.byte = byte;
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
        while self.position < position && self.byte < self.bytes.len() {
            // No byte counts for more than two, so this never goes past the character that is sought.
            let step = ((position - self.position) / (1 + usize::from(self.unit == Unit::Utf16))).max(1);
            self.position(self.bytes.len().min(self.byte + step));
        }
        while self.bytes.get(self.byte).is_some_and(|&byte| (byte as i8) < -0x40) {
            self.position(self.byte + 1);
        }
        self.byte
    }

    /// Moves to a byte whose position is known already.
    #[inline]
    pub(crate) fn jump(&mut self, byte: usize, position: u32) {
        (self.byte, self.position) = (byte, position as usize);
    }
}
