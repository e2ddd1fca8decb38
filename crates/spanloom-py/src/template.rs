//! The functions and the private class on which `spanloom.template` is built.

use std::path::PathBuf;

use once_cell::race::OnceBox;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use spanloom::template::{self, Report, Rules, TemplateTokenizer};

use crate::arguments::{self, choice, size};
use crate::errors::{OrRaise, UnknownKeyError, warn};
use crate::gil::{detached, detached_if_long};
use crate::kept::{self, Identity};
use crate::tokenizer::Tokenizer;
use crate::{Any, arrays, stream};

/// A report as a phrase list sees it. `rules` is the name of a preset, or rules as JSON.
#[pyfunction]
pub(crate) fn clean_text(text: &Any, rules: &str) -> PyResult<String> {
    let rules: Rules = choice(rules)?;
    arguments::with_text(text, |text| rules.clean(text))
}

/// Takes the numbers and severity words out of a text.
///
/// Args:
///     text: The text.
///     legacy: Whether to give the values of the code that this replaces, faults included.
///
/// Returns:
///     The list of what was taken out, and the text with `<#>` in place of each.
#[pyfunction]
#[pyo3(signature = (text, *, legacy=false))]
pub(crate) fn extract_variables<'py>(py: Python<'py>, text: &Any, legacy: bool) -> PyResult<Bound<'py, PyTuple>> {
    let text = arguments::text("text", text)?;
    template::extract_variables(text.as_str(), legacy).into_pyobject(py)
}

/// Brings a list of ids to an exact length.
///
/// Args:
///     ids: The ids. Too few are filled up with zeros. Too many are cut, but the last one stays at the end.
///     length: The length of the result.
///     legacy: Whether to give the values of the code that this replaces, faults included.
#[pyfunction]
#[pyo3(signature = (ids, length, *, legacy=false))]
pub(crate) fn pad_or_trunc(ids: &Any, length: i64, legacy: bool) -> PyResult<Vec<i64>> {
    let ids = arguments::integers("ids", ids)?;
    let length = size("length", length)?;
    let fitted = if legacy { template::legacy_pad_or_trunc(ids, length) } else { template::pad_or_trunc(ids, length) };
    fitted.or_raise()
}

/// The fields of a `template.Coverage`. Python gets them as a dict.
#[derive(IntoPyObject)]
struct CoverageFields {
    matched: f64,
    unmatched: Vec<(String, u64)>,
    too_long: usize,
    reports: usize,
    tokens: usize,
}

/// The fields of a `template.Report`, in their order. There is one of these for each report, so it is a cheap tuple.
fn report_fields(py: Python<'_>, report: Report) -> PyResult<Bound<'_, PyTuple>> {
    let ids = arrays::int32(py, report.ids);
    let spans = arrays::pairs(py, report.spans);
    let slots: Vec<_> =
        report.slots.into_iter().map(|slot| (slot.value, (slot.span.start, slot.span.end), slot.token)).collect();
    let unmatched = arrays::pairs(py, report.unmatched);
    let truncated = arrays::pairs(py, report.truncated);
    (ids, spans, slots, unmatched, truncated).into_pyobject(py)
}

/// The vocabulary behind a `template.TemplateTokenizer`, which documents the methods' arguments.
///
/// The constructor takes what `to_json` gave.
#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct Templates {
    tokenizer: TemplateTokenizer,
    /// The phrases as Python's strings, made on first use.
    phrases: OnceBox<Py<PyTuple>>,
    identity: Identity,
}

impl From<TemplateTokenizer> for Templates {
    fn from(tokenizer: TemplateTokenizer) -> Self {
        Self { tokenizer, phrases: OnceBox::new(), identity: Identity::default() }
    }
}

impl Templates {
    /// The text of a phrase that is given as a text or as an id.
    fn phrase_text(&self, phrase: &Any) -> PyResult<String> {
        if let Ok(text) = phrase.extract() {
            return Ok(text);
        }
        let id = arguments::integer("phrase", phrase)?;
        self.tokenizer.phrase(id).ok_or_else(|| UnknownKeyError::new_err(format!("{phrase} is not the id of a phrase")))
    }
}

#[pymethods]
impl Templates {
    #[new]
    fn new(py: Python, json: &str) -> PyResult<Self> {
        detached(py, || TemplateTokenizer::from_json(json)).map(Self::from)
    }

    /// Loads a phrase list or a saved vocabulary, and warns of its flaws.
    #[staticmethod]
    fn from_file(py: Python, path: PathBuf, rules: &str, legacy: bool) -> PyResult<Self> {
        let tokenizer = detached(py, || TemplateTokenizer::from_file(path, rules.parse()?, legacy))?;
        warn(py, tokenizer.warnings())?;
        Ok(tokenizer.into())
    }

    /// Makes a vocabulary of the given phrases, and warns of its flaws.
    #[staticmethod]
    fn from_phrases(py: Python, phrases: &Any, rules: &str, legacy: bool) -> PyResult<Self> {
        let phrases = arguments::strings("phrases", phrases)?;
        let tokenizer = TemplateTokenizer::from_phrases(phrases, choice(rules)?, legacy).or_raise()?;
        warn(py, tokenizer.warnings())?;
        Ok(tokenizer.into())
    }

    /// Learns a vocabulary from reports, all of which are held in memory meanwhile.
    #[staticmethod]
    fn learn(
        py: Python,
        reports: &Any,
        max_phrases: i64,
        min_reports: i64,
        fallback: Option<&Tokenizer>,
    ) -> PyResult<Self> {
        let max_phrases = size("max_phrases", max_phrases)?;
        let min_reports = size("min_reports", min_reports)?;
        let fallback = fallback.map(|fallback| fallback.0.clone());
        let mut texts = Vec::new();
        stream::feed("reports", reports, &mut |block| {
            texts.extend(block);
            Ok(())
        })?;
        detached(py, || TemplateTokenizer::learn(&texts, max_phrases, min_reports, fallback)).map(Self::from)
    }

    /// The text that `save` would write.
    fn to_json(&self) -> String {
        self.tokenizer.to_json()
    }

    /// Writes the vocabulary as JSON.
    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.tokenizer.save(path))
    }

    /// The number of ids.
    #[getter]
    fn vocab_size(&self) -> usize {
        self.tokenizer.vocab_size()
    }

    /// The id that pads a report.
    #[getter]
    fn pad_id(&self) -> u32 {
        self.tokenizer.pad_id()
    }

    /// The id that begins a report.
    #[getter]
    fn bos_id(&self) -> u32 {
        self.tokenizer.bos_id()
    }

    /// The id that ends a report.
    #[getter]
    fn eos_id(&self) -> u32 {
        self.tokenizer.eos_id()
    }

    /// The phrases in the order of their ids, as a list of the caller's own.
    fn phrases<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let phrases = self.phrases.get_or_try_init(|| {
            let tuple = PyTuple::new(py, self.tokenizer.phrases())?;
            PyResult::Ok(Box::new(tuple.unbind()))
        })?;
        kept::list_from_tuple(self.identity.key("phrases"), phrases.bind(py))
    }

    /// Exactly `length` ids for a report, with a warning for what is lost.
    fn tokenize(&self, py: Python, report: &Any, length: i64) -> PyResult<Vec<u32>> {
        let report = arguments::text("report", report)?;
        let report = report.as_str();
        let length = size("length", length)?;
        let (ids, warnings) = detached_if_long(py, report.len(), || self.tokenizer.tokenize(report, length))?;
        warn(py, warnings)?;
        Ok(ids)
    }

    /// A label for each id.
    fn detokenize(&self, ids: &Any) -> PyResult<Vec<String>> {
        // A negative id is a `KeyError` like any other unknown id, and so is not left to `integers`.
        let unknown = |id| UnknownKeyError::new_err(format!("the id {id} is not in this vocabulary; ids count from 0"));
        let signed_ids = arguments::integers::<i64>("ids", ids)?;
        let ids = signed_ids.into_iter().map(|id| id.try_into().map_err(|_| unknown(id)));
        let ids = ids.collect::<PyResult<Vec<_>>>()?;
        self.tokenizer.detokenize(&ids).or_raise()
    }

    /// The text of some ids.
    fn decode(&self, ids: &Any) -> PyResult<String> {
        let ids = arguments::integers("ids", ids)?;
        self.tokenizer.decode(&ids).or_raise()
    }

    /// The fields of a `template.Report` for each report, in their order.
    fn encode<'py>(
        &self,
        py: Python<'py>,
        reports: &Any,
        max_tokens: Option<i64>,
        unit: &str,
        threads: Option<i64>,
    ) -> PyResult<Vec<Bound<'py, PyTuple>>> {
        let reports = arguments::texts("reports", reports)?;
        let max_tokens = arguments::optional_size("max_tokens", max_tokens)?;
        let unit = choice(unit)?;
        let threads = arguments::threads(threads)?;
        let encoded = detached(py, || self.tokenizer.encode_batch(&reports, max_tokens, unit, threads))?;
        encoded.into_iter().map(|report| report_fields(py, report)).collect()
    }

    /// The fields of a `template.Coverage`.
    fn coverage(&self, reports: &Any, max_tokens: i64, n: i64) -> PyResult<CoverageFields> {
        let mut coverage = self.tokenizer.coverage(size("max_tokens", max_tokens)?);
        stream::feed("reports", reports, &mut |block| coverage.feed(&block))?;
        let commonest = coverage.unmatched(size("n", n)?);
        Ok(CoverageFields {
            matched: coverage.matched(),
            unmatched: commonest.into_iter().map(|(sentence, count)| (sentence.into(), count)).collect(),
            too_long: coverage.too_long(),
            reports: coverage.reports(),
            tokens: coverage.tokens(),
        })
    }

    /// Fills the slots of a phrase once for each list of values.
    fn fill(&self, phrase: &Any, values: Vec<Vec<String>>) -> PyResult<Vec<String>> {
        let phrase = self.phrase_text(phrase)?;
        values.iter().map(|slot_values| template::fill(&phrase, slot_values).or_raise()).collect()
    }
}
