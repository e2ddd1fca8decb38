//! Post-processors, worked out once into the layout of a row.
//!
//! A layout is a list of [`Slot`]s, such as `[CLS] A [SEP] B [SEP]`. It does not depend on the texts, so there are only
//! four: for one text or a pair, with framing tokens or without.

use std::collections::BTreeMap;

use super::added::MAX_TOKEN_LEN;
use super::hf_offsets;
use crate::spec::{Nested, PostProcessor, SequenceName, TemplatePiece, TemplateToken};
use crate::{Error, Result, bad_tokenizer};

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

/// The most slots in a layout. Processors in a sequence can each repeat their input, which would grow exponentially.
const MAX_SLOTS: usize = 4096;

/// Slots that a processor treats as one text. `tokenizers` passes a list of these from each processor to the next.
type Group = Vec<Slot>;

/// The layouts of one tokenizer.
pub(crate) struct Frames {
    single: Layouts,
    pair: Layouts,
    /// The `add_prefix_space` of each processor that trims the offsets of `tokenizers`.
    pub trims: Vec<bool>,
}

/// A layout that cannot be built keeps its error until it is asked for, since a file's other layouts may still work.
struct Layouts {
    framed: Result<Vec<Slot>>,
    bare: Result<Vec<Slot>>,
}

impl Frames {
    pub fn new(spec: Option<&PostProcessor>) -> Result<Self> {
        let steps = PostProcessor::flatten(spec)?;
        let layouts = |texts| Layouts { framed: layout(&steps, texts, true), bare: layout(&steps, texts, false) };
        let single = layouts(1);
        // A tokenizer that cannot frame even one text is refused at once.
        single.framed.as_ref().map_err(Error::clone)?;
        Ok(Self { single, pair: layouts(2), trims: hf_offsets::trims_of(&steps) })
    }

    /// The layout for one text or a pair, with or without framing tokens.
    pub fn get(&self, pair: bool, framed: bool) -> Result<&[Slot]> {
        let layouts = if pair { &self.pair } else { &self.single };
        let layout = if framed { &layouts.framed } else { &layouts.bare };
        layout.as_deref().map_err(|error| error.clone().at("post_processor"))
    }
}

/// Starts with a group for each text, lets each processor rewrite the groups, and joins those that are left.
fn layout(steps: &[&PostProcessor], texts: usize, framed: bool) -> Result<Vec<Slot>> {
    let mut groups: Vec<Group> =
        (0..texts).map(|index| vec![Slot::Sequence { index, type_id: index as u32 }]).collect();
    for step in steps {
        match step {
            PostProcessor::BertProcessing { sep, cls } if framed => frame_as_bert(&mut groups, cls, sep),
            PostProcessor::RobertaProcessing { sep, cls, .. } => {
                for group in &mut groups {
                    set_type(group, 0);
                }
                if framed {
                    frame_as_roberta(&mut groups, cls, sep);
                }
            }
            PostProcessor::TemplateProcessing { single, pair, special_tokens } => {
                let template = match groups.len() {
                    1 => single,
                    2 => pair,
                    _ => return Err(bad_tokenizer!("TemplateProcessing cannot follow another template")),
                };
                groups = fill_template(template, &groups, special_tokens, framed)?;
            }
            _ => {}
        }
        check_size(&groups)?;
    }
    let slots = groups.concat();
    check_ids(&slots)?;
    Ok(slots)
}

/// Gives `cls A sep B sep`.
fn frame_as_bert(groups: &mut [Group], cls: &(String, u32), sep: &(String, u32)) {
    let Some((first, others)) = groups.split_first_mut() else { return };
    first.insert(0, token_slot(cls, 0));
    first.push(token_slot(sep, 0));
    for group in others {
        group.push(token_slot(sep, 1));
    }
}

/// Gives `cls A sep sep B sep`.
fn frame_as_roberta(groups: &mut [Group], cls: &(String, u32), sep: &(String, u32)) {
    for (index, group) in groups.iter_mut().enumerate() {
        let opener = if index == 0 { cls } else { sep };
        group.insert(0, token_slot(opener, 0));
        group.push(token_slot(sep, 0));
    }
}

fn token_slot((token, id): &(String, u32), type_id: u32) -> Slot {
    Slot::Token { id: *id, token: token.clone(), type_id }
}

/// Gives a group for each piece of the template. Its type ids apply even if its framing tokens are left out.
fn fill_template(
    template: &[TemplatePiece],
    texts: &[Group],
    special_tokens: &BTreeMap<String, TemplateToken>,
    framed: bool,
) -> Result<Vec<Group>> {
    let mut filled = Vec::new();
    for piece in template.iter().take(MAX_SLOTS + 1) {
        match piece {
            TemplatePiece::Sequence { id, type_id } => {
                let text = match id {
                    SequenceName::A => texts.first(),
                    SequenceName::B => texts.get(1),
                };
                let Some(mut group) = text.cloned() else {
                    return Err(bad_tokenizer!("TemplateProcessing: the template `single` uses the sequence B"));
                };
                set_type(&mut group, *type_id);
                filled.push(group);
            }
            TemplatePiece::SpecialToken { id, type_id } if framed => {
                filled.push(special_token_slots(id, special_tokens, *type_id)?);
            }
            TemplatePiece::SpecialToken { .. } => {}
        }
        check_size(&filled)?;
    }
    Ok(filled)
}

/// The tokens that a template means by `name`. An id whose token is not listed is spelled as the name.
fn special_token_slots(name: &str, special_tokens: &BTreeMap<String, TemplateToken>, type_id: u32) -> Result<Group> {
    let Some(special) = special_tokens.get(name) else {
        return Err(bad_tokenizer!("TemplateProcessing: {name} is not in `special_tokens`; add it there"));
    };
    if name.len() > MAX_TOKEN_LEN || special.tokens.iter().any(|token| token.len() > MAX_TOKEN_LEN) {
        return Err(bad_tokenizer!("a framing token is over the limit of {MAX_TOKEN_LEN} bytes"));
    }
    let mut slots = Vec::new();
    // One slot too many is enough for `check_size` to refuse the layout.
    for (index, &id) in special.ids.iter().enumerate().take(MAX_SLOTS + 1) {
        let token = special.tokens.get(index).map_or(name, String::as_str);
        slots.push(Slot::Token { id, token: token.to_owned(), type_id });
    }
    Ok(slots)
}

fn set_type(slots: &mut [Slot], new: u32) {
    for Slot::Token { type_id, .. } | Slot::Sequence { type_id, .. } in slots {
        *type_id = new;
    }
}

fn check_size(groups: &[Group]) -> Result<()> {
    if groups.iter().map(Vec::len).sum::<usize>() > MAX_SLOTS {
        return Err(bad_tokenizer!("a row may have at most {MAX_SLOTS} framing tokens"));
    }
    Ok(())
}

/// A framing token need not be in the vocabulary, so nothing else has checked that its id fits an `i32`.
fn check_ids(slots: &[Slot]) -> Result<()> {
    for slot in slots {
        if let Slot::Token { id, token, .. } = slot
            && *id > i32::MAX as u32
        {
            return Err(bad_tokenizer!("the token {token:?} has the id {id}, which does not fit 31 bits"));
        }
    }
    Ok(())
}
