//! The characters that can open a snippet on the spaced path.

pub(super) use crate::spec::SPACE_MARKER;

/// Whether `c` is a *separator*: a character that the scanner cuts before, or that a pipeline may turn one into.
pub(super) fn is_separator(c: char) -> bool {
    matches!(c, ' ' | '\n' | SPACE_MARKER)
}
