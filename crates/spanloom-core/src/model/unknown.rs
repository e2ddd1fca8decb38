//! What the models do with text that has no token: they fall back to its bytes, give the unknown token, or fail.

use crate::{Error, Result, Vocab, bad_input};

/// An error shows at most this many bytes of the text.
const SHOWN_BYTES: usize = 40;

/// The id of the unknown token, which may be missing for as long as no text needs it. `text` is for the error.
pub(super) fn unknown_id(vocab: &Vocab, token: &str, text: &str) -> Result<u32> {
    vocab.id(token).ok_or_else(|| no_token_for(text, &format!("its unknown token {token:?} is not in the vocabulary")))
}

/// The error for a text that needs the unknown token, with the reason `why` there is none.
pub(super) fn no_token_for(text: &str, why: &str) -> Error {
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    bad_input!("the model has no token for {shown:?}, and {why}; add one to the model, or clean the text")
}

/// The ids of the tokens `<0x00>` to `<0xFF>`, which spell unknown text byte by byte.
pub(super) struct ByteFallback {
    ids: Box<[Option<u32>; 256]>,
}

impl ByteFallback {
    /// Unless it `is_enabled`, no byte has a token.
    pub fn new(vocab: &Vocab, is_enabled: bool) -> Self {
        let id_of = |byte: usize| if is_enabled { vocab.id(&format!("<0x{byte:02X}>")) } else { None };
        Self { ids: Box::new(std::array::from_fn(id_of)) }
    }

    /// The id of each of the bytes, or `None` unless all of them have one.
    #[inline]
    pub fn ids(&self, bytes: &[u8]) -> Option<impl DoubleEndedIterator<Item = u32>> {
        let ids = bytes.iter().map(|&byte| self.ids[usize::from(byte)]);
        let is_complete = ids.clone().all(|id| id.is_some());
        is_complete.then(|| ids.flatten())
    }
}
