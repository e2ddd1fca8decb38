//! Classes of characters that several toolkits share.

/// Python's idea of whitespace, which published ids depend on.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{1C}'..='\u{1F}')
}

/// Whether a character is of a script that has no spaces between words, or is such a script's punctuation.
pub(crate) fn is_unspaced(c: char) -> bool {
    is_han_or_kana(c)
        || matches!(
            c,
            '\u{E00}'..='\u{109F}' // Thai, Lao, Tibetan and Myanmar
                | '\u{1780}'..='\u{17FF}' // Khmer
                | '\u{1950}'..='\u{19DF}' // Tai Le and New Tai Lue
                | '\u{1A20}'..='\u{1AAF}' // Tai Tham
                | '\u{1B00}'..='\u{1B7F}' // Balinese
                | '\u{A000}'..='\u{A4CF}' // Yi
                | '\u{A980}'..='\u{A9DF}' // Javanese
        )
}

/// Whether a character is one that Chinese or Japanese is written with, full-width forms and punctuation included.
pub(crate) fn is_han_or_kana(c: char) -> bool {
    matches!(
        c as u32,
        0x2E80..=0x312F | 0x31F0..=0x9FFF | 0xF900..=0xFAFF | 0xFE30..=0xFE6F | 0xFF00..=0xFF9F | 0x20000..=0x3FFFF
    )
}
