//! What `spanloom.template` is built on.

use std::path::PathBuf;

use pyo3::prelude::*;
use spanloom::template::{self, Report, Rules, TemplateTokenizer};

use crate::arguments::{self, Any, choice, size};
use crate::tokenizer::Tokenizer;
use crate::{OrRaise, arrays, detached, detached_if_long, stream, warn};

/// The share matched, the commonest unmatched sentences, and the numbers of long reports, of reports and of ids.
type Coverage = (f64, Vec<(String, u64)>, usize, usize, usize);

#[pyfunction]
pub(crate) fn clean_text(text: &Any, rules: &str) -> PyResult<String> {
    let rules: Rules = choice(rules)?;
    arguments::with_text(text, |text| rules.clean(text))
}

/// The numbers and severity words of a text, and the text with `<#>` for each.
#[pyfunction]
#[pyo3(signature = (text, *, legacy=false))]
pub(crate) fn extract_variables<'py>(text: &Any<'py>, legacy: bool) -> PyResult<Any<'py>> {
    Ok(template::extract_variables(arguments::text("text", text)?.as_ref(), legacy)
        .into_pyobject(text.py())?
        .into_any())
}

/// Fills a list up with zeros, or cuts it and keeps its last id at the end.
#[pyfunction]
#[pyo3(signature = (ids, length, *, legacy=false))]
pub(crate) fn pad_or_trunc(ids: &Any, length: i64, legacy: bool) -> PyResult<Vec<i64>> {
    let (ids, length) = (arguments::wholes("ids", ids)?, size("length", length)?);
    if legacy { template::legacy_pad_or_trunc(ids, length) } else { template::pad_or_trunc(ids, length) }.or_raise()
}

#[pyclass(frozen, module = "spanloom._native")]
pub(crate) struct Templates(TemplateTokenizer);

impl Templates {
    fn checked(py: Python, tokenizer: TemplateTokenizer) -> PyResult<Self> {
        warn(py, tokenizer.warnings()).map(|()| Self(tokenizer))
    }
}

fn report_parts(py: Python<'_>, report: Report) -> PyResult<Any<'_>> {
    let slots: Vec<_> =
        report.slots.into_iter().map(|slot| (slot.value, (slot.span.start, slot.span.end), slot.token)).collect();
    let [spans, unmatched, truncated] =
        [report.spans, report.unmatched, report.truncated].map(|spans| arrays::pairs(py, spans));
    Ok((arrays::int32(py, report.ids), spans, slots, unmatched, truncated).into_pyobject(py)?.into_any())
}

#[pymethods]
impl Templates {
    #[new]
    fn new(py: Python, json: &str) -> PyResult<Self> {
        detached(py, || TemplateTokenizer::from_json(json)).map(Self)
    }

    #[staticmethod]
    fn from_file(py: Python, path: PathBuf, rules: &str, legacy: bool) -> PyResult<Self> {
        Self::checked(py, detached(py, || TemplateTokenizer::from_file(path, rules.parse()?, legacy))?)
    }

    #[staticmethod]
    fn from_phrases(py: Python, phrases: &Any, rules: &str, legacy: bool) -> PyResult<Self> {
        Self::checked(
            py,
            TemplateTokenizer::from_phrases(arguments::strings("phrases", phrases)?, choice(rules)?, legacy)
                .or_raise()?,
        )
    }

    #[staticmethod]
    fn learn(
        py: Python,
        reports: &Any,
        max_phrases: i64,
        min_reports: i64,
        fallback: Option<&Tokenizer>,
    ) -> PyResult<Self> {
        let (max_phrases, min_reports, mut all) =
            (size("max_phrases", max_phrases)?, size("min_reports", min_reports)?, Vec::new());
        stream::feed("reports", reports, |block| {
            all.extend(block);
            Ok(())
        })?;
        detached(py, || {
            TemplateTokenizer::learn(&all, max_phrases, min_reports, fallback.map(|fallback| fallback.0.clone()))
        })
        .map(Self)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, py: Python, path: PathBuf) -> PyResult<()> {
        detached(py, || self.0.save(path))
    }

    fn sizes(&self) -> (usize, u32, u32, u32) {
        (self.0.vocab_size(), self.0.pad_id(), self.0.bos_id(), self.0.eos_id())
    }

    fn phrases(&self) -> Vec<String> {
        self.0.phrases()
    }

    fn tokenize(&self, py: Python, report: &Any, length: i64) -> PyResult<Vec<u32>> {
        let (report, length) = (arguments::text("report", report)?, size("length", length)?);
        let (ids, warnings) = detached_if_long(py, report.as_ref().len(), || self.0.tokenize(report.as_ref(), length))?;
        warn(py, warnings).map(|()| ids)
    }

    fn detokenize(&self, ids: &Any) -> PyResult<Vec<String>> {
        let negative =
            |id| crate::UnknownKeyError::new_err(format!("the id {id} is not in this vocabulary; ids count from 0"));
        let ids = arguments::wholes::<i64>("ids", ids)?.into_iter().map(|id| id.try_into().map_err(|_| negative(id)));
        self.0.detokenize(&ids.collect::<PyResult<Vec<_>>>()?).or_raise()
    }

    fn decode(&self, ids: &Any) -> PyResult<String> {
        self.0.decode(&arguments::wholes("ids", ids)?).or_raise()
    }

    fn encode<'py>(
        &self,
        reports: &Any<'py>,
        max_tokens: Option<i64>,
        unit: &str,
        threads: Option<i64>,
    ) -> PyResult<Vec<Any<'py>>> {
        let (py, reports, max_tokens) =
            (reports.py(), arguments::texts("reports", reports)?, arguments::optional_size("max_tokens", max_tokens)?);
        let (unit, threads) = (choice(unit)?, arguments::threads(threads)?);
        detached(py, || self.0.encode_batch(&reports, max_tokens, unit, threads))?
            .into_iter()
            .map(|report| report_parts(py, report))
            .collect()
    }

    fn coverage(&self, reports: &Any, max_tokens: i64, n: i64) -> PyResult<Coverage> {
        let mut coverage = self.0.coverage(size("max_tokens", max_tokens)?);
        stream::feed("reports", reports, |block| coverage.feed(&block))?;
        let unmatched =
            coverage.unmatched(size("n", n)?).into_iter().map(|(sentence, count)| (sentence.into(), count)).collect();
        Ok((coverage.matched(), unmatched, coverage.too_long(), coverage.reports(), coverage.tokens()))
    }

    fn fill(&self, phrase: &Any, values: Vec<Vec<String>>) -> PyResult<Vec<String>> {
        let by_id = || {
            self.0
                .phrase(arguments::whole("phrase", phrase)?)
                .ok_or_else(|| crate::UnknownKeyError::new_err(format!("{phrase} is not the id of a phrase")))
        };
        let phrase = phrase.extract::<String>().or_else(|_| by_id())?;
        values.iter().map(|values| template::fill(&phrase, values).or_raise()).collect()
    }
}
