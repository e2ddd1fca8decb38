"""Runs races between spanloom and its peers, and prints the results as Markdown tables.

A race is a function that takes a contestant's name and a cell, sets up, and returns a `Trial`. A cell is a tuple of
strings that picks one case, such as a model and a kind of text.

Before any timing, each contestant's evidence is compared with that of the oracle, the library that is trusted to be
right. A peer that differs is left out, and spanloom differing is fatal. Every run is a fresh process, contestants
alternate, and a figure is the median of the rounds.
"""

import dataclasses
import hashlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", 3))
RACES = {}
US = "spanloom"


@dataclasses.dataclass
class Trial:
    """What one contestant does in one cell."""

    work: Callable[[], object]
    """The part that is timed."""
    evidence: Callable[[], object]
    """Something made from real output, which must equal the oracle's."""
    amount: float = 0
    """Bytes of input, if the figure is a speed. Otherwise it is the time."""
    passes: int = 1
    """How often one process does the work. Each pass gets its own figure, so later ones show a warm cache."""
    remark: Callable[[object], str] = lambda result: ""
    """A figure of quality, from the result of the work."""


@dataclasses.dataclass
class Race:
    set_up: Callable[..., Trial]
    peers: list[str] | Callable[..., list[str]]
    """The other contestants, or a function that gives them for a cell."""
    cells: Sequence[tuple[str, ...]] = ((),)
    oracle: str | None = None
    """The first peer, unless it is named."""
    cores: int = 1
    memory: bool = False
    """Whether to report peak memory."""


@dataclasses.dataclass
class Result:
    """The figures of one contestant in one cell, over all rounds."""

    seconds: list[float]
    """The median time of each pass."""
    amount: float
    memory: int
    remark: str

    def cost(self, pass_index):
        """Seconds for each byte, since contestants may get different amounts of input."""
        return self.seconds[pass_index] / (self.amount or 1)

    def speed_or_time(self, pass_index):
        seconds = self.seconds[pass_index]
        if self.amount:
            speed = self.amount / seconds / 1e6
            return f"{speed:.0f} MB/s" if speed > 10 else f"{speed:.1f} MB/s"
        return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"

    def peak(self):
        text = f"{self.memory / 1e6:.0f} MB"
        if self.amount:
            text += f", {self.memory / self.amount:.1f} per byte"
        return text


def race(**settings):
    """Registers a race under its function's name. The settings are fields of `Race`."""

    def register(function):
        RACES[function.__name__] = Race(function, **settings)
        return function

    return register


def memory_bytes(field):
    for line in Path("/proc/self/status").read_text().splitlines():
        if line.startswith(field):
            return int(line.split()[1]) * 1024
    raise KeyError(field)


def contestant(name, who, mode, *cell):
    """The body of one process. It prints JSON: a digest of the evidence if `mode` is "verify", or else its timings."""
    cores = sorted(os.sched_getaffinity(0))[-RACES[name].cores :]
    os.sched_setaffinity(0, cores)
    trial = RACES[name].set_up(who, *cell)
    if mode == "verify":
        digest = hashlib.sha256(repr(trial.evidence()).encode()).hexdigest()
        print(json.dumps(digest))
        return

    # This resets the peak, VmHWM, so that the set-up does not count.
    Path("/proc/self/clear_refs").write_text("5")
    memory_before = memory_bytes("VmRSS")
    seconds = []
    for _ in range(trial.passes):
        start = time.perf_counter()
        output = trial.work()
        seconds.append(time.perf_counter() - start)
    memory = memory_bytes("VmHWM") - memory_before
    print(json.dumps({"seconds": seconds, "amount": trial.amount, "memory": memory, "remark": trial.remark(output)}))


def spawn(name, who, mode, cell):
    """Runs `contestant` in a new process. Only a peer may fail, and only to verify, which gives `None`."""
    limits = dict.fromkeys(("RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), str(RACES[name].cores))
    line = [sys.executable, sys.argv[0], "--contestant", name, who, mode, *cell]
    done = subprocess.run(line, env=os.environ | limits, capture_output=True, text=True)
    if done.returncode == 0:
        return json.loads(done.stdout.splitlines()[-1])
    if mode == "verify" and who != US:
        return None
    raise SystemExit(f"{name} {cell}: {who} failed\n{done.stderr}")


def correct_peers(name, cell, peers):
    """The peers whose output is the oracle's."""
    oracle = RACES[name].oracle or peers[0]
    evidence = {who: spawn(name, who, "verify", cell) for who in dict.fromkeys([US, oracle, *peers])}
    if evidence[US] != evidence[oracle]:
        raise SystemExit(f"{name} {cell}: spanloom's output is wrong")
    return [who for who in peers if evidence[who] == evidence[oracle]]


def measure(name, cell, contestants):
    """Gives each contestant's `Result`."""
    runs = {who: [] for who in contestants}
    for _ in range(ROUNDS):
        for who in contestants:
            runs[who].append(spawn(name, who, "time", cell))

    results = {}
    for who, rounds in runs.items():
        times_by_pass = zip(*(one["seconds"] for one in rounds))
        results[who] = Result(
            seconds=[statistics.median(times) for times in times_by_pass],
            amount=rounds[0]["amount"],
            memory=max(one["memory"] for one in rounds),
            remark=rounds[0]["remark"],
        )
    return results


def print_row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def run_cell(name, cell):
    peers = RACES[name].peers
    if callable(peers):
        peers = peers(*cell)
    correct = correct_peers(name, cell, peers)
    left_out = "".join(f"; {who} fails or differs" for who in peers if who not in correct)
    results = measure(name, cell, [US, *correct])
    ours = results[US]

    # A model that is given as a path is labelled with the name of its folder.
    label = " ".join(Path(part).parent.name or part for part in cell) or name
    passes = len(ours.seconds)
    for index in range(passes):
        costs = {who: results[who].cost(index) for who in correct}
        fastest = min(costs, key=costs.get)
        theirs = results[fastest]
        case = f"{label}, pass {index + 1}" if passes > 1 else label
        ratio = theirs.cost(index) / ours.cost(index)
        peer_figure = f"{theirs.speed_or_time(index)} ({fastest}{left_out})"
        print_row(case, ours.speed_or_time(index), peer_figure, f"{ratio:.2f}")

    # These rows compare with the fastest peer of the last pass.
    if ours.remark:
        print_row(f"{label}, result", ours.remark, f"{theirs.remark} ({fastest})", "")
    if RACES[name].memory:
        ratio = theirs.memory / max(ours.memory, 1)
        print_row(f"{label}, peak memory", ours.peak(), f"{theirs.peak()} ({fastest})", f"{ratio:.2f}")


def run(name, cells=None):
    """Prints a race's table. Ratios are to the fastest peer that gave the right output."""
    print(f"\n### {name}\n\n{RACES[name].set_up.__doc__}\n")
    print_row("Case", "spanloom", "Fastest peer", "Ratio")
    print("|---|--:|--:|--:|")
    for cell in cells or RACES[name].cells:
        run_cell(name, cell)
