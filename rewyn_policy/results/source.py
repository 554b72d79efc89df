"""A results file opened for a reader: hashed, unzipped and in UTF-8, whatever it was on disk."""

import codecs
import hashlib
import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Self

from rewyn_policy.errors import EvidenceError
from rewyn_policy.files import MIB, file_errors
from rewyn_policy.results.table import File

MAX_BYTES = 8192 * MIB
HEAD_BYTES = 256 * 1024


class Source:
    def __init__(self, path: Path | None) -> None:
        """Open `path`, or standard input for None."""
        self.path = path
        self.name = str(path or "standard input")
        self._open = ExitStack()
        self._companions: list[Source] = []
        try:
            with file_errors("read", self.name):
                self._prepare()
        except BaseException:
            self._open.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._open.close()

    def _prepare(self) -> None:
        file: IO[bytes] = (
            self._open.enter_context(self.path.open("rb")) if self.path else sys.stdin.buffer
        )
        if not (self.path and self.path.is_file()):
            file = self._spool(_chunks(file))
        self.digest = "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
        if _peek(file).startswith(b"\x1f\x8b"):
            import gzip

            file = self._spool(_chunks(gzip.GzipFile(fileobj=file)))
        if (encoding := json.detect_encoding(_peek(file))) != "utf-8":
            file = self._spool(map(str.encode, codecs.iterdecode(_chunks(file), encoding)))
        self._file = file
        self.size = file.seek(0, io.SEEK_END)

    def _spool(self, chunks: Iterable[bytes]) -> IO[bytes]:
        spool = self._open.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for chunk in chunks:
            spool.write(chunk)
            if spool.tell() > MAX_BYTES:
                raise EvidenceError(f"it unpacks past the limit of {MAX_BYTES // MIB:,} MiB")
        spool.seek(0)
        return spool

    def stream(self) -> IO[bytes]:
        """The content, from its start."""
        self._file.seek(0)
        return self._file

    @cached_property
    def head(self) -> bytes:
        """The start of the content, for recognising its format."""
        return self.stream().read(HEAD_BYTES)

    def beside(self, name: str) -> "Source":
        """Open a file in the same folder. It becomes part of the evidence."""
        if self.path is None:
            raise EvidenceError(f"it needs {name} beside it; give its path, not standard input")
        self._companions.append(self._open.enter_context(Source(self.path.parent / name)))
        return self._companions[-1]

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(File(Path(s.name).name, s.digest) for s in (self, *self._companions))


def _chunks(file: Any) -> Iterator[bytes]:
    read: Callable[[], bytes] = partial(file.read, MIB)
    return iter(read, b"")


def _peek(file: IO[bytes]) -> bytes:
    file.seek(0)
    start = file.read(4)
    file.seek(0)
    return start
