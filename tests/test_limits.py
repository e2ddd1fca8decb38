"""Past a limit, the refusal is quick and clear under a cap on memory."""

import gzip
import json
import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest
from spanloom import Tokenizer, corpus, words
from spanloom.template import TemplateTokenizer, clean_text
from support import FLAGS, command

MODEL = {"type": "WordLevel", "vocab": {"?": 0}, "unk_token": "?"}


def tokenizer(**parts):
    return Tokenizer.from_str(json.dumps({"model": MODEL, **parts}))


def splitting(pattern):
    return tokenizer(pre_tokenizer={"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"})


def added(content):
    return [{"id": 1, "content": content, **FLAGS}]


def framing(ids):
    single = [{"SpecialToken": {"id": "s", "type_id": 0}}] * 4000 + [{"Sequence": {"id": "A", "type_id": 0}}]
    special = {"s": {"id": "s", "ids": ids, "tokens": ["s"] * len(ids)}}
    return {"type": "TemplateProcessing", "single": single, "pair": single, "special_tokens": special}


WHOLE_WORDS = json.dumps({"clean": [{"step": "replace", "pattern": "[A-Z]+", "with": "", "where": "whole_words"}]})
REFUSED = {
    "an exponential pattern": (lambda: splitting(r"(a|aa)+\1b|x").encode("a" * 60 + "cb"), "simplify"),
    "a quadratic pattern": (lambda: splitting("(?:a|b)*[cd]|a").encode("a" * 100_000), "limit of work"),
    "a long pattern": (lambda: splitting("a" * 2_000_000), "limit"),
    "a long added token": (lambda: tokenizer(added_tokens=added("a" * 5000)), "limit is 4096"),
    "framing tokens": (lambda: tokenizer(post_processor=framing([0] * 4000)), "at most 4096"),
    "nesting": (lambda: Tokenizer.from_str('{"normalizer": ' + "[" * 100_000), "."),
    "a quadratic rule": (lambda: clean_text("A" * 100_000 + "1", rules=WHOLE_WORDS), "limit of work"),
    "rules from a later release": (lambda: clean_text("ab", rules='{"version": 2, "clean": []}'), "upgrade"),
    "a long phrase": (lambda: TemplateTokenizer.from_phrases(["A" * 20_000]), "limit"),
    "a window": (lambda: corpus.build_cooccurrence_matrix(["a"] * 5000, {"a": 0}, 4000), "limit of 1000"),
    "overlapping spans": (lambda: words.calculate_spans([(0, 9)] * 3000, [(0, 9)] * 3000), "overlap"),
}


def refuse_in_little_memory(name):
    if sys.platform == "linux":
        import resource

        pages_in_use = int(Path("/proc/self/statm").read_text().split()[0])
        cap = pages_in_use * os.sysconf("SC_PAGESIZE") + (256 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    call, mention = REFUSED[name]
    with pytest.raises(ValueError, match=mention):
        call()


@pytest.mark.filterwarnings("ignore:.*is multi-threaded")
@pytest.mark.parametrize("name", REFUSED)
def test_what_is_past_a_limit_is_refused(name):
    """The call has a process of its own, so that a missing limit fails this test and does not exhaust the machine."""
    child = multiprocessing.get_context("fork").Process(target=refuse_in_little_memory, args=[name])
    child.start()
    child.join(timeout=60)
    child.kill()
    assert child.exitcode == 0


def test_a_long_search_within_the_limit_is_finished():
    text = "ab " * 200_000
    assert len(splitting("[ab]+[cd]|[xy]").encode(text + "x" + text).ids) == 3


def test_a_compression_bomb(tmp_path):
    (tmp_path / "model.json").write_text(tokenizer().to_str())
    (tmp_path / "bomb.txt.gz").write_bytes(gzip.compress(b"a" * (1 << 24)) * 60)
    assert "500 times" in command("count", "-m", tmp_path / "model.json", tmp_path / "bomb.txt.gz", code=1).stderr


def test_a_row_that_opens_and_closes_a_quote_on_every_line(tmp_path):
    (tmp_path / "model.json").write_text(tokenizer().to_str())
    (tmp_path / "a.csv").write_text('text,b\n"a\n' + '","\n' * 100_000 + '"\n')
    assert "100001 cells" in command("count", "-m", tmp_path / "model.json", tmp_path / "a.csv", code=1).stderr


# Each call needs more than the 20 MiB that it is left. What it works on is made beforehand, by one of these.
TEXTS = "texts = ['? ' * 5000] * 1500"
BATCH = f"{TEXTS}; batch = tok.encode_batch(texts, threads=1)"
NUMBERS = f"{BATCH}; numbers = numpy.zeros(len(batch.ids), numpy.int64)"
SCORES = f"{BATCH}; scores = numpy.zeros(len(batch.ids), numpy.float32)"
BASES = "bases = 'ACGT' * 1_000_000"
COUNTS = "counts = spanloom.corpus.cooccurrence([' '.join(f'w{n}' for n in range(5000))], threads=1)"
HUNGRY = {
    "a huge width": ("", "tok.encode_batch(['a']).padded(0, length=2**31)"),
    "padding": (BATCH, "batch.padded(0)"),
    "padded labels": (NUMBERS, "batch.padded(0, labels=numbers)"),
    "encoding": (BATCH, "tok.encode_batch(texts * 3, threads=1)"),
    "windows": (TEXTS, "tok.windows(texts[:10], max_tokens=500, overlap=499, threads=1)"),
    "many short windows": (TEXTS, "tok.windows(texts[:200], max_tokens=1, threads=1)"),
    "type ids": (BATCH, "batch.type_ids"),
    "a mask": (BATCH, "batch.special_tokens_mask"),
    "labels": (BATCH, "batch.label([[]] * len(texts))"),
    "scores": (SCORES, "batch.answers(scores, scores)"),
    "a pickle": (BATCH, "pickle.dumps(batch)"),
    "training": (BASES, "spanloom.train([bases], preset='dna', threads=1)"),
    "vectors": (COUNTS, "counts.vectors(2000, threads=1)"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on memory")
@pytest.mark.parametrize("name", HUNGRY)
def test_memory_that_the_system_refuses_is_an_error(name):
    model = tokenizer(pre_tokenizer={"type": "WhitespaceSplit"}).to_str()
    set_up, call = HUNGRY[name]
    script = f"""
import os, pickle, resource, numpy, spanloom
tok = spanloom.Tokenizer.from_str({model!r})
# The thread's cache cannot be refused gracefully, so it is made before the cap.
tok.encode_batch(["? " * 5000] * 20, threads=1)
{set_up}
cap = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE") + (20 << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    {call}
except MemoryError as error:
    print(error)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120)
    assert "of memory, which the system refuses" in printed
