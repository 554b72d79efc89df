"""A reader for each format, found through the `rewyn_policy.readers` entry point."""

from collections.abc import Iterator
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Protocol

from rewyn_policy.errors import EvidenceError, UsageError
from rewyn_policy.results.rows import Rows
from rewyn_policy.results.run import Run
from rewyn_policy.results.source import Source
from rewyn_policy.wording import suggestion


class Reader(Protocol):
    """What an entry point names: usually a module with these two functions."""

    def recognises(self, source: Source) -> bool:
        """Whether the content is in this format."""

    def read(self, source: Source, rows: Rows) -> Run:
        """Put each trial into `rows`, and describe the run."""


@cache
def registered() -> dict[str, EntryPoint]:
    """Our own format first, as the commonest; CSV last, as the least particular."""
    found = entry_points(group="rewyn_policy.readers")
    ordered = sorted(found, key=lambda entry: (entry.name != "jsonl", entry.name == "csv"))
    return {entry.name: entry for entry in ordered}


def choose(source: Source, format: str | None) -> tuple[str, Reader]:
    if format is not None:
        if format not in registered():
            raise UsageError(f'unknown input format "{format}"; {suggestion(format, registered())}')
        return format, registered()[format].load()
    for name, reader in _loaded():
        if reader.recognises(source):
            return name, reader
    raise EvidenceError(
        f"its format is not one of {', '.join(registered())}. If it is, name it with --input-format"
    )


def _loaded() -> Iterator[tuple[str, Reader]]:
    return ((name, entry.load()) for name, entry in registered().items())
