"""What a decision found. Every report and attestation is made from one of these."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rewyn_policy.decision.release import Release
    from rewyn_policy.documents import Location
    from rewyn_policy.policy.load import Policy
    from rewyn_policy.policy.model import Rule
    from rewyn_policy.policy.waivers import Waiver

MOST_CASES = 1000
"""How many responsible cases a finding names. It counts them all."""


class Outcome(StrEnum):
    """From the most to the least severe. A verdict is never `warn` or `waived`."""

    ERROR = "error"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    WAIVED = "waived"
    WARN = "warn"
    PASS = "pass"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a rule's kind found, before severity and waivers."""

    outcome: Outcome
    message: str
    values: Mapping[str, Any] = field(default_factory=dict)
    """The facts that the rule saw. They are signed, so they never hold a case's text."""
    seen: Mapping[str, str] = field(default_factory=dict)
    """The cases responsible, worst first: what was seen of each, by id."""
    case_count: int = 0
    notes: tuple[str, ...] = ()
    method: Mapping[str, Any] = field(default_factory=dict)
    """A statistical rule's method, settings and quantiles."""
    hides_failure: bool = False
    """Inconclusive, perhaps only because of errors. `inconclusive: warn` does not excuse that."""
    diagnostic: str = ""
    """For an error: the policy's file, line and text, with a caret under the cause."""

    @property
    def cases(self) -> list[str]:
        return list(self.seen)


@dataclass(frozen=True, kw_only=True)
class RuleResult(Finding):
    policy: str
    id: str
    location: "Location"
    blocks: bool
    """Whether this outcome refuses the release."""
    rule: "Rule | None" = None
    """None for the check of a layer's evidence, which appears only when it fails."""
    waiver: "Waiver | None" = None


@dataclass(frozen=True, kw_only=True)
class Verdict:
    outcome: Outcome
    rules: tuple[RuleResult, ...]
    decided_at: datetime
    valid_until: datetime
    """When an attestation of this verdict would lapse."""
    signing: bool
    """Whether it was held to the stricter terms for signing."""
    notes: tuple[str, ...] = ()
    policy: "Policy" = field(repr=False)
    release: "Release" = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.outcome is Outcome.PASS

    def __bool__(self) -> bool:
        return self.passed
