//! Normalizers, as a flat list of steps that each edit the text once.

mod charsmap;
mod forms;

pub(crate) use charsmap::CharsMap;
pub(crate) use forms::Form;
use unicode_normalization_alignments::char::is_combining_mark;

use super::pattern::Pattern;
use crate::runtime::cancel;
use crate::spec::{self, Nested};
use crate::text::byte_level;
use crate::text::edit::{Aligned, Edited, Editor, Source};
use crate::text::unicode::{Traits, is_ideograph};
use crate::{Edges, Result};

pub(crate) enum Step {
    /// BERT's cleaning: controls vanish and whitespace becomes spaces.
    Clean,
    PadIdeographs,
    StripNonspacing,
    StripMarks,
    Lowercase,
    Form(Form),
    Nmt,
    CharsMap(CharsMap),
    Replace(Pattern, String),
    Prepend(String),
    Strip {
        left: bool,
        right: bool,
    },
    Bytes,
}

pub(crate) struct Normalizer {
    pub steps: Vec<Step>,
}

impl Normalizer {
    pub fn new(spec: Option<&spec::Normalizer>) -> Result<Self> {
        use spec::Normalizer as Spec;
        let mut steps = Vec::new();
        for step in Spec::flatten(spec)? {
            steps.push(match step {
                &Spec::BertNormalizer { clean_text, handle_chinese_chars, strip_accents, lowercase } => {
                    let strip = strip_accents.unwrap_or(lowercase);
                    let all =
                        [Step::Clean, Step::PadIdeographs, Step::Form(Form::D), Step::StripNonspacing, Step::Lowercase];
                    let wanted = [clean_text, handle_chinese_chars, strip, strip, lowercase];
                    steps.extend(all.into_iter().zip(wanted).filter_map(|(step, wanted)| wanted.then_some(step)));
                    continue;
                }
                Spec::ByteLevel => Step::Bytes,
                Spec::Lowercase => Step::Lowercase,
                Spec::Nfc => Step::Form(Form::C),
                Spec::Nfd => Step::Form(Form::D),
                Spec::Nfkc => Step::Form(Form::Kc),
                Spec::Nfkd => Step::Form(Form::Kd),
                Spec::Nmt => Step::Nmt,
                Spec::Precompiled { precompiled_charsmap } => Step::CharsMap(CharsMap::new(precompiled_charsmap)?),
                Spec::Prepend { prepend } => Step::Prepend(prepend.clone()),
                Spec::Replace { pattern, content } => Step::Replace(Pattern::new(pattern)?, content.clone()),
                &Spec::Strip { strip_left, strip_right } => Step::Strip { left: strip_left, right: strip_right },
                Spec::StripAccents => Step::StripMarks,
                Spec::Sequence { .. } => continue,
            });
        }
        Ok(Self { steps })
    }

    /// Normalizes `input`, and shows `inspect` the text as it stands before, between and after the steps.
    pub fn run<'a>(
        &self,
        source: Source,
        input: Aligned<'a>,
        edges: Edges,
        [current, next]: &'a mut [Edited; 2],
        mut inspect: impl FnMut(&str),
    ) -> Result<Aligned<'a>> {
        let mut edited = false;
        inspect(input.text);
        // Most chunks are printable ASCII, which many steps leave alone.
        let is_printable = |text: &str| text.len() <= 64 && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
        let mut printable = is_printable(input.text);
        for step in &self.steps {
            let before = if edited { current.aligned() } else { input };
            if printable && step.keeps_printable(before.text) {
                continue;
            }
            cancel::tick(before.text.len());
            let mut editor = Editor::new(source, before, 0..before.text.len(), next);
            step.apply(&mut editor, edges)?;
            if editor.finish()? {
                std::mem::swap(current, next);
                (edited, printable) = (true, is_printable(current.aligned().text));
                inspect(current.aligned().text);
            }
        }
        Ok(if edited { current.aligned() } else { input })
    }

    /// The normal form of a whole text, without alignment.
    pub fn normalize(&self, text: &str) -> Result<String> {
        Self::apply_all(&self.steps, text, Edges::WHOLE)
    }

    pub fn apply_all(steps: &[Step], text: &str, edges: Edges) -> Result<String> {
        let (source, mut output) = (Source { text, borrow_origins: true }, Edited::default());
        steps.iter().try_fold(text.to_owned(), |text, step| {
            let input = Aligned { text: &text, runs: &crate::text::edit::Run::identity(&text), bytes_at_zero: 0 };
            let mut editor = Editor::new(source, input, 0..text.len(), &mut output);
            step.apply(&mut editor, edges)?;
            Ok(if editor.finish()? { output.aligned().text.to_owned() } else { text })
        })
    }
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

    fn apply(&self, editor: &mut Editor, edges: Edges) -> Result<()> {
        let text = editor.input.text;
        match self {
            Self::Clean => map_chars(editor, |c| match Traits::of(c) {
                traits if traits.has(Traits::CONTROL) => Some(""),
                traits => (traits.has(Traits::SPACE) && c != ' ').then_some(" "),
            }),
            Self::Nmt => map_chars(editor, |c| match c as u32 {
                0x01..=0x08 | 0x0B | 0x0E..=0x1F | 0x7F | 0x8F | 0x9F => Some(""),
                0x09..=0x0D | 0x1680 | 0x200B..=0x200F | 0x2028 | 0x2029 | 0x2581 | 0xFEFF | 0xFFFD => Some(" "),
                _ => None,
            }),
            Self::PadIdeographs | Self::StripNonspacing | Self::StripMarks if text.is_ascii() => {}
            Self::PadIdeographs => {
                for (at, c) in text.char_indices().filter(|&(_, c)| is_ideograph(c)) {
                    let old = at..at + c.len_utf8();
                    editor.insert(at, " ");
                    editor.keep_to(old.end);
                    editor.write(" ", old.clone(), old);
                }
            }
            Self::StripNonspacing => map_chars(editor, |c| Traits::of(c).has(Traits::NONSPACING).then_some("")),
            Self::StripMarks => map_chars(editor, |c| is_combining_mark(c).then_some("")),
            Self::Lowercase => {
                for (at, c) in text.char_indices().filter(|&(_, c)| Traits::of(c).has(Traits::HAS_LOWER_CASE)) {
                    let (mut buffer, mut len) = ([0; 12], 0);
                    c.to_lowercase().for_each(|lower| len += lower.encode_utf8(&mut buffer[len..]).len());
                    editor.replace(at..at + c.len_utf8(), str::from_utf8(&buffer[..len]).expect("whole characters"));
                }
            }
            Self::Form(form) => form.apply(editor),
            Self::CharsMap(map) => map.apply(editor),
            Self::Replace(pattern, content) => pattern.find(text, |found| {
                editor.replace(found, content);
                Ok(())
            })?,
            Self::Prepend(prefix) if edges.start && !text.is_empty() => editor.insert(0, prefix),
            Self::Prepend(_) => {}
            &Self::Strip { left, right } => {
                let end = if right && edges.end { text.trim_end().len() } else { text.len() };
                let start = if left && edges.start { end - text[..end].trim_start().len() } else { 0 };
                for blank in [0..start, end..text.len()].into_iter().filter(|blank| !blank.is_empty()) {
                    editor.delete(blank);
                }
            }
            Self::Bytes => spell_bytes(editor, 0..text.len()),
        }
        Ok(())
    }
}

/// Replaces each character for which `replacement` has one.
#[inline]
fn map_chars(editor: &mut Editor, replacement: impl Fn(char) -> Option<&'static str>) {
    for (at, c) in editor.input.text.char_indices() {
        if let Some(new) = replacement(c) {
            editor.replace(at..at + c.len_utf8(), new);
        }
    }
}

/// Spells each byte of `range` in the byte-level alphabet.
pub(crate) fn spell_bytes(editor: &mut Editor, range: std::ops::Range<usize>) {
    let input = editor.input;
    for at in range.filter(|&at| !input.text.as_bytes()[at].is_ascii_graphic()) {
        editor.take(at..at + 1);
        let whole = input.char_at(input.text.floor_char_boundary(at));
        editor.write(byte_level::char_of(input.text.as_bytes()[at]).encode_utf8(&mut [0; 4]), at..at + 1, whole);
    }
}
