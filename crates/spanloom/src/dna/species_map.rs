//! A file that gives the species of each record of a genome.

use std::collections::HashMap;

use super::WindowOptions;
use crate::files::{Dialect, Input, Lines};
use crate::{Result, bad_input};

/// One line of the file. An empty species lets the model infer it.
struct Entry {
    record: String,
    species: Option<String>,
}

impl Entry {
    fn parse(line: &str) -> Result<Self> {
        let delimiter = ['\t', ',', ';'].into_iter().find(|&delimiter| line.contains(delimiter)).unwrap_or('\t');
        let cells = Dialect::new(delimiter).split(line)?;
        let species = match &cells[1..] {
            [] => return Err(bad_input!("this is not a record's name, a tab and a species")),
            [species, ..] if delimiter == '\t' => species.clone(),
            // A lineage has semicolons, and a strain may follow a comma, so the species is all the rest.
            rest => rest.join(&delimiter.to_string()),
        };
        let species = species.trim_end_matches(delimiter).trim();
        Ok(Self { record: cells[0].trim().into(), species: (!species.is_empty()).then(|| species.into()) })
    }
}

impl WindowOptions {
    /// Like [`WindowOptions::species_by_record`], from a file with a record's name, a tab and its species on each line.
    /// A comma or a semicolon may stand for the tab. Blank lines and those that start with `#` do not count.
    pub fn species_from(self, input: Input) -> Result<Self> {
        let mut lines = Lines::new(input);
        let mut names = HashMap::new();
        while lines.advance()? {
            let line = lines.text()?;
            if line.trim().is_empty() || line.starts_with('#') {
                continue;
            }
            let Entry { record, species } = Entry::parse(line).map_err(|error| lines.locate(error))?;
            if names.get(&record).is_some_and(|earlier| *earlier != species) {
                return Err(lines.error(format_args!("the record {record:?} already has another species; remove one")));
            }
            names.insert(record, species);
        }
        Ok(self.species_by_record(names))
    }
}
