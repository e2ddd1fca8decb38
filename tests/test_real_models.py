"""Published models, against the `tokenizers` wheel and against the span contract."""

import json
import random
import unicodedata

import pytest
import spanloom
import tokenizers
from support import (
    FLAGS,
    HARD_TEXTS,
    MODELS,
    SEED,
    assert_contract,
    cases,
    load,
    minus_one,
    model_json,
    plain,
    reference,
)


def may_slip(text):
    """Whether the text can trigger one of the two offset faults of `tokenizers`."""
    return any((unicodedata.category(c) == "Cc" and c not in "\t\n\r") or ord(c) >= 0x40000 for c in text)


@pytest.mark.parametrize("name", MODELS)
def test_equal_to_the_reference(name):
    ours = load(name)
    theirs = reference(name)
    for text in HARD_TEXTS:
        got = ours.encode(text, offsets="hf")
        want = theirs.encode(text)
        assert plain(got.ids) == want.ids, text
        assert plain(got.word_ids) == minus_one(want.word_ids), text
        assert got.tokens == want.tokens, text
        assert may_slip(text) or plain(got.spans) == plain(want.offsets), text
        for skip in (False, True):
            assert ours.decode(got.ids, skip) == theirs.decode(want.ids, skip)
    assert ours.get_vocab() == theirs.get_vocab()
    assert ours.vocab_size == theirs.get_vocab_size()


@pytest.mark.parametrize("name", MODELS)
def test_the_contract_holds_in_every_unit(name):
    for text in HARD_TEXTS:
        encoding = load(name).encode(text, add_special_tokens=False)
        assert_contract(encoding, text)
        for unit, codec, width in (("utf8", "utf-8", 1), ("utf16", "utf-16-le", 2)):
            other = load(name).encode(text, add_special_tokens=False, unit=unit)
            for got, ranges in ((other.spans, encoding.spans), (other.dropped, encoding.dropped)):
                assert plain(got) == [[len(text[:at].encode(codec)) // width for at in span] for span in ranges]


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_file_gives_the_same_ids_in_the_reference(name):
    saved = tokenizers.Tokenizer.from_str(load(name).to_str())
    texts = [*HARD_TEXTS, "-" * 7, "." * 23]
    assert [row.ids for row in saved.encode_batch(texts)] == [row.ids for row in reference(name).encode_batch(texts)]


@pytest.mark.parametrize("name", ["gpt2", "bert", "t5"])
def test_long_words(name):
    rng = random.Random(SEED)
    for alphabet in ("ACGT", "a", " ", "0123456789", "\u0301\u0316", "的一是不了", "etaoin"):
        text = "x" + "".join(rng.choices(alphabet, k=60_000))
        assert plain(load(name).encode(text).ids) == reference(name).encode(text).ids


@pytest.mark.parametrize("name", ["roberta", "bert", "t5"])
def test_threads_and_columns_change_nothing(name):
    rng = random.Random(SEED + 1)
    huge = " ".join(rng.choices(HARD_TEXTS + ["the river bank"] * 200, k=30_000))
    texts = ["", *HARD_TEXTS, huge, huge[:200_000], *HARD_TEXTS * 20]
    one, many = (load(name).encode_batch(texts, threads=threads) for threads in (1, 3))
    for column in ("ids", "spans", "word_ids", "row_splits"):
        assert plain(getattr(one, column)) == plain(getattr(many, column))
    assert plain(many[len(HARD_TEXTS) + 2].ids) == reference(name).encode(huge[:200_000]).ids
    bare = load(name).encode_batch(texts, columns=("ids",))
    assert plain(bare.ids) == plain(one.ids)
    assert bare.spans is None
    assert bare.word_ids is None
    assert plain(load(name).count(texts)) == [len(row) - load(name).num_special_tokens() for row in one]


def edited(case):
    """The case's model, with the changes that its `args` ask for."""
    spec = model_json(case["model"])
    args = case["args"]
    for part in ("normalizer", "pre_tokenizer"):
        if part in args:
            spec[part] = args[part]
    if "ignore_merges" in args:
        spec["model"]["ignore_merges"] = args["ignore_merges"]
    if "add_prefix_space" in args:
        for part in ("pre_tokenizer", "post_processor"):
            spec[part]["add_prefix_space"] = args["add_prefix_space"]
    spec["added_tokens"] += [{"id": 0, **FLAGS, **token} for token in args.get("add_tokens", [])]
    return spanloom.Tokenizer.from_str(json.dumps(spec))


REPORTED = [case for case in cases("reports") if "offsets" in case["right"] and "words" not in case]


@pytest.mark.parametrize("case", REPORTED, ids=lambda case: case["id"])
def test_faults_reported_of_other_tokenizers_are_absent(case):
    text = case.get("text") or "".join(map(chr, case["text_codepoints"]))
    encoding = edited(case).encode(text, add_special_tokens=False)
    words = encoding.word_tokens(case["args"].get("word_spans", []))
    got = dict(ids=encoding.ids, offsets=encoding.spans, word_ids=encoding.word_ids, extents_utf8=encoding.extents)
    got["word_tokens"] = [list(range(*pair)) for pair in words]
    shared = got.keys() & case["right"].keys()
    assert {key: plain(got[key]) for key in shared} == {key: case["right"][key] for key in shared}


def test_a_stripped_mark_stays_with_its_base_only_within_a_cluster():
    spec = model_json("gpt2") | {"normalizer": {"type": "StripAccents"}}
    encoding = spanloom.Tokenizer.from_str(json.dumps(spec)).encode("a\u103a\u1038")
    assert plain([encoding.spans, encoding.dropped]) == [[[0, 2]], [[2, 3]]]
