//! The four Unicode normal forms (UAX #15), with an origin for every character.

use std::ops::Range;

use unicode_normalization_alignments::char::{
    canonical_combining_class, compose, decompose_canonical, decompose_compatible,
};

use crate::text::edit::Editor;
use crate::text::span::{Span, share_out_of_order};
use crate::text::unicode::Traits;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    C,
    D,
    Kc,
    Kd,
}

/// A character on its way through decomposition, reordering and composition.
#[derive(Clone, Copy)]
struct Part {
    c: char,
    class: u8,
    from: Span,
    /// How many input characters it uses up when they are dealt out in order, which is how `tokenizers` aligns.
    weight: u32,
}

impl Form {
    /// What the characters have that it may change.
    pub fn changing(self) -> Traits {
        match self {
            Self::C => Traits::CHANGES_IN_NFC,
            Self::D => Traits::CHANGES_IN_NFD,
            Self::Kc => Traits::CHANGES_IN_NFKC,
            Self::Kd => Traits::CHANGES_IN_NFKD,
        }
    }

    /// The first character from `at` on that this form may change or move.
    fn next_doubt(self, text: &str, mut at: usize) -> Option<usize> {
        let mut after_nonstarter = false;
        while at < text.len() {
            if text.as_bytes()[at].is_ascii() {
                let blocks =
                    text.as_bytes()[at..].as_chunks::<32>().0.iter().take_while(|block| block.is_ascii()).count();
                at += blocks * 32;
                at += text.as_bytes()[at..].iter().take_while(|byte| byte.is_ascii()).count();
                after_nonstarter = false;
            }
            let c = text[at..].chars().next()?;
            let traits = Traits::of(c);
            if traits.has(self.changing()) || (after_nonstarter && traits.has(Traits::NONSTARTER)) {
                return Some(at);
            }
            after_nonstarter = traits.has(Traits::NONSTARTER);
            at += c.len_utf8();
        }
        None
    }

    /// Whether `text` is certainly in this form already.
    pub fn leaves_alone(self, text: &str) -> bool {
        self.next_doubt(text, 0).is_none()
    }

    pub(super) fn apply(self, editor: &mut Editor) {
        let (text, mut done, mut parts) = (editor.input.text, 0, Vec::new());
        // Nothing acts across the position before such a character.
        let is_fixed = |c: char| !Traits::of(c).has(self.changing() | Traits::NONSTARTER);
        while let Some(doubt) = self.next_doubt(text, done) {
            let start = done + text[done..doubt].rfind(is_fixed).unwrap_or(0);
            done = text[doubt..].find(is_fixed).map_or(text.len(), |len| doubt + len);
            self.normalize(text, start..done, &mut parts);
            if !parts.iter().map(|part| part.c).eq(text[start..done].chars()) {
                write(editor, start..done, &mut parts);
            }
        }
    }

    fn normalize(self, text: &str, range: Range<usize>, parts: &mut Vec<Part>) {
        parts.clear();
        for (offset, c) in text[range.clone()].char_indices() {
            let (at, first) = (range.start + offset, parts.len());
            let from = (at..at + c.len_utf8()).into();
            let push = |c| parts.push(Part { c, class: canonical_combining_class(c), from, weight: 0 });
            match self {
                Self::C | Self::D => decompose_canonical(c, push),
                Self::Kc | Self::Kd => decompose_compatible(c, push),
            }
            parts[first].weight = 1;
        }
        for marks in parts.split_mut(|part| part.class == 0) {
            marks.sort_by_key(|part| part.class);
        }
        if matches!(self, Self::C | Self::Kc) {
            compose_all(parts);
        }
    }
}

fn compose_all(parts: &mut Vec<Part>) {
    let (mut starter, mut kept) = (None, 0);
    for index in 0..parts.len() {
        let part = parts[index];
        let open = starter.filter(|&starter: &usize| starter + 1 == kept || parts[kept - 1].class < part.class);
        if let Some((base, c)) = open.and_then(|base| Some((base, compose(parts[base].c, part.c)?))) {
            let Part { from, weight, .. } = parts[base];
            parts[base] = Part { c, class: 0, from: from.union(part.from), weight: weight + part.weight };
        } else {
            starter = if part.class == 0 { Some(kept) } else { starter };
            parts[kept] = part;
            kept += 1;
        }
    }
    parts.truncate(kept);
}

fn write(editor: &mut Editor, old: Range<usize>, parts: &mut [Part]) {
    let input = editor.input;
    share_out_of_order(parts, |part| &mut part.from);
    let mut dealt = old.start;
    editor.take(old);
    for part in parts {
        let stand_in = if part.weight == 0 { input.char_before(dealt) } else { input.char_at(dealt) };
        (0..part.weight).for_each(|_| dealt = input.char_at(dealt).end);
        editor.write_char(part.c, part.from.range(), stand_in);
    }
}
