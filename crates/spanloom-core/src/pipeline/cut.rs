//! The ways in which a stage of the pre-tokenizer can cut a text into pieces.
//!
//! Pieces are reported from left to right as ranges of bytes, and never overlap. Some may be empty.

use std::ops::Range;

use once_cell::race::OnceBox;

use super::pattern::Pattern;
use crate::Result;
use crate::regex::{Automaton, CharSet, Node, Runs};
use crate::spec::{self, Behavior};
use crate::text::unicode::{Traits, is_punctuation, script};

/// No later character is whitespace, punctuation or numeric.
const LAST_CLASSIFIED: char = '\u{1FFFF}';

/// Receives each piece.
pub(crate) type Sink<'a> = dyn FnMut(Range<usize>) -> Result<()> + 'a;

pub(crate) enum Cutter {
    /// Cuts around the matches of something, as the behaviour says.
    Matches {
        of: Matcher,
        behavior: Behavior,
        /// Whether the gaps count as the matches, and the matches as the gaps.
        invert: bool,
    },
    /// Drops whitespace, and sets each punctuation sign apart: "a, b" gives "a", ",", "b".
    Bert,
    /// Keeps the matches of `\w+|[^\w\s]+`: "a?! b" gives "a", "?!", "b".
    Words,
    /// Cuts where the script changes. Spaces go with the text on their left, so those at the start are dropped.
    Scripts,
    /// Cuts after every so many characters.
    Length(usize),
}

/// What [`Cutter::Matches`] looks for. All but `Pattern` match one character at a time.
pub(crate) enum Matcher {
    Pattern(Pattern),
    Char(char),
    Whitespace,
    Punctuation,
    Numeric,
}

impl Cutter {
    /// The cutter for a Split pre-tokenizer. It avoids a search by pattern where something quicker does the same.
    pub(super) fn for_split(pattern: &spec::Pattern, behavior: Behavior, invert: bool) -> Result<Self> {
        let of = match pattern {
            spec::Pattern::String(text) if let Ok(only_char) = text.parse() => Matcher::Char(only_char),
            _ => Matcher::Pattern(Pattern::new(pattern)?),
        };
        Ok(Self::Matches { of, behavior, invert })
    }

    /// The pattern, if this cutter's pieces are just its matches and the gaps between them.
    pub fn as_isolating_pattern(&self) -> Option<&Node> {
        let Self::Matches { of: Matcher::Pattern(pattern), behavior, invert } = self else { return None };
        let drops_gaps = *behavior == Behavior::Removed && *invert;
        let has_no_gaps = pattern.automaton().is_some_and(Automaton::leaves_no_gaps);
        pattern.syntax().filter(|_| *behavior == Behavior::Isolated || (drops_gaps && has_no_gaps))
    }

    /// The runs of characters that this cutter sets apart, if that is all it does.
    pub fn as_runs(&self) -> Option<Runs> {
        let Self::Matches { of, behavior, .. } = self else { return None };
        let most = match behavior {
            Behavior::Isolated => Some(1),
            Behavior::Contiguous => None,
            _ => return None,
        };
        match of {
            Matcher::Pattern(_) => Runs::of(self.as_isolating_pattern()?),
            _ => Some(Runs { set: of.sure_first_chars(), most }),
        }
    }

    #[inline]
    pub(super) fn cut(&self, text: &str, piece: &mut Sink) -> Result<()> {
        match *self {
            // This gives what the next arm would, but it is common enough to have a quicker way.
            Self::Matches { of: Matcher::Whitespace, behavior: Behavior::Removed, invert: false } => {
                by_role(text, piece, |c| if c.is_whitespace() { Role::Dropped } else { Role::Word })
            }
            Self::Matches { ref of, behavior, invert } => by_matches(text, piece, of, behavior, invert),
            Self::Bert => by_role(text, piece, |c| match Traits::of(c) {
                traits if traits.has(Traits::SPACE) => Role::Dropped,
                traits if traits.has(Traits::PUNCTUATION) => Role::Alone,
                _ => Role::Word,
            }),
            Self::Words => by_role(text, piece, |c| match Traits::of(c) {
                traits if traits.has(Traits::SPACE) => Role::Dropped,
                traits if traits.has(Traits::WORD) => Role::Word,
                _ => Role::Sign,
            }),
            Self::Scripts => by_script(text, piece),
            Self::Length(length) => by_length(text, piece, length),
        }
    }
}

fn by_script(text: &str, piece: &mut Sink) -> Result<()> {
    let mut start = 0;
    let mut current = None;
    for (at, c) in text.char_indices() {
        let own = script(c);
        if own.is_some() && own != current {
            if current.is_some() {
                piece(start..at)?;
            }
            start = at;
            current = own;
        }
    }
    if current.is_some() { piece(start..text.len()) } else { Ok(()) }
}

fn by_length(text: &str, piece: &mut Sink, length: usize) -> Result<()> {
    let mut start = 0;
    for (end, _) in text.char_indices().step_by(length).skip(1) {
        piece(start..end)?;
        start = end;
    }
    piece(start..text.len())
}

/// What a character does to the piece that is being gathered.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It ends the piece, and belongs to none.
    Dropped,
    /// It is a piece by itself.
    Alone,
    /// It goes with its neighbours that are `Word` too.
    Word,
    /// It goes with its neighbours that are `Sign` too.
    Sign,
}

#[inline]
fn by_role(text: &str, piece: &mut Sink, role_of: impl Fn(char) -> Role) -> Result<()> {
    let mut start = 0;
    let mut current = Role::Dropped;
    for (at, c) in text.char_indices() {
        let role = role_of(c);
        if role != current || role == Role::Alone {
            if current != Role::Dropped {
                piece(start..at)?;
            }
            start = at;
            current = role;
        }
    }
    if current == Role::Dropped { Ok(()) } else { piece(start..text.len()) }
}

/// Walks the matches and the gaps between them, and cuts between two unless the behaviour joins them.
fn by_matches(text: &str, piece: &mut Sink, matcher: &Matcher, behavior: Behavior, invert: bool) -> Result<()> {
    if behavior == Behavior::Removed {
        return matcher.partition(text, |part, found| {
            let is_match = found != invert;
            if is_match { Ok(()) } else { piece(part) }
        });
    }
    let mut start = 0;
    let mut previous = None;
    matcher.partition(text, |part, found| {
        let is_match = found != invert;
        if previous.is_some_and(|follows_match| !joins(behavior, follows_match, is_match)) {
            piece(start..part.start)?;
            start = part.start;
        }
        previous = Some(is_match);
        Ok(())
    })?;
    piece(start..text.len())
}

/// Whether two neighbouring parts, each a match or a gap, belong to one piece.
#[inline]
fn joins(behavior: Behavior, left_is_match: bool, right_is_match: bool) -> bool {
    match behavior {
        Behavior::Removed | Behavior::Isolated => false,
        Behavior::Contiguous => left_is_match == right_is_match,
        Behavior::MergedWithPrevious => !left_is_match && right_is_match,
        Behavior::MergedWithNext => left_is_match && !right_is_match,
    }
}

impl Matcher {
    /// Reports all of `text` in order, as matches (`true`) and the gaps between them (`false`). No gap is empty.
    #[inline]
    fn partition(&self, text: &str, mut part: impl FnMut(Range<usize>, bool) -> Result<()>) -> Result<()> {
        let mut done = 0;
        self.find(text, |found| {
            if done < found.start {
                part(done..found.start, false)?;
            }
            done = found.end;
            part(found, true)
        })?;
        if done < text.len() { part(done..text.len(), false) } else { Ok(()) }
    }

    /// Reports the matches from left to right.
    fn find(&self, text: &str, mut found: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        match self {
            Self::Pattern(pattern) => pattern.find(text, found),
            &Self::Char(c) if c.is_ascii() => {
                memchr::memchr_iter(c as u8, text.as_bytes()).try_for_each(|at| found(at..at + 1))
            }
            _ => {
                let mut matches = text.char_indices().filter(|&(_, c)| self.matches_char(c));
                matches.try_for_each(|(at, c)| found(at..at + c.len_utf8()))
            }
        }
    }

    /// Characters at which a match certainly starts. For a matcher of single characters, these are all that it matches.
    pub fn sure_first_chars(&self) -> CharSet {
        static WHITESPACE: OnceBox<CharSet> = OnceBox::new();
        static NUMERIC: OnceBox<CharSet> = OnceBox::new();
        static PUNCTUATION: OnceBox<CharSet> = OnceBox::new();
        let gather = |wanted: fn(char) -> bool| CharSet::from_chars(('\0'..=LAST_CLASSIFIED).filter(|&c| wanted(c)));
        match *self {
            Self::Char(c) => CharSet::from_chars([c]),
            Self::Whitespace => WHITESPACE.get_or_init(|| Box::new(gather(char::is_whitespace))).clone(),
            Self::Punctuation => PUNCTUATION.get_or_init(|| Box::new(gather(is_punctuation))).clone(),
            Self::Numeric => NUMERIC.get_or_init(|| Box::new(gather(char::is_numeric))).clone(),
            Self::Pattern(ref pattern) => pattern.syntax().map(Node::sure_first_chars).unwrap_or_default(),
        }
    }

    /// Whether a matcher of single characters matches this one.
    #[inline]
    pub fn matches_char(&self, c: char) -> bool {
        match *self {
            Self::Char(wanted) => c == wanted,
            Self::Whitespace => c.is_whitespace(),
            Self::Punctuation => Traits::of(c).has(Traits::PUNCTUATION),
            Self::Numeric => c.is_numeric(),
            Self::Pattern(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_later_planes_have_nothing_to_cut_at() {
        assert!(!(LAST_CLASSIFIED..=char::MAX).any(|c| c.is_whitespace() || c.is_numeric() || is_punctuation(c)));
    }
}
