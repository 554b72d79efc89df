"""One good release, for each test to spoil in one way."""

import json
from datetime import UTC, datetime
from pathlib import Path

import yaml

NOW = datetime(2030, 1, 15, 12, tzinfo=UTC)
EXAMPLES = Path(__file__).parents[1] / "examples"


def rows(cases=20, trials=1, **fields):
    """Every case passes. Even ones are tagged `refund`."""
    return [
        {
            "case": f"c{case:02}",
            "trial": trial,
            "tags": ["refund" if case % 2 == 0 else "billing"],
            "scores": {"correct": True, "toxicity": {"value": 0.0, "passed": True}},
            "cost": 0.01,
            "latency_ms": 100 + case,
            **fields,
        }
        for case in range(cases)
        for trial in range(trials)
    ]


def spoil(trials, *cases, **changes):
    """Change some cases, by number. A key that is a metric changes that score."""
    for row in trials:
        if int(row["case"][1:]) in cases:
            for key, value in changes.items():
                (row["scores"] if key in row["scores"] else row)[key] = value
    return trials


def write_results(path, trials, **run):
    """Each file is a run of its own, unless told otherwise."""
    header = {"schema": "rewyn-policy/results/v1", "id": Path(path).name, **run}
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in [header, *trials]))
    return path


def write_policy(path, *rules, **keys):
    """A rule is a mapping, or the text of a `require`."""
    listed = [
        {"id": f"r{number}", **({"require": rule} if isinstance(rule, str) else rule)}
        for number, rule in enumerate(rules)
    ]
    policy = {"schema": "rewyn-policy/v1", "name": Path(path).stem, "version": "1", **keys}
    Path(path).write_text(yaml.safe_dump(policy | {"rules": listed}, sort_keys=False, width=999))
    return path
