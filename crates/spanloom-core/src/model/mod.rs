//! Models: each cuts one word into tokens.

mod bpe;
pub(crate) mod trie;
mod unigram;
mod wordpiece;
mod words;

use std::sync::Arc;

pub(crate) use bpe::Bpe;
pub(crate) use words::Words;

use crate::{Error, Result, Vocab, bad_input, spec};

/// A token and the bytes of the word that it stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub id: u32,
    pub start: u32,
    pub end: u32,
}

impl Piece {
    #[inline]
    fn new(id: u32, start: usize, end: usize) -> Self {
        Self { id, start: start as u32, end: end as u32 }
    }

    #[inline]
    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Memory that is reused from word to word.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The tokens of the latest word.
    pub pieces: Vec<Piece>,
    lattice: Vec<unigram::Best>,
    bytes: Vec<u8>,
    lockstep: bpe::Lockstep,
    matches: unigram::Matches,
}

impl Scratch {
    pub fn capacity(&self) -> usize {
        self.pieces.capacity().max(self.lattice.capacity())
    }
}

pub(crate) struct Model {
    pub spec: Arc<spec::Model>,
    kind: Kind,
}

enum Kind {
    Bpe(Box<Bpe>),
    WordPiece(wordpiece::WordPiece),
    WordLevel,
    Unigram(unigram::Unigram),
}

impl Model {
    /// With `spelled`, words would come in the byte-level alphabet. A model that can do without says so in
    /// [`Model::reads_bytes`].
    pub fn new(spec: Arc<spec::Model>, spelled: bool) -> Result<Self> {
        let kind = match &*spec {
            spec::Model::Bpe(model) => Kind::Bpe(Box::new(Bpe::new(model, spelled)?)),
            spec::Model::WordPiece(model) => Kind::WordPiece(wordpiece::WordPiece::new(model)),
            spec::Model::WordLevel(_) => Kind::WordLevel,
            spec::Model::Unigram(model) => Kind::Unigram(unigram::Unigram::new(model)),
        };
        Ok(Self { spec, kind })
    }

    pub fn bpe(&self) -> Option<&Bpe> {
        if let Kind::Bpe(model) = &self.kind { Some(model) } else { None }
    }

    pub fn reads_bytes(&self) -> bool {
        self.bpe().is_some_and(Bpe::reads_bytes)
    }

    /// Whether `tokenizers` spells this token with the text that it stands for.
    pub fn is_spelled_as_text(&self, id: u32) -> bool {
        matches!(&*self.spec, spec::Model::Unigram(model) if model.unk_id == Some(id))
    }

    /// Leaves the tokens of a word that is not empty in `scratch.pieces`. With `hf`, they are placed as `tokenizers` would.
    #[inline]
    pub fn encode(&self, word: &str, hf: bool, scratch: &mut Scratch) -> Result<()> {
        scratch.pieces.clear();
        match (&self.kind, &*self.spec) {
            (Kind::Bpe(model), spec::Model::Bpe(spec)) => model.encode(spec, word, hf, scratch),
            (Kind::WordPiece(model), spec::Model::WordPiece(spec)) => model.encode(spec, word, &mut scratch.pieces),
            (Kind::Unigram(model), spec::Model::Unigram(spec)) => model.encode(spec, word, hf, scratch),
            (_, spec) => {
                let unknown = || unknown_id(spec.vocab(), spec.unk_token().unwrap_or_default(), word);
                scratch.pieces.push(Piece::new(spec.vocab().id(word).map_or_else(unknown, Ok)?, 0, word.len()));
                Ok(())
            }
        }
    }

    /// Gives each word its tokens, placed by the span contract. A word that is an error gets none.
    ///
    /// The models' tables are larger than the processor's cache. Working on many words at once overlaps the waits.
    pub fn encode_all(&self, words: &mut Words, scratch: &mut Scratch) {
        match (&self.kind, &*self.spec) {
            (Kind::Bpe(model), spec::Model::Bpe(spec)) => model.encode_all(spec, words, scratch),
            (Kind::Unigram(model), spec::Model::Unigram(spec)) => model.encode_all(spec, words, &mut scratch.matches),
            _ => {}
        }
        for index in 0..words.len() {
            if words.pieces(index).is_none() && self.encode(words.text(index), false, scratch).is_ok() {
                words.set(index, scratch.pieces.iter().copied());
            }
        }
    }
}

/// The id of the unknown token, which may be missing for as long as no text needs it.
fn unknown_id(vocab: &Vocab, token: &str, text: &str) -> Result<u32> {
    vocab.id(token).ok_or_else(|| no_unknown(text, &format!("its unknown token {token:?} is not in the vocabulary")))
}

fn no_unknown(text: &str, why: &str) -> Error {
    let shown = &text[..text.floor_char_boundary(40)];
    bad_input!("the model has no token for {shown:?}, and {why}; add one to the model, or clean the text")
}

/// The ids of `<0x00>` to `<0xFF>`.
fn fallback_ids(vocab: &Vocab, wanted: bool) -> Vec<Option<u32>> {
    (0..=255u8).map(|byte| wanted.then(|| vocab.id(&format!("<0x{byte:02X}>"))).flatten()).collect()
}
