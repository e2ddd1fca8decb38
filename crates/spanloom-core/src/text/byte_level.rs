//! GPT-2's byte-level alphabet: one printable character for each of the 256 bytes.
//!
//! To *spell* bytes is to write them in this alphabet, as a byte-level vocabulary does: " é" is spelled "ĠÃ©". A byte
//! that is visible in Latin-1 is spelled as itself. The 68 others take U+0100 and onward, in order.

const FIRST_SUBSTITUTE: u32 = 0x100;
/// One more than the largest code point in the alphabet.
const ALPHABET_END: usize = FIRST_SUBSTITUTE as usize + 68;

static CHAR_OF_BYTE: [char; 256] = alphabet();
static BYTE_OF_CHAR: [Option<u8>; ALPHABET_END] = invert(alphabet());

const fn prints_as_itself(byte: u8) -> bool {
    matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF)
}

const fn alphabet() -> [char; 256] {
    let mut chars = ['\0'; 256];
    let mut substitute = FIRST_SUBSTITUTE;
    let mut byte = 0;
    while byte < 256 {
        if prints_as_itself(byte as u8) {
            chars[byte] = byte as u8 as char;
        } else {
            chars[byte] = char::from_u32(substitute).unwrap();
            substitute += 1;
        }
        byte += 1;
    }
    chars
}

const fn invert(chars: [char; 256]) -> [Option<u8>; ALPHABET_END] {
    let mut bytes = [None; ALPHABET_END];
    let mut byte = 0;
    while byte < 256 {
        bytes[chars[byte] as usize] = Some(byte as u8);
        byte += 1;
    }
    bytes
}

/// The character that spells `byte`.
pub fn char_of(byte: u8) -> char {
    CHAR_OF_BYTE[usize::from(byte)]
}

/// The byte that `c` spells.
pub(crate) fn byte_of(c: char) -> Option<u8> {
    *BYTE_OF_CHAR.get(c as usize)?
}

/// Appends the bytes that `token` spells. If it has a character outside the alphabet, appends nothing and returns `false`.
pub(crate) fn unspell(token: &str, bytes: &mut Vec<u8>) -> bool {
    let len_before = bytes.len();
    for c in token.chars() {
        let Some(byte) = byte_of(c) else {
            bytes.truncate(len_before);
            return false;
        };
        bytes.push(byte);
    }
    true
}
