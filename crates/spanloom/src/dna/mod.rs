//! Genomes to model-ready windows, with a species id for each.
//!
//! ```no_run
//! use spanloom::dna::{DnaTokenizer, WindowOptions};
//!
//! let dna = DnaTokenizer::from_file("model")?;
//! for windows in dna.fasta_windows("genome.fna.gz", WindowOptions::new().species("Escherichia coli"))? {
//!     for place in &windows?.places {
//!         println!("{} {} {}", place.record, place.span.start, place.span.end);
//!     }
//! }
//! # Ok::<(), spanloom::Error>(())
//! ```

mod fasta;
mod genome;
mod oddities;
mod profiles;
mod sequences;
mod similarity;
mod species;
mod species_map;
mod suggest;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

#[doc(hidden)]
pub use genome::Skipped;
pub use genome::{FastaWindows, GenomeBatch, Place, Strand, WindowOptions};
pub use profiles::Resolution;
#[doc(hidden)]
pub use sequences::{Sequence, Sequences, sequences};
pub use species::{Match, SpeciesIds, SpeciesTable, UnknownSpecies};

use crate::load::{Fetch, in_folder, write_folder};
use crate::{Result, Tokenizer};

/// At most `limit` characters of a name from a file, with control characters escaped so that a message can hold it.
fn escaped(name: &str, limit: usize) -> String {
    let start: String = name.chars().take(limit).collect();
    let quoted = format!("{start:?}");
    quoted[1..quoted.len() - 1].into()
}

const SPECIES_FILE: &str = "species_vocab.txt";

/// A tokenizer for DNA with its table of species. Clones are cheap.
#[derive(Clone, Debug)]
pub struct DnaTokenizer {
    tokenizer: Tokenizer,
    species: Arc<SpeciesTable>,
}

impl DnaTokenizer {
    /// Puts the two together.
    pub fn new(tokenizer: Tokenizer, species: SpeciesTable) -> Self {
        Self { tokenizer, species: Arc::new(species) }
    }

    fn with_species(tokenizer: Tokenizer, fetch: &mut Fetch) -> Result<Self> {
        Ok(Self::new(tokenizer, SpeciesTable::from_text(&fetch(SPECIES_FILE)?.unwrap_or_default())))
    }

    /// Loads a model's folder, or a tokenizer.json in it. Without a `species_vocab.txt` the table is empty.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::with_species(
            Tokenizer::from_file(path)?,
            &mut in_folder(path.parent().filter(|_| !path.is_dir()).unwrap_or(path)),
        )
    }

    /// Loads a file, a folder, or else the model of that name. Only data files are read; a model's code is never run.
    #[cfg(feature = "hub")]
    pub fn from_pretrained(model: impl AsRef<Path>, hub: &crate::Hub) -> Result<Self> {
        let model = model.as_ref();
        if model.exists() {
            return Self::from_file(model);
        }
        hub.with_files(model, |fetch| Self::with_species(Tokenizer::from_files(fetch, &model.display())?, fetch))
    }

    /// The tokenizer of sequences.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// The table of species.
    pub fn species(&self) -> &SpeciesTable {
        &self.species
    }

    /// The tokenizer's files and the table, by file name.
    pub fn to_files(&self) -> BTreeMap<String, String> {
        let mut files = self.tokenizer.to_files();
        files.extend((!self.species.is_empty()).then(|| (SPECIES_FILE.into(), self.species.to_text())));
        files
    }

    /// Loads what [`DnaTokenizer::to_files`] gave.
    pub fn from_file_texts(mut files: BTreeMap<String, String>) -> Result<Self> {
        let species = SpeciesTable::from_text(&files.remove(SPECIES_FILE).unwrap_or_default());
        Ok(Self::new(Tokenizer::from_file_texts(files)?, species))
    }

    /// Writes those files into a folder. With a prefix, each name starts with it and a hyphen.
    /// Files of an earlier save that would overrule these are removed, such as a table that this model lacks.
    pub fn save_pretrained(&self, folder: impl AsRef<Path>, prefix: Option<&str>) -> Result<()> {
        write_folder(folder.as_ref(), prefix, &self.to_files(), &[SPECIES_FILE])
    }
}
