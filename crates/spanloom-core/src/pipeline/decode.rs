//! Decoders: each step rewrites the list of token strings, and the last list is joined.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::added::Added;
use super::pattern::Pattern;
use crate::spec::{self, Nested, PrependScheme, Spec};
use crate::text::byte_level;
use crate::{Result, bad_input};

type Tokens<'a> = Vec<Cow<'a, str>>;

/// A Replace step may make the text this many times as long as the tokens were.
const MAX_GROWTH: usize = 128;

pub(crate) struct Decoder {
    /// Each with its compiled pattern if it has one. `None` joins tokens with spaces.
    steps: Option<Vec<(spec::Decoder, Option<Pattern>)>>,
    accented: Accented,
}

impl Decoder {
    pub fn new(spec: &Spec, added: &Added) -> Result<Self> {
        let compile = |step: &&spec::Decoder| match step {
            spec::Decoder::Replace { pattern, .. } => Ok(((*step).clone(), Some(Pattern::new(pattern)?))),
            _ => Ok(((*step).clone(), None)),
        };
        let listed = spec::Decoder::flatten(spec.decoder.as_ref())?;
        let steps = listed.iter().map(compile).collect::<Result<_>>()?;
        let is_byte_level = listed.iter().any(|step| matches!(step, spec::Decoder::ByteLevel(_)));
        let accented = if is_byte_level { Accented::new(spec, added)? } else { Accented::default() };
        Ok(Self { steps: spec.decoder.is_some().then_some(steps), accented })
    }

    pub fn decode(&self, mut tokens: Tokens) -> Result<String> {
        let Some(steps) = &self.steps else { return Ok(tokens.join(" ")) };
        let size = |tokens: &Tokens| tokens.iter().map(|token| token.len() + 1).sum::<usize>();
        let limit = (size(&tokens) + 512).saturating_mul(MAX_GROWTH);
        for (step, pattern) in steps {
            tokens = apply(step, pattern.as_ref(), &self.accented, tokens, limit)?;
            if size(&tokens) > limit {
                return Err(too_long());
            }
        }
        Ok(if tokens.len() == 1 { tokens.swap_remove(0).into_owned() } else { tokens.concat() })
    }

    pub fn is_ambiguous(&self, token: &str) -> bool {
        self.accented.reading(token) == Reading::Either
    }
}

/// What the characters of a token stand for in a byte-level model.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// A byte each, as in the model's own tokens.
    Bytes,
    /// Themselves, as in the added token "smörgås".
    Text,
    /// The token is both added and the model's: "é" is also how the byte 0xE9 is spelled, with which "香" begins.
    /// It is bytes where those fit with their neighbours to make whole characters, and text elsewhere.
    Either,
}

/// The added tokens that look like spelled bytes, since the byte-level alphabet has all their accented letters.
#[derive(Default)]
struct Accented(HashMap<String, Reading>);

impl Accented {
    fn new(spec: &Spec, added: &Added) -> Result<Self> {
        let normalizers = spec::Normalizer::flatten(spec.normalizer.as_ref())?;
        let normalizer_spells = normalizers.iter().any(|step| matches!(step, spec::Normalizer::ByteLevel));
        let mut readings = HashMap::new();
        for token in added.tokens.iter().filter(|token| !(token.normalized && normalizer_spells)) {
            let text = added.token(token.id as u32).unwrap_or_default();
            if !text.is_ascii() && text.chars().all(|c| byte_level::byte_of(c).is_some()) {
                let is_in_model = spec.model.vocab().id(text).is_some();
                readings.insert(text.to_owned(), if is_in_model { Reading::Either } else { Reading::Text });
            }
        }
        Ok(Self(readings))
    }

    #[inline]
    fn reading(&self, token: &str) -> Reading {
        if self.0.is_empty() { Reading::Bytes } else { self.0.get(token).copied().unwrap_or(Reading::Bytes) }
    }
}

/// A token whose reading is [`Reading::Either`], and where its bytes are.
struct Ambiguous<'a> {
    text: &'a str,
    bytes: Range<usize>,
}

/// The ByteLevel step.
fn unspell_all(tokens: &Tokens, accented: &Accented) -> String {
    let mut bytes = Vec::new();
    let mut ambiguous = Vec::new();
    for token in tokens {
        let start = bytes.len();
        let reading = accented.reading(token);
        if reading == Reading::Text || !byte_level::unspell(token, &mut bytes) {
            bytes.extend_from_slice(token.as_bytes());
        }
        if reading == Reading::Either {
            ambiguous.push(Ambiguous { text: token, bytes: start..bytes.len() });
        }
    }
    if !ambiguous.is_empty() {
        bytes = with_misfits_as_text(&bytes, &ambiguous);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Puts the text of each ambiguous token in the place of its bytes, if any of those is no part of a whole character.
fn with_misfits_as_text(bytes: &[u8], ambiguous: &[Ambiguous]) -> Vec<u8> {
    let mut is_broken = Vec::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        is_broken.resize(is_broken.len() + chunk.valid().len(), false);
        is_broken.resize(is_broken.len() + chunk.invalid().len(), true);
    }
    let mut mended = Vec::with_capacity(bytes.len());
    let mut done = 0;
    for token in ambiguous.iter().filter(|token| is_broken[token.bytes.clone()].contains(&true)) {
        mended.extend_from_slice(&bytes[done..token.bytes.start]);
        mended.extend_from_slice(token.text.as_bytes());
        done = token.bytes.end;
    }
    mended.extend_from_slice(&bytes[done..]);
    mended
}

fn too_long() -> crate::Error {
    bad_input!("the decoder makes the text more than {MAX_GROWTH} times as long as its tokens; check its Replace steps")
}

fn replace(token: &mut Cow<str>, old: &str, new: &str) {
    if token.contains(old) {
        *token = token.replace(old, new).into();
    }
}

/// Closes the gap before punctuation and English contractions.
fn clean_up(token: &mut Cow<str>) {
    const GAPS: [(&str, &str); 11] = [
        (" .", "."),
        (" ?", "?"),
        (" !", "!"),
        (" ,", ","),
        (" ' ", "'"),
        (" n't", "n't"),
        (" 'm", "'m"),
        (" do not", " don't"),
        (" 's", "'s"),
        (" 've", "'ve"),
        (" 're", "'re"),
    ];
    if token.contains(['.', '?', '!', ',', '\'']) || token.contains(" do not") {
        GAPS.iter().for_each(|(old, new)| replace(token, old, new));
    }
}

fn apply<'a>(
    step: &spec::Decoder,
    pattern: Option<&Pattern>,
    accented: &Accented,
    mut tokens: Tokens<'a>,
    mut room: usize,
) -> Result<Tokens<'a>> {
    use spec::Decoder as Step;
    match step {
        Step::Bpe { suffix } => {
            for (from_end, token) in tokens.iter_mut().rev().enumerate() {
                replace(token, suffix, if from_end == 0 { "" } else { " " });
            }
        }
        Step::ByteFallback => return Ok(gather_bytes(tokens)),
        Step::ByteLevel(_) => return Ok(vec![unspell_all(&tokens, accented).into()]),
        Step::Ctc { pad_token, word_delimiter_token, cleanup } => {
            tokens.dedup();
            for token in &mut tokens {
                replace(token, pad_token, "");
                if *cleanup {
                    clean_up(token);
                    replace(token, word_delimiter_token, " ");
                }
            }
            tokens.retain(|token| !token.is_empty());
        }
        Step::Fuse => return Ok(vec![tokens.concat().into()]),
        Step::Metaspace(options) => {
            let marker = options.replacement.to_string();
            // Encoding put one marker before the text. Any other in the first token is a space of the text's own.
            if options.prepend_scheme != PrependScheme::Never
                && let Some(first) = tokens.first_mut()
                && let Some(rest) = first.strip_prefix(&marker)
            {
                *first = rest.to_owned().into();
            }
            for token in &mut tokens {
                replace(token, &marker, " ");
            }
        }
        Step::Replace { content, .. } => {
            for token in &mut tokens {
                let (mut new, mut done) = (String::new(), 0);
                pattern.expect("compiled with the step").find(token, |found| {
                    new.extend([&token[std::mem::replace(&mut done, found.end)..found.start], content]);
                    room = room.checked_sub(content.len()).ok_or_else(too_long)?;
                    Ok(())
                })?;
                *token = (new + &token[done..]).into();
            }
        }
        &Step::Strip { content, start, stop } => {
            for token in &mut tokens {
                let width = content.len_utf8();
                let kept = &token[width * token.chars().take(start).take_while(|&c| c == content).count()..];
                let cut = width * kept.chars().rev().take(stop).take_while(|&c| c == content).count();
                *token = kept[..kept.len() - cut].to_owned().into();
            }
        }
        Step::WordPiece { prefix, cleanup } => {
            for (index, token) in tokens.iter_mut().enumerate() {
                if index > 0 {
                    *token = token.strip_prefix(prefix).map_or_else(|| [" ", token].concat(), str::to_owned).into();
                }
                if *cleanup {
                    clean_up(token);
                }
            }
        }
        Step::Sequence { .. } => {}
    }
    Ok(tokens)
}

/// The byte that a token such as `<0x0A>` stands for.
pub(crate) fn fallback_byte(token: &str) -> Option<u8> {
    u8::from_str_radix(token.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?, 16).ok()
}

/// Joins each run of byte tokens into text. A byte that is no part of a whole character gives one U+FFFD.
fn gather_bytes(tokens: Tokens) -> Tokens {
    let mut gathered = Tokens::new();
    let mut run = Vec::new();
    for token in tokens.into_iter().map(Some).chain([None]) {
        if let Some(byte) = token.as_deref().and_then(fallback_byte) {
            run.push(byte);
            continue;
        }
        for chunk in run.utf8_chunks() {
            if !chunk.valid().is_empty() {
                gathered.push(chunk.valid().to_owned().into());
            }
            gathered.extend(chunk.invalid().iter().map(|_| "\u{FFFD}".into()));
        }
        run.clear();
        gathered.extend(token);
    }
    gathered
}
