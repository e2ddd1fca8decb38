//! Runs the engine over many texts, or over a huge one, on several threads.
//!
//! The input is dealt out in units of about equal size. A unit's tokens are appended to the result in order, while they
//! are still in the processor's cache. Threads live only as long as the call, so a fork finds none.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use spanloom_core::{Columns, Edges, Pages, Progress, Scratch, Slot, check_len};

use super::derived::{Derived, LazyList};
use crate::threads::{lock, on_threads, thread_count};
use crate::{Error, Options, Result, Span, Tokenizer, bad_input, check_memory};

/// Bytes of text in a unit.
const UNIT: usize = 1 << 16;
/// What a row costs besides its text, in bytes of text.
const ROW_COST: usize = 32;
/// The most tokens in a batch. Row boundaries then fit an `i32`.
const MAX_TOKENS: usize = i32::MAX as usize;

const FEWER_TEXTS: &str = "pass fewer texts at a time";

/// The size of one text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Size {
    /// Without framing tokens.
    pub tokens: u32,
    /// In the unit of its spans, or 0 if it has none.
    pub len: u32,
}

/// Texts that were encoded one after another.
#[derive(Default)]
pub(crate) struct Encoded {
    pub columns: Columns,
    pub sizes: Vec<Size>,
    /// How far the last text has got, which matters if it goes on in the next unit.
    progress: Progress,
    /// Shared by the batches that are cut from these texts one after another.
    pub derived: LazyList<[Derived; 2]>,
}

impl Encoded {
    /// The first token of each text, if they have no framing tokens.
    pub fn starts(&self) -> Vec<usize> {
        self.sizes.iter().scan(0, |at, size| Some(std::mem::replace(at, *at + size.tokens as usize))).collect()
    }
}

pub(crate) struct Job<'a, S> {
    pub tokenizer: &'a Tokenizer,
    pub texts: &'a [S],
    pub options: Options,
    /// The framing tokens before and after each text.
    pub frame: [&'a [Slot]; 2],
    /// Whether the tokens are kept, or only counted.
    pub keep: bool,
}

/// A row and a byte in it.
type Place = (usize, usize);

pub(crate) fn push_framing(slot: &Slot, options: &Options, out: &mut Columns) {
    if let &Slot::Token { id, .. } = slot {
        out.ids.push(id);
        out.spans.extend(options.spans.then(Span::default));
        out.words.extend(options.words.then_some(-1));
    }
}

pub(crate) fn check_tokens(tokens: usize) -> Result<()> {
    if tokens > MAX_TOKENS {
        return Err(bad_input!("a batch may hold at most {MAX_TOKENS} tokens; pass fewer texts at a time"));
    }
    Ok(())
}

impl<S: AsRef<str> + Sync> Job<'_, S> {
    pub fn run(&self) -> Result<Encoded> {
        let mut bytes = 0;
        for (row, text) in self.texts.iter().enumerate() {
            check_len(text.as_ref()).map_err(|error| self.in_row(error, row))?;
            bytes += text.as_ref().len();
        }
        check_memory(self.texts.len() * size_of::<Size>(), FEWER_TEXTS)?;
        let mut all = Encoded { sizes: Vec::with_capacity(self.texts.len()), ..Encoded::default() };
        if self.keep {
            let tokens = bytes / 2 + self.texts.len() * (1 + self.frame[0].len() + self.frame[1].len()) + 16;
            all.columns = Columns::recycled(tokens);
            all.columns.try_reserve(tokens.min(1 << 26), self.options.spans, self.options.words, FEWER_TEXTS)?;
        }
        let units = (bytes + self.texts.len() * ROW_COST) / UNIT;
        let threads = if units < 2 { 1 } else { thread_count(self.options.threads).min(units) };
        if threads == 1 && (self.keep || units < 2) {
            self.tokenizer.with_scratch(|scratch| self.encode((0, 0), (self.texts.len(), 0), scratch, &mut all))?;
        } else {
            all = self.run_units(&self.tokenizer.with_scratch(|scratch| self.units(scratch)), threads, all)?;
        }
        all.columns.trim();
        Ok(all)
    }

    fn in_row(&self, error: Error, row: usize) -> Error {
        if self.texts.len() > 1 { error.in_row(row) } else { error }
    }

    /// Where the units start, and then where the last one ends.
    fn units(&self, scratch: &mut Scratch) -> Vec<Place> {
        let (mut places, mut size) = (vec![(0, 0)], 0);
        for (row, text) in self.texts.iter().map(S::as_ref).enumerate() {
            let mut done = 0;
            for from in (UNIT..text.len().saturating_sub(UNIT)).step_by(UNIT) {
                if let Some(cut) = self.tokenizer.engine().cut_after(text, from, from + UNIT / 16, scratch) {
                    places.push((row, cut));
                    (done, size) = (cut, 0);
                }
            }
            size += text.len() - done + ROW_COST;
            if size >= UNIT || row + 1 == self.texts.len() {
                places.push((row + 1, 0));
                size = 0;
            }
        }
        places
    }

    fn encode(&self, from: Place, to: Place, scratch: &mut Scratch, out: &mut Encoded) -> Result<()> {
        let (engine, request, columns) = (self.tokenizer.engine(), self.options.request(), &mut out.columns);
        for row in from.0..to.0 + usize::from(to.1 > 0) {
            let (text, start) = (self.texts[row].as_ref(), if row == from.0 { from.1 } else { 0 });
            let edges = Edges { start: start == 0, end: row < to.0 };
            if edges.start {
                self.frame[0].iter().for_each(|slot| push_framing(slot, &self.options, columns));
            }
            let (part, before) = (&text[start..if edges.end { text.len() } else { to.1 }], columns.ids.len());
            out.progress =
                engine.encode(part, edges, request, scratch, columns).map_err(|error| self.in_row(error, row))?;
            out.sizes.push(Size { tokens: (columns.ids.len() - before) as u32, len: out.progress.position });
            if edges.end {
                self.frame[1].iter().for_each(|slot| push_framing(slot, &self.options, columns));
            }
            check_tokens(columns.ids.len())?;
        }
        Ok(())
    }

    fn run_units(&self, places: &[Place], threads: usize, all: Encoded) -> Result<Encoded> {
        let Columns { ids, spans, words } = &all.columns;
        let (pages, tokens) = ([Pages::of(ids), Pages::of(spans), Pages::of(words)], AtomicUsize::new(0));
        let (ready, spare) = (Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
        let (all, taken, failed) = (Mutex::new((0, Ok(all))), AtomicUsize::new(0), AtomicBool::new(false));
        let append_ready = |(next, all): &mut (usize, Result<Encoded>)| {
            while let Ok(whole) = all
                && let Some(part) = { lock(&ready).remove(next) }
            {
                let continues = places[std::mem::replace(next, *next + 1)].1 > 0;
                match Result::and_then(part, |mut part| self.append(whole, &mut part, continues).map(|()| part)) {
                    Ok(part) => lock(&spare).push(part),
                    Err(error) => *all = Err(error),
                }
            }
            failed.store(all.is_err(), Relaxed);
        };
        let work = |scratch: &mut Scratch| {
            while !failed.load(Relaxed)
                && let unit = taken.fetch_add(1, Relaxed)
                && let Some(&[from, to]) = places.get(unit..unit + 2)
            {
                let mut own: Encoded = lock(&spare).pop().unwrap_or_default();
                own.columns.truncate(0);
                own.sizes.clear();
                let result = self.encode(from, to, scratch, &mut own);
                let before = tokens.fetch_add(own.columns.ids.len(), Relaxed);
                pages.iter().for_each(|pages| pages.prepare_after(before..before + own.columns.ids.len()));
                let result = result.map(|()| own);
                let waiting = {
                    let mut ready = lock(&ready);
                    (ready.insert(unit, result), ready.len()).1
                };
                // A thread that is appending takes this unit along, so there is no need to wait unless it falls behind.
                if let Some(mut all) = if waiting > 4 * threads { Some(lock(&all)) } else { all.try_lock().ok() } {
                    append_ready(&mut all);
                }
            }
        };
        on_threads(threads, || self.tokenizer.with_scratch(work));
        let mut all = all.into_inner().unwrap_or_else(PoisonError::into_inner);
        append_ready(&mut all);
        all.1
    }

    /// Appends a unit. If it `continues` a text, its first spans and word ids count on from there.
    fn append(&self, all: &mut Encoded, part: &mut Encoded, continues: bool) -> Result<()> {
        let Progress { position, words } = all.progress;
        all.progress = part.progress;
        if continues && let (Some(whole), Some(rest)) = (all.sizes.last_mut(), part.sizes.first()) {
            for span in part.columns.spans.iter_mut().take(rest.tokens as usize) {
                *span = Span::new(span.start + position, span.end + position);
            }
            part.columns.words.iter_mut().take(rest.tokens as usize).for_each(|word| *word += words);
            *whole = Size { tokens: whole.tokens.saturating_add(rest.tokens), len: whole.len + rest.len };
            check_tokens(whole.tokens as usize)?;
            if part.sizes.len() == 1 {
                all.progress = Progress { position: whole.len, words: words + part.progress.words };
            }
        }
        all.sizes.extend(&part.sizes[usize::from(continues)..]);
        if self.keep {
            all.columns.try_reserve(part.columns.ids.len(), self.options.spans, self.options.words, FEWER_TEXTS)?;
            all.columns.extend_from(&part.columns, 0..part.columns.ids.len());
        }
        check_tokens(all.columns.ids.len())
    }
}
