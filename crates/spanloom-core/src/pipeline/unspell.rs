//! The ByteLevel decoder, which reads tokens in the byte-level alphabet back as text: "Ġcaf", "Ã©" give " café".
//!
//! Added tokens are plain text, and pass unchanged. Most cannot be mistaken, because they are ASCII or have a character
//! outside the alphabet. The rest of this module is about those that can.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::added::Added;
use crate::Result;
use crate::spec::{self, Nested, Spec};
use crate::text::byte_level;

/// What the characters of a token stand for in a byte-level model.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// A byte each, as in the model's own tokens.
    Bytes,
    /// Themselves, as in the added token "smörgås".
    Text,
    /// The token is both added and the model's: "é" is also how the byte 0xE9 is spelled, with which "香" begins.
    /// It is bytes where those fit with their neighbours to make whole characters, and text elsewhere.
    Either,
}

/// The added tokens that look like spelled bytes, since the byte-level alphabet has all their accented letters.
#[derive(Default)]
pub(super) struct Accented {
    readings: HashMap<String, Reading>,
}

impl Accented {
    pub fn new(spec: &Spec, added: &Added) -> Result<Self> {
        let normalizers = spec::Normalizer::flatten(spec.normalizer.as_ref())?;
        let normalizer_spells = normalizers.iter().any(|step| matches!(step, spec::Normalizer::ByteLevel));
        let mut readings = HashMap::new();
        // A token that went through a ByteLevel normalizer really is spelled bytes.
        for token in added.tokens.iter().filter(|token| !(token.normalized && normalizer_spells)) {
            let text = added.token(token.id as u32).unwrap_or_default();
            if !text.is_ascii() && text.chars().all(|c| byte_level::byte_of(c).is_some()) {
                let may_be_bytes = spec.model.vocab().id(text).is_some() && spells_part_of_a_text(text);
                readings.insert(text.to_owned(), if may_be_bytes { Reading::Either } else { Reading::Text });
            }
        }
        Ok(Self { readings })
    }

    /// Whether this token is read as bytes or as text, depending on its neighbours.
    pub fn is_ambiguous(&self, token: &str) -> bool {
        self.reading(token) == Reading::Either
    }

    /// Appends the bytes that a token stands for. An ambiguous one is read as bytes.
    #[inline]
    pub fn push_bytes(&self, token: &str, bytes: &mut Vec<u8>) {
        let is_unspelled = self.reading(token) != Reading::Text && byte_level::unspell(token, bytes);
        if !is_unspelled {
            bytes.extend_from_slice(token.as_bytes());
        }
    }

    #[inline]
    fn reading(&self, token: &str) -> Reading {
        if self.readings.is_empty() {
            Reading::Bytes
        } else {
            self.readings.get(token).copied().unwrap_or(Reading::Bytes)
        }
    }
}

/// Whether the bytes that a token spells could stand somewhere in UTF-8. Those of "ü" and "<é>" could not.
fn spells_part_of_a_text(token: &str) -> bool {
    let continues_char = |byte: &u8| (0x80..0xC0).contains(byte);
    let bytes: Vec<u8> = token.chars().filter_map(byte_level::byte_of).skip_while(continues_char).collect();
    // An error without a length is a character that the next token may finish.
    str::from_utf8(&bytes).err().is_none_or(|error| error.error_len().is_none())
}

/// A token whose reading is [`Reading::Either`], and where its bytes are.
struct Ambiguous<'a> {
    text: &'a str,
    bytes: Range<usize>,
}

/// The text that the tokens spell together. Bytes that make no whole character give U+FFFD.
pub(super) fn unspell_all(tokens: &[Cow<str>], accented: &Accented) -> String {
    let mut bytes = Vec::new();
    let mut ambiguous = Vec::new();
    for token in tokens {
        let start = bytes.len();
        accented.push_bytes(token, &mut bytes);
        if accented.is_ambiguous(token) {
            ambiguous.push(Ambiguous { text: token, bytes: start..bytes.len() });
        }
    }
    if !ambiguous.is_empty() {
        bytes = with_misfits_as_text(&bytes, &ambiguous);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Puts the text of each ambiguous token in the place of its bytes, if any of those is no part of a whole character.
fn with_misfits_as_text(bytes: &[u8], ambiguous: &[Ambiguous]) -> Vec<u8> {
    let mut is_broken = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        is_broken.resize(is_broken.len() + chunk.valid().len(), false);
        is_broken.resize(is_broken.len() + chunk.invalid().len(), true);
    }
    let mut mended = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for token in ambiguous.iter().filter(|token| is_broken[token.bytes.clone()].contains(&true)) {
        mended.extend_from_slice(&bytes[done..token.bytes.start]);
        mended.extend_from_slice(token.text.as_bytes());
        done = token.bytes.end;
    }
    mended.extend_from_slice(&bytes[done..]);
    mended
}
