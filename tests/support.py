"""Models, texts and small helpers that the tests share."""

import functools
import json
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
AS_VALUE_ERROR = ("NameError", "SyntaxError", "UnboundLocalError")
FLAGS = dict(single_word=False, lstrip=False, rstrip=False, normalized=False, special=False)


@functools.cache
def model_file(name, file="tokenizer.json"):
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
    return tokenizers.Tokenizer.from_file(str(model_file(name)))


def cases(name):
    return [json.loads(line) for line in (DATA / f"{name}.jsonl").read_text(encoding="utf-8").split("\n") if line]


HARD_TEXTS = [case["text"] for case in cases("hard_texts")]


def plain(value):
    """Arrays, tuples and mappings as JSON would give them back."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "items"):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, (list, tuple)) else value


def minus_one(values):
    return [-1 if value is None else value for value in values]


def assert_contract(encoding, text):
    """Spans are in range and in order, extents tile the text, and each visible character is accounted for."""
    spans, extents = plain(encoding.spans), plain(encoding.extents)
    assert all(0 <= start <= end <= len(text) for start, end in spans)
    assert all(list(edge) == sorted(edge) for edge in zip(*spans))
    if extents:
        assert [start for start, _ in extents] + [len(text.encode())] == [0] + [end for _, end in extents]
        assert all(start <= end for start, end in extents)
    kept, lost = ({at for start, end in ranges for at in range(start, end)} for ranges in (spans, encoding.dropped))
    assert not kept & lost
    assert all(char.isspace() or at in kept or at in lost for at, char in enumerate(text))


def command(*arguments, stdin="", code=0, **options):
    """Runs `spanloom`, and checks its exit code."""
    line = [sys.executable, "-m", "spanloom", *map(str, arguments)]
    done = subprocess.run(line, input=stdin, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == code, done.stderr
    return done


def json_rows(text):
    return [json.loads(line) for line in text.split("\n") if line]


def check_cases(name, call, legacy=False, agrees=lambda case, got, want: got == want):
    """Runs `call(input, **args)` on every case of a file. An expected failure names a class of the exception."""
    tried = 0
    for case in cases(name):
        want = case["output"] if legacy or "fault" not in case else case.get("right", ...)
        options = case["args"] | ({"legacy": True} if legacy else {})
        if isinstance(want, dict) and "error" in want:
            with pytest.raises(Exception) as caught:
                call(case["input"], **options)
            kinds = {kind.__name__ for kind in caught.type.__mro__}
            assert want["error"] in kinds or ("ValueError" in kinds and want["error"] in AS_VALUE_ERROR), case
        elif want is not ...:
            assert agrees(case, plain(call(case["input"], **options)), want), case
        tried += 1
    assert tried > 100
