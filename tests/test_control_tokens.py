"""With `special="text"`, no text produces a control token."""

import json
import pickle

import pytest
from spanloom import Tokenizer
from support import FLAGS, assert_contract, load, plain, reference

ADDED = ["<end>", "<user>", "<tool>", "<b>", "\n", "role", '<"é">']
TEMPLATE = """{# <b> #}{% for m in messages if m.role %}<user>\n{{ {"a": {"b": 1}} and '<\\"\\u00e9">' }}{% endfor %}"""


def model_with(folder, config, files=()):
    letters = sorted({*"".join(ADDED), "?"} - {"\n"})
    model = {"type": "BPE", "vocab": {letter: id for id, letter in enumerate(letters)}, "merges": []}
    added = [
        {"id": 0, "content": token, **FLAGS, "special": token == "<end>", "normalized": token == "<user>"}
        for token in ADDED
    ]
    texts = {"tokenizer.json": json.dumps({"model": model, "added_tokens": added}), **dict(files)}
    for name, text in (texts | {"tokenizer_config.json": json.dumps(config)}).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return Tokenizer.from_file(folder)


def stopped(tokenizer, special="text"):
    ids = plain(tokenizer.encode("?".join(ADDED), special=special).ids)
    return {token for token in ADDED if tokenizer.token_to_id(token) not in ids}


NAMED = [{"name": "default", "template": "<user>"}, {"name": "tool_use", "template": "{{ '<tool>' }}"}]


@pytest.mark.parametrize(
    ("config", "files", "want"),
    [
        ({}, {}, set()),
        ({"chat_template": TEMPLATE}, {}, {"<user>", '<"é">'}),
        ({"chat_template": "{% raw %}{# <b> #}{% endraw %}"}, {}, {"<b>"}),
        ({"chat_template": NAMED}, {}, {"<user>", "<tool>"}),
        ({"chat_template": "<b>"}, {"chat_template.jinja": "<user>"}, {"<user>"}),
        ({}, {"additional_chat_templates/tool_use.jinja": "<tool>"}, {"<tool>"}),
        ({"chat_template": "<user>", "chat_control_tokens": ["<tool>"]}, {}, {"<tool>"}),
        ({"chat_template": "<user>", "chat_control_tokens": []}, {}, set()),
        ({"chat_template": "{{ eos_token }}", "eos_token": "<b>"}, {}, {"<b>"}),
    ],
)
def test_which_tokens_are_control_tokens(tmp_path, config, files, want):
    tokenizer = model_with(tmp_path, config, files)
    for copy in (tokenizer, pickle.loads(pickle.dumps(tokenizer)), tokenizer.with_added_tokens(["<new>"])):
        assert stopped(copy) == want | {"<end>"}
    assert stopped(tokenizer, "split") == {"<end>"}
    assert stopped(tokenizer, "token") == set()


def test_split_special_tokens_stops_only_flagged_ones(tmp_path):
    back_end = model_with(tmp_path, {"chat_template": "<user>"}).for_transformers()
    assert back_end.tokenize("<user><end>", split_special_tokens=True) == ["<user>", *"<end>"]


def test_everything_that_encodes_again_agrees(tmp_path):
    tokenizer = model_with(tmp_path, {"chat_template": "<user>"})
    text = "<user>?<tool>"
    encoded = tokenizer.encode(text, special="text", offsets="hf")
    assert encoded.tokens == [*"<user>?", "<tool>"]
    assert len(encoded.extents) == tokenizer.count([text], special="text")[0] == 8
    assert tokenizer.chunks(text, special="text")[0].n_tokens == len(tokenizer.windows([text], special="text")[0]) == 8


@pytest.mark.parametrize("typed", ["</s>", "＜/s＞", "x</s>y"])
def test_a_unigram_model_does_not_find_them_by_itself(typed):
    tokenizer = load("xlmr")
    text = f"one {typed} two " * 50
    options = dict(add_special_tokens=False)
    for _ in range(2):
        encoded = tokenizer.encode(text, special="text", **options)
        assert tokenizer.eos_id not in encoded.ids
        assert tokenizer.decode(encoded.ids) == text.replace("＜/s＞", "</s>").strip()
        assert_contract(encoded, text)
        # The cache is shared between calls, so each kind must leave the other's results alone.
        assert plain(tokenizer.encode(text, **options).ids) == reference("xlmr").encode(text, **options).ids


VOCAB = {token: id for id, token in enumerate(["?", "<s>", "<", "s", ">", "<s", "##s", "##>"])}


@pytest.mark.parametrize(
    ("model", "want"),
    [
        ({"type": "BPE", "merges": [["<", "s"], ["<s", ">"]]}, ["<s", ">"]),
        ({"type": "BPE", "merges": [], "ignore_merges": True}, ["<", "s", ">"]),
        ({"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 9}, ["<s", "##>"]),
        ({"type": "WordLevel"}, ["?"]),
    ],
)
def test_nor_does_any_other(model, want):
    added = [{"id": 0, "content": token, **FLAGS, "special": True} for token in ("?", "<s>")]
    file = {"model": model | {"vocab": VOCAB, "unk_token": "?"}, "added_tokens": added}
    tokenizer = Tokenizer.from_str(json.dumps(file | {"pre_tokenizer": {"type": "WhitespaceSplit"}}))
    rows = tokenizer.encode_batch(["s", "<s> s", "s"], special="text")
    assert [row.tokens for row in rows] == [["s"], [*want, "s"], ["s"]]
    assert tokenizer.encode("<s>", special="split").tokens == ["<s>"]
