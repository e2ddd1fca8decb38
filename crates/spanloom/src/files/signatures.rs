//! Formats that are not text, by the bytes that they start with. Reading one as text would give nonsense in silence.

use crate::{Result, bad_input};

/// The mark of Parquet, and the first byte of the header that always follows it.
pub const PARQUET_START: &[u8] = b"PAR1\x15";

struct Signature {
    offset: usize,
    bytes: &'static [u8],
    what: &'static str,
    advice: &'static str,
}

const fn at_start(bytes: &'static [u8], what: &'static str, advice: &'static str) -> Signature {
    Signature { offset: 0, bytes, what, advice }
}

const UNPACK: &str = "unpack it, and pass the folder or its files";
const REPACK: &str = "unpack it, or use gzip or zstd";
const EXPORT: &str = "export it as Parquet, JSON Lines, CSV or text";

const SIGNATURES: &[Signature] = &[
    Signature { offset: 257, bytes: b"ustar\0", what: "a tar archive", advice: UNPACK },
    Signature { offset: 257, bytes: b"ustar  \0", what: "a tar archive", advice: UNPACK },
    at_start(b"PK\x03\x04", "a zip archive or an office file", "unpack it, or export it as CSV or text"),
    at_start(b"PK\x05\x06", "an empty zip archive", UNPACK),
    at_start(b"7z\xBC\xAF\x27\x1C", "a 7z archive", UNPACK),
    at_start(b"Rar!\x1A\x07", "a RAR archive", UNPACK),
    at_start(b"!<arch>\n", "an ar archive", UNPACK),
    // After "BZh" and a digit comes the mark of a first block, or of the end if the content is empty.
    Signature { offset: 4, bytes: b"1AY&SY", what: "compressed with bzip2", advice: REPACK },
    Signature { offset: 4, bytes: b"\x17rE8P\x90", what: "compressed with bzip2", advice: REPACK },
    at_start(b"\xFD7zX", "compressed with xz", REPACK),
    at_start(b"\x04\x22\x4D\x18", "compressed with lz4", REPACK),
    at_start(b"\xFF\x06\0\0sNaPpY", "compressed with Snappy", REPACK),
    at_start(b"\x1F\x9D", "compressed with Unix compress", REPACK),
    at_start(b"\x1F\x8B", "compressed twice", "unpack it once"),
    at_start(b"\x28\xB5\x2F\xFD", "compressed twice", "unpack it once"),
    at_start(b"%PDF-1.", "a PDF", "extract its text first"),
    at_start(b"%PDF-2.", "a PDF", "extract its text first"),
    at_start(b"\xD0\xCF\x11\xE0", "an old office file", EXPORT),
    at_start(b"ARROW1\0", "an Arrow or Feather file", EXPORT),
    at_start(b"\xFF\xFF\xFF\xFF", "an Arrow stream or other binary data", EXPORT),
    at_start(b"Obj\x01", "an Avro file", EXPORT),
    at_start(b"SQLite format 3\0", "an SQLite database", EXPORT),
    at_start(b"\x89HDF", "an HDF5 file", EXPORT),
    at_start(b"\x93NUMPY", "a NumPy array", EXPORT),
    at_start(b"\x89PNG", "an image", "leave it out"),
    at_start(b"\xFF\xD8\xFF", "an image", "leave it out"),
    at_start(b"BAM\x01", "a BAM file", "convert it with samtools fastq"),
    at_start(b"\xFF\xFE\0\0", "UTF-32", "save it as UTF-8"),
    at_start(b"\0\0\xFE\xFF", "UTF-32", "save it as UTF-8"),
    at_start(
        b"version https://git-lfs.github.com/spec/v1\noid ",
        "a Git LFS pointer and not the file itself",
        "fetch the file with git lfs pull",
    ),
];

/// Refuses a stream that starts as one of these formats does.
pub(super) fn refuse_foreign(start: &[u8]) -> Result<()> {
    let matches = |known: &&Signature| start.get(known.offset..).is_some_and(|rest| rest.starts_with(known.bytes));
    match SIGNATURES.iter().find(matches) {
        Some(Signature { what, advice, .. }) => Err(bad_input!("this is {what}; {advice}")),
        None => Ok(()),
    }
}
