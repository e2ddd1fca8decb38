//! The fast scanner: it moves a window along the text, and turns the mask of each window's boundaries into positions.

use super::window::{WINDOW, Window};
use super::{Cuts, Ends, Rule, words};
use crate::arch::Cpu;

/// A cut needs the bytes on both sides, so a window's first and last byte cannot have one, and windows overlap by two.
const CUTS_STRIDE: usize = WINDOW - 2;
/// Where the masks cannot decide a window, the scalar scanner takes the words that start in this many bytes.
const SCALAR_STRIDE: usize = 56;
/// A window with more bytes beyond ASCII than this sets [`Ends::has_wide_chars`].
const FEW_WIDE_BYTES: u32 = 12;

/// Replaces `ends` with those of the next snippets. `at` must be the start of a snippet, and then there is at least one.
pub(crate) fn scan(cpu: Cpu, rule: Rule, text: &str, at: usize, ends: &mut Ends) {
    debug_assert!(text.is_char_boundary(at));
    cpu.run(
        #[inline(always)]
        move |cpu| scan_windows(cpu, rule, text, at, ends),
    );
}

#[inline(always)]
fn scan_windows(cpu: Cpu, rule: Rule, text: &str, mut at: usize, ends: &mut Ends) {
    ends.clear();
    while at < text.len() && ends.wants_more() {
        let rest = &text.as_bytes()[at..];
        let is_last = rest.len() < WINDOW;
        let mut padded;
        let window = if let Some(bytes) = rest.first_chunk() {
            Window { cpu, bytes, inside: u64::MAX }
        } else {
            padded = [0; WINDOW];
            padded[..rest.len()].copy_from_slice(rest);
            Window { cpu, bytes: &padded, inside: (1 << rest.len()) - 1 }
        };

        match rule {
            Rule::Cuts(cuts) => {
                ends.push_bits(cpu, at, cut_mask(window, cuts));
                at += CUTS_STRIDE;
            }
            Rule::Words(known) => {
                ends.has_wide_chars |= window.within(0x80, 0xFF).count_ones() > FEW_WIDE_BYTES;
                let starts = words::word_starts(window, known, text, at);
                if starts == 0 {
                    let scalar_end = text.len().min(at + SCALAR_STRIDE);
                    while at < scalar_end {
                        at = known.word_end(text, at);
                        ends.push(at);
                    }
                    continue;
                }
                // Each word ends where the next starts. The last may go on, so the next window starts with it.
                ends.push_bits(cpu, at, starts);
                at += starts.ilog2() as usize;
            }
        }
        if is_last {
            ends.push(text.len());
            return;
        }
    }
}

/// The bytes that have a cut before them, except for the window's first and last. Its twin is [`Cuts::next`].
#[inline(always)]
fn cut_mask(window: Window, cuts: Cuts) -> u64 {
    const LAST_BYTE: u64 = 1 << (WINDOW - 1);

    let mut candidates = window.equal(b' ');
    if cuts.newlines {
        candidates |= window.equal(b'\n');
    }
    if cuts.punctuation {
        let alphanumeric = window.within(b'a', b'z') | window.within(b'A', b'Z') | window.within(b'0', b'9');
        let punctuation = window.within(b'!', b'~') & !alphanumeric;
        candidates |= punctuation | (alphanumeric & (punctuation << 1));
    }
    if cuts.ideographs {
        candidates |= window.ideographs();
    }
    let visible = !window.within(0, b' ');
    candidates & (visible << 1) & window.inside & !LAST_BYTE
}
