"""`require`: CEL over the facts. It must hold whatever the errored scores would have been."""

import re
from functools import lru_cache, partial
from typing import Any

from rewyn_policy.decision.expression import Expression, admit, compiled, pointing_at
from rewyn_policy.decision.facts import Facts
from rewyn_policy.decision.rules.blame import responsible
from rewyn_policy.decision.rules.values import recorded, spelled
from rewyn_policy.decision.selection import Fact
from rewyn_policy.decision.tokens import Reference
from rewyn_policy.decision.undecided import UndecidedError
from rewyn_policy.decision.verdict import NO_BLAME, Blame, Finding, Outcome

_PERCENTAGE = re.compile(
    r"(?:^|&&|\|\|)\s*([\w.]*(?:error|pass)_rate)\s*<=?\s*(\d+(?:\.\d+)?)\s*(?:$|&&|\|\|)"
)


def evaluate(source: str, facts: Facts) -> Finding:
    expression = _sound(source)
    named = {r.path: look_up(r, expression, facts) for r in expression.references}
    scenarios = expression.scenarios({p: (f.value, *f.others) for p, f in named.items()})
    failing = next((values for values in scenarios if not expression.holds(values)), None)
    shown = {path: fact.value for path, fact in named.items()}
    values = shown if failing is None else failing
    message = spelled(values, source) or "it names no fact"
    if values != shown:
        message += " (counting errored or new cases against the release)"
    notes = tuple(
        f"{path} is as the tool reported it; there are no rows to recompute it from"
        for path, fact in named.items()
        if fact.reported
    )
    blame = NO_BLAME
    if failing is not None:
        blame = Blame(partial(responsible, expression, failing, named, facts))
    return Finding(
        outcome=Outcome.PASS if failing is None else Outcome.FAIL,
        message=message,
        values={path: recorded(value) for path, value in values.items()},
        blame=blame,
        notes=notes,
    )


@lru_cache(maxsize=4096)
def _sound(source: str) -> Expression:
    expression = compiled(source)
    if (percentage := _PERCENTAGE.search(source)) and float(percentage[2]) > 1:
        problem = f"{percentage[1]} is a share from 0 to 1, so it is always below {percentage[2]}"
        raise UndecidedError(problem, "write 5% as 0.05", span=percentage.span(2))
    return expression


def look_up(reference: Reference, expression: Expression, facts: Facts) -> Fact:
    path = reference.path
    with pointing_at(reference):
        fact = facts.get(path)
        value: Any = fact.value
        if path.startswith("context.") and reference.compared_with == "text":
            given = facts.release.context[path.removeprefix("context.")]
            value = given if isinstance(given, str) else value
        uses = {r.against_baseline for r in expression.references if r.path == path}
        if (value := admit(reference, value)) is not fact.value:
            fact = fact._replace(value=value)
        return facts.alike(path, fact, only=all(uses)) if any(uses) else fact
