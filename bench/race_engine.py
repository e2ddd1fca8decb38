"""Races of the engine: encoding, loading and memory."""

import importlib
import os
import subprocess
import sys
import time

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

    def evidence():
        # splintr always adds the framing tokens.
        framing = set(load("tokenizers", model).encode("").ids)
        return [int(id) for id in ids(encode(texts[:200])) if id not in framing]

    return Trial(work, evidence, size(texts), passes)


def ids_only_peers(model, _):
    if model in ("bert", "mbert"):
        return ["nanotoken", "splintr"]
    return {"xlmr": ["splintr", "tokie"], "dna": ["tokie"]}.get(model, ["gigatoken", "fastokens", "splintr"])


@race(peers=ids_only_peers, cells=CELLS, oracle="tokenizers")
def encode(who, model, text):
    """spanloom with ids, character spans and word ids, against engines that give ids only."""
    # Peers remember whole DNA sequences, so a second pass would say nothing.
    return in_batches(who, model, documents(text), 1 if text == "dna" else 2)


@race(peers=["gigatoken", "fastokens"], cells=[("ids",), ("count",)], oracle="tokenizers")
def ids_only(who, call):
    """`columns=("ids",)` and `count`, with GPT-2 on English."""
    texts = documents("en")
    trial = in_batches(who, "gpt2", texts, 2, columns=("ids",))
    if call == "ids":
        return trial
    if who != "spanloom":
        return Trial(trial.work, lambda: len(trial.evidence()), trial.amount, 2)
    tok = load(who, "gpt2")
    tok.count(["a"])

    def work():
        for at in range(0, len(texts), BATCH):
            tok.count(texts[at : at + BATCH])

    return Trial(work, lambda: int(sum(tok.count(texts[:200]))), trial.amount, 2)


@race(peers=["tokenizers"], cells=[("gpt2",), ("bert",), ("xlmr",)])
def sentence(who, model):
    """One call for each of up to 40,000 different sentences of about 60 characters, with ids and spans read."""
    tok, spans = load(who, model), "spans" if who == "spanloom" else "offsets"
    texts = [part for text in documents("en")[:6000] for part in text.split(". ") if 40 <= len(part) <= 80]
    texts = list(dict.fromkeys(texts))[:40_000]

    def work():
        for text in texts:
            encoding = tok.encode(text)
            _ = encoding.ids, getattr(encoding, spans)

    return Trial(work, lambda: [[int(id) for id in tok.encode(text).ids] for text in texts[:500]], size(texts))


def share(shape, half=None):
    """The texts of the `threads` race or one half of them, and a function that encodes them."""
    tok, texts = load("spanloom", "gpt2"), documents("en")
    if shape == "document":
        whole = ("\n".join(texts).encode("ascii", "ignore").decode() * 3)[:50_000_000]
        texts = [whole if half is None else whole[half * 25_000_000 :][:25_000_000]]
    elif half is not None:
        texts = texts[half::2]
    tok.encode("a")

    def work():
        for at in range(0, len(texts), 2 * BATCH):
            tok.encode_batch(texts[at : at + 2 * BATCH], threads=2 if half is None else 1)

    return tok, texts, work


def half_in_process(shape, half, core):
    os.sched_setaffinity(0, [core])
    *_, work = share(shape, half)
    if input("\n"):
        work()
    input("\n")


@race(peers=["processes"], cells=[("batches",), ("document",)], cores=2)
def threads(who, shape):
    """Two threads, against two separate processes of spanloom with half each. The document has 50 MB. GPT-2."""
    tok, texts, work = share(shape)

    def evidence():
        batch = tok.encode_batch([text[:2_000_000] for text in texts[:500]], threads=2 if who == "spanloom" else 1)
        return batch.ids.tobytes() + batch.spans.tobytes()

    if who == "spanloom":
        return Trial(work, evidence, size(texts))
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, cwd=os.path.dirname(__file__))
    script = "import race_engine; race_engine.half_in_process({!r}, {}, {})"
    halves = [
        subprocess.Popen([sys.executable, "-c", script.format(shape, *place)], stderr=subprocess.DEVNULL, **pipes)
        for place in enumerate(os.sched_getaffinity(0))
    ]

    def wait():
        assert all(half.stdout.readline() for half in halves)

    def both():
        for half in halves:
            half.stdin.write(b"go\n")
        wait()

    wait()
    return Trial(both, evidence, size(texts))


@race(peers=["gigatoken", "fastokens"], oracle="tokenizers", memory=True)
def stream(who):
    """English with every fifth word made up: 5.3 million different ones, ten times what the cache holds. GPT-2."""
    words, random = " ".join(documents("en")).split(), np.random.default_rng(0)
    syllables = np.array([first + second for first in "bcdfghlmnprstvwz" for second in "aeiou"], dtype=object)
    made_up = random.choice(80**4, 5_300_000, replace=False)
    made_up = sum((syllables[made_up // 80**place % 80] for place in range(1, 4)), syllables[made_up % 80])
    texts = []
    for at in range(0, len(made_up), 80):
        start = 5 * at % (len(words) - 400)
        row = words[start : start + 400]
        row[::5] = made_up[at : at + 80]
        texts.append(" ".join(row))
    encode, ids = encoder(who, "gpt2")

    def work():
        speeds = []
        for tenth in np.array_split(np.arange(len(texts)), 10):
            part, start = texts[tenth[0] : tenth[-1] + 1], time.perf_counter()
            for at in range(0, len(part), BATCH):
                encode(part[at : at + BATCH])
            speeds.append(sum(map(len, part)) / (time.perf_counter() - start) / 1e6)
        return speeds

    return Trial(
        work,
        lambda: [int(id) for id in ids(encode(texts[:200]))],
        size(texts),
        remark=lambda speeds: f"{speeds[0]:.0f} MB/s in the first tenth, {speeds[-1]:.0f} in the last",
    )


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
