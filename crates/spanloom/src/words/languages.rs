//! Each language's conventions for spaces, as small tables. Forms are in lower case, with spaces between them.

use std::str::FromStr;

use crate::{Error, Result, bad_input};

/// A language whose spacing is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Language {
    Arabic,
    Chinese,
    English,
    French,
    German,
    Hindi,
    Norwegian,
    Russian,
    Japanese,
    Persian,
    Thai,
    Urdu,
}

impl FromStr for Language {
    type Err = Error;

    /// Reads a code such as `en` or `pt-BR`, whose region does not count, or an English name.
    fn from_str(tag: &str) -> Result<Self> {
        let without_region = tag.split(['-', '_']).next().unwrap_or(tag);
        Ok(match without_region.to_lowercase().as_str() {
            "ar" | "arabic" => Self::Arabic,
            "zh" | "chinese" => Self::Chinese,
            "en" | "english" => Self::English,
            "fr" | "french" => Self::French,
            "de" | "german" => Self::German,
            "hi" | "hindi" => Self::Hindi,
            "no" | "nb" | "nn" | "norwegian" => Self::Norwegian,
            "ru" | "russian" => Self::Russian,
            "ja" | "japanese" => Self::Japanese,
            "fa" | "persian" => Self::Persian,
            "th" | "thai" => Self::Thai,
            "ur" | "urdu" => Self::Urdu,
            _ => {
                return Err(bad_input!(
                    "no rules for the language {tag:?}; use ar, de, en, fa, fr, hi, ja, no, ru, th, ur or zh, or leave it out"
                ));
            }
        })
    }
}

/// What a lone hyphen between two words usually is.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hyphen {
    /// A dash, with a space on each side. Words keep their own hyphens.
    Dash,
    /// Part of a compound, unless a word that begins a clause follows.
    Compound,
}

/// The conventions of one language.
pub(super) struct Rules {
    /// Tokens that are written onto the word before, such as `n't`.
    pub enclitics: &'static str,
    /// Tokens that are written onto the word after, such as the Arabic article.
    pub proclitics: &'static str,
    /// Two tokens that are written as one word, joined by `+`.
    pub fused: &'static str,
    /// Marks that have a space before them, though elsewhere they have none.
    pub spaced_marks: &'static str,
    /// Whether guillemets have a space on their inner side.
    pub spaced_guillemets: bool,
    /// Currency signs that precede their amount without a space.
    pub leading_currencies: &'static str,
    /// Whether `-il` or `-s` is the end of the word before.
    pub hyphen_clitics: bool,
    pub hyphen: Hyphen,
    /// Articles, pronouns, conjunctions and auxiliaries: a hyphen before one of them is a dash.
    pub clause_openers: &'static str,
    /// Whether a slash between words has a space on each side.
    pub spaced_slash: bool,
    /// Whether the script has no spaces, not even around numbers, marks and foreign words.
    pub is_written_solid: bool,
}

/// What most languages do, for a language that is not known.
pub(super) const GENERAL: Rules = Rules {
    enclitics: "n't 's 'm 'd 'll 're 've",
    proclitics: "",
    fused: "",
    spaced_marks: "",
    spaced_guillemets: false,
    leading_currencies: "$£€¥₹",
    hyphen_clitics: false,
    hyphen: Hyphen::Dash,
    clause_openers: "",
    spaced_slash: false,
    is_written_solid: false,
};

const ENGLISH: Rules = Rules {
    // Informal writing leaves the apostrophe out.
    enclitics: "n't 's 'm 'd 'll 're 've nt",
    fused: "can+not gon+na wan+na got+ta out+ta dun+no lem+me gim+me y'+all 't+is 't+was i+m i+ve you+ve we+ve they+ve \
            you+re they+re you+ll it+s that+s there+s what+s he+s she+s let+s",
    hyphen: Hyphen::Compound,
    clause_openers: "a an the this that these those my our your his her its their i we you he she it they there here and but \
                     or so if as because which who what when where why how is are was were has have had will would do does \
                     not no just very please especially even also with for from at see",
    ..GENERAL
};

const GERMAN: Rules = Rules {
    enclitics: "'s 'n 'm",
    leading_currencies: "$£",
    hyphen: Hyphen::Compound,
    clause_openers: "der die das den dem des ein eine einen einem einer kein keine ich wir er sie es man und oder aber",
    spaced_slash: true,
    ..GENERAL
};

const FRENCH: Rules = Rules {
    enclitics: "'s",
    spaced_marks: ":;!?",
    spaced_guillemets: true,
    leading_currencies: "",
    hyphen_clitics: true,
    ..GENERAL
};

const NORWEGIAN: Rules = Rules { enclitics: "'s", ..GENERAL };

const RUSSIAN: Rules = Rules { hyphen: Hyphen::Compound, leading_currencies: "$£€", ..GENERAL };

const HINDI: Rules = Rules { hyphen: Hyphen::Compound, hyphen_clitics: true, ..GENERAL };

const ARABIC: Rules = Rules {
    // The one-letter conjunctions, prepositions and future marker, and the article.
    proclitics: "و ف ب ل ك س ال لل",
    // The suffixed pronouns.
    enclitics: "ه ها هما هم هن كما كم كن نا ني ي",
    hyphen: Hyphen::Compound,
    ..GENERAL
};

const CHINESE_AND_JAPANESE: Rules = Rules { is_written_solid: true, ..GENERAL };

impl Language {
    pub(super) fn rules(self) -> &'static Rules {
        match self {
            Self::Arabic => &ARABIC,
            Self::Chinese | Self::Japanese => &CHINESE_AND_JAPANESE,
            Self::Persian | Self::Thai | Self::Urdu => &GENERAL,
            Self::English => &ENGLISH,
            Self::French => &FRENCH,
            Self::German => &GERMAN,
            Self::Hindi => &HINDI,
            Self::Norwegian => &NORWEGIAN,
            Self::Russian => &RUSSIAN,
        }
    }
}
