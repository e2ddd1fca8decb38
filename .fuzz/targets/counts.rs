//! Stored counts. The checksum is made right, so that what lies behind it is reached.
#![no_main]

use spanloom::corpus::{Cooccurrence, VectorOptions};

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let file = [data, &crc32fast::hash(data).to_le_bytes()].concat();
    if let Ok(counts) = Cooccurrence::read_from(&file[..]) {
        let _ =
            (counts.matrix(), counts.vectors(&VectorOptions::new().dim(1)), Cooccurrence::merge(&[&counts, &counts]));
    }
});
