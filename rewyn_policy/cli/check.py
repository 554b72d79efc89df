"""`rewyn-policy check`."""

from typing import Any

import click

from rewyn_policy.cli.options import at_option, opa_url_option, path_option, results_options
from rewyn_policy.cli.reporting import Reports, report_options
from rewyn_policy.cli.signing import signing_options, take_signing, what_was_signed

EXIT_CODES = {"pass": 0, "fail": 1, "error": 2, "inconclusive": 3}


@click.command("check")
@results_options
@path_option("--policy", "-p", required=True, help="A policy file, or builtin:NAME.")
@path_option("--waivers", help="A file of approved exceptions.")
@at_option
@opa_url_option
@signing_options
@report_options
def command(results: dict[str, list[str]], policy: str, reports: Reports, **inputs: Any) -> int:
    """Decide a release from its eval results, and sign a pass.

    RESULTS are files, folders or - for standard input. SUITE=PATH names a suite, and several
    files of one suite are pooled.

    \b
    Example:
      rewyn-policy check new.json --baseline old.json --policy policy.yaml
      rewyn-policy check new.json --policy policy.yaml \\
        --subject model.bin --key gate.key --attestation verdict.sigstore.json

    Exit codes: 0 pass, 1 fail, 2 could not decide, 3 inconclusive.
    """
    from rewyn_policy.api import attest, check
    from rewyn_policy.cli.progress import reading_progress

    signing, signed = take_signing(inputs, [path for _, path in reports.files]), None
    with reading_progress() as progress:
        inputs |= {"keep_texts": reports.texts, "progress": progress}
        if signing:
            attested = attest(results, policy=policy, signing=signing, **inputs)
            verdict, signed = attested.verdict, what_was_signed(attested)
        else:
            verdict = check(results, policy=policy, **inputs)
    reports.write(verdict, signed)
    return EXIT_CODES[verdict.outcome]
