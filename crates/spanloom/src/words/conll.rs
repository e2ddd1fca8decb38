//! Treebanks in CoNLL-U, and tagging files with a word and its tag on each line.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Detokenized, Spacing, detokenize};
use crate::align::{Budget, Entity, LabelOptions, Labels, Scheme, parse_tag};
use crate::files::{Input, Lines};
use crate::{Batch, Error, Options, Result, Span, Tokenizer, Unit, bad_input};

/// The most lines in a sentence.
const MAX_LINES: usize = 1 << 22;
/// In a sentence.
const MAX_CELLS: usize = 1 << 24;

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
}

impl Sentence {
    /// The entities that the tags mark, in IOB1, BIO, BIOES or BILOU. A tag with no prefix marks its word alone.
    pub fn entities(&self) -> Vec<Entity> {
        let (mut found, mut is_open) = (Vec::<Entity>::new(), false);
        for (tag, &span) in self.tags.iter().zip(&self.word_spans) {
            match (parse_tag(tag), found.last_mut()) {
                (Some(('I' | 'E', name)), Some(last)) if is_open && last.name == name => last.span.end = span.end,
                (Some(_), Some(last)) if last.span == span => {}
                (Some((_, name)), _) => found.push(Entity::new(span, name)),
                (None, _) => {}
            }
            is_open = tag.starts_with("B-") || tag.starts_with("I-");
        }
        found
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
    /// The ten columns of Universal Dependencies.
    Conllu,
    /// A word first and a tag last, or in numbered lines second and third. The text is detokenized unless it is given.
    Tagged(Spacing),
}

/// Streams the sentences of a file. It ends after an error.
pub struct ConllReader {
    lines: Lines,
    format: ConllFormat,
    /// In a tagging file: how many columns the lines have, and whether the first is a number.
    shape: Option<(usize, bool)>,
    has_failed: bool,
}

/// A line's number and its columns.
type Row = (usize, Vec<String>);

/// A token of the text with the words that it stands for.
struct Surface<'a> {
    row: &'a Row,
    form: &'a str,
    words: usize,
}

impl ConllReader {
    /// Opens a file, which may be compressed.
    pub fn open(path: impl AsRef<Path>, format: ConllFormat) -> Result<Self> {
        Ok(Self::new(Input::open(path.as_ref(), None)?, format))
    }

    /// Reads any stream, or a file in another encoding.
    pub fn new(input: Input, format: ConllFormat) -> Self {
        Self { lines: Lines::new(input), format, shape: None, has_failed: false }
    }

    fn error(&self, line: usize, message: impl std::fmt::Display) -> Error {
        bad_input!("{}, line {line}: {message}", self.lines.name())
    }

    /// The next sentence. The outer error ends the file; the inner one is only that sentence's.
    #[doc(hidden)]
    pub fn read(&mut self) -> Result<Option<Result<Sentence>>> {
        let (mut sentence, mut rows, mut cells) = (Sentence::default(), Vec::<Row>::new(), 0);
        while self.lines.advance()? {
            let (line, is_conllu) =
                (self.lines.text()?.trim_matches([' ', '\t']), matches!(self.format, ConllFormat::Conllu));
            // In a tagging file, `#` can also be a word.
            let is_comment = line.starts_with('#')
                && (is_conllu
                    || (rows.is_empty()
                        && !line.contains('\t')
                        && (line.contains(" = ") || line.starts_with("# new"))));
            if line.is_empty() && !rows.is_empty() {
                break;
            } else if rows.len() + sentence.metadata.len() == MAX_LINES {
                return Err(self.lines.error(format_args!(
                    "a sentence may have at most {MAX_LINES} lines; put blank lines between them"
                )));
            } else if is_comment {
                sentence
                    .metadata
                    .extend(line[1..].split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into())));
            } else if !line.is_empty() && !line.starts_with("-DOCSTART-") {
                let separator = if line.contains('\t') { '\t' } else { ' ' };
                let columns = line.split(separator).filter(|column| separator == '\t' || !column.is_empty());
                cells += columns.clone().count();
                if cells > MAX_CELLS {
                    return Err(self.lines.error(format_args!(
                        "a sentence may have at most {MAX_CELLS} cells; put blank lines between them"
                    )));
                }
                rows.push((self.lines.number(), columns.map(|column| column.trim_matches(' ').into()).collect()));
            }
        }
        let Some(first) = rows.first() else { return Ok(None) };
        sentence.line = first.0;
        let text = sentence.metadata.iter().find(|(name, _)| name == "text").map(|(_, text)| text.clone());
        let filled = match self.format {
            ConllFormat::Conllu => self.treebank(&rows, text, &mut sentence),
            ConllFormat::Tagged(spacing) => self.tagged(rows, text, &spacing, &mut sentence),
        };
        Ok(Some(filled.map(|()| sentence)))
    }

    fn treebank(&self, rows: &[Row], text: Option<String>, sentence: &mut Sentence) -> Result<()> {
        let (mut surfaces, mut covered) = (Vec::new(), 0);
        for row @ (line, columns) in rows {
            if columns.len() != 10 || columns[1].is_empty() {
                return Err(self.error(
                    *line,
                    format_args!("CoNLL-U has 10 columns with tabs between them, but this line has {}", columns.len()),
                ));
            }
            let (id, next) = (&columns[0], sentence.words.len() + 1);
            let numbers = |separator| {
                id.split_once(separator).and_then(|(a, b)| a.parse::<usize>().ok().zip(b.parse::<usize>().ok()))
            };
            if let Some((_, last)) =
                numbers('-').filter(|&(first, last)| first == next && first > covered && last >= first)
            {
                surfaces.push(Surface { row, form: &columns[1], words: last - next + 1 });
                covered = last;
            } else if id.parse() == Ok(next) {
                surfaces.extend((next > covered).then_some(Surface { row, form: &columns[1], words: 1 }));
                sentence.words.push(columns[1].clone());
                sentence.tags.push(columns[3].clone());
                sentence.columns.push(columns.clone());
            } else if numbers('.').is_none() {
                return Err(self.error(
                    *line,
                    format_args!("the id is {id:?} where {next} should come; is a line or a blank line missing?"),
                ));
            }
        }
        if covered > sentence.words.len() {
            return Err(
                self.error(rows[rows.len() - 1].0, "the sentence ends inside a multiword token; is the file cut off?")
            );
        }
        let spelled = || {
            let gap = |surface: &Surface| {
                if surface.row.1[9].split('|').any(|note| note == "SpaceAfter=No") { "" } else { " " }
            };
            surfaces
                .iter()
                .flat_map(|surface| [surface.form, gap(surface)])
                .collect::<String>()
                .trim_end_matches(' ')
                .to_owned()
        };
        sentence.text = text.unwrap_or_else(spelled);
        sentence.word_spans = self.place(&surfaces, sentence)?;
        Ok(())
    }

    fn tagged(
        &mut self,
        rows: Vec<Row>,
        text: Option<String>,
        spacing: &Spacing,
        sentence: &mut Sentence,
    ) -> Result<()> {
        let is_numbered =
            rows[0].1.len() >= 3 && rows.iter().zip(1..).all(|(row, number)| row.1[0] == number.to_string());
        let (width, is_numbered) = *self.shape.get_or_insert((rows[0].1.len().max(2), is_numbered));
        if let Some((line, columns)) = rows.iter().find(|row| row.1.len() != width) {
            return Err(self.error(
                *line,
                format_args!(
                    "this line has {} columns, not {width}; give a word and its tag, with a tab between",
                    columns.len()
                ),
            ));
        }
        if width == 10 && is_numbered {
            return self.treebank(&rows, text, sentence);
        }
        let (word, tag) = if is_numbered { (1, 2) } else { (0, width - 1) };
        (sentence.words, sentence.tags) = rows.iter().map(|row| (row.1[word].clone(), row.1[tag].clone())).unzip();
        if let Some(text) = text {
            sentence.text = text;
            sentence.word_spans = self.place(
                &rows.iter().map(|row| Surface { row, form: &row.1[word], words: 1 }).collect::<Vec<_>>(),
                sentence,
            )?;
        } else {
            Detokenized { text: sentence.text, spans: sentence.word_spans } = detokenize(&sentence.words, spacing);
        }
        sentence.columns = rows.into_iter().map(|row| row.1).collect();
        Ok(())
    }

    /// Lays the tokens along the text.
    fn place(&self, surfaces: &[Surface], sentence: &Sentence) -> Result<Vec<Span>> {
        let (mut spans, mut rest, mut position) = (Vec::new(), &sentence.text[..], 0);
        for &Surface { row, form, words } in surfaces {
            let solid = if rest.starts_with(form) { rest } else { rest.trim_start() };
            let missing = || {
                self.error(
                    row.0,
                    format_args!("the token {form:?} is not what comes next in the `# text` line; correct one of them"),
                )
            };
            let start = position + Unit::Char.len_of(&rest[..rest.len() - solid.len()]);
            (rest, position) = (solid.strip_prefix(form).ok_or_else(missing)?, start + Unit::Char.len_of(form));
            let (own, mut at) = (&sentence.words[spans.len()..][..words], start);
            let is_spelled = words == 1 || own.concat() == form;
            for word in own {
                let end = if is_spelled && words > 1 { at + Unit::Char.len_of(word) } else { position };
                spans.push((at..end).into());
                at = if is_spelled { end } else { start };
            }
        }
        match surfaces.last().filter(|_| !rest.trim().is_empty()) {
            Some(last) => Err(self.error(
                last.row.0,
                format_args!("the `# text` line goes on with {:.40}; is the file cut off?", rest.trim()),
            )),
            None => Ok(spans),
        }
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
    let tags: BTreeSet<&str> =
        sentences.iter().flat_map(|sentence| &sentence.tags).map(String::as_str).filter(|&tag| tag != "O").collect();
    let mut options = options.clone();
    if !tags.is_empty() && tags.iter().all(|&tag| parse_tag(tag) == Some(('I', tag))) {
        let mut names =
            options.given_names().map_or_else(|| tags.into_iter().map(String::from).collect(), <[_]>::to_vec);
        names.extend((!names.contains(&"O".into())).then(|| "O".into()));
        options = options.scheme(Scheme::Io).names(Some(names));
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
