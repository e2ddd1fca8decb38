//! The pipeline of each kind of tokenizer that a GGUF file can name, with llama.cpp's defaults for what it leaves out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use spanloom_core::spec::{self, Decoder, DummySpace, Model, Normalizer, Pattern, PostProcessor, PreTokenizer};
use spanloom_core::spec::{Metaspace, PrependScheme, Ranking, SPACE_MARKER, Spec};

use super::File;
use super::splits::{Alphabet, Splits};
use crate::load::formats::pieces::{self, Kind, damaged};
use crate::{Result, Role, bad_tokenizer};

/// Which ends of a text get a framing token if the file does not say.
#[derive(Clone, Copy)]
struct Framing {
    bos: bool,
    eos: bool,
}

impl File {
    /// The tokenizer of this kind, without its added tokens and roles.
    pub(super) fn build(&mut self, model: &str) -> Result<Spec> {
        match model {
            "gpt2" => self.by_merges(Splits::named(self.pre.as_deref())?),
            "gemma4" => {
                // llama.cpp starts this model's rows with `<bos>` whatever the file says.
                self.head.forget("tokenizer.ggml.add_bos_token");
                self.by_merges(Splits::named(Some("gemma4"))?)
            }
            "llama" => self.by_scores(),
            "t5" => self.unigram(),
            "bert" => self.word_piece(),
            other => Err(bad_tokenizer!(
                "GGUF's tokenizer {other:.40?} is not supported, only gpt2, llama, gemma4, bert and t5; use the model's tokenizer.json"
            )),
        }
    }

    fn flag(&mut self, name: &str, default: bool) -> Result<bool> {
        Ok(self.head.flag(&format!("tokenizer.ggml.{name}"))?.unwrap_or(default))
    }

    fn required(&self, role: Role) -> Result<(String, u32)> {
        self.token(role).ok_or_else(|| damaged(&format!("it needs a token for the role {role}, and names none")))
    }

    fn frame(&mut self, default: Framing) -> Result<Option<PostProcessor>> {
        let before = self.flag("add_bos_token", default.bos)?.then(|| self.required(Role::Bos)).transpose()?;
        let after = self.flag("add_eos_token", default.eos)?.then(|| self.required(Role::Eos)).transpose()?;
        Ok(match (before, after) {
            (None, None) => None,
            // An encoder whose end token is its separator frames a pair as RoBERTa does.
            (Some(cls), Some(sep)) if self.token(Role::Sep).as_ref() == Some(&sep) => {
                Some(PostProcessor::RobertaProcessing { sep, cls, trim_offsets: false, add_prefix_space: false })
            }
            (before, after) => Some(PostProcessor::around_each(before, after, 0)),
        })
    }

    fn by_merges(&mut self, splits: &Splits) -> Result<Spec> {
        let mut model = self.read_merges()?;
        model.ignore_merges = splits.ignores_merges;
        let mut normalizers = Vec::from_iter(self.flag("normalizer.nfc", false)?.then_some(Normalizer::Nfc));
        let mut pretokenizers = splits.steps();
        let marks_first = match self.head.text("tokenizer.ggml.metaspace.prepend_scheme")?.as_deref() {
            None | Some("never") => false,
            Some("first") if splits.alphabet == Alphabet::Marked => true,
            Some(other) => {
                return Err(bad_tokenizer!(
                    "the prepend scheme {other:.40?} is not supported for this model; use its tokenizer.json"
                ));
            }
        };

        let decoder = if splits.alphabet == Alphabet::ByteLevel {
            let byte_level = spec::ByteLevel { add_prefix_space: false, trim_offsets: false, use_regex: false };
            pretokenizers.push(PreTokenizer::ByteLevel(byte_level));
            Decoder::ByteLevel(byte_level)
        } else {
            normalizers
                .push(Normalizer::Replace { pattern: Pattern::String(" ".into()), content: SPACE_MARKER.into() });
            if marks_first {
                let first = Metaspace { replacement: SPACE_MARKER, prepend_scheme: PrependScheme::First, split: false };
                pretokenizers.insert(0, PreTokenizer::Metaspace(first));
            }
            model.byte_fallback = true;
            model.fuse_unk = true;
            model.unk_token = self.token(Role::Unk).map(|(text, _)| text);
            Decoder::Sequence { decoders: pieces::decoder(marks_first, false, true) }
        };
        Ok(Spec {
            normalizer: (!normalizers.is_empty()).then_some(Normalizer::Sequence { normalizers }),
            pre_tokenizer: (!pretokenizers.is_empty()).then_some(PreTokenizer::Sequence { pretokenizers }),
            post_processor: self.frame(Framing { bos: splits.starts_with_bos, eos: false })?,
            decoder: Some(decoder),
            ..Spec::new(Model::Bpe(model))
        })
    }

    fn read_merges(&mut self) -> Result<spec::Bpe> {
        let vocab = self.pieces.vocab()?;
        let Some(merges) = self.head.texts("tokenizer.ggml.merges")? else {
            if self.pre.as_deref() != Some("kimi-k2") {
                return Err(damaged("it has no list of merges"));
            }
            // Kimi's vocabulary is tiktoken's kind, in which each id is a rank.
            let ranks = self.pieces.0.iter().zip(0..).map(|(piece, id)| (piece.kind == Kind::Normal).then_some(id));
            return spec::Bpe::from_ranking(vocab, Ranking { ranks: ranks.collect(), unused: Vec::new() });
        };
        let mut model = spec::Bpe { vocab, ..spec::Bpe::default() };
        for merge in &merges {
            // The left token may itself start with a space.
            let Some((at, _)) = merge.match_indices(' ').find(|&(at, _)| at > 0) else {
                return Err(damaged(&format!("the merge {merge:.40?} is not two tokens with a space between")));
            };
            model.push_merge(&merge[..at], &merge[at + 1..])?;
        }
        Ok(model)
    }

    fn by_scores(&mut self) -> Result<Spec> {
        for (role, id) in [(Role::Unk, 0), (Role::Bos, 1), (Role::Eos, 2)] {
            self.default_role(role, id);
        }
        let has_dummy = self.flag("add_space_prefix", true)?;
        let normalizer = spec::SentencePiece {
            dummy_space: if has_dummy { DummySpace::Before } else { DummySpace::None },
            marks_spaces: true,
            ..spec::SentencePiece::default()
        };
        let unk_token = self.token(Role::Unk).map(|(text, _)| text);
        Ok(Spec {
            normalizer: Some(Normalizer::SentencePiece(normalizer)),
            post_processor: self.frame(Framing { bos: true, eos: false })?,
            decoder: Some(Decoder::Sequence { decoders: pieces::decoder(has_dummy, false, true) }),
            // Unlike SentencePiece, llama.cpp leaves an unused token whole.
            ..Spec::new(self.pieces.bpe(Vec::new(), unk_token, true)?)
        })
    }

    fn unigram(&mut self) -> Result<Spec> {
        for (role, id) in [(Role::Pad, 0), (Role::Eos, 1), (Role::Unk, 2)] {
            self.default_role(role, id);
        }
        let has_dummy = self.flag("add_space_prefix", false)?;
        let squeezes_spaces = self.flag("remove_extra_whitespaces", false)?;
        let map = self.head.bytes("tokenizer.ggml.precompiled_charsmap")?.filter(|map| !map.is_empty());
        let normalizer = spec::SentencePiece {
            precompiled_charsmap: map.map(|map| STANDARD.encode(map)),
            protected: Vec::new(),
            dummy_space: if has_dummy { DummySpace::Before } else { DummySpace::None },
            squeezes_spaces,
            marks_spaces: true,
        };
        let (_, unk_id) = self.required(Role::Unk)?;
        let has_bytes = self.pieces.of_kind(Kind::Byte).next().is_some();
        Ok(Spec {
            normalizer: Some(Normalizer::SentencePiece(normalizer)),
            pre_tokenizer: self.pieces.unigram_split(SPACE_MARKER),
            post_processor: self.frame(Framing { bos: false, eos: true })?,
            decoder: Some(Decoder::Sequence { decoders: pieces::decoder(has_dummy, squeezes_spaces, has_bytes) }),
            ..Spec::new(self.pieces.unigram(Some(unk_id), has_bytes)?)
        })
    }

    fn word_piece(&mut self) -> Result<Spec> {
        const PREFIX: &str = "##";
        let cls_id = self.token(Role::Bos).map_or(101, |(_, id)| id);
        for (role, id) in [(Role::Pad, 0), (Role::Unk, 100), (Role::Cls, cls_id), (Role::Sep, 102), (Role::Mask, 103)] {
            self.default_role(role, id);
        }
        // The format marks the tokens that start a word, where WordPiece marks those that continue one.
        for piece in self.pieces.0.iter_mut().filter(|piece| piece.kind == Kind::Normal) {
            let is_bracketed = piece.text.starts_with('[') && piece.text.ends_with(']');
            match piece.text.strip_prefix(SPACE_MARKER) {
                Some(rest) if !rest.is_empty() => piece.text = rest.to_owned(),
                _ if is_bracketed => {}
                _ => piece.text.insert_str(0, PREFIX),
            }
        }
        let lowercase = self.flag("normalizer.lowercase", true)?;
        let strip_accents = Some(self.flag("normalizer.strip_accents", lowercase)?);
        let model = spec::WordPiece {
            vocab: self.pieces.vocab()?,
            unk_token: self.required(Role::Unk)?.0,
            continuing_subword_prefix: PREFIX.into(),
            max_input_chars_per_word: spanloom_core::MAX_TEXT_BYTES,
        };
        Ok(Spec {
            normalizer: Some(Normalizer::BertNormalizer {
                clean_text: true,
                handle_chinese_chars: true,
                strip_accents,
                lowercase,
            }),
            pre_tokenizer: Some(PreTokenizer::BertPreTokenizer),
            post_processor: Some(PostProcessor::BertProcessing {
                sep: self.required(Role::Sep)?,
                cls: self.required(Role::Cls)?,
            }),
            decoder: Some(Decoder::WordPiece { prefix: PREFIX.into(), cleanup: true }),
            ..Spec::new(Model::WordPiece(model))
        })
    }
}
