"""A release gate for AI systems: rules decide from eval scores, and a pass is signed.

    verdict = rewyn_policy.check("results.jsonl", policy="policy.yaml", baseline="before.jsonl")
    if not verdict.passed:
        print([rule.id for rule in verdict.rules if rule.blocks])

Each name is imported when it is first used, so that a command pays only for what it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rewyn_policy.api import check
    from rewyn_policy.decision.verdict import Outcome, RuleResult, Verdict
    from rewyn_policy.errors import GateError, VerificationError
    from rewyn_policy.policy.load import load_policy
    from rewyn_policy.results.load import load_results

__version__ = "0.1.0"

__all__ = [
    "GateError",
    "Outcome",
    "RuleResult",
    "Verdict",
    "VerificationError",
    "check",
    "load_policy",
    "load_results",
]

_MODULES = {
    "GateError": "errors",
    "Outcome": "decision.verdict",
    "RuleResult": "decision.verdict",
    "Verdict": "decision.verdict",
    "VerificationError": "errors",
    "check": "api",
    "load_policy": "policy.load",
    "load_results": "results.load",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
