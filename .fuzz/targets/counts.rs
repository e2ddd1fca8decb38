//! Stored counts. The checksum is made right, so that what lies behind it is reached.
#![no_main]

use spanloom::corpus::{Cooccurrence, VectorOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = [data, &crc32fast::hash(data).to_le_bytes()].concat();
    let Ok(counts) = Cooccurrence::read_from(&file[..]) else { return };
    // Counts that could be read may still be refused, but must never cause a panic.
    counts.matrix();
    let _ = counts.vectors(&VectorOptions::new().dim(1));
    let _ = Cooccurrence::merge(&[&counts, &counts]);
});
