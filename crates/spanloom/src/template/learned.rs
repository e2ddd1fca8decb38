//! A learned vocabulary: phrases match anywhere in the raw report, and all other text goes to a fallback tokenizer.
//!
//! ```text
//! ids: the fallback's | pad, begin, end | 256 bytes | 3330 pieces of numbers | the phrases
//! ```
//!
//! A piece of a number is one to three digits, and says whether the number ends, goes on, or goes on after a point. So
//! slots need no separator. Bytes serve only where a byte-level fallback would not give a stretch back as it was.

use std::ops::Range;

use spanloom_core::spec::{Decoder, Model};

use super::atoms::{Atom, NUMBERS, PhraseTrie, Step, atoms};
use super::{Report, SLOT, Slot};
use crate::tally::Tally;
use crate::{Column, Options, Result, Span, Special, Tokenizer, bad_input};

/// The most atoms in a phrase.
pub(super) const MAX_ATOMS: usize = 256;
/// The strings of one, two and three digits, numbered in that order.
const DIGITS: u32 = 1110;
const FIRST_OF_LEN: [u32; 3] = [0, 10, 110];
const BYTES: u32 = 3;
const PIECES: u32 = BYTES + 256;
const PHRASES: u32 = PIECES + 3 * DIGITS;

pub(super) struct Learned {
    /// Each as its text between the slots.
    pub phrases: Vec<Vec<String>>,
    pub fallback: Tokenizer,
    /// The first id after the fallback's.
    pub base: u32,
    is_byte_level: bool,
    symbols: Tally,
    trie: PhraseTrie,
}

/// A stored vocabulary keeps only its fallback's `tokenizer.json`, so its ids must not depend on a chat template.
pub(super) fn plain_text() -> Options {
    Options::new().add_special_tokens(false).special(Special::Split).columns(&[Column::Spans])
}

/// A token for each byte, and no others.
pub(super) fn byte_tokenizer() -> Result<Tokenizer> {
    let vocab: serde_json::Map<_, _> =
        (0..=255).map(|byte| (spanloom_core::spell_byte(byte).into(), byte.into())).collect();
    let bytes = serde_json::json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false});
    serde_json::json!({"pre_tokenizer": bytes, "decoder": bytes, "model": {"type": "BPE", "vocab": vocab, "merges": []}}).to_string().parse()
}

/// The pieces of a number, each with its bytes.
pub(super) fn pieces(number: &str) -> impl Iterator<Item = (u32, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, digits) = (at, number[at..].bytes().take(3).take_while(u8::is_ascii_digit));
        let (len, value) =
            digits.fold((0usize, 0), |(len, value), digit| (len + 1, 10 * value + u32::from(digit - b'0')));
        let index = FIRST_OF_LEN[len.checked_sub(1)?] + value;
        let sequel = number.as_bytes().get(at + len).map_or(0, |&next| if next == b'.' { 2 } else { 1 });
        at += len + usize::from(sequel == 2);
        Some((sequel * DIGITS + index, start..at))
    })
}

/// A piece's text, and whether it ends its number.
fn piece_text(piece: u32) -> (String, bool) {
    let len = FIRST_OF_LEN.partition_point(|&first| first <= piece % DIGITS);
    let point = if piece >= 2 * DIGITS { "." } else { "" };
    (format!("{:0len$}{point}", piece % DIGITS - FIRST_OF_LEN[len - 1]), piece < DIGITS)
}

impl Learned {
    pub fn new(phrases: Vec<Vec<String>>, fallback: Tokenizer) -> Result<Self> {
        let (mut symbols, mut trie) = (Tally::default(), PhraseTrie::default());
        for (index, parts) in (0..).zip(&phrases) {
            let mut own = Vec::new();
            for (nth, part) in (1..).zip(parts) {
                let before_slot = part.strip_suffix(' ').filter(|_| nth < parts.len());
                own.extend(atoms(before_slot.unwrap_or(part)).map(|atom| symbols.add(atom.key, 1)));
                own.extend((nth < parts.len()).then(|| symbols.add(NUMBERS[usize::from(before_slot.is_some())], 1)));
            }
            if !(1..=MAX_ATOMS).contains(&own.len())
                || index as usize >= super::MAX_PHRASES
                || parts.iter().any(|part| part.contains(|c: char| c.is_ascii_digit()))
            {
                return Err(bad_input!(
                    "phrase {index} is empty, has over {MAX_ATOMS} words, or has a digit outside a slot; remove or repair it"
                ));
            }
            trie.insert(&own, index);
        }
        let spec = fallback.engine().spec();
        let is_byte_level = matches!(spec.decoder, Some(Decoder::ByteLevel(_)))
            || matches!(&*spec.model, Model::Bpe(model) if model.byte_fallback);
        let base = fallback.vocab().map(|(_, id)| id + 1).max().unwrap_or(0);
        Ok(Self { phrases, fallback, base, is_byte_level, symbols, trie })
    }

    pub fn vocab_size(&self) -> usize {
        (self.base + PHRASES) as usize + self.phrases.len()
    }

    pub fn phrase(&self, id: u32) -> Option<&[String]> {
        self.phrases.get(id.checked_sub(self.base + PHRASES)? as usize).map(Vec::as_slice)
    }

    pub fn label(&self, id: u32) -> Option<String> {
        match id.checked_sub(self.base) {
            None => self.fallback.id_to_token(id).map(String::from),
            Some(own @ ..BYTES) => Some(["[PAD]", "[BOS]", "[EOS]"][own as usize].into()),
            Some(own @ ..PIECES) => Some(format!("<0x{:02X}>", own - BYTES)),
            Some(own @ ..PHRASES) => Some(format!("<{}>", piece_text(own - PIECES).0)),
            Some(_) => Some(format!("[{}]", self.phrase(id)?.join(SLOT))),
        }
    }

    /// Spans are in bytes.
    pub fn encode(&self, report: &str, max_tokens: usize) -> Result<Report> {
        let (all, options): (Vec<Atom>, _) =
            (atoms(report).collect(), plain_text().threads(std::num::NonZeroUsize::new(1)));
        let costs =
            self.fallback.count(&all.iter().map(|atom| &report[atom.bytes.clone()]).collect::<Vec<_>>(), &options)?;
        let step = |(atom, cost): (&Atom, u32)| Step {
            symbol: self.symbols.id(atom.key).unwrap_or(u32::MAX),
            costs: [cost, pieces(atom.number).count() as u32],
        };
        let (mut encoded, mut done) = (Report::default(), 0);
        for (phrase, own) in self.trie.cover(&all.iter().zip(costs).map(step).collect::<Vec<_>>()) {
            let bytes = all[own.start].bytes.start..all[own.end - 1].bytes.end;
            self.encode_other(report, std::mem::replace(&mut done, bytes.end)..bytes.start, max_tokens, &mut encoded)?;
            let (span, token, slots) = (trimmed(report, bytes), encoded.ids.len(), encoded.slots.len());
            encoded.push(self.base + PHRASES + phrase, span);
            for atom in all[own].iter().filter(|atom| !atom.number.is_empty()) {
                let start = atom.bytes.end - atom.number.len();
                pieces(atom.number).for_each(|(piece, part)| {
                    encoded.push(self.base + PIECES + piece, (start + part.start..start + part.end).into())
                });
                encoded.slots.push(Slot { value: atom.number.into(), span: (start..atom.bytes.end).into(), token });
            }
            encoded.close_phrase(span, token, slots, max_tokens);
        }
        self.encode_other(report, done..report.len(), max_tokens, &mut encoded)?;
        Ok(encoded)
    }

    fn encode_other(&self, report: &str, bytes: Range<usize>, max_tokens: usize, encoded: &mut Report) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let (text, start, first) = (&report[bytes.clone()], bytes.start as u32, encoded.ids.len());
        encoded.unmatched.extend((!text.trim().is_empty()).then(|| trimmed(report, bytes.clone())));
        let tokens = self.fallback.encode(text, &plain_text())?;
        if self.is_byte_level && self.fallback.decode(tokens.ids(), false)? != text {
            let char_of = |at: usize| Span::from(report.floor_char_boundary(at)..report.ceil_char_boundary(at + 1));
            bytes
                .clone()
                .for_each(|at| encoded.push(self.base + BYTES + u32::from(report.as_bytes()[at]), char_of(at)));
        } else {
            tokens
                .ids()
                .iter()
                .zip(tokens.spans()?)
                .for_each(|(&id, span)| encoded.push(id, Span::new(start + span.start, start + span.end)));
        }
        // A cut never parts the tokens of one character.
        let mut kept = if encoded.truncated.is_empty() { max_tokens } else { first };
        while kept > first && encoded.spans.get(kept).is_some_and(|span| span.start < encoded.spans[kept - 1].end) {
            kept -= 1;
        }
        if let Some(cut) = encoded.spans.get(kept) {
            encoded.close_phrase(
                Span::new(cut.start, trimmed(report, bytes).end.max(cut.end)),
                kept,
                encoded.slots.len(),
                0,
            );
        }
        Ok(())
    }

    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        let (mut bytes, mut parts) = (Vec::new(), [].iter());
        for group in ids.chunk_by(|&a, &b| a < self.base && b < self.base) {
            match group[0].checked_sub(self.base) {
                Some(own @ PIECES..PHRASES) => {
                    let (text, is_last) = piece_text(own - PIECES);
                    bytes.extend(
                        text.bytes().chain(is_last.then(|| parts.next()).flatten().map_or("", String::as_str).bytes()),
                    );
                }
                _ if parts.len() > 0 => {
                    return Err(bad_input!(
                        "the id {} stands where a phrase still needs a number; keep phrases whole",
                        group[0]
                    ));
                }
                None if self.is_byte_level || bytes.is_empty() => {
                    bytes.extend(self.fallback.decode(group, false)?.bytes())
                }
                None => bytes.extend([" ", &self.fallback.decode(group, false)?].concat().bytes()),
                Some(..BYTES) => {}
                Some(own @ ..PIECES) => bytes.push((own - BYTES) as u8),
                Some(_) => {
                    parts = self.phrase(group[0]).unwrap_or_default().iter();
                    bytes.extend(parts.next().map_or("", String::as_str).bytes());
                }
            }
        }
        bytes.extend(parts.flat_map(|part| [SLOT, part]).flat_map(str::bytes));
        Ok(String::from_utf8_lossy(&bytes).into())
    }
}

/// Without the whitespace at its ends, unless that is all of it.
fn trimmed(text: &str, bytes: Range<usize>) -> Span {
    let (own, solid) = (&text[bytes.clone()], text[bytes.clone()].trim());
    let start = bytes.end - own.trim_start().len();
    if solid.is_empty() { bytes } else { start..start + solid.len() }.into()
}
