"""Chunks fit alone, lose nothing and end at good places."""

import itertools
import random

import pytest
from support import HARD_TEXTS, command, json_rows, load, reference


def texts(name, text, *arguments):
    return [chunk.text for chunk in load(name).chunks(text, *arguments, add_special_tokens=False)]


@pytest.mark.parametrize("name", ["gpt2", "bert", "xlmr"])
@pytest.mark.parametrize("overlap", [0, 5])
def test_chunks_are_slices_that_fit_and_lose_nothing(name, overlap):
    rng = random.Random(0)
    for _ in range(150):
        text, budget = "".join(rng.choices([*HARD_TEXTS, *[" ", ". A", "\n\n"] * 40], k=30)), rng.choice([24, 40, 100])
        chunks = load(name).chunks(text, budget, overlap)
        for chunk in chunks:
            assert chunk.text == text[slice(*chunk.span)]
            assert chunk.n_tokens == len(reference(name).encode(chunk.text)) <= budget
        spans = [(0, 0), *(chunk.span for chunk in chunks), (len(text), len(text))]
        assert not any(text[end:start].strip() for (_, end), (start, _) in itertools.pairwise(spans))
        assert all(
            a[0] < b[0] and a[1] < b[1] and (overlap or a[1] <= b[0]) for a, b in itertools.pairwise(spans[1:-1])
        )


def test_the_best_boundary_in_reach_wins():
    assert texts("bert", "a b c d e.\n\nF g. H i j k", 10) == ["a b c d e.", "F g. H i j k"]
    assert texts("bert", "We met them. So did\nDr. Li and I", 10) == ["We met them.", "So did\nDr. Li and I"]
    assert texts("bert", "one two three Zebrowski", 5) == ["one two three", "Zebrowski"]
    assert texts("mbert", "今天下雨。明天也许，会是晴天吧", 8) == ["今天下雨。", "明天也许，", "会是晴天吧"]
    assert texts("gpt2", "🇳🇴🇸🇪🇫🇮", 9) == ["🇳🇴", "🇸🇪", "🇫🇮"]
    assert texts("gpt2", "中文字符", 4) == ["中文", "字", "符"]


def test_overlap_repeats_whole_words():
    assert texts("bert", "a b c d e f g h", 4, 2) == ["a b c d", "c d e f", "e f g h"]


def test_edges():
    assert texts("gpt2", " \n") == []
    assert texts("gpt2", "a\ud800 ") == ["a\ud800"]
    with pytest.raises(ValueError, match="character at 2"):
        texts("gpt2", "a 🦒", 2)
    with pytest.raises(ValueError, match="overlap"):
        load("bert").chunks("a", 8, 6)


def test_the_chunk_command():
    rows = json_rows(command("chunk", "--max-tokens", 4, "--whole", stdin="One two.\n\nThree four").stdout)
    assert rows == [
        {"record": 0, "text": "One two.", "span": [0, 8], "n_tokens": 3},
        {"record": 0, "text": "Three four", "span": [10, 20], "n_tokens": 2},
    ]
