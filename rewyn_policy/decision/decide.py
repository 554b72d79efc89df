"""The decision. It reads no file, clock or network, and row order changes nothing."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Any

from rewyn_policy.decision import evidence
from rewyn_policy.decision.cases import where
from rewyn_policy.decision.facts import Facts
from rewyn_policy.decision.release import Release
from rewyn_policy.decision.rules import each, require, statistical
from rewyn_policy.decision.rules.findings import merged, undecided
from rewyn_policy.decision.undecided import UndecidedError, unknown
from rewyn_policy.decision.verdict import Finding, Outcome, RuleResult, Verdict
from rewyn_policy.decision.waiving import Waiving
from rewyn_policy.errors import UsageError
from rewyn_policy.policy.load import Layer, Policy
from rewyn_policy.policy.model import EVIDENCE_ID, Rule
from rewyn_policy.results.suites import DEFAULT_SUITE
from rewyn_policy.times import format_moment, in_utc
from rewyn_policy.wording import count, listing


def decide(policy: Policy, release: Release, at: datetime, *, signing: bool = False) -> Verdict:
    """Evaluate every rule of every layer. `signing` adds the stricter terms for an attestation."""
    at = in_utc(at)
    if not release.suites:
        raise UsageError("there are no results to decide on")
    waiving = Waiving(policy, release, at)
    results: list[RuleResult] = []
    for layer in policy.layers:
        decision = _LayerDecision(layer, release)
        results += decision.evidence(at, signing)
        for index, finding in enumerate(decision.findings()):
            results.append(_enforce(layer, index, finding, waiving, at, signing))
    blocking = {result.outcome for result in results if result.blocks}
    return Verdict(
        outcome=next((outcome for outcome in Outcome if outcome in blocking), Outcome.PASS),
        rules=tuple(results),
        decided_at=at,
        valid_until=min(_deadlines(policy, results, at)),
        signing=signing,
        notes=(*_uncompared(release), *waiving.notes()),
        policy=policy,
        release=release,
    )


class _LayerDecision:
    """Nothing here reads another layer, so no child can weaken its parent."""

    def __init__(self, layer: Layer, release: Release) -> None:
        self.layer, self.release = layer, release
        self.names = {name: name for name in sorted(release.suites)}
        lone = release.suites.get(DEFAULT_SUITE) if len(release.suites) == 1 else None
        if lone and (own_name := lone.stated("suite")):
            self.names = {own_name: DEFAULT_SUITE, **self.names}
        declared = layer.content.evidence
        written = {self.names[name]: name for name in declared.suites if name in self.names}
        self.facts = {
            suite: Facts.of(
                release, suite, declared.terms_for(written.get(suite, suite)), layer.mapped
            )
            for suite in sorted(release.suites)
        }
        self.tests = sum(1 if r.suite else len(self.facts) for r in layer.rules if r.statistical)

    def evidence(self, at: datetime, signing: bool) -> list[RuleResult]:
        problems = [
            self._missing(s) for s in self.layer.content.evidence.suites if s not in self.names
        ]
        for suite, facts in self.facts.items():
            for error in evidence.problems(facts, at, signing):
                error.problem = (
                    f"{suite}: {error.problem}" if len(self.facts) > 1 else error.problem
                )
                problems.append(error)
        if not problems:
            return []
        cases = {case: seen for error in problems for case, seen in error.cases.items()}
        finding = undecided("\n".join(map(str, problems)), cases)
        location = self.layer.document.locate("evidence")
        place: dict[str, Any] = {"policy": self.layer.name, "id": EVIDENCE_ID, "location": location}
        return [RuleResult(**vars(finding), **place, blocks=True)]

    def findings(self) -> Iterator[Finding]:
        for index, rule in enumerate(self.layer.rules):
            suites = [rule.suite] if rule.suite else list(self.facts)
            yield merged({s: self._guarded(index, partial(self._find, rule, s)) for s in suites})

    def _find(self, rule: Rule, suite: str) -> Finding:
        facts = self._select(rule, suite)
        if rule.require:
            return require.evaluate(rule.require, facts)
        if rule.each:
            return each.evaluate(rule.each, facts)
        return statistical.evaluate(rule, facts, self.tests)

    def _select(self, rule: Rule, suite: str) -> Facts:
        key = "suite"
        try:
            if suite not in self.names:
                raise self._missing(suite)
            facts, key = self.facts[self.names[suite]], "tag"
            facts, key = facts.tagged(rule.tag) if rule.tag else facts, "where"
            return where(rule.where, facts) if rule.where else facts
        except UndecidedError as error:
            error.key = key
            raise

    def _missing(self, suite: str) -> UndecidedError:
        hint = f"give it as {suite}=PATH"
        if DEFAULT_SUITE not in self.release.suites:
            hint = f"{unknown('suite', suite, self.names).hint.rstrip('?')}? Or {hint}"
        return UndecidedError(f'there are no results for the suite "{suite}"', hint)

    def _guarded(self, index: int, find: Callable[[], Finding]) -> Finding:
        try:
            return find()
        except UndecidedError as error:
            rule = self.layer.rules[index]
            key = error.key or rule.kind
            location = self.layer.document.locate("rules", index, key)
            if error.span:
                location = location.narrowed(getattr(rule, key), *error.span)
            diagnostic = location.explain(f'rule "{rule.id}": {error.problem}', error.hint)
            return undecided(str(error), error.cases, diagnostic)


def _enforce(
    layer: Layer, index: int, finding: Finding, waiving: Waiving, at: datetime, signing: bool
) -> RuleResult:
    """Apply severity and waivers. An error is beyond both."""
    rule, outcome, waiver = layer.rules[index], finding.outcome, None
    blocks = outcome in (Outcome.ERROR, Outcome.FAIL, Outcome.INCONCLUSIVE)
    if blocks and outcome is not Outcome.ERROR:
        notes = finding.notes
        if rule.severity == "warn":
            outcome, blocks = Outcome.WARN, False
        elif rule.enforce_from and at < rule.enforce_from:
            outcome, blocks = Outcome.WARN, False
            notes += (f"this blocks from {format_moment(rule.enforce_from)}",)
        elif waiver := waiving.take(layer.name, rule.id):
            outcome, blocks = Outcome.WAIVED, False
        elif outcome is Outcome.INCONCLUSIVE and rule.inconclusive == "warn":
            blocks = signing or finding.hides_failure
            notes += ("an inconclusive result is never signed",) * signing
        finding = replace(finding, outcome=outcome, notes=notes)
    return RuleResult(
        **vars(finding),
        policy=layer.name,
        id=rule.id,
        location=layer.document.locate("rules", index),
        blocks=blocks,
        rule=rule,
        waiver=waiver,
    )


def _deadlines(policy: Policy, results: list[RuleResult], at: datetime) -> Iterator[datetime]:
    """An attestation lives no longer than any layer allows, or than any leniency it relied on."""
    yield at + min(layer.content.valid_for for layer in policy.layers)
    for result in results:
        rule = result.rule
        if result.waiver:
            yield result.waiver.until
        elif result.outcome is Outcome.WARN and rule and rule.severity == "block":
            yield from [rule.enforce_from] if rule.enforce_from and rule.enforce_from > at else []


def _uncompared(release: Release) -> Iterator[str]:
    for name, baseline in sorted(release.baselines.items()):
        ids = release.suites[name].ids
        if baseline.trials and ids != baseline.ids and (added := sorted({*ids} - {*baseline.ids})):
            prefix = f"{name}: " if len(release.suites) > 1 else ""
            yield f"{prefix}{count(len(added), 'new case')} not compared: {listing(added)}"
