"""Threads, forks, spawned processes and the lifetime of arrays."""

import gc
import multiprocessing
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest
from spanloom import Tokenizer
from support import DATA, SEED, load

RANDOM = random.Random(SEED)


def random_word():
    return "".join(RANDOM.choices("etaoinshé", k=RANDOM.randint(1, 9)))


TEXTS = [" ".join(random_word() for _ in range(300)) for _ in range(200)]


def columns(tokenizer, texts=TEXTS, threads=2):
    batch = tokenizer.encode_batch(texts, threads=threads)
    return [column.tobytes() for column in (batch.ids, batch.spans, batch.word_ids, batch.row_splits)]


def test_threads_share_a_tokenizer():
    tokenizer = load("gpt2")
    parts = [TEXTS[at:] for at in range(0, 160, 10)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda texts: columns(tokenizer, texts, 3), parts))
    assert found == [columns(tokenizer, texts, 1) for texts in parts]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", sorted({"fork", "spawn"} & {*multiprocessing.get_all_start_methods()}))
def test_processes_that_start_during_parallel_work(method):
    tokenizer = load("gpt2")
    wanted = columns(tokenizer)
    with ThreadPoolExecutor(1) as busy:
        work = busy.submit(lambda: [columns(tokenizer) for _ in range(20)])
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map_async(columns, [tokenizer] * 2).get(120) == [wanted] * 2
    assert work.result() == [wanted] * 20


FORKING = f"""
import os, signal, threading, time
import spanloom
dna = spanloom.dna.DnaTokenizer.from_pretrained({str(DATA / "dna")!r})
tok = spanloom.Tokenizer.from_file({str(DATA / "dna" / "tokenizer.json")!r})

def status_of_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(20)
        work()
        os._exit(0)
    return os.waitpid(child, 0)[1]
"""
FORKS = {
    "another thread drops texts": """
texts = [f"A{n}" for n in range(100_000)]
def refuse():
    while True:
        try:
            tok.windows(texts, max_tokens=4, overlap=4)
        except ValueError:
            pass
threading.Thread(target=refuse, daemon=True).start()
for _ in range(100):
    time.sleep(0.002)
    assert status_of_child(lambda: tok.encode("ACGT").ids) == 0
""",
    "another thread reads the file": """
source, sink = os.pipe()
os.write(sink, b">one\\n" + b"ACGT\\n" * 1000)
batches = dna.fasta_windows(f"/dev/fd/{source}")
threading.Thread(target=next, args=[batches], daemon=True).start()
time.sleep(1)
def read():
    try:
        next(batches)
    except ValueError as error:
        os._exit(0 if "forked" in str(error) else 1)
    os._exit(1)
assert status_of_child(read) == 0
""",
}


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
@pytest.mark.parametrize("name", FORKS)
def test_the_child_of_a_fork_never_waits_for_its_parents_threads(name):
    subprocess.run([sys.executable, "-c", FORKING + FORKS[name] + "os._exit(0)"], check=True, timeout=300)


def test_texts_that_are_dropped_without_the_gil_are_let_go():
    tokenizer = load("gpt2")
    text = "".join(["a zebra"] * 3)
    before = sys.getrefcount(text)
    tokenizer.count([text])
    with pytest.raises(ValueError, match="overlap"):
        tokenizer.windows([text], max_tokens=4, overlap=4)
    pa.table(tokenizer.encode_batch([text]))
    tokenizer.encode("The next call lets go of what Arrow dropped.")
    assert sys.getrefcount(text) == before


def test_arrays_outlive_their_batch_and_are_never_reused():
    tokenizer = Tokenizer.from_str(load("gpt2").to_str())
    batch = tokenizer.encode_batch(TEXTS)
    held = [batch.ids, batch.spans[5:], batch.word_ids, batch[3].spans, pa.table(batch)["ids"].chunk(0).values]
    copies = [np.array(array) for array in held]
    del batch
    for at in range(8):
        tokenizer.encode_batch(TEXTS[at:][::-1])
    del tokenizer
    gc.collect()
    assert all(np.array_equal(array, copy) for array, copy in zip(held, copies))


@pytest.mark.weights
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pytorch_loader_workers(method):
    import functools

    from torch.utils.data import DataLoader

    tokenizer = load("gpt2")
    wanted = [columns(tokenizer, TEXTS[at : at + 100]) for at in (0, 100)]
    collate = functools.partial(columns, tokenizer)
    assert list(DataLoader(TEXTS, 100, num_workers=2, collate_fn=collate, multiprocessing_context=method)) == wanted
