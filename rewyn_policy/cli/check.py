"""`rewyn-policy check`."""

from datetime import datetime
from typing import Any

import click

from rewyn_policy.cli.options import PATH, at_option, results_options, single
from rewyn_policy.cli.reporting import Reports, report_options

EXIT_CODES = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}


@click.command("check")
@results_options
@click.option(
    "--policy",
    "-p",
    required=True,
    multiple=True,
    callback=single,
    type=PATH,
    help="A policy file, or builtin:NAME.",
)
@click.option("--waivers", type=PATH, help="A file of approved exceptions.")
@at_option
@report_options
def command(
    results: dict[str, list[str]], policy: str, at: datetime | None, reports: Reports, **inputs: Any
) -> int:
    """Decide a release from its eval results, and sign a pass.

    RESULTS are files, folders or - for standard input. SUITE=PATH names a suite, and several
    files of one suite are pooled.

    \b
    Example:
      rewyn-policy check new.json --baseline old.json --policy policy.yaml

    Exit codes: 0 pass, 1 fail, 2 could not decide, 3 inconclusive.
    """
    from rewyn_policy.api import check
    from rewyn_policy.cli.progress import reading_progress

    with reading_progress() as progress:
        verdict = check(
            results, policy=policy, at=at, keep_texts=reports.texts, progress=progress, **inputs
        )
    reports.write(verdict)
    return EXIT_CODES[verdict.outcome]
