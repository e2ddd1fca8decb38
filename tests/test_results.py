"""Results can be hashed, and what is read from them is the caller's to change."""

import pickle

import pytest
from spanloom import corpus, words
from spanloom.template import TemplateTokenizer
from support import load, plain

MAKERS = {
    "labels": lambda: load("bert").encode_batch(["Monday in Oslo"] * 100).label([[(0, 3, "DAY")]] * 100),
    "subtokenized": lambda: words.subtokenize_batch([["A", "zebra"]] * 2000, load("bert")),
    "templates": lambda: TemplateTokenizer.from_phrases(["NO EFFUSION "]),
    "report": lambda: MAKERS["templates"]().encode("No effusion"),
    "counts": lambda: corpus.cooccurrence(["a b c a b d"]),
    "vectors": lambda: MAKERS["counts"]().vectors(2),
}
COPIED = {
    "labels": ("names", "misaligned"),
    "subtokenized": ("texts", "word_spans", "ranges", "word_splits"),
    "templates": ("phrases",),
    "counts": ("counts",),
}


@pytest.mark.parametrize("kind", ["labels", "templates", "report", "counts", "vectors"])
def test_equal_results_have_equal_hashes(kind):
    result = MAKERS[kind]()
    assert pickle.loads(pickle.dumps(result)) in {result}


@pytest.mark.parametrize("kind", COPIED)
def test_a_change_does_not_show_in_later_reads(kind):
    result = MAKERS[kind]()
    for name in COPIED[kind]:
        wanted = list(plain(getattr(result, name)))
        # The later rounds get what is kept for a loop.
        for _ in range(20):
            getattr(result, name)[0] = 99
            assert plain(getattr(result, name)) == wanted


def test_clearing_the_cache_changes_no_result():
    tokenizer = load("gpt2")
    before = plain(tokenizer.encode("a zebra ran").ids)
    tokenizer.clear_cache()
    assert plain(tokenizer.encode("a zebra ran").ids) == before
