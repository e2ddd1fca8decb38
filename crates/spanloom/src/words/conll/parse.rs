//! From the lines of one sentence to its words, placed in its text.
//!
//! A treebank tells *tokens*, which stand in the text, from *words*, which have the tags: the token "du" is the words
//! "de" and "le". In other files the two are the same. Spans count code points.

use super::Sentence;
use super::blocks::Line;
use super::layout::Layout;
use crate::words::{Spacing, detokenize_in};
use crate::{Error, Result, Span, Unit, bad_input};

/// The cells of one line.
struct Row<'a> {
    line: usize,
    cells: Vec<&'a str>,
}

/// A token of the text, which in a treebank may stand for several words.
struct Token<'a> {
    line: usize,
    form: &'a str,
    /// How many words it stands for.
    words: usize,
    has_space_after: bool,
}

/// A sentence's rows, sorted into what stands in the text and what has tags.
struct Parts<'r, 'a> {
    tokens: Vec<Token<'a>>,
    /// The rows that are words. Multiword tokens and empty nodes are not.
    word_rows: Vec<&'r Row<'a>>,
}

/// Makes the sentences of one file.
pub(super) struct SentenceParser<'a> {
    pub file_name: &'a str,
    pub layout: &'a Layout,
    pub spacing: Spacing,
}

/// The two numbers of an id such as `3-4` or `3.1`.
fn two_numbers(id: &str, separator: char) -> Option<(usize, usize)> {
    let (first, second) = id.split_once(separator)?;
    Some((first.parse().ok()?, second.parse().ok()?))
}

/// Passes over the whitespace before a token. The token may itself be whitespace, such as a no-break space, so as little
/// as possible is passed over.
fn skip_to<'a>(token: &str, text: &'a str) -> &'a str {
    if text.starts_with(token) {
        return text;
    }
    let after_spaces = text.trim_start_matches(' ');
    if after_spaces.starts_with(token) { after_spaces } else { text.trim_start() }
}

impl SentenceParser<'_> {
    fn error(&self, line: usize, message: impl std::fmt::Display) -> Error {
        bad_input!("{}, line {line}: {message}", self.file_name)
    }

    /// Makes one sentence, but for its notation. `lines` are not empty, and have no comments among them.
    pub fn parse(&self, lines: &[&Line], metadata: Vec<(String, String)>) -> Result<Sentence> {
        let columns = self.layout.columns(lines);
        let mut rows = Vec::with_capacity(lines.len());
        for line in lines {
            let cells = self.layout.cells(line, columns.width).map_err(|error| self.error(line.number, error))?;
            rows.push(Row { line: line.number, cells });
        }
        let Parts { tokens, word_rows } = match self.layout.id {
            Some(id_column) => self.treebank_tokens(&rows, id_column)?,
            None => Parts {
                tokens: rows.iter().map(|row| self.token(row, columns.word, 1)).collect(),
                word_rows: rows.iter().collect(),
            },
        };

        let mut sentence = Sentence { line: lines[0].number, ..Sentence::default() };
        for row in word_rows {
            let tag = row.cells[columns.tag];
            if tag.trim().is_empty() && self.layout.id.is_none() {
                return Err(self.error(row.line, "this line has no tag; give it one, such as O"));
            }
            sentence.words.push(row.cells[columns.word].into());
            sentence.tags.push(tag.into());
            sentence.columns.push(row.cells.iter().map(|&cell| cell.into()).collect());
        }

        let given_text = metadata.iter().find(|(name, _)| name == "text").map(|(_, text)| text.clone());
        sentence.metadata = metadata;
        if given_text.is_none() && self.layout.misc.is_none() && self.layout.id.is_none() {
            let detokenized = detokenize_in(&sentence.words, &self.spacing, Unit::Char);
            sentence.text = detokenized.text;
            sentence.word_spans = detokenized.spans;
        } else {
            sentence.text = given_text.unwrap_or_else(|| self.spell(&tokens));
            sentence.word_spans = self.place(&tokens, &sentence)?;
        }
        Ok(sentence)
    }

    fn token<'a>(&self, row: &Row<'a>, word_column: usize, words: usize) -> Token<'a> {
        let notes = self.layout.misc.and_then(|column| row.cells.get(column)).copied().unwrap_or_default();
        Token {
            line: row.line,
            // A word that is a space takes no room of its own, as in `detokenize_in`.
            form: row.cells[word_column].trim_matches(' '),
            words,
            has_space_after: !notes.split('|').any(|note| note == "SpaceAfter=No"),
        }
    }

    /// Sorts the rows of a treebank by their ids: `3` is a word, `3-4` a multiword token, and `3.1` an empty node.
    fn treebank_tokens<'r, 'a>(&self, rows: &'r [Row<'a>], id_column: usize) -> Result<Parts<'r, 'a>> {
        let mut tokens = Vec::new();
        let mut word_rows = Vec::new();
        let first_id = rows[0].cells[id_column];
        // This is the id that the next word must have. Some corpora count from 0.
        let mut next = if first_id == "0" || first_id.starts_with("0-") { 0 } else { 1 };
        // The words before this id belong to a token already.
        let mut covered = next;
        for row in rows {
            if row.cells[self.layout.word].is_empty() {
                return Err(self.error(row.line, "this line has no word; give it one, or _"));
            }
            let id = row.cells[id_column];
            let range =
                two_numbers(id, '-').filter(|&(first, last)| first == next && first >= covered && last >= first);
            if let Some((first, last)) = range {
                covered = last.saturating_add(1);
                tokens.push(self.token(row, self.layout.word, covered - first));
            } else if id.parse() == Ok(next) {
                if next >= covered {
                    tokens.push(self.token(row, self.layout.word, 1));
                }
                word_rows.push(row);
                next += 1;
            } else if two_numbers(id, '.').is_none() {
                let message =
                    format_args!("the id is {id:?} where {next} should come; is a line or a blank line missing?");
                return Err(self.error(row.line, message));
            }
        }
        if covered > next {
            let last_line = rows[rows.len() - 1].line;
            return Err(self.error(last_line, "the sentence ends inside a multiword token; is the file cut off?"));
        }
        Ok(Parts { tokens, word_rows })
    }

    /// The text of a sentence that has no `# text` line.
    fn spell(&self, tokens: &[Token]) -> String {
        if self.layout.misc.is_none() {
            let forms: Vec<&str> = tokens.iter().map(|token| token.form).collect();
            return detokenize_in(&forms, &self.spacing, Unit::Char).text;
        }
        let mut text = String::new();
        for token in tokens {
            text.push_str(token.form);
            if token.has_space_after || token.form.is_empty() {
                text.push(' ');
            }
        }
        text.truncate(text.trim_end_matches(' ').len());
        text
    }

    /// Lays the tokens along the text, and gives each word's span.
    fn place(&self, tokens: &[Token], sentence: &Sentence) -> Result<Vec<Span>> {
        let mut spans = Vec::with_capacity(sentence.words.len());
        let mut rest = sentence.text.as_str();
        let mut position = 0;
        for &Token { line, form, words, .. } in tokens {
            let at_token = skip_to(form, rest);
            let start = position + Unit::Char.len_of(&rest[..rest.len() - at_token.len()]);
            position = start + Unit::Char.len_of(form);
            rest = at_token.strip_prefix(form).ok_or_else(|| {
                let advice = "correct one of them";
                self.error(
                    line,
                    format_args!("the token {form:?} is not what comes next in the `# text` line; {advice}"),
                )
            })?;

            let own = &sentence.words[spans.len()..][..words];
            if words > 1 && own.concat() == form {
                let mut word_start = start;
                for word in own {
                    let word_end = word_start + Unit::Char.len_of(word);
                    spans.push((word_start..word_end).into());
                    word_start = word_end;
                }
            } else {
                spans.extend(std::iter::repeat_n(Span::from(start..position), words));
            }
        }
        if !rest.trim().is_empty()
            && let Some(last) = tokens.last()
        {
            let left: String = rest.trim().chars().take(40).collect();
            return Err(
                self.error(last.line, format_args!("the `# text` line goes on with {left:?}; is the file cut off?"))
            );
        }
        Ok(spans)
    }
}
