"""`rewyn-policy sbom`."""

import os

import click

from rewyn_policy.cli.options import PATH, by_suite, path_option
from rewyn_policy.cli.output import emit, warn
from rewyn_policy.errors import UsageError
from rewyn_policy.files import write_file
from rewyn_policy.wording import inert_json, printable


@click.command("sbom")
@click.argument("results", nargs=-1, type=PATH, callback=by_suite)
@click.option(
    "--subject",
    "subjects",
    multiple=True,
    type=PATH,
    metavar="SUBJECT",
    help="What it describes: a model folder, a file, an image or NAME@sha256:HEX. Repeatable.",
)
@path_option("--manifest", help="A Rewyn behaviour manifest.")
@path_option("--enrich", help="A CycloneDX SBOM to add to.")
@path_option(
    "--attestation",
    "attestations",
    many=True,
    metavar="LOCATION",
    help="Where the attestation will be, for the SBOM to point to.",
)
@click.option("--target", metavar="NAME", help="The model or prompt, in a file with several.")
@click.option("--input-format", metavar="NAME", help="By default, recognised from content.")
@click.option("--output", "-o", type=PATH, default="-", help="By default, standard output.")
def command(
    results: dict[str, list[str]],
    subjects: tuple[str, ...],
    manifest: str | None,
    enrich: str | None,
    attestations: tuple[str, ...],
    target: str | None,
    input_format: str | None,
    output: str,
) -> None:
    """Build a CycloneDX ML-BOM of models, their scores, datasets, prompts and judges.

    It is made from any of RESULTS, a subject and a manifest. With --enrich it is added to an
    existing SBOM, which loses nothing.

    \b
    Example:
      rewyn-policy sbom results.json --subject model/ -o model.cdx.json
    """
    from rewyn_policy.api import build_sbom
    from rewyn_policy.attestation.outputs import refuse_inside
    from rewyn_policy.cli.progress import reading_progress

    if output != "-":
        refuse_inside(subjects, [output])
        inputs = [manifest, *(path for paths in results.values() for path in paths)]
        if os.path.realpath(output) in map(os.path.realpath, filter(None, inputs)):
            raise UsageError(f"--output {output} would replace an input of this command")
    with reading_progress() as progress:
        data = build_sbom(
            results or None,
            subjects=subjects,
            manifest=manifest,
            enrich=enrich,
            attestations=attestations,
            target=target,
            input_format=input_format,
            progress=progress,
        )
    if output == "-":
        emit(inert_json(data.decode()))
    else:
        write_file(output, data)
        warn(f"wrote {printable(output)}")
