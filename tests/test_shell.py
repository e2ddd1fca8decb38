"""The command as a step in a pipeline: its output harms nothing and matches its name, and its input may be slow."""

import gzip
import json
import os
import pty
import select
import shlex
import signal
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import spanloom
from support import DATA, command

PROGRAM = [sys.executable, "-m", "spanloom"]
RECORD = '{"text": "my only copy"}\n'
# A generous bound on waiting for something that otherwise never comes.
PATIENCE = 60


def shell(line, folder):
    return subprocess.run(
        line.replace("spanloom", shlex.join(PROGRAM)), shell=True, cwd=folder, capture_output=True, text=True
    )


@pytest.mark.parametrize(
    "line",
    [
        "spanloom encode d/a.jsonl -o d/a.jsonl",
        "spanloom chunk d -o d/a.jsonl",
        "spanloom count d/a.jsonl -o link",
        "spanloom words hard -o d/a.jsonl",
        "spanloom vocab -o d/a.jsonl < d/a.jsonl",
        "spanloom chunk d/a.jsonl >> d/a.jsonl",
        "spanloom chunk d -o /dev/stdout >> d/a.jsonl",
        "spanloom train d/a.jsonl -o d/a.jsonl",
        "spanloom template learn d -o d/a.jsonl",
        "spanloom template encode -v d/a.jsonl -t a -o d/a.jsonl",
        "spanloom show -m d/a.jsonl a -o d/a.jsonl",
        "spanloom dna windows -m x d/a.jsonl -o link",
        "spanloom encode out.rows.jsonl -o out.npy",
    ],
)
def test_an_input_is_never_the_output(line, tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/a.jsonl").write_text(RECORD)
    (tmp_path / "link").symlink_to("d/a.jsonl")
    for name in ("hard", "out.rows.jsonl"):
        os.link(tmp_path / "d/a.jsonl", tmp_path / name)
    done = shell(line, tmp_path)
    assert done.returncode == 1
    assert "both an input and the output" in done.stderr
    assert (tmp_path / "d/a.jsonl").read_text() == RECORD


def test_a_run_does_not_read_what_the_shell_has_opened_for_it(tmp_path):
    (tmp_path / "a.jsonl").write_text(RECORD)
    assert shell("spanloom count . > z.txt 2> z.log", tmp_path).returncode == 0
    assert (tmp_path / "z.txt").read_text() == "3\n"


def test_standard_output_by_name_goes_on_where_it_stands(tmp_path):
    shell(
        "echo a > log; spanloom count -t hi -o /dev/stdout >> log; spanloom count -t hi -o /dev/fd/5 5>> log", tmp_path
    )
    shell("(echo a; spanloom count -t hi -o /dev/stdout; echo b) > shared", tmp_path)
    assert [(tmp_path / name).read_text() for name in ("log", "shared")] == ["a\n1\n1\n", "a\n1\nb\n"]


def test_names_mean_what_they_say(tmp_path):
    command("count", "-t", "a b", "-o", tmp_path / "c.parquet")
    command("decode", "-t", "64", "-o", tmp_path / "d.parquet")
    assert [pq.read_table(tmp_path / f"{name}.parquet").to_pylist() for name in "cd"] == [
        [{"n_tokens": 2}],
        [{"text": "a"}],
    ]
    command("dna", "windows", "-m", DATA / "dna", "-o", tmp_path / "w.bed.gz", stdin=">a\nACGT\n")
    assert gzip.decompress((tmp_path / "w.bed.gz").read_bytes()) == b"a\t0\t4\ta:0-4\t0\t+\n"
    command("show", "a", "-o", tmp_path / "p.html.gz")
    assert gzip.decompress((tmp_path / "p.html.gz").read_bytes()).lower().startswith(b"<!doctype")
    command("encode", "-t", "hi", "-o", tmp_path / "o.jsonl.zst")
    has_checksum = (tmp_path / "o.jsonl.zst").read_bytes()[4] & 4
    assert has_checksum


@pytest.mark.parametrize(
    "line",
    [
        "show -o a.parquet",
        "vectors -o a.parquet",
        "train -o a.parquet",
        "template learn -o a.npy",
        "dna windows -m x --bed -o a.parquet",
        "count -o a.npy",
        "encode -o a.jsonl.bz2",
        "encode -o a.parquet.gz",
        "encode -o new/",
        "vectors -o missing/a.bin",
    ],
)
def test_an_output_that_cannot_be_is_refused_before_the_input_is_read(line, tmp_path):
    done = command(*line.split(), stdin='{"bad": ', code=1, cwd=tmp_path)
    assert line.split()[-1] in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_new_folder_for_a_model(tmp_path):
    command("train", "-t", "hello there", "-o", "model/", cwd=tmp_path)
    assert spanloom.Tokenizer.from_pretrained(tmp_path / "model").encode("hello").tokens == ["hello"]


def test_a_link_to_a_file_that_is_yet_to_be_made_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("target")
    command("count", "-t", "hi", "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "1\n"


def test_a_write_protected_file_is_kept(tmp_path):
    (tmp_path / "kept").write_text("old")
    (tmp_path / "kept").chmod(0o444)
    as_user = "setpriv --bounding-set=-dac_override --inh-caps=-all " if os.geteuid() == 0 else ""
    done = shell(as_user + "spanloom count -t hi -o kept", tmp_path)
    assert "make it writable" in done.stderr
    assert (tmp_path / "kept").read_text() == "old"


def test_notes_stay_out_of_the_output_when_standard_error_is_closed(tmp_path):
    (tmp_path / "a.txt").write_text("a b\n\nc\n")
    assert shell("spanloom encode a.txt -o o.npy 2>&-", tmp_path).returncode == 0
    assert np.load(tmp_path / "o.npy").tolist() == [64, 275, 66]


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        (["count"], b"a\nand half a li"),
        (["decode"], b"64\n"),
        (["show"], b"a\n"),
        (["chunk", "--format", "csv"], b'id,text\n1,a\n2,"half\n'),
        (["words", "--conll"], b"Oslo\tB-LOC\nis\tO\n\nhalf\tO\n"),
        (["dna", "windows", "-m", DATA / "dna"], b">a\nACGT\n>b\nAC\n"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_rows_come_out_while_the_pipe_is_still_open(line, sent):
    with subprocess.Popen([*PROGRAM, *line], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(sent)
        ready, _, _ = select.select([process.stdout], [], [], PATIENCE)
        first = ready and process.stdout.read(1)
        process.kill()
    assert first


def test_one_ctrl_d_ends_the_input():
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*PROGRAM, "count"], stdin=theirs, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        os.write(ours, b"hello there\n\x04")
        try:
            assert process.communicate(timeout=PATIENCE)[0] == b"2\n"
        finally:
            process.kill()


def run_beside_a_silent_pipe(program, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    start = "import gzip, pathlib, signal, threading, time\nfrom spanloom import corpus\npipe = pathlib.Path('pipe')\n"
    return subprocess.run([sys.executable, "-c", start + program], cwd=tmp_path, capture_output=True, timeout=PATIENCE)


def test_waiting_for_a_writer_heeds_ctrl_c(tmp_path):
    program = "threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()\ncorpus.count_words(pipe)"
    assert run_beside_a_silent_pipe(program, tmp_path).returncode == -signal.SIGINT


def test_waiting_survives_harmless_signals(tmp_path):
    program = """
def trickle():
    with open(pipe, "wb", 0) as sink:
        for byte in gzip.compress(b'[{"text": "a b a"}]'):
            time.sleep(0.01)
            sink.write(bytes([byte]))
threading.Thread(target=trickle).start()
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
print(corpus.count_words(pipe))
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    assert run_beside_a_silent_pipe(program, tmp_path).stdout == b"{'a': 2, 'b': 1}\n"


def test_users_text_in_a_message_is_escaped(tmp_path):
    title = "\x1b]0;hi\x07"
    (tmp_path / f"{title}\n.jsonl").write_text("{bad\n")
    runs = [
        command("count", tmp_path, code=1),
        command("decode", stdin=title, code=1),
        command("count", f"--{title}", code=2),
        command("dna", "windows", "-m", DATA / "dna", stdin=f">{title}\nACGTZ\n"),
        command("label", stdin=json.dumps({"text": "hi", "entities": [[0, 2, title]]})),
    ]
    assert all("\x1b" not in done.stderr and done.stderr for done in runs)
    assert runs[0].stderr.count("\n") == 1


def test_a_suggested_flag_is_safe_to_paste():
    done = command("label", stdin=json.dumps({"text": "hi", "entities": [[0, 2, "it's $(x)"]]}))
    assert shlex.split(done.stderr.partition("--names")[2]) == ["O,B-it's $(x),I-it's $(x)"]
