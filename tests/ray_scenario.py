"""Compares each step on a local Ray with one process. test_ray.py runs this where there is no network."""

import os
import sys

import pyarrow as pa
import ray
import spanloom
import spanloom.ray

tok = spanloom.Tokenizer.from_file(sys.argv[1])
texts = [f"Row {n} saw {'a café zebra, ' * (n % 9)}word{n % 50}. The end {n * n}." for n in range(300)] + [None, "?"]
table = pa.table({"id": range(len(texts)), "text": texts})

ray.init(num_cpus=2, include_dashboard=False, object_store_memory=200_000_000, _node_ip_address="127.0.0.1")
ray.data.DataContext.get_current().execution_options.preserve_order = True
blocks = ray.data.from_arrow([table[at : at + 60] for at in range(0, len(table), 60)])

encoded = spanloom.ray.encode(blocks, tok, unit="utf8").take_all()
alone = pa.table(tok.encode_batch(table["text"], unit="utf8")).to_pylist()
assert encoded == [old | new for old, new in zip(table.to_pylist(), alone, strict=True)]

windows = tok.windows(table["text"], max_tokens=16, overlap=4)
alone = [{"id": int(row)} | new for row, new in zip(windows.source_rows, pa.table(windows).to_pylist())]
assert spanloom.ray.windows(blocks, tok, max_tokens=16, overlap=4).take_all() == alone and len(alone) > 600

asked = table.append_column("question", pa.array(["why " * (n % 5) for n in range(len(texts))]))
windows = tok.windows(asked["text"], max_tokens=24, prefix=asked["question"])
found = spanloom.ray.windows(ray.data.from_arrow([asked[:7], asked[7:]]), tok, max_tokens=24, prefix="question")
assert [row["ids"] for row in found.take_all()] == pa.table(windows)["ids"].to_pylist()

chunks = [tuple(row.values()) for row in spanloom.ray.chunk(blocks, tok, max_tokens=12).take_all()]
alone = [(n, c.text, list(c.span), c.n_tokens) for n, text in enumerate(texts) for c in tok.chunks(text or "", 12)]
assert chunks == [*alone[:-1], (300, None, None, None), alone[-1]]

assert list(spanloom.ray.count_words(blocks).items()) == list(spanloom.corpus.count_words(table["text"]).items())
for options in ({}, {"min_frequency": 3, "window": 2}, {"tokenizer": tok}):
    merged, whole = spanloom.ray.cooccurrence(blocks, **options), spanloom.corpus.cooccurrence(table["text"], **options)
    assert merged.tokens == whole.tokens and (merged.counts == whole.counts).all()
    assert (merged.matrix != whole.matrix).nnz == 0


def where(engine, _):
    # The list keeps each copy alive, so that two would have different addresses.
    sys.__dict__.setdefault("seen", []).append(engine)
    return pa.table({"worker": [os.getpid()], "copy": [id(engine)]})


calls = spanloom.ray._map(blocks, "where", where, tok, {"batch_size": 10}).take_all()
assert len(calls) > 20 and len({tuple(call.values()) for call in calls}) == len({call["worker"] for call in calls})

ray.shutdown()
print("all steps agree")
