//! A tokenizer.json, or if it does not start like one, the character map inside one.
#![no_main]

use base64::{Engine as _, prelude::BASE64_STANDARD};
use spanloom::{Options, Tokenizer};
use spanloom_core::{Engine, spec::Spec};
use spanloom_fuzz::{TEXT, compare_paths};

const AROUND_MAP: &str = r#"{"normalizer": {"type": "Precompiled", "precompiled_charsmap": "MAP"},
    "pre_tokenizer": {"type": "WhitespaceSplit"},
    "model": {"type": "Unigram", "unk_id": 0, "vocab": [["?", 0], ["a", -1], ["b", -1], ["ab", -1]]}}"#;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let json = match data.first() {
        Some(b'{') => String::from_utf8_lossy(data).into_owned(),
        _ => AROUND_MAP.replace("MAP", &BASE64_STANDARD.encode(data)),
    };
    let Ok(tokenizer) = json.parse::<Tokenizer>() else { return };
    let engine = Engine::new(Spec::from_json(&tokenizer.to_json()).unwrap()).unwrap();
    compare_paths(&engine, TEXT, data.len() as u8, &mut Default::default());
    if let Ok(encoding) = tokenizer.encode_pair(TEXT, "a b", &Options::new()) {
        let _ = (encoding.extents(), encoding.dropped(None), encoding.tokens(), tokenizer.decode(encoding.ids(), true));
    }
});
