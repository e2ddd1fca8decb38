"""What users read in a loop costs the same whatever its length, and is theirs to change."""

import copy
import functools
import json
import pickle
import random
import sys

import numpy as np
import pytest
from spanloom.dna import DnaTokenizer
from support import DATA, HARD_TEXTS, SEED, load, plain

# If each read walked the whole column, a test would take hundreds of billions of steps.
LONG = 1_000_000
READS = range(0, LONG, 25)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, each read copies the array")


@functools.cache
def long_row():
    return load("bert").encode("a\u200b " * LONG, add_special_tokens=False)


def test_tokens():
    row = long_row()
    assert all(row.tokens[at] == "a" for at in READS)
    for at in READS:
        tokens = row.tokens
        assert tokens[at] == "a"


@on_linux
def test_the_arrays_of_a_row():
    row = long_row()
    for name in ("type_ids", "sequence_ids", "special_tokens_mask"):
        assert not any(getattr(row, name)[at] for at in READS)
    assert all(row.extents[at][0] == max(0, 5 * at - 4) for at in READS)
    assert all(row.dropped[at, 0] == 3 * at + 1 for at in READS)


@on_linux
def test_the_arrays_of_a_batch():
    batch = load("gpt2").encode_batch(["a"] * LONG)
    assert all(batch.source_rows[at] == at for at in READS)
    for name in ("truncated", "nulls", "type_ids", "sequence_ids", "special_tokens_mask"):
        assert not any(getattr(batch, name)[at] for at in READS)
    assert all(len(next(iter(batch))) == 1 for _ in READS)


@on_linux
def test_the_places_of_a_genome(tmp_path):
    (tmp_path / "a.fa").write_text(">one\n" + "".join(random.Random(SEED).choices("ACGT", k=LONG)))
    [batch] = DnaTokenizer.from_pretrained(DATA / "dna").fasta_windows(tmp_path / "a.fa", 3, batch_size=LONG)
    for at in range(1, len(batch), 4):
        assert batch.starts[at] == batch.ends[at - 1]
        assert batch.records[at] == "one"
        assert batch.strands[at] == "+"
        assert batch.species_ids[at] == -1


def test_tokens_for_with_the_offsets_of_tokenizers():
    row = load("bert").encode("ab " * LONG, offsets="hf")
    assert all(row.tokens_for(3 * at, 3 * at + 2) == (at + 1, at + 2) for at in READS)


@pytest.mark.parametrize("name", ["roberta", "xlmr", "bert"])
def test_tokens_for_finds_every_token_that_overlaps(name):
    text = " ".join(HARD_TEXTS)[:2000]
    row = load(name).encode("A question?", text, offsets="hf")
    own = [(at, *span) for at, span in enumerate(plain(row.spans)) if row.sequence_ids[at] == 1]
    for start in range(len(text) - 2):
        found = [at for at, first, end in own if max(first, start) < min(end, start + 2)]
        want = range(found[0], found[-1] + 1) if found else range(0)
        assert range(*row.tokens_for(start, start + 2, sequence=1)) == want


def test_windows_in_any_order():
    windows = load("roberta").windows(["a <mask> " * 100_000, "b <mask> " * 100_000], 12, 0, offsets="hf")
    half = len(windows) // 2
    for at in range(half):
        for row in (windows[at], windows[half + at]):
            assert len(row.extents) == len(row.tokens) == len(row)
            assert len(row.dropped) == 0


ARRAY_CHANGES = [lambda a: a.fill(7), lambda a: np.copyto(np.asarray(a)[5:], 7), lambda a: a.__iadd__(1)]
LIST_CHANGES = [lambda tokens: tokens.pop(), lambda tokens: tokens.sort(), random.shuffle]


@pytest.mark.parametrize("name", ["tokens", "type_ids", "extents"])
def test_a_change_stays_and_shows_nowhere_else(name):
    row = load("bert").encode("a zebra ran " * 1000)
    wanted = plain(getattr(row, name))
    held = []
    for change in (LIST_CHANGES if name == "tokens" else ARRAY_CHANGES) * 10:
        untouched = getattr(row, name)
        change(getattr(row, name))
        assert plain(getattr(row, name)) == wanted
        held.append(getattr(row, name))
        change(held[-1])
        assert plain(untouched) == wanted
    del row
    assert all(plain(changed) != wanted for changed in held)


def test_a_list_that_is_read_often_is_still_a_list():
    row = load("bert").encode("a zebra ran " * 100)
    first, *_, last = [row.tokens for _ in range(30)]
    assert first == last
    assert json.dumps(first) == json.dumps(last)
    assert repr(first) == repr(last)
    assert {type(own) for own in (copy.copy(last), pickle.loads(pickle.dumps(last)), last[:])} == {list}
