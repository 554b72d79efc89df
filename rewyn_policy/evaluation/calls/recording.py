"""Record each call under a key of all that could change its result, and replay it by that key."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from rewyn_policy.errors import EvidenceError
from rewyn_policy.evaluation.calls.failures import HaltError
from rewyn_policy.evaluation.calls.lines import Lines, Span, holds, schema_of
from rewyn_policy.evaluation.calls.scope import Scope, current, entered
from rewyn_policy.evaluation.calls.values import encode, fingerprint
from rewyn_policy.files import StrPath, write_file

T = TypeVar("T")

SCHEMA = "rewyn-policy/recording/v1"


class _Entry(msgspec.Struct, omit_defaults=True):
    type: str
    payload: Any
    key: str | None = None
    request: Any = None


class _Key(msgspec.Struct):
    key: str | None = None


class Recorder:
    def __init__(self, path: StrPath, *, append: bool = False) -> None:
        if not (holds(Path(path), SCHEMA, "a recording") and append):
            write_file(path, encode({"schema": SCHEMA}) + b"\n")
        self._lines = Lines(Path(path), writable=True)
        for _ in self._lines.scan(_Key):
            pass
        self._lines.mend()

    def add(self, type: str, payload: Any, key: str | None = None, request: Any = None) -> None:
        self._lines.append(_Entry(type, payload, key, request))

    def close(self) -> None:
        self._lines.close()


class Player:
    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        if schema_of(self.path) != SCHEMA:
            raise EvidenceError(f"{path} is not a recording. Make one with eval --record FILE")
        self._lines = Lines(self.path)
        # The last of a key counts: a resumed run records again what had errored.
        self._spans: dict[str | None, Span] = {e.key: span for span, e in self._lines.scan(_Key)}

    def find(self, key: str, shape: type[T]) -> T | None:
        if key not in self._spans:
            return None
        try:
            entry = msgspec.json.decode(self._lines.read(self._spans[key]), type=_Entry)
            return msgspec.convert(entry.payload, shape)
        except ValueError as error:
            raise HaltError(f"{self.path} is damaged ({error}). Record it again") from None

    def close(self) -> None:
        self._lines.close()


async def recorded(
    event: str, request: dict[str, Any], shape: type[T], call: Callable[[int], Awaitable[T]]
) -> T:
    """Make a call or replay it. `call` is told how often the trial made this request before."""
    scope = current()
    asked = fingerprint(request)
    repeat = scope.repeats[asked] = scope.repeats.get(asked, -1) + 1
    place = {"case": scope.case, "trial": scope.trial, "seed": scope.seed, "repeat": repeat}
    key = fingerprint(asked, place)
    try:
        if scope.player is None:
            result = await call(repeat)
        elif (found := scope.player.find(key, shape)) is not None:
            result = found
        else:
            where = f' for case "{scope.case}", trial {scope.trial}' if scope.case else ""
            raise HaltError(
                f"{scope.player.path} holds no such call to {request['to']}{where}: the endpoint, "
                "model, code, prompt, rubric or parameters have changed. Record it again"
            )
    except HaltError as error:
        scope.halt = error
        raise
    if scope.recorder:
        scope.recorder.add(event, result, key, request | place)
    return result


@contextmanager
def record(path: StrPath) -> Iterator[None]:
    """Save each model call and score of this block."""
    with closing(Recorder(path)) as recorder, entered(_fresh(recorder=recorder)):
        yield


@contextmanager
def replay(path: StrPath) -> Iterator[None]:
    """Answer this block's model calls from a recording. It raises if one is not there."""
    with closing(Player(path)) as player, entered(_fresh(player=player)) as scope:
        yield
    if scope.halt:
        raise scope.halt


def _fresh(**changes: Any) -> Scope:
    return replace(current(), replies=[], repeats={}, halt=None, **changes)
