"""Our own JSON Lines: one trial a line, after an optional line that describes the run."""

import msgspec

from rewyn_policy.errors import EvidenceError
from rewyn_policy.results.decoding import decode, decode_lines
from rewyn_policy.results.rows import Rows
from rewyn_policy.results.run import SCHEMA, Run
from rewyn_policy.results.source import Source
from rewyn_policy.results.trial import Trial

_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_RUN = msgspec.json.Decoder(Run)
_TRIAL = msgspec.json.Decoder(Trial, strict=False)


def recognises(source: Source) -> bool:
    keys = _keys(_first_line(source)[1])
    return "case" in keys or b"rewyn-policy" in bytes(keys.get("schema", b""))


def read(source: Source, rows: Rows) -> Run:
    number, line = _first_line(source)
    keys = _keys(line)
    if "schema" in keys and "case" not in keys:
        run = decode(line, _RUN)
        if run.schema != SCHEMA:
            raise EvidenceError(f'its schema is "{run.schema}", and this version reads {SCHEMA}')
        stream = source.stream()
        for _ in range(number):
            stream.readline()
    else:
        run, number, stream = Run(), 0, source.stream()
    for batch in decode_lines(stream, _TRIAL, number + 1):
        rows.extend(batch)
    return run


def _first_line(source: Source) -> tuple[int, bytes]:
    return next(((n, line) for n, line in enumerate(source.stream(), 1) if line.strip()), (0, b""))


def _keys(line: bytes) -> dict[str, msgspec.Raw]:
    try:
        return decode(line, _KEYS)
    except ValueError:
        return {}
