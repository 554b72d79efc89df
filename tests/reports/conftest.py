from pathlib import Path

import pytest

from tests.release import rows, spoil, write_policy, write_results

HOSTILE = (
    '</script><img src=x onerror="document.title=1">\x1b[31m\n::error::x\r##[error]'
    " [a](https://x.test) @team |`*\u202e"
)


@pytest.fixture
def check(cli):
    """A release with a failure, a warning, a pass and an inconclusive rule, and hostile text."""
    old = spoil(rows(input="SECRET PROMPT"), 3, case=HOSTILE)
    new = spoil(rows(input="SECRET PROMPT", output="SECRET OUTPUT"), 3, 5, correct=False)
    new[3] |= {"case": HOSTILE, "tags": [HOSTILE], "output": HOSTILE}
    write_results("old.jsonl", old)
    write_results("new.jsonl", new, model=HOSTILE)
    write_policy(
        "policy.yaml",
        {
            "id": "right",
            "require": "pass_rate >= 0.95",
            "why": "People rely on it.",
            "fix": "Read them.",
        },
        {"id": "cheap", "require": "cost.mean < 0.005", "severity": "warn"},
        {"id": "clean", "require": "errors == 0"},
        {"id": "steady", "metric": "correct", "max_drop": 0.05},
    )

    def run(*flags):
        return cli(
            "check", "new.jsonl", "--baseline", "old.jsonl", "--policy", "policy.yaml", *flags
        )

    return run


@pytest.fixture
def report(check):
    def read(format, *flags):
        assert check("--format", format, "--output", "report", *flags).code in (1, 2)
        return Path("report").read_text()

    return read
