"""Races of the DNA toolkit."""

import numpy as np
from harness import Trial, race
from models import model_file
from race_engine import load
from texts import FOLDER, genome_bases, genome_file


def windows(path):
    """Loads the tokenizer, and returns a function that streams the file's windows."""
    from spanloom.dna import DnaTokenizer

    dna = DnaTokenizer.from_pretrained(model_file("dna"))
    return lambda: (row for batch in dna.fasta_windows(path, max_tokens=8192, overlap=64) for row in batch)


@race(peers=["tokenizers"])
def genome(who):
    """From the gzipped genome of E. coli 536 to windows of 8,192 tokens."""
    if who == "spanloom":
        rows = windows(genome_file())
    else:
        tok = load(who, "dna")
        tok.enable_truncation(8192, stride=64)

        def rows():
            encoding = tok.encode(genome_bases())
            return [encoding, *encoding.overflowing]

    return Trial(lambda: [row.ids for row in rows()], lambda: [list(map(int, row.ids)) for row in rows()])


def write_random_record(path, size):
    """Writes FASTA with 100 bases on each line."""
    letters = np.frombuffer(b"ACGT", np.uint8)
    choices = np.random.default_rng(0).integers(4, size=(size // 100, 101), dtype=np.uint8)
    lines = letters[choices]
    lines[:, -1] = ord("\n")
    path.write_bytes(b">generated\n" + lines.tobytes())


@race(peers=["a tenth"], memory=True)
def chromosome(who):
    """One generated record of 250 million bases, against one of 25 million. A linear job has a ratio of 0.10."""
    size = 250_000_000 if who == "spanloom" else 25_000_000
    path = FOLDER / f"generated-{size}.fa"
    if not path.exists():
        write_random_record(path, size)
    rows = windows(path)

    def last_base():
        # A window's last token is [EOS], so the one before it ends its bases.
        return max(int(row.spans[-2][1]) for row in rows())

    def evidence():
        # A failure names its contestant, so that two failures do not agree.
        return "whole" if last_base() == size else f"{who} lost bases"

    return Trial(last_base, evidence)
