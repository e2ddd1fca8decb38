//! A tekken.json, in which the word BYTES stands for the entries of the 256 bytes.
#![no_main]

use spanloom_fuzz::{exercise, single_bytes};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let entry = |(token, rank)| format!(r#"{{"rank": {rank}, "token_bytes": "{token}"}}"#);
    let entries: Vec<_> = single_bytes().zip(0..).map(entry).collect();
    let json = String::from_utf8_lossy(data).replacen("BYTES", &entries.join(","), 1);
    if let Ok(tokenizer) = spanloom::Tokenizer::from_bytes(json.as_bytes()) {
        exercise(&tokenizer, data.len() as u8);
    }
});
