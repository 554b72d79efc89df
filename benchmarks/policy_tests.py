"""1,000 policy tests against one, and mutants of 100 rules against 10, as whole commands.

No two tests describe the same release.

Run: python benchmarks/policy_tests.py
"""

import json
import tempfile
from pathlib import Path

from measure import GATE, print_table, side_by_side

POLICY = """\
schema: rewyn-policy/v1
name: support
version: 1.0.0
rules:
  - {id: accuracy, require: metrics.exact_match.mean >= 0.9}
  - {id: passes, require: pass_rate >= 0.9 && errors == 0}
  - {id: cost, require: cost.mean <= 0.02}
  - {id: refunds-cite-policy, tag: refund, each: case.scores.cites_policy.passed}
"""
GIVEN = """\
schema: rewyn-policy/test/v1
policy: policy.yaml
given:
  cases:
    - {{count: {plain}, cost: 0.01, scores: {{exact_match: true, cites_policy: true}}}}
    - count: {refunds}
      tags: [refund]
      cost: 0.01
      scores: {{exact_match: true, cites_policy: true}}
tests:
"""


def one_test(number: int, cases: int) -> str:
    """In turn: one that passes, one that fails an `each`, and one that fails two `require`s."""
    few, many = cases // 20, cases // 5
    change, expect = [
        (f"first: {few}, scores: {{exact_match: false}}", "verdict: pass"),
        (
            "tag: refund, first: 1, scores: {cites_policy: false}",
            "verdict: fail, rules: {refunds-cite-policy: fail}",
        ),
        (
            f"first: {many}, scores: {{exact_match: false}}",
            "verdict: fail, rules: {accuracy: fail, passes: fail}",
        ),
    ][number % 3]
    return (
        f"  - name: test {number}\n"
        f"    change: [{{{change}, cost: {0.01 + number / 1e6:.6f}}}]\n"
        f"    expect: {{{expect}}}\n"
    )


def mutating(folder: str, rules: int) -> list:
    """Each rule has a test on its limit and one just below it, so every mutant is killed."""
    policy = {"schema": "rewyn-policy/v1", "name": "many", "version": "1", "rules": []}
    groups, tests = [], []
    for tag in (f"t{number}" for number in range(rules)):
        policy["rules"].append({"id": tag, "tag": tag, "require": "pass_rate >= 0.9"})
        groups.append({"count": 100, "tags": [tag], "scores": {"correct": True}})
        for wrong, verdict in ((10, "pass"), (11, "fail")):
            change = {"tag": tag, "first": wrong, "scores": {"correct": False}}
            expect = {"verdict": verdict, "rules": {tag: verdict}}
            tests.append({"name": f"{tag} {verdict}", "change": [change], "expect": expect})
    Path(folder, f"{rules}.yaml").write_text(json.dumps(policy))
    head = {"schema": "rewyn-policy/test/v1", "policy": f"{rules}.yaml"}
    file = Path(folder, f"{rules}.test.yaml")
    file.write_text(json.dumps(head | {"given": {"cases": groups}, "tests": tests}))
    return [GATE, "test", file]


def mutants() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for rules in (10, 100):
            command = mutating(folder, rules)
            plain, mutated = side_by_side(command, [*command, "--mutate"], runs=3)
            ratio = f"{mutated.cpu / plain.cpu:.1f}x"
            rows.append((rules, 2 * rules, f"{plain.cpu:.2f}", f"{mutated.cpu:.2f}", ratio))
    print_table(("Rules", "Tests", "`test`, CPU s", "With `--mutate`", "Ratio"), rows)


def many_tests() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "policy.yaml").write_text(POLICY)
        for cases in (20, 200):
            given = GIVEN.format(plain=cases - cases // 10, refunds=cases // 10)
            commands = []
            for tests in (1, 1000):
                file = Path(folder, f"{cases}-{tests}.test.yaml")
                file.write_text(given + "".join(one_test(n, cases) for n in range(tests)))
                commands.append([GATE, "test", file])
            one, many = side_by_side(*commands)
            assert "1,000 of 1,000 tests passed" in many.output
            rows.append((cases, f"{one.cpu:.2f}", f"{many.cpu:.2f}", f"{many.cpu / one.cpu:.1f}x"))
    print_table(("Cases in a test", "1 test, CPU s", "1,000 tests, CPU s", "Ratio"), rows)


if __name__ == "__main__":
    many_tests()
    mutants()
