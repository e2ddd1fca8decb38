//! Treebanks in CoNLL-U, and tagging files with a word and its tag on each line.

mod blocks;
mod layout;
mod sample;
mod sentence;

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use self::blocks::{Block, Blocks};
use self::layout::{Chosen, Layout};
use self::sentence::SentenceParser;
use super::{Detokenized, Spacing};
use crate::align::tags::{EntityBuilder, Mark, Notation, Tag};
use crate::align::{Budget, Entity, LabelOptions, Labels};
use crate::files::{Input, Lines};
use crate::{Batch, Error, Options, Result, Span, Tokenizer, Unit, bad_input};

/// A tagging file's layout is judged from this many lines, if they have entities.
const FAIR_SAMPLE_LINES: usize = 500;
/// Where entities are rare or absent, the sample grows up to this many lines or bytes.
const MAX_SAMPLE_LINES: usize = 16_000;
const MAX_SAMPLE_BYTES: usize = 1 << 22;

/// A sentence with its words placed in its text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Sentence {
    /// The `# text` line, or else what the words spell.
    pub text: String,
    /// The syntactic words. Empty nodes are not words.
    pub words: Vec<String>,
    /// In code points. The words of a multiword token share its span, unless together they spell it.
    pub word_spans: Vec<Span>,
    /// Each word's tag. In CoNLL-U it is the universal part of speech.
    pub tags: Vec<String>,
    /// All columns of each word's line.
    pub columns: Vec<Vec<String>>,
    /// The comments of the form `# name = value`.
    pub metadata: Vec<(String, String)>,
    /// The line that it starts on, from 1.
    pub line: usize,
    /// How its file spells tags, if the sample showed that.
    notation: Option<Notation>,
}

impl Sentence {
    /// The entities that the tags mark, in IOB1, BIO, BIOES, BILOU or BMES, spelled like `B-PER`, `b_per` or `PER-B`.
    /// Tags with no type give entities with an empty name. A tag with no prefix marks its word alone.
    pub fn entities(&self) -> Vec<Entity> {
        let mut builder = EntityBuilder::default();
        for (tag, &span) in self.read_tags().zip(&self.word_spans) {
            builder.tag(match tag {
                Tag::Bare(name) => Tag::Marked(Mark::Single, name),
                other => other,
            });
            builder.cover(span);
        }
        builder.finish()
    }

    fn read_tags(&self) -> impl Iterator<Item = Tag<'_>> {
        // Where the file's sample did not show how tags are spelled, the sentence's own tags must.
        let notation = self.notation.unwrap_or_else(|| Notation::of(self.tags.iter().map(String::as_str)));
        self.tags.iter().map(move |tag| notation.read(tag))
    }

    /// The text and the spans alone.
    pub fn detokenized(&self) -> Detokenized {
        Detokenized { text: self.text.clone(), spans: self.word_spans.clone() }
    }
}

/// What the lines of a file hold.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum ConllFormat {
    /// The ten columns of Universal Dependencies, or those that `# global.columns` names.
    Conllu,
    /// A word and its tags, in columns that are judged from the first sentences. The text is detokenized unless it is
    /// given.
    Tagged(Spacing),
}

/// Streams the sentences of a file. It ends after an error.
pub struct ConllReader {
    blocks: Blocks,
    format: ConllFormat,
    chosen: Chosen,
    layout: Option<Layout>,
    /// The blocks that were read as a sample and are still to be given.
    ahead: VecDeque<Block>,
    /// What ended the file while the sample was read. The sentences before it come first.
    late_error: Option<Error>,
    has_failed: bool,
}

impl ConllReader {
    /// Opens a file, which may be compressed.
    pub fn open(path: impl AsRef<Path>, format: ConllFormat) -> Result<Self> {
        Ok(Self::new(Input::open(path.as_ref(), None)?, format))
    }

    /// Reads any stream, or a file in another encoding.
    pub fn new(input: Input, format: ConllFormat) -> Self {
        Self {
            blocks: Blocks::new(Lines::new(input)),
            format,
            chosen: Chosen::default(),
            layout: None,
            ahead: VecDeque::new(),
            late_error: None,
            has_failed: false,
        }
    }

    /// Takes the words from this column: counted from 0, or from the end if negative.
    #[must_use]
    pub fn word_column(mut self, column: Option<isize>) -> Self {
        self.chosen.word = column;
        self.layout = None;
        self
    }

    /// Takes the tags from this column: counted from 0, or from the end if negative.
    #[must_use]
    pub fn tag_column(mut self, column: Option<isize>) -> Self {
        self.chosen.tag = column;
        self.layout = None;
        self
    }

    /// The next sentence. The outer error ends the file; the inner one is only that sentence's.
    #[doc(hidden)]
    pub fn read(&mut self) -> Result<Option<Result<Sentence>>> {
        // Comments that stand alone go with the next sentence.
        let mut metadata = Vec::new();
        while let Some(block) = self.next_block()? {
            let layout = match self.layout.take() {
                Some(layout) if block.declaration().is_none() => layout,
                _ => self.judge_layout(&block)?,
            };
            let layout = &*self.layout.insert(layout);
            if let Some(fault) = block.fault {
                return Ok(Some(Err(fault)));
            }
            let mut lines = Vec::new();
            for line in block.lines.iter().filter(|line| Some(line.number) != layout.header) {
                if !layout.is_comment(line, lines.is_empty()) {
                    lines.push(line);
                } else if let Some((name, value)) = line.setting() {
                    metadata.push((name.to_owned(), value.to_owned()));
                }
            }
            if metadata.len() > blocks::MAX_LINES {
                let error = bad_input!("a sentence may have at most {} lines of comments", blocks::MAX_LINES);
                return Ok(Some(Err(self.locate(error, &block))));
            }
            if !lines.is_empty() {
                let spacing = match self.format {
                    ConllFormat::Conllu => Spacing::new(),
                    ConllFormat::Tagged(spacing) => spacing,
                };
                let parser = SentenceParser { file_name: self.blocks.file_name(), layout, spacing };
                return Ok(Some(parser.parse(&lines, metadata)));
            }
        }
        Ok(None)
    }

    fn locate(&self, error: Error, block: &Block) -> Error {
        let line = block.declaration().or(block.lines.first()).map_or(1, |line| line.number);
        error.at(format_args!("{}, line {line}", self.blocks.file_name()))
    }

    fn next_block(&mut self) -> Result<Option<Block>> {
        if let Some(block) = self.ahead.pop_front() {
            return Ok(Some(block));
        }
        self.late_error.take().map_or_else(|| self.blocks.read(), Err)
    }

    /// The layout of the file from the block `first` on.
    fn judge_layout(&mut self, first: &Block) -> Result<Layout> {
        let layout = match self.format {
            ConllFormat::Conllu => Layout::of_treebank(first, self.chosen),
            ConllFormat::Tagged(_) => self.layout_of_sample(first),
        };
        layout.map_err(|error| self.locate(error, first))
    }

    /// Judges from ever longer samples, so that a file in a slow pipe is not waited for longer than it must be.
    fn layout_of_sample(&mut self, first: &Block) -> Result<Layout> {
        let bytes_of = |block: &Block| block.lines.iter().map(|line| line.text.len()).sum::<usize>();
        let mut lines = first.lines.len();
        let mut bytes = bytes_of(first);
        let mut taken = 0;
        let mut wanted_lines = 2;
        loop {
            let mut can_grow = true;
            while can_grow && lines < wanted_lines {
                match self.peek(taken).filter(|block| block.declaration().is_none() && bytes < MAX_SAMPLE_BYTES) {
                    Some(block) => {
                        lines += block.lines.len().max(1);
                        bytes += bytes_of(block);
                        taken += 1;
                    }
                    None => can_grow = false,
                }
            }
            let sample: Vec<&Block> = [first].into_iter().chain(self.ahead.iter().take(taken)).collect();
            let layout = Layout::of_sample(&sample, self.chosen);
            // Two columns leave no choice once the entity tags have been seen.
            let is_settled = |layout: &Layout| layout.has_entities && (layout.width == 2 || lines >= FAIR_SAMPLE_LINES);
            if !can_grow || lines >= MAX_SAMPLE_LINES || layout.as_ref().is_ok_and(is_settled) {
                return layout;
            }
            wanted_lines = (2 * lines).clamp(2, MAX_SAMPLE_LINES);
        }
    }

    /// The block at this distance ahead, which is at most one more than have been read.
    fn peek(&mut self, index: usize) -> Option<&Block> {
        if index == self.ahead.len() && self.late_error.is_none() {
            match self.blocks.read() {
                Ok(block) => self.ahead.extend(block),
                Err(error) => self.late_error = Some(error),
            }
        }
        self.ahead.get(index)
    }
}

impl Iterator for ConllReader {
    type Item = Result<Sentence>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = if self.has_failed { None } else { self.read().transpose().map(Result::flatten) };
        self.has_failed = !matches!(next, Some(Ok(_)));
        next
    }
}

/// The distinct tags other than `O`, if there are some and none has a prefix.
fn bare_tags(sentences: &[Sentence]) -> Option<BTreeSet<&str>> {
    let mut names = BTreeSet::new();
    for tag in sentences.iter().flat_map(Sentence::read_tags) {
        match tag {
            Tag::Outside => {}
            Tag::Marked(..) => return None,
            Tag::Bare(name) => _ = names.insert(name),
        }
    }
    (!names.is_empty()).then_some(names)
}

/// Windows over tagged sentences, with their labels. Tags without prefixes, such as parts of speech, stay as they are.
pub fn label_sentences<S>(
    sentences: &[Sentence],
    tokenizer: &Tokenizer,
    budget: Budget,
    options: &LabelOptions,
) -> Result<(Batch<S>, Labels)>
where
    S: AsRef<str> + From<String> + Sync,
{
    let mut options = options.clone();
    if let Some(tags) = bare_tags(sentences) {
        let mut names = match options.given_names() {
            Some(given) => given.to_vec(),
            None => tags.into_iter().map(String::from).collect(),
        };
        if !names.iter().any(|name| name == "O") {
            names.push("O".into());
        }
        options = options.word_tags(names);
    }
    let at_line = |error: Error| match error.row().and_then(|(row, cause)| Some((sentences.get(row)?.line, cause))) {
        Some((line, cause)) => cause.at(format_args!("the sentence at line {line}")),
        None => error,
    };
    let texts = sentences.iter().map(|sentence| S::from(sentence.text.clone()));
    let windows = tokenizer.windows(texts, None, budget, &Options::new().unit(Unit::Char)).map_err(at_line)?;
    let labels =
        windows.label(&sentences.iter().map(Sentence::entities).collect::<Vec<_>>(), &options).map_err(at_line)?;
    Ok((windows, labels))
}
