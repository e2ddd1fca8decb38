//! The fast scanner: it moves a window along the text, and turns the mask of each window's boundaries into positions.

use super::window::{WINDOW, Window};
use super::{Cuts, Ends, Scanner, words};
use crate::arch::Cpu;

/// A cut needs the bytes on both sides, so a window's first and last byte cannot have one, and windows overlap by two.
const CUTS_STRIDE: usize = WINDOW - 2;
/// Where the masks cannot decide a window, the automaton takes the words that start in this many bytes.
const AUTOMATON_STRIDE: usize = 56;
/// A window with more bytes beyond ASCII than this sets [`Ends::has_wide_chars`].
const FEW_WIDE_BYTES: u32 = 12;

impl Scanner {
    /// Adds the ends of the words from `at` on, until there are enough or the text ends. Returns the last of them.
    ///
    /// `at` must be the start of a word, and `ends` must want more.
    pub fn scan(&self, cpu: Cpu, text: &str, at: usize, ends: &mut Ends) -> usize {
        debug_assert!(text.is_char_boundary(at) && ends.wants_more());
        cpu.run(
            #[inline(always)]
            move |cpu| self.scan_windows(cpu, text, at, ends),
        )
    }

    #[inline(always)]
    fn scan_windows(&self, cpu: Cpu, text: &str, mut at: usize, ends: &mut Ends) -> usize {
        let mut padding = None;
        while at < text.len() && ends.wants_more() {
            let window = Window::new(cpu, &text.as_bytes()[at..], &mut padding);
            let is_wide = window.within(0x80, 0xFF).count_ones() > FEW_WIDE_BYTES;
            ends.has_wide_chars |= is_wide;
            let mut word_ends = match &self.member {
                Some(member) => words::word_ends(window, member, &self.splitter.automaton, text, at),
                None => 0,
            };
            // The masks may have no role for a whole script, as for Chinese where an earlier split sets it apart.
            if word_ends == 0 && (is_wide || self.member.is_none()) {
                word_ends = self.splitter.first_word_ends(&text[at..]);
            }
            if word_ends == 0 {
                at = self.scan_by_automaton(text, at, ends);
            } else {
                ends.push_bits(cpu, at, word_ends);
                at += word_ends.ilog2() as usize;
            }
        }
        at
    }

    #[inline(never)]
    fn scan_by_automaton(&self, text: &str, mut at: usize, ends: &mut Ends) -> usize {
        // Without masks there is no window to get past, but only one word that the quicker way could not end.
        let stride = if self.uses_masks() { AUTOMATON_STRIDE } else { 1 };
        let stop = text.len().min(at + stride);
        while at < stop {
            at = self.splitter.word_end(text, at);
            ends.push(at);
        }
        at
    }
}

impl Cuts {
    /// Replaces `ends` with those of the next snippets. `at` must be the start of one, and then there is at least one.
    pub fn scan(self, cpu: Cpu, text: &str, at: usize, ends: &mut Ends) {
        debug_assert!(text.is_char_boundary(at));
        cpu.run(
            #[inline(always)]
            move |cpu| self.scan_windows(cpu, text, at, ends),
        );
    }

    #[inline(always)]
    fn scan_windows(self, cpu: Cpu, text: &str, mut at: usize, ends: &mut Ends) {
        ends.clear();
        let mut padding = None;
        while at < text.len() && ends.wants_more() {
            let window = Window::new(cpu, &text.as_bytes()[at..], &mut padding);
            ends.push_bits(cpu, at, cut_mask(window, self));
            if text.len() - at < WINDOW {
                ends.push(text.len());
                return;
            }
            at += CUTS_STRIDE;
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
