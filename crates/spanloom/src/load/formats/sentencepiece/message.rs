//! The fields of SentencePiece's protobuf message that decide ids, by the numbers and defaults of its
//! `sentencepiece_model.proto`. All other fields are passed over.

use prost::Message;

#[derive(Message)]
pub(super) struct ModelFile {
    #[prost(message, repeated, tag = "1")]
    pub pieces: Vec<Piece>,
    #[prost(message, optional, tag = "2")]
    pub trainer: Option<Trainer>,
    #[prost(message, optional, tag = "3")]
    pub normalizer: Option<Normalizer>,
    /// It is applied to decoded text.
    #[prost(message, optional, tag = "5")]
    pub denormalizer: Option<Normalizer>,
}

#[derive(Message)]
pub(super) struct Piece {
    #[prost(string, tag = "1")]
    pub text: String,
    #[prost(float, tag = "2")]
    pub score: f32,
    #[prost(int32, optional, tag = "3", default = "1")]
    pub kind: Option<i32>,
}

#[derive(Message)]
pub(super) struct Trainer {
    #[prost(int32, optional, tag = "3", default = "1")]
    pub algorithm: Option<i32>,
    #[prost(bool, tag = "24")]
    pub space_is_suffix: bool,
    #[prost(bool, tag = "35")]
    pub byte_fallback: bool,
    #[prost(string, optional, tag = "46", default = "<s>")]
    pub bos: Option<String>,
    #[prost(string, optional, tag = "47", default = "</s>")]
    pub eos: Option<String>,
    #[prost(string, optional, tag = "48", default = "<pad>")]
    pub pad: Option<String>,
}

#[derive(Message)]
pub(super) struct Normalizer {
    #[prost(bytes = "vec", tag = "2")]
    pub charsmap: Vec<u8>,
    #[prost(bool, optional, tag = "3", default = "true")]
    pub adds_dummy_space: Option<bool>,
    #[prost(bool, optional, tag = "4", default = "true")]
    pub squeezes_spaces: Option<bool>,
    #[prost(bool, optional, tag = "5", default = "true")]
    pub marks_spaces: Option<bool>,
}
