//! `spanloom dna windows`.

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use spanloom::Result;
use spanloom::align::Budget;
use spanloom::dna::{FastaWindows, GenomeBatch, Place, Strand, UnknownSpecies, WindowOptions};
use spanloom::internal::bad_input;
use spanloom::internal::files::{Input, Output, extension};
use spanloom_io::{Cell, Ledger, Shape, Table, Written, expand, open_output};

use super::Shared;
use crate::arguments::files_or_stdin;
use crate::job::report;
use crate::note;
use crate::progress::Progress;

const COLUMNS: [(&str, Shape); 6] = [
    ("record", Shape::Text),
    ("start", Shape::Int),
    ("end", Shape::Int),
    ("strand", Shape::Text),
    ("species_id", Shape::Int),
    ("ids", Shape::TokenInts),
];

/// Write the windows of FASTA or FASTQ files, with 0-based half-open coordinates on the forward strand
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom dna windows -m MODEL genome.fna.gz --overlap 64 --bed")]
pub(crate) struct Windows {
    #[command(flatten)]
    shared: Shared,
    /// Files or folders [default: standard input]
    inputs: Vec<PathBuf>,
    /// The most tokens in a window, framing tokens included
    #[arg(long, default_value_t = 8192, value_name = "N")]
    max_tokens: usize,
    /// The tokens that a window repeats of the one before
    #[arg(long, default_value_t = 0, value_name = "N")]
    overlap: usize,
    /// forward, reverse or both
    #[arg(long, default_value = "forward")]
    strand: Strand,
    /// The species of all records
    #[arg(long, value_name = "NAME")]
    species: Option<String>,
    /// A file with a record's name, a tab and its species on each line
    #[arg(long, value_name = "FILE", conflicts_with = "species")]
    species_map: Option<PathBuf>,
    /// raise, or infer to give an unknown species the id -1
    #[arg(long, default_value = "raise", value_name = "HOW")]
    unknown_species: UnknownSpecies,
    /// Write BED, as an output file that ends in .bed also does
    #[arg(long)]
    bed: bool,
    /// The most threads to use [default: one for each core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

impl Windows {
    pub fn run(self) -> Result<()> {
        let output = self.shared.output.as_deref();
        let written = Written::new(output);
        let mut ledger = self.shared.strictness.ledger();
        let sources = expand(files_or_stdin(&self.inputs), &written, &mut ledger)?;
        let mut sink = if self.bed || output.and_then(extension).as_deref() == Some("bed") {
            Sink::Bed(open_output(output)?)
        } else {
            Sink::Rows(Box::new(Table::create(output, &COLUMNS)?))
        };
        let dna = self.shared.load(&written)?;
        let options = self.options(&written)?.skip_bad(ledger.skips_bad());

        let mut progress = Progress::new();
        let mut count = 0;
        for source in sources {
            let input = match source.open(self.shared.encoding) {
                Ok(input) => input,
                Err(error) => {
                    ledger.skip_file(error)?;
                    continue;
                }
            };
            let mut stream = dna.windows_of(input, options.clone())?;
            while let Some(windows) = self.next_batch(&mut stream, &mut ledger)? {
                count += windows.places.len();
                progress.show(|| format!("{count} windows"));
                sink.write(&windows)?;
            }
        }
        drop(progress);
        report(ledger, count)?;
        sink.finish()
    }

    fn options(&self, written: &Written) -> Result<WindowOptions> {
        let mut options = WindowOptions::new()
            .budget(Budget::new(self.max_tokens).overlap(self.overlap))
            .strand(self.strand)
            .unknown_species(self.unknown_species)
            .threads(self.threads)
            .promptly();
        if let Some(species) = &self.species {
            options = options.species(species);
        }
        if let Some(path) = &self.species_map {
            written.check(path)?;
            options = options.species_from(Input::open(path, self.shared.encoding)?)?;
        }
        Ok(options)
    }

    /// The next windows of a file, after what was odd about its records has been said.
    fn next_batch(&self, stream: &mut FastaWindows, ledger: &mut Ledger) -> Result<Option<GenomeBatch>> {
        let next = stream.next().transpose();
        if let Some(skipped) = stream.take_skipped() {
            ledger.skip(skipped.first, skipped.count)?;
        }
        let next = next.or_else(|error| ledger.skip_file(error).map(|()| None))?;
        for warning in stream.take_warnings() {
            if self.shared.strictness.strict {
                return Err(bad_input!("{warning}; this is a failure because of --strict"));
            }
            note(warning);
        }
        Ok(next)
    }
}

enum Sink {
    Bed(Output),
    Rows(Box<Table>),
}

impl Sink {
    fn write(&mut self, windows: &GenomeBatch) -> Result<()> {
        match self {
            Self::Bed(out) => {
                for place in &windows.places {
                    writeln!(out, "{}", place.bed_line())?;
                }
                out.pass_on()
            }
            Self::Rows(table) => {
                for (place, row) in windows.places.iter().zip(windows.batch.iter()) {
                    table.push(cells(place, row.ids()))?;
                }
                table.pass_on()
            }
        }
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Bed(out) => out.finish(),
            Self::Rows(table) => table.finish(),
        }
    }
}

fn cells<'a>(place: &'a Place, ids: &'a [u32]) -> [Cell<'a>; COLUMNS.len()] {
    [
        Cell::Text(&place.record),
        Cell::Int(place.span.start.into()),
        Cell::Int(place.span.end.into()),
        Cell::Text(place.strand_sign()),
        Cell::Int(place.species_id.map_or(-1, i64::from)),
        Cell::Ids(ids),
    ]
}
