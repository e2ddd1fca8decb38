"""Races of the engine: encoding, loading and memory."""

import dataclasses
import importlib
import os
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
from harness import Trial, race
from models import model_file
from texts import documents, size

BATCH = 400
CELLS = [
    ("gpt2", "en"),
    ("gpt2", "code"),
    ("gpt2", "zh"),
    ("modernbert", "en"),
    ("llama3_1", "en"),
    ("llama3_1", "code"),
    ("qwen3", "en"),
    ("qwen3", "zh"),
    ("qwen35", "en"),
    ("gptoss", "en"),
    ("deepseek_v3", "en"),
    ("deepseek_v3", "zh"),
    ("tekken", "en"),
    ("smollm2", "en"),
    ("gemma3", "en"),
    ("gemma3", "multi"),
    ("mistral_v1", "en"),
    ("bert", "en"),
    ("mbert", "multi"),
    ("xlmr", "en"),
    ("xlmr", "multi"),
    ("dna", "dna"),
]


def load(who, model):
    library = importlib.import_module(who)
    path = model_file(model)
    if who in ("gigatoken", "nanotoken"):
        return library.Tokenizer(path)
    if who == "splintr":
        return library.from_json(path)
    if who == "tokie":
        return library.Tokenizer.from_json(path)
    return library.Tokenizer.from_file(path)


@dataclasses.dataclass
class Encoder:
    encode: Callable
    """A library's cheapest way to encode a list of texts."""
    flat_ids: Callable
    """Gets the ids of all texts from that result. It is not timed."""


def encoder(who, model, columns=("ids", "spans", "word_ids")):
    tok = load(who, model)
    match who:
        case "spanloom":
            return Encoder(
                encode=lambda texts: tok.encode_batch(texts, columns, add_special_tokens=False),
                flat_ids=lambda batch: batch.ids,
            )
        case "tokenizers":
            return Encoder(
                encode=lambda texts: tok.encode_batch(texts, add_special_tokens=False),
                flat_ids=lambda rows: [id for row in rows for id in row.ids],
            )
        case "gigatoken":
            return Encoder(
                encode=lambda texts: tok.encode_batch(texts, parallel=False),
                flat_ids=lambda rows: [id for row in rows.to_list() for id in row],
            )
        case "nanotoken":
            return Encoder(
                encode=lambda texts: tok.encode_batch(texts, add_special_tokens=False, parallel=False),
                flat_ids=lambda rows: rows.ids,
            )
        case "tokie":
            return Encoder(
                encode=lambda texts: tok.encode_batch_flat(texts, False),
                flat_ids=lambda result: result[0],
            )
        case "fastokens" | "snaptokens" | "splintr":
            return Encoder(
                encode=lambda texts: tok.encode_batch_flat(texts),
                flat_ids=lambda result: np.frombuffer(result[0], np.uint32),
            )
    raise KeyError(who)


def batches(texts, length=BATCH):
    for at in range(0, len(texts), length):
        yield texts[at : at + length]


def in_batches(who, model, texts, passes, **options):
    library = encoder(who, model, **options)
    # Whatever a library builds on its first call counts as loading.
    library.encode(["a"])

    def work():
        for batch in batches(texts):
            library.encode(batch)

    def evidence():
        # splintr always adds the framing tokens.
        framing = set(load("tokenizers", model).encode("").ids)
        ids = library.flat_ids(library.encode(texts[:200]))
        return [int(id) for id in ids if id not in framing]

    return Trial(work, evidence, size(texts), passes)


def ids_only_peers(model, _text):
    if model in ("bert", "mbert"):
        return ["nanotoken", "splintr"]
    if model == "xlmr":
        return ["splintr", "tokie"]
    if model == "dna":
        return ["tokie"]
    if model == "smollm2":
        return ["gigatoken", "fastokens", "snaptokens", "tokie"]
    return ["gigatoken", "fastokens", "snaptokens"]


@race(peers=ids_only_peers, cells=CELLS, oracle="tokenizers")
def encode(who, model, text):
    """spanloom with ids, character spans and word ids, against engines that give ids only."""
    # Peers remember whole DNA sequences, so a second pass would say nothing.
    passes = 1 if text == "dna" else 2
    return in_batches(who, model, documents(text), passes)


@race(peers=["gigatoken", "fastokens"], cells=[("ids",), ("count",)], oracle="tokenizers")
def ids_only(who, call):
    """`columns=("ids",)` and `count`, with GPT-2 on English."""
    texts = documents("en")
    trial = in_batches(who, "gpt2", texts, passes=2, columns=("ids",))
    if call == "ids":
        return trial
    if who != "spanloom":
        return Trial(trial.work, lambda: len(trial.evidence()), trial.amount, passes=2)
    tok = load(who, "gpt2")
    tok.count(["a"])

    def work():
        for batch in batches(texts):
            tok.count(batch)

    return Trial(work, lambda: int(sum(tok.count(texts[:200]))), trial.amount, passes=2)


@race(peers=["tokenizers"], cells=[("gpt2",), ("bert",), ("xlmr",)])
def sentence(who, model):
    """One call for each of up to 40,000 different sentences of about 60 characters, with ids and spans read."""
    tok = load(who, model)
    spans = "spans" if who == "spanloom" else "offsets"
    texts = [part for text in documents("en")[:6000] for part in text.split(". ") if 40 <= len(part) <= 80]
    texts = list(dict.fromkeys(texts))[:40_000]

    def work():
        for text in texts:
            encoding = tok.encode(text)
            _ = encoding.ids, getattr(encoding, spans)

    return Trial(work, lambda: [[int(id) for id in tok.encode(text).ids] for text in texts[:500]], size(texts))


def texts_for_threads(shape, half=None):
    """The texts of the `threads` race: all of them, or the half with the index 0 or 1."""
    texts = documents("en")
    if shape == "batches":
        return texts if half is None else texts[half::2]
    ascii_text = "\n".join(texts).encode("ascii", "ignore").decode()
    document = (ascii_text * 3)[:50_000_000]
    if half is None:
        return [document]
    start = half * 25_000_000
    return [document[start : start + 25_000_000]]


def loaded_gpt2():
    tok = load("spanloom", "gpt2")
    tok.encode("a")
    return tok


def encode_all(tok, texts, threads):
    for batch in batches(texts, 2 * BATCH):
        tok.encode_batch(batch, threads=threads)


def half_in_process(shape, half, core):
    """One of the two processes. It prints a line when it is ready, starts on reading one, and prints another when done."""
    os.sched_setaffinity(0, [core])
    texts = texts_for_threads(shape, half)
    tok = loaded_gpt2()
    print(flush=True)
    if sys.stdin.readline():
        encode_all(tok, texts, threads=1)
        print(flush=True)
        # Exiting now would take processor time from the other half.
        sys.stdin.readline()


def start_half(shape, half, core):
    script = f"import race_engine; race_engine.half_in_process({shape!r}, {half}, {core})"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
    return subprocess.Popen([sys.executable, "-c", script], cwd=os.path.dirname(__file__), **pipes)


@race(peers=["processes"], cells=[("batches",), ("document",)], cores=2)
def threads(who, shape):
    """Two threads, against two separate processes of spanloom with half each. The document has 50 MB. GPT-2."""
    texts = texts_for_threads(shape)
    tok = loaded_gpt2()

    def evidence():
        batch = tok.encode_batch([text[:2_000_000] for text in texts[:500]], threads=2 if who == "spanloom" else 1)
        return batch.ids.tobytes() + batch.spans.tobytes()

    if who == "spanloom":
        return Trial(lambda: encode_all(tok, texts, threads=2), evidence, size(texts))

    processes = [start_half(shape, half, core) for half, core in enumerate(os.sched_getaffinity(0))]

    def wait_for_both():
        for process in processes:
            if not process.stdout.readline():
                raise SystemExit("one of the two processes failed")

    def run_both():
        for process in processes:
            process.stdin.write(b"go\n")
        wait_for_both()

    wait_for_both()
    return Trial(run_both, evidence, size(texts))


def made_up_words(count):
    """Different words of four syllables. Each is a number in base 80, with a syllable for each digit."""
    syllables = np.array([consonant + vowel for consonant in "bcdfghlmnprstvwz" for vowel in "aeiou"], dtype=object)
    base = len(syllables)
    numbers = np.random.default_rng(0).choice(base**4, count, replace=False)
    words = syllables[numbers % base]
    for digit in range(1, 4):
        words = words + syllables[numbers // base**digit % base]
    return words


@race(peers=["gigatoken", "fastokens"], oracle="tokenizers", memory=True)
def stream(who):
    """English with every fifth word made up: 5.3 million different ones, ten times what the cache holds. GPT-2."""
    english = " ".join(documents("en")).split()
    made_up = made_up_words(5_300_000)
    texts = []
    # Each text has 400 words, of which 80 are made up.
    for at in range(0, len(made_up), 80):
        start = 5 * at % (len(english) - 400)
        words = english[start : start + 400]
        words[::5] = made_up[at : at + 80]
        texts.append(" ".join(words))
    library = encoder(who, "gpt2")

    def work():
        speeds = []
        for indices in np.array_split(np.arange(len(texts)), 10):
            tenth = texts[indices[0] : indices[-1] + 1]
            start = time.perf_counter()
            for batch in batches(tenth):
                library.encode(batch)
            seconds = time.perf_counter() - start
            speeds.append(sum(map(len, tenth)) / seconds / 1e6)
        return speeds

    def evidence():
        return [int(id) for id in library.flat_ids(library.encode(texts[:200]))]

    def remark(speeds):
        return f"{speeds[0]:.0f} MB/s in the first tenth, {speeds[-1]:.0f} in the last"

    return Trial(work, evidence, size(texts), remark=remark)


@race(peers=["tokenizers"], cells=[("gpt2", "en"), ("bert", "en"), ("xlmr", "en")])
def reference(who, model, text):
    """Against `tokenizers` 0.23.3, which also gives offsets and word ids. It gets the first 2 MB only."""
    texts = documents(text)
    if who == "tokenizers":
        texts = texts[:1000]
    return in_batches(who, model, texts, passes=1)


@race(peers=["gigatoken"], cells=[("llama3_1",), ("gemma3",)])
def decoding(who, model):
    """One call for each document, from a list of ids as servers hold them."""
    texts = documents("en")[:4000]
    rows = [row.ids.tolist() for row in load("spanloom", model).encode_batch(texts, add_special_tokens=False)]
    tok = load(who, model)
    tok.decode(rows[0])

    def evidence():
        # gigatoken gives bytes.
        return [text if isinstance(text, str) else text.decode() for text in map(tok.decode, rows)]

    return Trial(lambda: [tok.decode(row) for row in rows], evidence, size(texts))


@race(peers=["tokenizers"])
def runs(who):
    """Runs of 100,000 times one character, as in tables and logs. Llama 3.1."""
    tok = load(who, "llama3_1")
    texts = [mark * 100_000 + "x" for mark in " -=\n*"]

    def evidence():
        return [[int(id) for id in tok.encode(text).ids] for text in texts]

    return Trial(lambda: [tok.encode(text) for text in texts], evidence, size(texts))


@race(peers=["tokenizers"], cells=[("gpt2",), ("bert",), ("xlmr",), ("llama3_1",), ("gemma3",)])
def loading(who, model):
    """From a tokenizer.json to the first encoding."""
    library = importlib.import_module(who)
    path = model_file(model)

    def work():
        return [int(id) for id in library.Tokenizer.from_file(path).encode("We saw a zebra").ids]

    return Trial(work, work)


@race(peers=["tokenizers"], cells=[("gpt2",), ("bert",), ("xlmr",)], memory=True)
def document(who, model):
    """One English document of 10 MB, with spans. Memory is what encoding adds to the process, cache included."""
    tok = load(who, model)
    text = "\n".join(documents("en"))[:10_000_000]
    return Trial(lambda: tok.encode(text), lambda: [int(id) for id in tok.encode(text[:500_000]).ids], size([text]))
