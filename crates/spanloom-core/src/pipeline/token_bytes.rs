//! The bytes that each token stands for in mid-text: " the" for "Ġthe" and "▁the", and the byte 0x0A for `<0x0A>`.
//!
//! They are what the decoder's steps make of a token that is neither the first nor the last. What a decoder does to the
//! ends of a whole text, such as stripping the first space, does not count.

use std::borrow::Cow;
use std::slice;

use super::decode::{Decoder, Tokens, clean_spoken, fallback_byte};
use crate::Result;
use crate::spec::Decoder as Kind;

/// A token that stands before and after the others, so that none of those is first or last.
const NEIGHBOUR: &str = "x";

impl Decoder {
    /// Shows `visit` the bytes of each of these tokens, in order.
    pub fn visit_token_bytes<'a>(
        &self,
        tokens: impl Iterator<Item = &'a str>,
        mut visit: impl FnMut(&[u8]),
    ) -> Result<()> {
        let Some(steps) = &self.steps else {
            tokens.for_each(|token| visit([" ", token].concat().as_bytes()));
            return Ok(());
        };
        let mut texts: Tokens = [NEIGHBOUR].into_iter().chain(tokens).chain([NEIGHBOUR]).map(Cow::from).collect();
        // This has the byte of each token such as `<0x0A>`. No later step changes it.
        let mut fallback_bytes = vec![None; texts.len()];
        let mut is_fused = false;
        let mut is_spelled = false;
        for step in steps {
            match &step.spec {
                Kind::ByteLevel(_) => {
                    is_spelled = true;
                    break;
                }
                Kind::ByteFallback => fallback_bytes = texts.iter().map(|text| fallback_byte(text)).collect(),
                Kind::Ctc { pad_token, word_delimiter_token, cleanup } => {
                    texts.iter_mut().for_each(|text| clean_spoken(text, pad_token, word_delimiter_token, *cleanup));
                }
                Kind::Fuse => is_fused = true,
                Kind::Strip { .. } | Kind::Denormalize(_) | Kind::WordPiece { .. } if is_fused => {}
                _ => self.apply(slice::from_ref(step), &mut texts)?,
            }
        }

        let mut unspelled = Vec::new();
        for index in 1..texts.len() - 1 {
            if let Some(byte) = fallback_bytes[index] {
                visit(&[byte]);
            } else if is_spelled {
                unspelled.clear();
                self.accented.push_bytes(&texts[index], &mut unspelled);
                visit(&unspelled);
            } else {
                visit(texts[index].as_bytes());
            }
        }
        Ok(())
    }
}
