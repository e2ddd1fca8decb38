"""Races of the engine: encoding, loading and memory."""

import importlib

import numpy as np
from harness import Trial, race
from texts import documents, model_file, size

BATCH = 400
CELLS = [
    ("gpt2", "en"),
    ("gpt2", "code"),
    ("gpt2", "zh"),
    ("modernbert", "en"),
    ("bert", "en"),
    ("mbert", "multi"),
    ("xlmr", "en"),
    ("xlmr", "multi"),
    ("dna", "dna"),
]


def load(who, model):
    library, path = importlib.import_module(who), model_file(model)
    if who in ("gigatoken", "nanotoken"):
        return library.Tokenizer(path)
    return (
        {"splintr": library, "tokie": library.Tokenizer}[who].from_json(path)
        if who in ("splintr", "tokie")
        else library.Tokenizer.from_file(path)
    )


def encoder(who, model, columns=("ids", "spans", "word_ids")):
    """A library's cheapest way to encode a batch, and how to get flat ids from its result."""
    tok = load(who, model)
    raw = (lambda texts: tok.encode_batch_flat(texts), lambda result: np.frombuffer(result[0], "u4"))
    return {
        "spanloom": (lambda texts: tok.encode_batch(texts, columns, add_special_tokens=False), lambda batch: batch.ids),
        "tokenizers": (
            lambda texts: tok.encode_batch(texts, add_special_tokens=False),
            lambda rows: [id for row in rows for id in row.ids],
        ),
        "gigatoken": (
            lambda texts: tok.encode_batch(texts, parallel=False),
            lambda rows: [id for row in rows.to_list() for id in row],
        ),
        "nanotoken": (
            lambda texts: tok.encode_batch(texts, add_special_tokens=False, parallel=False),
            lambda rows: rows.ids,
        ),
        "tokie": (lambda texts: tok.encode_batch_flat(texts, False), lambda result: result[0]),
        "fastokens": raw,
        "splintr": raw,
    }[who]


def in_batches(who, model, texts, passes, **options):
    encode, ids = encoder(who, model, **options)
    encode(["a"])

    def work():
        for at in range(0, len(texts), BATCH):
            encode(texts[at : at + BATCH])

    return Trial(work, lambda: [int(id) for id in ids(encode(texts[:200]))], size(texts), passes)


def ids_only_peers(model, _):
    if model in ("bert", "mbert"):
        return ["nanotoken", "splintr"]
    return {"xlmr": ["splintr", "tokie"], "dna": ["tokie"]}.get(model, ["gigatoken", "fastokens"])


@race(peers=ids_only_peers, cells=CELLS, oracle="tokenizers")
def encode(who, model, text):
    """spanloom with ids, character spans and word ids, against engines that give ids only."""
    # Peers remember whole DNA sequences, so a second pass would say nothing.
    return in_batches(who, model, documents(text), 1 if text == "dna" else 2)


@race(peers=["tokenizers"], cells=[("gpt2", "en"), ("bert", "en"), ("xlmr", "en")])
def reference(who, model, text):
    """Against `tokenizers` 0.23.3, which also gives offsets and word ids. It gets the first 2 MB only."""
    return in_batches(who, model, documents(text)[: 1000 if who == "tokenizers" else None], 1)


@race(peers=["tokenizers"], cells=[("gpt2",), ("bert",), ("xlmr",)])
def loading(who, model):
    """From a tokenizer.json to the first encoding."""
    library, path = importlib.import_module(who), model_file(model)

    def work():
        return [int(id) for id in library.Tokenizer.from_file(path).encode("We saw a zebra").ids]

    return Trial(work, work)


@race(peers=["tokenizers"], cells=[("gpt2",), ("bert",), ("xlmr",)], memory=True)
def document(who, model):
    """One English document of 10 MB, with spans. Memory is what encoding adds to the process, cache included."""
    tok, text = load(who, model), "\n".join(documents("en"))[:10_000_000]
    return Trial(lambda: tok.encode(text), lambda: [int(id) for id in tok.encode(text[:500_000]).ids], size([text]))
