//! A SentencePiece file: some pieces and empty settings, to which the input adds fields or overrules them.
#![no_main]

use spanloom::Tokenizer;

/// The pieces `<unk>`, "▁", "a" and "b", and then a trainer and a normalizer with their defaults.
const START: &[u8] =
    b"\x0A\x09\x0A\x05<unk>\x18\x02\x0A\x05\x0A\x03\xE2\x96\x81\x0A\x03\x0A\x01a\x0A\x03\x0A\x01b\x12\0\x1A\0";

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for content in [data, &[START, data].concat()] {
        if let Ok(tokenizer) = Tokenizer::from_bytes(content) {
            spanloom_fuzz::exercise(&tokenizer, data.len() as u8);
        }
    }
});
