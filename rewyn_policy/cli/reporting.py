"""Where `check` sends its reports: standard output, files, and GitHub Actions."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rewyn_policy.cli.options import PATH, together
from rewyn_policy.cli.output import defuse, emit, emit_commands, use_colour, warn
from rewyn_policy.errors import GateError
from rewyn_policy.files import file_errors, write_file
from rewyn_policy.reports import SUFFIXES, render
from rewyn_policy.wording import printable

if TYPE_CHECKING:
    from rewyn_policy.decision.verdict import Verdict
    from rewyn_policy.reports.report import Report

_COLOURS = {"pass": "green", "fail": "red", "error": "magenta"}

with_text_option = click.option(
    "--with-text", is_flag=True, help="Put prompts and outputs in the HTML report."
)


@dataclass(frozen=True)
class Reports:
    printed: str
    """The format of standard output."""
    files: Sequence[tuple[str, str]]
    """A format and a path for each."""
    texts: bool

    def write(self, verdict: "Verdict", signed: Mapping[str, Any] | None = None) -> None:
        """`signed` names what signing wrote, such as {"attestation": path}."""
        from rewyn_policy.reports.report import Report

        report = Report.of(verdict, signed)
        self.save(report)
        if self.printed == "text" and use_colour():
            from rewyn_policy.reports import text

            emit(defuse(text.render(report, _paint)))
        else:
            emit(defuse(render(self.printed, report)))
        for result in verdict.rules:
            if result.outcome == "error":
                lines = "\n".join(map(printable, result.message.split("\n")))
                warn(result.diagnostic or f"{printable(result.location.file)}: {lines}")
        self.tell_github(report)

    def save(self, report: "Report") -> None:
        for format, path in self.files:
            write_file(path, render(format, report).encode())

    def tell_github(self, report: "Report") -> None:
        if os.environ.get("GITHUB_ACTIONS") == "true":
            # The runner reads both streams, so a machine's format keeps standard output clean.
            stream = sys.stdout if self.printed == "text" else sys.stderr
            emit_commands(render("github", report), stream)
        if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with (
                    file_errors("write", summary),
                    Path(summary).open("a", encoding="utf-8") as file,
                ):
                    file.write(render("markdown", report))
            except GateError as error:
                warn(f"warning: {error}")  # nobody asked for it, so it cannot fail the job


def report_options(command: Callable[..., int]) -> Callable[..., int]:
    """Add the options, and give the command a `reports` argument in their place."""

    @wraps(command)
    def reporting(
        formats: Sequence[str], outputs: Sequence[str], with_text: bool, **given: Any
    ) -> int:
        printed, files = destinations(formats, outputs)
        refuse_overwriting([path for _, path in files], given)
        reports = Reports(printed, files, with_text)
        try:
            return command(reports=reports, **given)
        except Exception as error:
            from rewyn_policy.reports.report import Report

            failure = Report.failure(str(error), given["policy"])
            reports.tell_github(failure)
            reports.save(failure)
            if printed not in ("text", "json"):  # `main` prints those two
                emit(defuse(render(printed, failure)))
            raise

    return together(
        click.option(
            "--format",
            "formats",
            multiple=True,
            type=click.Choice(list(SUFFIXES)),
            help="Of the --output given with it, or else of standard output.",
        ),
        click.option(
            "--output",
            "-o",
            "outputs",
            multiple=True,
            type=PATH,
            metavar="[FORMAT=]FILE",
            help="Also write a report, by default in the format of its suffix. Repeatable.",
        ),
        with_text_option,
    )(reporting)


def destinations(
    formats: Sequence[str], outputs: Sequence[str]
) -> tuple[str, list[tuple[str, str]]]:
    """The format of standard output, and of each file."""
    split = [output.partition("=") for output in outputs]
    files = [(format, path) for format, _, path in split if format in SUFFIXES and path]
    bare = ["".join(parts) for parts in split if (parts[0], parts[2]) not in files]
    if len(formats) == len(bare):
        files, formats = [*files, *zip(formats, bare, strict=True)], []
    else:
        files += [(format_of(path), path) for path in bare]
    printed = [*formats, *(format for format, path in files if path == "-")]
    if len(printed) > 1:
        raise click.UsageError("standard output takes one format; give each an --output FILE")
    return printed[0] if printed else "text", [file for file in files if file[1] != "-"]


def format_of(path: str) -> str:
    for format, suffix in SUFFIXES.items():
        if path.lower().endswith(suffix):
            return format
    known = ", ".join(SUFFIXES.values())
    raise click.UsageError(f"give the format of {path} with --format, or end its name in {known}")


def refuse_overwriting(outputs: Sequence[str], given: Any) -> None:
    """A report must not replace the results, the policy, the key or another report."""
    taken = {os.path.realpath(path) for path in _paths(given)}
    for output in outputs:
        if os.path.realpath(output) in taken:
            raise click.UsageError(f"--output {output} would replace another file of this command")
        taken.add(os.path.realpath(output))


def _paths(given: Any) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    items = (
        given.values() if isinstance(given, Mapping) else getattr(given, "__dict__", {}).values()
    )
    return [
        p for item in (given if isinstance(given, list | tuple) else items) for p in _paths(item)
    ]


def _paint(text: str, outcome: str) -> str:
    return click.style(text, fg=_COLOURS.get(outcome, "yellow"), bold=True)
