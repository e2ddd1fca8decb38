//! From a FASTA or FASTQ file to batches of windows.
//!
//! Records are read and encoded a group at a time: one long record, or many short ones. So memory follows the longest
//! record, and every window has the ids that the whole record gives.

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;

use super::fasta::{Reader, Record, shown};
use super::oddities::{IUPAC, Oddities, Oddity};
use super::{DnaTokenizer, UnknownSpecies};
use crate::align::Budget;
use crate::batch::job::{Encoded, Job};
use crate::batch::truncation::{self, Cut};
use crate::choice::choice;
use crate::files::{Blocks, Input};
use crate::{Batch, Column, Error, ErrorKind, Options, Result, Span, Special, bad_input};

/// Short records are grouped until they have this many bases.
const GROUP: usize = 1 << 20;
/// Of the letters of [`IUPAC`], in their order.
const COMPLEMENTS: &[u8] = b"TGCANYRSWMKVHDB";

choice! {
    /// Which strand is read.
    Strand, "strand" {
        /// The one in the file.
        #[default]
        Forward = "forward",
        /// Its reverse complement.
        Reverse = "reverse",
        /// Both, one after the other.
        Both = "both",
    }
}

#[derive(Clone, Debug)]
enum Species {
    All(Option<String>),
    ByRecord(HashMap<String, Option<String>>),
}

/// How to cut a genome. By default: windows of 8,192 tokens on the forward strand, 64 to a batch, with no species.
#[derive(Clone, Debug)]
#[must_use]
pub struct WindowOptions {
    budget: Budget,
    strand: Strand,
    species: Species,
    unknown: UnknownSpecies,
    batch_size: usize,
    threads: Option<NonZeroUsize>,
    skip_bad: bool,
    is_prompt: bool,
}

impl Default for WindowOptions {
    fn default() -> Self {
        Self {
            budget: Budget::new(8192),
            strand: Strand::default(),
            species: Species::All(None),
            unknown: UnknownSpecies::default(),
            batch_size: 64,
            threads: None,
            skip_bad: false,
            is_prompt: false,
        }
    }
}

impl WindowOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The size and overlap of windows, in tokens.
    pub fn budget(self, budget: Budget) -> Self {
        Self { budget, ..self }
    }

    /// Which strand is read.
    pub fn strand(self, strand: Strand) -> Self {
        Self { strand, ..self }
    }

    /// The species of all records.
    pub fn species(self, name: impl Into<String>) -> Self {
        Self { species: Species::All(Some(name.into())), ..self }
    }

    /// The species of each record by its name. A record that is not listed counts as an unknown species.
    pub fn species_by_record(self, names: HashMap<String, Option<String>>) -> Self {
        Self { species: Species::ByRecord(names), ..self }
    }

    /// What becomes of a species that is not in the table.
    pub fn unknown_species(self, unknown: UnknownSpecies) -> Self {
        Self { unknown, ..self }
    }

    /// The most windows in a batch.
    pub fn batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// The most threads to use. `None` means one for each core.
    pub fn threads(self, threads: Option<NonZeroUsize>) -> Self {
        Self { threads, ..self }
    }

    /// Whether to pass over a record that is malformed or has an unknown species. See [`FastaWindows::take_skipped`].
    #[doc(hidden)]
    pub fn skip_bad(self, skip_bad: bool) -> Self {
        Self { skip_bad, ..self }
    }

    /// Makes a batch end early when a pipe is slow with the next record. It is for the command alone.
    #[doc(hidden)]
    pub fn promptly(self) -> Self {
        Self { is_prompt: true, ..self }
    }
}

/// Some bad records that were passed over.
#[derive(Clone, Debug)]
pub struct Skipped {
    /// How many there were.
    pub count: usize,
    /// What was wrong with the first, and where.
    pub first: Error,
}

/// Where a window lies.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The record's header up to its first space.
    pub record: Arc<str>,
    /// Its bases, from 0, on the forward strand whichever was read.
    pub span: Span,
    /// Whether its tokens spell the reverse complement.
    pub is_reverse: bool,
    /// `None` if the model should infer the species.
    pub species_id: Option<u32>,
}

impl Place {
    /// `+` for the forward strand, and `-` for the reverse.
    pub fn strand_sign(&self) -> &'static str {
        if self.is_reverse { "-" } else { "+" }
    }

    /// The window as a line of BED with six columns, without a line end. It is named like `chr1:0-500`.
    pub fn bed_line(&self) -> String {
        let Self { record, span: Span { start, end }, .. } = self;
        format!("{record}\t{start}\t{end}\t{record}:{start}-{end}\t0\t{}", self.strand_sign())
    }
}

/// Some windows with their places.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct GenomeBatch<S = Arc<str>> {
    /// A row for each window. Spans count bases along the strand that was read.
    pub batch: Batch<S>,
    /// One for each row.
    pub places: Vec<Place>,
}

#[derive(Default)]
struct Group {
    strands: Vec<(Place, Arc<str>)>,
    encoded: Encoded,
    starts: Vec<usize>,
    cuts: Vec<Cut>,
    served: usize,
}

/// Streams the windows of a file. It ends after an error. Look at [`FastaWindows::take_warnings`] as you go.
pub struct FastaWindows {
    dna: DnaTokenizer,
    options: WindowOptions,
    file: String,
    blocks: Blocks<Read>,
    /// What is left of the latest block.
    records: std::vec::IntoIter<Read>,
    group: Group,
    /// A record whose reverse strand is still to come.
    waiting: Option<(Place, Arc<str>)>,
    is_done: bool,
    /// The species looked up so far.
    ids: HashMap<Option<String>, Result<Option<u32>>>,
    oddities: Oddities,
    has_records: bool,
    skipped: Option<Skipped>,
}

/// The outer error has ended the file. The inner one is only that record's.
type Read = Result<Result<Record>>;

/// The records of a file, in blocks of about a group.
fn blocks_of(input: Input) -> Blocks<Read> {
    let mut reader = Some(Reader::new(input));
    let records = std::iter::from_fn(move || reader.as_mut()?.read().inspect_err(|_| reader = None).transpose());
    let size = |read: &Read| size_of::<Read>() + read.iter().flatten().map(|record| record.bases.len()).sum::<usize>();
    Blocks::new(records, GROUP, size)
}

fn reverse_complement(bases: &str) -> Arc<str> {
    let mut table: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    IUPAC.iter().zip(COMPLEMENTS).for_each(|(&base, &complement)| table[usize::from(base)] = complement);
    String::from_utf8(bases.bytes().rev().map(|base| table[usize::from(base)]).collect())
        .expect("only ASCII is kept")
        .into()
}

impl DnaTokenizer {
    /// Streams the windows of a FASTA or FASTQ file, which may be compressed.
    pub fn fasta_windows(&self, path: impl AsRef<Path>, options: WindowOptions) -> Result<FastaWindows> {
        self.windows_of(Input::open(path.as_ref(), None)?, options)
    }

    #[doc(hidden)]
    pub fn windows_of(&self, input: Input, options: WindowOptions) -> Result<FastaWindows> {
        options.budget.room(self.tokenizer(), false, &Options::new())?;
        if options.batch_size == 0 {
            return Err(bad_input!("a batch has at least one window, so batch_size cannot be 0"));
        }
        let options = WindowOptions { is_prompt: options.is_prompt && input.is_live(), ..options };
        let file = input.name.clone();
        let mut blocks = blocks_of(input);
        if options.is_prompt {
            blocks.make_prompt()?;
        }
        let mut windows = FastaWindows {
            dna: self.clone(),
            options,
            file,
            blocks,
            records: Default::default(),
            group: Group::default(),
            waiting: None,
            is_done: false,
            ids: HashMap::new(),
            oddities: Oddities::default(),
            has_records: false,
            skipped: None,
        };
        if let Species::All(_) = windows.options.species {
            windows.species_id("")?;
        }
        Ok(windows)
    }
}

impl FastaWindows {
    /// What was odd since the last call: letters that are not bases, protein or RNA, empty records, records that share
    /// a name, unknown species.
    pub fn take_warnings(&mut self) -> Vec<String> {
        self.oddities.take_warnings(&self.file)
    }

    /// The records that [`WindowOptions::skip_bad`] passed over since the last call.
    #[doc(hidden)]
    pub fn take_skipped(&mut self) -> Option<Skipped> {
        self.skipped.take()
    }

    /// Counts a bad record as skipped, or else fails with its error.
    fn skip(&mut self, error: Error) -> Result<()> {
        if !self.options.skip_bad {
            return Err(error);
        }
        self.skipped.get_or_insert(Skipped { count: 0, first: error }).count += 1;
        Ok(())
    }

    fn species_id(&mut self, record: &str) -> Result<Option<u32>> {
        let name = match &self.options.species {
            Species::All(name) => name,
            Species::ByRecord(names) if let Some(name) = names.get(record) => name,
            Species::ByRecord(_) if self.options.unknown == UnknownSpecies::Infer => {
                self.oddities.note(Oddity::UnlistedSpecies, 1, record);
                &None
            }
            Species::ByRecord(_) => {
                return Err(Error::new(
                    ErrorKind::UnknownKey,
                    "no species is listed for it; list one or None, or pass unknown_species='infer'",
                ));
            }
        };
        if let Some(known) = self.ids.get(name) {
            return known.clone();
        }
        // A failure is remembered too, since finding its suggestions is slow and skipping may meet it again.
        let id = self.dna.species().ids([name.as_deref()], self.options.unknown).map(|found| {
            found.warnings.into_iter().for_each(|warning| self.oddities.warn(warning));
            found.ids[0]
        });
        self.ids.insert(name.clone(), id.clone());
        id
    }

    /// The next record. Unless it `may_wait` for a new block, it is `None` at the end of the latest one.
    fn next_record(&mut self, may_wait: bool) -> Option<Read> {
        if self.records.len() == 0 && may_wait {
            self.records = self.blocks.next()?.into_iter();
        }
        self.records.next()
    }

    fn next_strand(&mut self, may_wait: bool) -> Result<Option<(Place, Arc<str>)>> {
        while self.waiting.is_none() {
            let Some(record) = self.next_record(may_wait).transpose()? else { return Ok(None) };
            self.has_records = true;
            let record = match record {
                Ok(record) => record,
                Err(error) => {
                    self.skip(error)?;
                    continue;
                }
            };
            self.oddities.inspect(&record);
            if record.bases.is_empty() {
                continue;
            }
            let species_id = match self.species_id(&record.name) {
                Ok(species_id) => species_id,
                Err(error) => {
                    let error = error.at(format_args!("{}, record {}", self.file, shown(&record.name)));
                    // Any other failure, such as a model without species, is not this record's fault.
                    if error.kind() != ErrorKind::UnknownKey {
                        return Err(error);
                    }
                    self.skip(error)?;
                    continue;
                }
            };
            let place = Place {
                record: record.name.into(),
                span: (0..record.bases.len()).into(),
                is_reverse: false,
                species_id,
            };
            let forward = (place, record.bases.into());
            self.waiting = (self.options.strand != Strand::Forward).then(|| forward.clone());
            if self.options.strand != Strand::Reverse {
                return Ok(Some(forward));
            }
        }
        Ok(self.waiting.take().map(|(place, bases)| (Place { is_reverse: true, ..place }, reverse_complement(&bases))))
    }

    fn encoding(&self) -> Options {
        let WindowOptions { budget, threads, .. } = self.options;
        let options = Options::new().special(Special::Text).columns(&[Column::Spans]).threads(threads);
        options.max_length(Some(budget.max_tokens)).overlap(Some(budget.overlap))
    }

    fn read_group(&mut self) -> Result<()> {
        std::mem::take(&mut self.group).encoded.columns.recycle();
        let (mut strands, mut size) = (Vec::new(), 0);
        while size < GROUP
            && let Some(strand) = self.next_strand(strands.is_empty() || !self.options.is_prompt)?
        {
            size += strand.1.len() + size_of::<Place>();
            strands.push(strand);
        }
        let (tokenizer, options, texts) =
            (self.dna.tokenizer(), self.encoding(), strands.iter().map(|strand| &strand.1).collect::<Vec<_>>());
        let encoded = Job { tokenizer, texts: &texts, options, frame: [&[], &[]], keep: true }
            .run()
            .map_err(|error| error.at(&self.file))?;
        let cuts = truncation::cuts(std::slice::from_ref(&encoded), tokenizer.engine().frame(false, true)?, &options)?;
        self.group = Group { starts: encoded.starts(), strands, encoded, cuts, served: 0 };
        Ok(())
    }

    fn serve<S: AsRef<str> + From<Arc<str>> + Sync>(&mut self) -> Result<Option<GenomeBatch<S>>> {
        if self.group.served == self.group.cuts.len() {
            self.read_group()?;
        }
        let (options, Group { strands, encoded, starts, cuts, served }) = (self.encoding(), &mut self.group);
        let cuts = &cuts[*served..cuts.len().min(served.saturating_add(self.options.batch_size))];
        *served += cuts.len();
        let place = |cut: &Cut| {
            let (whole, start) = (&strands[cut.source as usize].0, starts[cut.source as usize]);
            let spans = &encoded.columns.spans[start..][cut.kept[0].range()];
            let (own, len) = (
                spans.first().zip(spans.last()).map_or(whole.span, |(first, last)| first.union(*last)),
                whole.span.end,
            );
            Place {
                span: if whole.is_reverse { Span::new(len - own.end, len - own.start) } else { own },
                ..whole.clone()
            }
        };
        let batch = Batch::from_cuts(
            self.dna.tokenizer(),
            |source| strands[source].1.clone().into(),
            encoded,
            starts,
            cuts,
            options,
        )?;
        Ok((!cuts.is_empty()).then(|| GenomeBatch { batch, places: cuts.iter().map(place).collect() }))
    }

    /// The next batch, with its texts in any type.
    #[doc(hidden)]
    pub fn next_as<S: AsRef<str> + From<Arc<str>> + Sync>(&mut self) -> Option<Result<GenomeBatch<S>>> {
        if self.is_done {
            return None;
        }
        let next = self.serve().transpose();
        self.is_done = !matches!(next, Some(Ok(_)));
        if next.is_none() {
            self.oddities.add_totals();
            if !self.has_records {
                self.oddities.warn("the file has no records".into());
            }
        }
        next
    }
}

impl Iterator for FastaWindows {
    type Item = Result<GenomeBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_as()
    }
}
