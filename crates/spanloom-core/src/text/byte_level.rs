//! GPT-2's byte-level alphabet: one printable character for each of the 256 bytes.

const fn prints_as_itself(byte: u8) -> bool {
    matches!(byte, b'!'..=b'~' | 0xA1..=0xAC | 0xAE..=0xFF)
}

/// The bytes that do not print take U+0100 and onward, in order.
const TABLES: ([char; 256], [Option<u8>; 0x144]) = {
    let (mut chars, mut bytes) = (['\0'; 256], [None; 0x144]);
    let (mut byte, mut spare) = (0, 0x100);
    while byte < 256 {
        let code = if prints_as_itself(byte as u8) {
            byte
        } else {
            spare += 1;
            spare - 1
        };
        chars[byte] = char::from_u32(code as u32).unwrap();
        bytes[code] = Some(byte as u8);
        byte += 1;
    }
    (chars, bytes)
};
static CHARS: [char; 256] = TABLES.0;
static BYTES: [Option<u8>; 0x144] = TABLES.1;

/// The character that spells `byte`.
pub fn char_of(byte: u8) -> char {
    CHARS[usize::from(byte)]
}

/// The byte that `c` spells.
pub(crate) fn byte_of(c: char) -> Option<u8> {
    *BYTES.get(c as usize)?
}

/// Appends the bytes that `token` spells. A token with a character outside the alphabet appends nothing.
pub(crate) fn unspell(token: &str, bytes: &mut Vec<u8>) -> bool {
    let before = bytes.len();
    let whole = token.chars().all(|c| byte_of(c).map(|byte| bytes.push(byte)).is_some());
    if !whole {
        bytes.truncate(before);
    }
    whole
}
