//! Chunks that reach the model as they stand, so that a new one need not go through the normalizer and the stages.
//!
//! Such a chunk is a lead, or none, and a *body* of characters that no step changes or cuts at, ASCII case aside. What
//! becomes of the lead then does not depend on the body, and is found by running the plain path on a sample.

use unicode_normalization_alignments::char::is_combining_mark;

use super::plan::{Spaced, is_lead};
use crate::pipeline::Pipeline;
use crate::pipeline::normalize::Step;
use crate::pipeline::pre_tokenize::{self, Cutter, Matcher, Stage};
use crate::pipeline::spans;
use crate::text::edit::{Aligned, Edited, Run, Source};
use crate::text::unicode::{Traits, is_ideograph};
use crate::{Edges, Span};

pub(crate) struct Verbatim {
    /// Which bytes are ASCII characters that a body may have.
    ascii: [bool; 256],
    /// Other characters may have none of these traits, and not be listed.
    changing: Traits,
    listed: Vec<char>,
    /// Whether some step must be asked about other characters.
    asks_steps: bool,
    pub lowercases: bool,
    /// For no lead, a space and a line feed.
    leads: [Option<Lead>; 3],
}

/// What the model sees of a chunk's lead.
pub(crate) struct Lead {
    /// Its bytes in the source.
    pub len: u32,
    /// What stands before the body in the word.
    pub prefix: String,
    /// Of a token that is only prefix.
    pub span: Span,
}

impl Verbatim {
    pub fn new(pipeline: &Pipeline, plan: &Spaced) -> Option<Self> {
        let (mut changing, mut listed) = (Traits::CONTROL | Traits::SPACE, [&plan.sticky[..], &['▁']].concat());
        let (mut asks_steps, mut lowercases) = (false, false);
        for step in &pipeline.normalizer.steps {
            match step {
                Step::Clean | Step::Nmt | Step::Prepend(_) | Step::Strip { .. } => {}
                Step::PadIdeographs | Step::StripMarks | Step::CharsMap(_) => asks_steps = true,
                Step::StripNonspacing => changing = changing | Traits::NONSPACING,
                Step::Lowercase => (changing, lowercases) = (changing | Traits::HAS_LOWER_CASE, true),
                Step::Form(form) => changing = changing | form.changing() | Traits::NONSTARTER,
                // The plan allows no other pattern than a literal, or a run of whitespace.
                Step::Replace(pattern, _) => {
                    listed.extend(Some(pattern.as_literal().unwrap_or(" ")).filter(|text| !text.is_empty())?.chars())
                }
                Step::Bytes => return None,
            }
        }
        listed.extend(
            pipeline.added.normalized.tokens.iter().filter_map(|token| token.content.chars().find(|c| !is_lead(c))),
        );
        for stage in &pipeline.stages {
            match *stage {
                Stage::Mark(c, _) | Stage::Cut(Cutter::Matches { of: Matcher::Char(c), .. }) => listed.push(c),
                Stage::Cut(Cutter::Matches { of: Matcher::Whitespace, .. }) => {}
                Stage::Cut(Cutter::Bert | Cutter::Matches { of: Matcher::Punctuation, .. }) => {
                    changing = changing | Traits::PUNCTUATION
                }
                _ => return None,
            }
        }
        let is_kept = |c: char| {
            let is_mapped =
                |step: &Step| matches!(step, Step::CharsMap(map) if map.starts_key(c.encode_utf8(&mut [0; 4]), 0));
            !listed.contains(&c) && !pipeline.normalizer.steps.iter().any(is_mapped)
        };
        let ascii = std::array::from_fn(|byte| {
            let (c, lower) = (char::from(byte as u8), char::from(byte as u8).to_ascii_lowercase());
            c.is_ascii_graphic() && !Traits::of(lower).has(changing) && is_kept(c) && is_kept(lower)
        });
        let sample = ('a'..='z').find(|&c| ascii[c as usize])?;
        listed.retain(|c| !c.is_ascii());
        listed.sort_unstable();
        listed.dedup();
        let leads = ["", " ", "\n"].map(|lead| Lead::probe(pipeline, lead, sample));
        Some(Self { ascii, changing, listed, asks_steps, lowercases, leads })
    }

    /// The chunk's lead, if the rest is a body.
    #[inline]
    pub fn lead(&self, pipeline: &Pipeline, chunk: &str) -> Option<&Lead> {
        let first = chunk.as_bytes()[0];
        let lead = self.leads[usize::from(first == b' ') + 2 * usize::from(first == b'\n')].as_ref()?;
        let body = &chunk[lead.len as usize..];
        let is_ascii_body = body.bytes().fold(true, |all, byte| all & self.ascii[usize::from(byte)]);
        (!body.is_empty() && (is_ascii_body || self.is_body(pipeline, body))).then_some(lead)
    }

    fn is_body(&self, pipeline: &Pipeline, body: &str) -> bool {
        let is_plain = |c: char| match c.is_ascii() {
            true => self.ascii[c as usize],
            false => !Traits::of(c).has(self.changing) && self.listed.binary_search(&c).is_err(),
        };
        let acts = |step: &Step| match step {
            Step::PadIdeographs => body.chars().any(is_ideograph),
            Step::StripMarks => body.chars().any(is_combining_mark),
            // The map may see the text in either case.
            Step::CharsMap(_) if self.lowercases && body.bytes().any(|byte| byte.is_ascii_uppercase()) => true,
            Step::CharsMap(map) => body.char_indices().any(|(at, _)| map.starts_key(body, at)),
            _ => false,
        };
        body.chars().all(is_plain) && !(self.asks_steps && pipeline.normalizer.steps.iter().any(acts))
    }
}

impl Lead {
    fn probe(pipeline: &Pipeline, lead: &str, sample: char) -> Option<Self> {
        let (text, mut buffers) = (&*format!("{lead}{sample}"), Default::default());
        let (source, input) =
            (Source { text, borrow_origins: false }, Aligned { text, runs: &Run::identity(text), bytes_at_zero: 0 });
        let normalized = pipeline.normalizer.run(source, input, Edges::default(), &mut buffers, |_| {}).ok()?;
        let is_plain = |text: &str| text.strip_suffix(sample).is_some_and(|before| before.chars().all(|c| is_lead(&c)));
        if !is_plain(normalized.text) || pipeline.added.normalized.find(normalized.text.as_bytes(), 0).is_some() {
            return None;
        }
        let (mut words, mut edited): (_, Vec<Edited>) =
            (Vec::new(), pipeline.stages.iter().map(|_| Edited::default()).collect());
        let mut visit = |aligned: Aligned, word: std::ops::Range<usize>| {
            let prefix = aligned.text[word.clone()].strip_suffix(sample).filter(|prefix| prefix.chars().count() <= 1);
            words.push(prefix.map(|prefix| {
                let own = word.start..word.start + prefix.len();
                let span = if own.is_empty() { Span::default() } else { spans::source_span(text, aligned, own, 0) };
                Self { len: lead.len() as u32, prefix: prefix.into(), span }
            }));
            Ok(())
        };
        pre_tokenize::run(&pipeline.stages, &mut edited, source, normalized, 0..normalized.text.len(), &mut visit)
            .ok()?;
        words.pop()?.filter(|found| words.is_empty() && found.span.end <= found.len)
    }
}
