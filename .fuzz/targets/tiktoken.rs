//! A pattern on the first line, and then lines of ranks, which follow those of the 256 bytes.
#![no_main]

use std::io::Write;

use spanloom::Tokenizer;
use spanloom_fuzz::{exercise, single_bytes};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let text = String::from_utf8_lossy(data);
    let (pattern, lines) = text.split_once('\n').unwrap_or((&text, ""));
    let mut file = tempfile::NamedTempFile::new().unwrap();
    let opening: String = single_bytes().zip(0..).map(|(token, rank)| format!("{token} {rank}\n")).collect();
    file.write_all([&opening, lines].concat().as_bytes()).unwrap();
    if let Ok(tokenizer) = Tokenizer::from_tiktoken(file.path(), Some(pattern), Some(&[("<s>", 300)])) {
        exercise(&tokenizer, data.len() as u8);
    }
});
