"""The command, from a file to a file."""

import dataclasses
import itertools
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from harness import Trial, race
from models import model_file
from texts import documents

FOLDER = tempfile.TemporaryDirectory()
# Each program reports its own peak, since a child's `ru_maxrss` starts from its parent's.
PRINT_PEAK_KIB = r"""
import atexit, re
@atexit.register
def print_peak():
    print(re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""
# Each takes the model, the input and the output as its arguments.
PROGRAMS = {
    "spanloom": """
import sys, spanloom.__main__
sys.argv = ["spanloom", "encode", "-m", sys.argv[1], sys.argv[2], "-o", sys.argv[3]]
spanloom.__main__.main()
""",
    "datasets": """
import sys, datasets, tokenizers
tok = tokenizers.Tokenizer.from_file(sys.argv[1])
def encode(batch):
    rows = tok.encode_batch(batch["text"])
    return {"ids": [r.ids for r in rows], "spans": [r.offsets for r in rows], "word_ids": [r.word_ids for r in rows]}
texts = datasets.Dataset.from_json(sys.argv[2], cache_dir=sys.argv[3] + ".cache")
texts.map(encode, batched=True, remove_columns=["text"]).to_parquet(sys.argv[3])
""",
}


def json_lines(name, size):
    """English documents, again and again until the file is that large."""
    path = Path(FOLDER.name, name)
    lines = [json.dumps({"text": text}) + "\n" for text in documents("en")]
    with path.open("w") as file:
        written = 0
        for line in itertools.cycle(lines):
            if written >= size:
                break
            written += file.write(line)
    return path


@dataclasses.dataclass
class Converted:
    path: Path
    peak_megabytes: float
    """The peak memory of the whole process."""


def convert(who, source):
    target = source.with_suffix(".parquet")
    line = [sys.executable, "-c", PRINT_PEAK_KIB + PROGRAMS[who], model_file("gpt2"), source, target]
    printed = subprocess.run(line, check=True, capture_output=True).stdout
    peak_kib = int(printed.split()[-1])
    return Converted(target, peak_kib * 1024 / 1e6)


@race(peers=["datasets"], cells=[("100",), ("1000",)], cores=2)
def parquet(who, megabytes):
    """`spanloom encode` on so many MB of JSON Lines, against `datasets.map` with 0.23.3, which always gets 100 MB."""
    source = json_lines("all.jsonl", 1e6 * (int(megabytes) if who == "spanloom" else 100))

    def evidence():
        converted = convert(who, json_lines("some.jsonl", 5e6))
        return pq.read_table(converted.path)["ids"].to_pylist()

    def remark(converted):
        return f"peak {converted.peak_megabytes:.0f} MB, file {converted.path.stat().st_size / 1e6:.0f} MB"

    return Trial(lambda: convert(who, source), evidence, source.stat().st_size, remark=remark)
