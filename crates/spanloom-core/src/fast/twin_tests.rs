//! The fast paths against the plain one, on generated pipelines.

use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::{Value, json};

use crate::arch::Cpu;
use crate::scan::LLAMA3_PATTERN;
use crate::spec::Spec;
use crate::testing::text_of;
use crate::text::byte_level;
use crate::{AsText, Columns, Edges, Engine, Progress, Request, Scratch, Span, Unit, View};

const TEXT: &str = "a|b|ab|ba|A|abab| | | | a| b|  |\n|\t|.|,|'s|1|22|é|e\u{301}|\u{301}|中|中中|▁|\u{a0}|\u{1}|´|ﬁ|😀|<s>|[x]|a b|\
    abababababababababab|中中中中中中中é|\
    abbaababbbabaaabababbaabababababbbbbaaaaababababababbabaabbaababababaaabbbababab";

fn normalizers() -> Vec<Value> {
    let replace = |pattern: Value, content: &str| json!({"type": "Replace", "pattern": pattern, "content": content});
    let mut all: Vec<Value> =
        ["NFC", "NFD", "NFKC", "Lowercase", "Nmt", "StripAccents"].map(|kind| json!({"type": kind})).into();
    all.extend([
        json!({"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true}),
        json!({"type": "Prepend", "prepend": "▁"}),
        json!({"type": "Strip", "strip_left": true, "strip_right": false}),
        json!({"type": "Strip", "strip_left": false, "strip_right": true}),
        replace(json!({"String": " "}), "▁"),
        replace(json!({"String": "a b"}), "b"),
        replace(json!({"String": "b"}), ""),
        replace(json!({"String": "."}), " "),
        replace(json!({"String": " a"}), "▁b"),
        replace(json!({"Regex": " {2,}"}), "▁"),
        replace(json!({"Regex": r"\s+"}), " "),
    ]);
    all
}

fn pre_tokenizers() -> Vec<Vec<Value>> {
    let named = |kind: &str| json!({"type": kind});
    let bytes = |prefix: bool, regex: bool| json!({"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": true, "use_regex": regex});
    let marker = |scheme: &str, split: bool| json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split});
    let split = |pattern: Value, behavior: &str| json!({"type": "Split", "pattern": pattern, "behavior": behavior, "invert": false});
    vec![
        vec![],
        vec![bytes(false, true)],
        vec![bytes(false, true)],
        vec![bytes(true, true)],
        vec![split(json!({"Regex": LLAMA3_PATTERN}), "Isolated"), bytes(false, false)],
        vec![json!({"type": "Digits", "individual_digits": true}), bytes(true, true)],
        vec![named("BertPreTokenizer")],
        vec![named("Whitespace")],
        vec![named("Punctuation"), named("WhitespaceSplit")],
        vec![json!({"type": "Punctuation", "behavior": "MergedWithPrevious"}), marker("always", true)],
        vec![named("WhitespaceSplit"), marker("always", true)],
        vec![named("WhitespaceSplit"), marker("first", true)],
        vec![marker("always", true)],
        vec![marker("first", false)],
        vec![marker("always", false)],
        vec![split(json!({"String": " "}), "MergedWithPrevious")],
    ]
}

fn models() -> Vec<Value> {
    let mut tokens: Vec<String> = (0..=255).map(|byte| byte_level::char_of(byte).to_string()).collect();
    tokens.extend(["<unk>", "▁", " ", "中", "<0xC2>", "<0xA0>", "##a", "##b", "##ab"].map(String::from));
    let merges = [
        ["a", "b"],
        ["▁", "ab"],
        ["Ġ", "a"],
        ["▁", "▁"],
        ["ab", "ab"],
        [".", "▁"],
        ["ä", "¸"],
        ["Ń", "ä¸"],
        ["b", "a"],
        ["Ġ", "Ġ"],
    ];
    tokens.extend(merges.map(|merge| merge.concat()));
    let vocab: serde_json::Map<_, _> = tokens.iter().zip(0..).map(|(token, id)| (token.clone(), json!(id))).collect();
    let scores: Vec<_> = tokens.iter().zip(0..).map(|(token, id)| json!([token, -1.5 - f64::from(id % 3)])).collect();
    let mut without_one_byte = vocab.clone();
    without_one_byte.remove("ā");
    vec![
        json!({"type": "BPE", "vocab": without_one_byte, "merges": merges}),
        json!({"type": "BPE", "vocab": vocab, "merges": merges, "ignore_merges": true}),
        json!({"type": "BPE", "vocab": vocab, "merges": merges, "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true}),
        json!({"type": "WordPiece", "vocab": vocab, "unk_token": "<unk>", "continuing_subword_prefix": "##", "max_input_chars_per_word": 30}),
        json!({"type": "Unigram", "vocab": scores, "unk_id": 256}),
    ]
}

fn added_token() -> impl Strategy<Value = Value> {
    (select(&["<s>", "[x]", "a b", " b", "  ", "ba"][..]), any::<[bool; 5]>()).prop_map(|(content, flags)| {
        let strips = !content.trim().is_empty();
        json!({"id": 0, "content": content, "single_word": flags[0], "lstrip": flags[1] && strips, "rstrip": flags[2] && strips,
               "normalized": flags[3], "special": flags[4]})
    })
}

fn file() -> impl Strategy<Value = String> {
    let parts = (
        vec(select(normalizers()), 0..3),
        select(pre_tokenizers()),
        select(models()),
        vec(added_token(), 0..3),
        any::<bool>(),
    );
    parts.prop_map(|(normalizers, pretokenizers, model, added, prefix)| {
        let processor = json!({"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": true});
        json!({"normalizer": {"type": "Sequence", "normalizers": normalizers}, "added_tokens": added, "post_processor": processor,
               "pre_tokenizer": {"type": "Sequence", "pretokenizers": pretokenizers}, "model": model})
        .to_string()
    })
}

fn request() -> impl Strategy<Value = Request> {
    let views = select(&[None, Some(View::Source), Some(View::Source), Some(View::Hf), Some(View::Bytes)][..]);
    let as_text = select(&[AsText::Nothing, AsText::Nothing, AsText::Special, AsText::Control][..]);
    (views, select(&[Unit::Utf8, Unit::Char, Unit::Utf16][..]), any::<bool>(), as_text).prop_map(
        |(spans, unit, words, special_as_text)| Request {
            spans,
            unit: if spans == Some(View::Bytes) { Unit::Utf8 } else { unit },
            words,
            special_as_text,
        },
    )
}

/// Encodes a text in as many parts as `cut_after` allows.
fn in_parts(engine: &Engine, text: &str, request: Request, scratch: &mut Scratch) -> Columns {
    let (mut out, mut at, mut base) = (Columns::default(), 0, Progress::default());
    while at < text.len() {
        let end = engine.cut_after(text, at, text.len(), scratch).unwrap_or(text.len());
        let (edges, mut part) = (Edges { start: at == 0, end: end == text.len() }, Columns::default());
        let progress = engine.encode(&text[at..end], edges, request, scratch, &mut part).unwrap();
        out.ids.extend(part.ids);
        out.spans.extend(part.spans.iter().map(|span| Span::new(span.start + base.position, span.end + base.position)));
        out.words.extend(part.words.iter().map(|word| word + base.words));
        (at, base) =
            (end, Progress { position: base.position + progress.position, words: base.words + progress.words });
    }
    out
}

proptest! {
    #![proptest_config(crate::seeded!(4000))]

    #[test]
    fn shortcuts_change_nothing(file in file(), calls in vec((text_of(TEXT, 50), request()), 1..8), portable: bool) {
        let mut engine = Engine::new(Spec::from_json(&file).unwrap()).unwrap();
        engine.cpu = if portable { Cpu::PORTABLE } else { engine.cpu };
        let mut scratch = Scratch::default();
        for (text, request) in calls.iter().chain(&calls) {
            let (mut want, mut got) = (Columns::default(), Columns::default());
            let Ok(progress) = engine.run(text, Edges::WHOLE, *request, &mut scratch, &mut want, false) else { continue };
            prop_assert_eq!(engine.encode(text, Edges::WHOLE, *request, &mut scratch, &mut got).unwrap(), progress);
            prop_assert_eq!(&got, &want, "{:?} {:?}", text, request);
            prop_assert_eq!(&in_parts(&engine, text, *request, &mut scratch), &want, "in parts: {:?} {:?}", text, request);
            if request.spans == Some(View::Source) {
                prop_assert!(want.spans.windows(2).all(|pair| pair[0].start <= pair[1].start && pair[0].end <= pair[1].end));
            }
        }
    }
}

fn engine_with(pre_tokenizer: usize, model: usize) -> Engine {
    let steps = json!({"type": "Sequence", "pretokenizers": pre_tokenizers()[pre_tokenizer]});
    Engine::new(Spec::from_json(&json!({"pre_tokenizer": steps, "model": models()[model]}).to_string()).unwrap())
        .unwrap()
}

#[test]
fn the_common_families_have_a_plan() {
    assert!(engine_with(1, 0).plan.direct.is_some() && engine_with(4, 1).plan.direct.is_some());
    assert!(engine_with(6, 3).plan.spaced.is_some_and(|plan| plan.cuts.punctuation));
    assert!(engine_with(10, 4).plan.spaced.is_some_and(|plan| plan.cuts.newlines));
    assert!(engine_with(13, 2).plan.spaced.is_some_and(|plan| plan.continues_words));
    assert!(engine_with(13, 4).plan.spaced.is_none());
}

#[test]
fn a_full_cache_starts_afresh() {
    let text: String = (0..30_000).map(|n| format!(" {:0width$}", n % 9000, width = n % 3 * 9)).collect();
    let request = Request { spans: Some(View::Source), words: true, ..Request::default() };
    for engine in [engine_with(1, 0), engine_with(12, 4)] {
        let (mut want, mut got, mut scratch) = (Columns::default(), Columns::default(), Scratch::default());
        engine.run(&text, Edges::WHOLE, request, &mut scratch, &mut want, false).unwrap();
        engine.encode(&text, Edges::WHOLE, request, &mut scratch, &mut got).unwrap();
        assert!(got == want);
    }
}

#[test]
fn an_error_before_an_unsafe_cut_is_not_raised() {
    let file = json!({
        "added_tokens": [{
            "id": 1, "content": "New York", "normalized": true,
            "single_word": false, "lstrip": false, "rstrip": false, "special": false,
        }],
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "model": {"type": "WordLevel", "vocab": {"in": 0}, "unk_token": "<absent>"},
    });
    let engine = Engine::new(Spec::from_json(&file.to_string()).unwrap()).unwrap();
    let ids_of = |text: &str| {
        let mut out = Columns::default();
        engine.encode(text, Edges::WHOLE, Request::default(), &mut Scratch::default(), &mut out).map(|_| out.ids)
    };
    assert_eq!(ids_of("in New York").unwrap(), [0, 1]);
    assert!(ids_of("in New in").is_err());
}
