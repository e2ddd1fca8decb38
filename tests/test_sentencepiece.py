"""SentencePiece's files, against that library: two real models, and small ones that are trained here and then varied."""

import functools
import io
import json
import pickle
import random
import shutil
import warnings

import pytest
import sentencepiece
import tokenizers
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from spanloom import Tokenizer
from spanloom.template import TemplateTokenizer
from support import DATA, HARD_TEXTS, ROOT, SEED, assert_contract, load, model_file, plain, reference

LINES = [line for line in (ROOT / "LICENSE-APACHE").read_text().splitlines() if line.strip()]
PARTS = [
    "the",
    "License",
    "Work",
    "or",
    "e",
    "tion",
    ".",
    " ",
    " ",
    "  ",
    "\t",
    "\n",
    "▁",
    "\x01",
    "\x85",
    "\u3000",
    "é",
]
PARTS += ["e\u0301", "ｶﾞ", "½", "´", "𓀀", "<s>", "<unk>", "<0x41>", "<sep>", "ｘｙ", "a▁b", "ZZ"]
USER_DEFINED = ["<sep>", "ｘｙ", "▁▁▁", "ZZ"]
NORMAL = 1
UNUSED = 5
ALBERT = "albert/albert-base-v2"


def texts():
    rng = random.Random(SEED)
    return ["".join(rng.choices(PARTS, k=rng.randrange(12))) for _ in range(600)] + LINES[:40] + HARD_TEXTS


@functools.cache
def trained(**options):
    out = io.BytesIO()
    options = dict(vocab_size=500, hard_vocab_limit=False, minloglevel=2, num_threads=1) | options
    if options.pop("user_defined", False):
        options["user_defined_symbols"] = USER_DEFINED
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=iter(LINES), model_writer=out, **options)
    return out.getvalue()


def edited(content, edit):
    model = ModelProto.FromString(content)
    edit(model)
    return model.SerializeToString()


def assert_agrees(content):
    """The ids and the decoded text are SentencePiece's, also after pickling. Unigram may take another path of equal score."""
    native = sentencepiece.SentencePieceProcessor(model_proto=content)
    is_unigram = ModelProto.FromString(content).trainer_spec.model_type == 1
    tok = Tokenizer.from_bytes(content)
    batch = tok.encode_batch(texts(), special="text")
    for text, row in zip(texts(), batch):
        want = native.encode(text)
        if plain(row.ids) != want:
            assert is_unigram and native.decode(plain(row.ids)) == native.decode(want), text
            assert sum(map(native.get_score, plain(row.ids))) == pytest.approx(sum(map(native.get_score, want))), text
        assert_contract(row, text)
        if tok.unk_id not in want:
            assert tok.decode(want) == native.decode(want), text
    assert plain(pickle.loads(pickle.dumps(tok)).encode_batch(texts(), special="text").ids) == plain(batch.ids)

    # Saving either gives the same ids in `tokenizers`, or warns.
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        saved = tokenizers.Tokenizer.from_str(tok.to_str())
    if not caught:
        assert [row.ids for row in saved.encode_batch(texts())] == [plain(row.ids) for row in tok.encode_batch(texts())]


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        dict(byte_fallback=True, user_defined=True),
        dict(add_dummy_prefix=False),
        dict(remove_extra_whitespaces=False, allow_whitespace_only_pieces=True),
        dict(treat_whitespace_as_suffix=True),
        dict(split_by_whitespace=False),
        dict(normalization_rule_name="nmt_nfkc_cf", user_defined=True),
        dict(normalization_rule_name="identity", remove_extra_whitespaces=False, byte_fallback=True),
        dict(
            normalization_rule_name="identity",
            remove_extra_whitespaces=False,
            add_dummy_prefix=False,
            user_defined=True,
        ),
    ],
    ids=str,
)
def test_each_setting(algorithm, options):
    assert_agrees(trained(model_type=algorithm, **options))


def tie_scores(model):
    for piece in model.pieces:
        piece.score = round(piece.score / 40)


def leave_unused(model):
    for piece in model.pieces[10::7]:
        if piece.type == NORMAL and len(piece.piece) > 1:
            piece.type = UNUSED


def lose_a_letter(model):
    next(piece for piece in model.pieces if piece.piece == "e").piece = "€"


def keep_spaces(model):
    model.normalizer_spec.escape_whitespaces = False
    for piece in model.pieces:
        piece.piece = piece.piece.replace("▁", " ")


def denormalize(model):
    model.denormalizer_spec.CopyFrom(ModelProto.FromString(trained(normalization_rule_name="nfkc_cf")).normalizer_spec)
    model.denormalizer_spec.add_dummy_prefix = False
    model.denormalizer_spec.escape_whitespaces = False


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
@pytest.mark.parametrize("edit", [tie_scores, leave_unused, lose_a_letter, keep_spaces, denormalize])
def test_models_that_were_edited(algorithm, edit):
    assert_agrees(edited(trained(model_type=algorithm), edit))


def test_a_real_model():
    assert_agrees(model_file("t5", "spiece.model").read_bytes())


@pytest.mark.parametrize(
    "name, file", [("t5", "spiece.model"), ("xlmr", "sentencepiece.bpe.model"), (ALBERT, "spiece.model")]
)
def test_a_folder_gives_the_ids_of_its_model_type(name, file, tmp_path):
    for needed in (file, "config.json"):
        shutil.copy(model_file(name, needed), tmp_path)
    tok = Tokenizer.from_pretrained(tmp_path)
    lines = [line.strip() for line in LINES] + ["a <extra_id_0> b <mask> c [MASK] In 1948, ``Él''"]
    want = reference(name).encode_batch(list(zip(lines, lines[1:])))
    got = tok.encode_batch(lines[:-1], pairs=lines[1:])
    assert [plain([row.ids, row.type_ids]) for row in got] == [[row.ids, row.type_ids] for row in want]
    assert (tok.vocab_size, tok.pad_id, tok.eos_id) == (load(name).vocab_size, load(name).pad_id, load(name).eos_id)


def llama_folder(folder, **config):
    content = trained(
        model_type="bpe", normalization_rule_name="identity", remove_extra_whitespaces=False, byte_fallback=True
    )
    (folder / "tokenizer.model").write_bytes(content)
    (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizer"} | config))
    return Tokenizer.from_pretrained(folder)


def test_the_configuration_frames_and_adds_tokens(tmp_path):
    assert llama_folder(tmp_path).encode("the</s>the").tokens == ["<s>", "▁the", "</s>", "▁the"]
    assert llama_folder(tmp_path, legacy=False).encode("the</s>▁the</s>e").tokens[-2:] == ["</s>", "e"]
    assert llama_folder(tmp_path, add_bos_token=False, add_eos_token=True).encode("the").tokens == ["▁the", "</s>"]
    listed = {"500": {"content": "<|user|>", "special": True}}
    assert plain(llama_folder(tmp_path, added_tokens_decoder=listed).encode("<|user|>").ids) == [1, 500]
    with pytest.raises(ValueError, match="the id 777, but by this file it has 500"):
        llama_folder(tmp_path, added_tokens_decoder={"777": listed["500"]})


def test_an_unknown_class_is_not_guessed_at(tmp_path):
    with pytest.raises(ValueError, match="camembert.*pass this file itself"):
        llama_folder(tmp_path, tokenizer_class="CamembertTokenizer")
    assert Tokenizer.from_file(tmp_path / "tokenizer.model").encode("the").tokens == ["▁the"]


def test_spans_follow_the_contract_and_not_sentencepiece():
    encoding = Tokenizer.from_bytes(trained(byte_fallback=True)).encode("  ｔhe  𓀀 ")
    assert encoding.tokens == ["▁the", "▁", "<0xF0>", "<0x93>", "<0x80>", "<0x80>"]
    assert plain(encoding.spans) == [[2, 5], [5, 6], [7, 8], [7, 8], [7, 8], [7, 8]]
    assert plain(encoding.word_ids) == [0, 1, 1, 1, 1, 1]


def test_everything_that_stores_a_tokenizer_keeps_its_normalizer(tmp_path):
    """Only SentencePiece's own normalizer composes these."""
    content, text = trained(byte_fallback=True), "the ｶﾞ \u1112\u1161\u11ab"
    want = sentencepiece.SentencePieceProcessor(model_proto=content).encode(text)
    tok = Tokenizer.from_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        backend = tok.for_transformers()
        backend.add_tokens(["<new>"])
        assert backend.encode(text) == pickle.loads(pickle.dumps(backend)).encode(text) == want
        assert backend.encode("the<new>") == [want[0], tok.vocab_size]
        assert plain(pickle.loads(pickle.dumps(tok.encode_batch([text])))[0].extents)[-1][1] == len(text.encode())
        templates = TemplateTokenizer.learn(["a b c"] * 3, fallback=tok)
        templates.save(tmp_path / "templates.json")
        assert plain(TemplateTokenizer.from_file(tmp_path / "templates.json").tokenize(text)) == plain(
            templates.tokenize(text)
        )
    for save in (tok.to_str, lambda: tok.save(tmp_path / "a.json"), lambda: backend.save_pretrained(tmp_path / "b")):
        with pytest.warns(UserWarning, match="cannot hold all of this SentencePiece model.*character map"):
            save()


@pytest.mark.parametrize("algorithm", ["unigram", "bpe"])
def test_added_tokens_give_the_same_ids_after_saving(algorithm, tmp_path):
    backend = Tokenizer.from_bytes(trained(model_type=algorithm, byte_fallback=True)).for_transformers()
    backend.add_tokens(["zzqq"])
    with pytest.warns(UserWarning):
        backend.save_pretrained(tmp_path)
    text = "the zzqq or,zzqqthe"
    assert backend.encode(text) == tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids
    assert backend.tokenize(text).count("zzqq") == 2


def test_a_stream_keeps_the_space_after_a_lone_marker():
    tok = Tokenizer.from_bytes(trained())
    ids = [tok.token_to_id(token) for token in ["▁", "▁the", "▁", "▁the", *["▁"] * 600, "▁the"]]
    stream = tok.decode_stream()
    assert "".join(map(stream.step, ids)) + stream.finish() == tok.decode(ids) == "the  the" + " " * 601 + "the"


def test_the_frozen_sample_of_our_own_format_opens():
    unigram, bpe = pickle.loads((DATA / "frozen" / "sentencepiece-2.pickle").read_bytes())
    assert plain(unigram.encode(" ab  <0x41>").ids) == [5, 1, 0]
    assert bpe.encode("bab").tokens == ["▁", "ba", "b"]
    assert bpe.decode([1, 1, 2]) == "a"


@pytest.mark.parametrize(
    "edit, message",
    [
        (lambda model: setattr(model.pieces[9], "piece", ""), "id 9 is empty"),
        (lambda model: setattr(model.pieces[9], "piece", model.pieces[8].piece), "has two ids"),
        (lambda model: setattr(model.pieces[9], "score", float("nan")), "score of .* is NaN"),
        (lambda model: setattr(model.pieces[9], "type", 2), "2 unknown pieces"),
        (lambda model: setattr(model.pieces[9], "type", 6), "byte pieces, but no byte fallback"),
        (lambda model: setattr(model.trainer_spec, "byte_fallback", True), "each of the 256 bytes"),
        (lambda model: setattr(model.trainer_spec, "model_type", 4), "word and char models are not supported"),
        (lambda model: setattr(model.normalizer_spec, "precompiled_charsmap", b"\xff" * 9), "charsmap. is damaged"),
        (lambda model: model.ClearField("normalizer_spec"), "cut short"),
    ],
)
def test_a_damaged_file_names_its_cause(edit, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer.from_bytes(edited(trained(), edit))
