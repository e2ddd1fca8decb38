//! Recognises snippets that reach the model as they stand, so that a new one can skip the normalizer and the stages.
//!
//! Such a snippet is some separators, or none, and then a *body*: characters that no step changes or splits at, apart from
//! lowering the case of ASCII. What becomes of the separators then does not depend on the body, so it is found once, by
//! running the plain path on a sample. If " a" reaches the model as "▁a", then " zebra" reaches it as "▁zebra".
//!
//! The test may turn down a snippet that would have been fine, which then takes the plain path. It must never accept
//! one that a step would change.

use std::borrow::Cow;
use std::ops::Range;

use unicode_normalization_alignments::char::is_combining_mark;

use super::separator::{SPACE_MARKER, is_separator};
use crate::pipeline::Pipeline;
use crate::pipeline::normalize::Step;
use crate::pipeline::pre_tokenize::{self, Cutter, Matcher, Stage};
use crate::pipeline::spans;
use crate::text::edit::{Aligned, Edited, Run, Source};
use crate::text::unicode::{Traits, is_ideograph};
use crate::{Edges, Span};

/// A snippet can begin with fewer line feeds than this, and then with fewer spaces than [`SPACE_COUNTS`], before its body.
/// Each such opening is tried when a pipeline is loaded, and tests load very many.
const NEWLINE_COUNTS: usize = if cfg!(test) { 2 } else { 4 };
const SPACE_COUNTS: usize = if cfg!(test) { 4 } else { 33 };

/// The characters that a pattern acts on are listed one by one, if there are fewer than this.
const MAX_LISTED: usize = 4096;

/// One pipeline's test for bodies, and what it makes of the separators before them.
pub(crate) struct Verbatim {
    /// For each byte, whether it is an ASCII character that a body may have.
    allowed_ascii: [bool; 256],
    /// This decides about all other characters.
    effects: Effects,
    /// For each number of line feeds and then of spaces, what the model sees of them, unless that is too much for an
    /// [`Opening`] to describe.
    openings: Vec<Option<Opening>>,
}

/// What the model sees of the separators at the start of a snippet.
pub(super) struct Opening {
    /// The separators' length in bytes of the source.
    pub separator_len: u32,
    /// What stands before the body in the model's word, such as "▁".
    pub prefix: Cow<'static, str>,
    /// For each byte of the prefix, the span of a token that is only that byte's character.
    prefix_spans: Cow<'static, [Span]>,
}

/// Which characters a pipeline might change or split at.
struct Effects {
    /// It may act on a character that has any of these traits.
    traits: Traits,
    /// It may act on these characters too.
    chars: Vec<char>,
    /// Whether it has a step whose characters neither of those describes, so that the step itself must be asked.
    must_ask_steps: bool,
    lowercases: bool,
}

impl Verbatim {
    /// Returns `None` if the pipeline has a part whose effects are not known. `sticky` is that of the plan. A body has
    /// none of those characters, and so it always ends safely.
    pub fn new(pipeline: &Pipeline, sticky: &[char]) -> Option<Self> {
        let mut effects = Effects::of(pipeline, sticky)?;
        let is_kept = |c: char| !effects.chars.contains(&c) && !may_be_mapped(pipeline, c);
        let allowed_ascii = std::array::from_fn(|byte| {
            let c = char::from(byte as u8);
            let lower = c.to_ascii_lowercase();
            c.is_ascii_graphic() && !Traits::of(lower).has(effects.traits) && is_kept(c) && is_kept(lower)
        });
        // The table now answers for ASCII, and the rest of the list will be searched by bisection.
        effects.chars.retain(|c| !c.is_ascii());
        effects.chars.sort_unstable();
        effects.chars.dedup();

        let sample_body = ('a'..='z').find(|&c| allowed_ascii[c as usize])?;
        let probe = |index: usize| {
            let separators = "\n".repeat(index / SPACE_COUNTS) + &" ".repeat(index % SPACE_COUNTS);
            Opening::probe(pipeline, &separators, sample_body)
        };
        let openings = (0..NEWLINE_COUNTS * SPACE_COUNTS).map(probe).collect();
        Some(Self { allowed_ascii, effects, openings })
    }

    /// Whether the ASCII letters of a body must be put in lower case before the model gets it.
    pub fn lowercases(&self) -> bool {
        self.effects.lowercases
    }

    /// How the snippet opens, if the rest of it is a body.
    #[inline]
    pub(super) fn opening(&self, pipeline: &Pipeline, snippet: &str) -> Option<&Opening> {
        let newlines = snippet.bytes().take_while(|&byte| byte == b'\n').count();
        let spaces = snippet.bytes().skip(newlines).take_while(|&byte| byte == b' ').count();
        if spaces >= SPACE_COUNTS {
            return None;
        }
        let opening = self.openings.get(newlines * SPACE_COUNTS + spaces)?.as_ref()?;
        let body = &snippet[opening.separator_len as usize..];
        // Unlike `all`, this has no branch for each byte.
        let is_ascii_body = body.bytes().fold(true, |all, byte| all & self.allowed_ascii[usize::from(byte)]);
        (!body.is_empty() && (is_ascii_body || self.is_body(pipeline, body))).then_some(opening)
    }

    /// The full test, for text that is not all ASCII.
    fn is_body(&self, pipeline: &Pipeline, text: &str) -> bool {
        let effects = &self.effects;
        let is_allowed = |c: char| {
            if c.is_ascii() {
                self.allowed_ascii[c as usize]
            } else {
                !Traits::of(c).has(effects.traits) && effects.chars.binary_search(&c).is_err()
            }
        };
        let may_act = |step: &Step| match step {
            Step::PadIdeographs => text.chars().any(is_ideograph),
            Step::StripMarks => text.chars().any(is_combining_mark),
            // The map may come after the step that lowers the case, and so see other text than this.
            Step::CharsMap(_) | Step::SentencePiece(_)
                if effects.lowercases && text.bytes().any(|byte| byte.is_ascii_uppercase()) =>
            {
                true
            }
            Step::CharsMap(map) => text.char_indices().any(|(at, _)| map.starts_key(text, at)),
            Step::SentencePiece(normalizer) => normalizer.may_map(text),
            _ => false,
        };
        text.chars().all(is_allowed) && !(effects.must_ask_steps && pipeline.normalizer.steps.iter().any(may_act))
    }
}

/// Whether a SentencePiece character map in the pipeline may replace `c` in a text that is all ASCII.
fn may_be_mapped(pipeline: &Pipeline, c: char) -> bool {
    let mut buffer = [0; 4];
    let text = &*c.encode_utf8(&mut buffer);
    pipeline.normalizer.steps.iter().any(|step| match step {
        Step::CharsMap(map) => map.starts_key(text, 0),
        Step::SentencePiece(normalizer) => normalizer.may_map_in_ascii(c),
        _ => false,
    })
}

impl Effects {
    fn of(pipeline: &Pipeline, sticky: &[char]) -> Option<Self> {
        let mut effects = Self {
            traits: Traits::CONTROL | Traits::SPACE,
            chars: [sticky, &[SPACE_MARKER]].concat(),
            must_ask_steps: false,
            lowercases: false,
        };
        for step in &pipeline.normalizer.steps {
            effects.add_step(step)?;
        }
        // Ruling out one character of an added token rules out the token.
        for token in &pipeline.added.normalized.tokens {
            if let Some(c) = token.content.chars().find(|&c| !is_separator(c)) {
                effects.chars.push(c);
            }
        }
        for stage in &pipeline.stages {
            effects.add_stage(stage)?;
        }
        Some(effects)
    }

    fn add_step(&mut self, step: &Step) -> Option<()> {
        match step {
            // These act only on controls and whitespace, which are ruled out already, or at the ends of a segment.
            Step::Clean | Step::Nmt | Step::Prepend(_) | Step::Strip { .. } => {}
            Step::PadIdeographs | Step::StripMarks | Step::CharsMap(_) | Step::SentencePiece(_) => {
                self.must_ask_steps = true
            }
            Step::StripNonspacing => self.add_traits(Traits::NONSPACING),
            Step::Lowercase => {
                self.add_traits(Traits::HAS_LOWER_CASE);
                self.lowercases = true;
            }
            Step::Form(form) => self.add_traits(form.changing() | Traits::NONSTARTER),
            Step::Replace(pattern, _) => match pattern.as_literal() {
                Some(needle) => self.chars.extend(needle.chars()),
                None => {
                    let mattering = pattern.automaton()?.chars_that_matter();
                    self.chars.extend(mattering.chars().take(MAX_LISTED));
                    if self.chars.len() >= MAX_LISTED {
                        return None;
                    }
                }
            },
            Step::Bytes => return None,
        }
        Some(())
    }

    fn add_stage(&mut self, stage: &Stage) -> Option<()> {
        match *stage {
            Stage::Mark(c, _) | Stage::Cut(Cutter::Matches { of: Matcher::Char(c), invert: false, .. }) => {
                self.chars.push(c)
            }
            Stage::Cut(Cutter::Matches { of: Matcher::Whitespace, invert: false, .. }) => {}
            Stage::Cut(Cutter::Bert | Cutter::Matches { of: Matcher::Punctuation, invert: false, .. }) => {
                self.add_traits(Traits::PUNCTUATION);
            }
            _ => return None,
        }
        Some(())
    }

    fn add_traits(&mut self, traits: Traits) {
        self.traits = self.traits | traits;
    }
}

impl Opening {
    /// How a snippet opens that reaches the model as it stands: with a space before something visible, or with nothing.
    #[inline]
    pub fn unedited(snippet: &str) -> &'static Self {
        const SPACE_SPAN: &[Span] = &[Span::new(0, 1)];
        static BY_HAS_SPACE: [Opening; 2] = [
            Opening { separator_len: 0, prefix: Cow::Borrowed(""), prefix_spans: Cow::Borrowed(&[]) },
            Opening { separator_len: 1, prefix: Cow::Borrowed(" "), prefix_spans: Cow::Borrowed(SPACE_SPAN) },
        ];
        let after_space = snippet.strip_prefix(' ').and_then(|rest| rest.chars().next());
        &BY_HAS_SPACE[usize::from(after_space.is_some_and(|c| !c.is_whitespace()))]
    }

    /// The span of a token made only of these bytes of the prefix, such as a lone "▁" before "zebra".
    #[inline]
    pub fn prefix_only_span(&self, bytes: Range<usize>) -> Span {
        Span::new(self.prefix_spans[bytes.start].start, self.prefix_spans[bytes.end - 1].end)
    }

    /// Whether [`Opening::prefix_only_span`] holds, and whatever the body is.
    fn has_regular_spans(&self) -> bool {
        let spans = &self.prefix_spans;
        // A prefix whose span reached into the body would have another span before another body.
        let is_before_body = spans.iter().all(|span| span.end <= self.separator_len);
        // An inserted character has an empty span, which a token that is more than that character leaves out.
        let has_no_insertion = self.prefix.chars().count() == 1 || spans.iter().all(|span| !span.is_empty());
        let is_ordered = spans.is_sorted_by(|before, after| before.start <= after.start && before.end <= after.end);
        is_before_body && has_no_insertion && is_ordered
    }

    /// Runs the normalizer and the stages on `separator` followed by `body`. They must give exactly one word, which is
    /// the body with at most one character, or else separators, before it.
    fn probe(pipeline: &Pipeline, separator: &str, body: char) -> Option<Self> {
        let text = &*format!("{separator}{body}");
        let source = Source { text, borrow_origins: false };
        let unedited = Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 };
        let mut step_buffers = Default::default();
        let normalized = pipeline.normalizer.run(source, unedited, Edges::default(), &mut step_buffers, |_| {}).ok()?;
        let before_body = normalized.text.strip_suffix(body)?;
        let has_added_token = pipeline.added.normalized.find(normalized.text.as_bytes(), 0).is_some();
        if has_added_token || !before_body.chars().all(is_separator) {
            return None;
        }

        let mut word_count = 0;
        let mut opening = None;
        let mut visit = |edited: Aligned, word: Range<usize>| {
            word_count += 1;
            let is_short = |prefix: &&str| prefix.chars().count() <= 1 || prefix.chars().all(is_separator);
            opening = edited.text[word.clone()].strip_suffix(body).filter(is_short).map(|prefix| {
                let mut prefix_spans = Vec::new();
                for (at, c) in prefix.char_indices() {
                    let start = word.start + at;
                    let span = spans::source_span(text, edited, start..start + c.len_utf8(), 0);
                    prefix_spans.resize(at + c.len_utf8(), span);
                }
                Self {
                    separator_len: separator.len() as u32,
                    prefix: prefix.to_owned().into(),
                    prefix_spans: prefix_spans.into(),
                }
            });
            Ok(())
        };
        let mut stage_buffers: Vec<Edited> = pipeline.stages.iter().map(|_| Edited::default()).collect();
        let whole = 0..normalized.text.len();
        pre_tokenize::run(&pipeline.stages, &mut stage_buffers, source, normalized, whole, &mut visit).ok()?;
        opening.filter(|opening| word_count == 1 && opening.has_regular_spans())
    }
}
