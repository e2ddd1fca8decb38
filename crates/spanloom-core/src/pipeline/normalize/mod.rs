//! Normalizers, as a flat list of steps that each edit the text once.
//!
//! One normalizer of a file may be several steps. Uncased BERT's is five, of which three change this text:
//!
//! ```text
//! "É"  --Form(D)-->  "E\u{301}"  --StripNonspacing-->  "E"  --Lowercase-->  "e"
//! ```
//!
//! Every step writes through an [`Editor`], so the result still knows where each of its characters came from.

mod charsmap;
mod forms;
mod sentencepiece;

use std::ops::Range;

pub(crate) use charsmap::CharsMap;
pub(crate) use forms::Form;
pub(crate) use sentencepiece::SentencePiece;
use unicode_normalization_alignments::char::is_combining_mark;

use super::pattern::Pattern;
use crate::runtime::cancel;
use crate::spec::{self, Nested};
use crate::text::byte_level;
use crate::text::edit::{Aligned, Edited, Editor, Run, Source};
use crate::text::unicode::{Traits, is_ideograph};
use crate::{Edges, Result};

/// The most bytes in a text that is tested for being printable ASCII. A longer one seldom is.
const MAX_SHORT_TEXT: usize = 64;

pub(crate) enum Step {
    /// BERT's cleaning: controls vanish and whitespace becomes spaces.
    Clean,
    /// Puts a space on each side of every ideograph, so that each becomes a word.
    PadIdeographs,
    /// Deletes the marks of category Mn, as BERT does.
    StripNonspacing,
    /// Deletes all combining marks, as the StripAccents normalizer does.
    StripMarks,
    /// Lowercases each character without regard to its neighbours, so "ΟΔΟΣ" ends in "σ".
    Lowercase,
    /// A Unicode normal form.
    Form(Form),
    /// SentencePiece's cleaning: some controls vanish, and other invisible characters become spaces.
    Nmt,
    /// SentencePiece's precompiled map, as `tokenizers` applies it.
    CharsMap(CharsMap),
    /// SentencePiece's whole normalizer, as that library applies it.
    SentencePiece(Box<SentencePiece>),
    /// Replaces each match of the pattern by the text.
    Replace(Pattern, String),
    /// Puts this before a segment that is not empty.
    Prepend(String),
    /// Deletes the whitespace at these ends of a segment.
    Strip { left: bool, right: bool },
    /// Spells each byte in the byte-level alphabet.
    Bytes,
}

/// Each step reads the `current` text and writes the `spare` one, and then the two change places.
#[derive(Default)]
pub(crate) struct Buffers {
    current: Edited,
    spare: Edited,
}

impl Buffers {
    pub fn capacity(&self) -> usize {
        self.current.capacity() + self.spare.capacity()
    }
}

pub(crate) struct Normalizer {
    pub steps: Vec<Step>,
}

impl Normalizer {
    /// Compiles a file's normalizer.
    pub fn new(spec: Option<&spec::Normalizer>) -> Result<Self> {
        use spec::Normalizer as Spec;
        let mut steps = Vec::new();
        for step in Spec::flatten(spec)? {
            match step {
                &Spec::BertNormalizer { clean_text, handle_chinese_chars, strip_accents, lowercase } => {
                    if clean_text {
                        steps.push(Step::Clean);
                    }
                    if handle_chinese_chars {
                        steps.push(Step::PadIdeographs);
                    }
                    if strip_accents.unwrap_or(lowercase) {
                        steps.extend([Step::Form(Form::D), Step::StripNonspacing]);
                    }
                    if lowercase {
                        steps.push(Step::Lowercase);
                    }
                }
                Spec::ByteLevel => steps.push(Step::Bytes),
                Spec::Lowercase => steps.push(Step::Lowercase),
                Spec::Nfc => steps.push(Step::Form(Form::C)),
                Spec::Nfd => steps.push(Step::Form(Form::D)),
                Spec::Nfkc => steps.push(Step::Form(Form::Kc)),
                Spec::Nfkd => steps.push(Step::Form(Form::Kd)),
                Spec::Nmt => steps.push(Step::Nmt),
                Spec::Precompiled { precompiled_charsmap: map } => steps.push(Step::CharsMap(CharsMap::new(map)?)),
                Spec::Prepend { prepend } => steps.push(Step::Prepend(prepend.clone())),
                Spec::Replace { pattern, content } => {
                    steps.push(Step::Replace(Pattern::new(pattern)?, content.clone()))
                }
                Spec::SentencePiece(own) => steps.push(Step::SentencePiece(Box::new(SentencePiece::new(own)?))),
                &Spec::Strip { strip_left: left, strip_right: right } => steps.push(Step::Strip { left, right }),
                Spec::StripAccents => steps.push(Step::StripMarks),
                // Flattening has put its steps in its place.
                Spec::Sequence { .. } => {}
            }
        }
        Ok(Self { steps })
    }

    /// Normalizes `input`, and shows `inspect` the text as it stands before, between and after the steps.
    ///
    /// `edges` says which ends of its segment the input reaches. Prepend and Strip act only there.
    pub fn run<'a>(
        &self,
        source: Source,
        input: Aligned<'a>,
        edges: Edges,
        buffers: &'a mut Buffers,
        mut inspect: impl FnMut(&str),
    ) -> Result<Aligned<'a>> {
        let Buffers { current, spare } = buffers;
        let mut is_edited = false;
        inspect(input.text);
        // Most texts that come here are a word of printable ASCII, which many steps leave alone.
        let mut is_printable = is_short_and_printable(input.text);
        for step in &self.steps {
            let before = if is_edited { current.aligned() } else { input };
            if is_printable && step.keeps_printable(before.text) {
                continue;
            }
            cancel::tick(before.text.len());
            let mut editor = Editor::new(source, before, 0..before.text.len(), spare);
            step.apply(&mut editor, edges)?;
            if editor.finish()? {
                std::mem::swap(current, spare);
                is_edited = true;
                is_printable = is_short_and_printable(current.aligned().text);
                inspect(current.aligned().text);
            }
        }
        Ok(if is_edited { current.aligned() } else { input })
    }

    /// The normal form of a whole text, without alignment.
    pub fn normalize(&self, text: &str) -> Result<String> {
        Self::apply_all(&self.steps, text, Edges::WHOLE)
    }

    /// The text by which an added token is found in normalized text.
    ///
    /// `tokenizers` normalizes it as a whole text, so that under a `Prepend` it is found only after a space.
    /// SentencePiece finds its user-defined pieces anywhere.
    pub fn normalize_token(&self, content: &str) -> Result<String> {
        let is_sentencepiece = self.steps.iter().any(|step| matches!(step, Step::SentencePiece(_)));
        Self::apply_all(&self.steps, content, if is_sentencepiece { Edges::default() } else { Edges::WHOLE })
    }

    /// What some steps make of a text, without alignment.
    pub fn apply_all(steps: &[Step], text: &str, edges: Edges) -> Result<String> {
        // Nobody reads the origins, and this convention never looks at the source to find them.
        let source = Source { text, borrow_origins: true };
        let mut current = text.to_owned();
        let mut output = Edited::default();
        for step in steps {
            let input = Aligned { text: &current, runs: &Run::identity(&current), bytes_at_zero: 0 };
            let mut editor = Editor::new(source, input, 0..current.len(), &mut output);
            step.apply(&mut editor, edges)?;
            if editor.finish()? {
                current = output.aligned().text.to_owned();
            }
        }
        Ok(current)
    }
}

#[inline]
fn is_short_and_printable(text: &str) -> bool {
    text.len() <= MAX_SHORT_TEXT && text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

impl Step {
    /// Whether it certainly leaves this printable ASCII text as it is.
    #[inline]
    fn keeps_printable(&self, text: &str) -> bool {
        match self {
            Self::Clean
            | Self::PadIdeographs
            | Self::StripNonspacing
            | Self::StripMarks
            | Self::Form(_)
            | Self::Nmt => true,
            Self::Lowercase => !text.bytes().any(|byte| byte.is_ascii_uppercase()),
            _ => false,
        }
    }

    /// Makes this step's edits to all of the editor's input.
    fn apply(&self, editor: &mut Editor, edges: Edges) -> Result<()> {
        let text = editor.input.text;
        match self {
            Self::Clean => map_chars(editor, clean_as_bert),
            Self::Nmt => map_chars(editor, clean_as_nmt),
            Self::PadIdeographs | Self::StripNonspacing | Self::StripMarks if text.is_ascii() => {}
            Self::PadIdeographs => pad_ideographs(editor),
            Self::StripNonspacing => map_chars(editor, |c| Traits::of(c).has(Traits::NONSPACING).then_some("")),
            Self::StripMarks => map_chars(editor, |c| is_combining_mark(c).then_some("")),
            Self::Lowercase => lowercase(editor),
            Self::Form(form) => form.apply(editor),
            Self::CharsMap(map) => map.apply(editor),
            Self::SentencePiece(normalizer) => normalizer.apply(editor, edges),
            Self::Replace(pattern, content) => pattern.find(text, |found| {
                editor.replace(found, content);
                Ok(())
            })?,
            Self::Prepend(prefix) if edges.start && !text.is_empty() => editor.insert(0, prefix),
            Self::Prepend(_) => {}
            &Self::Strip { left, right } => strip(editor, left && edges.start, right && edges.end),
            Self::Bytes => spell_bytes(editor, 0..text.len()),
        }
        Ok(())
    }
}

/// Replaces each character for which `replacement` has a text. An empty text deletes it.
#[inline]
fn map_chars(editor: &mut Editor, replacement: impl Fn(char) -> Option<&'static str>) {
    for (at, c) in editor.input.text.char_indices() {
        if let Some(new) = replacement(c) {
            editor.replace(at..at + c.len_utf8(), new);
        }
    }
}

/// Controls come first, so a form feed, which is also whitespace, vanishes and joins its neighbours.
#[inline]
fn clean_as_bert(c: char) -> Option<&'static str> {
    let traits = Traits::of(c);
    if traits.has(Traits::CONTROL) {
        Some("")
    } else if traits.has(Traits::SPACE) && c != ' ' {
        Some(" ")
    } else {
        None
    }
}

#[inline]
fn clean_as_nmt(c: char) -> Option<&'static str> {
    match c as u32 {
        0x01..=0x08 | 0x0B | 0x0E..=0x1F | 0x7F | 0x8F | 0x9F => Some(""),
        0x09..=0x0D | 0x1680 | 0x200B..=0x200F | 0x2028 | 0x2029 | 0x2581 | 0xFEFF | 0xFFFD => Some(" "),
        _ => None,
    }
}

fn pad_ideographs(editor: &mut Editor) {
    for (at, c) in editor.input.text.char_indices().filter(|&(_, c)| is_ideograph(c)) {
        let ideograph = at..at + c.len_utf8();
        editor.insert(at, " ");
        editor.keep_to(ideograph.end);
        // This space is credited to the ideograph before it. `insert` would make the next character its stand-in.
        editor.write(" ", ideograph.clone(), ideograph);
    }
}

fn lowercase(editor: &mut Editor) {
    /// A change of case gives at most three characters of four bytes.
    const MAX_BYTES: usize = 12;
    for (at, c) in editor.input.text.char_indices().filter(|&(_, c)| Traits::of(c).has(Traits::HAS_LOWER_CASE)) {
        let mut buffer = [0; MAX_BYTES];
        let mut len = 0;
        for lower in c.to_lowercase() {
            len += lower.encode_utf8(&mut buffer[len..]).len();
        }
        editor.replace(at..at + c.len_utf8(), str::from_utf8(&buffer[..len]).expect("whole characters"));
    }
}

fn strip(editor: &mut Editor, left: bool, right: bool) {
    let text = editor.input.text;
    let end = if right { text.trim_end().len() } else { text.len() };
    let start = if left { end - text[..end].trim_start().len() } else { 0 };
    if start > 0 {
        editor.delete(0..start);
    }
    if end < text.len() {
        editor.delete(end..text.len());
    }
}

/// Spells each byte of `range` in the byte-level alphabet. Visible ASCII spells itself, and so is left alone.
pub(crate) fn spell_bytes(editor: &mut Editor, range: Range<usize>) {
    let input = editor.input;
    let bytes = input.text.as_bytes();
    let mut buffer = [0; 4];
    for at in range.filter(|&at| !bytes[at].is_ascii_graphic()) {
        let spelled = byte_level::char_of(bytes[at]).encode_utf8(&mut buffer);
        let whole_char = input.char_at(input.text.floor_char_boundary(at));
        editor.take(at..at + 1);
        editor.write(spelled, at..at + 1, whole_char);
    }
}
