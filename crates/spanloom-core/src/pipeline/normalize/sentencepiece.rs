//! SentencePiece's own normalizer, which no steps of a tokenizer.json can stand in for.
//!
//! It goes through the text in *units*. A unit is the longest protected piece, which stays as it is, or else the longest
//! key of the character map, which is replaced, or else one character. Spaces are dealt with in the same pass:
//!
//! ```text
//! " ｶﾞ  b "  →  "▁ガ▁b"
//! ```

use std::ops::Range;

use super::CharsMap;
use crate::model::trie::Trie;
use crate::spec::{self, DummySpace, SPACE_MARKER};
use crate::text::edit::Editor;
use crate::{Edges, Result, bad_tokenizer};

/// The most bytes in a protected piece. Looking for one can cost this much for each byte of text.
const MAX_PROTECTED_LEN: usize = 4096;

pub(crate) struct SentencePiece {
    map: Option<CharsMap>,
    protected: Option<Trie>,
    /// Whether each byte is in a key or a protected piece that has further bytes.
    in_longer_unit: [bool; 256],
    pub dummy_space: DummySpace,
    pub squeezes_spaces: bool,
    /// What a space is written as.
    marker: String,
}

/// Some bytes of the input, and what they become.
struct Unit<'a> {
    input: Range<usize>,
    output: &'a str,
}

impl SentencePiece {
    pub fn new(spec: &spec::SentencePiece) -> Result<Self> {
        if spec.protected.iter().any(|piece| !(1..=MAX_PROTECTED_LEN).contains(&piece.len())) {
            return Err(bad_tokenizer!(
                "a user-defined piece is empty, or over the limit of {MAX_PROTECTED_LEN} bytes"
            ));
        }
        let map = spec.precompiled_charsmap.as_deref().map(CharsMap::new).transpose()?;
        let mut in_longer_unit = map.as_ref().map_or([false; 256], CharsMap::bytes_of_longer_keys);
        for byte in spec.protected.iter().filter(|piece| piece.len() > 1).flat_map(|piece| piece.bytes()) {
            in_longer_unit[usize::from(byte)] = true;
        }
        let protected = spec.protected.iter().map(|piece| piece.as_bytes()).zip(0..);
        Ok(Self {
            map,
            protected: (!spec.protected.is_empty()).then(|| Trie::new(protected)),
            in_longer_unit,
            dummy_space: spec.dummy_space,
            squeezes_spaces: spec.squeezes_spaces,
            marker: if spec.marks_spaces { SPACE_MARKER } else { ' ' }.into(),
        })
    }

    /// Whether this character is a unit by itself wherever it stands. The answer is always no beyond ASCII.
    pub fn is_always_a_unit(&self, c: char) -> bool {
        c.is_ascii() && !self.in_longer_unit[c as usize]
    }

    /// Whether the map may replace this character in a text that is all ASCII.
    pub fn may_map_in_ascii(&self, c: char) -> bool {
        self.map.as_ref().is_some_and(|map| map.starts_ascii_key(c))
    }

    /// Whether the map has a key that is in this text.
    pub fn may_map(&self, text: &str) -> bool {
        let Some(map) = &self.map else { return false };
        text.char_indices().any(|(at, _)| map.longest(&text[at..]).is_some())
    }

    /// The unit that starts at the byte `at`, which must not be the end of the text.
    #[inline]
    fn unit_at<'a>(&'a self, text: &'a str, at: usize) -> Unit<'a> {
        let rest = &text[at..];
        let kept = |len: usize| Unit { input: at..at + len, output: &rest[..len] };
        if let Some(protected) = &self.protected
            && let Some((len, _)) = protected.longest(protected.root(), rest.as_bytes())
        {
            return kept(len);
        }
        match self.map.as_ref().and_then(|map| map.longest(rest)) {
            Some((len, output)) => Unit { input: at..at + len, output },
            None => kept(rest.ceil_char_boundary(1)),
        }
    }

    /// Where the first unit starts that is more than one space, if there is such a unit.
    fn end_of_leading_spaces(&self, text: &str) -> Option<usize> {
        let mut at = 0;
        while at < text.len() {
            let unit = self.unit_at(text, at);
            if unit.output != " " {
                return Some(at);
            }
            at = unit.input.end;
        }
        None
    }

    /// Normalizes all of the editor's input. Text that does not reach the start is taken to follow a visible character.
    pub(super) fn apply(&self, editor: &mut Editor, edges: Edges) {
        let text = editor.input.text;
        let strips_start = self.squeezes_spaces && edges.start;
        let first_unit = if strips_start { self.end_of_leading_spaces(text) } else { Some(0) };
        let Some(mut at) = first_unit.filter(|_| !text.is_empty()) else {
            editor.delete(0..text.len());
            return;
        };
        if at > 0 {
            editor.delete(0..at);
        }

        // These are the latest units, for as long as each changes or is blank. The end of the text may yet trim them.
        let mut held = Vec::new();
        if self.dummy_space == DummySpace::Before && edges.start {
            held.push(Unit { input: at..at, output: " " });
        }
        let mut follows_space = strips_start;
        while at < text.len() {
            let mut unit = self.unit_at(text, at);
            at = unit.input.end;
            if follows_space {
                unit.output = unit.output.trim_start_matches(' ');
            }
            if !unit.output.is_empty() {
                follows_space = self.squeezes_spaces && unit.output.ends_with(' ');
            }
            if unit.output == &text[unit.input.clone()] && !unit.output.contains([' ', SPACE_MARKER]) {
                self.write_all(editor, &mut held);
            } else {
                held.push(unit);
            }
        }

        if self.squeezes_spaces && edges.end {
            self.trim_end(&mut held);
        }
        if self.dummy_space == DummySpace::After && edges.end {
            held.push(Unit { input: at..at, output: " " });
        }
        self.write_all(editor, &mut held);
    }

    /// Removes the spaces at the end of these units. A marker that was typed counts as a space too.
    fn trim_end(&self, units: &mut [Unit]) {
        for unit in units.iter_mut().rev() {
            unit.output = unit.output.trim_end_matches(|c| c == ' ' || self.marker.starts_with(c));
            if !unit.output.is_empty() {
                break;
            }
        }
    }

    /// Writes the units with their spaces as markers, and leaves the list empty.
    #[inline]
    fn write_all(&self, editor: &mut Editor, units: &mut Vec<Unit>) {
        for Unit { input, output } in units.drain(..) {
            match output {
                "" if input.is_empty() => {}
                " " if input.is_empty() => editor.insert(input.start, &self.marker),
                " " => editor.replace(input, &self.marker),
                _ => editor.replace(input, &output.replace(' ', &self.marker)),
            }
        }
    }
}
