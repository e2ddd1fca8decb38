"""Parquet and NumPy files, compression, and what a run leaves behind."""

import datetime
import decimal
import gzip
import json
import random
import resource
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import spanloom
from support import DATA, SEED, command, json_rows, load, plain

TEXTS = ["We saw a zebra", None, "", "Café 中文"]
TABLE = pa.table(
    {
        "id": pa.array([1, 2, None, 4], pa.int16()),
        " Text": TEXTS,
        "when": pa.array([datetime.datetime(2020, 1, 2, 3)] * 4, pa.timestamp("ms", "Europe/Oslo")),
        "price": [decimal.Decimal("1.50")] * 4,
        "tags": [["a"], [], None, ["b", None]],
        "kind": pa.array(["x", "y", "x", None]).dictionary_encode(),
    }
)
EXPECTED = pa.table(load("gpt2").encode_batch(pa.array(TEXTS))).to_pylist()


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.mark.parametrize("codec", ["none", "snappy", "gzip", "zstd", "lz4", "brotli"])
def test_parquet_in(codec, tmp_path):
    pq.write_table(TABLE, tmp_path / "a.PARQUET", compression=codec, row_group_size=3)
    assert json_rows(command("encode", tmp_path / "a.PARQUET").stdout) == EXPECTED


@pytest.mark.parametrize("kind", [pa.large_string(), pa.binary(), pa.dictionary(pa.int32(), pa.string())], ids=str)
def test_parquet_of_other_string_types_packed_and_on_standard_input(kind, tmp_path):
    pq.write_table(pa.table({"text": pa.array(TEXTS).cast(kind)}), tmp_path / "a")
    packed = gzip.compress((tmp_path / "a").read_bytes())
    done = subprocess.run([sys.executable, "-m", "spanloom", "encode"], input=packed, capture_output=True, check=True)
    assert json_rows(done.stdout.decode()) == EXPECTED


def test_a_folder_as_spark_leaves_it(tmp_path):
    pl.DataFrame({"text": TEXTS[:2]}).write_parquet(tmp_path / "part-0.snappy.parquet")
    pq.write_table(TABLE[2:], tmp_path / "part-1.snappy.parquet")
    pq.write_table(TABLE[:0], tmp_path / "part-2.snappy.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert json_rows(command("encode", tmp_path).stdout) == EXPECTED


def test_kept_columns_keep_their_types(tmp_path):
    pq.write_table(TABLE, tmp_path / "a.parquet")
    kept = ["when", "id", "price", "tags", "kind"]
    command("encode", "a.parquet", "--keep", ",".join(kept), "-o", "b.parquet", cwd=tmp_path)
    table = pq.read_table(tmp_path / "b.parquet")
    assert table.select(kept).equals(pq.read_table(tmp_path / "a.parquet").select(kept))
    assert table.drop_columns(kept).to_pylist() == EXPECTED
    assert pl.read_parquet(tmp_path / "b.parquet").drop(kept).to_dicts() == EXPECTED
    row = json_rows(command("encode", tmp_path / "a.parquet", "--keep", ",".join(kept)).stdout)[3]
    assert [row[name] for name in kept] == ["2020-01-02T04:00:00+01:00", 4, 1.5, ["b", None], None]
    assert [row["text"] for row in json_rows(command("decode", "--json", tmp_path / "b.parquet").stdout)] == TEXTS


def test_kept_json_widens_however_late_a_value_comes(tmp_path):
    usual = dict(text="zebra " * 200, score=1, name=None, code=7, big=1, tags=[], meta={"a": 1})
    late = dict(text="a", score=2.5, name="Ann", code="0012", big=2**70, tags=["x"], meta={"b": True})
    command(
        "encode",
        "--keep",
        "score,name,code,big,tags,meta",
        "-o",
        tmp_path / "a.parquet",
        stdin=lines([usual] * 3000 + [late]),
    )
    table = pq.read_table(tmp_path / "a.parquet")
    assert table["ids"][0].as_py() == plain(load("gpt2").encode(usual["text"]).ids)
    assert table.drop_columns(["ids", "spans", "word_ids"]).to_pylist() == [
        *[dict(score=1.0, name=None, code="7", big="1", tags=[], meta={"a": 1, "b": None})] * 3000,
        dict(score=2.5, name="Ann", code="0012", big=str(2**70), tags=["x"], meta={"a": None, "b": True}),
    ]


def test_parquet_files_of_different_types_join(tmp_path):
    for name, ids in (("a", pa.array(range(3000), pa.int16())), ("b", pa.array([2**40]))):
        pq.write_table(pa.table({"id": ids, "text": ["zebra " * 200] * len(ids)}), tmp_path / name)
    command("encode", "a", "b", "--keep", "id", "-o", "c.parquet", cwd=tmp_path)
    assert pq.read_table(tmp_path / "c.parquet")["id"].to_pylist() == [*range(3000), 2**40]


@pytest.mark.parametrize(
    "line",
    [
        ["chunk", "--max-tokens", 2, "We saw a zebra"],
        ["label", "--format", "jsonl"],
        ["words", "We ca n't"],
        ["vocab", "a b a"],
        ["dna", "species", "-m", DATA / "dna", "No such species"],
    ],
    ids=lambda line: line[0],
)
def test_every_table_can_be_parquet(line, tmp_path):
    record = lines([{"text": "We saw", "entities": [[0, 2, "PER"]]}])
    command(*line, "-o", tmp_path / "a.parquet", stdin=record)
    assert pq.read_table(tmp_path / "a.parquet").to_pylist() == json_rows(command(*line, stdin=record).stdout) != []


def test_no_rows_still_have_their_types(tmp_path):
    command("encode", "-o", tmp_path / "a.parquet")
    table = pq.read_table(tmp_path / "a.parquet")
    assert len(table) == 0
    assert table.column_names == list(EXPECTED[0])
    assert table["ids"].type.value_type == pa.int32()


def test_parquet_errors_name_their_place(tmp_path):
    pq.write_table(pa.table({"body": [b"a", b"\xff"], "n": [1, 2]}), tmp_path / "a.parquet")
    assert 'the fields are ["body", "n"]' in command("count", tmp_path / "a.parquet", code=1).stderr
    assert "a.parquet, row 2" in command("count", "--field", "body", tmp_path / "a.parquet", code=1).stderr
    assert "skipped: 1" in command("count", "--field", "body", "--skip-bad", tmp_path / "a.parquet").stderr


def test_damaged_parquet_never_panics(tmp_path, capfd):
    pq.write_table(pa.table({"text": TEXTS * 20}), tmp_path / "a.parquet", compression="none")
    whole = (tmp_path / "a.parquet").read_bytes()
    rng = random.Random(SEED)
    refused = 0
    for _ in range(500):
        damaged = bytearray(whole)
        damaged[rng.randrange(len(whole))] = rng.randrange(256)
        (tmp_path / "a.parquet").write_bytes(damaged)
        try:
            spanloom.corpus.count_words(tmp_path / "a.parquet")
        except ValueError as error:
            if "a.parquet" in str(error):
                refused += 1
    assert refused > 50
    assert not capfd.readouterr().err


def test_arrays(tmp_path):
    records = lines({"id": index, "text": text} for index, text in enumerate(TEXTS))
    command("encode", "--keep", "id", "-o", tmp_path / "t.npy", stdin=records)
    batch = load("gpt2").encode_batch(pa.array(TEXTS))
    columns = {
        "t.npy": batch.ids,
        "t.spans.npy": batch.spans,
        "t.word_ids.npy": batch.word_ids,
        "t.row_splits.npy": batch.row_splits,
    }
    for name, column in columns.items():
        array = np.load(tmp_path / name, mmap_mode="r")
        assert plain(array) == plain(column)
        assert array.dtype == (np.int64 if name == "t.row_splits.npy" else np.int32)
    assert json_rows((tmp_path / "t.rows.jsonl").read_text()) == [{"id": index} for index in range(4)]
    command("encode", "--columns", "ids", "-o", tmp_path / "t.npy", "a b")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.npy", "t.row_splits.npy"]
    assert "no token ids" in command("vocab", "-o", tmp_path / "v.npy", "a b", code=1).stderr


@pytest.mark.parametrize("codec", ["gzip", "zstd"])
def test_compression_both_ways(codec, tmp_path):
    path = tmp_path / ("a.jsonl." + {"gzip": "gz", "zstd": "zst"}[codec])
    path.write_bytes(b"".join(pa.compress(lines([{"text": text}]).encode(), codec, asbytes=True) for text in TEXTS))
    packed = path.with_stem("b.jsonl")
    command("encode", path, "-o", packed)
    assert json_rows(pa.input_stream(packed, codec).read().decode()) == EXPECTED


OUTPUTS = ["a.jsonl", "a.parquet", "a.npy"]


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=str)
def test_an_interrupted_run_leaves_the_old_file(name, how, tmp_path):
    (tmp_path / name).write_text("old")
    line = [sys.executable, "-m", "spanloom", "encode", "-o", tmp_path / name]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        # More than a block and a pipe hold, so rows have been written when this returns.
        process.stdin.write((b"some words " * 100 + b"\n") * 9000)
        process.send_signal(how)
        assert process.wait() == -how
        assert process.stderr.read() == b""
    assert (tmp_path / name).read_text() == "old"
    if sys.platform == "linux":
        assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_disk_that_takes_no_more_leaves_the_old_file(name, tmp_path):
    (tmp_path / name).write_text("old")
    text = "\n".join(" ".join(map(str, range(row, row + 100))) for row in range(1000))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))

    message = command("encode", "-o", tmp_path / name, stdin=text, code=1, preexec_fn=limit).stderr
    assert "File too large" in message
    assert str(tmp_path / "a.") in message
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
