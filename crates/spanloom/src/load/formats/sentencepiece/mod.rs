//! SentencePiece's `.model` files, of the algorithms Unigram and BPE.
//!
//! The file gives that library's ids. A model may shift those, add tokens and frame its rows: see [`classes`].

mod classes;
mod message;

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use prost::Message;
use spanloom_core::spec::{self, AddedToken, Decoder, DummySpace, Normalizer, SPACE_MARKER, Spec};

use self::message::ModelFile;
use super::pieces::{self, Kind, Piece, Pieces, damaged};
use super::{Context, added};
use crate::{Result, Role, bad_tokenizer};

/// The most bytes in a file. A vocabulary of 256,000 pieces has about 5 MB.
const MAX_BYTES: usize = 32 << 20;

/// Whether a file starts with a piece. The format has no mark, so this looks at how the first fields are nested.
pub(super) fn recognises(start: &[u8]) -> bool {
    const FIRST_FIELD: u8 = 0x0A;
    const SCORE_FIELD: u8 = 0x15;
    const KIND_FIELD: u8 = 0x18;
    let [FIRST_FIELD, piece_len @ 0..0x80, FIRST_FIELD, text_len, rest @ ..] = start else { return false };
    match usize::from(*piece_len).checked_sub(usize::from(*text_len) + 2) {
        Some(0) => true,
        Some(_) => matches!(rest.get(usize::from(*text_len)), Some(&(SCORE_FIELD | KIND_FIELD))),
        None => false,
    }
}

pub(super) fn read(input: &mut dyn Read, context: &mut Context) -> Result<Spec> {
    let mut bytes = Vec::new();
    input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(bad_tokenizer!("a SentencePiece file may have at most {MAX_BYTES} bytes"));
    }
    classes::build(Model::parse(&bytes)?, context)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Algorithm {
    Unigram,
    Bpe,
}

/// What a file says.
struct Model {
    pieces: Pieces,
    algorithm: Algorithm,
    byte_fallback: bool,
    normalizer: spec::SentencePiece,
    denormalizer: Option<spec::SentencePiece>,
    /// The pieces that the file gives a role.
    roles: Vec<(Role, String)>,
}

impl Model {
    fn parse(bytes: &[u8]) -> Result<Self> {
        let file = ModelFile::decode(bytes).map_err(|error| {
            bad_tokenizer!("the SentencePiece file is cut short or damaged ({error}); download it again")
        })?;
        // The settings follow the pieces, so a file that was cut between two pieces lacks them.
        let (Some(trainer), Some(normalizer)) = (file.trainer, file.normalizer) else {
            return Err(bad_tokenizer!("the SentencePiece file is cut short before its settings; download it again"));
        };
        let algorithm = match trainer.algorithm() {
            1 => Algorithm::Unigram,
            2 => Algorithm::Bpe,
            3 | 4 => {
                return Err(bad_tokenizer!(
                    "SentencePiece's word and char models are not supported, only Unigram and BPE"
                ));
            }
            other => return Err(damaged(&format!("its algorithm has the unknown number {other}"))),
        };

        let pieces = Pieces(file.pieces.into_iter().zip(0..).map(read_piece).collect::<Result<_>>()?);
        check_kinds(&pieces, trainer.byte_fallback)?;
        let mut roles: Vec<_> = pieces.of_kind(Kind::Unknown).map(|(text, _)| (Role::Unk, text.to_owned())).collect();
        for (role, text) in [(Role::Bos, trainer.bos()), (Role::Eos, trainer.eos()), (Role::Pad, trainer.pad())] {
            if pieces.of_kind(Kind::Control).any(|(control, _)| control == text) {
                roles.push((role, text.to_owned()));
            }
        }

        let dummy_side = if trainer.space_is_suffix { DummySpace::After } else { DummySpace::Before };
        let denormalizer = file.denormalizer.filter(|denormalizer| !denormalizer.charsmap.is_empty());
        Ok(Self {
            pieces,
            algorithm,
            byte_fallback: trainer.byte_fallback,
            normalizer: read_normalizer(&normalizer, dummy_side),
            denormalizer: denormalizer.map(|denormalizer| read_normalizer(&denormalizer, DummySpace::Before)),
            roles,
        })
    }

    /// The tokenizer that gives SentencePiece's ids for these pieces.
    fn into_spec(self) -> Result<Spec> {
        let Self { pieces, algorithm, byte_fallback, mut normalizer, denormalizer, roles } = self;
        let unknown = pieces.of_kind(Kind::Unknown).next();
        let mut spec = Spec::new(match algorithm {
            Algorithm::Unigram => pieces.unigram(unknown.map(|(_, id)| id), byte_fallback)?,
            Algorithm::Bpe => {
                let unused = pieces.of_kind(Kind::Unused).map(|(_, id)| id).collect();
                pieces.bpe(unused, unknown.map(|(text, _)| text.to_owned()), byte_fallback)?
            }
        });

        let user_defined: Vec<_> = pieces.of_kind(Kind::UserDefined).map(|(text, _)| text).collect();
        if normalizer.precompiled_charsmap.is_some() || normalizer.acts_at_edges() {
            normalizer.protected = user_defined.iter().map(|&text| text.to_owned()).collect();
        }
        spec.added_tokens = pieces.special_tokens();
        match algorithm {
            Algorithm::Bpe => spec.added_tokens.extend(user_defined_tokens(&user_defined, &normalizer)),
            Algorithm::Unigram => {
                spec.pre_tokenizer = pieces.unigram_split(if normalizer.marks_spaces { SPACE_MARKER } else { ' ' });
            }
        }

        let has_dummy = normalizer.dummy_space != DummySpace::None;
        let mut decoders = pieces::decoder(has_dummy, normalizer.squeezes_spaces, byte_fallback);
        decoders.extend(denormalizer.map(Decoder::Denormalize));
        spec.decoder = Some(Decoder::Sequence { decoders });
        spec.normalizer = Some(Normalizer::SentencePiece(normalizer));
        spec.roles = roles.into_iter().map(|(role, text)| (role.setting_name(), text)).collect();
        Ok(spec)
    }
}

fn read_piece((piece, id): (message::Piece, u32)) -> Result<Piece> {
    let Some(kind) = Kind::from_number(piece.kind().into()) else {
        return Err(damaged(&format!("the piece with the id {id} has the unknown type {}", piece.kind())));
    };
    if piece.text.is_empty() {
        return Err(damaged(&format!("the piece with the id {id} is empty")));
    }
    Ok(Piece { text: piece.text, score: piece.score, kind })
}

/// Refuses what SentencePiece refuses: other than one unknown piece, and byte pieces that do not match the settings.
fn check_kinds(pieces: &Pieces, byte_fallback: bool) -> Result<()> {
    let unknown = pieces.of_kind(Kind::Unknown).count();
    if unknown != 1 {
        return Err(damaged(&format!("it has {unknown} unknown pieces, and must have one")));
    }
    let mut spellings: Vec<_> = pieces.of_kind(Kind::Byte).map(|(text, _)| text).collect();
    spellings.sort_unstable();
    if byte_fallback && !(0..=u8::MAX).map(|byte| format!("<0x{byte:02X}>")).eq(spellings.iter().copied()) {
        return Err(damaged("it has byte fallback, but not exactly one piece for each of the 256 bytes"));
    }
    if !byte_fallback && !spellings.is_empty() {
        return Err(damaged("it has byte pieces, but no byte fallback"));
    }
    Ok(())
}

fn read_normalizer(settings: &message::Normalizer, dummy_side: DummySpace) -> spec::SentencePiece {
    spec::SentencePiece {
        precompiled_charsmap: (!settings.charsmap.is_empty()).then(|| STANDARD.encode(&settings.charsmap)),
        protected: Vec::new(),
        dummy_space: if settings.adds_dummy_space() { dummy_side } else { DummySpace::None },
        squeezes_spaces: settings.squeezes_spaces(),
        marks_spaces: settings.marks_spaces(),
    }
}

/// BPE never merges a user-defined piece with its neighbours, which makes it an added token of the normalized text.
fn user_defined_tokens(pieces: &[&str], normalizer: &spec::SentencePiece) -> Vec<AddedToken> {
    // Finding a token in the source is faster. That gives the same if only spaces change, and no piece joins one to text.
    let only_marks_spaces = normalizer.precompiled_charsmap.is_none() && !normalizer.acts_at_edges();
    let has_space = |piece: &str| piece.contains([' ', SPACE_MARKER]);
    let keeps_spaces_apart = pieces.iter().all(|piece| !has_space(piece) || piece.chars().all(|c| c == SPACE_MARKER));
    let is_found_in_source = |piece: &str| only_marks_spaces && keeps_spaces_apart && !has_space(piece);

    // Once spaces are markers, a piece with a true space in it can never match.
    let matchable = pieces.iter().filter(|piece| !(normalizer.marks_spaces && piece.contains(' ')));
    matchable.map(|piece| AddedToken { normalized: !is_found_in_source(piece), ..added::raw(piece, false) }).collect()
}
