"""Our own JSON Lines: one trial a line, after an optional line that describes the run."""

import msgspec

from rewyn_policy.errors import EvidenceError
from rewyn_policy.results.decoding import decode
from rewyn_policy.results.rows import Rows
from rewyn_policy.results.run import SCHEMA, Run
from rewyn_policy.results.source import Source
from rewyn_policy.results.trial import Trial


def recognises(source: Source) -> bool:
    schema = bytes(source.json.fields.get("schema", b"")).replace(b"\\/", b"/")
    return source.json.has("case") or schema.startswith(b'"rewyn-policy/')


def read(source: Source, rows: Rows) -> Run:
    described = source.json.has("schema") and not source.json.has("case")
    run = _run(source) if described else Run()
    for batch in source.json.batches(Trial, skip=described):
        rows.extend(batch)
    return run


def _run(source: Source) -> Run:
    schema = decode(source.json.fields["schema"], object)
    if schema != SCHEMA:
        raise EvidenceError(f'its schema is "{schema}", and this version reads {SCHEMA}')
    return decode(msgspec.json.encode(source.json.fields).replace(b"\n", b" "), Run)
