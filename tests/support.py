"""Models, texts and small helpers that the tests share."""

import functools
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import spanloom
import tokenizers
from huggingface_hub import hf_hub_download, try_to_load_from_cache

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
MODELS = {
    "gpt2": "openai-community/gpt2",
    "roberta": "FacebookAI/roberta-base",
    "bert": "google-bert/bert-base-uncased",
    "mbert": "google-bert/bert-base-multilingual-cased",
    "xlmr": "FacebookAI/xlm-roberta-base",
    "t5": "google-t5/t5-small",
    "smollm2": "HuggingFaceTB/SmolLM2-135M-Instruct",
}
# The code that a toolkit replaces ran a bad configuration file and raised these. The toolkit raises `ValueError`.
AS_VALUE_ERROR = ("NameError", "SyntaxError", "UnboundLocalError")
# The flags that every added token of a tokenizer.json must have.
FLAGS = dict(single_word=False, lstrip=False, rstrip=False, normalized=False, special=False)
# Every generator of random test data starts from this. Set SPANLOOM_SEED to try other data.
SEED = int(os.environ.get("SPANLOOM_SEED", 0))


@functools.cache
def model_file(name, file="tokenizer.json"):
    """The path of a model's file, which is downloaded if need be. `name` is a key of MODELS or a name on the hub."""
    repo = MODELS.get(name, name)
    cached = try_to_load_from_cache(repo, file)
    return Path(cached if isinstance(cached, str) else hf_hub_download(repo, file))


def model_json(name):
    return json.loads(model_file(name).read_text(encoding="utf-8"))


@functools.cache
def load(name):
    return spanloom.Tokenizer.from_pretrained(MODELS.get(name, name))


@functools.cache
def reference(name):
    """The model as `tokenizers` loads it. Tests share the result, so copy it before you change its settings."""
    return tokenizers.Tokenizer.from_file(str(model_file(name)))


def json_rows(text):
    # `splitlines` would also split at characters such as U+2028, which JSON strings may hold.
    return [json.loads(line) for line in text.split("\n") if line]


def cases(name):
    return json_rows((DATA / f"{name}.jsonl").read_text(encoding="utf-8"))


HARD_TEXTS = [case["text"] for case in cases("hard_texts")]


def plain(value):
    """Arrays, tuples and mappings as JSON would give them back."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "items"):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value


def minus_one(values):
    """Writes "none" as spanloom does, where `tokenizers` has `None`."""
    return [-1 if value is None else value for value in values]


def positions_in(ranges):
    return {position for start, end in ranges for position in range(start, end)}


def assert_contract(encoding, text):
    """Spans are in range and in order, extents tile the text, and each visible character is accounted for."""
    spans = plain(encoding.spans)
    assert all(0 <= start <= end <= len(text) for start, end in spans)
    starts = [start for start, _ in spans]
    ends = [end for _, end in spans]
    assert starts == sorted(starts)
    assert ends == sorted(ends)

    extents = plain(encoding.extents)
    if extents:
        covered = 0
        for start, end in extents:
            assert covered == start <= end
            covered = end
        assert covered == len(text.encode())

    kept = positions_in(spans)
    dropped = positions_in(encoding.dropped)
    assert not kept & dropped
    assert all(char.isspace() or at in kept or at in dropped for at, char in enumerate(text))


def command(*arguments, stdin="", code=0, **options):
    """Runs `spanloom`, and checks its exit code."""
    line = [sys.executable, "-m", "spanloom", *map(str, arguments)]
    done = subprocess.run(line, input=stdin, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == code, done.stderr
    return done


def is_equal(case, got, want):
    return got == want


def check_cases(name, call, legacy=False, agrees=is_equal, check_open_case=None):
    """Runs `call(input, **args)` on every case of a file in tests/data.

    A case's `output` is what the replaced code gave. If the case names a `fault` in that, only `legacy` must give it,
    and the default must give `right`. A faulty case with no `right` is open: it has no single correct value, so the
    caller must judge it with `check_open_case(case)`. An expected failure names a class of the exception.
    """
    all_cases = cases(name)
    assert len(all_cases) > 100
    for case in all_cases:
        if legacy or "fault" not in case:
            want = case["output"]
        elif "right" in case:
            want = case["right"]
        else:
            assert check_open_case, f"nothing checks {case}"
            check_open_case(case)
            continue

        options = dict(case["args"])
        if legacy:
            options["legacy"] = True
        if isinstance(want, dict) and "error" in want:
            with pytest.raises(Exception) as caught:
                call(case["input"], **options)
            accepted = {want["error"]}
            if want["error"] in AS_VALUE_ERROR:
                accepted.add("ValueError")
            assert any(kind.__name__ in accepted for kind in caught.type.__mro__), case
        else:
            got = plain(call(case["input"], **options))
            assert agrees(case, got, want), case
