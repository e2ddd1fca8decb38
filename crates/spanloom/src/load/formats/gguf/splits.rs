//! The split patterns that `tokenizer.ggml.pre` names. They are applied in turn, and unmatched text is kept.
//!
//! The names and the patterns are facts about the models, as llama.cpp lists them. Where its own regex engine makes it
//! settle for less, such as ASCII's case alone, the pattern here is the model's.

use spanloom_core::spec::PreTokenizer;

use crate::load::formats::patterns::{GPT2, LLAMA3, O200K};
use crate::{Result, bad_tokenizer};

/// How a vocabulary spells its tokens.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Alphabet {
    ByteLevel,
    /// As characters, with "▁" for a space and byte fallback.
    Marked,
}

pub(super) struct Splits {
    /// The names, with spaces between them.
    names: &'static str,
    /// Each pattern, as the alternatives that it consists of.
    patterns: &'static [&'static [&'static str]],
    pub alphabet: Alphabet,
    pub ignores_merges: bool,
    /// Whether a row starts with the token that begins a text, unless the file says otherwise.
    pub starts_with_bos: bool,
}

const fn row(names: &'static str, patterns: &'static [&'static [&'static str]]) -> Splits {
    Splits { names, patterns, alphabet: Alphabet::ByteLevel, ignores_merges: false, starts_with_bos: false }
}

impl Splits {
    /// The splits with this name. A file from before there were names has those called "default".
    pub fn named(name: Option<&str>) -> Result<&'static Self> {
        let name = name.filter(|name| !name.is_empty()).unwrap_or("default");
        ALL.iter().find(|splits| splits.names.split(' ').any(|own| own == name)).ok_or_else(|| {
            bad_tokenizer!(
                "a GGUF file only names its split pattern, and the name {name:.40?} is not known; use the model's \
                 tokenizer.json, or upgrade spanloom"
            )
        })
    }

    pub fn steps(&self) -> Vec<PreTokenizer> {
        let step = |alternatives: &&[&str]| match alternatives {
            [DIGIT] => PreTokenizer::Digits { individual_digits: true },
            _ => PreTokenizer::isolating(&alternatives.join("|")),
        };
        self.patterns.iter().map(step).collect()
    }

    const fn ignoring_merges(self) -> Self {
        Self { ignores_merges: true, ..self }
    }

    const fn with_bos(self) -> Self {
        Self { starts_with_bos: true, ..self }
    }

    const fn marked(self) -> Self {
        Self { alphabet: Alphabet::Marked, ..self }
    }
}

static ALL: &[Splits] = &[
    row("default", &[&[r"[\p{P}$+<=>^~|]+"], &[GPT2], &[NUMBER], &[THREE_ASCII_DIGITS]]),
    row("falcon", &[&[r"[\p{P}$+<=>^~|`]+"], &[GPT2], &[THREE_ASCII_DIGITS]]),
    row(
        "a.x-4.0 exaone4 gigachat gpt-2 granite-docling jais jina-de jina-es jina-v1-en jina-v2-code jina-v2-de \
         jina-v2-es mellum modern-bert mpt olmo phi-2 roberta-bpe trillion",
        &[&[GPT2]],
    ),
    row("codeshell command-r exaone mellum2 minerva-7b refact smollm starcoder", &[&[DIGIT], &[GPT2]]),
    row(
        "chameleon",
        &[&["<sentinel:[0-9]+>"], &["IMGIMG[A-I]{1,4}Z"], &[r"[\t\n]|    |  "], &[DIGIT], &[SIGN], &[GPT2]],
    )
    .with_bos(),
    // These are Llama 3's pattern and its relatives.
    row("falcon-h1 falcon3 jina-v5-nano lfm2 llama-bpe llama-v3 llama3 midm-2.0", &[&[LLAMA3]])
        .ignoring_merges()
        .with_bos(),
    row("glm4 glm5", &[&[LLAMA3]]).ignoring_merges(),
    row("chatglm-bpe dbrx smaug-bpe", &[&[LLAMA3]]),
    row(
        "bailingmoe bailingmoe2 deepseek-r1-qwen domyn-edge f2llmv2 grok-2 hunyuan kormo llada-moe megrez qwen2 \
         solar-open stablelm2",
        &[QWEN2],
    ),
    row("laguna", &[&[LINES], QWEN2]),
    row(
        "qwen35",
        &[&[CONTRACTION, r"[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+", DIGIT, r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*", SPACES]],
    ),
    row("ufakzeka", &[&[WORD, DIGIT, SYMBOLS, SPACES]]),
    row("seed-coder", &[&[CONTRACTION, WORD, DIGIT, r" ?[^\s\p{L}\p{N}]+", SPACES]]),
    row("minicpm5", &[&[DIGITS], &[CONTRACTION, WORD, NUMBER, SYMBOLS, SPACES]]).ignoring_merges(),
    row("jais-2", &[&[CONTRACTION, WORD, DIGITS, SYMBOLS, SPACES_IN_POWERS_OF_TWO]]),
    row("k2-horizon", &[&[CONTRACTION, r"[^\r\n\p{L}\p{N}]?[\p{L}\p{M}\x{200C}\x{200D}]+", DIGITS, SYMBOLS, SPACES]]),
    row("exaone-moe", &[&[CONTRACTION, PHRASE, DIGIT, r" ?[^\s\p{L}\p{N}]+[\r\n/]?", SPACES]]),
    // These split words by their case.
    row("gpt-4o kanana2 llama4 minimax-m2 talkie", &[&[O200K]]),
    row("granite-embed-multi-97m inkling2", &[&[O200K]]).ignoring_merges(),
    row("cohere2moe tiny_aya", &[&[r"\d{1,3}(?=(?:\d{3})*\b)"], &[O200K]]),
    row("nemotron-3.5-embed pixtral tekken", &[&[CASED, DIGIT, SYMBOLS_AND_SLASHES, SPACES]])
        .ignoring_merges()
        .with_bos(),
    row("tekken-num3", &[&[CASED, DIGITS_FROM_RIGHT, r"\p{N}{1,2}", SYMBOLS_AND_SLASHES, SPACES]])
        .ignoring_merges()
        .with_bos(),
    row("youtu", &[&[YOUTU_SCRIPTS], &[CASED_CONTRACTED, DIGIT, SYMBOLS_AND_SLASHES, SPACES]]).ignoring_merges(),
    row("flint", &[&[DIGITS], &[HAN_AND_KANA], &[CASED_CONTRACTED, r" ?[\p{P}\p{S}]+[\r\n]*", SPACES]]),
    row("kimi-k2", &[&[r"[\p{Han}]+", CASED_BUT_HAN, DIGITS, SYMBOLS, SPACES]]).ignoring_merges(),
    // These are DeepSeek's patterns and their relatives.
    row("deepseek-coder", &[&[r"[\r\n]"], &[r"\s?\p{L}+"], &[r"\s?\p{P}+"], &[DEEPSEEK_SCRIPTS], &[DIGIT]]),
    row(
        "deepseek-llm",
        &[&[r"[\r\n]"], &[CASED_LETTERS], &[DEEPSEEK_SIGNS], &[r"\s+\z"], &[DEEPSEEK_SCRIPTS], &[NUMBER]],
    ),
    row("deepseek-v3 hunyuan-dense hy_v4 joyai-llm", &[&[DIGITS], &[HAN_AND_KANA], DEEPSEEK3]),
    row("afmoe", &[&[DIGITS_FROM_RIGHT], &[ASIAN_SCRIPTS], DEEPSEEK3]),
    row(
        "spark2_5",
        &[&[DIGITS], &[HAN_AND_KANA], &[DEEPSEEK3_WORDS, r" ?[\p{P}\p{S}]+|[\r\n]|\s+(?!\S)|\s+"], &[DIGIT]],
    ),
    // These let a token reach further than a word.
    row("bloom gpt3-finnish poro-chat", &[&[BLOOM]]),
    row("viking", &[&[BLOOM], &[DIGIT]]),
    row("superbpe", &[&[NUMBER], &[r"(?=(\d{3})+(?!\d))"]]),
    row("zonos3", &[&[DIGITS, r" ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"]]),
    row("gemma4 granite-embed-multi-311m", &[]).marked().with_bos(),
    row("domyn-small sarvam-moe", &[&[LINES]]).marked(),
];

const QWEN2: &[&str] = &[CONTRACTION, WORD, DIGIT, SYMBOLS, SPACES];
const DEEPSEEK3: &[&str] = &[DEEPSEEK3_WORDS, r" ?[\p{P}\p{S}]+[\r\n]*", SPACES];

const CONTRACTION: &str = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
const WORD: &str = r"[^\r\n\p{L}\p{N}]?\p{L}+";
const PHRASE: &str = r"[^\r\n\p{L}\p{N}]?(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+";
const DIGIT: &str = r"\p{N}";
const DIGITS: &str = r"\p{N}{1,3}";
const DIGITS_FROM_RIGHT: &str = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))";
const THREE_ASCII_DIGITS: &str = "[0-9][0-9][0-9]";
const NUMBER: &str = r"\p{N}+";
const SIGN: &str = r"[\p{P}!-/:-@\[-`{-~]";
const SYMBOLS: &str = r" ?[^\s\p{L}\p{N}]+[\r\n]*";
const SYMBOLS_AND_SLASHES: &str = r" ?[^\s\p{L}\p{N}]+[\r\n/]*";
const SPACES: &str = r"\s*[\r\n]+|\s+(?!\S)|\s+";
const SPACES_IN_POWERS_OF_TWO: &str = concat!(
    r"\s*[\r\n]+|\s{512}(?!\S)|\s{256}(?!\S)|\s{128}(?!\S)|\s{64}(?!\S)|\s{32}(?!\S)|\s{16}(?!\S)|\s{8}(?!\S)|",
    r"\s{4}(?!\S)|\s{1,2}(?!\S)|\s",
);
const LINES: &str = r"[^\n]+|\n+";
const BLOOM: &str = r" ?[^(\s|.,!?…。，、।۔،)]+";

const CASED: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
);
const CASED_CONTRACTED: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
);
const CASED_BUT_HAN: &str = concat!(
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+",
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)?|",
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]+[\p{Ll}\p{Lm}\p{Lo}\p{M}&&[^\p{Han}]]*",
    "(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
);

const DEEPSEEK3_WORDS: &str =
    r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+"##;
const DEEPSEEK_SIGNS: &str = r"\s?[!-/:-~\x{FF01}-\x{FF0F}\x{FF1A}-\x{FF5E}\x{2018}-\x{201F}\x{3000}-\x{3002}]+";
const DEEPSEEK_SCRIPTS: &str = r"[\x{4E00}-\x{9FA5}\x{800}-\x{4E00}\x{AC00}-\x{D7FF}]+";
const HAN_AND_KANA: &str = r"[\x{4E00}-\x{9FA5}\x{3040}-\x{309F}\x{30A0}-\x{30FF}]+";
const YOUTU_SCRIPTS: &str = concat!(
    r"[\x{AC00}-\x{D7A3}\x{3131}-\x{318E}]+|[\x{FF01}\x{2026}\x{201C}\x{201D}\x{2018}\x{2019}\x{2014}\x{FF1A}",
    r"\x{FF1B}\x{FF0C}\x{3001}-\x{303F}\x{FE30}-\x{FE4F}]+|[\x{3105}-\x{312F}]+|[\x{4E00}-\x{9FA5}\x{3040}-",
    r"\x{309F}\x{30A0}-\x{30FF}]+",
);
const ASIAN_SCRIPTS: &str = concat!(
    r"[\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{8C48}-\x{FAFF}\x{3040}-\x{309F}\x{30A0}-\x{30FF}\x{FF65}-\x{FF9F}",
    r"\x{2F00}-\x{2FDF}\x{E40}-\x{E7F}\x{E80}-\x{EFF}\x{1780}-\x{17FF}\x{1000}-\x{109F}\x{AA60}-\x{AA7F}\x{A9E0}-",
    r"\x{A9FF}\x{AC00}-\x{D7AF}\x{1100}-\x{11FF}]+",
);
const CASED_LETTERS: &str = concat!(
    r"\s?[A-Za-z\x{B5}\x{C0}-\x{D6}\x{D8}-\x{F6}\x{F8}-\x{1BA}\x{1BC}-\x{1BF}\x{1C4}-\x{293}\x{295}-\x{2AF}\x{370}",
    r"-\x{373}\x{376}\x{377}\x{37B}-\x{37D}\x{37F}\x{386}\x{388}-\x{38A}\x{38C}\x{38E}-\x{3A1}\x{3A3}-\x{3F5}",
    r"\x{3F7}-\x{481}\x{48A}-\x{52F}\x{531}-\x{556}\x{10A0}-\x{10C5}\x{13A0}-\x{13F5}\x{13F8}-\x{13FD}\x{1C90}-",
    r"\x{1CBA}\x{1CBD}-\x{1CBF}\x{1D00}-\x{1D2B}\x{1D6B}-\x{1D77}\x{1D79}-\x{1D9A}\x{1E00}-\x{1F15}\x{1F18}-",
    r"\x{1F1D}\x{1F20}-\x{1F45}\x{1F48}-\x{1F4D}\x{1F50}-\x{1F57}\x{1F59}\x{1F5B}\x{1F5D}\x{1F5F}-\x{1F7D}\x{1F80}",
    r"-\x{1FB4}\x{1FB6}-\x{1FBC}\x{1FBE}\x{1FC2}-\x{1FC4}\x{1FC6}-\x{1FCC}\x{1FD0}-\x{1FD3}\x{1FD6}-\x{1FDB}",
    r"\x{1FE0}-\x{1FEC}\x{1FF2}-\x{1FF4}\x{1FF6}-\x{1FFC}\x{2102}\x{2107}\x{210A}-\x{2113}\x{2115}\x{2119}-",
    r"\x{211D}\x{2124}\x{2126}\x{2128}\x{212A}-\x{212D}\x{212F}-\x{2134}\x{2139}\x{213C}-\x{213F}\x{2145}-\x{2149}",
    r"\x{214E}\x{2183}\x{2184}\x{2C00}-\x{2C7B}\x{2C7E}-\x{2CE4}\x{2CEB}-\x{2CEE}\x{2CF2}\x{2CF3}\x{A640}-\x{A66D}",
    r"\x{A680}-\x{A69B}\x{A722}-\x{A76F}\x{A771}-\x{A787}\x{A78B}-\x{A78E}\x{AB70}-\x{ABBF}\x{FB00}-\x{FB06}",
    r"\x{FB13}-\x{FB17}\x{FF21}-\x{FF3A}\x{FF41}-\x{FF5A}\x{10400}-\x{1044F}\x{104B0}-\x{104D3}\x{104D8}-\x{104FB}",
    r"\x{10C80}-\x{10CB2}\x{10CC0}-\x{10CF2}\x{118A0}-\x{118DF}\x{1E900}-\x{1E943}]+",
);

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use spanloom_core::Engine;
    use spanloom_core::spec::{Bpe, Model, PreTokenizer, Spec};

    use super::ALL;

    #[test]
    fn each_name_has_one_row_whose_patterns_lose_no_text() {
        let mut names = BTreeSet::new();
        for splits in ALL {
            assert!(splits.names.split(' ').all(|name| !name.is_empty() && names.insert(name)), "{}", splits.names);
            let pre_tokenizer = Some(PreTokenizer::Sequence { pretokenizers: splits.steps() });
            let engine = Engine::new(Spec { pre_tokenizer, ..Spec::new(Model::Bpe(Bpe::default())) }).unwrap();
            let text = "It's 1234567 $5!\n\n  漢字かな, CamelCase é ";
            let mut joined = String::new();
            engine.words(text, |word| joined.push_str(word)).unwrap();
            assert_eq!(joined, text, "{}", splits.names);
        }
    }
}
