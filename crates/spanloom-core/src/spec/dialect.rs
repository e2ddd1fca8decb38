//! Patterns in the `fancy_regex` syntax of format 2.0 and tiktoken, translated to Oniguruma's where the two differ.
//!
//! | `fancy_regex` | Oniguruma | Why |
//! |---|---|---|
//! | `^`, `$` | `\A`, `\z` | Oniguruma's match at every line |
//! | `\w`, `\W` | A class of [`WORD`] | Oniguruma's `\w` has "²" and lacks the joiners |
//! | `a{1,3}+` | `(?>a{1,3})` | Oniguruma repeats the repetition, where it should be possessive |
//! | `(?s)` | `(?m)` | That is its flag for a dot that matches a line feed |
//! | `(?P<name>`, `\pL`, `\u{E9}` | `(?<name>`, `\p{L}`, `\x{E9}` | It knows only these spellings |
//!
//! What cannot be translated exactly is refused. Whether the pattern is valid is left for Oniguruma to say.

use crate::{Error, Result, bad_tokenizer};

/// The characters of `\w` in `fancy_regex`.
const WORD: &str = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}";

/// The most bytes in a pattern. Translating one can take quadratic time.
const MAX_LEN: usize = 1 << 16;

/// The Oniguruma pattern that matches what a `fancy_regex` pattern does.
pub fn from_fancy_regex(pattern: &str) -> Result<String> {
    if pattern.len() > MAX_LEN {
        return Err(bad_tokenizer!("a fancy_regex pattern is longer than the limit of {MAX_LEN} bytes"));
    }
    let mut translator =
        Translator { pattern, out: String::new(), atom: 0, open_groups: Vec::new(), open_classes: Vec::new() };
    let mut rest = pattern;
    while let Some(first) = rest.chars().next() {
        let len = translator.translate(first, rest)?;
        rest = &rest[len..];
    }
    Ok(translator.out)
}

/// Each method that takes `rest` translates the construct that it starts with, and returns that construct's length.
struct Translator<'a> {
    pattern: &'a str,
    out: String,
    /// Where in `out` the latest thing that can be repeated starts: a character, an escape, a class or a group.
    atom: usize,
    /// Where in `out` each `(` stands that is not closed yet.
    open_groups: Vec<usize>,
    /// Where in `out` each `[` stands that is not closed yet.
    open_classes: Vec<usize>,
}

impl Translator<'_> {
    fn translate(&mut self, first: char, rest: &str) -> Result<usize> {
        let in_class = self.is_in_class();
        match first {
            '\\' => return self.escape(rest),
            '(' if !in_class => return self.open_group(rest),
            '{' if !in_class && rest[len_through_brace(rest)..].starts_with('+') => return self.possessive_count(rest),
            '[' if in_class && rest.starts_with("[:") => return Err(self.unsupported("a POSIX class")),
            '^' if !in_class => self.out.push_str(r"\A"),
            '$' if !in_class => self.out.push_str(r"\z"),
            _ => self.copy(first),
        }
        Ok(first.len_utf8())
    }

    fn is_in_class(&self) -> bool {
        !self.open_classes.is_empty()
    }

    /// Copies a character that means the same in both syntaxes.
    fn copy(&mut self, c: char) {
        let here = self.out.len();
        self.out.push(c);
        self.atom = match c {
            ']' => self.open_classes.pop().unwrap_or(here),
            ')' if !self.is_in_class() => self.open_groups.pop().unwrap_or(here),
            _ => here,
        };
        if c == '[' {
            self.open_classes.push(here);
        }
    }

    /// Translates a backslash and what belongs to it.
    fn escape(&mut self, rest: &str) -> Result<usize> {
        self.atom = self.out.len();
        let escaped = rest[1..].chars().next().unwrap_or('\\');
        let has_braces = "pPxu".contains(escaped) && rest[2..].starts_with('{');
        let len = if has_braces { len_through_brace(rest) } else { (1 + escaped.len_utf8()).min(rest.len()) };
        match escaped {
            'w' => self.out.extend(["[", WORD, "]"]),
            'W' => self.out.extend(["[^", WORD, "]"]),
            'b' | 'B' if !self.is_in_class() => return Err(self.unsupported("a word boundary")),
            'p' | 'P' if !has_braces => {
                let name = rest.get(len..len + 1).ok_or_else(|| self.unsupported("a class with no name"))?;
                self.out.extend([&rest[..len], "{", name, "}"]);
                return Ok(len + name.len());
            }
            'u' if has_braces => self.out.extend([r"\x", &rest[r"\u".len()..len]]),
            _ => self.out.push_str(&rest[..len]),
        }
        Ok(len)
    }

    /// Translates a `(`, and the flags after it if it has any.
    fn open_group(&mut self, rest: &str) -> Result<usize> {
        self.open_groups.push(self.out.len());
        let after_mark = rest.strip_prefix("(?").unwrap_or_default();
        let flags_len = after_mark.find(|c: char| !c.is_ascii_alphabetic() && c != '-').unwrap_or(after_mark.len());
        match &after_mark[..flags_len] {
            "" => {
                self.out.push('(');
                Ok(1)
            }
            "P" => {
                self.out.push_str("(?");
                Ok("(?P".len())
            }
            flags if flags.chars().all(|flag| "is-".contains(flag)) => {
                self.out.push_str("(?");
                self.out.push_str(&flags.replace('s', "m"));
                Ok("(?".len() + flags.len())
            }
            flags => Err(self.unsupported(&format!("the flags `{flags}`"))),
        }
    }

    /// Translates `{1,3}+` by putting an atomic group around the count and the atom before it.
    fn possessive_count(&mut self, rest: &str) -> Result<usize> {
        if self.open_groups.last().is_some_and(|&open| self.atom <= open) {
            return Err(self.unsupported("a repetition of nothing"));
        }
        let count = &rest[..len_through_brace(rest)];
        self.out.insert_str(self.atom, "(?>");
        self.out.extend([count, ")"]);
        Ok(count.len() + "+".len())
    }

    fn unsupported(&self, what: &str) -> Error {
        let pattern = self.pattern;
        bad_tokenizer!(
            "the fancy_regex pattern `{pattern}` uses {what}, which is not supported; write it without that, or save \
             it in a tokenizer.json with the syntax oniguruma"
        )
    }
}

/// The length of `text` up to and including its first `}`, or all of it if it has none.
fn len_through_brace(text: &str) -> usize {
    text.find('}').map_or(text.len(), |at| at + 1)
}

#[cfg(test)]
mod tests {
    use super::from_fancy_regex;

    #[test]
    fn rewrites_only_what_differs() {
        for (fancy, oniguruma) in [
            (crate::spec::GPT2_PATTERN, crate::spec::GPT2_PATTERN),
            (r"\p{N}{1,3}+|\s++$", r"(?>\p{N}{1,3})|\s++\z"),
            (r"^[^$]{2}+(ab){2}+", r"\A(?>[^$]{2})(?>(ab){2})"),
            (r"(?si:.)(?P<n>\pL)", r"(?mi:.)(?<n>\p{L})"),
        ] {
            assert_eq!(from_fancy_regex(fancy).unwrap(), oniguruma);
        }
        assert!(from_fancy_regex(r"(?m)^a").unwrap_err().to_string().contains("the flags `m`"));
        assert!(from_fancy_regex("😀({2}+){2}+").is_err());
    }
}
