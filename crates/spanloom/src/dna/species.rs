//! The table of species, and finding a name in it.

use std::collections::{HashMap, HashSet};
use std::fmt;

use once_cell::race::OnceBox;
use sha2::{Digest, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::suggest::Suggester;
use crate::choice::choice;
use crate::text::is_space;
use crate::{Error, ErrorKind, Result, bad_input, cancel};

/// How to ask for inference, as messages give it.
pub(super) const INFER_OPTION: &str = "unknown_species='infer' (UnknownSpecies::Infer in Rust)";
/// The most suggestions for an unknown name.
pub(super) const SUGGESTIONS: usize = 5;
/// The most characters of a name that a message shows.
const MAX_SHOWN_CHARS: usize = 300;

choice! {
    /// How a name was found.
    Match, "match" {
        /// As it is.
        #[default]
        Exact = "exact",
        /// Apart from case, brackets, and spaces, hyphens or underscores; or without punctuation, as in MetaPhlAn.
        Loose = "loose",
        /// As the `s__` part of a lineage.
        Lineage = "lineage",
    }
}

choice! {
    /// What becomes of a name that is not in the table.
    UnknownSpecies, "unknown_species" {
        /// It is an error.
        #[default]
        Raise = "raise",
        /// It gets no id, so that the model infers the species, and it is reported.
        Infer = "infer",
    }
}

/// The ids of some names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SpeciesIds {
    /// `None` where the model should infer the species.
    pub ids: Vec<Option<u32>>,
    /// One for each distinct name that was not found.
    pub warnings: Vec<String>,
}

/// Names of species. A name's row is its id.
///
/// ```
/// use spanloom::dna::{Match, SpeciesTable};
///
/// let table = SpeciesTable::from_text("Bacillus subtilis\nEscherichia coli\n");
/// assert_eq!(table.find("escherichia_coli"), Some((1, Match::Loose)));
/// assert_eq!(table.find("E. coli"), None);
/// assert_eq!(table.suggest("E. coli", 1), ["Escherichia coli"]);
/// ```
#[derive(Default)]
pub struct SpeciesTable {
    names: Vec<String>,
    exact: HashMap<String, u32>,
    /// The rows by [`loose_key`].
    pub(super) loose: HashMap<String, u32>,
    /// The rows by [`metaphlan_keys`], built when a name is first missed. A key that two species share has no row.
    metaphlan: OnceBox<HashMap<String, Option<u32>>>,
    pub(super) suggester: OnceBox<Suggester>,
}

/// A name in lower case and NFC, without brackets, and with one space between words: `[Eubacterium]_rectale` gives
/// `eubacterium rectale`.
pub(super) fn loose_key(name: &str) -> String {
    let mut plain = if name.is_ascii() { name.to_owned() } else { name.nfc().collect() };
    plain.retain(|c| c != '[' && c != ']');
    plain
        .replace(['_', '-'], " ")
        .to_lowercase()
        .split(is_space)
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// The loose keys of a name as MetaPhlAn may spell it, with only letters, digits and underscores.
///
/// `Clostridium sp. CAG:167` is `Clostridium_sp_CAG_167` there. A mark inside a word either parts it, as that colon
/// does, or is left out, so there is a key for each reading.
fn metaphlan_keys(name: &str) -> [String; 4] {
    let left_out: [&[char]; 4] = [&[], &['[', ']'], &['[', ']', '\'', '"'], &['[', ']', '\'', '"', '.', '(', ')']];
    left_out.map(|marks| {
        let kept = name.nfc().filter(|c| !marks.contains(c));
        loose_key(&kept.map(|c| if c.is_alphanumeric() { c } else { ' ' }).collect::<String>())
    })
}

fn metaphlan_index(names: &[String]) -> HashMap<String, Option<u32>> {
    let is_punctuation = |c: char| !c.is_alphanumeric() && !matches!(c, ' ' | '_' | '-');
    let mut index = HashMap::new();
    // The loose key already finds a name without punctuation.
    for (row, name) in (0..).zip(names).filter(|(_, name)| name.contains(is_punctuation)) {
        for key in metaphlan_keys(name) {
            let known: &mut Option<u32> = index.entry(key).or_insert(Some(row));
            if known.is_some_and(|known| names[known as usize] != *name) {
                *known = None;
            }
        }
    }
    index.remove("");
    index
}

/// What follows the only `s__` of a lineage.
pub(super) fn species_field(name: &str) -> Option<&str> {
    let mut fields = name.split(['|', ';']).filter_map(|part| part.trim_matches(is_space).strip_prefix("s__"));
    let first = fields.next()?;
    fields.next().is_none().then_some(first)
}

impl SpeciesTable {
    /// A table of these names. Of equal names the first counts, and a blank one keeps its row but matches nothing.
    pub fn new(names: Vec<String>) -> Self {
        let mut exact = HashMap::with_capacity(names.len());
        let mut loose = HashMap::with_capacity(names.len());
        for (row, name) in (0..).zip(&names).filter(|(_, name)| !name.trim_matches(is_space).is_empty()) {
            exact.entry(name.clone()).or_insert(row);
            loose.entry(loose_key(name)).or_insert(row);
        }
        loose.remove("");
        Self { names, exact, loose, metaphlan: OnceBox::new(), suggester: OnceBox::new() }
    }

    /// Reads the text of a species file: a name on each line, not trimmed.
    pub fn from_text(text: &str) -> Self {
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text).replace("\r\n", "\n");
        Self::new(text.split_terminator(['\n', '\r']).map(String::from).collect())
    }

    /// The text of a species file.
    pub fn to_text(&self) -> String {
        self.names.iter().flat_map(|name| [name, "\n"]).collect()
    }

    /// The names by id.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// The SHA-256 of the names with line feeds between them, which ties a table to a model. An empty table has none.
    pub fn sha256(&self) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let digest = Sha256::digest(self.names.join("\n"));
        Some(digest.iter().map(|byte| format!("{byte:02x}")).collect())
    }

    /// The id of a name, and how it was found.
    pub fn find(&self, name: &str) -> Option<(u32, Match)> {
        if let Some(found) = self.find_exact_or_loose(name) {
            return Some(found);
        }
        let Some(field) = species_field(name) else {
            return Some((self.find_as_in_metaphlan(name)?, Match::Loose));
        };
        let row = match self.find_exact_or_loose(field) {
            Some((row, _)) => row,
            None => self.find_as_in_metaphlan(field)?,
        };
        Some((row, Match::Lineage))
    }

    fn find_exact_or_loose(&self, name: &str) -> Option<(u32, Match)> {
        if let Some(&row) = self.exact.get(name) {
            return Some((row, Match::Exact));
        }
        self.loose.get(&loose_key(name)).map(|&row| (row, Match::Loose))
    }

    fn find_as_in_metaphlan(&self, name: &str) -> Option<u32> {
        let index = self.metaphlan.get_or_init(|| Box::new(metaphlan_index(&self.names)));
        *index.get(&loose_key(name))?
    }

    /// The id of each name. `None` gets no id, which leaves the species to the model.
    pub fn ids<'a>(
        &self,
        names: impl IntoIterator<Item = Option<&'a str>>,
        unknown: UnknownSpecies,
    ) -> Result<SpeciesIds> {
        let mut found = SpeciesIds::default();
        let mut reported = HashSet::new();
        for name in names {
            cancel::tick(256);
            let id = name.and_then(|name| self.find(name)).map(|(id, _)| id);
            if id.is_none()
                && let Some(name) = name
            {
                self.check_miss_is_allowed(name, unknown)?;
                if reported.insert(name) {
                    found.warnings.push(format!("{}; the model will infer it", self.describe_miss(name)));
                }
            }
            found.ids.push(id);
        }
        Ok(found)
    }

    /// Fails for a name that is not in the table, unless the model can and may infer the species.
    fn check_miss_is_allowed(&self, name: &str, unknown: UnknownSpecies) -> Result<()> {
        if self.is_empty() {
            return Err(bad_input!(
                "the species {name:?} was given, but this model has no species_vocab.txt; leave the species out"
            ));
        }
        if unknown == UnknownSpecies::Raise {
            let message =
                format!("{}; pass None, or {INFER_OPTION}, to let the model infer it", self.describe_miss(name));
            return Err(Error::new(ErrorKind::UnknownKey, message));
        }
        Ok(())
    }

    fn describe_miss(&self, name: &str) -> String {
        let shown = |name: &str| super::escaped(name, MAX_SHOWN_CHARS);
        let total = with_thousands_commas(self.names.len());
        let mut message = format!("'{}' is not among the {total} species of this model", shown(name));
        let suggestions: Vec<_> = self.suggest(name, SUGGESTIONS).into_iter().map(shown).collect();
        if !suggestions.is_empty() {
            message += &format!(" (did you mean '{}'?)", suggestions.join("', '"));
        }
        message
    }
}

/// 3565 gives "3,565".
fn with_thousands_commas(number: usize) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

impl fmt::Debug for SpeciesTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SpeciesTable({} names)", self.names.len())
    }
}
