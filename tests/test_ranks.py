"""tiktoken's rank files and Mistral's tekken.json, against tiktoken."""

import base64
import functools
import gzip
import hashlib
import json

import pytest
import tiktoken
import tokenizers
from spanloom import Tokenizer
from support import HARD_TEXTS, assert_contract, command, json_rows, load, plain
from test_hub import hub  # noqa: F401
from vocabularies import gpt2_ranks, rank_file

# This is cl100k's pattern as tiktoken spells it. Oniguruma would read its `{1,3}+` and its `$` otherwise.
POSSESSIVE = r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|"
POSSESSIVE += r" ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s"
TEXTS = [*HARD_TEXTS, "In 2024 or 1234567,  \n  \nit's over \n  "]
ADDRESS = "https://openaipublic.blob.core.windows.net/encodings/r50k_base.tiktoken"


@functools.cache
def own_ranks():
    """Some of GPT-2's tokens, so that ids have gaps, and joining does not arrive at every token."""
    return {token: rank for token, rank in gpt2_ranks().items() if rank < 256 or (rank < 9000 and rank % 5)}


def ids(tok, **options):
    return [plain(row.ids) for row in tok.encode_batch(TEXTS, add_special_tokens=False, **options)]


@pytest.mark.parametrize(
    "save",
    [bytes, gzip.compress, lambda content: b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n").strip()],
    ids=["as it is", "gzip", "from Windows"],
)
def test_a_known_file_needs_no_pattern(save):
    tok = Tokenizer.from_bytes(save(rank_file(gpt2_ranks())))
    assert ids(tok) == ids(load("gpt2"))
    assert (tok.eos_id, tok.bos_id, tok.unk_id) == (50256, None, None)


@pytest.mark.parametrize("pattern", [POSSESSIVE, r"\w+| ?\d"])
def test_ranks_of_your_own(pattern, tmp_path):
    path = tmp_path / "own"
    path.write_bytes(rank_file(own_ranks()))
    tok = Tokenizer.from_tiktoken(path, pattern, {"<|end|>": 9005})
    native = tiktoken.Encoding("own", pat_str=pattern, mergeable_ranks=own_ranks(), special_tokens={})
    assert ids(tok) == [native.encode_ordinary(text) for text in TEXTS]
    assert ids(tok) == [row.ids for row in tokenizers.Tokenizer.from_str(tok.to_str()).encode_batch(TEXTS)]
    for text, row in zip(TEXTS, tok.encode_batch(TEXTS)):
        assert_contract(row, text)
    assert plain(tok.encode("<|end|>").ids) == [9005]
    assert "pass the pattern" in command("count", "-m", path, "-t", "a", code=1).stderr


def test_ids_with_gaps(tmp_path):
    (tmp_path / "own").write_bytes(rank_file({bytes([byte]): byte for byte in range(256)}))
    tok = Tokenizer.from_tiktoken(tmp_path / "own", r"(?s).", {"<|end|>": 258})
    assert tok.vocab_bytes()[255:] == [b"\xff", b"", b"", b"<|end|>"]
    with pytest.raises(ValueError, match="the id 256 is not among"):
        tok.decode([256])
    extended = tok.with_added_tokens(["<a>"]).with_added_tokens(["<b>", "<c>"])
    assert plain(extended.encode("<a><|end|><b><c>").ids) == [257, 258, 259, 260]
    backend = tok.for_transformers()
    backend.add_tokens(["<a>", "<b>"])
    backend.save_pretrained(tmp_path)
    assert backend.encode("<a><b>") == backend.convert_tokens_to_ids(["<a>", "<b>"]) == [259, 260]
    assert plain(Tokenizer.from_file(tmp_path).encode("<a><b>").ids) == [259, 260]


def test_a_configuration_names_and_adds_special_tokens(tmp_path):
    (tmp_path / "tokenizer.model").write_bytes(rank_file(gpt2_ranks()))
    listed = {"50256": {"content": "<|pad|>", "special": True}, "50300": {"content": "<|im_end|>", "special": True}}
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"added_tokens_decoder": listed, "eos_token": "<|im_end|>"})
    )
    tok = Tokenizer.from_pretrained(tmp_path)
    assert plain(tok.encode("<|pad|><|im_end|>").ids) == [50256, tok.eos_id] == [50256, 50300]


@pytest.mark.parametrize(
    "more, special_tokens, message",
    [
        (b"YWI=\n", {}, "line 257: .*not a token in base64"),
        (b"Y!I= 300\n", {}, "line 257: .*is not base64"),
        (b"YWI= 7\n", {}, "line 257: .*another token has this rank"),
        (b"YQ== 300\n", {}, "line 257: .*has two ranks"),
        (b"YWI= 99999999999\n", {}, "line 257: .*ids must be below"),
        (b"", {"<|end|>": 97}, "give it a free one"),
        (b"", {"a": 300}, "is a token already"),
        (None, {}, "no token is the byte 0xFF"),
    ],
)
def test_damaged_ranks_name_their_cause(more, special_tokens, message, tmp_path):
    (tmp_path / "own").write_bytes(
        rank_file({bytes([byte]): byte for byte in range(255 + (more is not None))}) + (more or b"")
    )
    with pytest.raises(ValueError, match=message):
        Tokenizer.from_tiktoken(tmp_path / "own", ".", special_tokens)


def test_a_name_uses_tiktokens_cache_and_is_verified(hub, tmp_path, monkeypatch):  # noqa: F811
    content = rank_file(gpt2_ranks())
    cached = tmp_path / "cache" / hashlib.sha1(ADDRESS.encode()).hexdigest()
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(cached.parent))
    monkeypatch.setenv("SPANLOOM_TIKTOKEN_ENDPOINT", hub.url)
    monkeypatch.setenv("HF_TOKEN", "secret")
    with pytest.raises(FileNotFoundError, match="offline mode is on"):
        Tokenizer.from_pretrained("r50k_base", local_files_only=True)

    hub.fault = lambda request: (200, {}, content[:-20])
    with pytest.raises(OSError, match="does not have the hash"):
        Tokenizer.from_tiktoken("r50k_base")
    assert not cached.exists()

    hub.fault = lambda request: (200, {}, content)
    cached.parent.mkdir()
    cached.write_bytes(b"damaged")
    assert plain(Tokenizer.from_tiktoken("r50k_base").encode("We saw").ids) == [1135, 2497]
    assert cached.read_bytes() == content
    assert {(request.path, request.token) for request in hub.requests} == {("/r50k_base.tiktoken", None)}

    hub.requests.clear()
    assert json_rows(command("encode", "-m", "r50k_base", "-t", "We saw").stdout)[0]["ids"] == [1135, 2497]
    assert not hub.requests
    with pytest.raises(FileNotFoundError, match="not one of the encodings .*cl100k_base"):
        Tokenizer.from_tiktoken("cl100k")


def tekken(special_tokens=None, **config):
    vocab = [{"rank": rank, "token_bytes": base64.b64encode(token).decode()} for token, rank in gpt2_ranks().items()][
        :3000
    ]
    config = dict(pattern=POSSESSIVE, default_vocab_size=2030, default_num_special_tokens=30, version="v3") | config
    return json.dumps({"config": config, "vocab": vocab, "special_tokens": special_tokens}).encode()


def test_tekken():
    ranks = {token: rank + 30 for token, rank in gpt2_ranks().items() if rank < 2000}
    native = tiktoken.Encoding("tekken", pat_str=POSSESSIVE, mergeable_ranks=ranks, special_tokens={})
    tok = Tokenizer.from_bytes(tekken())
    assert ids(tok, special="text") == [native.encode_ordinary(text) for text in TEXTS]
    assert plain(tok.encode("[INST]<SPECIAL_29>").ids) == [1, 3, 29]
    assert (tok.vocab_size, tok.eos_id, tok.pad_id) == (2030, 2, 11)

    listed = Tokenizer.from_bytes(tekken([{"rank": 0, "token_str": "[THINK]", "is_control": True}], version="v13"))
    assert plain(listed.encode("[THINK]<SPECIAL_1>").ids) == [0, 1]


@pytest.mark.parametrize(
    "changes, message",
    [
        (dict(version="v11"), "must list its `special_tokens`"),
        (dict(default_vocab_size=10**12), "does not fit the 3000 tokens"),
        (dict(default_num_special_tokens=10**12), "the limit is 65536"),
        (dict(special_tokens=[{"rank": 30, "token_str": "x"}]), "the rank 30, of only 30"),
        (dict(pattern=None), "tekken.json is cut short or damaged"),
    ],
)
def test_a_damaged_tekken_names_its_cause(changes, message):
    with pytest.raises(ValueError, match=message):
        Tokenizer.from_bytes(tekken(**changes))
