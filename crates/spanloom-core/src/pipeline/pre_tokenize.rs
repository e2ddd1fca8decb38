//! Pre-tokenizers, as a flat list of stages that each edit a piece of text or cut it into smaller pieces.
//!
//! The pieces that come out of the last stage are the *words*, which the model encodes one at a time. One pre-tokenizer
//! of a file may be several stages. Metaspace is two:
//!
//! ```text
//! "a b"  --Mark-->  "▁a▁b"  --Cut-->  "▁a", "▁b"
//! ```

use std::ops::Range;

use super::cut::Sink;
pub(crate) use super::cut::{Cutter, Matcher};
use super::normalize::spell_bytes;
use crate::spec::{self, Behavior, Nested, PrependScheme};
use crate::text::edit::{Aligned, Edited, Editor, Source};
use crate::{Result, bad_tokenizer};

pub(crate) enum Stage {
    /// Spaces become this marker, and the scheme may put one in front.
    Mark(char, PrependScheme),
    /// Each byte becomes its character in the byte-level alphabet.
    SpellBytes,
    Cut(Cutter),
}

impl Stage {
    pub fn as_cutter(&self) -> Option<&Cutter> {
        if let Self::Cut(cutter) = self { Some(cutter) } else { None }
    }
}

/// Compiles a file's pre-tokenizer.
pub(crate) fn stages(spec: Option<&spec::PreTokenizer>) -> Result<Vec<Stage>> {
    use spec::PreTokenizer as Spec;
    let cut_at = |of, behavior| Stage::Cut(Cutter::Matches { of, behavior, invert: false });
    let mut stages = Vec::new();
    for step in Spec::flatten(spec)? {
        match *step {
            Spec::BertPreTokenizer => stages.push(Stage::Cut(Cutter::Bert)),
            Spec::ByteLevel(options) => {
                if options.add_prefix_space {
                    stages.push(Stage::Mark(' ', PrependScheme::Always));
                }
                if options.use_regex {
                    let pattern = spec::Pattern::Regex(spec::GPT2_PATTERN.into());
                    stages.push(Stage::Cut(Cutter::for_split(&pattern, Behavior::Isolated, false)?));
                }
                stages.push(Stage::SpellBytes);
            }
            Spec::CharDelimiterSplit { delimiter } => stages.push(cut_at(Matcher::Char(delimiter), Behavior::Removed)),
            Spec::Digits { individual_digits: true } => stages.push(cut_at(Matcher::Numeric, Behavior::Isolated)),
            Spec::Digits { individual_digits: false } => stages.push(cut_at(Matcher::Numeric, Behavior::Contiguous)),
            Spec::FixedLength { length: 0 } => return Err(bad_tokenizer!("FixedLength: `length` must be at least 1")),
            Spec::FixedLength { length } => stages.push(Stage::Cut(Cutter::Length(length))),
            Spec::Metaspace(options) => {
                stages.push(Stage::Mark(options.replacement, options.prepend_scheme));
                if options.split {
                    stages.push(cut_at(Matcher::Char(options.replacement), Behavior::MergedWithNext));
                }
            }
            Spec::Punctuation { behavior } => stages.push(cut_at(Matcher::Punctuation, behavior)),
            Spec::Split { ref pattern, behavior, invert } => {
                let cutter = Cutter::for_split(pattern, behavior, invert).map_err(|error| error.at("Split"))?;
                stages.push(Stage::Cut(cutter));
            }
            Spec::UnicodeScripts => stages.push(Stage::Cut(Cutter::Scripts)),
            Spec::Whitespace => stages.push(Stage::Cut(Cutter::Words)),
            Spec::WhitespaceSplit => stages.push(cut_at(Matcher::Whitespace, Behavior::Removed)),
            // Flattening has put its steps in its place.
            Spec::Sequence { .. } => {}
        }
    }
    Ok(stages)
}

/// Passes `piece` of `input` through the stages, and hands each word that is not empty to `word`.
///
/// It goes depth first: a piece passes through all later stages before the next is cut off. So no list of pieces is
/// ever built, and one buffer for each stage is enough. The caller must give that many.
pub(crate) fn run(
    stages: &[Stage],
    buffers: &mut [Edited],
    source: Source,
    input: Aligned,
    piece: Range<usize>,
    word: &mut dyn FnMut(Aligned, Range<usize>) -> Result<()>,
) -> Result<()> {
    if piece.is_empty() {
        return Ok(());
    }
    let Some((stage, later_stages)) = stages.split_first() else { return word(input, piece) };

    if let Stage::Cut(cutter) = stage {
        let start = piece.start;
        let pass_on: &mut Sink =
            &mut |part| run(later_stages, buffers, source, input, start + part.start..start + part.end, word);
        return cutter.cut(&input.text[piece], pass_on);
    }

    let (buffer, later_buffers) = buffers.split_first_mut().expect("a buffer for each stage");
    let mut editor = Editor::new(source, input, piece.clone(), buffer);
    if let &Stage::Mark(marker, scheme) = stage {
        mark_spaces(&mut editor, piece.clone(), marker, scheme);
    } else {
        spell_bytes(&mut editor, piece.clone());
    }
    if editor.finish()? {
        let edited = buffer.aligned();
        run(later_stages, later_buffers, source, edited, 0..edited.text.len(), word)
    } else {
        run(later_stages, later_buffers, source, input, piece, word)
    }
}

/// As [`run`], for stages that only cut. Each word is then a range of `text` itself.
#[inline]
pub(crate) fn cut_unedited(stages: &[Stage], text: &str, piece: Range<usize>, word: &mut Sink) -> Result<()> {
    if piece.is_empty() {
        return Ok(());
    }
    let [Stage::Cut(cutter), later_stages @ ..] = stages else {
        debug_assert!(stages.is_empty(), "a stage edits the text");
        return word(piece);
    };
    let start = piece.start;
    cutter.cut(&text[piece], &mut |part| cut_unedited(later_stages, text, start + part.start..start + part.end, word))
}

/// Turns each U+0020 of `piece` into the marker. Puts one in front too, if the scheme asks and none would be there.
#[inline]
fn mark_spaces(editor: &mut Editor, piece: Range<usize>, marker: char, scheme: PrependScheme) {
    let start = piece.start;
    let text = &editor.input.text[piece];
    let mut buffer = [0; 4];
    let marker_text = marker.encode_utf8(&mut buffer);
    let wants_prefix = match scheme {
        PrependScheme::Always => true,
        PrependScheme::First => start < editor.input.bytes_at_zero,
        PrependScheme::Never => false,
    };
    if wants_prefix && !text.starts_with([' ', marker]) {
        editor.insert(start, marker_text);
    }
    if marker != ' ' {
        for (offset, _) in text.bytes().enumerate().filter(|&(_, byte)| byte == b' ') {
            editor.replace(start + offset..start + offset + 1, marker_text);
        }
    }
}
