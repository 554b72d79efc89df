"""JSON and JSON Lines to typed structs. Fields that a struct does not name are skipped unread."""

import re
from collections.abc import Iterator
from typing import IO, TypeVar

import msgspec

from rewyn_policy.errors import EvidenceError
from rewyn_policy.files import MIB

T = TypeVar("T")

_CHUNK = MIB
_UP_TO_NON_FINITE = re.compile(
    rb'((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!I))*+)(?:NaN|-?Infinity)', re.DOTALL
)


def decode(data: bytes, decoder: msgspec.json.Decoder[T]) -> T:
    """Decode one document. Python writes bare NaN and Infinity; they read as a huge number."""
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return decoder.decode(_without_non_finite(data))


def decode_lines(
    stream: IO[bytes], decoder: msgspec.json.Decoder[T], first_line: int = 1
) -> Iterator[list[T]]:
    """Decode the rest of `stream` in batches. Blank lines are skipped."""
    while chunk := stream.read(_CHUNK) + stream.readline():
        try:
            yield decoder.decode_lines(chunk)
        except (ValueError, RecursionError):
            yield list(_line_by_line(chunk, decoder, first_line))
        first_line += chunk.count(b"\n")


def _line_by_line(chunk: bytes, decoder: msgspec.json.Decoder[T], first_line: int) -> Iterator[T]:
    for number, line in enumerate(chunk.splitlines(), first_line):
        try:
            if line.strip():
                yield decode(line, decoder)
        except (ValueError, RecursionError) as error:
            raise EvidenceError(f"line {number}: {error}") from error


def _without_non_finite(data: bytes) -> bytes:
    # Not null: a score of {"value": NaN, "passed": true} would read as a plain pass.
    pieces, position = [], 0
    while match := _UP_TO_NON_FINITE.match(data, position):
        pieces.append(match[1])
        position = match.end()
    return b"1e308".join([*pieces, data[position:]])
