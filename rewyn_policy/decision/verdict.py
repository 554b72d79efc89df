"""What a decision found. Every report and attestation is made from one of these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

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


class Blame:
    """The worst cases and how many there are. They are sought only if someone asks."""

    def __init__(self, find: Callable[[], tuple[Mapping[str, str], int]]) -> None:
        self._find = find

    @classmethod
    def of(cls, cases: Mapping[str, str]) -> Self:
        return cls(lambda: (dict(islice(cases.items(), MOST_CASES)), len(cases)))

    @cached_property
    def found(self) -> tuple[Mapping[str, str], int]:
        return self._find()


NO_BLAME = Blame.of({})


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What a rule's kind found, before severity and waivers."""

    outcome: Outcome
    message: str
    values: Mapping[str, Any] = field(default_factory=dict)
    """The facts that the rule saw. They are signed, so they never hold a case's text."""
    blame: Blame = field(default=NO_BLAME, repr=False, compare=False)
    notes: tuple[str, ...] = ()
    method: Mapping[str, Any] = field(default_factory=dict)
    """A statistical rule's method, settings and quantiles."""
    hides_failure: bool = False
    """Inconclusive, perhaps only because of errors. `inconclusive: warn` does not excuse that."""
    diagnostic: str = ""
    """For an error: the policy's file, line and text, with a caret under the cause."""

    @property
    def seen(self) -> Mapping[str, str]:
        """The cases responsible, worst first: what was seen of each, by id."""
        return self.blame.found[0]

    @property
    def case_count(self) -> int:
        return self.blame.found[1]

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
