"""Every component against the `tokenizers` wheel: mixed at random, and on every code point."""

import json
import os
import random
import sys

import pipelines
import pytest
import spanloom
import tokenizers
from support import SEED, assert_contract, minus_one, plain

SEEDS = int(os.environ.get("SPANLOOM_TEST_SEEDS", 600))


def may_slip(spec):
    """Whether `tokenizers` can misplace offsets here: it skips symbols, or counts the bytes of affixes."""
    model = spec["model"]
    has_affix = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
    return model["type"] == "BPE" and (not model["unk_token"] or (model["byte_fallback"] and has_affix))


def may_lose_text(spec, tokens, decoded):
    """Whether `tokenizers` can lose text in decoding these tokens. `test_decoding.py` has the right values."""
    steps = [] if spec["decoder"] is None else spec["decoder"].get("decoders", [spec["decoder"]])
    for index, step in enumerate(steps):
        if step["type"] == "ByteFallback" and "\ufffd" in decoded:
            return True
        drops_markers = step["type"] == "Metaspace" and step["prepend_scheme"] != "never"
        # An earlier step may have joined all tokens into the first.
        if drops_markers and (index > 0 or any(step["replacement"] in token[1:] for token in tokens[:4])):
            return True
    return False


@pytest.mark.parametrize("first_seed", range(0, SEEDS, 100))
def test_generated_pipelines(first_seed):
    start = SEED * SEEDS + first_seed
    for seed in range(start, start + 100):
        rng = random.Random(seed)
        spec = pipelines.pipeline(rng)
        ours = spanloom.Tokenizer.from_str(json.dumps(spec))
        theirs = tokenizers.Tokenizer.from_str(json.dumps(spec))
        saved = tokenizers.Tokenizer.from_str(ours.to_str())
        for _ in range(12):
            text = pipelines.text(rng)
            framed = rng.random() < 0.5
            pair = rng.choice([None, None, pipelines.text(rng)])
            theirs.encode_special_tokens = saved.encode_special_tokens = rng.random() < 0.2
            special = "split" if theirs.encode_special_tokens else "token"
            want = theirs.encode(text, pair, add_special_tokens=framed)
            got = ours.encode(text, pair, framed, offsets="hf", special=special)
            where = (seed, text, pair)
            assert plain(got.ids) == want.ids == saved.encode(text, pair, add_special_tokens=framed).ids, where
            assert plain(got.word_ids) == minus_one(want.word_ids), where
            assert plain(got.type_ids) == want.type_ids, where
            assert plain(got.special_tokens_mask) == want.special_tokens_mask, where
            assert got.tokens == want.tokens, where
            assert may_slip(spec) or plain(got.spans) == plain(want.offsets), where
            decoded = theirs.decode(want.ids, framed)
            assert may_lose_text(spec, want.tokens, decoded) or ours.decode(got.ids, framed) == decoded, where
            assert plain(ours.encode(text, pair, framed, special=special).ids) == want.ids, where
            assert_contract(ours.encode(text, add_special_tokens=False), text)


EVERY_CHAR = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code <= 0xDFFF]
BERT = {"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
NORMALIZERS = [
    *({"type": kind} for kind in ("NFC", "NFD", "NFKC", "NFKD", "Lowercase", "StripAccents", "Nmt", "ByteLevel")),
    BERT | {"lowercase": True},
    BERT | {"lowercase": False},
    pipelines.CHARSMAP,
]


def spelling_bytes(**components):
    """A tokenizer whose ids are the bytes that reach its model."""
    model = {
        "type": "BPE",
        "vocab": {f"<0x{byte:02X}>": byte for byte in range(256)},
        "merges": [],
        "byte_fallback": True,
    }
    text = json.dumps({"model": model, **components})
    return spanloom.Tokenizer.from_str(text), tokenizers.Tokenizer.from_str(text)


@pytest.mark.parametrize("normalizer", NORMALIZERS, ids=lambda spec: spec["type"])
def test_normalizers_on_every_code_point(normalizer):
    ours, theirs = spelling_bytes(normalizer=normalizer)
    for at in range(0, len(EVERY_CHAR), 4096):
        # Alone, and between a base and a mark, where it can compose, be reordered or join a cluster.
        text = "".join(f"{char} a{char}\u0301 " for char in EVERY_CHAR[at : at + 4096])
        assert ours.encode(text).ids.astype("u1").tobytes().decode() == theirs.normalizer.normalize_str(text)


def test_strip_on_every_code_point():
    ours, theirs = spelling_bytes(normalizer={"type": "Strip", "strip_left": True, "strip_right": True})
    stripped = [char for char, count in zip(EVERY_CHAR, ours.count(EVERY_CHAR)) if not count]
    assert stripped == [char for char in EVERY_CHAR if not theirs.normalizer.normalize_str(char)]


PRE_TOKENIZERS = [
    *({"type": kind} for kind in ("BertPreTokenizer", "Whitespace", "UnicodeScripts")),
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True},
]


@pytest.mark.parametrize("pre_tokenizer", PRE_TOKENIZERS, ids=lambda spec: spec["type"])
def test_pre_tokenizers_on_every_code_point(pre_tokenizer):
    spec = json.dumps(
        {"pre_tokenizer": pre_tokenizer, "model": {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}}
    )
    ours = spanloom.Tokenizer.from_str(spec)
    theirs = tokenizers.Tokenizer.from_str(spec)
    texts = ["".join(f"a{char}{char}1" for char in EVERY_CHAR[at : at + 256]) for at in range(0, len(EVERY_CHAR), 256)]
    for got, want in zip(ours.encode_batch(texts, offsets="hf"), theirs.encode_batch(texts)):
        assert got.spans.tolist() == [list(span) for span in want.offsets]
