//! Classes of characters that several toolkits share.

/// Python's idea of whitespace, which published ids depend on.
pub(crate) fn is_space(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{1C}'..='\u{1F}')
}
