"""The public functions. They read files and the clock, and leave the deciding to `decide`."""

import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from rewyn_policy.decision.decide import decide
from rewyn_policy.decision.release import ContextValue, Release
from rewyn_policy.decision.verdict import Verdict
from rewyn_policy.files import StrPath
from rewyn_policy.policy.load import Policy, load_policy
from rewyn_policy.policy.waivers import Waivers, load_waivers
from rewyn_policy.results.suites import Suites, load_suites
from rewyn_policy.times import now

if TYPE_CHECKING:
    from rewyn_policy.sbom.document import Sbom


def check(
    results: Suites,
    *,
    policy: StrPath | Policy,
    baseline: Suites | None = None,
    sbom: "StrPath | Sbom | None" = None,
    waivers: StrPath | Waivers | None = None,
    context: Mapping[str, ContextValue] | None = None,
    subjects: Sequence[str] = (),
    at: datetime | None = None,
    input_format: str | None = None,
    target: str | None = None,
    baseline_target: str | None = None,
    **reading: Any,
) -> Verdict:
    """Decide a release. A refusal is a verdict; only input that cannot be read raises.

    `results` and `baseline` are each a path or loaded results, a list of them to pool, or a
    mapping of those by suite. `subjects` are the digests of the artifacts to be released.
    `reading` takes the other options of `load_results`.
    """
    policy = policy if isinstance(policy, Policy) else load_policy(policy)
    suites, baselines = load_suites(
        results,
        baseline,
        format=input_format,
        target=target,
        baseline_target=baseline_target,
        **reading,
    )
    if isinstance(sbom, str | os.PathLike):
        from rewyn_policy.sbom.document import load_sbom

        sbom = load_sbom(sbom)
    if waivers is not None and not isinstance(waivers, Waivers):
        waivers = load_waivers(waivers)
    release = Release(suites, baselines, sbom, waivers, context or {}, tuple(subjects))
    return decide(policy, release, at or now())
