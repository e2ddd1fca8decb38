//! The known split patterns as logic on masks. Their twin is [`Known::word_end`].
//!
//! The bytes of a window are sorted into classes, and most words start where a run of one class does. For GPT-2:
//!
//! ```text
//! text      Hi, you2
//! letter    11..111.
//! symbol    ..1.....
//! digit     .......1
//! space     ...1....
//! starts    1.11...1     "you" starts no word, since it follows a space
//! ```
//!
//! Three terms are used throughout. A *symbol* is anything but a letter, a digit or whitespace. A *newline* is `\r` or
//! `\n`. A *blank* is any other whitespace.

use super::Known;
use super::window::Window;
use crate::text::unicode::Traits;

/// The first bytes of the words that certainly start in this window, which lies at `at` and starts with a word.
///
/// That first word is left out. An empty mask means that the scalar scanner must decide.
#[inline(always)]
pub(super) fn word_starts(window: Window, known: Known, text: &str, at: usize) -> u64 {
    let Some(classes) = Classes::new(window, known, text, at) else { return 0 };
    let starts = if known == Known::Gpt2 { classes.gpt2_starts() } else { classes.llama3_family_starts(known) };
    let starts = classes.with_contractions(starts, known, &text.as_bytes()[at..]);
    starts & classes.certain() & !FIRST_BYTE
}

const FIRST_BYTE: u64 = 1;

/// The first byte of each run in a mask.
#[inline(always)]
fn run_starts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

/// The mask of `len` bytes from `index` on.
#[inline(always)]
fn run_of(len: usize, index: usize) -> u64 {
    ((1 << len) - 1) << index
}

/// Takes the lowest set bit out of `mask` and gives its index.
#[inline(always)]
fn pop_lowest(mask: &mut u64) -> Option<usize> {
    let index = (*mask != 0).then(|| mask.trailing_zeros() as usize);
    *mask &= mask.wrapping_sub(1);
    index
}

/// A mask for each class of character. All the bytes of a character have its class.
struct Classes {
    /// The bytes that are text and not filling.
    inside: u64,
    /// The bytes of a character after its first.
    continuation: u64,
    upper: u64,
    /// Letters without case are here too, since only GPT-4o's pattern tells them apart.
    lower: u64,
    digit: u64,
    whitespace: u64,
    /// The character U+0020 alone.
    space: u64,
    /// It is empty for GPT-2, whose pattern treats all whitespace alike.
    newline: u64,
    apostrophe: u64,
}

impl Classes {
    /// Classifies the window at `at`. Returns `None` if it holds something that only the scalar scanner knows.
    #[inline(always)]
    fn new(window: Window, known: Known, text: &str, at: usize) -> Option<Self> {
        let space = window.equal(b' ');
        let mut classes = Self {
            inside: window.inside,
            continuation: 0,
            upper: window.within(b'A', b'Z'),
            lower: window.within(b'a', b'z'),
            digit: window.within(b'0', b'9'),
            whitespace: space | window.within(b'\t', b'\r'),
            space,
            newline: if known == Known::Gpt2 { 0 } else { window.equal(b'\n') | window.equal(b'\r') },
            apostrophe: window.equal(b'\''),
        };
        // GPT-4o lets symbols end in `[\r\n/]*`, so a slash after a newline may belong to the word before.
        if known == Known::Gpt4o && window.equal(b'/') & (classes.newline << 1) != 0 {
            return None;
        }

        // These are the first bytes of the characters beyond ASCII, which must be looked up one by one.
        let mut unclassified = window.within(0xC0, 0xFF);
        if unclassified != 0 {
            classes.continuation = window.within(0x80, 0xBF);
            if known != Known::Gpt4o {
                // The common ideographs need no look-up: all are letters without case, and three bytes long.
                let ideographs = window.ideographs();
                classes.lower |= ideographs | (ideographs << 1) | (ideographs << 2);
                unclassified &= !ideographs;
            }
        }
        while let Some(index) = pop_lowest(&mut unclassified) {
            let c = text[at + index..].chars().next()?;
            let traits = Traits::of(c);
            let is_caseless = traits.has(Traits::UPPER) && traits.has(Traits::LOWER);
            // The rules below count whitespace and digits in bytes, and give each letter one case.
            if traits.has(Traits::SPACE | Traits::NUMBER) || (is_caseless && known == Known::Gpt4o) {
                return None;
            }
            let letter = if traits.has(Traits::LETTER) { run_of(c.len_utf8(), index) } else { 0 };
            classes.lower |= if traits.has(Traits::LOWER) { letter } else { 0 };
            classes.upper |= if traits.has(Traits::LOWER) { 0 } else { letter };
        }
        Some(classes)
    }

    #[inline(always)]
    fn letter(&self) -> u64 {
        self.upper | self.lower
    }

    /// All the text that is not whitespace.
    #[inline(always)]
    fn visible(&self) -> u64 {
        !self.whitespace & self.inside
    }

    #[inline(always)]
    fn symbol(&self) -> u64 {
        self.visible() & !self.letter() & !self.digit
    }

    #[inline(always)]
    fn blank(&self) -> u64 {
        self.whitespace & !self.newline
    }

    /// The blanks that stand right before something visible. Each starts a word, since `\s+(?!\S)` leaves it behind.
    #[inline(always)]
    fn last_blank(&self) -> u64 {
        self.blank() & (self.visible() >> 1)
    }

    /// Where GPT-2's words start, contractions aside.
    #[inline(always)]
    fn gpt2_starts(&self) -> u64 {
        let visible_runs = run_starts(self.letter()) | run_starts(self.digit) | run_starts(self.symbol());
        FIRST_BYTE | self.last_blank() | run_starts(self.whitespace) | (visible_runs & !(self.space << 1))
    }

    /// Where the words of Llama 3, Qwen and GPT-4o start, contractions aside.
    ///
    /// Runs are crossed by addition: a bit that is added at the start of a run carries to just past the run.
    #[inline(always)]
    fn llama3_family_starts(&self, known: Known) -> u64 {
        let symbol = self.symbol();
        let last_blank = self.last_blank();
        let symbol_starts = run_starts(symbol) & !(self.space << 1);

        // `[^\r\n\p{L}\p{N}]?\p{L}+`: letters join one symbol or blank before them.
        let after_one_symbol = (symbol_starts << 1).wrapping_add(self.continuation) & !self.continuation;
        let letter_starts = run_starts(self.letter()) & !after_one_symbol & !(last_blank << 1);

        // `[^\s\p{L}\p{N}]+[\r\n]*`: newlines join the symbols before them.
        let first_joined_newline = self.newline & (symbol << 1);
        let joined_newlines = self.newline & !self.newline.wrapping_add(first_joined_newline);
        let whitespace_starts = run_starts(self.whitespace & !joined_newlines) | last_blank | self.indent_starts();

        let mut starts = FIRST_BYTE | symbol_starts | letter_starts | whitespace_starts | self.digit_starts(known);
        if known == Known::Gpt4o {
            starts |= self.upper & (self.lower << 1);
        }
        starts
    }

    /// The blanks right after the last newline in a run of whitespace, which is where `\s*[\r\n]+` ends.
    #[inline(always)]
    fn indent_starts(&self) -> u64 {
        let blank = self.blank();
        let mut candidates = blank & (self.newline << 1);
        let mut starts = 0;
        while let Some(index) = pop_lowest(&mut candidates) {
            let after_blanks = blank.wrapping_add(1 << index) & !blank;
            let is_after_last_newline = after_blanks & self.newline == 0;
            starts |= u64::from(is_after_last_newline) << index;
        }
        starts
    }

    /// The digits that start a word: each one for Qwen, and otherwise every third of a run.
    #[inline(always)]
    fn digit_starts(&self, known: Known) -> u64 {
        let digit = self.digit;
        if known == Known::Qwen {
            return digit;
        }
        let after_two_digits = digit & (digit << 1) & (digit << 2);
        let mut group_starts = run_starts(digit);
        let mut starts = 0;
        while group_starts != 0 {
            starts |= group_starts;
            group_starts = (group_starts << 3) & after_two_digits;
        }
        starts
    }

    /// Corrects `starts` for contractions such as `'ll`. `bytes` are the text from the window's start on.
    ///
    /// For GPT-4o a contraction ends the word before it. For the others it is a word, if one starts at its apostrophe.
    #[inline(always)]
    fn with_contractions(&self, mut starts: u64, known: Known, bytes: &[u8]) -> u64 {
        let possible_places = if known == Known::Gpt4o { self.letter() << 1 } else { starts };
        let mut apostrophes = self.apostrophe & possible_places;
        while let Some(index) = pop_lowest(&mut apostrophes) {
            let len = known.contraction_len(&bytes[index..]);
            if len == 0 {
                continue;
            }
            // Two shifts, because the byte after the contraction may lie outside the window.
            let after = (1 << len) << index;
            starts = (starts & !run_of(len, index)) | after;
            if known == Known::Gpt4o {
                // A word takes only one contraction.
                apostrophes &= !after;
            } else {
                starts |= 1 << index;
            }
        }
        starts
    }

    /// The bytes at which no text beyond the window can change whether a word starts.
    ///
    /// Whitespace that runs to the edge of the window may go on, and what follows it decides its cuts. So unless the text
    /// ends in this window, they reach only to the last visible byte before the window's last.
    #[inline(always)]
    fn certain(&self) -> u64 {
        if self.inside != u64::MAX {
            return self.inside;
        }
        let visible_before_last = self.visible() & (u64::MAX >> 1);
        u64::MAX.checked_shr(visible_before_last.leading_zeros()).unwrap_or(0)
    }
}
