//! Post-processors, worked out once into the layout of a row.

use super::added::MAX_TOKEN_LEN;
use crate::spec::{Nested, PostProcessor, SequenceName, TemplatePiece};
use crate::{Result, bad_tokenizer};

/// One part of a framed row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Slot {
    /// A framing token.
    Token {
        /// Its id.
        id: u32,
        /// Its spelling in the post-processor.
        token: String,
        /// Its type id.
        type_id: u32,
    },
    /// The tokens of a text.
    Sequence {
        /// 0 for the first text, 1 for its pair.
        index: usize,
        /// The type id of its tokens.
        type_id: u32,
    },
}

/// Processors in a sequence can each repeat their input.
const MAX_SLOTS: usize = 4096;

pub(crate) struct Frames {
    /// By whether there is a pair, and then by whether framing tokens are added.
    layouts: [[Result<Vec<Slot>>; 2]; 2],
    /// The `add_prefix_space` of each processor that trims the offsets of `tokenizers`.
    pub trims: Vec<bool>,
}

impl Frames {
    pub fn new(spec: Option<&PostProcessor>) -> Result<Self> {
        let steps = PostProcessor::flatten(spec)?;
        let layouts = [1, 2].map(|texts| [false, true].map(|framed| layout(&steps, texts, framed)));
        layouts[0][1].as_ref().map_err(Clone::clone)?;
        let trims = steps.iter().filter_map(|step| match **step {
            PostProcessor::ByteLevel(options) => options.trim_offsets.then_some(options.add_prefix_space),
            PostProcessor::RobertaProcessing { trim_offsets, add_prefix_space, .. } => {
                trim_offsets.then_some(add_prefix_space)
            }
            _ => None,
        });
        Ok(Self { layouts, trims: trims.collect() })
    }

    pub fn get(&self, pair: bool, framed: bool) -> Result<&[Slot]> {
        self.layouts[usize::from(pair)][usize::from(framed)]
            .as_deref()
            .map_err(|error| error.clone().at("post_processor"))
    }
}

fn set_type(slots: &mut [Slot], new: u32) {
    for Slot::Token { type_id, .. } | Slot::Sequence { type_id, .. } in slots {
        *type_id = new;
    }
}

fn check_size(parts: &[Vec<Slot>]) -> Result<()> {
    if parts.iter().map(Vec::len).sum::<usize>() > MAX_SLOTS {
        return Err(bad_tokenizer!("a row may have at most {MAX_SLOTS} framing tokens"));
    }
    Ok(())
}

/// Each processor maps a list of parts to another, and the last list is joined.
fn layout(steps: &[&PostProcessor], texts: usize, framed: bool) -> Result<Vec<Slot>> {
    let mut parts: Vec<_> = (0..texts).map(|index| vec![Slot::Sequence { index, type_id: index as u32 }]).collect();
    let slot = |(token, id): &(String, u32), type_id| Slot::Token { id: *id, token: token.clone(), type_id };
    for step in steps {
        match step {
            PostProcessor::BertProcessing { sep, cls } if framed => {
                for (index, part) in parts.iter_mut().enumerate() {
                    part.splice(..0, (index == 0).then(|| slot(cls, 0)));
                    part.push(slot(sep, u32::from(index > 0)));
                }
            }
            PostProcessor::RobertaProcessing { sep, cls, .. } => {
                for (index, part) in parts.iter_mut().enumerate() {
                    set_type(part, 0);
                    if framed {
                        part.insert(0, slot(if index == 0 { cls } else { sep }, 0));
                        part.push(slot(sep, 0));
                    }
                }
            }
            PostProcessor::TemplateProcessing { single, pair, special_tokens } => {
                let template = [single, pair].into_iter().nth(parts.len().wrapping_sub(1));
                let template =
                    template.ok_or_else(|| bad_tokenizer!("TemplateProcessing cannot follow another template"))?;
                let mut filled = Vec::new();
                for piece in template.iter().take(MAX_SLOTS + 1) {
                    match piece {
                        &TemplatePiece::Sequence { id, type_id } => {
                            let missing =
                                || bad_tokenizer!("TemplateProcessing: the template `single` uses the sequence B");
                            let mut part = parts.get(usize::from(id == SequenceName::B)).ok_or_else(missing)?.clone();
                            set_type(&mut part, type_id);
                            filled.push(part);
                        }
                        &TemplatePiece::SpecialToken { ref id, type_id } if framed => {
                            let missing =
                                || bad_tokenizer!("TemplateProcessing: {id} is not in `special_tokens`; add it there");
                            let special = special_tokens.get(id).ok_or_else(missing)?;
                            if special.tokens.iter().chain([id]).any(|name| name.len() > MAX_TOKEN_LEN) {
                                return Err(bad_tokenizer!(
                                    "a framing token is over the limit of {MAX_TOKEN_LEN} bytes"
                                ));
                            }
                            let name = |at: usize| special.tokens.get(at).unwrap_or(id).clone();
                            let ids = special.ids.iter().enumerate().take(MAX_SLOTS + 1);
                            filled.push(ids.map(|(at, &id)| Slot::Token { id, token: name(at), type_id }).collect());
                        }
                        TemplatePiece::SpecialToken { .. } => {}
                    }
                    check_size(&filled)?;
                }
                parts = filled;
            }
            _ => {}
        }
        check_size(&parts)?;
    }
    let slots = parts.concat();
    if let Some(Slot::Token { id, token, .. }) =
        slots.iter().find(|slot| matches!(slot, Slot::Token { id, .. } if *id > i32::MAX as u32))
    {
        return Err(bad_tokenizer!("the token {token:?} has the id {id}, which does not fit 31 bits"));
    }
    Ok(slots)
}
