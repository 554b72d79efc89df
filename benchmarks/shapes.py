"""Rules, reports, signing and replay, on results of several shapes and two sizes.

usage: python benchmarks/shapes.py

The last column is the growth in CPU for ten times the trials. Above 10, something is not linear.
"""

import json
import random
import tempfile
from pathlib import Path

from measure import GATE, Cost, print_table, run_once, side_by_side

SIZES = 10_000, 100_000
# Metrics a case, distinct metrics, distinct tags, trials a case, characters of output, error rate.
SHAPES = {
    "plain": (5, 5, 6, 1, 100, 0),
    "3 trials": (5, 5, 6, 3, 100, 0),
    "50 trials": (5, 5, 6, 50, 100, 0),
    "1% errors": (5, 5, 6, 3, 100, 0.01),
    "50 metrics": (50, 50, 6, 1, 100, 0),
    "1,000 sparse metrics": (6, 1000, 6, 1, 100, 0),
    "10,000 tags": (5, 5, 10_000, 1, 100, 0),
    "long outputs": (5, 5, 6, 1, 5000, 0),
}
KINDS = {
    "require": lambda n: {"require": f"metrics.m{n % 5}.mean >= 0.{70 + n}"},
    "each": lambda n: {"each": f"case.scores.m{n % 5}.value >= 0.0{n}"},
    "where": lambda n: {
        "require": f"metrics.m{n % 5}.mean >= 0.7",
        "where": f"case.latency_ms > {n}00",
    },
    "statistical": lambda n: {"metric": f"m{n % 5}", "max_drop" if n < 5 else "max_rise": 0.02},
    "rego": lambda n: {"rego": "cases.rego" if n == 0 else "facts.rego"},
}
MODULES = {
    "facts.rego": 'deny contains "low" if input.metrics.m0.mean < 0.7',
    "cases.rego": "deny contains c.id if { some c in input.case_list; c.scores.m1.value < 0.01 }",
}


def write(folder: Path, shape: str, rows: int) -> list:
    held, metrics, tags, trials, characters, error_rate = SHAPES[shape]
    generator = random.Random(rows)
    paths = [folder / f"{side}-{shape}-{rows}.jsonl" for side in ("new", "old")]
    for path in (path for path in paths if not path.exists()):
        with path.open("w") as file:
            for row in range(rows):
                case = row // trials
                names = [*range(held - 1), held - 1 + case % (metrics - held + 1)]
                trial = {
                    "case": f"case-{case}",
                    "trial": row % trials,
                    "tags": [f"tag{case % tags}"],
                    "scores": {f"m{n}": round(generator.random() ** 0.3, 4) for n in names},
                    "passed": generator.random() < 0.9,
                    "latency_ms": round(generator.lognormvariate(7, 0.5), 1),
                    "output": "x" * characters,
                }
                if generator.random() < error_rate:
                    trial |= {"scores": {}, "error": "timeout"}
                file.write(json.dumps(trial) + "\n")
    return [paths[0], "--baseline", paths[1]]


def check(folder: Path, kind: str, count: int = 10) -> list:
    rules = [{"id": f"rule{n}", **KINDS[kind](n)} for n in range(count)]
    policy = {"schema": "rewyn-policy/v1", "name": kind, "version": "1", "rules": rules}
    (folder / f"{kind}.yaml").write_text(
        json.dumps(policy | {"evidence": {"max_error_rate": 0.05}})
    )
    return [GATE, "check", "--policy", folder / f"{kind}.yaml"]


def rows(folder: Path):
    work = [(f"10 {kind} rules", "plain", check(folder, kind)) for kind in KINDS]
    work += [
        (f"10 {kind} rules", "1% errors", check(folder, kind)) for kind in ("each", "statistical")
    ]
    work += [("10 require rules", shape, check(folder, "require")) for shape in list(SHAPES)[1:]]
    work += [("show", shape, [GATE, "show"]) for shape in SHAPES]
    for format in ("json", "markdown", "junit", "sarif", "prometheus", "html"):
        work.append(
            (f"--format {format}", "plain", [*check(folder, "require"), "--format", format])
        )
    for name, shape, command in work:
        costs = (run_once([*command, *write(folder, shape, n)], (0, 1, 3)) for n in SIZES)
        yield row(name, shape, *costs)

    run_once([GATE, "keygen", "gate"], cwd=folder)
    steps = zip(*(release(folder, *write(folder, "plain", n)) for n in SIZES), strict=True)
    for name, costs in zip(("sbom", "check and sign", "verify --replay"), steps, strict=True):
        yield row(name, "plain", *costs)


def release(folder: Path, new: Path, flag: str, old: Path) -> list[Cost]:
    sign = ["--subject", "gate.pub", "--key", "gate.key", "--attestation", "v.sigstore.json"]
    verify = ["gate.pub", "--key", "gate.pub", "--attestation", "v.sigstore.json"]
    commands = (
        [GATE, "sbom", new],
        [*check(folder, "require", 5), new, flag, old, *sign],
        [GATE, "verify", *verify, "-p", "require.yaml", "--replay", new, "--replay", old],
    )
    return [run_once(command, cwd=folder) for command in commands]


def row(name: str, shape: str, small: Cost, large: Cost) -> tuple:
    figures = f"{small.cpu:.2f} s", f"{large.cpu:.2f} s", f"{large.megabytes:.0f} MB"
    return name, shape, *figures, f"{large.cpu / small.cpu:.1f}x"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, body in MODULES.items():
            (folder / file).write_text(f"package main\n{body}\n")
        print_table(["Work", "Shape", "10,000 trials", "100,000", "Memory", "Growth"], rows(folder))
        files = write(folder, "3 trials", 300_000)
        commands = ([*check(folder, kind), *files] for kind in ("require", "statistical"))
        exact, statistical = side_by_side(*commands, runs=3, exits=(0, 1, 3))
        figures = (
            f"{exact.cpu:.2f} s",
            f"{statistical.cpu:.2f} s",
            f"{statistical.cpu / exact.cpu:.2f}x",
        )
        print_table(
            ["100,000 cases x 3 trials: 10 exact rules", "10 statistical rules", "Ratio"], [figures]
        )
