//! The options for cutting a genome into windows.

use std::collections::HashMap;
use std::num::NonZeroUsize;

use super::UnknownSpecies;
use crate::align::Budget;
use crate::choice::choice;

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

/// The species that the user gave. `None` leaves it to the model.
#[derive(Clone, Debug)]
pub(super) enum Species {
    All(Option<String>),
    ByRecord(HashMap<String, Option<String>>),
}

/// How to cut a genome. By default: windows of 8,192 tokens on the forward strand, 64 to a batch, with no species.
#[derive(Clone, Debug)]
#[must_use]
pub struct WindowOptions {
    pub(super) budget: Budget,
    pub(super) strand: Strand,
    pub(super) species: Species,
    pub(super) unknown: UnknownSpecies,
    pub(super) batch_size: usize,
    pub(super) threads: Option<NonZeroUsize>,
    pub(super) skip_bad: bool,
    pub(super) is_prompt: bool,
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
