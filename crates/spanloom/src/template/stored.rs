//! Phrase lists, and the saved format of a template tokenizer. `docs/formats.md` describes it.

use std::io::{Cursor, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use spanloom_core::spec::MAX_FILE_BYTES;

use super::learned::Learned;
use super::list::PhraseList;
use super::rules::Written;
use super::{Kind, Rules, TemplateTokenizer};
use crate::files::{self, Charset, Input, at_path};
use crate::{Error, Result, bad_input};

const FORMAT: &str = "spanloom-template";
const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: String,
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    list: Option<List>,
    #[serde(skip_serializing_if = "Option::is_none")]
    learned: Option<Phrases>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct List {
    legacy: bool,
    rules: Written,
    phrases: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Phrases {
    /// Each is a list of the texts between its slots, kept on one line.
    phrases: Vec<Box<RawValue>>,
    fallback: Box<RawValue>,
}

/// The text of a vocabulary. `charset` is named for the reports, so it applies only to a file that is not Unicode:
/// a saved vocabulary is always UTF-8, and a list need not come from where the reports do.
fn read_vocabulary(path: &Path, charset: Option<Charset>) -> Result<String> {
    if charset.is_none() {
        return files::read_text(path, MAX_FILE_BYTES);
    }
    let unpacked = Input::open(path, Some("utf-8".parse()?))?;
    let mut bytes = Vec::new();
    unpacked
        .reader
        .take(MAX_FILE_BYTES as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(Error::from)
        .map_err(at_path(path))?;
    let charset = charset.filter(|_| str::from_utf8(&bytes).is_err());
    Input::new(unpacked.name, Box::new(Cursor::new(bytes)), charset)?.read_all(MAX_FILE_BYTES)
}

impl TemplateTokenizer {
    /// Loads a file from [`TemplateTokenizer::save`], or a list with a phrase on each line.
    /// `rules` and `legacy` are for a list; a saved file has its own.
    pub fn from_file(path: impl AsRef<Path>, rules: Rules, legacy: bool) -> Result<Self> {
        Self::from_file_in(path.as_ref(), None, rules, legacy)
    }

    /// The same for a file that has this encoding if it is not Unicode.
    #[doc(hidden)]
    pub fn from_file_in(path: &Path, charset: Option<Charset>, rules: Rules, legacy: bool) -> Result<Self> {
        let text = read_vocabulary(path, charset)?;
        let is_saved = text
            .trim_start()
            .strip_prefix('{')
            .is_some_and(|rest| rest.trim_start().is_empty() || rest.trim_start().starts_with('"'));
        if !is_saved {
            return Self::from_phrases(text.split(['\n', '\r']).map(String::from).collect(), rules, legacy)
                .map_err(at_path(path));
        }
        let saved = Self::from_json(&text).map_err(at_path(path))?;
        if legacy && !matches!(&*saved.0, Kind::List(list) if list.legacy) {
            return Err(bad_input!(
                "{}: this vocabulary was not saved as a legacy one; leave out legacy",
                path.display()
            ));
        }
        Ok(saved)
    }

    /// Reads what [`TemplateTokenizer::to_json`] gave.
    pub fn from_json(json: &str) -> Result<Self> {
        let damaged = |error: serde_json::Error| {
            bad_input!("this is not a whole template vocabulary ({error}); copy it again, or learn it again")
        };
        match serde_json::from_str(json).map_err(damaged)? {
            Header { format, .. } if format != FORMAT => {
                return Err(bad_input!("the format is {format:?}, not {FORMAT:?}"));
            }
            Header { version: VERSION, .. } => {}
            Header { version, .. } => {
                return Err(bad_input!(
                    "this vocabulary has version {version}, and only {VERSION} is known; upgrade spanloom"
                ));
            }
        }
        Ok(Self::new(match serde_json::from_str(json).map_err(damaged)? {
            File { list: Some(List { legacy, rules, phrases }), learned: None, .. } => {
                Kind::List(PhraseList::new(phrases, Rules::new(rules)?, legacy)?)
            }
            File { learned: Some(Phrases { phrases, fallback }), list: None, .. } => {
                let phrases = phrases
                    .iter()
                    .map(|phrase| serde_json::from_str(phrase.get()).map_err(damaged))
                    .collect::<Result<_>>()?;
                Kind::Learned(Learned::new(
                    phrases,
                    fallback.get().parse().map_err(|error: Error| error.at("fallback"))?,
                )?)
            }
            _ => return Err(bad_input!("a template vocabulary has either `list` or `learned`")),
        }))
    }

    /// The saved form: readable JSON that holds the phrases, and the rules or the fallback.
    pub fn to_json(&self) -> String {
        let mut file = File { format: FORMAT.into(), version: VERSION, list: None, learned: None };
        match &*self.0 {
            Kind::List(list) => {
                file.list = Some(List {
                    legacy: list.legacy,
                    rules: list.rules.written().clone(),
                    phrases: list.phrases.clone(),
                })
            }
            Kind::Learned(learned) => {
                let phrases = learned
                    .phrases
                    .iter()
                    .map(|parts| serde_json::value::to_raw_value(parts).expect("only strings"))
                    .collect();
                file.learned = Some(Phrases {
                    phrases,
                    fallback: RawValue::from_string(learned.fallback.to_json()).expect("it is JSON"),
                });
            }
        }
        serde_json::to_string_pretty(&file).expect("only string keys") + "\n"
    }

    /// Writes the saved form to a file, which appears only when it is whole. A name that ends in `.gz` or `.zst` is
    /// compressed.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write(path.as_ref(), self.to_json().as_bytes())
    }
}
