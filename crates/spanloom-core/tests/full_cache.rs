//! Overfills the cache at its real size, and compares the result with the plain path.
//!
//! The unit tests shrink the cache, so only a test from outside the crate reaches its real limits: 2^19 entries, and
//! 12 MiB of results that do not fit in an entry.

use serde_json::{Map, Value, json};
use spanloom_core::spec::Spec;
use spanloom_core::{Columns, Edges, Engine, Request, Scratch, View, spell_byte};

const LETTERS: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
/// A text has this many different words, which is enough for several blocks of the cache.
const WORDS_PER_TEXT: usize = 5000;

fn letters() -> impl Iterator<Item = char> {
    LETTERS.iter().copied().map(char::from)
}

fn vocab(tokens: impl Iterator<Item = String>) -> Map<String, Value> {
    tokens.zip(0..).map(|(token, id)| (token, json!(id))).collect()
}

fn engine(pre_tokenizer: Value, model: Value) -> Engine {
    let file = json!({"pre_tokenizer": pre_tokenizer, "model": model});
    Engine::new(Spec::from_json(&file.to_string()).unwrap()).unwrap()
}

/// An engine that takes the direct path, and gives one token for each letter of a word.
fn byte_level_bpe() -> Engine {
    let merges: Vec<_> = letters().map(|letter| [spell_byte(b' ').to_string(), letter.to_string()]).collect();
    let bytes = (0..=255).map(|byte| spell_byte(byte).to_string());
    let vocab = vocab(bytes.chain(merges.iter().map(|merge| merge.concat())));
    engine(
        json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true}),
        json!({"type": "BPE", "vocab": vocab, "merges": merges}),
    )
}

/// An engine that takes the spaced path, and gives one token for each letter of a word.
fn wordpiece() -> Engine {
    let tokens = letters().flat_map(|letter| [letter.to_string(), format!("##{letter}")]);
    let model = json!({
        "type": "WordPiece", "vocab": vocab(tokens.chain(["[UNK]".to_owned()])), "unk_token": "[UNK]",
        "continuing_subword_prefix": "##", "max_input_chars_per_word": 200,
    });
    engine(json!({"type": "BertPreTokenizer"}), model)
}

/// Appends a space and a word of `len` letters, which are the digits of `number` in base 52.
fn push_word(text: &mut String, mut number: usize, len: usize) {
    text.push(' ');
    for _ in 0..len {
        text.push(char::from(LETTERS[number % LETTERS.len()]));
        number /= LETTERS.len();
    }
}

/// Encodes `word_count` different words of `word_len` letters with one cache, and then the first of them again.
fn compare_paths(engine: &Engine, word_count: usize, word_len: usize) {
    let request = Request { spans: Some(View::Source), words: true, ..Request::default() };
    let mut scratch = Scratch::default();
    for first in (0..word_count).step_by(WORDS_PER_TEXT).chain([0]) {
        let mut text = String::new();
        for number in first..first + WORDS_PER_TEXT {
            push_word(&mut text, number, word_len);
            // These are in use when the cache starts afresh. The first fits in an entry, the second has too many tokens
            // for one, and the third has too long a text as well.
            if number % 100 == 0 {
                text.push_str(" the zebras antidisestablishmentarianism");
            }
        }
        let mut want = Columns::default();
        engine.run(&text, Edges::WHOLE, request, &mut scratch, &mut want, false).unwrap();
        let mut got = Columns::default();
        engine.encode(&text, Edges::WHOLE, request, &mut scratch, &mut got).unwrap();
        assert!(want.ids.len() >= WORDS_PER_TEXT * word_len);
        assert!(got == want, "the paths differ in the text that starts with word {first}");
    }
}

#[test]
fn more_words_than_the_cache_has_entries() {
    // Four tokens fit in an entry, so the entries run out first.
    for engine in [byte_level_bpe(), wordpiece()] {
        compare_paths(&engine, 600_000, 4);
    }
}

#[test]
fn more_long_words_than_the_cache_has_bytes() {
    // Each word takes about 500 bytes, for its text and its hundred tokens.
    for engine in [byte_level_bpe(), wordpiece()] {
        compare_paths(&engine, 30_000, 100);
    }
}
