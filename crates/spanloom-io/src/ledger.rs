//! The count of whatever a run drops, passes over or has doubts about.

use std::fmt::Display;

use spanloom::internal::bad_input;
use spanloom::{Error, ErrorKind, Result};

/// A kind of thing that is counted, and then reported in one line.
#[derive(Debug, PartialEq, Eq)]
pub struct Concern {
    what: &'static str,
    advice: Option<&'static str>,
    is_loss: bool,
}

impl Concern {
    /// Something that is lost or may be misread, which fails a strict run.
    pub const fn loss(what: &'static str) -> Self {
        Self { what, advice: None, is_loss: true }
    }

    /// Something that a user should know, though nothing is lost by it.
    pub const fn remark(what: &'static str) -> Self {
        Self { what, advice: None, is_loss: false }
    }

    /// Adds what a user can do about it.
    #[must_use]
    pub const fn advising(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }

    fn ending(&self) -> String {
        self.advice.map(|advice| format!("; {advice}")).unwrap_or_default()
    }
}

const BAD_RECORDS: Concern = Concern::loss("bad records skipped");
const BAD_FILES: Concern = Concern::loss("files that could not be read to their end");

struct Entry {
    concern: &'static Concern,
    count: usize,
    first: String,
}

impl Entry {
    fn line(&self) -> String {
        format!("{}: {} (first in {}){}", self.concern.what, self.count, self.first, self.concern.ending())
    }
}

/// Decides whether a fault ends the run, and counts those that do not.
#[derive(Default)]
pub struct Ledger {
    skips_bad: bool,
    is_strict: bool,
    entries: Vec<Entry>,
    warnings: Vec<String>,
}

impl Ledger {
    /// With `skips_bad`, a bad record is counted and passed over. With `is_strict`, any loss fails the run.
    pub fn new(skips_bad: bool, is_strict: bool) -> Self {
        Self { skips_bad, is_strict, ..Self::default() }
    }

    /// Whether bad records are passed over.
    pub fn skips_bad(&self) -> bool {
        self.skips_bad
    }

    /// Counts something that was met at `place`.
    pub fn count(&mut self, concern: &'static Concern, count: usize, place: impl Display) -> Result<()> {
        if count > 0 && concern.is_loss && self.is_strict {
            let error = bad_input!("{}: {count}{}", concern.what, concern.ending());
            return Err(error.with_advice("this is a failure because of --strict").at(place));
        }
        self.add(concern, count, place);
        Ok(())
    }

    /// Takes a warning from the library, which has counted and placed it already.
    pub fn warn(&mut self, warning: String) -> Result<()> {
        if self.is_strict {
            return Err(bad_input!("{warning}; this is a failure because of --strict"));
        }
        self.warnings.push(warning);
        Ok(())
    }

    /// Passes over `count` bad records if that was asked for, and otherwise fails with their error.
    /// A failure of the system, such as a full disk, is no fault of a record and always ends the run.
    pub fn skip(&mut self, error: Error, count: usize) -> Result<()> {
        if !self.skips_bad || matches!(error.kind(), ErrorKind::Io(_)) {
            return Err(error);
        }
        self.add(&BAD_RECORDS, count, error);
        Ok(())
    }

    /// Likewise for the rest of a file, in which the records can no longer be told apart.
    pub fn skip_file(&mut self, error: Error) -> Result<()> {
        if !self.skips_bad {
            return Err(error);
        }
        self.add(&BAD_FILES, 1, error);
        Ok(())
    }

    fn add(&mut self, concern: &'static Concern, count: usize, place: impl Display) {
        match self.entries.iter_mut().find(|entry| entry.concern.what == concern.what) {
            _ if count == 0 => {}
            Some(entry) => entry.count += count,
            None => self.entries.push(Entry { concern, count, first: place.to_string() }),
        }
    }

    /// A line for each kind of loss that was met.
    pub fn losses(&self) -> Vec<String> {
        let losses = self.entries.iter().filter(|entry| entry.concern.is_loss);
        self.warnings.iter().cloned().chain(losses.map(Entry::line)).collect()
    }

    /// A line for each kind of thing that was met.
    ///
    /// A strict run that skipped something fails here, so that it has counted all. So does a run that skipped a file
    /// and `has_no_records`, since an empty result would hide that nothing could be read.
    pub fn close(self, has_no_records: bool) -> Result<Vec<String>> {
        let mut lines = self.warnings;
        for entry @ &Entry { concern, .. } in &self.entries {
            let line = entry.line();
            if concern.is_loss && self.is_strict {
                return Err(bad_input!("{line}; this is a failure because of --strict"));
            }
            if has_no_records && *concern == BAD_FILES {
                return Err(bad_input!("no record could be read; {line}"));
            }
            lines.push(line);
        }
        Ok(lines)
    }
}
