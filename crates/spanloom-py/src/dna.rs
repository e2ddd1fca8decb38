//! The private classes on which `spanloom.dna` is built. That module documents their arguments.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use pyo3::prelude::*;
use spanloom::dna::{DnaTokenizer, FastaWindows, Resolution, WindowOptions};
use spanloom::internal::files::Input;

use crate::Any;
use crate::arguments::{self, choice, optional_choice};
use crate::errors::warn;
use crate::forks::Exclusive;
use crate::genome_batch::{GenomeBatch, Locus, species_id_or_infer};
use crate::gil::detached;
use crate::hub::{self, AccessToken};
use crate::text::Text;
use crate::tokenizer::Tokenizer;

/// The fields of a `dna.Resolution`. Python gets them as a dict.
#[derive(IntoPyObject)]
struct ResolutionFields {
    name: String,
    status: String,
    id: Option<u32>,
    species: Option<String>,
    suggestions: Vec<String>,
    is_species: bool,
    genome: Option<String>,
    line: usize,
}

/// The tokenizer and the table of species behind a `dna.DnaTokenizer`. The constructor takes what `files` gave.
#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct Dna(DnaTokenizer);

impl Dna {
    fn fields_of(&self, resolution: Resolution) -> ResolutionFields {
        let (id, how_found) = resolution.found.unzip();
        ResolutionFields {
            name: resolution.name,
            status: how_found.map_or("unknown".into(), |how| how.to_string()),
            id,
            species: id.map(|id| self.0.species().names()[id as usize].clone()),
            suggestions: resolution.suggestions,
            is_species: resolution.is_species,
            genome: resolution.genome,
            line: resolution.line,
        }
    }
}

#[pymethods]
impl Dna {
    #[new]
    fn new(py: Python, files: BTreeMap<String, String>) -> PyResult<Self> {
        detached(py, || DnaTokenizer::from_file_texts(files)).map(Self)
    }

    /// Loads a model. The arguments are those of `Tokenizer.from_pretrained`.
    #[staticmethod]
    fn load(
        py: Python,
        model: PathBuf,
        revision: Option<String>,
        token: Option<AccessToken>,
        cache_dir: Option<PathBuf>,
        local_files_only: bool,
        subfolder: Option<&str>,
    ) -> PyResult<Self> {
        let hub =
            hub::from_arguments(revision, token, cache_dir, local_files_only).subfolder(subfolder.unwrap_or_default());
        detached(py, || DnaTokenizer::from_pretrained(model, &hub)).map(Self)
    }

    /// The text of each of the model's files, by the file's name.
    fn files(&self) -> BTreeMap<String, String> {
        self.0.to_lossless_files()
    }

    /// Writes the model's files into `folder`, with names that start with `prefix`.
    fn save(&self, py: Python, folder: PathBuf, prefix: Option<&str>) -> PyResult<()> {
        crate::vocabulary::warn_of_losses(py, self.0.tokenizer())?;
        detached(py, || self.0.save_pretrained(folder, prefix))
    }

    /// The tokenizer of the bases.
    fn tokenizer(&self) -> Tokenizer {
        Tokenizer(self.0.tokenizer().clone())
    }

    /// The names of the species, in the order of their ids.
    fn names(&self) -> &[String] {
        self.0.species().names()
    }

    /// The checksum of the table of species, or None if there is no table.
    fn sha256(&self) -> Option<String> {
        self.0.species().sha256()
    }

    /// The id of a species, or None.
    fn find(&self, name: &Any) -> PyResult<Option<u32>> {
        let name = arguments::text("name", name)?;
        Ok(self.0.species().find(name.as_str()).map(|(id, _how_found)| id))
    }

    /// At most `n` names in the table that are like `name`.
    fn suggest(&self, py: Python, name: &Any, n: i64) -> PyResult<Vec<&str>> {
        let name = arguments::text("name", name)?;
        let n = arguments::size("n", n)?;
        Ok(py.detach(|| self.0.species().suggest(name.as_str(), n)))
    }

    /// The id of each species, with -1 for None.
    fn ids(&self, py: Python, names: &Any, unknown_species: &str) -> PyResult<Vec<i64>> {
        let if_unknown = choice(unknown_species)?;
        let names = arguments::each("species", names, |_, name| optional_name(name))?;
        let names = names.iter().map(|name| name.as_ref().map(Text::as_str));
        let found = detached(py, || self.0.species().ids(names, if_unknown))?;
        warn(py, found.warnings)?;
        Ok(found.ids.into_iter().map(species_id_or_infer).collect())
    }

    /// The fields of a `dna.Resolution` for each name.
    fn resolve(&self, py: Python, names: &Any) -> PyResult<Vec<ResolutionFields>> {
        let names = arguments::texts("names", names)?;
        let resolve = |name: &Text| self.fields_of(self.0.species().resolve(name.as_str()));
        detached(py, || Ok(names.iter().map(resolve).collect()))
    }

    /// The fields of a `dna.Resolution` for each row of a file.
    fn resolve_file(
        &self,
        py: Python,
        path: PathBuf,
        column: Option<&str>,
        encoding: Option<&str>,
    ) -> PyResult<Vec<ResolutionFields>> {
        let charset = optional_choice(encoding)?;
        let resolutions = detached(py, || {
            let input = Input::open(&path, charset)?;
            self.0.species().resolve_input(input, column)
        })?;
        Ok(resolutions.into_iter().map(|resolution| self.fields_of(resolution)).collect())
    }

    /// Streams the windows of a genome. `species` is that of all records, and `by_record` has one for each.
    fn windows(
        &self,
        py: Python,
        path: PathBuf,
        max_tokens: i64,
        overlap: i64,
        species: Option<String>,
        by_record: Option<HashMap<String, Option<String>>>,
        unknown_species: &str,
        strand: &str,
        batch_size: i64,
        threads: Option<i64>,
    ) -> PyResult<GenomeBatches> {
        let mut options = WindowOptions::new()
            .budget(arguments::budget(max_tokens, overlap)?)
            .strand(choice(strand)?)
            .unknown_species(choice(unknown_species)?)
            .batch_size(arguments::size("batch_size", batch_size)?)
            .threads(arguments::threads(threads)?);
        if let Some(species) = species {
            options = options.species(species);
        }
        if let Some(by_record) = by_record {
            options = options.species_by_record(by_record);
        }
        let windows = detached(py, || self.0.fasta_windows(path, options))?;
        Ok(GenomeBatches(Exclusive::new(windows)))
    }
}

fn optional_name(name: &Any) -> PyResult<Option<Text>> {
    if name.is_none() {
        return Ok(None);
    }
    arguments::text("a species", name).map(Some)
}

/// An iterator over the windows of a genome, a batch at a time.
#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct GenomeBatches(Exclusive<FastaWindows>);

#[pymethods]
impl GenomeBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Py<GenomeBatch>>> {
        let (next, warnings) = detached(py, || {
            let mut windows = self.0.lock()?;
            let next = windows.next_as().transpose()?;
            Ok((next, windows.take_warnings()))
        })?;
        warn(py, warnings)?;
        let Some(next) = next else { return Ok(None) };
        let loci = next.places.into_iter().map(Locus::from).collect();
        GenomeBatch::create(py, next.batch, loci).map(Some)
    }
}
