//! Shares a large job between threads.
//!
//! The input is cut into parts of about equal size: runs of short texts, or pieces of a long one. Each thread takes the
//! next part, encodes it into a buffer, and puts the buffer among the finished ones. Whichever thread finds the result
//! unlocked appends the finished parts that are next in order, while their tokens are still in the processor's cache.
//!
//! The last runs of short texts are smaller, so that the threads finish together.
//!
//! Parts are appended strictly in order. So the result, and which error is reported, never depend on the threads.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use spanloom_core::{Columns, Pages, Progress, Scratch};

use super::job::{Boundary, Encoded, PART_BYTES, ROW_COST, Work, check_tokens};
use crate::threads::{lock, on_threads};
use crate::{Result, Span};

/// How far the engine searches a long text for a point at which it is safe to cut.
const CUT_SEARCH_BYTES: usize = PART_BYTES / 16;
/// About how many bytes of text make the last parts of a job.
const MIN_PART_BYTES: usize = PART_BYTES / 16;
/// When more finished parts than this wait for each thread, the threads stop encoding until appending has caught up.
const MAX_WAITING_PER_THREAD: usize = 4;

/// Encodes all texts of `work` into `all`, which is empty but has room.
pub(super) fn run(work: &Work, threads: usize, all: Encoded) -> Result<Encoded> {
    let Columns { ids, spans, words } = &all.columns;
    let shared = Shared {
        work,
        boundaries: work.tokenizer.with_scratch(|scratch| boundaries(work, threads, scratch)),
        max_waiting: MAX_WAITING_PER_THREAD * threads,
        next_to_take: AtomicUsize::new(0),
        has_failed: AtomicBool::new(false),
        tokens_so_far: AtomicUsize::new(0),
        pages: [Pages::of(ids), Pages::of(spans), Pages::of(words)],
        finished: Mutex::default(),
        spare_buffers: Mutex::default(),
        output: Mutex::new(Output { next_to_append: 0, all: Ok(all) }),
    };
    on_threads(threads, || work.tokenizer.with_scratch(|scratch| shared.encode_parts(scratch)));

    // The last parts may have been finished just as another thread was leaving the lock.
    let mut output = lock(&shared.output);
    shared.append_finished(&mut output);
    std::mem::replace(&mut output.all, Ok(Encoded::default()))
}

/// Where the parts start, and then where the last one ends.
fn boundaries(work: &Work, threads: usize, scratch: &mut Scratch) -> Vec<Boundary> {
    let engine = work.tokenizer.engine();
    let rows = work.texts.count();
    let mut boundaries = vec![Boundary::start_of(0)];
    let mut part_bytes = 0;
    let mut bytes_left: usize = (0..rows).map(|row| work.texts.text(row).len() + ROW_COST).sum();
    for row in 0..rows {
        let text = work.texts.text(row);
        let mut last_cut = 0;
        for from in (PART_BYTES..text.len().saturating_sub(PART_BYTES)).step_by(PART_BYTES) {
            if let Some(byte) = engine.cut_after(text, from, from + CUT_SEARCH_BYTES, scratch) {
                boundaries.push(Boundary { row, byte });
                last_cut = byte;
                part_bytes = 0;
            }
        }
        part_bytes += text.len() - last_cut + ROW_COST;
        bytes_left = bytes_left.saturating_sub(text.len() + ROW_COST);
        let enough = (bytes_left / (2 * threads)).clamp(MIN_PART_BYTES, PART_BYTES);
        if part_bytes >= enough || row + 1 == rows {
            boundaries.push(Boundary::start_of(row + 1));
            part_bytes = 0;
        }
    }
    boundaries
}

/// What the threads of one job share.
struct Shared<'a> {
    work: &'a Work<'a>,
    /// Part `i` lies between the boundaries `i` and `i + 1`.
    boundaries: Vec<Boundary>,
    max_waiting: usize,
    next_to_take: AtomicUsize,
    has_failed: AtomicBool,
    /// How many tokens all threads have made, which tells how far the result's columns are about to be filled.
    tokens_so_far: AtomicUsize,
    /// The memory of each of those columns. Every thread helps to fault it in, so that appending does not wait for that.
    pages: [Pages; 3],
    /// The parts that are encoded but not yet appended, by index.
    finished: Mutex<BTreeMap<usize, Result<Encoded>>>,
    /// The buffers of parts that have been appended.
    spare_buffers: Mutex<Vec<Encoded>>,
    output: Mutex<Output>,
}

struct Output {
    next_to_append: usize,
    /// The parts before that one, or the first error among them.
    all: Result<Encoded>,
}

impl Shared<'_> {
    /// The loop of one thread, which ends when no part is left or one has failed.
    fn encode_parts(&self, scratch: &mut Scratch) {
        while !self.has_failed.load(Relaxed) {
            let index = self.next_to_take.fetch_add(1, Relaxed);
            let Some(&[from, to]) = self.boundaries.get(index..index + 2) else { return };
            let part = self.encode_part(from, to, scratch);

            let mut finished = lock(&self.finished);
            finished.insert(index, part);
            let is_behind = finished.len() > self.max_waiting;
            drop(finished);

            // A thread that is appending takes this part along, so there is no need to wait unless it falls behind.
            let output = if is_behind { Some(lock(&self.output)) } else { self.output.try_lock().ok() };
            if let Some(mut output) = output {
                self.append_finished(&mut output);
            }
        }
    }

    fn encode_part(&self, from: Boundary, to: Boundary, scratch: &mut Scratch) -> Result<Encoded> {
        let mut part = lock(&self.spare_buffers).pop().unwrap_or_default();
        part.columns.truncate(0);
        part.sizes.clear();
        self.work.encode(from, to, scratch, &mut part)?;

        let tokens = part.columns.ids.len();
        let before = self.tokens_so_far.fetch_add(tokens, Relaxed);
        for pages in &self.pages {
            pages.prepare_after(before..before + tokens);
        }
        Ok(part)
    }

    /// Appends finished parts until the next one in order is not among them.
    fn append_finished(&self, output: &mut Output) {
        while let Ok(all) = &mut output.all {
            let index = output.next_to_append;
            let Some(part) = lock(&self.finished).remove(&index) else { return };
            output.next_to_append += 1;
            if let Err(error) = part.and_then(|part| self.append(all, part, self.boundaries[index])) {
                output.all = Err(error);
                self.has_failed.store(true, Relaxed);
            }
        }
    }

    /// Appends the part that begins at `start`, and keeps its buffer for another part.
    fn append(&self, all: &mut Encoded, part: Encoded, start: Boundary) -> Result<()> {
        let before = all.progress;
        let mut continuing_tokens = 0;
        if start.is_inside_text() {
            continuing_tokens = part.sizes[0].tokens as usize;
            continue_text(all, &part)?;
            all.sizes.extend(&part.sizes[1..]);
        } else {
            all.progress = part.progress;
            all.sizes.extend(&part.sizes);
        }
        if self.work.keep {
            let tokens = part.columns.ids.len();
            self.work.reserve(&mut all.columns, tokens)?;
            extend_shifted(&mut all.columns, &part.columns, continuing_tokens, before);
            all.columns.extend_from(&part.columns, continuing_tokens..tokens);
        }
        lock(&self.spare_buffers).push(part);
        check_tokens(all.columns.ids.len())
    }
}

/// Appends the first `tokens` of `part`, which continue a text that has got as far as `before`.
///
/// They were encoded as if they stood alone, so their spans and word ids are shifted to count on from that text's.
fn extend_shifted(all: &mut Columns, part: &Columns, tokens: usize, before: Progress) {
    let shifted = |span: &Span| Span::new(span.start + before.position, span.end + before.position);
    all.ids.extend_from_slice(&part.ids[..tokens]);
    all.spans.extend(part.spans.iter().take(tokens).map(shifted));
    all.words.extend(part.words.iter().take(tokens).map(|word| word + before.words));
}

/// Counts the first piece of `part` in the last text of `all`, of which it is the continuation.
fn continue_text(all: &mut Encoded, part: &Encoded) -> Result<()> {
    let words = all.progress.words;
    let piece = part.sizes[0];
    let text = all.sizes.last_mut().expect("an earlier part began the text");
    text.tokens = text.tokens.saturating_add(piece.tokens);
    text.len += piece.len;
    check_tokens(text.tokens as usize)?;

    let has_further_texts = part.sizes.len() > 1;
    all.progress = if has_further_texts {
        part.progress
    } else {
        Progress { position: text.len, words: words + part.progress.words }
    };
    Ok(())
}
