"""`rewyn-policy test`."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

from rewyn_policy.cli.options import PATH
from rewyn_policy.cli.output import defuse, emit
from rewyn_policy.cli.reporting import refuse_overwriting
from rewyn_policy.errors import GateError
from rewyn_policy.files import write_file
from rewyn_policy.wording import count, json_text, printable

if TYPE_CHECKING:
    from rewyn_policy.testing.summary import Entry, Summary

_SUFFIXES = {".xml": "junit", ".json": "json", ".txt": "text"}


@click.command("test")
@click.argument("paths", nargs=-1, type=PATH, metavar="[PATH]...")
@click.option(
    "--mutate", is_flag=True, help="Break each rule, and name the tests that are missing."
)
@click.option("--verbose", "-v", is_flag=True, help="List what passed too.")
@click.option(
    "--format",
    type=click.Choice(list(_SUFFIXES.values())),
    help="Of --output if that is given, or else of standard output.",
)
@click.option("--output", "-o", type=PATH, help="Also write a report: FILE.xml is JUnit.")
def command(
    paths: Sequence[str], mutate: bool, verbose: bool, format: str | None, output: str | None
) -> int:
    """Run policy tests: each *.test.yaml under PATH, which is this folder by default.

    \b
    Example:
      rewyn-policy test policy.test.yaml --mutate --output report.xml

    Exit codes: 0 all passed, 1 a test failed or a mutant survived, 2 the tests could not run.
    """
    from rewyn_policy.testing.run import find_test_files
    from rewyn_policy.testing.summary import summarise

    output = None if output == "-" else output
    if output and not format:
        format = next((f for end, f in _SUFFIXES.items() if output.lower().endswith(end)), None)
        if format is None:
            raise click.UsageError(f"end {output} in {', '.join(_SUFFIXES)}, or give --format")
    if output and output.lower().endswith((".yaml", ".yml", ".rego")):
        raise click.UsageError(f"--output {output} could replace a policy or its tests")
    refuse_overwriting([output] if output else [], paths)
    try:
        summaries = summarise(find_test_files(paths or ["."]), mutating=mutate)
    except GateError as error:
        if output:  # or an earlier run's report would be read as this one's
            write_file(output, _failure(format, str(error)).encode())
        raise
    if output:
        write_file(output, _render(format, summaries, verbose).encode())
    emit(defuse(_render(None if output else format, summaries, verbose)))
    return int(any(entry.failed for summary in summaries for entry in summary.entries))


def _render(format: str | None, summaries: list["Summary"], verbose: bool) -> str:
    if format == "junit":
        return _junit(summaries)
    if format == "json":
        return json_text(_document(summaries))
    return "\n\n".join("\n".join(_text(summary, verbose)) for summary in summaries) + "\n"


def _text(summary: "Summary", verbose: bool) -> Iterator[str]:
    from rewyn_policy.reports.layout import wrap

    failed = any(entry.failed for entry in summary.entries)
    yield from wrap(f"{summary.title}: {summary.tally}", "FAIL  " if failed else "PASS  ")
    for entry in summary.entries:
        if verbose or not entry.passed:
            yield from [""] * (not entry.passed)
            # A mutant's name is copied into `equivalent`, so it stays on one line.
            yield printable(f"{entry.outcome:<5} {entry.name} ({entry.place})")
            for line in entry.lines:
                nested = line.startswith("    ")  # a line of the policy, with carets under it
                indent = " " * (6 + len(line) - len(line.lstrip()))
                yield from [f"      {line}"] if nested else wrap(line.lstrip(), indent)
    yield from [""] * (verbose or not all(entry.passed for entry in summary.entries))
    covered = sum(rule.gap is None for rule in summary.coverage)
    if summary.coverage:
        seen = f"{covered} of {count(len(summary.coverage), 'rule')} seen both to pass and to fail"
        yield f"      coverage: {seen}"
    for rule in summary.coverage:
        yield from wrap(f"{rule.rule} {rule.gap}", " " * 8) if rule.gap else ()
    for note in summary.notes:
        yield from wrap(note, "      note: ")


def _document(summaries: list["Summary"]) -> dict[str, Any]:
    def listed(entries: list["Entry"]) -> list[dict[str, Any]]:
        return [
            {"name": e.name, "at": e.place, "outcome": e.outcome, "details": e.lines}
            for e in entries
        ]

    return {
        "passed": not any(entry.failed for summary in summaries for entry in summary.entries),
        "policies": [
            {
                "policy": summary.policy.name,
                "digest": summary.policy.digest,
                "tests": listed(summary.tests),
                "coverage": {rule.rule: sorted(rule.outcomes) for rule in summary.coverage},
                "mutants": listed(summary.mutants),
                "notes": summary.notes,
            }
            for summary in summaries
        ],
    }


def _junit(summaries: list["Summary"]) -> str:
    from rewyn_policy.reports import junit

    tests = [
        junit.Test(
            entry.location.file,
            entry.name,
            "failure" if entry.failed else None if entry.passed else "skipped",
            entry.lines[0] if entry.lines else "",
            entry.lines,
        )
        for summary in summaries
        for entry in summary.entries
    ]
    gaps = [f"{s.policy.name}/{r.rule} {r.gap}" for s in summaries for r in s.coverage if r.gap]
    return junit.document("policy tests", tests, gaps)


def _failure(format: str | None, message: str) -> str:
    from rewyn_policy.reports import junit

    if format == "junit":
        lines = message.split("\n")
        broken = junit.Test("rewyn-policy", "the tests can run", "error", lines[0], lines)
        return junit.document("policy tests", [broken])
    return json.dumps({"passed": False, "error": message}) if format == "json" else message
