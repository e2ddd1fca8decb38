//! Any file for the command. Its first byte chooses the extension.
#![no_main]

use spanloom_io::{Ledger, ReadOptions, Records, Source};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let [choice, content @ ..] = data else { return };
    // The Parquet library panics on some damage. The reader catches that, but the fuzzer would see it first.
    if content.starts_with(b"PAR1") {
        return;
    }
    let suffix = ["", ".txt", ".csv", ".tsv", ".json", ".jsonl", ".fa", ".fastq"][usize::from(choice % 8)];
    let file = tempfile::NamedTempFile::with_suffix(suffix).unwrap();
    std::fs::write(&file, content).unwrap();
    let options = ReadOptions { field: "text".into(), ..ReadOptions::default() };
    let mut ledger = Ledger::new(choice & 8 != 0, false);
    let mut records = Records::new(vec![Source::Path(file.path().into())], options, 1 << 16);
    while let Ok(Some(_)) = records.block(&mut ledger) {}
});
