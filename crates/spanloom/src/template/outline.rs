//! The layout of a raw report: where its sentences and list items start, and what its headings deny.
//!
//! A listed phrase may match only at such a start, so that the end of a longer statement is never taken for the whole.
//! A line break alone starts nothing, since lines are wrapped. Positions are bytes.

use std::ops::Range;

use super::headings::{self, denies, is_unfinished};
use crate::cancel;
use crate::sentences::{self, is_blank, is_line_break, marker_len};

/// How far a line is searched for its start or for the colon of a heading.
const MAX_HEADING: usize = 80;
/// The depth of a heading without Markdown's `#`, before its indentation is added.
const PLAIN_DEPTH: usize = 100;

/// A place where a statement starts.
pub(super) struct Start {
    pub at: usize,
    /// Whether it goes on from a heading in the same line, as "rust" does in "Findings: rust".
    pub follows_colon: bool,
}

/// The text that a heading denies.
pub(super) struct Denial {
    /// The end of the heading's words.
    pub heading_end: usize,
    pub scope: Range<usize>,
}

/// Both lists are in the order of the report.
#[derive(Default)]
pub(super) struct Outline {
    pub starts: Vec<Start>,
    pub denials: Vec<Denial>,
    /// Whether the full stops outside numbers fail to tell the layout: one ends no sentence, or a statement starts
    /// after something else.
    pub is_intricate: bool,
}

/// How far a denial reaches, besides any list that follows it.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    /// "Negative for: rust, dents."
    Sentence,
    /// "Negative for: Rust. Dents."
    Line,
    /// The heading has a line of its own.
    Paragraph,
    /// The heading is one of Markdown.
    Section,
}

/// What a line break means after words that have no stop.
#[derive(Clone, Copy, PartialEq)]
enum LineEnd {
    /// The line is only wrapped, and its statement goes on.
    Wrapped,
    EndsStatement,
    EndsHeading,
}

impl LineEnd {
    fn ending(is_heading: bool) -> Self {
        if is_heading { Self::EndsHeading } else { Self::EndsStatement }
    }
}

/// A denial whose end is still to come.
struct OpenDenial {
    heading_end: usize,
    extent: Extent,
    /// The [`Opening::depth`] of the heading.
    depth: usize,
    /// The indentation of the list item that the heading is in. That item's siblings are not under it.
    own_item: Option<usize>,
    /// Whether anything but headings and rules has stood under it.
    has_content: bool,
    /// The indentation of the last list item under it.
    item_indent: Option<usize>,
}

/// A sentence, a heading or an item of a list.
struct Statement {
    /// Its bytes after any marker, and without the mark that ends it.
    words: Range<usize>,
    /// Where the search for the next statement goes on.
    end: usize,
    is_heading: bool,
}

/// What stands before a statement's words.
#[derive(Clone, Copy, Default)]
struct Opening {
    line_breaks: usize,
    /// The indentation of the line that the statement is in.
    indent: usize,
    is_item: bool,
    /// The number of Markdown's `#`.
    level: usize,
    follows_colon: bool,
}

impl Opening {
    /// How deeply a heading here is nested. Markdown's headings enclose all plain ones.
    fn depth(&self) -> usize {
        if self.level > 0 { self.level } else { PLAIN_DEPTH + self.indent }
    }
}

impl OpenDenial {
    /// Whether a statement lies outside this denial.
    fn is_ended_by(&self, opening: &Opening, is_heading: bool) -> bool {
        let starts_line = opening.line_breaks > 0;
        if let Some(own_indent) = self.own_item.filter(|_| starts_line && opening.is_item) {
            return opening.indent <= own_indent;
        }
        if opening.level > 0 {
            return opening.level <= self.depth;
        }
        // Blank lines may part the items of one list. Otherwise they end all but a section.
        let continues_list = opening.is_item && self.item_indent.is_some();
        if self.has_content && opening.line_breaks > 1 && !continues_list && !is_heading {
            return self.extent != Extent::Section;
        }
        if !self.has_content || opening.is_item || opening.follows_colon {
            return false;
        }
        if !starts_line && self.item_indent.is_some() && self.extent != Extent::Line {
            return false;
        }
        if is_heading {
            return self.extent == Extent::Section || opening.depth() <= self.depth;
        }
        let leaves_list = starts_line && self.item_indent.is_some_and(|indent| opening.indent <= indent);
        let is_indented = starts_line && opening.depth() > self.depth;
        match self.extent {
            Extent::Sentence => !is_indented,
            Extent::Line => starts_line && !is_indented,
            Extent::Paragraph => leaves_list,
            Extent::Section => false,
        }
    }
}

/// Builds an outline, one statement after another.
struct Reader<'a> {
    report: &'a str,
    outline: Outline,
    denial: Option<OpenDenial>,
    /// The indentation of the list item that is being read.
    item: Option<usize>,
}

/// How many blanks end the whitespace before a line's first word.
fn indentation(gap: &str) -> usize {
    gap.chars().rev().take_while(|&c| is_blank(c)).count()
}

impl Reader<'_> {
    /// The first position from `at` on whose character is not skipped.
    fn skip(&self, at: usize, is_skipped: impl Fn(char) -> bool) -> usize {
        self.report.len() - self.report[at..].trim_start_matches(is_skipped).len()
    }

    /// Passes the markers at `at` and notes a start at each, since a listed phrase may begin with one.
    fn read_markers(&mut self, mut at: usize, opening: &mut Opening) -> usize {
        loop {
            self.outline.starts.push(Start { at, follows_colon: opening.follows_colon });
            let rest = &self.report[at..];
            let hashes = rest.len() - rest.trim_start_matches('#').len();
            if opening.line_breaks > 0 && hashes > 0 && rest[hashes..].starts_with(is_blank) {
                opening.level = hashes;
                at += hashes;
            } else if let Some(len) = marker_len(rest).filter(|&len| self.is_marker(at..at + len, opening)) {
                opening.is_item = true;
                at += len;
            } else {
                return at;
            }
            at = self.skip(at, is_blank);
        }
    }

    /// Whether what looks like the marker of a list item is one.
    ///
    /// In "Score: 2. Rust." the number is a value, and in "N. oil leak" the letter is a word cut short.
    fn is_marker(&self, marker: Range<usize>, opening: &Opening) -> bool {
        if !self.report[marker.clone()].ends_with('.') {
            return true;
        }
        let is_letter = self.report[marker.clone()].starts_with(char::is_alphabetic);
        if is_letter && self.report[self.skip(marker.end, is_blank)..].starts_with(char::is_lowercase) {
            // Only the first few letters, and the Roman one, are likely to number an item.
            return self.report[marker].starts_with(['a', 'b', 'c', 'd', 'e', 'f', 'i']);
        }
        !opening.follows_colon || sentences::end_at(self.report, marker.end - 1).is_none()
    }

    /// Reads from the first word of a statement to its end.
    fn read_statement(&mut self, start: usize, opening: &Opening) -> Statement {
        let report = self.report;
        let statement = |words_end, end, is_heading| Statement { words: start..words_end, end, is_heading };
        let mut at = start;
        while let Some(found) =
            report[at..].find(|c| sentences::is_stop(c) || is_line_break(c) || c == ':' || c == '：')
        {
            let mark = at + found;
            let rest = &report[mark..];
            at = report.ceil_char_boundary(mark + 1);
            cancel::tick(64 + found);
            if rest.starts_with(is_line_break) {
                at = self.skip(mark, char::is_whitespace);
                let line_end = self.judge_line_end(start..mark, at, opening);
                if line_end != LineEnd::Wrapped {
                    return statement(mark, mark, line_end == LineEnd::EndsHeading);
                }
            } else if let Some(len) = headings::colon_len(&report[start..mark], rest) {
                // Markdown's emphasis may close after the colon.
                return statement(mark, self.skip(mark + len, |c| matches!(c, '*' | '_')), true);
            } else if report[..mark].ends_with(char::is_numeric) && report[at..].starts_with(char::is_numeric) {
                // A decimal point, or the colon in a time of day.
            } else if let Some(end) = sentences::end_at(report, mark) {
                return statement(mark, end.at, opening.level > 0);
            } else if rest.starts_with('.') {
                self.outline.is_intricate = true;
            }
        }
        statement(report.len(), report.len(), false)
    }

    /// Judges the line break after `words`. The following line starts at `next`.
    fn judge_line_end(&self, words: Range<usize>, next: usize, opening: &Opening) -> LineEnd {
        let gap = &self.report[words.end..next];
        let line = self.report[words].trim_end();
        let following = &self.report[next..self.report.floor_char_boundary(next + MAX_HEADING)];
        let following = following.split(is_line_break).next().unwrap_or(following);

        if opening.level > 0 || headings::is_rule(following) {
            return LineEnd::EndsHeading;
        }
        if line.is_empty() || (line.len() <= MAX_HEADING && headings::is_rule(line)) || following.starts_with("# ") {
            return LineEnd::EndsStatement;
        }
        let is_value = opening.follows_colon && headings::is_whole_value(line);
        if marker_len(following).is_some() {
            let has_sublist = indentation(gap) > opening.indent;
            return LineEnd::ending(!is_value && (has_sublist || !opening.is_item));
        }
        if sentences::line_breaks(gap) > 1 {
            let is_title = !opening.is_item && !opening.follows_colon && headings::is_title(line);
            let is_double_spaced = following.starts_with(char::is_lowercase) && !is_title;
            if is_double_spaced {
                return LineEnd::Wrapped;
            }
            return LineEnd::ending(is_unfinished(line) || (is_title && !denies(line)));
        }
        if headings::starts_with_field(following) && (opening.follows_colon || !is_unfinished(line)) {
            return LineEnd::EndsStatement;
        }
        if is_value && headings::is_capitalized(following) && !denies(line) {
            return LineEnd::EndsStatement;
        }
        let is_heading = !opening.is_item && !opening.follows_colon && headings::stands_over(line, following);
        if is_heading { LineEnd::EndsHeading } else { LineEnd::Wrapped }
    }

    fn close_denial(&mut self, end: usize) {
        if let Some(OpenDenial { heading_end, .. }) = self.denial.take() {
            self.outline.denials.push(Denial { heading_end, scope: heading_end..end });
        }
    }

    /// Ends, continues or begins a denial with the statement whose markers begin at `at`.
    fn track_denial(&mut self, at: usize, statement: &Statement, opening: &Opening) {
        let words = self.report[statement.words.clone()].trim_end();
        if opening.line_breaks > 0 {
            let continued = self.item.filter(|&indent| opening.indent > indent);
            self.item = if opening.is_item { Some(opening.indent) } else { continued };
        }
        if self.denial.as_ref().is_some_and(|denial| denial.is_ended_by(opening, statement.is_heading)) {
            self.close_denial(at);
        }
        if let Some(denial) = &mut self.denial {
            denial.has_content |= !statement.is_heading && !headings::is_rule(words);
            if opening.is_item {
                denial.item_indent = Some(opening.indent);
            }
        } else if statement.is_heading && denies(words) {
            let rest = &self.report[self.skip(statement.end, is_blank)..];
            // Bulletins also use "..." for a comma, so what stands before one says nothing of later sentences.
            let is_ellipsis = self.report[statement.words.end..].starts_with("...");
            let extent = if opening.level > 0 {
                Extent::Section
            } else if rest.starts_with(is_line_break) {
                Extent::Paragraph
            } else if is_ellipsis || (rest.starts_with(char::is_lowercase) && marker_len(rest).is_none()) {
                Extent::Sentence
            } else {
                Extent::Line
            };
            self.denial = Some(OpenDenial {
                heading_end: statement.words.start + words.len(),
                extent,
                depth: opening.depth(),
                own_item: self.item,
                has_content: false,
                item_indent: None,
            });
        }
    }
}

impl Outline {
    pub fn of(report: &str) -> Self {
        let mut reader = Reader { report, outline: Self::default(), denial: None, item: None };
        let mut done = 0;
        let mut indent = 0;
        let mut follows_heading = false;
        loop {
            let at = reader.skip(done, |c| c.is_whitespace() || c == '\u{FEFF}');
            if at == report.len() {
                reader.close_denial(at);
                return reader.outline;
            }
            let gap = &report[done..at];
            // The start of the report counts as a line break.
            let line_breaks = sentences::line_breaks(gap).max(usize::from(done == 0));
            if line_breaks > 0 {
                indent = indentation(gap);
            }
            let follows_colon = follows_heading && line_breaks == 0;
            let mut opening = Opening { line_breaks, indent, follows_colon, ..Opening::default() };
            let words = reader.read_markers(at, &mut opening);
            let statement = reader.read_statement(words, &opening);
            reader.track_denial(at, &statement, &opening);
            let ends_plainly = statement.end == statement.words.end + 1 && report[..statement.end].ends_with('.');
            let is_last = statement.words.end == report.len();
            reader.outline.is_intricate |= words > at || statement.is_heading || !(ends_plainly || is_last);
            done = statement.end;
            follows_heading = statement.is_heading;
        }
    }

    /// Whether a statement starts within some bytes, their end included.
    pub fn has_start_in(&self, bytes: Range<usize>) -> bool {
        let first = self.starts.partition_point(|start| start.at < bytes.start);
        self.starts.get(first).is_some_and(|start| start.at <= bytes.end)
    }

    /// The denial whose scope holds a byte.
    pub fn denial_at(&self, at: usize) -> Option<&Denial> {
        let first = self.denials.partition_point(|denial| denial.scope.end <= at);
        self.denials.get(first).filter(|denial| denial.scope.contains(&at))
    }
}
