//! `spanloom dna species`.

use std::collections::BTreeMap;
use std::ffi::OsString;

use spanloom::Result;
use spanloom::dna::{Resolution, SpeciesTable};
use spanloom::internal::bad_input;
use spanloom_io::{Cell, Shape, Source, Table, Written, expand};

use super::Shared;
use crate::arguments::{Positional, sources_of};
use crate::job::report;
use crate::note;

const COLUMNS: [(&str, Shape); 6] = [
    ("name", Shape::Text),
    ("status", Shape::Text),
    ("species_id", Shape::Int),
    ("species", Shape::Text),
    ("suggestions", Shape::Texts),
    ("genome", Shape::Text),
];
const UNKNOWN: &str = "unknown";

/// Resolve names, MetaPhlAn profiles or GTDB-Tk summaries as exact, loose, by lineage, or unknown with suggestions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom dna species -m MODEL \"E. coli\" gtdbtk.bac120.summary.tsv")]
pub(crate) struct Species {
    #[command(flatten)]
    shared: Shared,
    /// Names, or files of them [default: standard input]
    inputs: Vec<OsString>,
    /// The column with the names [default: the one that MetaPhlAn or GTDB-Tk uses]
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
}

impl Species {
    pub fn run(self) -> Result<()> {
        let written = Written::new(self.shared.output.as_deref());
        let mut ledger = self.shared.strictness.ledger();
        let sources = expand(sources_of(&self.inputs, Positional::Texts)?, &written, &mut ledger)?;
        let table = Table::create(self.shared.output.as_deref(), &COLUMNS)?;
        let dna = self.shared.load(&written)?;
        let species = dna.species();
        if species.is_empty() {
            return Err(bad_input!("this model has no species_vocab.txt").in_file(&self.shared.model));
        }

        let mut sink = Sink { table, species, counts: BTreeMap::new() };
        for source in sources {
            if let Source::Text(name) = source {
                sink.write(&species.resolve(&name))?;
                continue;
            }
            let is_live = source.is_live();
            // A failure to write is kept apart from one to read, since only the second may be skipped.
            let mut wrote = Ok(());
            let read = source.open(self.shared.encoding).and_then(|input| {
                species.resolve_each(input, self.column.as_deref(), |row| {
                    wrote = match row {
                        Ok(resolved) if is_live => sink.write(&resolved).and_then(|()| sink.table.pass_on()),
                        Ok(resolved) => sink.write(&resolved),
                        Err(error) => ledger.skip(error, 1),
                    };
                    wrote.clone()
                })
            });
            wrote?;
            read.or_else(|error| ledger.skip_file(error))?;
        }

        let Sink { table, counts, .. } = sink;
        report(ledger, counts.values().sum())?;
        if !counts.is_empty() {
            note(counts.iter().map(|(status, count)| format!("{status}: {count}")).collect::<Vec<_>>().join(", "));
        }
        if self.shared.strictness.strict && counts.contains_key(UNKNOWN) {
            return Err(bad_input!("some species are unknown; this is a failure because of --strict"));
        }
        table.finish()
    }
}

/// Writes a row for each name, and counts them by how they were found.
struct Sink<'a> {
    table: Table,
    species: &'a SpeciesTable,
    counts: BTreeMap<String, usize>,
}

impl Sink<'_> {
    fn write(&mut self, resolved: &Resolution) -> Result<()> {
        let (id, how) = resolved.found.unzip();
        let status = how.map_or(UNKNOWN.into(), |how| how.to_string());
        let counted_as = if resolved.is_species { &status } else { "above the species or unclassified" };
        *self.counts.entry(counted_as.into()).or_default() += 1;
        let suggestions: Vec<_> = resolved.suggestions.iter().map(String::as_str).collect();
        self.table.push([
            Cell::Text(&resolved.name),
            Cell::Text(&status),
            Cell::Int(id.map_or(-1, i64::from)),
            id.map_or(Cell::Null, |id| Cell::Text(&self.species.names()[id as usize])),
            Cell::Texts(&suggestions),
            resolved.genome.as_deref().map_or(Cell::Null, Cell::Text),
        ])
    }
}
