//! What differs between the kinds of tokenizer that can be trained: their special tokens, their components, what they
//! take for a word, and their model.

use spanloom_core::spec::{
    self, Behavior, ByteLevel, Decoder, Model, Normalizer, Pattern, PostProcessor, PreTokenizer, SequenceName, Spec,
    TemplatePiece, TemplateToken,
};
use spanloom_core::{Engine, Vocab, gpt2_words};

use crate::Result;
use crate::choice::choice;
use crate::tally::Tally;

/// The longest word that WordPiece encodes.
const MAX_WORD_CHARS: usize = 100;
/// Marks a WordPiece token that continues a word.
pub(super) const CONTINUATION: &str = "##";

choice! {
    /// A kind of tokenizer.
    Preset, "preset" {
        /// GPT-2's: byte-level BPE, which loses nothing.
        #[default]
        ByteBpe = "byte-bpe",
        /// BERT's.
        WordPiece = "wordpiece",
        /// MicroGlot's: BPE over bases, split only at `N`.
        Dna = "dna",
    }
}

impl Preset {
    /// The special tokens that the preset adds. Byte-level BPE frames nothing, so a list from the user replaces its
    /// own.
    pub(super) fn own_special_tokens(self, has_given_tokens: bool) -> &'static [&'static str] {
        match self {
            Self::ByteBpe if has_given_tokens => &[],
            Self::ByteBpe => &["<|endoftext|>"],
            Self::WordPiece => &["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
            Self::Dna => &["[PAD]", "[BOS]", "[EOS]"],
        }
    }

    /// Cuts a raw text into snippets and counts them. Normalizing waits for [`Self::words_of`], which does it only once
    /// for each distinct snippet.
    pub(super) fn count_snippets(self, text: &str, tally: &mut Tally) {
        let count = |snippet: &str| {
            tally.add(snippet, 1);
        };
        match self {
            Self::ByteBpe => gpt2_words(text, count),
            Self::WordPiece => text.split([' ', '\n']).for_each(count),
            Self::Dna => text.split(['N', 'n']).for_each(count),
        }
    }

    /// The words that reach the model when the snippets pass through the `components`, with their counts.
    pub(super) fn words_of(self, snippets: Tally, components: &Spec) -> Result<Tally> {
        if self == Self::ByteBpe {
            // There is no normalizer, and the snippets were cut as the pre-tokenizer cuts.
            return Ok(snippets);
        }
        let engine = Engine::new(components.clone())?;
        let mut words = Tally::default();
        for (snippet, count) in snippets.iter() {
            if self == Self::Dna && snippet.is_ascii() {
                // Normalizing ASCII changes only its case, so the engine can be spared.
                self.count_word(&snippet.to_ascii_uppercase(), count, &mut words);
            } else {
                engine.words(snippet, |word: &str| self.count_word(word, count, &mut words))?;
            }
        }
        Ok(words)
    }

    /// Counts what can be learned from in a word: its runs of bases for DNA, or else all of it unless it is too long.
    fn count_word(self, word: &str, count: u64, words: &mut Tally) {
        if self == Self::Dna {
            for run in word.split(|c| !matches!(c, 'A' | 'C' | 'G' | 'T')).filter(|run| !run.is_empty()) {
                words.add(run, count);
            }
        } else if word.chars().nth(MAX_WORD_CHARS).is_none() {
            words.add(word, count);
        }
    }

    /// The whole tokenizer but for its model, which is an empty stand-in. `vocab` must hold the special tokens.
    pub(super) fn components(self, vocab: &Vocab, special_tokens: &[String], lowercase: bool) -> Spec {
        let stand_in = Model::WordLevel(spec::WordLevel { vocab: Vocab::default(), unk_token: String::new() });
        let mut spec = Spec::new(stand_in);
        for content in special_tokens.iter().cloned() {
            spec.added_tokens.push(spec::AddedToken { content, special: true, ..Default::default() });
        }
        match self {
            Self::ByteBpe => set_gpt2_components(&mut spec),
            Self::WordPiece => set_bert_components(&mut spec, vocab, lowercase),
            Self::Dna => set_dna_components(&mut spec, vocab),
        }
        spec
    }

    /// The model of a learned vocabulary. Each merge is the ids of its left half, its right half and its product.
    pub(super) fn model(self, vocab: Vocab, merges: Vec<[u32; 3]>) -> Model {
        match self {
            Self::ByteBpe => Model::Bpe(spec::Bpe { vocab, merges, ..Default::default() }),
            Self::Dna => Model::Bpe(spec::Bpe { vocab, merges, unk_token: Some("N".into()), ..Default::default() }),
            Self::WordPiece => Model::WordPiece(spec::WordPiece {
                vocab,
                unk_token: "[UNK]".into(),
                continuing_subword_prefix: CONTINUATION.into(),
                max_input_chars_per_word: MAX_WORD_CHARS,
            }),
        }
    }
}

fn special_id(vocab: &Vocab, token: &str) -> u32 {
    vocab.id(token).expect("a preset's own special tokens are entered first")
}

fn set_gpt2_components(spec: &mut Spec) {
    let byte_level = ByteLevel { add_prefix_space: false, trim_offsets: false, use_regex: true };
    spec.pre_tokenizer = Some(PreTokenizer::ByteLevel(byte_level));
    spec.post_processor = Some(PostProcessor::ByteLevel(byte_level));
    spec.decoder = Some(Decoder::ByteLevel(byte_level));
}

fn set_bert_components(spec: &mut Spec, vocab: &Vocab, lowercase: bool) {
    let with_id = |token: &str| (token.to_owned(), special_id(vocab, token));
    spec.normalizer = Some(Normalizer::BertNormalizer {
        clean_text: true,
        handle_chinese_chars: true,
        strip_accents: None,
        lowercase,
    });
    spec.pre_tokenizer = Some(PreTokenizer::BertPreTokenizer);
    spec.post_processor = Some(PostProcessor::BertProcessing { cls: with_id("[CLS]"), sep: with_id("[SEP]") });
    spec.decoder = Some(Decoder::WordPiece { prefix: CONTINUATION.into(), cleanup: true });
}

fn set_dna_components(spec: &mut Spec, vocab: &Vocab) {
    let mut normalizers = vec![Normalizer::Nfkc];
    for base in ["a", "c", "g", "t", "n"] {
        normalizers.push(Normalizer::Replace { pattern: Pattern::String(base.into()), content: base.to_uppercase() });
    }
    spec.normalizer = Some(Normalizer::Sequence { normalizers });

    let pattern = Pattern::String("N".into());
    spec.pre_tokenizer = Some(PreTokenizer::Split { pattern, behavior: Behavior::Isolated, invert: false });

    let framed = |sequence, type_id| {
        vec![
            TemplatePiece::SpecialToken { id: "[BOS]".into(), type_id },
            TemplatePiece::Sequence { id: sequence, type_id },
            TemplatePiece::SpecialToken { id: "[EOS]".into(), type_id },
        ]
    };
    let entry = |token: &str| {
        let ids = vec![special_id(vocab, token)];
        (token.to_owned(), TemplateToken { id: token.into(), ids, tokens: vec![token.into()] })
    };
    spec.post_processor = Some(PostProcessor::TemplateProcessing {
        single: framed(SequenceName::A, 0),
        pair: [framed(SequenceName::A, 0), framed(SequenceName::B, 1)].concat(),
        special_tokens: [entry("[BOS]"), entry("[EOS]")].into(),
    });
    spec.decoder = Some(Decoder::Fuse);
}
