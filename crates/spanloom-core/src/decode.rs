//! Decoders: each step rewrites the list of token strings, and the last list is joined.

use std::borrow::Cow;

use crate::pattern::Pattern;
use crate::spec::{self, Nested, PrependScheme};
use crate::{Result, alphabet, bad_input};

type Tokens<'a> = Vec<Cow<'a, str>>;

/// A Replace step may make the text this many times as long as the tokens were.
const MAX_GROWTH: usize = 128;

/// The steps, each with its compiled pattern if it has one. `None` joins tokens with spaces.
pub(crate) struct Decoder(Option<Vec<(spec::Decoder, Option<Pattern>)>>);

impl Decoder {
    pub fn new(spec: Option<&spec::Decoder>) -> Result<Self> {
        let compile = |step: &spec::Decoder| match step {
            spec::Decoder::Replace { pattern, .. } => Ok((step.clone(), Some(Pattern::new(pattern)?))),
            _ => Ok((step.clone(), None)),
        };
        let steps = spec::Decoder::flatten(spec)?.into_iter().map(compile).collect::<Result<_>>()?;
        Ok(Self(spec.map(|_| steps)))
    }

    pub fn decode(&self, mut tokens: Tokens) -> Result<String> {
        let Some(steps) = &self.0 else { return Ok(tokens.join(" ")) };
        let size = |tokens: &Tokens| tokens.iter().map(|token| token.len() + 1).sum::<usize>();
        let limit = (size(&tokens) + 512).saturating_mul(MAX_GROWTH);
        for (step, pattern) in steps {
            tokens = apply(step, pattern.as_ref(), tokens, limit)?;
            if size(&tokens) > limit {
                return Err(too_long());
            }
        }
        Ok(if tokens.len() == 1 { tokens.swap_remove(0).into_owned() } else { tokens.concat() })
    }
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
        Step::ByteLevel(_) => {
            let mut bytes = Vec::new();
            for token in &tokens {
                if !alphabet::unspell(token, &mut bytes) {
                    bytes.extend_from_slice(token.as_bytes());
                }
            }
            return Ok(vec![String::from_utf8_lossy(&bytes).into_owned().into()]);
        }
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
            for (index, token) in tokens.iter_mut().enumerate() {
                replace(
                    token,
                    &marker,
                    if index == 0 && options.prepend_scheme != PrependScheme::Never { "" } else { " " },
                );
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

/// A run of byte tokens that is not UTF-8 gives one U+FFFD for each of its bytes.
fn gather_bytes(tokens: Tokens) -> Tokens {
    let (mut gathered, mut bytes) = (Tokens::new(), Vec::new());
    for token in tokens.into_iter().map(Some).chain([None]) {
        if let Some(byte) = token.as_deref().and_then(fallback_byte) {
            bytes.push(byte);
            continue;
        }
        match String::from_utf8(std::mem::take(&mut bytes)) {
            Ok(text) => gathered.extend((!text.is_empty()).then(|| text.into())),
            Err(error) => gathered.extend(error.as_bytes().iter().map(|_| "\u{FFFD}".into())),
        }
        gathered.extend(token);
    }
    gathered
}
