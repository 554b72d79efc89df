"""Run commands side by side, and print what they cost as a Markdown table."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

GATE = str(Path(sys.executable).with_name("rewyn-policy"))


@dataclass(frozen=True)
class Cost:
    cpu: float
    wall: float
    megabytes: float
    output: str


def run_once(command, exits=(0,), **options) -> Cost:
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen([str(part) for part in command], stdout=output, **options)
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read().decode(errors="replace")
    if process.returncode not in exits:
        raise SystemExit(f"{command} exited {process.returncode}:\n{text[:2000]}")
    return Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024, text)


def side_by_side(*commands, runs=5, exits=(0,), **options) -> list[Cost]:
    """The median cost of each command. They take turns, so that a busy moment hits them alike.

    A child's peak memory starts at its parent's size, so keep the calling script small.
    """
    rounds = [[run_once(command, exits, **options) for command in commands] for _ in range(runs)]
    return [
        Cost(
            statistics.median(cost.cpu for cost in costs),
            statistics.median(cost.wall for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
            costs[-1].output,
        )
        for costs in zip(*rounds, strict=True)
    ]


def print_table(header, rows) -> None:
    print("| " + " | ".join(header) + " |\n|" + "---|" * len(header), flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
