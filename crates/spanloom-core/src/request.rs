//! What a call asks the engine for.

use crate::Unit;

/// Which place a token is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The span contract.
    Source,
    /// The conventions of `tokenizers`.
    Hf,
    /// The exact bytes behind a token, which may be part of a character. The unit must be bytes.
    Bytes,
}

/// Which added tokens are read as plain text where they are typed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AsText {
    /// None of them.
    #[default]
    Nothing,
    /// Those flagged special. As in `tokenizers`, the model may still find them in its own vocabulary.
    Special,
    /// Every control token, and the model does not produce them either.
    Control,
}

/// Whether some text reaches the start and the end of the whole that it is part of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edges {
    /// Nothing comes before it.
    pub start: bool,
    /// Nothing comes after it.
    pub end: bool,
}

impl Edges {
    /// A text that was not cut.
    pub const WHOLE: Self = Self { start: true, end: true };
}

/// What to compute besides ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Which spans, if any.
    pub spans: Option<View>,
    /// What they count.
    pub unit: Unit,
    /// Whether to give word ids.
    pub words: bool,
    /// Which added tokens typed in the text are read as plain text.
    pub special_as_text: AsText,
}

/// How far a text advanced its row. The next part's spans and word ids count on from here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Its length in the unit, if spans were wanted.
    pub position: u32,
    /// How many words it began, if word ids were wanted.
    pub words: i32,
}
