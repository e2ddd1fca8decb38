//! From Python's values to the library's.

use std::num::NonZeroUsize;
use std::str::FromStr;
use std::sync::Arc;

use numpy::{PyReadonlyArray1, PyUntypedArrayMethods};
use pyo3::exceptions::{PyException, PyOverflowError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::{PyBytes, PyDict, PyList, PyString};
use spanloom::{Options, Span};

use crate::forks::SharedStr;
use crate::{OrRaise, arrow};

pub(crate) type Any<'py> = Bound<'py, PyAny>;

/// A Python string, shared where it can be.
pub(crate) enum Text {
    Shared(SharedStr),
    Owned(String),
    /// A genome that many batches point into.
    Counted(Arc<str>),
    Arrow(arrow::Borrowed),
    /// A null in an Arrow column, which reads as empty.
    Null,
}

impl Text {
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        match self {
            Self::Shared(text) => text,
            Self::Owned(text) => text,
            Self::Counted(text) => text,
            Self::Arrow(text) => text.as_ref(),
            Self::Null => "",
        }
    }
}

impl From<Arc<str>> for Text {
    fn from(text: Arc<str>) -> Self {
        Self::Counted(text)
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Owned(text)
    }
}

pub(crate) fn wrong_type(name: impl std::fmt::Display, wanted: &str, value: &Any) -> PyErr {
    let found = value.get_type().name().map(|name| name.to_string()).unwrap_or_default();
    PyTypeError::new_err(format!("{name} must be {wanted}, not {found}"))
}

/// Whether an exception, like that of Ctrl-C, says nothing about the value at hand and must not be replaced.
pub(crate) fn is_interruption(py: Python, error: &PyErr) -> bool {
    !error.is_instance_of::<PyException>(py)
}

/// A lone surrogate is read as U+FFFD, so it still counts as one character.
pub(crate) fn text(name: impl std::fmt::Display, value: &Any) -> PyResult<Text> {
    let string = value.cast::<PyString>().map_err(|_| wrong_type(name, "a str", value))?;
    if let Ok(shared) = PyBackedStr::try_from(string.clone()) {
        return Ok(Text::Shared(shared.into()));
    }
    let units = string.call_method1("encode", ("utf-32-le", "surrogatepass"))?;
    let units = units.cast::<PyBytes>()?.as_bytes().as_chunks().0.iter();
    Ok(Text::Owned(units.map(|&unit| char::from_u32(u32::from_le_bytes(unit)).unwrap_or('\u{FFFD}')).collect()))
}

/// Each item of an iterable. A string or a dict is refused, since iterating over one is never what was meant.
pub(crate) fn each<'py, T>(
    name: &str,
    values: &Any<'py>,
    mut item: impl FnMut(usize, &Any<'py>) -> PyResult<T>,
) -> PyResult<Vec<T>> {
    let is_single =
        values.is_instance_of::<PyString>() || values.is_instance_of::<PyBytes>() || values.is_instance_of::<PyDict>();
    let items = match values.try_iter() {
        Ok(items) if !is_single => items,
        Err(error) if is_interruption(values.py(), &error) => return Err(error),
        _ => return Err(wrong_type(name, "a list or another iterable", values)),
    };
    let mut all = Vec::with_capacity(values.cast::<PyList>().map_or(0, |list| list.len()));
    for value in items {
        if all.len() % 4096 == 4095 {
            values.py().check_signals()?;
        }
        all.push(item(all.len(), &value?)?);
    }
    Ok(all)
}

/// Texts from an iterable, or from an Arrow column, which may have nulls.
pub(crate) fn nullable_texts(name: &str, values: &Any) -> PyResult<Vec<Text>> {
    let Some(mut column) = arrow::Column::open(name, values)? else {
        return each(name, values, |row, value| text(format_args!("{name}[{row}]"), value));
    };
    let mut all = Vec::new();
    while let Some(chunk) = column.next(values.py())? {
        all.extend(chunk);
    }
    Ok(all)
}

/// The same where a null has no meaning.
pub(crate) fn texts(name: &str, values: &Any) -> PyResult<Vec<Text>> {
    let texts = nullable_texts(name, values)?;
    match texts.iter().position(Text::is_null) {
        Some(row) => Err(PyValueError::new_err(format!("{name}[{row}] is null; fill or drop the nulls"))),
        None => Ok(texts),
    }
}

/// A whole number that fits `T`.
pub(crate) fn whole<T: TryFrom<i64>>(name: impl std::fmt::Display, value: &Any) -> PyResult<T> {
    match value.extract::<i64>().map(T::try_from) {
        Ok(Ok(number)) => Ok(number),
        Err(error) if is_interruption(value.py(), &error) => Err(error),
        Err(error) if !error.is_instance_of::<PyOverflowError>(value.py()) => Err(wrong_type(name, "an int", value)),
        _ => Err(PyValueError::new_err(format!("{name} is {value}, which is negative or too large"))),
    }
}

/// Whole numbers from a list, an array or a tensor.
pub(crate) fn wholes<T: TryFrom<i64>>(name: &str, values: &Any) -> PyResult<Vec<T>> {
    fn from_array<E: numpy::Element + Copy + Into<i64>, T: TryFrom<i64>>(values: &Any) -> Option<Vec<T>> {
        let array = values.extract::<PyReadonlyArray1<E>>().ok()?;
        let mut numbers = Vec::with_capacity(array.len());
        for &value in array.as_slice().ok()? {
            numbers.push(value.into().try_into().ok()?);
        }
        Some(numbers)
    }
    if let Ok(array) = values.cast::<numpy::PyUntypedArray>() {
        crate::arrays::check_room(array.len() * size_of::<T>())?;
    }
    if let Some(numbers) = from_array::<i32, T>(values).or_else(|| from_array::<i64, T>(values)) {
        return Ok(numbers);
    }
    each(name, &as_list(values)?, |index, value| whole(format_args!("{name}[{index}]"), value))
}

/// Arrays and tensors are much faster to walk as lists.
pub(crate) fn as_list<'py>(values: &Any<'py>) -> PyResult<Any<'py>> {
    if values.is_exact_instance_of::<PyList>() {
        return Ok(values.clone());
    }
    values.getattr_opt("tolist")?.map_or_else(|| Ok(values.clone()), |method| method.call0())
}

pub(crate) fn span(name: impl std::fmt::Display, value: &Any) -> PyResult<Span> {
    if value.len().ok() != Some(2) || value.is_instance_of::<PyString>() {
        return Err(wrong_type(name, "a pair (start, end)", value));
    }
    let edge = |index: usize, edge: &str| whole(format_args!("the {edge} of {name}"), &value.get_item(index)?);
    Ok(Span::new(edge(0, "start")?, edge(1, "end")?))
}

pub(crate) fn spans(name: &str, values: &Any) -> PyResult<Vec<Span>> {
    each(name, &as_list(values)?, |index, value| span(format_args!("{name}[{index}]"), value))
}

pub(crate) fn size(name: &str, value: i64) -> PyResult<usize> {
    value.try_into().map_err(|_| PyValueError::new_err(format!("{name} is {value}, but cannot be negative")))
}

pub(crate) fn optional_size(name: &str, value: Option<i64>) -> PyResult<Option<usize>> {
    value.map(|value| size(name, value)).transpose()
}

pub(crate) fn threads(count: Option<i64>) -> PyResult<Option<NonZeroUsize>> {
    let positive = |count: i64| usize::try_from(count).ok().and_then(NonZeroUsize::new);
    let refuse =
        |count| PyValueError::new_err(format!("threads is {count}; give at least 1, or None for one per core"));
    count.map(|count| positive(count).ok_or_else(|| refuse(count))).transpose()
}

/// One of a set of named choices.
pub(crate) fn choice<T: FromStr<Err = spanloom::Error>>(name: &str) -> PyResult<T> {
    name.parse().or_raise()
}

/// The options that every way of encoding has.
pub(crate) fn options(add_special_tokens: bool, unit: &str, offsets: &str, special: &str) -> PyResult<Options> {
    Ok(Options::new()
        .add_special_tokens(add_special_tokens)
        .unit(choice(unit)?)
        .offsets(choice(offsets)?)
        .special(choice(special)?))
}

pub(crate) fn limited(options: Options, max_length: Option<i64>, truncation: &str, side: &str) -> PyResult<Options> {
    Ok(options
        .max_length(optional_size("max_length", max_length)?)
        .truncation(choice(truncation)?)
        .truncation_side(choice(side)?))
}

pub(crate) fn strings(name: &str, values: &Any) -> PyResult<Vec<String>> {
    Ok(texts(name, values)?.iter().map(|text| text.as_ref().to_owned()).collect())
}

/// Runs library code on the argument `text`, which must be within the limit.
pub(crate) fn with_text<T: Send>(value: &Any, work: impl FnOnce(&str) -> spanloom::Result<T> + Send) -> PyResult<T> {
    let text = text("text", value)?;
    let text = text.as_ref();
    crate::detached_if_long(value.py(), text.len(), || spanloom::internal::check_len(text).and_then(|()| work(text)))
}
