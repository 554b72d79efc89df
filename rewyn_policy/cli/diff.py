"""`rewyn-policy diff`."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from rewyn_policy.cli.options import PATH, at_option, by_suite, reading_options, release_options
from rewyn_policy.cli.output import defuse, emit
from rewyn_policy.wording import count, json_text

if TYPE_CHECKING:
    from rewyn_policy.decision.verdict import Verdict
    from rewyn_policy.policy.load import Policy
    from rewyn_policy.results.table import Results

_INDENT = " " * 10


@click.command("diff")
@click.argument("old", type=PATH)
@click.argument("new", type=PATH)
@click.argument("results", nargs=-1, type=PATH, callback=by_suite)
@reading_options
@release_options
@at_option
@click.option("--no-loosening", is_flag=True, help="Also fail on anything that might loosen.")
@click.option("--format", type=click.Choice(["text", "json"]), default="text")
def command(old: str, new: str, no_loosening: bool, format: str, **past: Any) -> int:
    """Say what a policy change tightens or loosens, and which past verdicts it would flip.

    Each of RESULTS is a release of its own. With SUITE=PATH, the first path of every suite makes
    the first release, and so on.

    \b
    Example:
      rewyn-policy diff released/policy.yaml policy.yaml history/*.json

    Exit codes: 0 fine, 1 the content changed and the version did not, 2 bad input.
    """
    from rewyn_policy.policy.diff import differences, unversioned
    from rewyn_policy.policy.load import load_policy

    before, after = load_policy(old), load_policy(new)
    found = differences(before, after)
    problems = [
        f"{layer.name} changed, but its version is still {layer.version}: give it a new one"
        for layer in unversioned(before, after)
    ]
    if no_loosening and (doubtful := sum(d.effect.may_loosen for d in found)):
        problems.append(f"{count(doubtful, 'difference')} might loosen the policy")
    report = {
        "old": _identity(before),
        "new": _identity(after),
        "differences": [asdict(difference) for difference in found],
        "verdicts": list(_verdicts(before, after, **past)),
        "problems": problems,
    }
    layered = len(before.layers) + len(after.layers) > 2
    text = json_text(report) if format == "json" else "\n".join(_text(report, layered))
    emit(defuse(text))
    return int(bool(problems))


def _identity(policy: "Policy") -> dict[str, str]:
    return {"name": policy.name, "version": policy.version, "digest": policy.digest}


def _verdicts(
    before: "Policy",
    after: "Policy",
    results: dict[str, list[str]],
    baseline: dict[str, list[str]],
    input_format: str | None,
    target: str | None,
    baseline_target: str | None,
    at: datetime | None,
    **inputs: Any,
) -> Iterator[dict[str, Any]]:
    if not results:
        if baseline:
            raise click.UsageError("--baseline needs RESULTS to be compared with it")
        return
    if len({len(paths) for paths in results.values()}) > 1:
        raise click.UsageError("give every suite the same number of results, one for each release")
    from rewyn_policy.api import check
    from rewyn_policy.results.suites import load_suites
    from rewyn_policy.times import now

    at = at or now()
    for paths in zip(*results.values(), strict=True):
        suites, baselines = load_suites(
            dict(zip(results, paths, strict=True)),
            baseline,
            format=input_format,
            target=target,
            baseline_target=baseline_target,
        )
        suites = {name: _just_run(suite, at) for name, suite in suites.items()}
        was, now_is = (
            check(suites, policy=policy, baseline=baselines, at=at, **inputs)
            for policy in (before, after)
        )
        yield {
            "results": list(paths),
            "old": was.outcome,
            "new": now_is.outcome,
            "rules": _flipped(was, now_is),
        }


def _just_run(results: "Results", at: datetime) -> "Results":
    """Or `max_age` would make an error of every past result, under both policies."""
    from msgspec import structs

    origins = (
        replace(origin, run=structs.replace(origin.run, time=origin.run.time and at))
        for origin in results.origins
    )
    return replace(results, origins=tuple(origins))


def _flipped(was: "Verdict", now: "Verdict") -> list[dict[str, Any]]:
    def name(verdict: "Verdict", policy: str, id: str) -> str:
        return id if policy == verdict.policy.name else f"{policy}/{id}"

    old, new = ({name(v, r.policy, r.id): r for r in v.rules} for v in (was, now))
    return [
        {
            "id": id,
            "old": old[id].outcome if id in old else None,
            "new": new[id].outcome if id in new else None,
            "message": (new.get(id) or old[id]).message,
        }
        for id in old | new
        if (id in old and old[id].blocks and old[id].outcome)
        != (id in new and new[id].blocks and new[id].outcome)
    ]


def _text(report: dict[str, Any], layered: bool) -> Iterator[str]:
    from rewyn_policy.reports.layout import wrap

    old, new, found = report["old"], report["new"], report["differences"]
    title = f"{old['name']} {old['version']} -> {new['name']} {new['version']}"
    yield from wrap(f"{title}: {count(len(found), 'difference') if found else 'no differences'}")
    yield from [""] * bool(found)
    for difference in found:
        name = f"{difference['policy']}/" * layered + difference["subject"]
        detail = difference["detail"].removeprefix(f"{difference['subject']}: ")
        yield from wrap(f"{name}: {detail}", f"{difference['effect']:<10}")
    if verdicts := report["verdicts"]:
        flips = [verdict for verdict in verdicts if verdict["old"] != verdict["new"]]
        yield f"\n{len(flips):,} of {count(len(verdicts), 'past verdict')} would flip"
        for flip in flips:
            yield from wrap(f"{', '.join(flip['results'])}: {flip['old']} -> {flip['new']}", "  ")
            for rule in flip["rules"]:
                change = f"{rule['old'] or 'absent'} -> {rule['new'] or 'absent'}"
                yield from wrap(f"{rule['id']}: {change}: {rule['message']}", "    ", _INDENT)
        if errors := [", ".join(v["results"]) for v in verdicts if v["old"] == v["new"] == "error"]:
            undecided = f"{count(len(errors), 'release')} could be decided under neither policy"
            yield from wrap(f"{undecided}; `check {errors[0]}` says why", "note: ")
    for problem in report["problems"]:
        yield from ("", *wrap(problem, "FAIL  "))
