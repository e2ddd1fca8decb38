//! What `spanloom.dna` is built on.
#![expect(clippy::too_many_arguments, reason = "they are keyword arguments")]

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Mutex;

use numpy::IntoPyArray;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use spanloom::dna::{DnaTokenizer, FastaWindows, Place, Resolution, WindowOptions};
use spanloom::files::Input;

use crate::arguments::{self, Any, choice};
use crate::batch::Batch;
use crate::tokenizer::{Token, Tokenizer, hub};
use crate::{OrRaise, align, arrays, detached, lock, warn};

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
        Ok(GenomeBatches(self.0.fasta_windows(path, options).or_raise()?.into()))
    }
}

#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct GenomeBatches(Mutex<FastaWindows>);

#[pymethods]
impl GenomeBatches {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    fn __next__(&self, py: Python) -> PyResult<Option<Py<GenomeBatch>>> {
        let (next, warnings) = detached(py, || {
            let mut windows = lock(&self.0)?;
            Ok((windows.next_as().transpose()?, windows.take_warnings()))
        })?;
        warn(py, warnings)?;
        next.map(|next| Py::new(py, PyClassInitializer::from(Batch(next.batch)).add_subclass(GenomeBatch(next.places))))
            .transpose()
    }
}

/// A Batch of windows over a genome, with the place and the species of each.
#[pyclass(frozen, extends = Batch, module = "spanloom.dna")]
pub(crate) struct GenomeBatch(Vec<Place>);

#[pymethods]
impl GenomeBatch {
    /// The name of each window's record: its header up to the first space.
    #[getter]
    fn records(&self) -> Vec<&str> {
        self.0.iter().map(|place| &*place.record).collect()
    }

    /// Each window's first base, from 0, on the forward strand whichever was read.
    #[getter]
    fn starts<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.iter().map(|place| place.span.start))
    }

    /// The base after each window's last.
    #[getter]
    fn ends<'py>(&self, py: Python<'py>) -> Any<'py> {
        arrays::int32(py, self.0.iter().map(|place| place.span.end))
    }

    /// "+" or "-" for each window.
    #[getter]
    fn strands(&self) -> Vec<&str> {
        self.0.iter().map(|place| if place.is_reverse { "-" } else { "+" }).collect()
    }

    /// int64, with -1 where the model should infer the species.
    #[getter]
    fn species_ids<'py>(&self, py: Python<'py>) -> Any<'py> {
        self.0.iter().map(|place| species_id(place.species_id)).collect::<Vec<_>>().into_pyarray(py).into_any()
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
        inputs.set_item("species_ids", this.get().species_ids(this.py()))?;
        Ok(inputs)
    }
}
