//! The rank files that are known by their hash, with the pattern and the special tokens that each lacks.
//!
//! The facts are from OpenAI's `tiktoken` 0.14 and Meta's `llama-models` 0.3.

use std::ops::Range;

use crate::Role::{self, Bos, Eos, Pad};
use crate::load::formats::patterns;

pub(crate) struct Encoding {
    /// The names by which tiktoken knows it.
    pub names: &'static [&'static str],
    /// The name of its file at OpenAI's address, or nothing if it is not there.
    #[cfg_attr(not(feature = "hub"), expect(dead_code))]
    pub file: &'static str,
    pub sha256: &'static str,
    pub(super) pattern: &'static str,
    pub(super) special_tokens: fn() -> Vec<(String, u32)>,
    pub(super) roles: &'static [(Role, &'static str)],
    /// Whether a row is framed with the token that begins a text.
    pub(super) starts_with_bos: bool,
}

pub(super) const OPENAI_ROLES: &[(Role, &str)] = &[(Eos, "<|endoftext|>")];

const R50K: Encoding = Encoding {
    names: &["r50k_base", "gpt2"],
    file: "r50k_base.tiktoken",
    sha256: "306cd27f03c1a714eca7108e03d66b7dc042abe8c258b44c199a7ed9838dd930",
    pattern: patterns::GPT2,
    special_tokens: || numbered(50_256, named("endoftext")),
    roles: OPENAI_ROLES,
    starts_with_bos: false,
};

const P50K: Encoding = Encoding {
    names: &["p50k_base"],
    file: "p50k_base.tiktoken",
    sha256: "94b5ca7dff4d00767bc256fdd1b27e5b17361d7b8a5f968547f9f23eb70d2069",
    ..R50K
};

const O200K: Encoding = Encoding {
    names: &["o200k_base"],
    file: "o200k_base.tiktoken",
    sha256: "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d",
    pattern: patterns::O200K,
    special_tokens: || [numbered(199_999, named("endoftext")), numbered(200_018, named("endofprompt"))].concat(),
    ..R50K
};

const FILL_IN_THE_MIDDLE: &str = "fim_prefix fim_middle fim_suffix";

/// Of two encodings with one file, the hash stands for the first.
static ENCODINGS: [Encoding; 8] = [
    R50K,
    P50K,
    Encoding {
        names: &["p50k_edit"],
        special_tokens: || [numbered(50_256, named("endoftext")), numbered(50_281, named(FILL_IN_THE_MIDDLE))].concat(),
        ..P50K
    },
    Encoding {
        names: &["cl100k_base"],
        file: "cl100k_base.tiktoken",
        sha256: "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7",
        pattern: patterns::LLAMA3,
        special_tokens: || {
            let first = numbered(100_257, named("endoftext").chain(named(FILL_IN_THE_MIDDLE)));
            [first, numbered(100_276, named("endofprompt"))].concat()
        },
        ..R50K
    },
    O200K,
    Encoding {
        names: &["o200k_harmony"],
        special_tokens: harmony_tokens,
        roles: &[(Bos, "<|startoftext|>"), (Eos, "<|return|>"), (Pad, "<|endoftext|>")],
        ..O200K
    },
    Encoding {
        names: &[],
        file: "",
        sha256: "82e9d31979e92ab929cd544440f129d9ecd797b69e327f80f17e1c50d5551b55",
        pattern: patterns::LLAMA3,
        special_tokens: llama3_tokens,
        roles: &[(Bos, "<|begin_of_text|>"), (Eos, "<|end_of_text|>"), (Pad, "<|finetune_right_pad_id|>")],
        starts_with_bos: true,
    },
    Encoding {
        names: &[],
        file: "",
        sha256: "d0bdbaf59b0762c8c807617e2d8ea51420eb1b1de266df2495be755c8e0ed6ed",
        pattern: patterns::O200K,
        special_tokens: llama4_tokens,
        roles: &[(Bos, "<|begin_of_text|>"), (Eos, "<|end_of_text|>"), (Pad, "<|finetune_right_pad|>")],
        starts_with_bos: true,
    },
];

impl Encoding {
    pub fn with_name(name: &str) -> Option<&'static Self> {
        ENCODINGS.iter().find(|encoding| encoding.names.contains(&name))
    }

    pub(super) fn with_hash(sha256: &str) -> Option<&'static Self> {
        ENCODINGS.iter().find(|encoding| encoding.sha256 == sha256)
    }

    pub fn all_names() -> Vec<&'static str> {
        ENCODINGS.iter().flat_map(|encoding| encoding.names).copied().collect()
    }
}

/// The token `<|name|>` for each of these names, which have spaces between them.
fn named(names: &'static str) -> impl Iterator<Item = String> {
    names.split(' ').map(|name| format!("<|{name}|>"))
}

/// The token `<|stem_N|>` for each of these numbers.
fn reserved(stem: &'static str, numbers: Range<u32>) -> impl Iterator<Item = String> {
    numbers.map(move |number| format!("<|{stem}_{number}|>"))
}

/// Gives tokens consecutive ids.
fn numbered(first_id: u32, tokens: impl Iterator<Item = String>) -> Vec<(String, u32)> {
    tokens.zip(first_id..).collect()
}

fn harmony_tokens() -> Vec<(String, u32)> {
    let tokens = named("startoftext endoftext reserved_200000 reserved_200001 return constrain reserved_200004")
        .chain(named("channel start end message"))
        .chain(reserved("reserved", 200_009..200_012))
        .chain(named("call"))
        .chain(reserved("reserved", 200_013..200_018))
        .chain(named("endofprompt"))
        .chain(reserved("reserved", 200_019..201_088));
    numbered(199_998, tokens)
}

fn llama3_tokens() -> Vec<(String, u32)> {
    const RESERVED: &str = "reserved_special_token";
    let tokens = named("begin_of_text end_of_text")
        .chain(reserved(RESERVED, 0..2))
        .chain(named("finetune_right_pad_id step_id start_header_id end_header_id eom_id eot_id python_tag image"))
        .chain(reserved(RESERVED, 2..246));
    numbered(128_000, tokens)
}

fn llama4_tokens() -> Vec<(String, u32)> {
    const TEXT: &str = "text_post_train_reserved_special_token";
    const VISION: &str = "vision_reserved_special_token";
    let for_text = named("begin_of_text end_of_text")
        .chain(named(FILL_IN_THE_MIDDLE))
        .chain(named("header_start header_end eom eot step"))
        .chain(reserved(TEXT, 0..6))
        .chain(named("python_start python_end finetune_right_pad"))
        .chain(reserved(TEXT, 8..69));
    let for_vision = named("image_start image_end")
        .chain(reserved(VISION, 0..2))
        .chain(named("tile_x_separator tile_y_separator"))
        .chain(reserved(VISION, 2..6))
        .chain(named("image"))
        .chain(reserved(VISION, 6..7))
        .chain(named("patch"))
        .chain(reserved(VISION, 7..1048));
    let for_reasoning = reserved("reasoning_reserved_special_token", 0..8)
        .chain(named("reasoning_thinking_start reasoning_thinking_end"));
    let spare = reserved("reserved_special_token", 0..904);
    numbered(200_000, for_text.chain(for_vision).chain(for_reasoning).chain(spare))
}
