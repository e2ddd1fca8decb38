"""GGUF files that are made from the test models must give those models' ids, and only their heads may be read."""

import json
import pickle
import struct

import huggingface_hub
import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from spanloom import Tokenizer
from support import HARD_TEXTS, command, json_rows, load, model_file, model_json, plain
from test_hub import NAME, hub  # noqa: F401
from test_sentencepiece import LINES, trained
from vocabularies import byte_level_keys, gguf

TINY = dict(
    model="gpt2", pre="gpt-2", tokens=["a", "b", "ab", "<s>", "<call>"], token_type=[1, 1, 1, 3, 4], merges=["a b"]
)


def columns(tok, texts):
    batch = tok.encode_batch(texts)
    return plain([batch.ids, batch.spans])


@pytest.mark.parametrize("name, pre", [("gpt2", "gpt-2"), ("smollm2", "smollm")])
def test_byte_level(name, pre):
    tok = Tokenizer.from_bytes(gguf(pre=pre, **byte_level_keys(name)))
    assert columns(tok, HARD_TEXTS) == columns(load(name), HARD_TEXTS)
    assert tok.decode(tok.encode("Hi 🦀").ids) == "Hi 🦀"


def test_bert():
    vocab = list(model_json("bert")["model"]["vocab"])
    is_bracketed = [token.startswith("[") and token.endswith("]") and len(token) > 2 for token in vocab]
    tokens = [
        token if kept else token[2:] if token.startswith("##") else f"▁{token}"
        for token, kept in zip(vocab, is_bracketed)
    ]
    kinds = [3 if id in (0, 100, 101, 102, 103) else 1 for id in range(len(vocab))]
    tok = Tokenizer.from_bytes(gguf(model="bert", tokens=tokens, token_type=kinds))
    short = [text for text in HARD_TEXTS if len(text) < 30]
    assert columns(tok, short) == columns(load("bert"), short)
    assert tok.unk_id not in tok.encode("a" * 200).ids


@pytest.mark.parametrize("kind", ["t5", "llama"])
def test_sentencepiece(kind):
    options = dict(
        model_type="bpe", normalization_rule_name="identity", remove_extra_whitespaces=False, byte_fallback=True
    )
    content = model_file("t5", "spiece.model").read_bytes() if kind == "t5" else trained(**options)
    model = ModelProto.FromString(content)
    keys = dict(
        tokens=[piece.piece for piece in model.pieces],
        scores=[piece.score for piece in model.pieces],
        token_type=[piece.type for piece in model.pieces],
    )
    if kind == "t5":
        charsmap = model.normalizer_spec.precompiled_charsmap
        keys |= dict(precompiled_charsmap=charsmap, add_space_prefix=True, remove_extra_whitespaces=True)
    tok = pickle.loads(pickle.dumps(Tokenizer.from_bytes(gguf(model=kind, **keys))))
    native = sentencepiece.SentencePieceProcessor(model_proto=content, add_bos=kind == "llama", add_eos=kind == "t5")
    texts = [*LINES, "ｶﾞ 𓀀\n", ""]
    assert [plain(row.ids) for row in tok.encode_batch(texts)] == native.encode(texts)


def test_marked_spaces_with_merges():
    keys = dict(tokens=["<bos>", "<unk>", "a", "▁", "▁a", "<0x21>"], token_type=[3, 2, 1, 1, 1, 6], merges=["▁ a"])
    tok = Tokenizer.from_bytes(gguf(model="gemma4", bos_token_id=0, unknown_token_id=1, add_bos_token=False, **keys))
    assert tok.encode("a a!").tokens == ["<bos>", "a", "▁a", "<0x21>"]
    assert tok.decode([4, 5]) == " a!"


def test_roles_and_templates_come_along(tmp_path):
    templates = {"tokenizer.chat_template": "<s>{{ x }}", "tokenizer.chat_template.tool_use": "<call>"}
    tok = Tokenizer.from_bytes(gguf(templates, **TINY, bos_token_id=3, padding_token_id=-1, add_bos_token=True))
    assert (tok.bos_id, tok.eos_id, tok.pad_id) == (3, None, None)
    assert plain(tok.encode("ab<call>").ids) == [3, 2, 4]
    assert 4 not in tok.encode("<call>", special="text").ids
    assert tok.for_transformers().chat_template == {"default": "<s>{{ x }}", "tool_use": "<call>"}
    tok.save_pretrained(tmp_path)
    assert json.loads((tmp_path / "tokenizer_config.json").read_text())["bos_token"] == "<s>"


def test_an_end_token_is_special_even_if_its_type_is_normal():
    tok = Tokenizer.from_bytes(gguf(**TINY | dict(token_type=None), eos_token_id=3))
    assert plain(tok.encode("a<s>").ids) == [0, 3]


def test_an_added_letter_is_not_the_byte_that_it_spells():
    tok = Tokenizer.from_bytes(gguf(**TINY | dict(tokens=["a", "b", "ab", "<é>", "ü"])))
    assert tok.vocab_bytes()[3:] == ["<é>".encode(), "ü".encode()]


def test_a_folder_of_large_files(tmp_path):
    for name in ("q4.gguf", "mmproj.gguf", "q4-00002-of-00002.gguf"):
        with (tmp_path / name).open("wb") as file:
            file.write(gguf(**TINY))
            file.truncate(8 << 30)
    assert Tokenizer.from_pretrained(tmp_path).vocab_size == 5
    (tmp_path / "q8.gguf").write_bytes(gguf(**TINY))
    assert "--gguf-file" in command("count", "-m", tmp_path, "-t", "ab", code=1).stderr
    assert json_rows(command("encode", "-m", tmp_path, "--gguf-file", "q4.gguf", "-t", "ab").stdout)[0]["ids"] == [2]
    with pytest.raises(ValueError, match="is a single file"):
        Tokenizer.from_pretrained(tmp_path / "q8.gguf", gguf_file="q4.gguf")
    with pytest.raises(ValueError, match="not a path inside the model"):
        Tokenizer.from_pretrained(tmp_path, gguf_file="../q4.gguf")


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_only_the_head_comes_from_the_hub(hub, tmp_path, knows_ranges):  # noqa: F811
    head = gguf({"general.description": "x" * 2_500_000}, **TINY)
    whole, sent = head + bytes(20 << 20), []

    def answer(request):
        if not request.path.endswith("/big/q4.gguf"):
            return None
        headers = {"X-Repo-Commit": "b" * 40}
        if request.command == "HEAD" or not knows_ranges:
            return 200, headers, whole
        start, last = map(int, request.headers["Range"].removeprefix("bytes=").split("-"))
        sent.append(last + 1 - start)
        return 206, headers | {"Content-Range": f"bytes {start}-{last}/{len(whole)}"}, whole[start : last + 1]

    hub.fault = answer
    hub.handle_error = lambda *_: None  # We hang up on a server that sends more than was asked for.
    assert Tokenizer.from_pretrained(NAME, gguf_file="big/q4.gguf").vocab_size == 5
    assert sum(sent) < 2 * len(head)
    assert sum(path.stat().st_size for path in tmp_path.rglob("*") if path.is_file()) < 2 * len(head)

    hub.requests.clear()
    assert Tokenizer.from_pretrained(NAME, subfolder="big", gguf_file="q4.gguf").vocab_size == 5
    assert Tokenizer.from_pretrained(NAME, gguf_file="big/q4.gguf", local_files_only=True).vocab_size == 5
    assert [request.method for request in hub.requests] == ["HEAD"]
    # Other libraries must not take the head for the file.
    assert huggingface_hub.try_to_load_from_cache(NAME, "big/q4.gguf", cache_dir=tmp_path / "hub") is None
    assert not huggingface_hub.scan_cache_dir(tmp_path / "hub").warnings
    with pytest.raises(FileNotFoundError, match="q5.gguf"):
        Tokenizer.from_pretrained(NAME, gguf_file="q5.gguf")


def with_count(count):
    """A file whose list of tokens announces this many."""
    content = gguf(model="gpt2", tokens=["a"])
    return content.replace(struct.pack("<IQQ", 8, 1, 1), struct.pack("<IQQ", 8, count, 1))


@pytest.mark.parametrize(
    "content, message",
    [
        (gguf(**TINY)[:-3], "cut short"),
        (b"GGUF" + struct.pack("<I", 1), "version 1 is not supported"),
        (b"GGUF" + struct.pack(">I", 3), "big-endian"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 1 << 60), "announces .* bytes"),
        (with_count(1 << 60), "tokenizer.ggml.tokens.*announces .* items"),
        (with_count(1 << 20), "tokenizer.ggml.tokens.*cut short"),
        (gguf({"general.name": "adapter"}), "has no tokenizer"),
        (gguf(**TINY | dict(model="rwkv")), '"rwkv" is not supported'),
        (gguf(**TINY | dict(pre="next-year")), '"next-year" is not known'),
        (gguf(**TINY | dict(tokens="ab")), "not a list of strings"),
        (gguf(**TINY | dict(token_type=[1])), "1 items for 5 tokens"),
        (gguf(**TINY | dict(merges=["b a"])), 'needs the token "ba"'),
        (gguf(**TINY | dict(merges=None)), "no list of merges"),
        (gguf(**TINY, eos_token_id=5), "eos_token_id is 5"),
        (gguf(**TINY, add_bos_token=True), "role bos"),
        (gguf({"tokenizer.chat_template.../x": ""}, **TINY), "no name for a chat template"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_names_its_cause(content, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer.from_bytes(content)
