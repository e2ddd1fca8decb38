//! Patterns in format 2.0's `fancy_regex` syntax, translated to Oniguruma's where the two differ.

use crate::{Result, bad_tokenizer};

const WORD: &str = r"\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\x{200C}\x{200D}";

/// Translating can take time for each two bytes.
const MAX_LEN: usize = 1 << 16;

pub(super) fn from_fancy_regex(pattern: &str) -> Result<String> {
    if pattern.len() > MAX_LEN {
        return Err(bad_tokenizer!("a fancy_regex pattern is longer than the limit of {MAX_LEN} bytes"));
    }
    let refuse = |what: &str| {
        bad_tokenizer!(
            "the fancy_regex pattern `{pattern}` uses {what}, which is not supported; save it with the syntax oniguruma"
        )
    };
    let (mut out, mut rest) = (String::new(), pattern);
    // Where the latest thing that can be repeated starts in `out`, and where each open bracket does.
    let (mut atom, mut groups, mut classes) = (0, Vec::new(), Vec::new());
    while let Some(c) = rest.chars().next() {
        let (here, in_class) = (out.len(), !classes.is_empty());
        let through = |last: char| rest.find(last).map_or(rest.len(), |at| at + 1);
        let mut len = c.len_utf8();
        match c {
            '\\' => {
                let escaped = rest[1..].chars().next().unwrap_or('\\');
                let braced = "pPxu".contains(escaped) && rest[2..].starts_with('{');
                len = if braced { through('}') } else { (1 + escaped.len_utf8()).min(rest.len()) };
                match escaped {
                    'w' => out.extend(["[", WORD, "]"]),
                    'W' => out.extend(["[^", WORD, "]"]),
                    'b' | 'B' if !in_class => return Err(refuse("a word boundary")),
                    'p' | 'P' if !braced => {
                        let name = rest.get(2..3).ok_or_else(|| refuse("a class with no name"))?;
                        out.extend([&rest[..2], "{", name, "}"]);
                        len = 3;
                    }
                    'u' if braced => out.extend([r"\x", &rest[2..len]]),
                    _ => out.push_str(&rest[..len]),
                }
                atom = here;
            }
            '[' if in_class && rest.starts_with("[:") => return Err(refuse("a POSIX class")),
            '^' | '$' if !in_class => out.push_str(if c == '^' { r"\A" } else { r"\z" }),
            '(' if !in_class => {
                groups.push(here);
                let flags = rest.strip_prefix("(?").unwrap_or_default();
                let flags = &flags[..flags.find(|c: char| !c.is_ascii_alphabetic() && c != '-').unwrap_or(flags.len())];
                if flags == "P" {
                    len = 3;
                    out.push_str("(?");
                } else if flags.chars().all(|flag| "is-".contains(flag)) {
                    len = if flags.is_empty() { 1 } else { 2 + flags.len() };
                    out.push_str(&rest[..len].replace('s', "m"));
                } else {
                    return Err(refuse(&format!("the flags `{flags}`")));
                }
            }
            '{' if !in_class && rest[through('}')..].starts_with('+') => {
                if groups.last().is_some_and(|&open| atom <= open) {
                    return Err(refuse("a repetition of nothing"));
                }
                len = through('}') + 1;
                out.insert_str(atom, "(?>");
                out.extend([&rest[..len - 1], ")"]);
            }
            _ => {
                out.push(c);
                atom = match c {
                    ']' if in_class => classes.pop().unwrap_or(here),
                    ')' if !in_class => groups.pop().unwrap_or(here),
                    _ => here,
                };
                classes.extend((c == '[').then_some(here));
            }
        }
        rest = &rest[len..];
    }
    Ok(out)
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
