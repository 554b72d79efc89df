"""`rewyn-policy verify`."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from rewyn_policy.cli.options import PATH, at_option, path_option
from rewyn_policy.cli.output import defuse, emit
from rewyn_policy.times import format_moment
from rewyn_policy.wording import json_text, printable

if TYPE_CHECKING:
    from rewyn_policy.attestation.verification import Acceptance, Verified


@click.command("verify")
@click.argument("subject", type=PATH)
@click.argument("evidence", nargs=-1, type=PATH, metavar="")
@path_option(
    "--attestation",
    metavar="PATH",
    many=True,
    help="A bundle, or a folder of them. Repeatable. An image's are fetched from its registry.",
)
@path_option(
    "--key",
    many=True,
    help="Trust this public key: a file or env://NAME. Of several, any one will do.",
)
@path_option("--identity", help="Trust this keyless signer.", metavar="TEXT")
@path_option("--issuer", help="The OIDC issuer that vouches for --identity.", metavar="URL")
@path_option("--trusted-root", help="For --identity: a private Sigstore's trusted root.")
@path_option(
    "--policy",
    "-p",
    many=True,
    help="A policy that must have passed, or its sha256:HEX. Repeatable.",
)
@path_option("--trust", help="A trust file, in place of --key and --identity.")
@path_option("--sbom", help="This must be the SBOM that the verdict is bound to.")
@path_option(
    "--replay",
    metavar="PATH...",
    many=True,
    help="Decide again from these evidence files or folders, and compare.",
)
@at_option
@click.option("--format", type=click.Choice(["text", "json"]), default="text")
def command(
    subject: str, evidence: tuple[str, ...], replay: tuple[str, ...], format: str, **terms: Any
) -> None:
    """Check that a trusted, current, passing verdict covers an artifact.

    SUBJECT is a file, a model folder, an image or NAME@sha256:HEX. Nothing is trusted by
    default: name a signer and a policy, or give a trust file.

    \b
    Example:
      rewyn-policy verify model.bin --attestation verdict.sigstore.json \\
        --key gate.pub --policy policy.yaml

    Exit codes: 0 verified, 1 not verified, 2 could not tell.
    """
    from rewyn_policy.api import verify
    from rewyn_policy.cli.progress import reading_progress

    if evidence and not replay:
        raise click.UsageError(f'verify takes one subject, but "{evidence[0]}" follows it')
    with reading_progress() as progress:
        accepted = verify(subject, replay=(*replay, *evidence) or None, progress=progress, **terms)
    if format == "json":
        emit(json_text(_document(accepted, bool(replay))))
        return
    lines = [f"verified: {accepted.subject}"]
    for verified in accepted.statements:
        lines += (f"  {label:<10} {text}" for label, text in _summary(verified))
    lines.append(f"  {'expires':<10} {format_moment(accepted.expires_at)}")
    lines += [f"  {'replay':<10} the evidence gives the same verdict"] if replay else []
    emit(defuse("\n".join(map(printable, lines))))


def _document(accepted: "Acceptance", replayed: bool) -> dict[str, Any]:
    return {
        "verified": True,
        "subject": {"name": accepted.subject.name, "digest": accepted.subject.digest},
        "expires_at": format_moment(accepted.expires_at),
        "replayed": replayed,
        "attestations": [
            {
                "source": verified.source,
                "signer": verified.signer,
                "digest": verified.digest,
                "statement": json.loads(verified.payload),
            }
            for verified in accepted.statements
        ],
    }


def _summary(verified: "Verified") -> Iterator[tuple[str, str]]:
    predicate = verified.predicate
    yield "signer", verified.signer
    yield "statement", verified.digest  # whole, to be copied into `revoked`
    for layer in reversed(predicate.policies):
        yield "policy", f"{layer.name} {layer.version} ({layer.digest[:19]})"
    outcomes = Counter(rule.outcome for rule in predicate.rules)
    yield "rules", ", ".join(f"{number} {outcome}" for outcome, number in outcomes.items())
    for rule in predicate.rules:
        if waiver := rule.waiver:
            yield "waived", f"{rule.id}, by {waiver.approver}: {waiver.reason}"
    sbom = predicate.sbom
    yield "sbom", f"{sbom.name} ({sbom.digest[:19]})" + ", made by signing" * sbom.generated
    named = all(terms.link == "named" for terms in predicate.subjects)
    yield (
        "results",
        "name the artifact" if named else "are tied to the artifact by the signer's word",
    )
    yield "decided", format_moment(predicate.decided_at)
