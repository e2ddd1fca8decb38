"""Pairs, truncation, padding, windows, labels, answers and alignment."""

import copy
import itertools
import random

import numpy as np
import pytest
import spanloom
from support import HARD_TEXTS, SEED, command, json_rows, load, minus_one, plain, reference

STORY = "Ann Zebrowski came from New York on Monday, and Bob came from 東京 on Friday too"
ENTITIES = [(0, 13, "PER"), (24, 32, "LOC"), (48, 51, "PER"), (62, 64, "LOC")]


@pytest.mark.parametrize("name", ["bert", "roberta"])
def test_truncation_and_overflow_equal_the_reference(name):
    theirs = copy.deepcopy(reference(name))
    words = STORY.split()
    choices = (
        (0, 2, 7, 8),
        (None, 0, 2, 7, 8),
        (4, 9, 12),
        ("longest_first", "only_first", "only_second"),
        ("right", "left"),
    )
    for first, second, max_length, strategy, side in itertools.product(*choices):
        text = " ".join(words[:first])
        pair = None if second is None else " ".join(words[3 : 3 + second])
        options = dict(max_length=max_length, truncation=strategy, truncation_side=side, offsets="hf")
        theirs.enable_truncation(max_length, strategy=strategy, direction=side)
        try:
            want = theirs.encode(text, pair)
        except Exception:
            with pytest.raises(ValueError):
                load(name).encode(text, pair, **options)
            continue
        got = load(name).encode(text, pair, **options)
        assert plain(got.ids) == want.ids
        assert plain(got.type_ids) == want.type_ids
        assert plain(got.sequence_ids) == minus_one(want.sequence_ids)
        if max_length > 4:
            rows = load(name).encode_batch([text], pairs=None if pair is None else [pair], overlap=0, **options)
            want_rows = [want, *want.overflowing]
            assert [plain(row.ids) for row in rows] == [row.ids for row in want_rows]
            assert [plain(row.spans) for row in rows] == [plain(row.offsets) for row in want_rows]


def test_padding():
    batch = load("bert").encode_batch(["a b", "c"], pairs=["d", ""])
    inputs = batch.padded(multiple_of=7, side="left", labels=range(10))
    assert plain(inputs) == {
        "input_ids": [[0, 101, 1037, 1038, 102, 1040, 102], [0, 0, 0, 101, 1039, 102, 102]],
        "token_type_ids": [[0, 0, 0, 0, 0, 1, 1], [0, 0, 0, 0, 0, 0, 1]],
        "attention_mask": [[0, 1, 1, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 1]],
        "labels": [[-100, 0, 1, 2, 3, 4, 5], [-100, -100, -100, 6, 7, 8, 9]],
    }
    for array in inputs.values():
        assert array.dtype == np.int64
        assert array.flags.writeable
        assert array.flags.c_contiguous
    assert list(load("gpt2").encode_batch(["a"]).padded(0, length=3)) == ["input_ids", "attention_mask"]
    distilbert = load("distilbert/distilbert-base-cased-distilled-squad")
    assert list(distilbert.encode_batch([]).padded()) == ["input_ids", "attention_mask"]


@pytest.mark.parametrize("name", ["roberta", "mbert", "xlmr"])
def test_windows_are_views_that_cover_every_token(name):
    texts = [STORY, "", " ".join(HARD_TEXTS)]
    windows = load(name).windows(texts, max_tokens=16, overlap=3, prefix=["Who?"] * 3)
    for source, text in enumerate(texts):
        whole = load(name).encode(text, add_special_tokens=False)
        seen = []
        for row in np.flatnonzero(windows.source_rows == source):
            own = windows[row].sequence_ids == 1
            tokens = list(zip(plain(windows[row].ids[own]), plain(windows[row].spans[own])))
            # Each window after the first repeats three tokens.
            seen += tokens[3:] if seen else tokens
            assert len(windows[row]) <= 16
        assert seen == list(zip(plain(whole.ids), plain(whole.spans)))


def tags(labels):
    return " ".join(labels.names[id] if id >= 0 else "." for id in labels.ids)


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, ". B-PER I-PER I-PER I-PER O B-LOC O ."),
        ({"scheme": "BIOES"}, ". B-PER I-PER I-PER E-PER O S-LOC O ."),
        ({"scheme": "IO"}, ". I-PER I-PER I-PER I-PER O I-LOC O ."),
    ],
)
def test_schemes(options, want):
    batch = load("bert").encode_batch(["Ann Zebrowski in Oslos"])
    entities = [(0, 13, "PER"), (17, 21, "LOC")]
    labels = batch.label([entities], **options)
    assert tags(labels) == want
    assert labels.misaligned == []
    assert batch.entities(labels.ids, labels.names) == [entities]


def test_only_first_subwords_carry_tags():
    batch = load("bert").encode_batch(["Ann Zebrowski in Oslos"])
    labels = batch.label([[(0, 13, "PER"), (17, 22, "LOC")]], scheme="BIOES", subwords="first")
    assert tags(labels) == ". B-PER E-PER . . O S-LOC . ."
    assert labels.misaligned == []


@pytest.mark.parametrize("name", ["roberta", "mbert", "xlmr"])
@pytest.mark.parametrize(("scheme", "subwords"), list(itertools.product(["BIO", "BIOES"], ["all", "first"])))
def test_entities_come_back_through_windows_and_scores(name, scheme, subwords):
    windows = load(name).windows([STORY, "", STORY], max_tokens=6, overlap=1)
    labels = windows.label([ENTITIES, [], ENTITIES[::-1]], scheme=scheme, subwords=subwords)
    padded = windows.padded(labels=labels)["labels"]
    scores = np.eye(len(labels.names))[np.maximum(padded, 0)]
    assert not labels.misaligned
    for predictions in (labels.ids, padded, scores):
        found = windows.entities(predictions, dict(enumerate(labels.names)), subwords=subwords)
        assert found == [ENTITIES, [], ENTITIES]


def test_the_window_with_more_context_wins():
    windows = load("bert").windows(["a b c d e f g"], max_tokens=5, overlap=3, add_special_tokens=False)
    assert windows.entities([1] * 5 + [2] * 5, ["O", "X", "Y"]) == [[(0, 7, "X"), (8, 13, "Y")]]


def test_no_entity_is_lost_silently():
    batch = load("bert").encode_batch(["Monday in New York today"], max_length=6)
    entities = [[(0, 3, "DAY"), (10, 13, "ADJ"), (10, 18, "LOC"), (19, 24, "DAY")]]
    with pytest.raises(ValueError, match="row 0: .* overlap"):
        batch.label(entities)
    labels = batch.label(entities, overlaps="longest", names=["LOC", "DAY"])
    assert labels.names == ["O", "B-LOC", "I-LOC", "B-DAY", "I-DAY"]
    assert tags(labels) == ". B-DAY O B-LOC I-LOC ."
    assert labels.misaligned == [(0, 0, 3, "DAY")]
    assert labels.overlapping == [(0, 10, 13, "ADJ")]
    assert labels.truncated == [(0, 19, 24, "DAY")]


def test_answers_go_there_and_back():
    windows = load("roberta").windows([STORY, STORY], max_tokens=14, overlap=3, prefix=["Where?", "Why?"])
    ranges = windows.locate([(24, 32), None])
    starts, ends = np.zeros((2, len(windows), 14))
    located = {load("roberta").decode(windows[row].ids[first:end]) for row, (first, end) in enumerate(ranges)}
    assert located == {" New York", ""}
    for row, (first, end) in enumerate(ranges):
        starts[row, max(first, 0)] = 2
        ends[row, max(end - 1, 0)] = 3
    starts[:, 1] = 9  # in the question
    assert windows.answers(starts, ends, allow_none=True) == [(24, 32, 5.0), None]
    assert windows.answers(starts, ends, max_tokens=1)[0] == (28, 32, 3.0)


def test_the_best_answer_is_the_best_of_all_pairs():
    rng = np.random.default_rng(SEED)
    batch = load("bert").encode_batch([STORY])
    for limit in (1, 2, 5, 99):
        starts, ends = rng.normal(size=(2, len(batch.ids))).astype("f4")
        pairs = [(a, b) for a in range(1, len(starts) - 1) for b in range(a, min(a + limit, len(starts) - 1))]
        first, last = max(pairs, key=lambda pair: starts[pair[0]] + ends[pair[1]])
        assert batch.answers(starts, ends, max_tokens=limit)[0][:2] == (batch.spans[first][0], batch.spans[last][1])


@pytest.mark.parametrize(
    ("mention", "call"),
    [
        ("row 0: .*overlap", lambda tok: tok.windows([STORY], max_tokens=6, overlap=4)),
        ("row 1", lambda tok: tok.windows(["a", STORY], max_tokens=12, overlap=1, prefix=["b", STORY])),
        ("row 1", lambda tok: tok.windows(["a", "b"], prefix=["c"])),
        ("row 1", lambda tok: tok.encode_batch(["a"], pairs=["b", "c"])),
        ("row 1", lambda tok: tok.windows(["a", "b"]).label([[]])),
        (r"row 1: the span \(0, 2\)", lambda tok: tok.windows(["a", "b"]).label([[], [(0, 2, "X")]])),
        ("row 0", lambda tok: tok.windows(["a"]).label([[(-1, 1, "X")]])),
        ("row 0: .*B-X", lambda tok: tok.windows(["a"]).label([[(0, 1, "X")]], names=["Y"])),
        ("row 0", lambda tok: tok.windows(["a"]).locate([(1, 0)])),
        ("row 0", lambda tok: tok.windows(["a"]).entities([0, 7, 0], ["O"])),
        ("row 1", lambda tok: tok.windows(["a", "b"]).entities([0] * 4, ["O"])),
        ("shape", lambda tok: tok.windows(["a"]).entities(np.zeros((3, 5)), ["O"])),
        ("NaN", lambda tok: tok.windows(["a"]).answers([0, np.nan, 0], [0, 0, 0])),
        ("true spans", lambda tok: tok.windows(["a"], offsets="hf").locate([None])),
        ("row 1", lambda tok: tok.encode_batch(["a", STORY]).padded(length=5)),
        ("pad_id", lambda _: load("gpt2").encode_batch(["a"]).padded()),
        ("same text", lambda tok: spanloom.align(tok.encode("a"), tok.encode("b"))),
    ],
)
def test_bad_input_is_named(mention, call):
    with pytest.raises(ValueError, match=mention):
        call(load("bert"))


def test_alignment():
    groups = spanloom.align(load("roberta").encode("a zebra"), load("bert").encode("a zebra"))
    assert plain(groups) == [[0, 1, 0, 1], [1, 2, 1, 2], [2, 4, 2, 3], [4, 5, 3, 4]]
    rng = random.Random(SEED)
    for text in HARD_TEXTS:
        names = rng.sample(["gpt2", "bert", "xlmr"], 2)
        a, b = (load(name).encode(text, add_special_tokens=rng.random() < 0.5) for name in names)
        groups = spanloom.align(a, b)
        # Each side's groups hold all its tokens once, in order.
        assert [token for start, end, _, _ in groups for token in range(start, end)] == list(range(len(a)))
        assert [token for _, _, start, end in groups for token in range(start, end)] == list(range(len(b)))
        # Both sides of a group end at the same byte.
        for _, a_end, _, b_end in groups[:-1]:
            assert a.extents[a_end - 1][1] == b.extents[b_end - 1][1]


def test_the_label_command():
    records = (
        '{"id": 7, "text": "Ann left Oslos", "entities": [[0, 2, "PER"], {"start": 9, "end": 13, "label": "LOC"}]}'
    )
    done = command("label", "-m", "google-bert/bert-base-uncased", "--max-tokens", 5, "--keep", "id", stdin=records)
    assert [(row["id"], row["tags"]) for row in json_rows(done.stdout)] == [
        (7, ["", "B-PER", "O", "B-LOC", ""]),
        (7, ["", "B-LOC", "O", ""]),
    ]
    assert "entities with an edge inside a token: 1" in done.stderr
    past_the_end = records.replace("13", "99")
    failed = command("label", stdin=f"{records}\n{past_the_end}", code=1)
    assert "line 2: the span (9, 99)" in failed.stderr
