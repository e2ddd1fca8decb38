"""Ctrl-C stops long work, and leaves things usable."""

import contextlib
import errno
import faulthandler
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time

import pytest
from spanloom import Tokenizer, corpus, train
from spanloom.dna import DnaTokenizer
from spanloom.template import TemplateTokenizer
from support import DATA, SEED, plain

RANDOM = random.Random(SEED)
BASES = "".join(RANDOM.choices("ACGT", k=1_000_000))
WORDS = " ".join(f"w{RANDOM.randrange(3000)}" for _ in range(200_000))
DNA = Tokenizer.from_file(DATA / "dna" / "tokenizer.json")


class Stop(BaseException):
    pass


# The manual promises a second. The rest allows for a busy machine and a build without optimisation.
SECONDS_TO_STOP = 10
SECONDS_TO_GIVE_UP = 60


@contextlib.contextmanager
def interrupted():
    """Sends a signal soon after the work has started, and checks that the work stops in time.

    Python runs a signal's handler only when the work asks it to. If the work never asks, nothing in Python can stop it,
    so `faulthandler` ends the process and prints where it was.
    """

    def stop(*_):
        raise Stop

    old_handler = signal.signal(signal.SIGALRM, stop)
    faulthandler.dump_traceback_later(SECONDS_TO_GIVE_UP, exit=True, file=sys.__stderr__)
    started = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        with pytest.raises(Stop):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, old_handler)
    assert time.monotonic() - started < SECONDS_TO_STOP


def slow_pattern():
    stage = {"type": "Split", "pattern": {"Regex": "(?:a|b){0,40}[cd]|."}, "behavior": "Isolated"}
    model = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}
    return Tokenizer.from_str(json.dumps({"model": model, "pre_tokenizer": stage}))


# Each would take many minutes.
ENDLESS = {
    "one thread": lambda: DNA.count([BASES] * 100_000, threads=1),
    "two threads": lambda: DNA.count([BASES] * 100_000, threads=2),
    "a pattern": lambda: slow_pattern().count(["a" * 10_000_000] * 1000),
    "training": lambda: train([BASES] * 1_000_000, preset="dna"),
    "co-occurrence": lambda: corpus.cooccurrence([WORDS] * 100_000, 1000),
    "learning": lambda: TemplateTokenizer.learn([WORDS] * 1000),
}


@pytest.mark.parametrize("name", ENDLESS)
def test_long_work_is_stopped(name):
    before = plain(DNA.encode(BASES[:5000]).ids)
    with interrupted():
        ENDLESS[name]()
    assert plain(DNA.encode(BASES[:5000]).ids) == before


# The entries of ENDLESS are stopped while they still read their texts. Here `work(small)` does little more than prepare,
# and `work(large)` goes on to a long later phase.
LATE_PHASES = {
    "merging": """
bases = "".join(random.Random(0).choices("ACGT", k=2_000_000))
small, large = 10, 1_000_000
def work(vocab_size):
    spanloom.train([bases], vocab_size, preset="dna", threads=1)
""",
    "the SVD": """
counts = spanloom.corpus.cooccurrence([" ".join(f"w{n}" for n in range(3000))], threads=1)
small, large = 1, 2000
def work(dim):
    counts.vectors(dim, threads=1)
""",
}
# This counts processor time, which other processes do not stretch. It has a process of its own, because a step of an SVD
# goes on in the background.
STOP_A_LATE_PHASE = """
started = time.process_time()
work(small)
delay = 1.5 * (time.process_time() - started) + 0.05

signal.signal(signal.SIGPROF, signal.default_int_handler)
signal.setitimer(signal.ITIMER_PROF, delay)
started = time.process_time()
try:
    work(large)
except KeyboardInterrupt:
    print(time.process_time() - started - delay, flush=True)
    os._exit(0)
raise SystemExit("the work ended before the signal came")
"""


@pytest.mark.parametrize("name", LATE_PHASES)
def test_a_late_phase_is_stopped(name):
    script = "import os, random, signal, time, spanloom" + LATE_PHASES[name] + STOP_A_LATE_PHASE
    seconds_late = float(subprocess.check_output([sys.executable, "-c", script], timeout=SECONDS_TO_GIVE_UP))
    assert seconds_late < 0.5


def test_a_download_is_stopped(monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {
            "ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "HOME": tmp_path,
            "HUB_ETAG_TIMEOUT": 9999,
        }
        for name, value in settings.items():
            monkeypatch.setenv(f"HF_{name}", str(value))
        monkeypatch.setenv("no_proxy", "*")
        with interrupted():
            Tokenizer.from_pretrained("owner/model")


def test_a_reader_that_was_stopped_does_not_go_on_with_a_gap():
    source, sink = os.pipe()
    with open(source, "rb"), open(sink, "wb", buffering=0) as pipe:
        pipe.write(b">one\n" + b"ACGT\n" * 1000)
        batches = DnaTokenizer.from_pretrained(DATA / "dna").fasta_windows(f"/dev/fd/{source}")
        with interrupted():
            next(batches)
    with pytest.raises(ValueError, match="interrupted"):
        next(batches)


@pytest.mark.parametrize("method", ["__iter__", "__arrow_c_array__", "__arrow_c_stream__"])
def test_ctrl_c_in_the_callers_own_code_is_not_disguised(method):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        DNA.encode_batch(type("Column", (), {method: interrupt, "iloc": None})())


def test_first_uses_import_nothing():
    """PyO3 and rust-numpy panic if Ctrl-C comes while they import something."""
    script = f"""
import builtins, spanloom
tok = spanloom.Tokenizer.from_file({str(DATA / "dna" / "tokenizer.json")!r})
def interrupt(*_, **__):
    raise KeyboardInterrupt
builtins.__import__ = interrupt
tok.decode(tok.encode("ACGT").ids), tok.count(["ACGT"])
try:
    spanloom.template.pad_or_trunc([1], -1, legacy=True), spanloom.words.detokenize([""], legacy=True)
except ValueError:
    pass
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=SECONDS_TO_GIVE_UP)


def test_opening_a_genome_lets_other_threads_run(tmp_path):
    """The pipe cannot be opened before this thread opens its other end."""
    os.mkfifo(tmp_path / "genome.fa")
    script = f"""
import threading, time
from spanloom.dna import DnaTokenizer
dna = DnaTokenizer.from_pretrained({str(DATA / "dna")!r})
reader = threading.Thread(target=lambda: print(len(next(dna.fasta_windows("genome.fa")))))
reader.start()
time.sleep(0.3)
with open("genome.fa", "w") as pipe:
    pipe.write(">one\\nACGT\\n")
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True, timeout=60) == "1\n"


def test_os_errors_have_their_number_and_file(tmp_path):
    dna = DnaTokenizer.from_pretrained(DATA / "dna")
    missing = tmp_path / "gone" / "a.json"
    for call in (Tokenizer.from_file, dna.fasta_windows, TemplateTokenizer.from_file, corpus.Cooccurrence.load):
        with pytest.raises(FileNotFoundError) as caught:
            call(missing)
        assert caught.value.errno == errno.ENOENT
        assert caught.value.filename == str(missing)
    if sys.platform == "linux":
        with pytest.raises(OSError) as caught:
            DNA.save("/dev/full")
        assert caught.value.errno == errno.ENOSPC
        assert caught.value.filename == "/dev/full"
