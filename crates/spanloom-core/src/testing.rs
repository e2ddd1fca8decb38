//! What the property tests share.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

/// Generates texts by joining fewer than `limit` picks from `parts`, which are separated by `|`.
///
/// For example, `text_of("a|bc", 4)` may give "", "bc" or "abca". A part that is listed twice is picked twice as often.
pub(crate) fn text_of(parts: &'static str, limit: usize) -> impl Strategy<Value = String> {
    let parts: Vec<_> = parts.split('|').collect();
    vec(select(parts), 0..limit).prop_map(|picks| picks.concat())
}

/// The parts of texts for [`any_pattern`]. The last few are other cases of "s", "k" and "ss".
pub(crate) const PATTERN_TEXT: &str = "a|a|b|ab|A|s|S|k| | |  |\n|\t|.|'|1|22|é|中|\u{301}|²|\u{a0}|😀|ſ|\u{212A}|ß";

/// Generates regular expressions that Oniguruma accepts. Some are beyond what an automaton can be made of.
pub(crate) fn any_pattern() -> impl Strategy<Value = String> {
    const ATOMS: [&str; 22] = [
        "a",
        "b",
        "s",
        " ",
        " ",
        r"\n",
        "'",
        ".",
        r"\.",
        "中",
        "[ab]",
        "[^a ]",
        "[a-z]",
        r"\s",
        r"\S",
        r"\d",
        r"\w",
        r"\p{L}",
        r"\p{N}",
        r"[^\s\p{L}\p{N}]",
        r"[\p{L}&&[^a]]",
        "(?i:[sk])",
    ];
    const QUANTIFIERS: [&str; 20] =
        ["", "", "", "", "", "", "", "", "+", "+", "+", "?", "*", "++", "?+", "*+", "+?", "{2}", "{1,3}", "{1,2}+"];
    const ASSERTIONS: [&str; 14] = [
        r"(?!\S)",
        "(?=a)",
        "(?![ab])",
        "$",
        r"\z",
        r"(?=\s|$)",
        r"\b",
        r"\B",
        "^",
        r"\G",
        "(?<=a)",
        r"(?<!\s)",
        "(?=a )",
        r"(?!\d+$)",
    ];
    const GROUPS: [&str; 7] = ["(?:", "(?:", "(?:", "(", "(?i:", "((?i)", "(?>"];

    fn choice_of(item: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let assertion = |rarity| prop_oneof![rarity => Just(""), 1 => select(&ASSERTIONS[..])];
        let sequence = (assertion(12), vec(item, 1..3), assertion(5))
            .prop_map(|(before, items, after)| [before, &items.concat(), after].concat());
        vec(sequence, 1..4).prop_map(|alternatives| alternatives.join("|"))
    }
    let repeated_atom =
        || (select(&ATOMS[..]), select(&QUANTIFIERS[..])).prop_map(|(atom, count)| [atom, count].concat());
    let group = (select(&GROUPS[..]), choice_of(repeated_atom()), select(&QUANTIFIERS[..]))
        .prop_map(|(opening, inside, count)| format!("{opening}{inside}){count}"));
    choice_of(prop_oneof![6 => repeated_atom(), 1 => group])
}

/// The matches of a pattern that has no empty ones.
pub(crate) fn matches_by_oniguruma(regex: &onig::Regex, text: &str) -> Vec<Range<usize>> {
    regex.find_iter(text).map(|(start, end)| start..end).collect()
}

pub(crate) const LLAMA3_PATTERN: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|",
    r"\s*[\r\n]+|\s+(?!\S)|\s+",
);

pub(crate) const DEEPSEEK_V3_PATTERNS: [&str; 3] = [
    r"\p{N}{1,3}",
    "[一-龥\u{3040}-ゟ゠-ヿ]+",
    concat!(
        r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+|"##,
        r" ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
];
