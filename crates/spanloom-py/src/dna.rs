//! What `spanloom.dna` is built on.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use spanloom::dna::{DnaTokenizer, FastaWindows, Resolution, WindowOptions};
use spanloom::internal::files::Input;

use crate::arguments::{self, Any, Text, choice};
use crate::batch::Batch;
use crate::forks::Exclusive;
use crate::pickles::{self, Reduced};
use crate::tokenizer::{Token, Tokenizer, hub};
use crate::{align, detached, kept, warn};

/// The name, how it was found, its id, the table's spelling, suggestions, whether it is a species, the genome, the line.
type Resolved = (String, String, Option<u32>, Option<String>, Vec<String>, bool, Option<String>, usize);

#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct Dna(DnaTokenizer);

impl Dna {
    fn resolved(&self, one: Resolution) -> Resolved {
        let (id, how) = one.found.unzip();
        let (status, species) = (
            how.map_or("unknown".into(), |how| how.to_string()),
            id.map(|id| self.0.species().names()[id as usize].clone()),
        );
        (one.name, status, id, species, one.suggestions, one.is_species, one.genome, one.line)
    }
}

fn species_id(id: Option<u32>) -> i64 {
    id.map_or(-1, i64::from)
}

#[pymethods]
impl Dna {
    #[new]
    fn new(py: Python, files: BTreeMap<String, String>) -> PyResult<Self> {
        detached(py, || DnaTokenizer::from_file_texts(files)).map(Self)
    }

    #[staticmethod]
    fn load(
        py: Python,
        model: PathBuf,
        revision: Option<String>,
        token: Option<Token>,
        cache_dir: Option<PathBuf>,
        local_files_only: bool,
    ) -> PyResult<Self> {
        let hub = hub(revision, token, cache_dir, local_files_only);
        detached(py, || DnaTokenizer::from_pretrained(model, &hub)).map(Self)
    }

    fn files(&self) -> BTreeMap<String, String> {
        self.0.to_files()
    }

    fn save(&self, py: Python, folder: PathBuf, prefix: Option<&str>) -> PyResult<()> {
        detached(py, || self.0.save_pretrained(folder, prefix))
    }

    fn tokenizer(&self) -> Tokenizer {
        Tokenizer(self.0.tokenizer().clone())
    }

    fn names(&self) -> &[String] {
        self.0.species().names()
    }

    fn sha256(&self) -> Option<String> {
        self.0.species().sha256()
    }

    fn find(&self, name: &Any) -> PyResult<Option<u32>> {
        Ok(self.0.species().find(arguments::text("name", name)?.as_ref()).map(|found| found.0))
    }

    fn suggest(&self, py: Python, name: &Any, n: i64) -> PyResult<Vec<&str>> {
        let (name, n) = (arguments::text("name", name)?, arguments::size("n", n)?);
        Ok(py.detach(|| self.0.species().suggest(name.as_ref(), n)))
    }

    fn ids(&self, py: Python, names: &Any, unknown_species: &str) -> PyResult<Vec<i64>> {
        let unknown = choice(unknown_species)?;
        let names = arguments::each("species", names, |_, name| {
            (!name.is_none()).then(|| arguments::text("a species", name)).transpose()
        })?;
        let found =
            detached(py, || self.0.species().ids(names.iter().map(|name| name.as_ref().map(AsRef::as_ref)), unknown))?;
        warn(py, found.warnings)?;
        Ok(found.ids.into_iter().map(species_id).collect())
    }

    fn resolve(&self, py: Python, names: &Any) -> PyResult<Vec<Resolved>> {
        let names = arguments::texts("names", names)?;
        detached(py, || Ok(names.iter().map(|name| self.resolved(self.0.species().resolve(name.as_ref()))).collect()))
    }

    fn resolve_file(
        &self,
        py: Python,
        path: PathBuf,
        column: Option<&str>,
        encoding: Option<&str>,
    ) -> PyResult<Vec<Resolved>> {
        let charset = encoding.map(choice).transpose()?;
        let all = detached(py, || self.0.species().resolve_input(Input::open(&path, charset)?, column))?;
        Ok(all.into_iter().map(|one| self.resolved(one)).collect())
    }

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
        let options = WindowOptions::new()
            .budget(align::budget(max_tokens, overlap)?)
            .strand(choice(strand)?)
            .unknown_species(choice(unknown_species)?);
        let options =
            options.batch_size(arguments::size("batch_size", batch_size)?).threads(arguments::threads(threads)?);
        let options = by_record
            .into_iter()
            .fold(species.into_iter().fold(options, WindowOptions::species), WindowOptions::species_by_record);
        let windows = detached(py, || self.0.fasta_windows(path, options))?;
        Ok(GenomeBatches(windows.into()))
    }
}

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
            Ok((windows.next_as().transpose()?, windows.take_warnings()))
        })?;
        warn(py, warnings)?;
        let Some(next) = next else { return Ok(None) };
        GenomeBatch::create(py, next.batch, next.places.into_iter().map(Place::from).collect()).map(Some)
    }
}

/// Where a window lies. Unlike the library's type, it can be made from a pickle.
pub(crate) struct Place {
    pub record: Arc<str>,
    pub start: u32,
    pub end: u32,
    pub is_reverse: bool,
    pub species_id: Option<u32>,
}

impl From<spanloom::dna::Place> for Place {
    fn from(place: spanloom::dna::Place) -> Self {
        let spanloom::dna::Place { record, span, is_reverse, species_id, .. } = place;
        Self { record, start: span.start, end: span.end, is_reverse, species_id }
    }
}

/// A Batch of windows over a genome, with the place and the species of each.
#[pyclass(frozen, extends = Batch, module = "spanloom.dna")]
pub(crate) struct GenomeBatch(Vec<Place>);

impl GenomeBatch {
    pub fn create(py: Python, batch: spanloom::Batch<Text>, places: Vec<Place>) -> PyResult<Py<Self>> {
        Py::new(py, PyClassInitializer::from(Batch(batch)).add_subclass(Self(places)))
    }

    fn array<'py, T: numpy::Element + Copy + 'static>(
        this: &Bound<'py, Self>,
        name: &'static str,
        value: fn(&Place) -> T,
    ) -> PyResult<Any<'py>> {
        this.as_super().get().per_row(this.py(), name, || this.get().0.iter().map(value).collect())
    }

    fn list<'py>(this: &Bound<'py, Self>, name: &'static str, value: fn(&Place) -> &str) -> PyResult<Any<'py>> {
        let places = &this.get().0;
        let compute = || Ok(PyList::new(this.py(), places.iter().map(value))?.into_any());
        kept::list(this.py(), this.as_super().get().key(name), places.len(), compute)
    }
}

#[pymethods]
impl GenomeBatch {
    /// The name of each window's record: its header up to the first space.
    #[getter]
    fn records<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        Self::list(this, "records", |place| &place.record)
    }

    /// Each window's first base, from 0, on the forward strand whichever was read.
    #[getter]
    fn starts<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        Self::array(this, "starts", |place| place.start as i32)
    }

    /// The base after each window's last.
    #[getter]
    fn ends<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        Self::array(this, "ends", |place| place.end as i32)
    }

    /// "+" or "-" for each window.
    #[getter]
    fn strands<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        Self::list(this, "strands", |place| if place.is_reverse { "-" } else { "+" })
    }

    /// int64, with -1 where the model should infer the species.
    #[getter]
    fn species_ids<'py>(this: &Bound<'py, Self>) -> PyResult<Any<'py>> {
        Self::array(this, "species_ids", |place| species_id(place.species_id))
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Reduced<'py>> {
        pickles::reduce_genome_batch(this.py(), &this.as_super().get().0, &this.get().0)
    }

    /// `Batch.padded`, with `species_ids`.
    #[pyo3(signature = (pad_id=None, *, length=None, multiple_of=None, side=None, labels=None))]
    fn padded<'py>(
        this: &Bound<'py, Self>,
        pad_id: Option<&Any>,
        length: Option<i64>,
        multiple_of: Option<i64>,
        side: Option<&str>,
        labels: Option<&Any<'py>>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let inputs = this.as_super().get().padded(this.py(), pad_id, length, multiple_of, side, labels)?;
        inputs.set_item("species_ids", Self::species_ids(this)?)?;
        Ok(inputs)
    }
}
