"""Races of the DNA toolkit."""

import gzip

import numpy as np
from harness import Trial, race
from race_engine import load
from texts import FOLDER, genome_file, model_file


def windows(path):
    from spanloom.dna import DnaTokenizer

    dna = DnaTokenizer.from_pretrained(model_file("dna"))
    return lambda: (row for batch in dna.fasta_windows(path, 8192, 64) for row in batch)


@race(peers=["tokenizers"])
def genome(who):
    """From the gzipped genome of E. coli 536 to windows of 8,192 tokens."""
    if who == "spanloom":
        rows = windows(genome_file())
    else:
        tok = load(who, "dna")
        tok.enable_truncation(8192, stride=64)

        def rows():
            encoding = tok.encode("".join(gzip.decompress(genome_file().read_bytes()).decode().splitlines()[1:]))
            return [encoding, *encoding.overflowing]

    return Trial(lambda: [row.ids for row in rows()], lambda: [list(map(int, row.ids)) for row in rows()])


@race(peers=["a tenth"], memory=True)
def chromosome(who):
    """One generated record of 250 million bases, against one of 25 million. A linear job has a ratio of 0.10."""
    size = 250_000_000 if who == "spanloom" else 25_000_000
    path = FOLDER / f"generated-{size}.fa"
    if not path.exists():
        lines = np.frombuffer(b"ACGT", "u1")[np.random.default_rng(0).integers(4, size=(size // 100, 101), dtype="u1")]
        lines[:, -1] = ord("\n")
        path.write_bytes(b">generated\n" + lines.tobytes())
    rows = windows(path)

    def work():
        return max(int(row.spans[-2][1]) for row in rows())

    return Trial(work, lambda: work() == size or who)
