//! What a call asks the engine for, and how its text stands in its row.
//!
//! A *row* is the tokens of one whole text. A long text may be encoded in parts, each with its own [`Edges`]. The
//! caller joins them by adding each part's [`Progress`] to the spans and word ids of the parts after it.

use crate::Unit;

/// Which rules give a token its span.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    /// The rules of `docs/spans.md`: whole characters of the source, in order, without the whitespace around them.
    Source,
    /// The offsets that Hugging Face's `tokenizers` gives, with all their quirks.
    Hf,
    /// The exact bytes behind a token, which may be part of a character. The unit must be bytes.
    Bytes,
}

/// Which added tokens are read as plain text where they are typed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AsText {
    /// Every added token that is typed in the text is read as that token.
    #[default]
    Nothing,
    /// Special tokens are read as text. As in `tokenizers`, the model may still find them in its own vocabulary.
    Special,
    /// Every control token is read as text, and the model does not produce one either. Control tokens are the special
    /// tokens and those given to [`Engine::set_controls`](crate::Engine::set_controls).
    Control,
    /// A control token that is typed in the text is an error. The model does not produce one either.
    Refused,
}

impl AsText {
    /// Whether the model must do without the control tokens in its own vocabulary.
    pub(crate) fn bars_controls(self) -> bool {
        matches!(self, Self::Control | Self::Refused)
    }
}

/// Whether some text reaches the start and the end of the whole that it is part of.
///
/// Steps such as stripping whitespace act only at those ends, and must not act at a cut. The default reaches neither.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edges {
    /// Nothing comes before it.
    pub start: bool,
    /// Nothing comes after it.
    pub end: bool,
}

impl Edges {
    /// The edges of a text that was not cut.
    pub const WHOLE: Self = Self { start: true, end: true };
}

/// What to compute besides ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct Request {
    /// Which kind of spans to give, if any.
    pub spans: Option<View>,
    /// What the spans count.
    pub unit: Unit,
    /// Whether to give word ids.
    pub words: bool,
    /// Which added tokens typed in the text are read as plain text.
    pub special_as_text: AsText,
}

/// How far a text advanced its row. The next part's spans and word ids count on from here.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The text's length in the request's unit, or 0 if no spans were wanted.
    pub position: u32,
    /// How many words the text began, or 0 if no word ids were wanted.
    pub words: i32,
}
