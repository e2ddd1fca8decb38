"""The Python API: results, arguments and their errors, threads and forks."""

import gc
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import HARD_TEXTS, load, plain


def test_an_encoding():
    encoding = load("bert").encode("A zebra\u200b, [SEP]")
    assert encoding.tokens == ["[CLS]", "a", "zebra", ",", "[SEP]", "[SEP]"]
    assert plain(encoding.spans) == [[0, 0], [0, 1], [2, 7], [8, 9], [10, 15], [0, 0]]
    assert plain(encoding.extents) == [[0, 0], [0, 1], [1, 7], [7, 11], [11, 17], [17, 17]]
    assert plain(encoding.word_ids) == [-1, 0, 1, 2, 3, -1]
    assert plain(encoding.sequence_ids) == [-1, 0, 0, 0, 0, -1]
    assert plain(encoding.special_tokens_mask) == [1, 0, 0, 0, 0, 1]
    assert plain(encoding.dropped) == [[7, 8]]
    assert [encoding.tokens_for(*span) for span in ((0, 3), (1, 2), (4, 4))] == [(1, 3), (2, 2), (2, 2)]
    assert plain(encoding.word_tokens(np.array([[2, 9], [7, 8]]))) == [[2, 4], [3, 3]]
    for array in (encoding.ids, encoding.spans, encoding.extents, encoding.type_ids):
        assert array.dtype == np.int32


def test_nothing_to_encode():
    assert load("gpt2").encode("").spans.shape == load("gpt2").encode("").dropped.shape == (0, 2)
    assert plain(load("bert").encode(" \x01").extents) == [[0, 0], [0, 2]]
    batch = load("bert").encode_batch(iter([]))
    assert len(batch) == 0
    assert plain(batch.row_splits) == [0]
    assert list(batch) == []
    assert plain(load("bert").count([])) == []


def test_typed_special_tokens_can_be_text():
    assert load("bert").encode("[SEP]", add_special_tokens=False, special="text").tokens == ["[", "sep", "]"]
    assert load("bert").encode("[SEP]", add_special_tokens=False).tokens == ["[SEP]"]


def test_a_lone_surrogate_is_one_character():
    text = "a\ud83d\ude00 b"
    assert plain(load("gpt2").encode(text).ids) == plain(load("gpt2").encode("a\ufffd\ufffd b").ids)
    assert plain(load("gpt2").encode(text).spans)[-1] == [4, 5]


def test_a_limit_counts_what_it_cuts():
    encoding = load("bert").encode("one two three four", max_length=4, truncation_side="left")
    assert encoding.tokens[1:3] == ["three", "four"]
    assert encoding.truncated == 2
    assert plain(encoding.dropped) == []
    assert plain(encoding.extents) == [[7, 7], [7, 13], [13, 18], [18, 18]]


@pytest.mark.parametrize(
    ("error", "mention", "call"),
    [
        (ValueError, "furlong", lambda tok: tok.encode("a", unit="furlong")),
        (ValueError, "framing", lambda tok: tok.encode("a", max_length=1)),
        (ValueError, "negative", lambda tok: tok.encode("a", max_length=-1)),
        (ValueError, "threads", lambda tok: tok.encode_batch(["a"], threads=0)),
        (ValueError, "offsets", lambda tok: tok.encode_batch(["a"], columns=["offsets"])),
        (ValueError, "columns", lambda tok: tok.encode_batch(["a"], columns=["ids"])[0].spans),
        (ValueError, "100000000", lambda tok: tok.decode([10**8])),
        (ValueError, "-100", lambda tok: tok.decode(np.array([-100]))),
        (ValueError, "row 1", lambda tok: tok.decode_batch([[1], [10**8]])),
        (ValueError, r"\(0, 2\)", lambda tok: tok.encode("a").tokens_for(0, 2)),
        (ValueError, "word 1", lambda tok: tok.encode("a").word_tokens([(0, 1), (1, 0)])),
        (TypeError, "bytes", lambda tok: tok.encode(b"a")),
        (TypeError, "list", lambda tok: tok.encode_batch("one text")),
        (TypeError, r"texts\[1\]", lambda tok: tok.count(["a", 3.0])),
        (IndexError, "row 1", lambda tok: tok.encode_batch(["a"])[1]),
    ],
)
def test_bad_arguments(error, mention, call):
    with pytest.raises(error, match=mention):
        call(load("bert"))


@pytest.mark.parametrize("name", ["gpt2", "bert", "xlmr"])
def test_streaming_gives_the_whole_text(name):
    for text in HARD_TEXTS:
        for skip in (False, True):
            ids = load(name).encode(text).ids
            stream = load(name).decode_stream(skip)
            assert "".join(map(stream.step, ids)) + stream.finish() == load(name).decode(ids, skip)


def test_streaming_holds_back_part_of_a_character():
    stream = load("gpt2").decode_stream()
    assert [stream.step(id) for id in load("gpt2").encode("🦒").ids] == ["", "", "🦒"]


def test_arrays_outlive_their_batch_and_never_change():
    texts = ["The river rose. " * 100] * 100
    ids = load("gpt2").encode_batch(texts).ids
    before = ids.copy()
    gc.collect()
    load("gpt2").encode_batch([text.upper() for text in texts])
    assert np.array_equal(ids, before)
    with pytest.raises(ValueError, match="read-only"):
        ids[0] = 1


def total(tokenizer):
    return int(tokenizer.encode_batch(HARD_TEXTS * 200, threads=2).ids.sum())


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_other_processes(method):
    want = total(load("gpt2"))
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(total, [load("gpt2")]) == want


def test_options_are_per_call():
    limits = [8, 16, 32, 64] * 100
    tokenizer = load("gpt2")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda n: len(tokenizer.encode("word " * 500, max_length=n)), limits)) == limits


@pytest.mark.parametrize(("max_tokens", "overlap"), [(384, 128), (131, 128), (130, 42), (64, 20), (3, 0)])
def test_the_default_overlap_fits_the_window(max_tokens, overlap):
    tok = load("bert")
    texts = ["a b c " * 150, "short"]
    assert plain(tok.windows(texts, max_tokens).spans) == plain(tok.windows(texts, max_tokens, overlap).spans)


def test_each_prefix_decides_its_own_default_overlap():
    tok = load("bert")
    text = "a b c " * 150
    prefixes = ["why", "why " * 107]
    both = tok.windows([text, text], 200, prefix=prefixes)
    alone = [tok.windows([text], 200, overlap, [prefix]) for prefix, overlap in zip(prefixes, [128, 30])]
    assert plain(both.spans) == plain(alone[0].spans) + plain(alone[1].spans)
    with pytest.raises(ValueError, match="row 0"):
        tok.windows([text], 64, prefix=["why " * 70])
