//! Detokenizing. Tokens are never edited: each is given a role, and the roles decide which gaps close.

use super::guess::guess_language;
use super::languages::{GENERAL, Hyphen, Language, Rules};
use crate::text::is_unspaced;
use crate::{Span, Unit};

/// How to choose the gaps. By default, by the language that the tokens show, or else by rules that most languages share.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Spacing {
    language: Option<Language>,
    compact_dashes: bool,
}

impl Spacing {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Follows a language's conventions.
    pub fn language(self, language: Option<Language>) -> Self {
        Self { language, ..self }
    }

    /// Closes the gaps around every lone hyphen.
    pub fn compact_dashes(self, compact_dashes: bool) -> Self {
        Self { compact_dashes, ..self }
    }
}

/// Running text with the place of each token in it, in code points.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Detokenized {
    /// The text.
    pub text: String,
    /// One for each token. A blank token has an empty span at the end of the token before it.
    pub spans: Vec<Span>,
}

impl Detokenized {
    /// A text whose words have been placed already.
    pub fn new(text: impl Into<String>, spans: Vec<Span>) -> Self {
        Self { text: text.into(), spans }
    }
}

/// Whether a token touches the one before it, and the one after it.
type Touch = (bool, bool);
const APART: Touch = (false, false);
const CLOSES: Touch = (true, false);
const OPENS: Touch = (false, true);
const JOINS: Touch = (true, true);

/// Joins tokens into natural text. Spaces at the ends of a token are trimmed; nothing else in it changes.
pub fn detokenize(tokens: &[impl AsRef<str>], spacing: &Spacing) -> Detokenized {
    let trimmed = || tokens.iter().map(|token| token.as_ref().trim_matches(' '));
    let mut solid: Vec<&str> = trimmed().collect();
    solid.retain(|token| !token.is_empty());
    let language = spacing.language.or_else(|| guess_language(&solid));
    let rules = language.map_or(&GENERAL, Language::rules);
    let line = Line { tokens: &solid, rules, language, compact_dashes: spacing.compact_dashes };
    let mut touches: Vec<Touch> = (0..solid.len()).map(|at| line.touch(at)).collect();
    line.pair_quotes(&mut touches);

    let (mut text, mut spans) =
        (String::with_capacity(solid.iter().map(|token| token.len() + 1).sum()), Vec::with_capacity(tokens.len()));
    let (mut at, mut position) = (0, 0);
    for token in trimmed() {
        if !token.is_empty() {
            if at > 0 && !touches[at - 1].1 && !touches[at].0 && !line.is_unspaced_gap(at) {
                text.push(' ');
                position += 1;
            }
            at += 1;
        }
        text.push_str(token);
        let start = position;
        position += Unit::Char.len_of(token);
        spans.push((start..position).into());
    }
    Detokenized { text, spans }
}

/// Whether the parts, joined, are one of the forms in a table.
fn is_listed_as(list: &str, parts: &[&str]) -> bool {
    let (mut form, mut len) = ([0; 16], 0);
    for c in parts.iter().flat_map(|part| part.chars()) {
        if len + 4 > form.len() {
            return false;
        }
        len += if c == '’' { '\'' } else { c.to_ascii_lowercase() }.encode_utf8(&mut form[len..]).len();
    }
    let is_there = |form: &str| list.contains(form) && list.split(' ').any(|listed| listed == form);
    len > 0 && str::from_utf8(&form[..len]).is_ok_and(is_there)
}

fn is_listed(list: &str, token: &str) -> bool {
    is_listed_as(list, &[token])
}

fn is_number(token: &str) -> bool {
    token.starts_with(char::is_numeric) && token.ends_with(char::is_numeric)
}

fn is_word(token: &str) -> bool {
    token.starts_with(char::is_alphanumeric)
}

fn is_made_of(token: &str, marks: &str) -> bool {
    !token.is_empty() && token.chars().all(|c| marks.contains(c))
}

/// Whether a token spells something out as treebanks do, like `-LRB-` or `-NONE-`. Joined to a word, it would spoil both.
fn is_spelled_out(token: &str) -> bool {
    let Some(name) = token.strip_prefix('-').and_then(|rest| rest.strip_suffix('-')) else { return false };
    (name.len() >= 3 && name.bytes().all(|byte| byte.is_ascii_uppercase())) || unescaped(token) != token
}

/// The mark that a Penn Treebank or HTML escape stands for.
fn unescaped(token: &str) -> &str {
    match token {
        _ if !token.starts_with(['-', '&']) => token,
        "-LRB-" | "-LSB-" | "-LCB-" | "-lrb-" | "-lsb-" | "-lcb-" => "(",
        "-RRB-" | "-RSB-" | "-RCB-" | "-rrb-" | "-rsb-" | "-rcb-" => ")",
        "&#39;&#39;" | "&apos;&apos;" => "''",
        "&#39;" | "&apos;" => "'",
        "&quot;" | "&#34;" => "\"",
        _ => token,
    }
}

struct Line<'a> {
    tokens: &'a [&'a str],
    rules: &'static Rules,
    language: Option<Language>,
    compact_dashes: bool,
}

impl Line<'_> {
    /// The token at some distance from `at`, or an empty one beyond the ends.
    fn near(&self, at: usize, distance: isize) -> &str {
        at.checked_add_signed(distance).and_then(|at| self.tokens.get(at)).map_or("", |token| unescaped(token))
    }

    /// Whether the gap before `at` is closed by the script itself.
    fn is_unspaced_gap(&self, at: usize) -> bool {
        let before = self.tokens[at - 1];
        let after = self.tokens[at];
        if !self.rules.is_solid {
            // Thai and its neighbours put a space around numbers, and after the marks that end a phrase.
            let is_letter = |c: char| is_unspaced(c) && !(c.is_numeric() && c < '\u{2E80}');
            let ends_phrase = before.ends_with(['ๆ', '។', '៕', '၊', '။', '།']);
            return after.starts_with(is_letter) && before.ends_with(is_letter) && !ends_phrase;
        }
        if before.ends_with(is_unspaced) || after.starts_with(is_unspaced) {
            return true;
        }
        let is_foreign_phrase = (is_word(before) || is_spelled_out(before) || before.ends_with(['.', ',', '&']))
            && (is_word(after) || is_spelled_out(after) || after == "&")
            && !(is_number(before) && self.is_unit(after));
        !is_foreign_phrase
    }

    fn is_unit(&self, token: &str) -> bool {
        token.len() <= 2 && !is_number(token)
    }

    fn touch(&self, at: usize) -> Touch {
        if is_word(self.tokens[at]) {
            return self.word_touch(at);
        }
        if is_spelled_out(self.tokens[at]) {
            return APART;
        }
        let before = self.near(at, -1);
        let token = self.near(at, 0);
        let after = self.near(at, 1);
        let rules = self.rules;
        let between_numbers = is_number(before) && is_number(after);
        match token {
            "(" | "[" | "{" | "¿" | "¡" => OPENS,
            ")" | "]" | "}" | "®" | "™" => CLOSES,
            "（" | "「" | "『" | "《" | "〈" | "【" | "〔" | "［" => OPENS,
            "）" | "」" | "』" | "》" | "〉" | "】" | "〕" | "］" | "％" => CLOSES,
            // A full-width mark has its space built in.
            "，" | "。" | "、" | "：" | "；" | "！" | "？" | "・" | "\u{3000}" => JOINS,
            "<" if self.near(at, 2) == ">" || self.near(at, 2) == "/" => OPENS,
            ">" if self.near(at, -2) == "<" => CLOSES,
            "«" | "»" | "‹" | "›" if rules.spaced_guillemets => APART,
            ":" if between_numbers && before.len() <= 2 && after.len() == 2 => JOINS,
            "..." | "…" if matches!(before, "" | "«" | "“" | "``" | "(" | "[") => OPENS,
            _ if is_made_of(token, rules.spaced_marks) => (is_made_of(before, rules.spaced_marks), false),
            _ if is_made_of(token, ".,;:!?…।॥،؛؟۔។៕၊။།") => CLOSES,
            "%" | "‰" | "°" | "°C" | "°F" => (is_number(before), token == "°" && matches!(after, "C" | "F")),
            "#" => (false, is_number(after)),
            "/" | "\\" if between_numbers || !rules.spaced_slash => JOINS,
            "-" | "‐" | "‑" => self.hyphen_touch(at),
            "–" if between_numbers => JOINS,
            "—" if self.language == Some(Language::English) => JOINS,
            _ if is_made_of(token, rules.leading_currencies) => (false, after.starts_with(char::is_numeric)),
            _ if rules.hyphen_clitics
                && token.strip_prefix('-').is_some_and(|rest| rest.starts_with(char::is_alphabetic)) =>
            {
                (is_word(before), false)
            }
            _ => (is_listed(rules.enclitics, token), false),
        }
    }

    fn word_touch(&self, at: usize) -> Touch {
        let (token, rules) = (self.tokens[at], self.rules);
        if self.language == Some(Language::Arabic) {
            return self.arabic_touch(at);
        } else if token.len() > 3 && token.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return APART;
        }
        let (before, after) = (self.near(at, -1), self.near(at, 1));
        let is_fused =
            || token.len() <= 3 && (1..=5).contains(&before.len()) && is_listed_as(rules.fused, &[before, "+", token]);
        // An elided word, as in "l'eau". In English it is a plural's possessive or a dropped g.
        let is_elided = token.strip_suffix(['\'', '’']).is_some_and(|stem| match self.language {
            Some(Language::French) => true,
            None => is_listed("c d j l m n s t qu jusqu lorsqu puisqu un all dall dell nell sull", stem),
            _ => false,
        });
        let is_currency = token.strip_suffix('$').is_some()
            && after.starts_with(char::is_numeric)
            && rules.leading_currencies.contains('$');
        ((token.len() <= 5 && is_listed(rules.enclitics, token)) || is_fused(), is_elided || is_currency)
    }

    /// Clitics are compared without their vowel marks.
    fn arabic_touch(&self, at: usize) -> Touch {
        let bare = |distance| {
            self.near(at, distance)
                .chars()
                .filter(|c| !matches!(c, '\u{640}' | '\u{64B}'..='\u{652}'))
                .take(8)
                .collect::<String>()
        };
        let (before, token) = (bare(-1), bare(0));
        let follows_conjunction = is_listed("و ف", &before) || !is_word(&before);
        let is_enclitic = is_listed(self.rules.enclitics, &token) && !follows_conjunction;
        // After these, "what" and "who" are written as part of the word.
        let is_fused = is_listed("م ع في عند بين حين بعد", &before) && token == "ما";
        (is_enclitic || is_fused, is_listed(self.rules.proclitics, &token))
    }

    fn hyphen_touch(&self, at: usize) -> Touch {
        let (before, after) = (self.near(at, -1), self.near(at, 1));
        let is_upper = |token: &str| token.starts_with(char::is_uppercase);
        // In "state - of - the - art", another hyphen stands one word away.
        let is_chained = self.near(at, 2) == "-" || self.near(at, -2) == "-";
        let is_compound = match self.language {
            _ if self.compact_dashes => true,
            _ if !is_word(before) || !is_word(after) => false,
            _ if is_number(before) && is_number(after) => self.language.is_some(),
            _ if self.rules.hyphen == Hyphen::Dash => false,
            Some(Language::German) if is_listed("und oder bzw. bis", after) && is_upper(self.near(at, 2)) => {
                return CLOSES;
            }
            _ if is_chained && self.near(at, 2) == "-" => true,
            _ if is_listed(self.rules.clause_openers, after) => false,
            Some(Language::German) => is_upper(before) == is_upper(after) || is_number(before) || before.len() <= 3,
            Some(Language::English) => {
                let is_prefix = is_listed("al anti ex mid non post pre pro trans un", before);
                is_prefix || is_chained || is_number(before) || !is_upper(after) || (is_upper(before) && at > 1)
            }
            _ => true,
        };
        if is_compound { JOINS } else { APART }
    }

    /// Decides which quotation marks open and which close.
    fn pair_quotes(&self, touches: &mut [Touch]) {
        let family = |token: &str| match token {
            "\"" | "''" | "``" | "“" | "”" | "„" => Some(0),
            "'" | "`" | "‘" | "’" | "‚" => Some(1),
            "«" | "»" | "‹" | "›" if !self.rules.spaced_guillemets => Some(2),
            _ => None,
        };
        let quotes = || {
            (0..self.tokens.len())
                .filter(|&at| !is_word(self.tokens[at]))
                .filter_map(|at| Some((at, family(self.near(at, 0))?)))
        };
        let mut left = [0; 3];
        quotes().for_each(|(_, kind)| left[kind] += 1);
        let mut open: [Vec<&str>; 3] = Default::default();
        for (at, kind) in quotes() {
            let (before, token, after) = (self.near(at, -1), self.near(at, 0), self.near(at, 1));
            left[kind] -= 1;
            let (opener, is_german) = (open[kind].last().copied(), self.language == Some(Language::German));
            let must_open = at == 0 || before == "(";
            let must_close = after.is_empty() || after == ")" || (is_made_of(after, ".,;:!?।،") && after.len() < 3);
            let is_unpaired = left[kind] % 2 == 0;
            let opens = match token {
                "``" | "`" | "„" | "‚" => true,
                "“" | "‘" => !matches!(opener, Some("„" | "‚")),
                "«" | "‹" => !matches!(opener, Some("»" | "›")) || !is_german,
                "»" | "›" => is_german && opener.is_none(),
                "”" => {
                    opener.is_none()
                        && !must_close
                        && (must_open || (left[kind] > 0 && self.language == Some(Language::Norwegian)))
                }
                "’" => false,
                _ if must_open || must_close => must_open,
                _ if opener.is_some() => before == ":",
                // A possessive, or feet and inches.
                "'" if before.ends_with(['s', 'S', 'z', 'x']) && is_unpaired => false,
                _ if is_number(before) && is_unpaired => false,
                // The quotation began in an earlier sentence.
                _ => {
                    !(is_unpaired
                        && (is_made_of(before, ".!?।")
                            || (before == "," && !after.starts_with(char::is_uppercase))
                            || token == "''"))
                }
            };
            if opens {
                open[kind].push(token);
            } else {
                open[kind].pop();
            }
            touches[at] = if opens { OPENS } else { CLOSES };
        }
    }
}
