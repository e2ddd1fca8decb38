"""Arrow columns in, and batches out as tables."""

import gc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spanloom
from support import load, plain

TEXTS = ["We saw a zebra", None, "", "Café 中文 and a text too long to lie inside a view", None, "NA"]
COLUMNS = {
    "string": lambda: pa.array(TEXTS),
    "large": lambda: pa.array(TEXTS, pa.large_string()),
    "view": lambda: pa.array(TEXTS, pa.string_view()),
    "sliced": lambda: pa.array([None, "x", "y", *TEXTS, "z"])[3:-1],
    "sliced view": lambda: pa.array([None, "x", "y", *TEXTS, "z"], pa.string_view())[3:-1],
    "chunked": lambda: pa.chunked_array([TEXTS[:2], [], TEXTS[2:]], pa.string()),
    "dictionary": lambda: pa.array(TEXTS).dictionary_encode(),
    "polars": lambda: pl.Series(TEXTS),
    "polars categories": lambda: pl.Series(TEXTS, dtype=pl.Categorical),
    "pandas": lambda: pd.Series(TEXTS),
    "pandas objects": lambda: pd.Series(TEXTS, dtype=object),
    "pandas categories": lambda: pd.Series(TEXTS, dtype="category"),
}


def rows(name, **options):
    """The table that TEXTS should give, made by encoding each text alone."""
    table = []
    for text in TEXTS:
        if text is None:
            table.append(dict(ids=None, spans=None, word_ids=None))
        else:
            encoding = load(name).encode(text, **options)
            table.append(plain(dict(ids=encoding.ids, spans=encoding.spans, word_ids=encoding.word_ids)))
    return table


@pytest.mark.parametrize("form", COLUMNS)
def test_every_kind_of_column(form):
    batch = load("bert").encode_batch(COLUMNS[form]())
    table = pa.table(batch)
    table.validate(full=True)
    assert table.to_pylist() == rows("bert")
    assert plain(batch.nulls) == [text is None for text in TEXTS]
    assert plain(load("bert").count(COLUMNS[form]())) == plain(load("bert").count([text or "" for text in TEXTS]))


def test_null_rows_have_no_tokens(tmp_path):
    tok = load("bert")
    column = pa.array(TEXTS)
    batch = tok.encode_batch(column, max_length=4)
    assert pa.table(batch).to_pylist() == rows("bert", max_length=4)
    assert plain(batch.padded()["attention_mask"].sum(1)) == [4, 0, 2, 4, 0, 3]
    assert len(batch[1]) == 0
    assert batch[1].tokens == []
    assert len(batch[1].extents) == 0
    assert len(batch.type_ids) == 13
    pq.write_table(pa.table(batch), tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == rows("bert", max_length=4)
    assert plain(tok.encode_batch(["a", "b"], pairs=pa.array([None, "c"])).nulls) == [True, False]
    assert pa.table(tok.encode_batch(pa.nulls(2)))["ids"].to_pylist() == [None, None]

    windows = tok.windows(column, max_tokens=8, overlap=1, prefix=["Who?"] * 6)
    assert plain(windows.source_rows[windows.nulls]) == [1, 4]
    labels = windows.label([[(0, 2, "X")], [], [], [], [], []])
    assert windows.entities(labels.ids, labels.names) == [[(0, 2, "X")], [], [], [], [], []]
    scores = np.ones(len(windows.ids), np.float32)
    assert windows.answers(scores, scores, allow_none=True)[4] is None


def test_other_libraries_take_a_batch():
    batch = load("bert").encode_batch(pa.array(TEXTS))
    assert pl.DataFrame(batch).to_dicts() == pa.record_batch(batch).to_pylist() == rows("bert")
    assert plain(pa.table(batch).to_pandas()["ids"][0]) == rows("bert")[0]["ids"]
    assert pa.table(load("bert").encode_batch([], columns=("ids",))).column_names == ["ids"]


def test_nothing_is_copied_and_everything_stays_alive():
    start = pa.total_allocated_bytes()
    column = pa.array(["zebra " * 1000] * 100)
    batch = load("gpt2").encode_batch(column)
    table = pa.table(batch)
    want = plain(batch.ids)
    assert table["ids"].chunk(0).values.buffers()[1].address == batch.ids.ctypes.data
    assert table["spans"].chunk(0).values.values.buffers()[1].address == batch.spans.ctypes.data
    del column, batch
    gc.collect()
    load("gpt2").encode_batch(["other " * 1000] * 100)
    assert table["ids"].chunk(0).values.to_pylist() == want
    assert pa.total_allocated_bytes() - start >= 600_000, "the batch holds the column itself"
    del table
    assert pa.total_allocated_bytes() - start < 600_000


def test_wrong_columns_are_named():
    tok = load("bert")
    with pytest.raises(TypeError, match='one of its columns .*"body"'):
        tok.encode_batch(pa.table({"body": ["a"]}))
    with pytest.raises(TypeError, match="Int64"):
        tok.encode_batch(pa.array([1]))
    with pytest.raises(ValueError, match=r"texts\[1\] is not UTF-8"):
        tok.encode_batch(pa.array([b"a", b"\xff"]).view(pa.string()))
    with pytest.raises(ValueError, match=r"tokens\[1\] is null"):
        spanloom.corpus.build_vocabulary(pa.array(["a", None]))


def test_a_column_is_a_corpus():
    assert spanloom.corpus.count_words(COLUMNS["chunked"]()) == spanloom.corpus.count_words(filter(None, TEXTS))


def test_a_pandas_column_in_which_all_are_missing():
    assert pa.table(load("gpt2").encode_batch(pd.Series([float("nan")] * 2)))["ids"].to_pylist() == [None, None]
    with pytest.raises(TypeError, match="strings"):
        load("gpt2").encode_batch(pd.Series([float("nan"), 1.0]))


def test_columns_of_the_null_type():
    nulls = [None] * 3
    for column in (pa.array(nulls), pa.chunked_array([nulls[:1], nulls[1:]]), pl.Series(nulls), pd.Series(nulls)):
        assert plain(load("gpt2").encode_batch(column).nulls) == [True] * 3
