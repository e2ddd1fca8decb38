//! Compares the fast paths with their twin, the plain path, on generated tokenizers and texts.
//!
//! Both must give the same tokens, or else the same error. In these tests the cache and its blocks are tiny, so that
//! short texts fill them. `tests/full_cache.rs` runs the cache at its real size.

use std::cell::Cell;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{TestCaseResult, TestRunner};
use serde_json::{Map, Value, json};

use super::plan::Plan;
use crate::arch::Cpu;
use crate::spec::Spec;
use crate::testing::{DEEPSEEK_V3_PATTERNS, LLAMA3_PATTERN, any_pattern, text_of};
use crate::text::byte_level;
use crate::{AsText, Columns, Edges, Engine, Progress, Request, Scratch, Span, Unit, View};

/// The parts that texts are made of. Each matters to some component below, and the long ones outgrow a key of the
/// cache.
const TEXT: &str = "a|b|ab|ba|A|abab| | | | a| b|  |\n|\t|.|,|'s|1|22|é|e\u{301}|\u{301}|中|中中|▁|\u{a0}|\u{1}|´|ﬁ|😀|<s>|[x]|a b|\
    abababababababababab|中中中中中中中é|\
    abbaababbbabaaabababbaabababababbbbbaaaaababababababbabaabbaababababaaabbbababab";

const MERGES: [[&str; 2]; 10] = [
    ["a", "b"],
    ["▁", "ab"],
    ["Ġ", "a"],
    ["▁", "▁"],
    ["ab", "ab"],
    // This one crosses a cut.
    [".", "▁"],
    // These two join bytes of "中", the second across the boundary between two of them.
    ["ä", "¸"],
    ["Ń", "ä¸"],
    ["b", "a"],
    ["Ġ", "Ġ"],
];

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
        sentencepiece("before", true),
        sentencepiece("before", false),
        sentencepiece("none", true),
    ]);
    all
}

fn sentencepiece(dummy_space: &str, squeezes_spaces: bool) -> Value {
    json!({
        "type": "SentencePiece", "protected": ["a▁"], "dummy_space": dummy_space,
        "squeezes_spaces": squeezes_spaces, "marks_spaces": true,
    })
}

fn byte_level(add_prefix_space: bool, use_regex: bool) -> Value {
    json!({"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": true, "use_regex": use_regex})
}

fn metaspace(prepend_scheme: &str, split: bool) -> Value {
    json!({"type": "Metaspace", "replacement": "▁", "prepend_scheme": prepend_scheme, "split": split})
}

fn split(pattern: Value, behavior: &str) -> Value {
    json!({"type": "Split", "pattern": pattern, "behavior": behavior, "invert": false})
}

/// A component that has no options.
fn named(kind: &str) -> Value {
    json!({"type": kind})
}

fn gpt2_pre_tokenizers() -> Vec<Value> {
    vec![byte_level(false, true)]
}

fn llama3_pre_tokenizers() -> Vec<Value> {
    vec![split(json!({"Regex": LLAMA3_PATTERN}), "Isolated"), byte_level(false, false)]
}

fn deepseek_v3_pre_tokenizers() -> Vec<Value> {
    let splits = DEEPSEEK_V3_PATTERNS.map(|pattern| split(json!({"Regex": pattern}), "Isolated"));
    splits.into_iter().chain([byte_level(false, false)]).collect()
}

/// No split of these is certain to cut before a space.
fn deepseek_coder_pre_tokenizers() -> Vec<Value> {
    let splits = [r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+"].map(|pattern| split(json!({"Regex": pattern}), "Isolated"));
    splits.into_iter().chain([byte_level(false, false)]).collect()
}

fn pre_tokenizer_sequences() -> Vec<Vec<Value>> {
    vec![
        vec![],
        // This is listed twice because few others lead to the direct path.
        gpt2_pre_tokenizers(),
        gpt2_pre_tokenizers(),
        vec![byte_level(true, true)],
        llama3_pre_tokenizers(),
        deepseek_v3_pre_tokenizers(),
        deepseek_coder_pre_tokenizers(),
        vec![json!({"type": "Digits", "individual_digits": true}), byte_level(false, true)],
        vec![json!({"type": "Digits", "individual_digits": true}), byte_level(true, true)],
        vec![named("BertPreTokenizer")],
        vec![named("Whitespace")],
        vec![named("Punctuation"), named("WhitespaceSplit")],
        vec![json!({"type": "Punctuation", "behavior": "MergedWithPrevious"}), metaspace("always", true)],
        vec![named("WhitespaceSplit"), metaspace("always", true)],
        vec![named("WhitespaceSplit"), metaspace("first", true)],
        vec![metaspace("always", true)],
        vec![metaspace("first", false)],
        vec![metaspace("always", false)],
        vec![split(json!({"String": " "}), "MergedWithPrevious")],
    ]
}

/// A generated pattern without a loop in a loop, on which Oniguruma could take exponential time.
fn quick_pattern() -> impl Strategy<Value = String> {
    any_pattern().prop_map(|pattern| pattern.replace("}+", "}").replace(")+", ")?").replace(")*", ")?"))
}

prop_compose! {
    /// A Split with a generated or a published pattern, or one of the pre-tokenizers that cut at single characters.
    fn any_split()(
        pattern in prop_oneof![
            3 => quick_pattern().prop_map(|pattern| json!({"Regex": pattern})),
            2 => select(&[LLAMA3_PATTERN, r"\s?\p{L}+", r"\d{1,3}", r" ?[^\s.,]+"][..]).prop_map(|it| json!({"Regex": it})),
            1 => select(&["a", "ab", "a b", " ", "▁"][..]).prop_map(|text| json!({"String": text})),
        ],
        behavior in select(&[
            "Isolated", "Isolated", "Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext",
        ][..]),
        invert in prop::bool::weighted(0.25),
        kind in select(&["Split", "Split", "Split", "Split", "Split", "Punctuation", "Digits"][..]),
    ) -> Value {
        json!({"type": kind, "pattern": pattern, "behavior": behavior, "invert": invert, "individual_digits": invert})
    }
}

/// Some splits, with one pre-tokenizer that edits the text after them or among them.
fn generated_pre_tokenizers() -> impl Strategy<Value = Vec<Value>> {
    let editing = prop_oneof![
        3 => Just(byte_level(false, false)),
        2 => select(vec![byte_level(false, true), byte_level(true, true), metaspace("always", true)]),
    ];
    let later = prop_oneof![3 => Just(Vec::new()), 1 => vec(any_split(), 1)];
    (vec(any_split(), 0..4), editing, later).prop_map(|(first, editing, later)| [first, vec![editing], later].concat())
}

fn generated_normalizers() -> impl Strategy<Value = Vec<Value>> {
    let replace = (quick_pattern(), select(&["", " ", "▁", "b", " a"][..]))
        .prop_map(|(pattern, content)| json!({"type": "Replace", "pattern": {"Regex": pattern}, "content": content}));
    prop_oneof![Just(Vec::new()), vec(prop_oneof![replace, select(normalizers())], 1..3)]
}

/// The tokens of every model, in the order of their ids. `<unk>` has the id 256.
fn tokens() -> Vec<String> {
    let mut tokens: Vec<String> = (0..=255).map(|byte| byte_level::char_of(byte).to_string()).collect();
    tokens.extend(["<unk>", "▁", " ", "中", "<0xC2>", "<0xA0>", "##a", "##b", "##ab"].map(String::from));
    tokens.extend(MERGES.map(|merge| merge.concat()));
    tokens
}

fn vocab() -> Map<String, Value> {
    tokens().into_iter().zip(0..).map(|(token, id)| (token, json!(id))).collect()
}

/// A BPE model that has no token for the byte 1. Without an unknown token, it drops that byte.
fn bpe_without_one_byte() -> Value {
    let mut vocab = vocab();
    vocab.remove(&byte_level::char_of(1).to_string());
    json!({"type": "BPE", "vocab": vocab, "merges": MERGES})
}

fn bpe_ignoring_merges() -> Value {
    json!({"type": "BPE", "vocab": vocab(), "merges": MERGES, "ignore_merges": true})
}

fn bpe_with_byte_fallback() -> Value {
    json!({
        "type": "BPE", "vocab": vocab(), "merges": MERGES,
        "unk_token": "<unk>", "fuse_unk": true, "byte_fallback": true,
    })
}

/// A BPE model that has a token for every byte, and so never needs its unknown token.
fn bpe_with_every_byte() -> Value {
    let mut model = bpe_with_byte_fallback();
    for byte in 0..=u8::MAX {
        model["vocab"][format!("<0x{byte:02X}>")] = json!(1000 + u32::from(byte));
    }
    model
}

fn wordpiece() -> Value {
    json!({
        "type": "WordPiece", "vocab": vocab(), "unk_token": "<unk>",
        "continuing_subword_prefix": "##", "max_input_chars_per_word": 30,
    })
}

fn unigram() -> Value {
    let scored: Vec<_> = tokens().iter().zip(0..).map(|(token, id)| json!([token, -1.5 - f64::from(id % 3)])).collect();
    json!({"type": "Unigram", "vocab": scored, "unk_id": 256})
}

/// The same model without a usable unknown token, so that it fails on text that needs one.
fn failing(mut model: Value) -> Value {
    if model["type"] == "Unigram" {
        model["unk_id"] = Value::Null;
    } else {
        model["unk_token"] = json!("<absent>");
    }
    model
}

fn model() -> impl Strategy<Value = Value> {
    let complete = vec![
        bpe_without_one_byte(),
        bpe_ignoring_merges(),
        bpe_with_byte_fallback(),
        bpe_with_every_byte(),
        wordpiece(),
        unigram(),
    ];
    let incomplete = vec![failing(bpe_without_one_byte()), failing(wordpiece()), failing(unigram())];
    prop_oneof![4 => select(complete), 1 => select(incomplete)]
}

prop_compose! {
    fn added_token()(
        content in select(&["<s>", "[x]", "a b", " b", "  ", "ba"][..]),
        [single_word, lstrip, rstrip, normalized, special] in any::<[bool; 5]>(),
    ) -> Value {
        let may_strip = !content.trim().is_empty();
        json!({
            "id": 0, "content": content, "single_word": single_word, "normalized": normalized, "special": special,
            "lstrip": lstrip && may_strip, "rstrip": rstrip && may_strip,
        })
    }
}

prop_compose! {
    fn tokenizer_json(
        normalizers: impl Strategy<Value = Vec<Value>>,
        pre_tokenizers: impl Strategy<Value = Vec<Value>>,
    )(
        normalizers in normalizers,
        pre_tokenizers in pre_tokenizers,
        model in model(),
        added_tokens in vec(added_token(), 0..3),
        add_prefix_space in any::<bool>(),
    ) -> String {
        let file = json!({
            "added_tokens": added_tokens,
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers},
            "model": model,
            "post_processor": {"type": "ByteLevel", "add_prefix_space": add_prefix_space, "trim_offsets": true},
        });
        file.to_string()
    }
}

prop_compose! {
    fn request()(
        spans in select(&[None, Some(View::Source), Some(View::Source), Some(View::Hf), Some(View::Bytes)][..]),
        unit in select(&[Unit::Utf8, Unit::Char, Unit::Utf16][..]),
        words in any::<bool>(),
        special_as_text in select(&[AsText::Nothing, AsText::Nothing, AsText::Special, AsText::Control, AsText::Refused][..]),
    ) -> Request {
        let unit = if spans == Some(View::Bytes) { Unit::Utf8 } else { unit };
        Request { spans, unit, words, special_as_text }
    }
}

/// All that encoding a text gives.
#[derive(Debug, Default, PartialEq)]
struct Encoded {
    tokens: Columns,
    progress: Progress,
}

/// An encoding, or the message of its error.
type Answer = Result<Encoded, String>;

fn by_plain_path(engine: &Engine, text: &str, request: Request, scratch: &mut Scratch) -> Answer {
    let mut tokens = Columns::default();
    let result = engine.run(text, Edges::WHOLE, request, scratch, &mut tokens, false);
    result.map(|progress| Encoded { tokens, progress }).map_err(|error| error.to_string())
}

fn by_fast_paths(engine: &Engine, text: &str, edges: Edges, request: Request, scratch: &mut Scratch) -> Answer {
    let mut tokens = Columns::default();
    let result = engine.encode(text, edges, request, scratch, &mut tokens);
    result.map(|progress| Encoded { tokens, progress }).map_err(|error| error.to_string())
}

/// Encodes a text in as many parts as `cut_after` allows, and joins them.
fn in_parts(engine: &Engine, text: &str, request: Request, scratch: &mut Scratch) -> Answer {
    let mut whole = Encoded::default();
    let mut start = 0;
    while start < text.len() {
        let end = engine.cut_after(text, start, text.len(), scratch).unwrap_or(text.len());
        let edges = Edges { start: start == 0, end: end == text.len() };
        let part = by_fast_paths(engine, &text[start..end], edges, request, scratch)?;

        let Progress { position, words } = whole.progress;
        let shifted = |span: &Span| Span::new(span.start + position, span.end + position);
        whole.tokens.ids.extend(part.tokens.ids);
        whole.tokens.spans.extend(part.tokens.spans.iter().map(shifted));
        whole.tokens.words.extend(part.tokens.words.iter().map(|word| word + words));
        whole.progress.position += part.progress.position;
        whole.progress.words += part.progress.words;
        start = end;
    }
    Ok(whole)
}

/// How many comparisons were of each kind. One without a plan only compares the plain path with itself, and is not
/// counted.
#[derive(Debug, Default)]
struct Coverage {
    direct: Cell<u32>,
    spaced: Cell<u32>,
    errors: Cell<u32>,
}

impl Coverage {
    fn count(&self, plan: &Plan, answer: &Answer) {
        let counter = match plan {
            Plan { direct: None, spaced: None } => return,
            _ if answer.is_err() => &self.errors,
            Plan { direct: Some(_), .. } => &self.direct,
            Plan { direct: None, .. } => &self.spaced,
        };
        counter.set(counter.get() + 1);
    }
}

fn compare_paths(engine: &Engine, calls: &[(String, Request)], coverage: &Coverage) -> TestCaseResult {
    let mut scratch = Scratch::default();
    // The second round finds the cache warm, with entries from every request.
    for (text, request) in calls.iter().chain(calls) {
        let want = by_plain_path(engine, text, *request, &mut scratch);
        let whole = by_fast_paths(engine, text, Edges::WHOLE, *request, &mut scratch);
        prop_assert_eq!(&whole, &want, "{:?} {:?}", text, request);
        let joined = in_parts(engine, text, *request, &mut scratch);
        prop_assert_eq!(&joined, &want, "in parts: {:?} {:?}", text, request);

        if let Ok(Encoded { tokens, .. }) = &want
            && request.spans == Some(View::Source)
        {
            prop_assert!(tokens.spans.is_sorted_by(|left, right| left.start <= right.start && left.end <= right.end));
        }
        coverage.count(&engine.plan, &want);
    }
    Ok(())
}

/// Compares the paths on this many tokenizers.
fn compare_on(count: u32, files: impl Strategy<Value = String>) -> Coverage {
    let coverage = Coverage::default();
    let cases = (files, vec((text_of(TEXT, 50), request()), 1..8), select(Cpu::available()));
    let result = TestRunner::new(crate::seeded!(count)).run(&cases, |(file, calls, cpu)| {
        let mut engine = Engine::new(Spec::from_json(&file).unwrap()).unwrap();
        engine.cpu = cpu;
        compare_paths(&engine, &calls, &coverage)
    });
    if let Err(failure) = result {
        panic!("{failure}");
    }
    coverage
}

#[test]
fn shortcuts_change_nothing() {
    let coverage =
        compare_on(5000, tokenizer_json(vec(select(normalizers()), 0..3), select(pre_tokenizer_sequences())));
    // These are about half of the usual counts, so that any seed reaches them.
    assert!(coverage.direct.get() >= 600, "{coverage:?}");
    assert!(coverage.spaced.get() >= 10_000, "{coverage:?}");
    assert!(coverage.errors.get() >= 1_500, "{coverage:?}");
}

#[test]
fn shortcuts_change_nothing_for_generated_patterns() {
    let coverage = compare_on(2000, tokenizer_json(generated_normalizers(), generated_pre_tokenizers()));
    assert!(coverage.direct.get() >= 600, "{coverage:?}");
    assert!(coverage.spaced.get() >= 1_000, "{coverage:?}");
}

fn engine_with(pre_tokenizers: Vec<Value>, model: Value) -> Engine {
    let file = json!({"pre_tokenizer": {"type": "Sequence", "pretokenizers": pre_tokenizers}, "model": model});
    Engine::new(Spec::from_json(&file.to_string()).unwrap()).unwrap()
}

#[test]
fn the_common_families_have_a_plan() {
    let gpt2 = engine_with(gpt2_pre_tokenizers(), bpe_without_one_byte());
    assert!(gpt2.plan.direct.is_some());

    let llama3 = engine_with(llama3_pre_tokenizers(), bpe_ignoring_merges());
    assert!(llama3.plan.direct.is_some());

    let smollm2 = vec![json!({"type": "Digits", "individual_digits": true}), byte_level(false, true)];
    for pre_tokenizers in [deepseek_v3_pre_tokenizers(), smollm2] {
        let Plan { direct, spaced, .. } = engine_with(pre_tokenizers, bpe_without_one_byte()).plan;
        assert!(direct.is_some_and(|plan| plan.plain_stages == 0 && plan.scanner.unwrap().uses_masks()));
        // The threads that share a long text need this one.
        assert!(spaced.is_some_and(|plan| plan.unsafe_ends.is_empty()));
    }

    let deepseek_coder = engine_with(deepseek_coder_pre_tokenizers(), bpe_without_one_byte());
    assert!(deepseek_coder.plan.spaced.is_some_and(|plan| plan.ends_safely("a.") && !plan.ends_safely("a=")));

    let bert = engine_with(vec![named("BertPreTokenizer")], wordpiece());
    assert!(bert.plan.spaced.is_some_and(|plan| plan.cuts.punctuation));

    let xlm_roberta = engine_with(vec![named("WhitespaceSplit"), metaspace("always", true)], unigram());
    assert!(xlm_roberta.plan.spaced.is_some_and(|plan| plan.cuts.newlines));

    let mistral = engine_with(vec![metaspace("first", false)], bpe_with_byte_fallback());
    assert!(mistral.plan.spaced.is_some_and(|plan| plan.continues_words));
}

#[test]
fn an_explanation_names_the_path_and_the_obstacle() {
    let explain = |pattern: &str, model| {
        engine_with(vec![split(json!({"Regex": pattern}), "Isolated"), byte_level(false, false)], model).explain()
    };
    for (pattern, model, path, reason) in [
        (LLAMA3_PATTERN, bpe_ignoring_merges(), "direct", "scanner: bit masks"),
        (r"[a-z ]+", bpe_ignoring_merges(), "direct", "scanner: an automaton"),
        (LLAMA3_PATTERN, unigram(), "spaced", "not direct: the model is not BPE"),
        (r"\d(?=\d\d)|\s+", bpe_ignoring_merges(), "spaced", r"`\d(?=\d\d)|\s+` has no automaton"),
        ("[a-z \n]+", unigram(), "plain", r"not spaced: the pattern `[a-z \n]+` may act across a space"),
        (r"(a)\1", unigram(), "plain", "is of a kind that is not analysed"),
    ] {
        let explanation = explain(pattern, model);
        assert!(explanation.starts_with(&format!("path: {path}.")) && explanation.contains(reason), "{explanation}");
    }
}

#[test]
fn a_unigram_model_that_gets_whole_segments_has_no_plan() {
    assert!(engine_with(vec![metaspace("first", false)], unigram()).plan.spaced.is_none());
}

#[test]
fn a_full_cache_starts_afresh() {
    // There are 9,000 different numbers, padded to three widths so that both short and long keys are used.
    let text: String = (0..30_000).map(|n| format!(" {:0width$}", n % 9000, width = n % 3 * 9)).collect();
    let request = Request { spans: Some(View::Source), words: true, ..Request::default() };
    let direct = engine_with(gpt2_pre_tokenizers(), bpe_without_one_byte());
    let spaced = engine_with(vec![metaspace("always", true)], unigram());
    for engine in [direct, spaced] {
        let mut scratch = Scratch::default();
        let want = by_plain_path(&engine, &text, request, &mut scratch).unwrap();
        let got = by_fast_paths(&engine, &text, Edges::WHOLE, request, &mut scratch).unwrap();
        // `assert_eq!` would print every token.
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

#[test]
fn a_byte_that_overtakes_an_unknown_token_shares_its_span_in_ascii_too() {
    let model = json!({
        "type": "BPE", "vocab": {"<unk>": 0, "<0x79>": 1}, "merges": [], "unk_token": "<unk>", "byte_fallback": true,
    });
    let engine = engine_with(vec![named("WhitespaceSplit")], model);
    let request = Request { spans: Some(View::Source), ..Request::default() };
    let got = by_fast_paths(&engine, "y xy", Edges::WHOLE, request, &mut Scratch::default()).unwrap();
    assert_eq!(got.tokens.ids, [1, 1, 0]);
    assert_eq!(got.tokens.spans, [Span::new(0, 1), Span::new(2, 4), Span::new(2, 4)]);
}
