//! What the first sentences of a tagging file show about its columns.
//!
//! No single line decides anything: a sentence may begin with a number, and a line may be broken.

use std::collections::BTreeMap;

use super::blocks::{Block, Line};
use crate::align::tags::{Notation, Tag, is_outside_spelling};
use crate::{Result, bad_input};

/// The phrase types of chunk tags, which look like entity tags and stand before them in the files of CoNLL-2003.
const PHRASES: &[&str] =
    &["NP", "VP", "PP", "ADJP", "ADVP", "SBAR", "PRT", "CONJP", "INTJ", "LST", "UCP", "NC", "VC", "PC"];

struct Row<'a> {
    cells: Vec<&'a str>,
    starts_sentence: bool,
}

/// What a column holds.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    /// Tags such as `B-PER`.
    Entities,
    /// Tags such as `B-NP`.
    Chunks,
    /// Much `O`, and otherwise types with no mark, if anything.
    MostlyOutside,
    Other,
}

/// The lines of a sample that have the usual number of cells.
pub(super) struct Sample<'a> {
    rows: Vec<Row<'a>>,
    pub width: usize,
    /// Whether most lines have tabs between their cells.
    pub has_tabs: bool,
    /// Whether most lines begin with a blank.
    pub is_indented: bool,
    /// Whether it has lines that are surely words, and nearly all of them have the usual number of cells.
    pub is_regular: bool,
}

/// Whether `part` is more than half of `whole`.
fn is_most(part: usize, whole: usize) -> bool {
    2 * part > whole
}

/// Whether `part` is at least nine tenths of `whole`, which is not 0.
fn is_nearly_all(part: usize, whole: usize) -> bool {
    whole > 0 && 10 * part >= 9 * whole
}

/// Whether a cell is a word's number: `3`, or in a treebank `3-4` or `3.1`.
fn is_id(cell: &str) -> bool {
    cell.splitn(2, ['-', '.']).all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The number of cells that most lines have. Of two that are as common, it is the one that comes first.
fn usual_width(lines: &[&Line]) -> usize {
    let widths: Vec<usize> = lines.iter().map(|line| line.cells().len()).filter(|&width| width >= 2).collect();
    // A last column may be empty on most lines, which then end in a tab.
    let widest = widths.iter().copied().max().unwrap_or(2);
    if lines.iter().all(|line| line.all_tab_cells().len() == widest) {
        return widest;
    }
    let mut counts = BTreeMap::<usize, usize>::new();
    for &width in &widths {
        *counts.entry(width).or_default() += 1;
    }
    widths.into_iter().rev().max_by_key(|width| counts[width]).unwrap_or(2)
}

impl<'a> Sample<'a> {
    /// `header` is the number of a line that names the columns, and `width` the number of columns if they are named.
    pub fn new(blocks: &[&'a Block], header: Option<usize>, width: Option<usize>) -> Self {
        let all_lines = || blocks.iter().flat_map(|block| &block.lines);
        // Lines that may be comments count only if there are no others.
        let has_plain_lines = all_lines().any(|line| !line.starts_with_hash());
        let is_used = |line: &&Line| {
            let may_be_comment = line.starts_with_hash() && (has_plain_lines || line.setting().is_some());
            !may_be_comment && Some(line.number) != header
        };
        let lines: Vec<&Line> = all_lines().filter(is_used).collect();
        let width = width.unwrap_or_else(|| usual_width(&lines));

        let mut rows = Vec::new();
        for block in blocks {
            for (index, line) in block.lines.iter().filter(is_used).enumerate() {
                let mut cells = line.cells();
                if cells.len() != width {
                    cells = line.all_tab_cells();
                }
                if cells.len() == width {
                    rows.push(Row { cells, starts_sentence: index == 0 });
                }
            }
        }
        let holds_for_most =
            |test: fn(&Line) -> bool| is_most(lines.iter().filter(|line| test(line)).count(), lines.len());
        let is_regular = has_plain_lines && is_nearly_all(rows.len(), lines.len());
        Self {
            rows,
            width,
            has_tabs: holds_for_most(Line::has_tabs),
            is_indented: holds_for_most(Line::is_indented),
            is_regular,
        }
    }

    /// The cells of one column, from top to bottom.
    pub fn column(&self, column: usize) -> impl Iterator<Item = &'a str> {
        self.rows.iter().map(move |row| row.cells[column])
    }

    fn count(&self, column: usize, test: impl Fn(&str) -> bool) -> usize {
        self.column(column).filter(|cell| test(cell)).count()
    }

    /// Whether the first column numbers the words: from 0 or 1 in each sentence, or on through the file.
    pub fn is_numbered(&self) -> bool {
        let mut numbers = 0;
        let mut in_order = 0;
        let mut previous: Option<u64> = None;
        for row in &self.rows {
            let Ok(number) = row.cells[0].parse::<u64>() else { continue };
            // The sample leaves out odd lines, so one number may be missing.
            let is_next = previous.is_some_and(|previous| matches!(number.checked_sub(previous), Some(1 | 2)));
            numbers += 1;
            let starts_anew = number <= 1 && (row.starts_sentence || previous != Some(number));
            in_order += usize::from(is_next || starts_anew);
            previous = Some(number);
        }
        let is_over_three_quarters_ids = 4 * self.count(0, is_id) > 3 * self.rows.len();
        self.width >= 3 && is_over_three_quarters_ids && is_most(in_order, numbers)
    }

    /// Whether the first column has ids such as `3-4`, of a token that stands for several words.
    pub fn has_multiword_tokens(&self) -> bool {
        self.column(0).any(|cell| cell.contains('-') && is_id(cell))
    }

    /// Judges what a column holds.
    pub fn content(&self, column: usize) -> Content {
        let notation = Notation::of(self.column(column));
        let mut types = Vec::new();
        let mut outside = 0;
        for cell in self.column(column) {
            match notation.read(cell) {
                Tag::Marked(_, name) => types.push(name),
                _ if is_outside_spelling(cell) || cell.is_empty() => outside += 1,
                _ => {}
            }
        }
        if !types.is_empty() && is_nearly_all(types.len() + outside, self.rows.len()) {
            let phrases = types.iter().filter(|name| PHRASES.contains(name)).count();
            return if is_most(phrases, types.len()) { Content::Chunks } else { Content::Entities };
        }
        let is_one_third_outside = 3 * self.count(column, |cell| cell == "O") >= self.rows.len().max(1);
        if is_one_third_outside {
            return Content::MostlyOutside;
        }
        Content::Other
    }

    /// The column of the words: the first, or the second after numbers or tags.
    pub fn word_column(&self, is_numbered: bool, tag_column: Option<usize>) -> Result<usize> {
        let mut column = usize::from(is_numbered);
        let has_tags_first = || {
            // Words such as "I" and "B" look like tags with no type.
            let is_typed = self.column(column).any(|cell| cell.len() > 2);
            let is_last_free = self.content(self.width - 1) == Content::Other;
            self.content(column) == Content::Entities
                && is_typed
                && is_last_free
                && self.count(column, |cell| cell == "O") > 0
        };
        if column + 1 < self.width && (tag_column == Some(column) || has_tags_first()) {
            column += 1;
        }
        let has_other_choice = self.width > column + 2;
        if has_other_choice && self.identifies_sentences(column) {
            return Err(bad_input!(
                "column {column}, with {:?}, seems to number or name the sentences and not to hold the words; say which \
                 column does, counting from 0, as in --word-column {next} or word_column={next}",
                self.rows[0].cells[column],
                next = column + 1
            ));
        }
        Ok(column)
    }

    /// Whether a column has only numbers, or one value for each whole sentence, as words never do.
    fn identifies_sentences(&self, column: usize) -> bool {
        let pairs = || self.rows.windows(2).filter(|pair| !pair[1].starts_sentence);
        let repeats = |column: usize| pairs().filter(|pair| pair[0].cells[column] == pair[1].cells[column]).count();
        let pair_count = pairs().count();
        let is_constant = is_nearly_all(repeats(column), pair_count);
        let is_numeric = is_nearly_all(self.count(column, is_id), self.rows.len());
        // A list of numbers, or one word again and again, has the same part of speech next to it throughout.
        (is_constant || is_numeric) && !is_most(repeats(column + 1), pair_count) && pair_count > 0
    }

    /// The column of the tags. It is `usual`, unless another has the entities.
    pub fn tag_column(&self, word_column: usize, usual: usize) -> Result<usize> {
        let holding = |content: Content| -> Vec<usize> {
            (0..self.width).filter(|&column| column != word_column && self.content(column) == content).collect()
        };
        let entities = holding(Content::Entities);
        let Some((&first, others)) = entities.split_first() else {
            // The sample may have no entity yet, or types with no marks.
            let is_usual_fit = if self.content(usual) == Content::Chunks {
                usual + 1 == self.width
            } else {
                self.count(usual, |cell| cell == "O") > 0
            };
            if is_usual_fit {
                return Ok(usual);
            }
            return Ok(holding(Content::MostlyOutside).first().copied().unwrap_or(usual));
        };
        // Corpora with nested entities give the outer ones first, and the few inner ones in a later column.
        if first == usual || others.iter().all(|&other| self.is_nested(other, first)) {
            return Ok(first);
        }
        if entities.contains(&usual) {
            return Ok(usual);
        }
        Err(bad_input!(
            "the columns {entities:?}, counting from 0, all have entity tags; say which to read, as in --tag-column {first} \
             or tag_column={first}"
        ))
    }

    /// Whether one column marks only words that another marks too, and at most half of them.
    fn is_nested(&self, inner: usize, outer: usize) -> bool {
        let is_marked = |cell: &str| !cell.is_empty() && !is_outside_spelling(cell);
        let is_within = self.rows.iter().all(|row| !is_marked(row.cells[inner]) || is_marked(row.cells[outer]));
        is_within && !is_most(self.count(inner, is_marked), self.count(outer, is_marked))
    }
}
