//! Decoding by copying each token's bytes from a table, in place of rewriting token strings step by step.
//!
//! That is right for a decoder whose steps first act on each token alone, and then join all tokens. Only the tokens that
//! open the text, and any steps after the joining, still take the plain way. So does a text with a broken character,
//! since decoders differ in how they mend one.

use std::ops::Range;

use crate::Result;
use crate::pipeline::decode::{Decoder, Step};
use crate::runtime::cancel;
use crate::spec::{Decoder as Kind, SPACE_MARKER};

/// How many ids are decoded between two chances to cancel.
const IDS_PER_TICK: usize = 4096;

/// What decoding needs to know of a tokenizer's tokens.
pub(crate) trait Vocabulary {
    fn token(&self, id: u32) -> Option<&str>;
    fn is_special(&self, token: &str) -> bool;
}

/// One token's entry. It is copied whole, and the text then grows by the token's true length only.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Entry([u8; Entry::SIZE]);

impl Entry {
    const SIZE: usize = 16;
    /// The last byte is the length of an ordinary token that fits the bytes before it, or else one of these two.
    const TAG: usize = Self::SIZE - 1;
    const UNKNOWN: u8 = 0xFF;
    /// The first four bytes are an index into [`ByteTable::others`].
    const OTHER: u8 = 0xFE;

    fn new(content: &[u8], tag: u8) -> Self {
        let mut entry = Self::default();
        entry.0[..content.len()].copy_from_slice(content);
        entry.0[Self::TAG] = tag;
        entry
    }
}

/// A token that is long, special or ambiguous.
struct Other {
    /// Where its bytes are in [`ByteTable::other_bytes`].
    bytes: Range<usize>,
    is_special: bool,
    /// Whether its text depends on its neighbours.
    is_ambiguous: bool,
}

/// How a decoder's steps divide into those that the table stands for, and the rest.
struct Shape {
    /// How many steps the table stands for. The later ones get the whole text as one token.
    tabled_steps: usize,
    /// Whether one of the tabled steps treats the first token differently.
    opening_differs: bool,
}

impl Shape {
    fn of(steps: &[Step]) -> Option<Self> {
        let mut opening_differs = false;
        let mut has_bytes = false;
        for (index, step) in steps.iter().enumerate() {
            let joined = Some(Self { tabled_steps: index + 1, opening_differs });
            match step.spec {
                Kind::Fuse => return joined,
                // The table knows which tokens are ambiguous only as the vocabulary spells them.
                Kind::ByteLevel(_) if index == 0 => return joined,
                // Any other step would see a run of bytes as one token.
                _ if has_bytes => return None,
                Kind::ByteFallback => has_bytes = true,
                Kind::Replace { .. } | Kind::Strip { .. } => {}
                // Earlier steps could empty a token, and so move the opening further than `opening_len` looks.
                Kind::SentencePiece { .. } if index > 0 => return None,
                Kind::Metaspace(_) | Kind::SentencePiece { .. } | Kind::WordPiece { .. } => opening_differs = true,
                _ => return None,
            }
        }
        Some(Self { tabled_steps: steps.len(), opening_differs })
    }
}

/// The bytes that each id stands for in mid-text.
pub(crate) struct ByteTable {
    entries: Vec<Entry>,
    others: Vec<Other>,
    other_bytes: Vec<u8>,
    /// It is `None` if the table cannot stand for the decoder.
    shape: Option<Shape>,
}

impl ByteTable {
    /// The table of all ids below `id_bound`.
    pub fn new(decoder: &Decoder, vocabulary: &impl Vocabulary, id_bound: usize) -> Result<Self> {
        let known: Vec<_> = (0..id_bound as u32).filter_map(|id| Some((id, vocabulary.token(id)?))).collect();
        let mut table = Self {
            entries: vec![Entry::new(&[], Entry::UNKNOWN); id_bound],
            others: Vec::new(),
            other_bytes: Vec::new(),
            shape: decoder.steps.as_deref().and_then(Shape::of),
        };
        let mut visited = known.iter();
        decoder.visit_token_bytes(known.iter().map(|&(_, token)| token), |bytes| {
            let &(id, token) = visited.next().expect("one visit for each token");
            table.set(id, bytes, vocabulary.is_special(token), decoder.is_ambiguous(token));
        })?;
        // The steps after the joining count for a token's bytes too, and must not act a second time.
        let acts_in_mid_text = |step: &Step| !matches!(step.spec, Kind::Strip { .. } | Kind::Denormalize(_));
        let steps = decoder.steps.as_deref().unwrap_or_default();
        table.shape.take_if(|shape| steps[shape.tabled_steps..].iter().any(acts_in_mid_text));
        Ok(table)
    }

    fn set(&mut self, id: u32, bytes: &[u8], is_special: bool, is_ambiguous: bool) {
        if bytes.len() <= Entry::TAG && !is_special && !is_ambiguous {
            self.entries[id as usize] = Entry::new(bytes, bytes.len() as u8);
            return;
        }
        self.entries[id as usize] = Entry::new(&(self.others.len() as u32).to_le_bytes(), Entry::OTHER);
        let start = self.other_bytes.len();
        self.other_bytes.extend_from_slice(bytes);
        self.others.push(Other { bytes: start..self.other_bytes.len(), is_special, is_ambiguous });
    }

    /// What an entry points to that holds no bytes itself. It is `None` for an unknown id.
    fn other(&self, entry: &Entry) -> Option<&Other> {
        let index = u32::from_le_bytes(*entry.0.first_chunk()?);
        (entry.0[Entry::TAG] == Entry::OTHER).then(|| &self.others[index as usize])
    }

    pub fn bytes(&self, id: u32) -> Option<&[u8]> {
        let entry = self.entries.get(id as usize)?;
        match usize::from(entry.0[Entry::TAG]) {
            len @ ..=Entry::TAG => Some(&entry.0[..len]),
            _ => Some(&self.other_bytes[self.other(entry)?.bytes.clone()]),
        }
    }

    /// What the decoder makes of these ids, or `None` if only the plain way can tell.
    pub fn decode(
        &self,
        decoder: &Decoder,
        vocabulary: &impl Vocabulary,
        ids: &[u32],
        skips_special: bool,
    ) -> Option<String> {
        let shape = self.shape.as_ref()?;
        let (tabled_steps, later_steps) = decoder.steps.as_ref()?.split_at(shape.tabled_steps);

        let mut rest = ids;
        let mut text = Vec::new();
        if shape.opening_differs {
            let is_skipped = |token: &str| skips_special && vocabulary.is_special(token);
            let (opening, after) = ids.split_at(opening_len(vocabulary, ids, is_skipped));
            let tokens: Vec<_> = opening.iter().map(|&id| vocabulary.token(id)).collect::<Option<_>>()?;
            let tokens = tokens.into_iter().filter(|token| !is_skipped(token)).map(Into::into).collect();
            let opening = decoder.decode_by(tabled_steps, tokens).ok()?;
            if opening.contains(char::REPLACEMENT_CHARACTER) {
                return None;
            }
            text = opening.into_bytes();
            rest = after;
        }
        for ids in rest.chunks(IDS_PER_TICK) {
            cancel::tick(ids.len());
            self.append(ids, skips_special, &mut text)?;
        }

        let text = String::from_utf8(text).ok()?;
        if later_steps.is_empty() { Some(text) } else { decoder.decode_by(later_steps, vec![text.into()]).ok() }
    }

    /// Appends the bytes of these ids. It gives up at one that is unknown or ambiguous.
    #[inline]
    fn append(&self, ids: &[u32], skips_special: bool, text: &mut Vec<u8>) -> Option<()> {
        // There is always room for a whole entry for each id that is left.
        let mut len = text.len();
        text.resize(len + ids.len() * Entry::SIZE, 0);
        for &id in ids {
            let entry = self.entries.get(id as usize)?;
            let tag = usize::from(entry.0[Entry::TAG]);
            if tag <= Entry::TAG {
                text[len..len + Entry::SIZE].copy_from_slice(&entry.0);
                len += tag;
                continue;
            }
            let other = self.other(entry).filter(|other| !other.is_ambiguous)?;
            if !(skips_special && other.is_special) {
                let bytes = &self.other_bytes[other.bytes.clone()];
                text.resize(text.len() + bytes.len(), 0);
                text[len..len + bytes.len()].copy_from_slice(bytes);
                len += bytes.len();
            }
        }
        text.truncate(len);
        Some(())
    }
}

/// How many ids it takes to get past every token that a step could treat as the first.
fn opening_len(vocabulary: &impl Vocabulary, ids: &[u32], is_skipped: impl Fn(&str) -> bool) -> usize {
    let may_give_no_text = |token: &str| token.chars().all(|c| c == SPACE_MARKER) || is_skipped(token);
    let silent = ids.iter().take_while(|&&id| vocabulary.token(id).is_some_and(may_give_no_text)).count();
    ids.len().min(silent + 1)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use serde_json::{Value, json};

    use crate::Engine;
    use crate::spec::Spec;

    const TOKENS: [&str; 17] = [
        "a",
        "▁",
        "▁b",
        "▁▁",
        "c▁d",
        "##e",
        ".",
        "n't",
        "Ġf",
        "Ã",
        "©",
        "<0x20>",
        "<0xC3>",
        "<0xA9>",
        "<s>",
        "é",
        "▁a▁token▁that▁is▁too▁long▁for▁an▁entry",
    ];

    fn engine(steps: &[Value]) -> Engine {
        let added = |content: &str, special: bool| {
            json!({"id": 0, "content": content, "special": special,
                   "single_word": false, "lstrip": false, "rstrip": false, "normalized": false})
        };
        let vocab: serde_json::Map<_, _> =
            TOKENS.iter().zip(0..).map(|(&token, id)| (token.into(), json!(id))).collect();
        let file = json!({
            "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "a"},
            "added_tokens": [added("<s>", true), added("é", false), added("smörgås", false)],
            "decoder": {"type": "Sequence", "decoders": steps},
        });
        Engine::new(Spec::from_json(&file.to_string()).unwrap()).unwrap()
    }

    fn steps() -> Vec<Value> {
        vec![
            json!({"type": "Replace", "pattern": {"String": "▁"}, "content": " "}),
            json!({"type": "ByteFallback"}),
            json!({"type": "Fuse"}),
            json!({"type": "Strip", "content": " ", "start": 1, "stop": 1}),
            json!({"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true}),
            json!({"type": "Metaspace", "replacement": "▁"}),
            json!({"type": "SentencePiece", "squeezes_spaces": true}),
            json!({"type": "SentencePiece", "squeezes_spaces": false}),
            json!({"type": "WordPiece", "prefix": "##", "cleanup": true}),
            json!({"type": "BPEDecoder", "suffix": "d"}),
        ]
    }

    #[test]
    fn the_table_serves_the_usual_decoders() {
        let steps = steps();
        let llama = engine(&steps[..4]);
        assert_eq!(llama.decode_quickly(&[14, 2, 12, 13], true).as_deref(), Some("bé"));
        assert_eq!(llama.decode_quickly(&[2, 12], true), None);
        assert_eq!(llama.token_bytes(2).unwrap(), Some(&b" b"[..]));
        assert_eq!(llama.token_bytes(12).unwrap(), Some(&b"\xC3"[..]));
        assert_eq!(llama.token_bytes(99).unwrap(), None);
        assert_eq!(engine(&steps[4..5]).decode_quickly(&[8, 9, 10], false).as_deref(), Some(" fé"));
        assert_eq!(engine(&steps[6..7]).decode_quickly(&[1, 1, 2, 2], false).as_deref(), Some("b b"));
        assert_eq!(engine(&steps[8..9]).decode_quickly(&[0, 5, 0, 6], false).as_deref(), Some("ae a."));
    }

    proptest! {
        #![proptest_config(crate::seeded!(1500))]

        #[test]
        fn the_table_gives_what_the_steps_give(
            steps in vec(select(steps()), 0..5),
            rows in vec(vec(0..=TOKENS.len() as u32, 0..6), 8),
            skips_special: bool,
        ) {
            let engine = engine(&steps);
            for ids in &rows {
                if let Some(quick) = engine.decode_quickly(ids, skips_special) {
                    let tokens = ids.iter().map(|&id| engine.id_to_token(id).unwrap());
                    let kept = tokens.filter(|token| !(skips_special && engine.is_special(token)));
                    prop_assert_eq!(quick, engine.decode(kept.map(Into::into).collect()).unwrap(), "{:?}", ids);
                }
            }
        }
    }
}
