//! Compares automata with their twin, Oniguruma, on generated patterns and texts.

use std::cell::Cell;
use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;

use super::{Automaton, Node, parse};
use crate::testing::{PATTERN_TEXT, any_pattern, matches_by_oniguruma, text_of};

fn automaton_of(pattern: &str) -> Option<Automaton> {
    Automaton::new(&parse(pattern)?)
}

fn matches_by_automaton(automaton: &Automaton, text: &str) -> Vec<Range<usize>> {
    std::iter::successors(automaton.find(text, 0), |last| automaton.find(text, last.end)).collect()
}

/// Runs `check` on generated patterns and texts. It says whether it could test the pattern, and enough must be tested.
fn for_generated_patterns(check: impl Fn(&str, &[String]) -> Result<bool, TestCaseError>) {
    let tested = Cell::new(0);
    // The texts are short, since Oniguruma takes exponential time on some of the patterns.
    let cases = (any_pattern(), vec(text_of(PATTERN_TEXT, 7), 20));
    let result = TestRunner::new(crate::seeded!(2000)).run(&cases, |(pattern, texts)| {
        tested.set(tested.get() + u32::from(check(&pattern, &texts)?));
        Ok(())
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
    assert!(tested.get() >= 300, "{tested:?}");
}

#[test]
fn automata_find_what_oniguruma_does() {
    for_generated_patterns(|pattern, texts| {
        let Some(automaton) = automaton_of(pattern) else { return Ok(false) };
        let regex = onig::Regex::new(pattern).unwrap();
        for text in texts {
            prop_assert_eq!(matches_by_automaton(&automaton, text), matches_by_oniguruma(&regex, text), "{:?}", text);
        }
        Ok(true)
    });
}

#[test]
fn what_is_proved_about_a_cut_holds_for_oniguruma() {
    for_generated_patterns(|pattern, texts| {
        let Some(tree) = parse(pattern) else { return Ok(false) };
        let regex = onig::Regex::new(pattern).unwrap();
        for (separator, [left, right]) in [' ', '\n'].into_iter().cycle().zip(texts.array_windows()) {
            let right = format!("{separator}{right}");
            let in_right = matches_by_oniguruma(&regex, &right);
            prop_assert!(
                in_right.iter().all(|found| right[found.clone()].starts_with(|c| tree.first_chars().contains(c)))
            );
            if tree.sure_first_chars().contains(separator) {
                prop_assert_eq!(in_right.first().map(|found| found.start), Some(0), "{:?}", right);
            }
            if !left.ends_with(|last| tree.chars_that_reach(separator).contains(last)) && !left.is_empty() {
                let mut apart = matches_by_oniguruma(&regex, left);
                apart.extend(in_right.iter().map(|found| left.len() + found.start..left.len() + found.end));
                let whole = format!("{left}{right}");
                prop_assert_eq!(apart, matches_by_oniguruma(&regex, &whole), "{:?} {:?}", left, right);
            }
        }
        Ok(true)
    });
}

proptest! {
    #![proptest_config(crate::seeded!(4000))]

    /// Most of these are no patterns at all, and the rest stand at the edges of the syntax.
    #[test]
    fn odd_spellings_are_read_as_oniguruma_reads_them_or_not_at_all(
        parts in vec(select(&[
            "a", "c", "-", "-", "[", "[", "[^", "]", "]", "&&", "&", "^", ":", r"\", r"\-", r"\d", r"\x61", "{", "}",
            "{2}", "{,2}", "{2,1}", ",", "+", "?", "*", "(", ")", "(?i:", "(?i)", "(?", "|", ".", "$",
        ][..]), 1..8),
    ) {
        let pattern = parts.concat();
        if let Some(automaton) = automaton_of(&pattern)
            && let Ok(regex) = onig::Regex::new(&pattern)
        {
            let text = "aab-c]&[^1aaa:{2},\\.A}\nccc--a]&&a{,2}";
            prop_assert_eq!(matches_by_automaton(&automaton, text), matches_by_oniguruma(&regex, text), "{}", pattern);
        }
    }
}

#[test]
fn classes_have_the_characters_that_oniguruma_matches() {
    let text: String = ('\0'..'\u{3400}').chain('\u{A000}'..'\u{12000}').chain('\u{10FFF0}'..=char::MAX).collect();
    for class in [
        r"\s",
        r"\d",
        r"\w",
        r"\W",
        r"[\w]",
        r"[^\W]",
        ".",
        r"\p{L}",
        r"\P{^N}",
        r"\p{Punct}",
        r"(?i:[a-z])",
        r"[\p{Lo}\p{M}&&[^\p{Han}]]",
        r"[^(\s|[.,!?…。])]",
    ] {
        let Some(Node::Set(set)) = parse(class) else { panic!("{class} is not read as a set") };
        let regex = onig::Regex::new(&format!("{class}+")).unwrap();
        let want: String = matches_by_oniguruma(&regex, &text).into_iter().map(|found| &text[found]).collect();
        assert!(text.chars().filter(|&c| set.contains(c)).eq(want.chars()), "{class}");
    }
}

#[test]
fn what_a_tree_cannot_say_is_not_read() {
    let too_deep = format!("{}a{}", "(".repeat(1000), ")".repeat(1000));
    for pattern in [r"(a)\1", "a*", "(?<=ab)c", "(?i:ss)", "(?i:f(?:x|i))", "(?i:é)", "[[:alpha:]]", r"a\Kb", &too_deep]
    {
        assert!(parse(pattern).is_none(), "{pattern}");
    }
    for pattern in [r"\ba", "(?<=a)b", "a(?=bc)", "a+?", r"(?i)\p{Lu}", "(?>a|ab)c", "a{5000}", "[ab]*a[ab]{20}"] {
        assert!(parse(pattern).is_some() && automaton_of(pattern).is_none(), "{pattern}");
    }
}

#[test]
fn patterns_that_read_a_text_again_and_again_are_told_apart() {
    let is_linear = |pattern| automaton_of(pattern).unwrap().is_linear();
    for pattern in [r"\s*\n|\s+", r"\s+(?!\S)|\s+", r"\d{1,3}", "a{9}b", "ab+c"] {
        assert!(is_linear(pattern), "{pattern}");
    }
    for pattern in ["a+b", r"\s+$", r"\s*\n|\s", "(?:ab)+c", "(?:a|b)*[cd]|a"] {
        assert!(!is_linear(pattern), "{pattern}");
    }
}
