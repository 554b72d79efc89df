"""1,000 policy tests against one, as whole commands. No two tests describe the same release.

Run: python benchmarks/policy_tests.py
"""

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


def main() -> None:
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
    main()
