//! The sequences of FASTA or FASTQ as records.

use spanloom::Result;
use spanloom::dna::Sequences;

use super::fields::Fields;
use super::found::{Finding, Found, Position};
use super::{ReadOptions, Reader};

impl Reader for Sequences {
    fn read(&mut self, options: &ReadOptions, found: &mut Found) -> Result<bool> {
        let next = Sequences::read(self)?;
        found.waiting.extend(self.take_warnings().into_iter().map(Finding::Warning));
        let Some(sequence) = next else { return Ok(false) };
        match sequence.bases {
            Ok(bases) => found.record(Position::Line(sequence.line), Fields::plain(bases, options)),
            Err(error) => found.bad(error, 1),
        }
        Ok(true)
    }
}
