//! A CoNLL file as blocks of lines with blank lines between them, and a line's cells.
//!
//! A block is given out as soon as its blank line is read. The `-DOCSTART-` lines of CoNLL-2003 are left out.

use crate::files::Lines;
use crate::{Error, Result};

/// The most lines in a sentence.
pub(super) const MAX_LINES: usize = 1 << 22;
/// The most cells in a sentence.
const MAX_CELLS: usize = 1 << 24;

const BLANKS: [char; 2] = [' ', '\t'];

/// A line that is not blank.
pub(super) struct Line {
    pub number: usize,
    pub text: String,
}

impl Line {
    pub fn trimmed(&self) -> &str {
        self.text.trim_matches(BLANKS)
    }

    /// Whether it is a comment or has a word such as a hashtag, which only the file's layout can tell apart.
    pub fn starts_with_hash(&self) -> bool {
        self.trimmed().starts_with('#')
    }

    pub fn is_indented(&self) -> bool {
        self.text.starts_with(BLANKS)
    }

    pub fn has_tabs(&self) -> bool {
        self.trimmed().contains('\t')
    }

    /// The name and the value of a comment of the form `# name = value`.
    pub fn setting(&self) -> Option<(&str, &str)> {
        let (name, value) = self.trimmed().strip_prefix('#')?.split_once('=')?;
        Some((name.trim(), value.trim()))
    }

    /// The cells between tabs, or if it has none between runs of spaces. Blanks at the line's ends do not count.
    pub fn cells(&self) -> Vec<&str> {
        cells_of(self.trimmed()).collect()
    }

    /// The cells between tabs, with those at the line's ends that are blank.
    pub fn all_tab_cells(&self) -> Vec<&str> {
        self.text.split('\t').map(trim_cell).collect()
    }
}

fn cells_of(line: &str) -> impl Iterator<Item = &str> {
    let separator = if line.contains('\t') { '\t' } else { ' ' };
    line.split(separator).filter(move |cell| separator == '\t' || !cell.is_empty()).map(trim_cell)
}

/// Trims the spaces around a cell. A cell of nothing but spaces is a word that is a space, and stays.
fn trim_cell(cell: &str) -> &str {
    match cell.trim_matches(' ') {
        "" => cell,
        trimmed => trimmed,
    }
}

/// The lines up to a blank one: a sentence with its comments, or comments alone.
#[derive(Default)]
pub(super) struct Block {
    pub lines: Vec<Line>,
    /// Why the block cannot be a sentence. Later blocks can still be read.
    pub fault: Option<Error>,
}

impl Block {
    /// The size of its lines' text.
    pub fn bytes(&self) -> usize {
        self.lines.iter().map(|line| line.text.len()).sum()
    }

    /// The comment `# global.columns = ID FORM …` of CoNLL-U Plus, which names the columns from there on.
    pub fn declaration(&self) -> Option<&Line> {
        let mut comments = self.lines.iter().take_while(|line| line.starts_with_hash());
        comments.find(|line| line.setting().is_some_and(|(name, _)| name == "global.columns"))
    }
}

/// Reads a file block by block.
pub(super) struct Blocks {
    lines: Lines,
    /// Whether the rest of a block that was too long is still to be passed over.
    is_in_long_block: bool,
    /// A terminal would wait for more input if it were read again after its end.
    has_ended: bool,
}

impl Blocks {
    pub fn new(lines: Lines) -> Self {
        Self { lines, is_in_long_block: false, has_ended: false }
    }

    pub fn file_name(&self) -> &str {
        self.lines.name()
    }

    /// Whether the next block may be long in coming, as from a pipe or a terminal.
    pub fn is_live(&self) -> bool {
        self.lines.is_live()
    }

    /// The next block. After an error the file cannot be read further.
    pub fn read(&mut self) -> Result<Option<Block>> {
        let mut block = Block::default();
        let mut cells = 0;
        while !self.has_ended && self.lines.advance()? {
            if self.lines.bytes().iter().all(|byte| matches!(byte, b' ' | b'\t')) {
                self.is_in_long_block = false;
                if block.lines.is_empty() && block.fault.is_none() {
                    continue;
                }
                return Ok(Some(block));
            }
            if self.is_in_long_block {
                continue;
            }
            let text = match self.lines.text() {
                Ok(text) => text,
                Err(error) => {
                    block.fault.get_or_insert(error);
                    continue;
                }
            };
            let trimmed = text.trim_matches(BLANKS);
            if trimmed.starts_with("-DOCSTART-") {
                continue;
            }
            cells += cells_of(trimmed).count();
            if block.lines.len() == MAX_LINES || cells > MAX_CELLS {
                self.is_in_long_block = true;
                let fault = self.lines.error(format_args!(
                    "a sentence may have at most {MAX_LINES} lines and {MAX_CELLS} cells; put blank lines between them"
                ));
                return Ok(Some(Block { lines: Vec::new(), fault: Some(fault) }));
            }
            block.lines.push(Line { number: self.lines.number(), text: text.into() });
        }
        self.has_ended = true;
        let is_empty = block.lines.is_empty() && block.fault.is_none();
        Ok((!is_empty).then_some(block))
    }
}
