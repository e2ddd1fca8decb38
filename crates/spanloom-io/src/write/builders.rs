//! From cells to Arrow arrays.

use std::sync::Arc;

use arrow_array::builder::{Int64Builder, ListBuilder, StringBuilder};
use arrow_array::{ArrayRef, FixedSizeListArray, Int32Array, ListArray};
use arrow_buffer::{NullBufferBuilder, OffsetBuffer};
use arrow_schema::{DataType, Field};
use spanloom::{Result, Span};

use super::kept::Kept;
use crate::{Cell, Shape};

/// The most numbers that a new batch is given room for at its start.
const MAX_RESERVED: usize = 1 << 20;

/// The cells of one column since it was last taken.
pub(super) enum Builder {
    Int(Int64Builder),
    Text(StringBuilder),
    Texts(ListBuilder<StringBuilder>),
    Numbers(Numbers),
    Kept(Kept),
}

/// Lists of int32, or of pairs of them.
pub(super) struct Numbers {
    /// The numbers of all rows, one after another.
    values: Vec<i32>,
    /// How many items each row has. A pair is one item.
    lens: Vec<usize>,
    nulls: NullBufferBuilder,
    has_pairs: bool,
}

impl Numbers {
    fn new(has_pairs: bool) -> Self {
        Self { values: Vec::new(), lens: Vec::new(), nulls: NullBufferBuilder::new(0), has_pairs }
    }

    /// Adds a row, and returns how many bytes its numbers take.
    fn push(&mut self, cell: Cell) -> usize {
        let before = self.values.len();
        let pair = |span: &Span| [span.start as i32, span.end as i32];
        match cell {
            Cell::Ids(ids) => self.values.extend(ids.iter().map(|&id| id as i32)),
            Cell::Ints(values) => self.values.extend(values),
            Cell::Span(span) => self.values.extend(pair(&span)),
            Cell::Spans(spans) => self.values.extend(spans.iter().flat_map(pair)),
            _ => {}
        }
        self.nulls.append(!matches!(cell, Cell::Null));
        let added = self.values.len() - before;
        self.lens.push(if self.has_pairs { added / 2 } else { added });
        added * size_of::<i32>()
    }

    fn take(&mut self) -> ArrayRef {
        let item = |kind: &DataType| Arc::new(Field::new_list_field(kind.clone(), false));
        let values = std::mem::take(&mut self.values);
        // The next batch will be about as large as this one.
        self.values.reserve(values.len().min(MAX_RESERVED));
        let mut items: ArrayRef = Arc::new(Int32Array::from(values));
        if self.has_pairs {
            items = Arc::new(FixedSizeListArray::new(item(&DataType::Int32), 2, items, None));
        }
        let offsets = OffsetBuffer::from_lengths(self.lens.drain(..));
        Arc::new(ListArray::new(item(items.data_type()), offsets, items, self.nulls.finish()))
    }
}

impl Builder {
    pub fn new(shape: Shape) -> Self {
        match shape {
            Shape::Int => Self::Int(Int64Builder::new()),
            Shape::Text => Self::Text(StringBuilder::new()),
            Shape::Texts => Self::Texts(ListBuilder::new(StringBuilder::new())),
            Shape::Span | Shape::TokenInts => Self::Numbers(Numbers::new(false)),
            Shape::Spans | Shape::TokenSpans => Self::Numbers(Numbers::new(true)),
            Shape::Kept => Self::Kept(Kept::default()),
        }
    }

    /// Adds a cell of the column's shape, or a null. Returns about how many bytes it takes.
    pub fn push(&mut self, cell: Cell) -> usize {
        match (self, cell) {
            (Self::Numbers(numbers), _) => return 16 + numbers.push(cell),
            (Self::Kept(kept), _) => return kept.push(cell),
            (Self::Int(numbers), Cell::Int(number)) => numbers.append_value(number),
            (Self::Int(numbers), _) => numbers.append_null(),
            (Self::Text(texts), Cell::Text(text)) => texts.append_value(text),
            (Self::Text(texts), _) => texts.append_null(),
            (Self::Texts(lists), Cell::Texts(texts)) => lists.append_value(texts.iter().map(Some)),
            (Self::Texts(lists), _) => lists.append_null(),
        }
        let text_bytes = match cell {
            Cell::Text(text) => text.len(),
            Cell::Texts(texts) => texts.iter().map(|text| 4 + text.len()).sum(),
            _ => 0,
        };
        size_of::<i64>() + text_bytes
    }

    /// The array of the cells so far. The builder is then empty.
    pub fn take(&mut self) -> Result<ArrayRef> {
        Ok(match self {
            Self::Int(numbers) => Arc::new(numbers.finish()),
            Self::Text(texts) => Arc::new(texts.finish()),
            Self::Texts(lists) => Arc::new(lists.finish()),
            Self::Numbers(numbers) => numbers.take(),
            Self::Kept(kept) => kept.take()?,
        })
    }
}
