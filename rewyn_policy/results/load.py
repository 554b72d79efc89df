"""Paths to results."""

from collections.abc import Iterable
from pathlib import Path

from rewyn_policy.errors import EvidenceError
from rewyn_policy.files import StrPath
from rewyn_policy.results import readers
from rewyn_policy.results.pool import pool
from rewyn_policy.results.rows import Rows
from rewyn_policy.results.source import Source
from rewyn_policy.results.table import Results


def load_results(
    *paths: StrPath, format: str | None = None, target: str | None = None, keep_texts: bool = False
) -> Results:
    """Read and pool one suite's files. A path is a file, a folder, or `-` for standard input."""
    return pool([_read(file, format, target, keep_texts) for p in paths for file in _files(p)])


def _files(path: StrPath) -> Iterable[Path | None]:
    if path == "-":
        return [None]
    return sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]


def _read(path: Path | None, format: str | None, target: str | None, keep_texts: bool) -> Results:
    try:
        with Source(path) as source:
            name, reader = readers.choose(source, format)
            rows = Rows(target, keep_texts=keep_texts)
            run = reader.read(source, rows)
            return rows.finish(run, name, source.files)
    except (EvidenceError, ValueError, RecursionError) as error:
        raise EvidenceError(f"{path or 'standard input'}: {error}") from error
