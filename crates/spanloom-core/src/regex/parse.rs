//! Reads a pattern in Oniguruma's dialect. The pattern must be one that Oniguruma accepts.
//!
//! Only constructs whose meaning is beyond doubt are read. Any other, such as a back-reference, a POSIX bracket or a
//! brace that is not a count, makes the whole result `None`.

use super::properties::{property, word_outside_brackets};
use super::set::CharSet;
use super::syntax::{Condition, Node, Repeat};

/// The most bytes in a pattern that is read. Published ones have under a thousand.
const MAX_LEN: usize = 4096;
/// How deeply groups and brackets may nest.
const MAX_DEPTH: usize = 16;

/// The tree of a pattern, if it is understood and none of its matches can be empty.
pub(crate) fn parse(pattern: &str) -> Option<Node> {
    if pattern.len() > MAX_LEN {
        return None;
    }
    let mut parser = Parser { rest: pattern, depth: 0, ignores_case: false, may_be_in_ligature: false };
    let node = parser.choice()?;
    (parser.rest.is_empty() && !node.may_be_empty()).then_some(node)
}

/// Each method reads one construct from the start of `rest`.
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    ignores_case: bool,
    /// Whether the latest character may have been an `s` or an `f` whose case is ignored. Oniguruma matches `(?i:ss)`
    /// with "ß" and `(?i:fi)` with "ﬁ", which a tree of single characters cannot say.
    may_be_in_ligature: bool,
}

/// What an escape or a plain character stands for.
enum Item {
    Char(char),
    Set(CharSet),
}

impl Parser<'_> {
    fn next(&mut self) -> Option<char> {
        let c = self.rest.chars().next()?;
        self.rest = &self.rest[c.len_utf8()..];
        Some(c)
    }

    /// Moves past `prefix`, if it comes next.
    fn skip(&mut self, prefix: &str) -> bool {
        let after = self.rest.strip_prefix(prefix);
        self.rest = after.unwrap_or(self.rest);
        after.is_some()
    }

    /// Moves past the next `}`, and gives the text before it.
    fn until_brace(&mut self) -> Option<&str> {
        let (inside, after) = self.rest.split_once('}')?;
        self.rest = after;
        Some(inside)
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MAX_DEPTH {
            return None;
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    fn choice(&mut self) -> Option<Node> {
        let ligature_before = self.may_be_in_ligature;
        let mut alternatives = vec![self.sequence()?];
        while self.skip("|") {
            let ligature_after_others = std::mem::replace(&mut self.may_be_in_ligature, ligature_before);
            alternatives.push(self.sequence()?);
            self.may_be_in_ligature |= ligature_after_others;
        }
        if alternatives.len() == 1 { alternatives.pop() } else { Some(Node::Choice(alternatives)) }
    }

    fn sequence(&mut self) -> Option<Node> {
        let mut items = Vec::new();
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            if self.skip("(?i)") {
                // The flag makes a group of all that is left of the enclosing one, with its alternatives.
                self.ignores_case = true;
                items.push(self.nested(Self::choice)?);
                break;
            }
            let ligature_before = self.may_be_in_ligature;
            let atom = self.atom()?;
            let item = self.repeated(atom)?;
            self.may_be_in_ligature |= ligature_before && item.may_be_empty();
            items.push(item);
        }
        if items.len() == 1 { items.pop() } else { Some(Node::Sequence(items)) }
    }

    /// Reads the quantifier after an atom, if there is one.
    fn repeated(&mut self, atom: Node) -> Option<Node> {
        if self.skip("{") {
            let (least, most) = count(self.until_brace()?)?;
            let counted = self.repeat(atom, least, most)?;
            // After a count, a plus repeats it again and does not make it possessive.
            return if self.skip("+") { self.repeat(counted, 1, None) } else { Some(counted) };
        }
        let repeat = if self.skip("?") {
            self.repeat(atom, 0, Some(1))?
        } else if self.skip("*") {
            self.repeat(atom, 0, None)?
        } else if self.skip("+") {
            self.repeat(atom, 1, None)?
        } else {
            return Some(atom);
        };
        if self.skip("?") {
            return Some(repeat.inexact());
        }
        Some(if self.skip("+") { repeat.atomic() } else { repeat })
    }

    fn repeat(&self, body: Node, least: usize, most: Option<usize>) -> Option<Node> {
        let may_make_ligature = self.may_be_in_ligature && most != Some(1);
        if may_make_ligature || body.may_be_empty() {
            return None;
        }
        Some(Node::Repeat(Repeat { body: Box::new(body), least, most, is_possessive: false }))
    }

    fn atom(&mut self) -> Option<Node> {
        if self.skip(r"\z") {
            return Some(Node::Before { set: CharSet::default(), or_end: true });
        }
        if self.skip("^") {
            // After a line feed, it also asks whether the text goes on.
            let any_char = Box::new(Node::Set(CharSet::default().complement()));
            return Some(Node::Sequence([Condition::Behind, Condition::Ahead(any_char)].map(Node::Condition).into()));
        }
        if [r"\A", r"\G", r"\b", r"\B"].iter().any(|anchor| self.skip(anchor)) {
            return Some(Node::Condition(Condition::Behind));
        }
        let is_negated = self.rest.starts_with("[^");
        let set = match self.next()? {
            '(' => return self.nested(Self::group),
            '$' => return Some(Node::Before { set: CharSet::from_chars(['\n']), or_end: true }),
            '?' | '*' | '+' | '{' => return None,
            '.' => CharSet::from_chars(['\n']).complement(),
            '[' => self.nested(Self::brackets)?,
            '\\' if self.skip("w") => word_outside_brackets()?,
            '\\' if self.skip("W") => word_outside_brackets()?.complement(),
            '\\' => match self.escape()? {
                Item::Char(c) => CharSet::from_chars([c]),
                Item::Set(set) => set,
            },
            c => CharSet::from_chars([c]),
        };
        if !self.ignores_case {
            self.may_be_in_ligature = false;
            return Some(Node::Set(set));
        }
        if is_negated || !set.chars().all(|c| c.is_ascii()) {
            return roughly_in_any_case(set);
        }
        self.in_any_case(&set).map(Node::Set)
    }

    /// Adds the other cases of the letters in a set of ASCII characters.
    fn in_any_case(&mut self, set: &CharSet) -> Option<CharSet> {
        const LONG_S: char = '\u{17F}';
        const KELVIN_SIGN: char = '\u{212A}';
        let mut chars: Vec<_> = set.chars().flat_map(|c| [c.to_ascii_lowercase(), c.to_ascii_uppercase()]).collect();
        let has_any = |letters: &str| letters.chars().any(|letter| chars.contains(&letter));
        if self.may_be_in_ligature && has_any("stfil") {
            return None;
        }
        self.may_be_in_ligature = has_any("sf");
        let beyond_ascii = [has_any("s").then_some(LONG_S), has_any("k").then_some(KELVIN_SIGN)];
        chars.extend(beyond_ascii.into_iter().flatten());
        Some(CharSet::from_chars(chars))
    }

    /// Reads what follows a `(`.
    fn group(&mut self) -> Option<Node> {
        let ignored_case = self.ignores_case;
        let node = if self.skip("?i:") {
            self.ignores_case = true;
            self.choice()?
        } else if self.skip("?>") {
            self.choice()?.atomic()
        } else if self.skip("?=") {
            self.choice()?.looking_ahead(false)
        } else if self.skip("?!") {
            self.choice()?.looking_ahead(true)
        } else if self.skip("?<=") || self.skip("?<!") {
            let Node::Set(_) = self.choice()? else { return None };
            Node::Condition(Condition::Behind)
        } else {
            // Any other kind of group starts with a `?`, which is no atom.
            self.skip("?:");
            self.choice()?
        };
        self.ignores_case = ignored_case;
        self.skip(")").then_some(node)
    }

    /// Reads what follows a `[`.
    fn brackets(&mut self) -> Option<CharSet> {
        let is_negated = self.skip("^");
        let mut set = self.bracket_members()?;
        while self.skip("&&") {
            set = set.intersection(&self.bracket_members()?);
        }
        self.skip("]").then(|| if is_negated { set.complement() } else { set })
    }

    /// Reads at least one member of a bracket, up to its `]` or an `&&`.
    fn bracket_members(&mut self) -> Option<CharSet> {
        let mut all: Option<CharSet> = None;
        while !self.rest.starts_with(']') && !self.rest.starts_with("&&") {
            let member = self.bracket_member(all.is_none())?;
            all = Some(all.unwrap_or_default().union(&member));
        }
        all
    }

    fn bracket_member(&mut self, is_first: bool) -> Option<CharSet> {
        if self.rest.starts_with("[:") {
            return None;
        }
        if self.skip("[") {
            return self.nested(Self::brackets);
        }
        // A hyphen is plainly itself only at an end of the brackets.
        if self.skip("-") {
            let is_at_an_end = is_first || self.rest.starts_with(']');
            return is_at_an_end.then(|| CharSet::from_chars(['-']));
        }
        let first = match self.bracket_item()? {
            Item::Char(c) => c,
            Item::Set(set) => return Some(set),
        };
        if self.rest.starts_with("-]") || !self.skip("-") {
            return Some(CharSet::from_chars([first]));
        }
        if self.rest.starts_with(['[', '-']) || self.rest.starts_with("&&") {
            return None;
        }
        let Item::Char(last) = self.bracket_item()? else { return None };
        (first <= last).then(|| CharSet::between(first, last))
    }

    fn bracket_item(&mut self) -> Option<Item> {
        match self.next()? {
            '\\' if self.skip("w") => property("Word").map(Item::Set),
            '\\' if self.skip("W") => Some(Item::Set(property("Word")?.complement())),
            '\\' => self.escape(),
            c => Some(Item::Char(c)),
        }
    }

    /// Reads what follows a backslash, where it means the same inside and outside brackets.
    fn escape(&mut self) -> Option<Item> {
        let letter = self.next()?;
        let set = match letter {
            's' | 'S' => property("Space")?,
            'd' | 'D' => property("Digit")?,
            'p' | 'P' if self.skip("{") => self.named_property()?,
            _ => return self.escaped_char(letter).map(Item::Char),
        };
        Some(Item::Set(if letter.is_ascii_uppercase() { set.complement() } else { set }))
    }

    /// Reads what follows `\p{`.
    fn named_property(&mut self) -> Option<CharSet> {
        let is_negated = self.skip("^");
        let set = property(self.until_brace()?)?;
        // Like `\w`, this property depends on where it stands.
        if set == property("Word")? {
            return None;
        }
        Some(if is_negated { set.complement() } else { set })
    }

    fn escaped_char(&mut self, letter: char) -> Option<char> {
        match letter {
            't' => Some('\t'),
            'n' => Some('\n'),
            'v' => Some('\x0B'),
            'f' => Some('\x0C'),
            'r' => Some('\r'),
            'x' if self.skip("{") => from_hex(self.until_brace()?),
            // Beyond ASCII, two digits stand for a byte and not for a character.
            'x' => self.hex_digits(2).filter(char::is_ascii),
            'u' => self.hex_digits(4),
            _ => (letter == ' ' || letter.is_ascii_punctuation()).then_some(letter),
        }
    }

    fn hex_digits(&mut self, len: usize) -> Option<char> {
        let (digits, after) = self.rest.split_at_checked(len)?;
        self.rest = after;
        from_hex(digits)
    }
}

/// A node that matches at least what a set does when case is ignored. It is exact if case cannot matter to the set.
fn roughly_in_any_case(set: CharSet) -> Option<Node> {
    // A letter can fold to several characters, among which are marks and modifiers: "ǰ" to "j" and U+030C.
    let foldable = property("Cased")?.union(&property("M")?).union(&property("Lm")?);
    if set.intersection(&foldable).is_empty() {
        return Some(Node::Set(set));
    }
    // A single character may fold together with its neighbours in the pattern.
    set.chars().nth(1)?;
    Some(Node::Set(set.union(&foldable)).inexact())
}

fn from_hex(digits: &str) -> Option<char> {
    let is_plain = digits.len() <= 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    char::from_u32(u32::from_str_radix(digits, 16).ok().filter(|_| is_plain)?)
}

/// The least and the most of a count such as `1,3`.
fn count(text: &str) -> Option<(usize, Option<usize>)> {
    let number = |digits: &str| digits.parse::<usize>().ok().filter(|_| !digits.starts_with('+'));
    let (least, most) = match text.split_once(',') {
        None => (number(text)?, number(text)?),
        Some(("", most)) => (0, number(most)?),
        Some((least, "")) => return Some((number(least)?, None)),
        Some((least, most)) => (number(least)?, number(most)?),
    };
    // Oniguruma reads a count that goes down as a possessive one.
    (least <= most && most > 0).then_some((least, Some(most)))
}
