use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use spanloom::align::Budget;
use spanloom::dna::{DnaTokenizer, GenomeBatch, Strand, UnknownSpecies, WindowOptions};
use spanloom::files::{Charset, Input, Lines};
use spanloom::{Hub, Result, bad_input};
use spanloom_io::{Cell, Output, Shape, Source, Table};

use crate::arguments::{files_or_stdin, source};
use crate::job::Progress;
use crate::note;

/// Cut genomes into windows, and look up species
#[derive(clap::Subcommand)]
#[command(after_help = "Example:\n  spanloom dna windows -m MODEL genome.fna.gz --species \"Escherichia coli\"")]
pub(crate) enum Dna {
    Windows(Windows),
    Species(Species),
}

#[derive(clap::Args)]
struct Shared {
    /// A DNA model's name on the Hugging Face Hub, or its folder
    #[arg(short, long)]
    model: PathBuf,
    /// The branch, tag or commit of a model on the Hub
    #[arg(long, default_value = "main")]
    revision: String,
    /// The file to write, which appears only when it is complete [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The encoding of files that are not UTF-8 or UTF-16, such as windows-1252
    #[arg(long, value_name = "NAME")]
    encoding: Option<Charset>,
    /// Fail on any warning or unknown species
    #[arg(long)]
    strict: bool,
}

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

/// Resolve names, MetaPhlAn profiles or GTDB-Tk summaries as exact, loose, by lineage, or unknown with suggestions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  spanloom dna species -m MODEL \"E. coli\" gtdbtk.bac120.summary.tsv")]
pub(crate) struct Species {
    #[command(flatten)]
    shared: Shared,
    /// Names, or files of them [default: standard input]
    inputs: Vec<std::ffi::OsString>,
    /// The column with the names [default: the one that MetaPhlAn or GTDB-Tk uses]
    #[arg(long, value_name = "NAME")]
    column: Option<String>,
}

impl Dna {
    pub fn run(self) -> Result<()> {
        let (Self::Windows(Windows { shared, .. }) | Self::Species(Species { shared, .. })) = &self;
        let dna = DnaTokenizer::from_pretrained(&shared.model, &Hub::from_env().revision(&shared.revision))?;
        match self {
            Self::Windows(command) => command.run(&dna),
            Self::Species(command) => command.run(&dna),
        }
    }
}

fn species_map(path: &Path, charset: Option<Charset>) -> Result<HashMap<String, Option<String>>> {
    let (mut lines, mut names) = (Lines::new(Input::open(path, charset)?), HashMap::new());
    while lines.advance()? {
        let line = lines.text()?;
        if line.trim().is_empty() || line.starts_with('#') {
            continue;
        }
        let parts = ['\t', ',', ';'].into_iter().find_map(|delimiter| line.split_once(delimiter));
        let (record, species) = parts.ok_or_else(|| lines.error("this is not a record's name, a tab and a species"))?;
        let [record, species] = [record, species.split('\t').next().unwrap_or(species)]
            .map(|cell| cell.trim().trim_matches('"').to_owned());
        let species = Some(species).filter(|name| !name.is_empty());
        if names.insert(record.clone(), species.clone()).is_some_and(|earlier| earlier != species) {
            return Err(lines.error(format_args!("the record {record} already has another species; remove one")));
        }
    }
    Ok(names)
}

impl Windows {
    fn run(&self, dna: &DnaTokenizer) -> Result<()> {
        let Shared { output, encoding, .. } = &self.shared;
        let options =
            WindowOptions::new().budget(Budget::new(self.max_tokens).overlap(self.overlap)).strand(self.strand);
        let options = self
            .species
            .iter()
            .fold(options.unknown_species(self.unknown_species).threads(self.threads), WindowOptions::species);
        let map = self.species_map.as_deref().map(|path| species_map(path, *encoding)).transpose()?;
        let options = map.into_iter().fold(options, WindowOptions::species_by_record);
        if self.bed
            || output
                .as_deref()
                .and_then(Path::extension)
                .is_some_and(|extension| extension.eq_ignore_ascii_case("bed"))
        {
            let mut out = Output::create(output.as_deref())?;
            self.each(dna, &options, |windows| {
                for place in &windows.places {
                    let (record, (start, end), strand) =
                        (&place.record, (place.span.start, place.span.end), if place.is_reverse { '-' } else { '+' });
                    writeln!(out, "{record}\t{start}\t{end}\t{record}:{start}-{end}\t0\t{strand}")?;
                }
                Ok(())
            })?;
            return out.finish();
        }
        let mut table = Table::create(
            output.as_deref(),
            &[
                ("record", Shape::Text),
                ("start", Shape::Int),
                ("end", Shape::Int),
                ("strand", Shape::Text),
                ("species_id", Shape::Int),
                ("ids", Shape::TokenInts),
            ],
        )?;
        self.each(dna, &options, |windows| {
            windows.places.iter().zip(windows.batch.iter()).try_for_each(|(place, row)| {
                let [start, end] = [place.span.start, place.span.end].map(|edge| Cell::Int(edge.into()));
                let (strand, species) = (
                    Cell::Text(if place.is_reverse { "-" } else { "+" }),
                    Cell::Int(place.species_id.map_or(-1, i64::from)),
                );
                table.push([Cell::Text(&place.record), start, end, strand, species, Cell::Ids(row.ids())])
            })
        })?;
        table.finish()
    }

    fn each(
        &self,
        dna: &DnaTokenizer,
        options: &WindowOptions,
        mut write: impl FnMut(GenomeBatch) -> Result<()>,
    ) -> Result<()> {
        let (mut progress, mut count) = (Progress::default(), 0);
        for source in files_or_stdin(&self.inputs)? {
            let mut stream = dna.windows_of(source.open(self.shared.encoding)?, options.clone())?;
            loop {
                let next = stream.next().transpose()?;
                for warning in stream.take_warnings() {
                    if self.shared.strict {
                        return Err(bad_input!("{warning}; this is a failure because of --strict"));
                    }
                    note(warning);
                }
                let Some(windows) = next else { break };
                count += windows.places.len();
                progress.show(|| format!("{count} windows"));
                write(windows)?;
            }
        }
        Ok(())
    }
}

impl Species {
    fn run(&self, dna: &DnaTokenizer) -> Result<()> {
        let species = dna.species();
        if species.is_empty() {
            return Err(bad_input!("{}: this model has no species_vocab.txt", self.shared.model.display()));
        }
        let sources = if self.inputs.is_empty() {
            vec![Source::Stdin]
        } else {
            self.inputs.iter().map(|input| source(input, true)).collect()
        };
        let columns = [
            ("name", Shape::Text),
            ("status", Shape::Text),
            ("species_id", Shape::Int),
            ("species", Shape::Text),
            ("suggestions", Shape::Texts),
            ("genome", Shape::Text),
        ];
        let (mut table, mut counts) =
            (Table::create(self.shared.output.as_deref(), &columns)?, BTreeMap::<String, usize>::new());
        for source in spanloom_io::expand(sources)? {
            let resolved = match source {
                Source::Text(name) => vec![species.resolve(&name)],
                file => species.resolve_input(file.open(self.shared.encoding)?, self.column.as_deref())?,
            };
            for one in resolved {
                let (id, how) = one.found.unzip();
                let status = how.map_or("unknown".into(), |how| how.to_string());
                *counts
                    .entry(if one.is_species { status.clone() } else { "above the species or unclassified".into() })
                    .or_default() += 1;
                let spelled = id.map_or(Cell::Null, |id| Cell::Text(&species.names()[id as usize]));
                let (suggestions, genome): (Vec<_>, _) = (
                    one.suggestions.iter().map(String::as_str).collect(),
                    one.genome.as_deref().map_or(Cell::Null, Cell::Text),
                );
                table.push([
                    Cell::Text(&one.name),
                    Cell::Text(&status),
                    Cell::Int(id.map_or(-1, i64::from)),
                    spelled,
                    Cell::Texts(&suggestions),
                    genome,
                ])?;
            }
        }
        note(counts.iter().map(|(status, count)| format!("{status}: {count}")).collect::<Vec<_>>().join(", "));
        if self.shared.strict && counts.contains_key("unknown") {
            return Err(bad_input!("some species are unknown; this is a failure because of --strict"));
        }
        table.finish()
    }
}
