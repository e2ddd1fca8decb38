//! From the records of a file to the strands that are encoded, each with its place and species.
//!
//! Bad records are skipped or refused here, and odd ones are noted for warnings.

use std::collections::HashMap;
use std::sync::Arc;

use super::fasta::{Reader, Record, shown};
use super::oddities::{IUPAC, Oddities, Oddity};
use super::options::Species;
use super::species::INFER_OPTION;
use super::{Place, SpeciesTable, Strand, UnknownSpecies, WindowOptions};
use crate::files::{Blocks, Input};
use crate::{Error, ErrorKind, Result};

/// Short records are read and encoded together until they take this many bytes.
pub(super) const GROUP_BYTES: usize = 1 << 20;
/// The complement of each letter of [`IUPAC`], in the same order.
const COMPLEMENTS: &[u8] = b"TGCANYRSWMKVHDB";

/// Some bad records that were passed over.
#[derive(Clone, Debug)]
pub struct Skipped {
    /// How many there were.
    pub count: usize,
    /// What was wrong with the first, and where.
    pub first: Error,
}

/// One strand of a whole record.
#[derive(Clone)]
pub(super) struct RecordStrand {
    pub place: Place,
    pub bases: Arc<str>,
}

impl RecordStrand {
    /// The reverse complement of a forward strand. Letters outside the IUPAC codes stand for themselves.
    fn reversed(self) -> Self {
        let mut complement_of: [u8; 256] = std::array::from_fn(|byte| byte as u8);
        for (&base, &complement) in IUPAC.iter().zip(COMPLEMENTS) {
            complement_of[usize::from(base)] = complement;
        }
        let bytes = self.bases.bytes().rev().map(|base| complement_of[usize::from(base)]).collect();
        let bases = String::from_utf8(bytes).expect("only ASCII is kept").into();
        Self { place: Place { is_reverse: true, ..self.place }, bases }
    }
}

/// The outcome of reading a record. The outer error has ended the file. The inner one is only that record's.
type Attempt = Result<Result<Record>>;

/// The records of a file, in blocks of about [`GROUP_BYTES`].
fn blocks_of(input: Input) -> Blocks<Attempt> {
    let mut reader = Some(Reader::new(input));
    let attempts = std::iter::from_fn(move || {
        let attempt = reader.as_mut()?.read();
        if attempt.is_err() {
            reader = None;
        }
        attempt.transpose()
    });
    let size_of_attempt = |attempt: &Attempt| match attempt {
        Ok(Ok(record)) => size_of::<Attempt>() + record.bases.len(),
        _ => size_of::<Attempt>(),
    };
    Blocks::new(attempts, GROUP_BYTES, size_of_attempt)
}

/// Gives the wanted strands of each record in turn.
pub(super) struct Strands {
    /// The name of the file, for messages.
    pub file: String,
    pub options: WindowOptions,
    table: Arc<SpeciesTable>,
    blocks: Blocks<Attempt>,
    /// What is left of the latest block.
    records: std::vec::IntoIter<Attempt>,
    /// The forward strand of a record whose reverse strand is still to come.
    to_reverse: Option<RecordStrand>,
    /// The species that were looked up so far.
    species_ids: HashMap<Option<String>, Result<Option<u32>>>,
    oddities: Oddities,
    has_records: bool,
    skipped: Option<Skipped>,
}

impl Strands {
    pub fn new(input: Input, table: Arc<SpeciesTable>, mut options: WindowOptions) -> Result<Self> {
        // Only a pipe can be slow with its next record.
        options.is_prompt = options.is_prompt && input.is_live();
        let file = input.name.clone();
        let mut blocks = blocks_of(input);
        if options.is_prompt {
            blocks.make_prompt()?;
        }
        let mut strands = Self {
            file,
            options,
            table,
            blocks,
            records: Default::default(),
            to_reverse: None,
            species_ids: HashMap::new(),
            oddities: Oddities::default(),
            has_records: false,
            skipped: None,
        };
        // One species for all records is checked now, so that a misspelled name fails before any work is done.
        if let Species::All(_) = strands.options.species {
            strands.species_id("")?;
        }
        Ok(strands)
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        self.oddities.take_warnings(&self.file)
    }

    pub fn take_skipped(&mut self) -> Option<Skipped> {
        self.skipped.take()
    }

    /// Adds the warnings that can be given only at the end of the file.
    pub fn finish(&mut self) {
        self.oddities.add_totals();
        if !self.has_records {
            self.oddities.warn("the file has no records".into());
        }
    }

    /// The next strand, or `None` at the end of the file. Unless it `may_wait` for a new block of records, it is also
    /// `None` at the end of the latest block.
    pub fn read(&mut self, may_wait: bool) -> Result<Option<RecordStrand>> {
        if let Some(forward) = self.to_reverse.take() {
            return Ok(Some(forward.reversed()));
        }
        while let Some(attempt) = self.next_record(may_wait) {
            let record = attempt?;
            self.has_records = true;
            let Some(forward) = self.forward_strand(record)? else { continue };
            return Ok(Some(match self.options.strand {
                Strand::Forward => forward,
                Strand::Reverse => forward.reversed(),
                Strand::Both => {
                    self.to_reverse = Some(forward.clone());
                    forward
                }
            }));
        }
        Ok(None)
    }

    fn next_record(&mut self, may_wait: bool) -> Option<Attempt> {
        if self.records.len() == 0 && may_wait {
            self.records = self.blocks.next()?.into_iter();
        }
        self.records.next()
    }

    /// The forward strand of a record, or `None` if the record is empty or is skipped.
    fn forward_strand(&mut self, record: Result<Record>) -> Result<Option<RecordStrand>> {
        let record = match record {
            Ok(record) => record,
            Err(error) => {
                self.skip(error)?;
                return Ok(None);
            }
        };
        self.oddities.inspect(&record);
        if record.bases.is_empty() {
            return Ok(None);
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
                return Ok(None);
            }
        };
        let span = (0..record.bases.len()).into();
        let place = Place { record: record.name.into(), span, is_reverse: false, species_id };
        Ok(Some(RecordStrand { place, bases: record.bases.into() }))
    }

    /// Counts a bad record as skipped, or else fails with its error.
    fn skip(&mut self, error: Error) -> Result<()> {
        if !self.options.skip_bad {
            return Err(error);
        }
        let skipped = self.skipped.get_or_insert(Skipped { count: 0, first: error });
        skipped.count += 1;
        Ok(())
    }

    /// The species of the record with this name, or `None` if the model should infer it.
    fn species_id(&mut self, record: &str) -> Result<Option<u32>> {
        let name = match &self.options.species {
            Species::All(name) => name,
            Species::ByRecord(names) if let Some(name) = names.get(record) => name,
            Species::ByRecord(_) if self.options.unknown == UnknownSpecies::Infer => {
                self.oddities.note(Oddity::UnlistedSpecies, 1, record);
                &None
            }
            Species::ByRecord(_) => {
                let message = format!("no species is listed for it; list one or None, or pass {INFER_OPTION}");
                return Err(Error::new(ErrorKind::UnknownKey, message));
            }
        };
        if let Some(known) = self.species_ids.get(name) {
            return known.clone();
        }
        let id = match self.table.ids([name.as_deref()], self.options.unknown) {
            Ok(found) => {
                for warning in found.warnings {
                    self.oddities.warn(warning);
                }
                Ok(found.ids[0])
            }
            Err(error) => Err(error),
        };
        // A failure is remembered too, since finding its suggestions is slow and skipping may meet it again.
        self.species_ids.insert(name.clone(), id.clone());
        id
    }
}
