//! What a heading looks like, and whether it denies what stands under it.

use crate::sentences::WordSet;

/// The most words in a heading that has no colon, or in the name of a field.
const MAX_WORDS: usize = 4;
/// A longer line is no title.
const MAX_TITLE_BYTES: usize = 80;

/// With one of these in a heading, what follows is denied, doubted or only looked for.
static DENIALS: WordSet = WordSet::new(
    "no not non none nor neither never nil nothing without w/o cannot unable absent absence lack lacks lacking free
     negative negatives neg deny denies denied denial denials exclude excludes excluded excluding exclusion exclusions
     rule ruled r/o unlikely doubtful unconfirmed undetected unseen refuted disproved false resolved eliminated
     possible possibly suspected query questionable differential differentials
     kein keine keinen keinem keiner nicht ohne negativ ausgeschlossen ausschluss verneint
     aucun aucune pas sans négatif négative exclu exclus sin ningún ninguna niega negativo negativa ausencia ausente
     descartado descartados não sem nega nenhum nenhuma nessun nessuna senza assenza assente escluso
     geen niet zonder ingen ikke uten uden inga inte utan brak bez nie нет не без отрицает исключено отсутствует",
);

/// Before "for", these say that something was or will be looked for, not that it was found.
static SEARCHES: WordSet = WordSet::new(
    "check checked look looked watch monitor test tested screen screened evaluate evaluated assess assessed inspect
     inspected examine examined risk",
);

/// Chinese and Japanese have no spaces to find words by.
const UNSPACED_DENIALS: [&str; 9] = ["无", "無", "未", "否认", "否認", "没有", "排除", "阴性", "なし"];

/// No statement ends in one of these.
static UNFINISHED: WordSet = WordSet::new(
    "a an the any of for to with by in on at from and or nor but is are was were be been has have had shows show showed
     out following",
);

/// A heading with a denial may end in one of these: "Not found".
static OUTCOMES: WordSet = WordSet::new("found seen present detected observed noted identified findings evidence");

/// These may close a field's value, and then speak of that field alone: "Damage: little to none".
static VERDICTS: WordSet = WordSet::new("none nil nothing negative absent free resolved possible unlikely suspected");

/// A short line that ends in one of these is a heading even without a colon.
static SECTIONS: WordSet = WordSet::new(
    "findings finding impression impressions conclusion conclusions summary result results assessment diagnosis
     diagnoses comments notes observations remarks defects faults problems report",
);

/// Slashes and apostrophes stay inside words, as in "w/o" and "isn't".
fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !matches!(c, '/' | '\'' | '’')).filter(|word| !word.is_empty())
}

fn is_denial(word: &str) -> bool {
    let is_contraction = ["n't", "n’t", "N'T", "N’T"].iter().any(|ending| word.ends_with(ending));
    is_contraction || DENIALS.contains(word) || word.split('/').any(|part| DENIALS.contains(part))
}

/// Whether a heading says that what follows was not found.
pub(super) fn denies(heading: &str) -> bool {
    let mut words = words(heading).peekable();
    while let Some(word) = words.next() {
        let next = words.peek().copied().unwrap_or_default();
        // In "No. 5" the word means "number".
        let is_number_sign = word.eq_ignore_ascii_case("no") && next.starts_with(char::is_numeric);
        let is_search = next.eq_ignore_ascii_case("for") && SEARCHES.contains(word);
        if (is_denial(word) && !is_number_sign) || is_search {
            return true;
        }
    }
    !heading.is_ascii() && UNSPACED_DENIALS.iter().any(|denial| heading.contains(denial))
}

/// Whether a line without a stop needs what follows it, as "No sign of" and "Not found" do.
pub(super) fn is_unfinished(line: &str) -> bool {
    let last = words(line).next_back().unwrap_or_default();
    line.ends_with(',') || UNFINISHED.contains(last) || is_denial(last) || (is_title(line) && OUTCOMES.contains(last))
}

/// Whether the words after a field's colon are all of its value, so that they say nothing of the lines below.
pub(super) fn is_whole_value(value: &str) -> bool {
    let mut words = words(value);
    let last = words.next_back().unwrap_or_default();
    words.next().is_none() || VERDICTS.contains(last) || !is_unfinished(value)
}

/// The length of the mark that starts `rest`, if it makes a heading of `before`.
///
/// Bulletins use three stops for a colon: "TIMING...OVERNIGHT".
pub(super) fn colon_len(before: &str, rest: &str) -> Option<usize> {
    if let Some(after) = rest.strip_prefix("...") {
        return after.starts_with(char::is_alphanumeric).then_some(3);
    }
    let after = rest.strip_prefix([':', '：'])?;
    let is_in_number = before.ends_with(char::is_numeric) && after.starts_with(char::is_numeric);
    (!is_in_number && !after.starts_with("//")).then_some(rest.len() - after.len())
}

/// Whether a line is only a rule, such as underlines a heading.
pub(super) fn is_rule(line: &str) -> bool {
    let line = line.trim_end();
    line.len() >= 3 && line.chars().all(|c| matches!(c, '-' | '=' | '_' | '*' | '~' | '─'))
}

/// Whether a text starts with a capital and then a small letter.
pub(super) fn is_capitalized(text: &str) -> bool {
    let mut chars = text.chars();
    chars.next().is_some_and(char::is_uppercase) && chars.next().is_some_and(char::is_lowercase)
}

/// Whether a line is short, and does not start with a small letter.
pub(super) fn is_title(line: &str) -> bool {
    line.len() <= MAX_TITLE_BYTES && words(line).count() <= MAX_WORDS && !line.starts_with(char::is_lowercase)
}

/// Whether a line starts with a short name and a colon, as "Tyre size: 16" does.
pub(super) fn starts_with_field(line: &str) -> bool {
    let Some(colon) = line.find([':', '：']) else { return false };
    let (name, rest) = line.split_at(colon);
    is_title(name) && colon_len(name, rest).is_some()
}

/// Whether a line without a colon is the heading of the line that directly follows it.
pub(super) fn stands_over(line: &str, following: &str) -> bool {
    if !is_title(line) {
        return false;
    }
    let is_emphasized = line.starts_with("**") && line.ends_with("**");
    let names_section = words(line).next_back().is_some_and(|last| SECTIONS.contains(last));
    let is_in_title_case = words(line).all(|word| !word.starts_with(char::is_lowercase));
    let is_open_denial = denies(line) && is_unfinished(line);
    let is_heading_like = (is_in_title_case && !is_unfinished(line)) || is_open_denial;
    is_emphasized
        || (names_section && !following.starts_with(char::is_lowercase))
        || (is_heading_like && is_capitalized(following))
        || (is_open_denial && !following.starts_with(char::is_lowercase))
}
