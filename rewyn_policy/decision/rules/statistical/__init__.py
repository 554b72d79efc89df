"""`at_least`, `at_most`, `max_drop` and `max_rise`: rules that tell a change from noise."""

from rewyn_policy.decision.facts import Facts
from rewyn_policy.decision.measure import Measure
from rewyn_policy.decision.rules.statistical.change import Change
from rewyn_policy.decision.rules.statistical.level import Level
from rewyn_policy.decision.undecided import UndecidedError
from rewyn_policy.decision.verdict import Finding
from rewyn_policy.policy.model import Margin, Rule
from rewyn_policy.results.table import Results
from rewyn_policy.stats.confidence import Confidence


def confidence_for(results: Results, tests: int) -> Confidence:
    look = None
    if rounds := max(run.rounds or 0 for run in results.runs):
        look = min(min(results.counts, default=1), rounds), rounds
    return Confidence(tests=tests, attempt=results.attempt, look=look)


def evaluate(rule: Rule, facts: Facts, tests: int) -> Finding:
    """`tests` is how many statistical rules share the layer's false-alarm budget."""
    name, limit = rule.metric or "", getattr(rule, rule.kind)
    try:
        if isinstance(limit, Margin):
            measures: tuple[Measure, ...] = facts.paired(name)
        else:
            measures = (facts.candidate.quantity(name),)
            facts.candidate.require_coverage(measures[0])
    except UndecidedError as error:
        error.key = "metric"
        raise
    design = facts.candidate.design(measures[-1], rule.scope)
    confidence = confidence_for(facts.candidate.results, tests)
    kind = Change if isinstance(limit, Margin) else Level
    sign = 1 if rule.kind in ("at_least", "max_drop") else -1
    return kind(measures, limit, sign, design, confidence).finding(facts.candidate.results.ids)
