"""The sample files, and results in a form that is easy to compare."""

import gzip
import io
import json
import zipfile
from collections import Counter
from pathlib import Path

from rewyn_policy.results import table
from rewyn_policy.results.archive import Archive

SAMPLES = Path(__file__).with_name("samples")

_STATUSES = {
    table.SCORED: "scored",
    table.SCORER_ERROR: "scorer error",
    table.APPLICATION_ERROR: "application error",
    table.UNCHECKED: "unchecked",
    table.SKIPPED: "skipped",
}
_MARKS = {table.PASSED: True, table.FAILED: False, table.UNMARKED: None}


def sample(name):
    return gzip.decompress((SAMPLES / f"{name}.gz").read_bytes())


def document(name):
    return json.loads(sample(name))


def members(name):
    """An archive's members, as JSON."""
    archive = Archive(io.BytesIO((SAMPLES / name).read_bytes()), 1 << 30)
    return {member: archive.document(member, object) for member in archive.names}


def zipped(contents):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def statuses(results):
    return dict(Counter(_STATUSES[status] for status in results.columns.status))


def scores(results, name):
    """A metric's value and pass mark for each row that has it, or "errored"."""
    metric = results.columns.metrics[name]
    return [
        "errored" if state == table.ERRORED else (value, _MARKS[state])
        for value, state in zip(metric.values, metric.states, strict=True)
    ]


def total(results, name):
    return sum(score[0] for score in scores(results, name) if score != "errored")


def outline(results):
    """All that a rule could tell apart."""
    columns = results.columns
    amounts = list(map(str, [*columns.cost, *columns.latency_ms]))
    metrics = {name: (list(m.rows), scores(results, name)) for name, m in columns.metrics.items()}
    return columns.case, columns.trial, columns.tags, columns.status, columns.flag, amounts, metrics
