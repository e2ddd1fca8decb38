//! Rows as bytes and back, for Python's pickles. Not a stable API, though the bytes are a stable format.
//!
//! The tokenizer and the texts are stored beside the bytes, so that many results can share one copy of them.
//! `docs/formats.md` describes the layout. Whatever is read is checked, since the rest of the crate trusts a batch.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::ops::Range;
use std::sync::Arc;

use flate2::Crc;
use once_cell::race::OnceBox;
use serde::{Deserialize, Serialize};
use spanloom_core::Columns;

use super::Rows;
use super::derived::Extents;
use super::job::{Size, check_tokens};
use super::truncation::Cut;
use crate::{Batch, Encoding, Error, Offsets, Options, Result, Span, Tokenizer, Unit, bad_input, cancel, check_memory};

/// How much of a text the checksum of a single row covers. All of it would make storing each window of it quadratic.
const CHECKED_BYTES: usize = 1 << 16;
/// The most bytes in the files of a stored tokenizer.
const MAX_FILES_BYTES: u64 = 1 << 32;

/// Some rows, ready to be stored.
#[doc(hidden)]
pub struct Stored<'a, S> {
    pub bytes: Vec<u8>,
    /// The first texts and then their pairs. `None` stands for a text that `bytes` holds an excerpt of.
    pub texts: Vec<Option<&'a S>>,
}

/// The part of a long DNA record that the rows of a restored batch cover.
pub(crate) struct Excerpt {
    /// Where the bases start in the record.
    start: usize,
    bases: String,
    record_len: usize,
    padded: OnceBox<String>,
}

impl Excerpt {
    /// A text in which the rows' spans find their bases. The rest of the record reads as unknown bases.
    pub fn text(&self) -> &str {
        self.padded.get_or_init(|| {
            let mut text = "N".repeat(self.record_len);
            text.replace_range(self.start..self.start + self.bases.len(), &self.bases);
            Box::new(text)
        })
    }
}

/// The options that a finished batch still depends on, and its shape.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Head {
    framed: bool,
    unit: String,
    offsets: String,
    special: String,
    presplit: bool,
    spans: bool,
    words: bool,
    is_pair: bool,
    document: usize,
    is_genome: bool,
}

impl Head {
    fn of<S>(rows: &Rows<S>) -> Self {
        let options = rows.options;
        let unit = match options.unit {
            Unit::Char => "char",
            Unit::Utf16 => "utf16",
            _ => "utf8",
        };
        Self {
            framed: options.framed,
            unit: unit.into(),
            offsets: options.offsets.to_string(),
            special: options.special.to_string(),
            presplit: options.presplit,
            spans: options.spans,
            words: options.words,
            is_pair: rows.is_pair,
            document: rows.document,
            is_genome: rows.is_genome,
        }
    }

    fn options(&self) -> Result<Options> {
        Ok(Options {
            framed: self.framed,
            unit: self.unit.parse()?,
            offsets: self.offsets.parse()?,
            special: self.special.parse()?,
            presplit: self.presplit,
            spans: self.spans,
            words: self.words,
            ..Options::new()
        })
    }
}

fn damaged() -> Error {
    bad_input!("this pickle is damaged; make it again")
}

fn ensure(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(damaged()) }
}

/// Writes lists. Each is its length as a little-endian `u32`, and then its items.
struct Writer(Vec<u8>);

impl Writer {
    fn number(&mut self, number: usize) {
        self.0.extend((number as u32).to_le_bytes());
    }

    fn bytes(&mut self, bytes: &[u8]) {
        self.number(bytes.len());
        self.0.extend(bytes);
    }

    /// A list whose items are `N` numbers each.
    fn list<const N: usize>(&mut self, items: impl ExactSizeIterator<Item = [u32; N]>) {
        self.number(items.len());
        for item in items {
            self.0.extend_from_slice(item.map(u32::to_le_bytes).as_flattened());
        }
    }

    fn spans(&mut self, spans: &[Span]) {
        self.list(spans.iter().map(|span| [span.start, span.end]));
    }
}

/// Reads what [`Writer`] wrote.
struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn number(&mut self) -> Result<usize> {
        let (number, rest) = self.0.split_first_chunk().ok_or_else(damaged)?;
        self.0 = rest;
        Ok(u32::from_le_bytes(*number) as usize)
    }

    /// The bytes of a list whose items have `width` bytes.
    fn items(&mut self, width: usize) -> Result<&'a [u8]> {
        let len = self.number()?.saturating_mul(width);
        check_memory(len.min(self.0.len()), "store fewer rows at a time")?;
        self.0.split_off(..len).ok_or_else(damaged)
    }

    fn list<const N: usize, T>(&mut self, item: impl Fn([u32; N]) -> T) -> Result<Vec<T>> {
        let (numbers, _) = self.items(4 * N)?.as_chunks::<4>();
        let (items, _) = numbers.as_chunks::<N>();
        Ok(items.iter().map(|numbers| item(numbers.map(u32::from_le_bytes))).collect())
    }

    fn spans(&mut self) -> Result<Vec<Span>> {
        self.list(|[start, end]| Span::new(start, end))
    }
}

fn checksum<'a>(bytes: &[u8], texts: impl Iterator<Item = &'a str>, rows: usize) -> [u8; 4] {
    let mut crc = Crc::new();
    crc.update(bytes);
    for text in texts {
        let checked = if rows == 1 { text.len().min(CHECKED_BYTES) } else { text.len() };
        crc.update(&(text.len() as u32).to_le_bytes());
        crc.update(&text.as_bytes()[..checked]);
        cancel::tick(16 + checked / 16);
    }
    crc.sum().to_le_bytes()
}

#[doc(hidden)]
impl<S: AsRef<str>> Encoding<S> {
    /// This row alone, to be restored as a batch of one.
    pub fn store(&self) -> Result<Stored<'_, S>> {
        self.batch.store_part(self.row..self.row + 1, self.source()..self.source() + 1)
    }
}

#[doc(hidden)]
impl<S: AsRef<str>> Batch<S> {
    pub fn store(&self) -> Result<Stored<'_, S>> {
        self.store_part(0..self.len(), 0..self.source_len())
    }

    /// Stores some rows, which come from the texts `sources`.
    fn store_part(&self, rows: Range<usize>, sources: Range<usize>) -> Result<Stored<'_, S>> {
        let all = &*self.0;
        let tokens = all.splits[rows.start] as usize..all.splits[rows.end] as usize;
        let room = 256 + tokens.len() * all.options.bytes_per_token() + 48 * rows.len();
        check_memory(room, "store fewer rows at a time")?;
        let mut out = Writer(Vec::with_capacity(room));
        out.bytes(&serde_json::to_vec(&Head::of(all)).expect("plain fields"));

        out.list(all.splits[rows.start..=rows.end].iter().map(|split| [split - tokens.start as u32]));
        out.list(self.ids()[tokens.clone()].iter().map(|&id| [id]));
        out.spans(all.columns.spans.get(tokens.clone()).unwrap_or_default());
        out.list(all.columns.words.get(tokens).unwrap_or_default().iter().map(|&word| [word as u32]));
        out.list(all.nulls.get(rows.clone()).unwrap_or_default().iter().map(|&is_null| [is_null.into()]));
        let cuts = all.cuts.get(rows.clone()).unwrap_or_default();
        out.list(cuts.iter().map(|&Cut { source, kept: [first, second] }| {
            [source - sources.start as u32, first.start, first.end, second.start, second.end]
        }));

        let mut texts = Vec::new();
        for (sizes, own_texts) in all.sizes.iter().zip(&all.texts) {
            out.list(sizes.get(sources.clone()).unwrap_or_default().iter().map(|size| [size.tokens, size.len]));
            texts.extend(own_texts.get(sources.clone()).unwrap_or_default().iter().map(Some));
        }
        if all.is_genome {
            let mut first = rows.start;
            for same_record in cuts.chunk_by(|a, b| a.source == b.source) {
                let index = same_record[0].source as usize - sources.start;
                if self.write_excerpt(first..first + same_record.len(), index, &mut out)? {
                    texts[index] = None;
                }
                first += same_record.len();
            }
        }
        let checksum = checksum(&out.0, texts.iter().map(|text| text.map_or("", S::as_ref)), rows.len());
        out.0.extend(checksum);
        Ok(Stored { bytes: out.0, texts })
    }

    /// Writes the bases that some windows of one record cover, with all that would need the rest of the record.
    /// It returns false, and writes nothing, if they cover so much that the whole record may as well be stored.
    fn write_excerpt(&self, rows: Range<usize>, index: usize, out: &mut Writer) -> Result<bool> {
        let window = Encoding { batch: self.clone(), row: rows.start };
        let source = window.source();
        let spans = self.spans()?;
        let own_spans = |row| &spans[self.tokens_of(row)][self.sequence_range(row, 0).tokens];
        let Some(covered) = rows.clone().flat_map(own_spans).copied().reduce(Span::union) else { return Ok(false) };
        let record_len = self.0.sizes[0][source].len as usize;
        let bases = match self.0.excerpts.get(&source) {
            Some(excerpt) => {
                excerpt.bases.get(covered.start as usize - excerpt.start..covered.end as usize - excerpt.start)
            }
            None if 4 * covered.len() < record_len => self.text_of(0, source).get(covered.range()),
            None => None,
        };
        let Some(bases) = bases else { return Ok(false) };
        let tokens = rows.map(|row| self.cut(row).kept[0]).reduce(Span::union).unwrap_or_default();
        out.number(index);
        out.number(covered.start as usize);
        out.bytes(bases.as_bytes());
        out.number(tokens.start as usize);
        out.spans(window.text_extents(0)?.of(tokens));
        out.spans(&window.dropped(None)?);
        Ok(true)
    }

    /// The batch that was stored. `texts` are those of [`Stored`], with an empty one for each `None`.
    pub fn restore(tokenizer: &Tokenizer, bytes: &[u8], mut texts: Vec<S>) -> Result<Self> {
        let (bytes, stored_checksum) = bytes.split_last_chunk::<4>().ok_or_else(damaged)?;
        let mut reader = Reader(bytes);
        let head: Head = serde_json::from_slice(reader.items(1)?).map_err(|_| damaged())?;
        let splits = reader.list(|[split]| split)?;
        let len = splits.len().checked_sub(1).ok_or_else(damaged)?;
        ensure(checksum(bytes, texts.iter().map(S::as_ref), len) == *stored_checksum)?;

        let ids = reader.list(|[id]| id)?;
        let spans = reader.spans()?;
        let words = reader.list(|[word]| word as i32)?;
        let nulls = reader.list(|[is_null]| is_null != 0)?;
        let cuts = reader.list(|[source, a, b, c, d]| Cut { source, kept: [Span::new(a, b), Span::new(c, d)] })?;
        let first_sizes = reader.list(|[tokens, len]| Size { tokens, len })?;
        let second_sizes = reader.list(|[tokens, len]| Size { tokens, len })?;
        ensure(texts.len() == first_sizes.len() + second_sizes.len())?;
        let pairs = texts.split_off(first_sizes.len());

        let columns = Columns { ids, spans, words };
        let mut rows =
            Rows::new(tokenizer, head.options()?, [texts, pairs], [first_sizes, second_sizes], columns, splits);
        rows.is_pair = head.is_pair;
        rows.document = head.document;
        rows.is_genome = head.is_genome;
        rows.cuts = cuts;
        rows.nulls = nulls;
        check_lengths(&rows)?;
        while !reader.0.is_empty() {
            read_excerpt(&mut reader, &mut rows)?;
        }
        let batch = Self(Arc::new(rows));
        (0..len).try_for_each(|row| batch.check_row(row))?;
        Ok(batch)
    }

    /// Checks that a row is its frame around its cut, and that its spans lie in its texts.
    fn check_row(&self, row: usize) -> Result<()> {
        let all = &*self.0;
        let cut = self.cut(row);
        let source = cut.source as usize;
        let tokens = self.tokens_of(row);
        cancel::tick(16 + tokens.len());
        ensure(self.layout(row).last().map_or(0, |(_, last)| last.end) == tokens.len())?;
        for (sequence, kept) in cut.kept.into_iter().enumerate() {
            let size = all.sizes[sequence].get(source).copied().unwrap_or_default();
            ensure(kept.start <= kept.end && kept.end <= size.tokens)?;
            let excerpt = all.excerpts.get(&source).filter(|_| sequence == 0);
            if excerpt.is_some() {
                let extents = self.derived(0, source).extents.get(true, || Err(damaged()))?;
                ensure(
                    extents.first <= kept.start as usize && kept.end as usize <= extents.first + extents.spans.len(),
                )?;
            }
            if all.options.spans && all.options.offsets == Offsets::Source && !all.options.presplit {
                let spans = &all.columns.spans[tokens.clone()][self.sequence_range(row, sequence).tokens];
                let bounds =
                    excerpt.map_or(0..size.len as usize, |excerpt| excerpt.start..excerpt.start + excerpt.bases.len());
                let is_inside = |span: &Span| {
                    bounds.start <= span.start as usize && span.start <= span.end && span.end as usize <= bounds.end
                };
                ensure(spans.iter().all(is_inside))?;
            }
        }
        Ok(())
    }
}

/// Checks that the lists of a batch agree with each other.
fn check_lengths<S>(rows: &Rows<S>) -> Result<()> {
    let len = rows.splits.len() - 1;
    let tokens = rows.columns.ids.len();
    let sources = rows.sizes[0].len();
    check_tokens(tokens)?;
    rows.tokenizer.engine().frame(rows.is_pair, rows.options.framed)?;
    ensure(rows.splits[0] == 0 && rows.splits.is_sorted() && rows.splits[len] as usize == tokens)?;
    ensure(rows.columns.spans.len() == if rows.options.spans { tokens } else { 0 })?;
    ensure(rows.columns.words.len() == if rows.options.words { tokens } else { 0 })?;
    ensure(rows.sizes[1].len() == if rows.is_pair { sources } else { 0 })?;
    ensure(rows.document <= usize::from(rows.is_pair))?;
    ensure(rows.nulls.is_empty() || rows.nulls.len() == len)?;
    if rows.cuts.is_empty() {
        return ensure(sources == len);
    }
    ensure(rows.cuts.len() == len && rows.cuts.is_sorted_by_key(|cut| cut.source))?;
    ensure((rows.cuts[len - 1].source as usize) < sources)
}

fn read_excerpt<S>(reader: &mut Reader, rows: &mut Rows<S>) -> Result<()> {
    let source = reader.number()?;
    let start = reader.number()?;
    let bases = str::from_utf8(reader.items(1)?).map_err(|_| damaged())?.to_owned();
    let record_len = rows.sizes[0].get(source).ok_or_else(damaged)?.len as usize;
    ensure(start + bases.len() <= record_len && rows.options.spans && rows.options.offsets == Offsets::Source)?;
    let first = reader.number()?;
    let [derived, _] = rows.derived.get(source, rows.sizes[0].len(), Default::default);
    derived.extents.set(Extents { first, spans: reader.spans()? });
    derived.dropped.set(reader.spans()?);
    rows.excerpts.insert(source, Excerpt { start, bases, record_len, padded: OnceBox::new() });
    Ok(())
}

#[doc(hidden)]
impl Tokenizer {
    /// Whether the two are clones of one tokenizer.
    pub fn is_clone_of(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The model's files by name, as JSON in a zstd frame with a checksum.
    pub fn store(&self) -> Result<Vec<u8>> {
        let mut encoder = zstd::Encoder::new(Vec::new(), 3)?;
        encoder.include_checksum(true)?;
        encoder.write_all(&serde_json::to_vec(&self.to_files()).expect("plain strings"))?;
        Ok(encoder.finish()?)
    }

    pub fn restore(bytes: &[u8]) -> Result<Self> {
        let mut json = Vec::new();
        zstd::Decoder::new(bytes)?.take(MAX_FILES_BYTES).read_to_end(&mut json).map_err(|_| damaged())?;
        let files: BTreeMap<String, String> = serde_json::from_slice(&json).map_err(|_| damaged())?;
        Self::from_file_texts(files)
    }
}
