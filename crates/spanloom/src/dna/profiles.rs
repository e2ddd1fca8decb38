//! The species in other tools' tables: MetaPhlAn profiles, GTDB-Tk summaries, and plain lists.

use std::path::Path;

use super::species::species_field;
use super::{Match, SpeciesTable};
use crate::Result;
use crate::files::{Input, Lines};
use crate::stop;

/// What a name stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resolution {
    /// As it was given.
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

fn is_lineage(cell: &str) -> bool {
    matches!(cell.as_bytes(), [b'a'..=b'z', b'_', b'_', ..])
}

fn cells(line: &str, delimiter: u8) -> Vec<String> {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .delimiter(delimiter)
        .buffer_capacity(256)
        .from_reader(line.as_bytes());
    reader
        .records()
        .flatten()
        .flat_map(|record| record.iter().map(|cell| cell.trim().to_owned()).collect::<Vec<_>>())
        .collect()
}

/// The delimiter and the column of the names, if this line is the header.
fn header(line: &str, headers: &[&str]) -> Option<(u8, usize)> {
    b"\t,;".iter().find_map(|&delimiter| {
        let cells = cells(line.trim_start_matches('#'), delimiter);
        Some((
            delimiter,
            headers.iter().find_map(|name| cells.iter().position(|cell| cell.eq_ignore_ascii_case(name)))?,
        ))
    })
}

impl SpeciesTable {
    /// Finds a name, or else suggestions for it.
    pub fn resolve(&self, name: &str) -> Resolution {
        stop::tick(4096);
        let (found, lower) = (self.find(name), name.to_lowercase());
        let is_unclassified = lower.starts_with("unclassified") || ["", "unknown", "n/a"].contains(&&*lower);
        let is_species = found.is_some()
            || species_field(name).map_or(!is_lineage(name) && !is_unclassified, |field| !field.is_empty());
        let suggestions = self
            .suggest(name, if found.is_none() && is_species { 5 } else { 0 })
            .into_iter()
            .map(String::from)
            .collect();
        Resolution { name: name.into(), found, suggestions, is_species, genome: None, line: 0 }
    }

    /// Resolves every row of a table. Without a `column`, it is the one that MetaPhlAn or GTDB-Tk uses, or else the
    /// first with lineages, or else the first.
    pub fn resolve_file(&self, path: impl AsRef<Path>, column: Option<&str>) -> Result<Vec<Resolution>> {
        self.resolve_input(Input::open(path.as_ref(), None)?, column)
    }

    /// The same for any stream, or a file in another encoding.
    pub fn resolve_input(&self, input: Input, column: Option<&str>) -> Result<Vec<Resolution>> {
        const HEADER_LINES: usize = 32;
        let (mut lines, mut rows) = (Lines::new(input), Vec::new());
        while lines.advance()? {
            let line = lines.text()?;
            rows.extend(
                (!line.trim_matches(['\t', ' ', ',', ';', '"']).is_empty()).then(|| (lines.number(), line.to_owned())),
            );
        }
        let headers = column.as_ref().map_or(&HEADERS[..], std::slice::from_ref);
        let named =
            rows.iter().take(HEADER_LINES).enumerate().find_map(|(at, row)| Some((at + 1, header(&row.1, headers)?)));
        let by_content = || {
            let first = |(at, row): (usize, &(usize, String))| {
                Some((at, cells(&row.1, b'\t').iter().position(|cell| is_lineage(cell))?))
            };
            // A single line above the first lineage is a header if it has columns.
            let is_header =
                |at: usize| at == 1 && rows[0].1.contains('\t') && !rows[0].1.to_lowercase().starts_with("un");
            rows.iter()
                .take(HEADER_LINES)
                .enumerate()
                .find_map(first)
                .map_or((0, (b'\t', 0)), |(at, index)| (usize::from(is_header(at)), (b'\t', index)))
        };
        let (first, (delimiter, index)) = match (named, column) {
            (None, Some(column)) => {
                let found = rows
                    .iter()
                    .find(|row| row.1.contains('\t'))
                    .or(rows.first())
                    .map(|row| cells(&row.1, b'\t'))
                    .unwrap_or_default();
                return Err(crate::bad_input!(
                    "{}: there is no column {column:?}; the columns are {found:?}",
                    lines.name()
                ));
            }
            _ => named.unwrap_or_else(by_content),
        };
        let titles = first.checked_sub(1).map(|last| cells(&rows[last].1, delimiter)).unwrap_or_default();
        let genome =
            titles.iter().position(|title| title.eq_ignore_ascii_case("user_genome")).or((index > 0).then_some(0));
        // Tables that were joined repeat their header.
        let is_data = |row: &&(usize, String)| !row.1.starts_with('#') && (first == 0 || row.1 != rows[first - 1].1);
        let resolve = |(line, text): &(usize, String)| {
            let cells = cells(text, delimiter);
            let short = || {
                crate::bad_input!(
                    "{}, line {line}: the row ends before column {}; is the file cut off?",
                    lines.name(),
                    index + 1
                )
            };
            Ok(Resolution {
                genome: genome.and_then(|column| cells.get(column)).cloned(),
                line: *line,
                ..self.resolve(cells.get(index).ok_or_else(short)?)
            })
        };
        rows[first..].iter().filter(is_data).map(resolve).collect()
    }
}
