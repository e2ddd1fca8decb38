//! Classes of characters that several toolkits share.

/// Whether a character is whitespace to Python's `str.isspace`, which adds four ASCII separators to Unicode's list.
/// The ids of published models depend on this.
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
        c,
        '\u{2E80}'..='\u{312F}' // Radicals, punctuation, kana and Bopomofo
            | '\u{31F0}'..='\u{9FFF}' // More katakana, enclosed signs and the unified ideographs
            | '\u{F900}'..='\u{FAFF}' // Compatibility ideographs
            | '\u{FE30}'..='\u{FE6F}' // Vertical and small forms of punctuation
            | '\u{FF00}'..='\u{FF9F}' // Full-width forms and half-width katakana
            | '\u{20000}'..='\u{3FFFF}' // The two planes of rare ideographs
    )
}
