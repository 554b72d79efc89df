"""Findings that every kind of rule shares: an error, and one rule's over several suites."""

from collections.abc import Mapping
from itertools import islice

from rewyn_policy.decision.verdict import MOST_CASES, Blame, Finding, Outcome


def undecided(message: str, cases: Mapping[str, str], diagnostic: str = "") -> Finding:
    blame = Blame.of(cases)
    return Finding(outcome=Outcome.ERROR, message=message, blame=blame, diagnostic=diagnostic)


def merged(by_suite: Mapping[str, Finding]) -> Finding:
    """A rule that names no suite must hold in each."""
    if len(by_suite) == 1:
        return next(iter(by_suite.values()))
    worst = min(by_suite.values(), key=lambda finding: list(Outcome).index(finding.outcome))
    found = by_suite.items()
    seen = ((f"{suite}/{case}", text) for suite, f in found for case, text in f.seen.items())
    return Finding(
        outcome=worst.outcome,
        message="\n".join(f"{suite}: {finding.message}" for suite, finding in found),
        values={f"{suite}/{name}": v for suite, f in found for name, v in f.values.items()},
        blame=Blame(lambda: (dict(islice(seen, MOST_CASES)), sum(f.case_count for _, f in found))),
        notes=tuple(f"{suite}: {note}" for suite, finding in found for note in finding.notes),
        method={f"{suite}/{name}": v for suite, f in found for name, v in f.method.items()},
        hides_failure=any(finding.hides_failure for finding in by_suite.values()),
        diagnostic=worst.diagnostic,
    )
