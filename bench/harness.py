"""Races. Every run is a fresh process, contestants alternate, and a figure is the median of the rounds.

A race is a function of the contestant's name and a cell. It sets up and returns a `Trial`. Before any timing, each
contestant's evidence is compared with the oracle's: a peer that differs is left out, and spanloom differing is fatal.
"""

import dataclasses
import hashlib
import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

ROUNDS = int(os.environ.get("ROUNDS", 3))
RACES = {}


@dataclasses.dataclass
class Trial:
    work: Callable[[], object]
    evidence: Callable[[], object]
    """Something made from real output, which must equal the oracle's."""
    amount: float = 0
    """Bytes of input, if the figure is a speed. Otherwise it is the time."""
    passes: int = 1
    remark: Callable[[object], str] = lambda result: ""
    """A figure of quality, from the result of the work."""


def race(*, peers, cells=((),), oracle=None, cores=1, memory=False):
    """Registers a race. `peers` may depend on the cell; the oracle is the first peer unless it is named."""

    def register(function):
        RACES[function.__name__] = (function, peers, cells, oracle, cores, memory)
        return function

    return register


def memory_kib(field):
    return next(
        int(line.split()[1]) for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field)
    )


def contestant(name, who, mode, *cell):
    """The body of one process. Prints its result as JSON."""
    function, *_, cores, _ = RACES[name]
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])
    trial = function(who, *cell)
    if mode == "verify":
        return print(json.dumps(hashlib.sha256(repr(trial.evidence()).encode()).hexdigest()))
    Path("/proc/self/clear_refs").write_text("5")
    before, seconds = memory_kib("VmRSS"), []
    for _ in range(trial.passes):
        start = time.perf_counter()
        result = trial.work()
        seconds.append(time.perf_counter() - start)
    memory = (memory_kib("VmHWM") - before) * 1024
    print(json.dumps({"seconds": seconds, "amount": trial.amount, "memory": memory, "remark": trial.remark(result)}))


def spawn(name, who, mode, cell):
    cores = str(RACES[name][4])
    limits = dict.fromkeys(("RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"), cores)
    line = [sys.executable, sys.argv[0], "--contestant", name, who, mode, *cell]
    done = subprocess.run(line, env=os.environ | limits, capture_output=True, text=True)
    if done.returncode and (mode != "verify" or who == "spanloom"):
        raise SystemExit(f"{name} {cell}: {who} failed\n{done.stderr}")
    return None if done.returncode else json.loads(done.stdout.splitlines()[-1])


def figure(seconds, amount):
    if amount:
        return f"{amount / seconds / 1e6:.{0 if amount / seconds > 1e7 else 1}f} MB/s"
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


def run(name, cells=None):
    """Prints a Markdown table. Ratios are to the fastest peer that gave the right output."""
    function, peers, own_cells, oracle, _, memory = RACES[name]
    print(f"\n### {name}\n\n{function.__doc__}\n\n| Case | spanloom | Fastest peer | Ratio |\n|---|--:|--:|--:|")
    for cell in cells or own_cells:
        names = peers(*cell) if callable(peers) else peers
        evidence = {
            who: spawn(name, who, "verify", cell) for who in dict.fromkeys(["spanloom", oracle or names[0], *names])
        }
        if evidence["spanloom"] != evidence[oracle or names[0]]:
            raise SystemExit(f"{name} {cell}: spanloom's output is wrong")
        runs = {who: [] for who in ["spanloom", *names] if evidence[who] == evidence["spanloom"]}
        left_out = "".join(f"; {who} fails or differs" for who in names if who not in runs)
        for _ in range(ROUNDS):
            for who, results in runs.items():
                results.append(spawn(name, who, "time", cell))
        label = " ".join(Path(part).parent.name or part for part in cell) or name
        passes, amounts = (
            len(runs["spanloom"][0]["seconds"]),
            {who: results[0]["amount"] for who, results in runs.items()},
        )
        for index in range(passes):
            seconds = {
                who: statistics.median(run["seconds"][index] for run in results) for who, results in runs.items()
            }
            cost = {who: seconds[who] / (amounts[who] or 1) for who in runs}
            best = min(runs.keys() - {"spanloom"}, key=cost.get)
            ours, theirs = (figure(seconds[who], amounts[who]) for who in ("spanloom", best))
            case = label + (f", pass {index + 1}" if passes > 1 else "")
            print(
                f"| {case} | {ours} | {theirs} ({best}{left_out}) | {cost[best] / cost['spanloom']:.2f} |", flush=True
            )
        if runs["spanloom"][0]["remark"]:
            print(
                f"| {label}, result | {runs['spanloom'][0]['remark']} | {runs[best][0]['remark']} ({best}) | |",
                flush=True,
            )
        if memory:
            ours, theirs = (max(run["memory"] for run in runs[who]) for who in ("spanloom", best))
            shown = [
                f"{peak / 1e6:.0f} MB" + (f", {peak / amounts[who]:.1f} per byte" if amounts[who] else "")
                for who, peak in (("spanloom", ours), (best, theirs))
            ]
            print(
                f"| {label}, peak memory | {shown[0]} | {shown[1]} ({best}) | {theirs / max(ours, 1):.2f} |", flush=True
            )
