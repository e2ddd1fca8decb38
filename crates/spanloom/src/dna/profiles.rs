//! The species in other tools' tables: MetaPhlAn profiles, GTDB-Tk summaries, and plain lists.

use std::path::Path;

use super::species::{SUGGESTIONS, species_field};
use super::{Match, SpeciesTable};
use crate::files::{Dialect, Input, Lines, MAX_TITLE_LINES, Rows, Verdict, judge_header};
use crate::{Result, bad_input, cancel};

/// What a name stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resolution {
    /// The name as it was given.
    pub name: String,
    /// The id and how it was found. `None` if it is unknown.
    pub found: Option<(u32, Match)>,
    /// For an unknown species, what it may have been meant as.
    pub suggestions: Vec<String>,
    /// `false` for a lineage that stops above the species, and for unclassified rows.
    pub is_species: bool,
    /// In a GTDB-Tk summary, the genome. In another table, the first column if that is not the name itself.
    pub genome: Option<String>,
    /// Its line in the file, or 0.
    pub line: usize,
}

/// Headers of the column with the names, best first.
const HEADERS: [&str; 6] = ["classification", "clade_name", "taxonomy", "lineage", "species", "name"];

/// Whether a cell starts with the letter of a rank, as `d__Bacteria;p__Bacillota` does.
fn is_lineage(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'a'..=b'z', b'_', b'_', ..])
}

fn is_blank(text: &str) -> bool {
    text.trim_matches(['\t', ' ', ',', ';', '"']).is_empty()
}

/// The trimmed cells of a line of the sample. MetaPhlAn writes its header as a comment.
fn cells(line: &str, delimiter: char) -> Vec<String> {
    let cells = Dialect::new(delimiter).split(line.trim_start_matches('#')).unwrap_or_default();
    cells.iter().map(|cell| cell.trim().to_owned()).collect()
}

/// Where a table has its names.
struct Layout {
    delimiter: char,
    /// How many lines stand above the first row of data.
    skipped: usize,
    /// The titles of the columns. It is empty if the table has no header.
    header: Vec<String>,
    /// The index of the column with the names.
    column: usize,
}

impl Layout {
    /// Finds the first line that has one of these `names` and is a header.
    fn by_header(sample: &[String], names: &[&str]) -> Option<Self> {
        for (at, line) in sample.iter().enumerate().take(MAX_TITLE_LINES) {
            for delimiter in ['\t', ',', ';'] {
                let header = cells(line, delimiter);
                let position = |name: &&str| header.iter().position(|cell| cell.eq_ignore_ascii_case(name));
                let Some(column) = names.iter().find_map(position) else { continue };
                if judge_header(sample, at, column, Dialect::new(delimiter)) != Verdict::Data {
                    return Some(Self { delimiter, skipped: at + 1, header, column });
                }
            }
        }
        None
    }

    /// Takes the first column that has a lineage, or else the first of all.
    fn by_content(sample: &[String]) -> Self {
        let mut layout = Self { delimiter: '\t', skipped: 0, header: Vec::new(), column: 0 };
        let filled: Vec<_> = sample.iter().enumerate().filter(|(_, line)| !is_blank(line)).collect();
        for (lines_above, (_, line)) in filled.iter().enumerate() {
            let Some(column) = cells(line, '\t').iter().position(|cell| is_lineage(cell)) else { continue };
            layout.column = column;
            // A single line above the first lineage is a header, if it has columns and is no unclassified row.
            let (at, top) = filled[0];
            if lines_above == 1 && top.contains('\t') && !top.to_lowercase().starts_with("un") {
                layout.skipped = at + 1;
                layout.header = cells(top, '\t');
            }
            break;
        }
        layout
    }

    fn genome_column(&self) -> Option<usize> {
        let named = self.header.iter().position(|title| title.eq_ignore_ascii_case("user_genome"));
        // Without GTDB-Tk's title, the first column names the genome, unless it holds the species.
        if named.is_none() && self.column > 0 { Some(0) } else { named }
    }

    /// Whether a row is blank, a comment, or the header again, as tables that were joined have it.
    fn passes_over(&self, cells: &[String]) -> bool {
        let is_header = cells.iter().map(|cell| cell.trim()).eq(&self.header);
        is_header || cells[0].starts_with('#') || cells.iter().all(|cell| is_blank(cell))
    }
}

impl SpeciesTable {
    /// Finds a name, or else suggestions for it.
    pub fn resolve(&self, name: &str) -> Resolution {
        cancel::tick(4096);
        let found = self.find(name);
        let lower = name.to_lowercase();
        let is_unclassified = lower.starts_with("unclassified") || ["", "unknown", "n/a"].contains(&&*lower);
        let is_species = match species_field(name) {
            _ if found.is_some() => true,
            Some(field) => !field.is_empty(),
            None => !is_lineage(name) && !is_unclassified,
        };
        let wanted = if found.is_none() && is_species { SUGGESTIONS } else { 0 };
        let suggestions = self.suggest(name, wanted).into_iter().map(String::from).collect();
        Resolution { name: name.into(), found, suggestions, is_species, genome: None, line: 0 }
    }

    /// Resolves every row of a table. Without a `column`, it is the one that MetaPhlAn or GTDB-Tk uses, or else the
    /// first with lineages, or else the first.
    pub fn resolve_file(&self, path: impl AsRef<Path>, column: Option<&str>) -> Result<Vec<Resolution>> {
        self.resolve_input(Input::open(path.as_ref(), None)?, column)
    }

    /// Like [`SpeciesTable::resolve_file`], for any stream or for a file in another encoding.
    pub fn resolve_input(&self, input: Input, column: Option<&str>) -> Result<Vec<Resolution>> {
        let mut all = Vec::new();
        self.resolve_each(input, column, |row| {
            all.push(row?);
            Ok(())
        })?;
        Ok(all)
    }

    /// Hands each row to `take`, resolved or with what is wrong with it.
    #[doc(hidden)]
    pub fn resolve_each(
        &self,
        input: Input,
        column: Option<&str>,
        mut take: impl FnMut(Result<Resolution>) -> Result<()>,
    ) -> Result<()> {
        self.resolve_rows(input, column, &mut take)
    }

    fn resolve_rows(
        &self,
        input: Input,
        column: Option<&str>,
        take: &mut dyn FnMut(Result<Resolution>) -> Result<()>,
    ) -> Result<()> {
        let mut rows = Rows::new(Lines::new(input), Dialect::new('\t'));
        let mut sample = rows.sample(1)?;
        // A file that starts with just a known name is a plain list, so a pipe need not be waited on for more lines.
        let is_list = sample.first().is_some_and(|line| !line.contains('\t') && self.find(line).is_some());
        if !is_list {
            sample = rows.sample(2 * MAX_TITLE_LINES)?;
        }
        let layout = match column {
            None => Layout::by_header(&sample, &HEADERS).unwrap_or_else(|| Layout::by_content(&sample)),
            Some(column) => Layout::by_header(&sample, &[column]).ok_or_else(|| {
                let header = sample.iter().find(|line| line.contains('\t')).or(sample.first());
                let found = header.map(|line| cells(line, '\t')).unwrap_or_default();
                bad_input!("there is no column {column:?}; the columns are {found:?}").at(rows.name())
            })?,
        };
        rows.skip(layout.skipped)?;
        rows.dialect.delimiter = layout.delimiter;
        rows.width = Some(layout.header.len()).filter(|&width| width > 0);

        while let Some(row) = rows.read()? {
            if row.cells.as_ref().is_ok_and(|cells| layout.passes_over(cells)) {
                continue;
            }
            let resolution = match row.cells {
                Ok(cells) => self.resolve_row(&cells, row.line, &layout).map_err(|error| rows.locate(error, row.line)),
                Err(error) => Err(error),
            };
            take(resolution)?;
        }
        Ok(())
    }

    fn resolve_row(&self, cells: &[String], line: usize, layout: &Layout) -> Result<Resolution> {
        let Some(name) = cells.get(layout.column) else {
            return Err(bad_input!("the row ends before column {}; is the file cut off?", layout.column + 1));
        };
        let genome = layout.genome_column().and_then(|column| cells.get(column));
        let genome = genome.map(|genome| genome.trim().to_owned());
        Ok(Resolution { genome, line, ..self.resolve(name.trim()) })
    }
}
