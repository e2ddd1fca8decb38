//! Pre-tokenizers, as a flat list of stages that each edit a piece or cut it.

use std::ops::Range;

use super::normalize::spell_bytes;
use super::pattern::Pattern;
use crate::scan::Known;
use crate::spec::{self, Behavior, Nested, PrependScheme};
use crate::text::edit::{Aligned, Edited, Editor, Source};
use crate::text::unicode::{Traits, script};
use crate::{Result, bad_tokenizer};

pub(crate) enum Stage {
    /// Spaces become the marker, and the scheme may put one in front.
    Mark(char, PrependScheme),
    SpellBytes,
    Cut(Cutter),
}

pub(crate) enum Cutter {
    Known(Known),
    Matches {
        of: Matcher,
        behavior: Behavior,
        invert: bool,
    },
    /// Whitespace goes; punctuation stands alone.
    Bert,
    /// `\w+|[^\w\s]+`
    Words,
    Scripts,
    Length(usize),
}

pub(crate) enum Matcher {
    Pattern(Pattern),
    Char(char),
    Whitespace,
    Punctuation,
    Numeric,
}

pub(crate) fn stages(spec: Option<&spec::PreTokenizer>) -> Result<Vec<Stage>> {
    use spec::PreTokenizer as Spec;
    let matches = |of, behavior| Cutter::Matches { of, behavior, invert: false };
    let mut stages = Vec::new();
    for step in Spec::flatten(spec)? {
        let cutter = match *step {
            Spec::BertPreTokenizer => Cutter::Bert,
            Spec::ByteLevel(options) => {
                stages.extend(options.add_prefix_space.then_some(Stage::Mark(' ', PrependScheme::Always)));
                stages.extend(options.use_regex.then_some(Stage::Cut(Cutter::Known(Known::Gpt2))));
                stages.push(Stage::SpellBytes);
                continue;
            }
            Spec::CharDelimiterSplit { delimiter } => matches(Matcher::Char(delimiter), Behavior::Removed),
            Spec::Digits { individual_digits: true } => matches(Matcher::Numeric, Behavior::Isolated),
            Spec::Digits { .. } => matches(Matcher::Numeric, Behavior::Contiguous),
            Spec::FixedLength { length: 0 } => return Err(bad_tokenizer!("FixedLength: `length` must be at least 1")),
            Spec::FixedLength { length } => Cutter::Length(length),
            Spec::Metaspace(options) => {
                stages.push(Stage::Mark(options.replacement, options.prepend_scheme));
                if !options.split {
                    continue;
                }
                matches(Matcher::Char(options.replacement), Behavior::MergedWithNext)
            }
            Spec::Punctuation { behavior } => matches(Matcher::Punctuation, behavior),
            Spec::Sequence { .. } => continue,
            Spec::Split { ref pattern, behavior, invert } => {
                split(pattern, behavior, invert).map_err(|e| e.at("Split"))?
            }
            Spec::UnicodeScripts => Cutter::Scripts,
            Spec::Whitespace => Cutter::Words,
            Spec::WhitespaceSplit => matches(Matcher::Whitespace, Behavior::Removed),
        };
        stages.push(Stage::Cut(cutter));
    }
    Ok(stages)
}

fn split(pattern: &spec::Pattern, behavior: Behavior, invert: bool) -> Result<Cutter> {
    let keeps_each_match = behavior == Behavior::Isolated || (behavior == Behavior::Removed && invert);
    let of = match pattern {
        spec::Pattern::Regex(regex) if keeps_each_match && let Some(known) = Known::recognise(regex) => {
            return Ok(Cutter::Known(known));
        }
        spec::Pattern::String(text) if let Ok(c) = text.parse() => Matcher::Char(c),
        _ => Matcher::Pattern(Pattern::new(pattern)?),
    };
    Ok(Cutter::Matches { of, behavior, invert })
}

/// Passes `piece` through the stages, depth first, and hands each word that is not empty to `word`.
/// There must be a buffer for each stage.
pub(crate) fn run(
    stages: &[Stage],
    buffers: &mut [Edited],
    source: Source,
    input: Aligned,
    piece: Range<usize>,
    word: &mut dyn FnMut(Aligned, Range<usize>) -> Result<()>,
) -> Result<()> {
    let (stage, later) = match stages.split_first() {
        _ if piece.is_empty() => return Ok(()),
        None => return word(input, piece),
        Some(parts) => parts,
    };
    let (text, start) = (&input.text[piece.clone()], piece.start);
    if let Stage::Cut(cutter) = stage {
        return cutter
            .cut(text, &mut |part| run(later, buffers, source, input, start + part.start..start + part.end, word));
    }
    let (own, buffers) = buffers.split_first_mut().expect("a buffer for each stage");
    let mut editor = Editor::new(source, input, piece.clone(), own);
    if let &Stage::Mark(marker, scheme) = stage {
        let bytes = &mut [0; 4];
        let spelled = marker.encode_utf8(bytes);
        let wanted = scheme == PrependScheme::Always || (scheme == PrependScheme::First && start < input.bytes_at_zero);
        if wanted && !text.starts_with([' ', marker]) {
            editor.insert(start, spelled);
        }
        for (at, _) in text.bytes().enumerate().filter(|&(_, byte)| byte == b' ' && marker != ' ') {
            editor.replace(start + at..start + at + 1, spelled);
        }
    } else {
        spell_bytes(&mut editor, piece.clone());
    }
    match editor.finish()? {
        true => run(later, buffers, source, own.aligned(), 0..own.aligned().text.len(), word),
        false => run(later, buffers, source, input, piece, word),
    }
}

type Sink<'a> = dyn FnMut(Range<usize>) -> Result<()> + 'a;

/// What a character does to the piece that is being gathered.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Dropped,
    Alone,
    /// Goes with its neighbours of the same kind.
    Run(bool),
}

impl Cutter {
    fn cut(&self, text: &str, piece: &mut Sink) -> Result<()> {
        match *self {
            Self::Known(known) => {
                let mut at = 0;
                while at < text.len() {
                    let end = known.word_end(text, at);
                    piece(std::mem::replace(&mut at, end)..end)?;
                }
                Ok(())
            }
            Self::Matches { of: Matcher::Whitespace, behavior: Behavior::Removed, invert: false } => {
                by_role(text, piece, |c| if c.is_whitespace() { Role::Dropped } else { Role::Run(true) })
            }
            Self::Matches { ref of, behavior, invert } => by_matches(text, piece, of, behavior, invert),
            Self::Bert => by_role(text, piece, |c| match Traits::of(c) {
                traits if traits.has(Traits::SPACE) => Role::Dropped,
                traits if traits.has(Traits::PUNCTUATION) => Role::Alone,
                _ => Role::Run(true),
            }),
            Self::Words => by_role(text, piece, |c| match Traits::of(c) {
                traits if traits.has(Traits::SPACE) => Role::Dropped,
                traits => Role::Run(traits.has(Traits::WORD)),
            }),
            Self::Scripts => {
                let mut last = None;
                let changes =
                    |&(_, c): &(usize, char)| script(c).is_some_and(|script| last.replace(script) != Some(script));
                between(text, piece, text.char_indices().filter(changes).map(|(at, _)| at))
            }
            Self::Length(length) => between(text, piece, text.char_indices().step_by(length).map(|(at, _)| at)),
        }
    }
}

fn between(text: &str, piece: &mut Sink, mut starts: impl Iterator<Item = usize>) -> Result<()> {
    let Some(mut start) = starts.next() else { return Ok(()) };
    starts.chain([text.len()]).try_for_each(|end| piece(std::mem::replace(&mut start, end)..end))
}

#[inline]
fn by_role(text: &str, piece: &mut Sink, role_of: impl Fn(char) -> Role) -> Result<()> {
    let (mut start, mut current) = (0, Role::Dropped);
    for (at, c) in text.char_indices() {
        let role = role_of(c);
        if role != current || role == Role::Alone {
            if current != Role::Dropped {
                piece(start..at)?;
            }
            (start, current) = (at, role);
        }
    }
    if current == Role::Dropped { Ok(()) } else { piece(start..text.len()) }
}

/// Walks the matches and the gaps between them, and cuts between two unless the behaviour joins them.
fn by_matches(text: &str, piece: &mut Sink, matcher: &Matcher, behavior: Behavior, invert: bool) -> Result<()> {
    let (mut start, mut previous) = (0, None);
    let mut next = |part: Range<usize>, found: bool| {
        let is_match = found != invert;
        let joins = match (behavior, previous.replace(is_match)) {
            (Behavior::Removed, _) => return if is_match { Ok(()) } else { piece(part) },
            (_, None) => true,
            (Behavior::Isolated, _) => false,
            (Behavior::Contiguous, Some(before)) => before == is_match,
            (Behavior::MergedWithPrevious, Some(before)) => is_match && !before,
            (Behavior::MergedWithNext, Some(before)) => before && !is_match,
        };
        if joins { Ok(()) } else { piece(std::mem::replace(&mut start, part.start)..part.start) }
    };
    let mut done = 0;
    matcher.find(text, |found| {
        if done < found.start {
            next(done..found.start, false)?;
        }
        done = found.end;
        next(found, true)
    })?;
    if done < text.len() {
        next(done..text.len(), false)?;
    }
    if behavior == Behavior::Removed { Ok(()) } else { piece(start..text.len()) }
}

impl Matcher {
    fn find(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let matches = |c: char| match *self {
            Self::Char(wanted) => c == wanted,
            Self::Whitespace => c.is_whitespace(),
            Self::Punctuation => Traits::of(c).has(Traits::PUNCTUATION),
            Self::Numeric => c.is_numeric(),
            Self::Pattern(_) => false,
        };
        match self {
            Self::Pattern(pattern) => pattern.find(text, found),
            &Self::Char(c) if c.is_ascii() => {
                memchr::memchr_iter(c as u8, text.as_bytes()).try_for_each(|at| found(at..at + 1))
            }
            _ => text.char_indices().filter(|&(_, c)| matches(c)).try_for_each(|(at, c)| found(at..at + c.len_utf8())),
        }
    }
}
