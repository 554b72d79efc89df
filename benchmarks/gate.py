"""`check` against `opa eval` on one ten-rule workload, and the cost of a small run.

usage: python benchmarks/gate.py [--quick]     (--quick leaves out the million cases)
"""

import json
import re
import subprocess
import sys
import tempfile
from importlib.metadata import packages_distributions, requires
from pathlib import Path

from measure import GATE, print_table, run_once, side_by_side

WORKLOAD = Path(__file__).with_name("workload")
POLICY = WORKLOAD / "gate.yaml"
LIBRARIES = """
import click, msgspec, yaml
from cel_expr_python import cel
from pydantic import BaseModel, Field
"""
TRIVIAL = "  - {id: errors, require: errors == 0}\n"
DECISION = """
import sys, timeit, rewyn_policy
policy = rewyn_policy.load_policy(sys.argv[1])
new, old = map(rewyn_policy.load_results, sys.argv[2:])
decide = lambda: rewyn_policy.check(new, policy=policy, baseline=old)
for work in (decide, lambda: [rule.cases for rule in decide().rules]):
    print(sorted(timeit.repeat(work, number=20, repeat=101))[50] / 20 * 1000)
"""


def workload(cases: int, root: str) -> Path:
    folder = Path(root, str(cases))
    subprocess.run([sys.executable, WORKLOAD / "generate.py", str(cases), folder], check=True)
    return folder


def check(folder: Path) -> list:
    files = [folder / "candidate.jsonl", "--baseline", folder / "baseline.jsonl"]
    return [GATE, "check", *files, "--policy", POLICY, "--format", "json"]


def against_opa(folder: Path) -> tuple:
    opa = [
        "opa",
        "eval",
        "-i",
        folder / "input.json",
        "-d",
        WORKLOAD / "gate.rego",
        "data.main.deny",
    ]
    ours, theirs = side_by_side(check(folder), opa, exits=(0, 1))
    denied = {rule["id"] for rule in json.loads(ours.output)["rules"] if rule["blocks"]}
    if denied != set(json.loads(theirs.output)["result"][0]["expressions"][0]["value"]):
        raise SystemExit(f"we deny {denied}, and OPA denies other rules: {theirs.output}")
    return ours, theirs


def rows(root: str):
    large = workload(100_000, root)
    ours, opa = against_opa(large)
    yield (
        "100,000 cases: CPU",
        f"{ours.cpu:.2f} s",
        f"opa {opa.cpu:.2f} s",
        f"{opa.cpu / ours.cpu:.1f}x less",
        "8x",
    )
    memory = f"{ours.megabytes:.0f} MB", f"opa {opa.megabytes:.0f} MB"
    yield "100,000 cases: memory", *memory, f"{opa.megabytes / ours.megabytes:.1f}x less", "5x"

    ours, opa = against_opa(workload(10_000, root))
    yield (
        "10,000 cases: CPU",
        f"{ours.cpu:.2f} s",
        f"opa {opa.cpu:.2f} s",
        f"{opa.cpu / ours.cpu:.1f}x less",
        "3x",
    )

    small = workload(100, root)
    ours, opa = against_opa(small)
    yield (
        "100 cases: CPU",
        f"{ours.cpu:.2f} s",
        f"opa {opa.cpu:.3f} s",
        f"{ours.cpu / opa.cpu:.1f}x more",
        "none",
    )
    ours, bare = side_by_side(
        check(small), [sys.executable, "-c", LIBRARIES], runs=21, exits=(0, 1)
    )
    imports = f"importing our libraries {bare.cpu:.2f} s"
    yield (
        "100 cases: CPU",
        f"{ours.cpu:.2f} s",
        imports,
        f"{ours.cpu / bare.cpu:.2f}x",
        "1.5x at most",
    )

    if "--quick" not in sys.argv:
        million, ours = side_by_side(
            check(workload(1_000_000, root)), check(large), runs=3, exits=(1,)
        )
        cost = f"{million.cpu:.1f} s, {million.megabytes:.0f} MB"
        ratio = f"{million.cpu / ours.cpu:.1f}x"
        yield (
            "1,000,000 cases",
            cost,
            f"100,000 cases {ours.cpu:.2f} s",
            ratio,
            "11x at most, under 1 GB",
        )

    folder = workload(200, root)
    files = folder / "candidate.jsonl", folder / "baseline.jsonl"
    alone, blamed = map(
        float, run_once([sys.executable, "-c", DECISION, POLICY, *files]).output.split()
    )
    named = f"with the failing cases named {blamed:.2f} ms"
    yield "A decision from Python, 200 cases", f"{alone:.2f} ms", named, "", "under 1 ms"

    sign = ["--subject", POLICY, "--key", "k.key", "--attestation", "a.json", "-p", "p.yaml"]
    (folder / "p.yaml").write_text(POLICY.read_text().partition("  - {id: accuracy")[0] + TRIVIAL)
    for arguments in (["keygen", "k"], ["check", files[0], *sign]):
        run_once([GATE, *arguments], cwd=folder)
    verify = ["verify", POLICY, "--attestation", "a.json", "--key", "k.pub", "-p", "p.yaml"]
    for arguments in (["--help"], ["--version"], verify):
        (cost,) = side_by_side([GATE, *arguments], cwd=folder)
        used = f"imports {', '.join(libraries(arguments, folder))}"
        yield f"`{arguments[0]}`", f"{cost.cpu:.2f} s", used, "", "nothing unused"


def libraries(arguments: list, folder: Path) -> list[str]:
    """The project's own dependencies that a command imports."""
    command = [sys.executable, "-X", "importtime", GATE, *arguments]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    direct = {re.match(r"[\w.-]+", needed)[0].lower() for needed in requires("rewyn-policy")}
    owners = packages_distributions()
    return sorted(
        {n.lower() for m in imported for n in owners.get(m, ())} & direct - {"rewyn-policy"}
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root:
        print_table(["Work", "rewyn-policy", "Beside it", "Ratio", "Target"], rows(root))
