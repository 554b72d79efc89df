"""Slips that the gate cannot tell from intent, and so points out beside the verdict."""

import re
from collections.abc import Iterator, Sequence

from rewyn_policy.decision.release import Release
from rewyn_policy.decision.verdict import Outcome, RuleResult
from rewyn_policy.policy.load import BUILTIN, Layer, Policy
from rewyn_policy.policy.model import Rule
from rewyn_policy.wording import listing

_COMPARES = re.compile(r"\b(baseline|newly_failing|newly_passing)\b")


def cautions(policy: Policy, release: Release, results: Sequence[RuleResult]) -> Iterator[str]:
    for suite in release.suites.values():
        if len(suite.origins) > 1 and suite.attempt > max(run.attempt for run in suite.runs):
            files = listing(sorted(origin.name for origin in suite.origins))
            yield f"{files} are pooled as reruns of one system; an earlier release is a --baseline"
    if release.baselines and not any(
        _compares(layer, rule) for layer in policy.layers for rule in layer.rules
    ):
        yield "no rule compares with the baseline; add one with `max_drop` or `newly_failing`"
    short_of_terms = {
        result.policy
        for result in results
        if result.outcome is Outcome.ERROR and " evidence." in result.message
    }
    for layer in policy.layers:
        file = layer.document.file
        if layer.name in short_of_terms and file.startswith(BUILTIN):
            yield f"to change the evidence terms of {file}, copy it: `init --from {file}`"
        elif layer.name in short_of_terms and layer is not policy.layers[-1]:
            yield f"the evidence terms of {layer.name} are its own; no child can change them"


def _compares(layer: Layer, rule: Rule) -> bool:
    texts = rule.require, rule.each, rule.where, layer.modules.get(rule.rego or "")
    return bool(rule.max_drop or rule.max_rise or _COMPARES.search(" ".join(filter(None, texts))))
