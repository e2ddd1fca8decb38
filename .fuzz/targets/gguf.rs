//! A GGUF file. Start it from a few small real ones, since the names of keys are hard to come upon.
#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    if let Ok(tokenizer) = spanloom::Tokenizer::from_bytes(&[b"GGUF", data.get(4..).unwrap_or_default()].concat()) {
        spanloom_fuzz::exercise(&tokenizer, data.len() as u8);
    }
});
