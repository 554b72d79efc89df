"""What a Rego module names and declares, and its text moved into a package of its own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from rewyn_policy.decision.undecided import UndecidedError
from rewyn_policy.documents import Location

_NOT_CODE = re.compile(r'#[^\n]*|\$?"(?:\\.|[^"\\\n])*"|\$?`[^`]*`')
_PACKAGE = re.compile(r"^\s*package[ \t]+(\S+)", re.MULTILINE)
_INPUT = re.compile(r"(?<![\w.])input\b")
_STEP = re.compile(r'\.([A-Za-z_]\w*)|\["(\w+)"\]')
_HEAD = re.compile(r"(?<![\w.])(?:deny|violation|warn)(?:_\w+)?\b")
_LOOKUP = re.compile(
    r"(?<![\w.])(input\.(?:baseline\.)?metrics|input\.context|\w+\.scores)\[([^\[\]]+)\]"
)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

# Reading a key that is not there is an error, where Rego would make the whole body false.
_STRICT_LOOKUP = """
rewyn_lookup(group, key) := group[key] if key in object.keys(group)
else := group[to_number(sprintf("no fact is named %v", [key]))]
"""


class Named(NamedTuple):
    """A use of `input`, as far as its path is written out."""

    path: str
    start: int
    end: int


@dataclass(frozen=True)
class Module:
    file: str
    text: str

    @cached_property
    def code(self) -> str:
        """The text with comments and the inside of strings blanked. Templates hold code."""

        def blank(match: re.Match[str]) -> str:
            if match[0].startswith("$"):
                pieces = re.split(r"(\{[^{}]*\})", match[0])
                return "".join(p if i % 2 else _spaces(p) for i, p in enumerate(pieces))
            return _spaces(match[0]) if match[0][0] == "#" else f'"{_spaces(match[0][2:])}"'

        return _NOT_CODE.sub(blank, self.text)

    @cached_property
    def words(self) -> set[str]:
        """Every name in the code and its strings."""
        uncommented = _NOT_CODE.sub(lambda m: "" if m[0][0] == "#" else m[0], self.text)
        return set(re.findall(r"\w+", uncommented))

    def named(self) -> Iterator[Named]:
        for match in _INPUT.finditer(self.code):
            steps, end = [], match.end()
            while step := _STEP.match(self.text, end):
                steps.append(step[1] or step[2])
                end = step.end()
            yield Named(".".join(steps), match.start(), end)

    def is_ordered(self, start: int, end: int) -> bool:
        """Whether the text there is an operand of <, <=, > or >=."""
        return bool(
            re.match(r"[ \t]*[<>]", self.code[end:]) or re.search(r"[<>]=?\s*$", self.code[:start])
        )

    @cached_property
    def heads(self) -> list[str]:
        """The rules that hold messages, by conftest's names."""
        depths = list(accumulate(_DEPTH.get(character, 0) for character in self.code))
        found = (m[0] for m in _HEAD.finditer(self.code) if depths[m.start()] == 0)
        return list(dict.fromkeys(found))

    def check(self) -> None:
        package = _PACKAGE.search(self.code)
        if not package or package[1] != "main":
            start, end = package.span(1) if package else (0, 1)
            raise self.error("the package must be main", "write `package main`", start, end)
        if not self.heads:
            raise self.error("it has no `deny` or `warn` rule", "add one", *package.span(1))
        if data := re.search(r"(?<![\w.])data\b", self.code):
            hint = "keep constants in this file, which the policy's digest covers"
            raise self.error("`data` is empty here, so this would be undefined", hint, *data.span())
        for score in re.finditer(r"\w+\.scores\.\w+\b(?![.\[])", self.code):
            if self.is_ordered(*score.span()):
                raise self.error(f"{score[0]} is not a number", "add .value", *score.span())

    def isolated(self, package: str) -> str:
        """On the same lines, so that OPA's errors still point at the author's text."""
        declared = _PACKAGE.search(self.code)
        assert declared
        edits = [(*declared.span(1), package)]
        for match in _LOOKUP.finditer(self.code):
            key = self.text[slice(*match.span(2))]
            if self._is_bound(key.strip()):
                edits.append((*match.span(), f"rewyn_lookup({match[1]}, {key})"))
        text = self.text
        for start, end, replacement in sorted(edits, reverse=True):
            text = text[:start] + replacement + text[end:]
        return text + _STRICT_LOOKUP * (len(edits) > 1)

    def _is_bound(self, key: str) -> bool:
        """Whether `group[key]` looks one key up. With a free variable, it goes through them all."""
        if not key.isidentifier():
            return not re.fullmatch(r'"\w+"', key)  # OPA's schema check covers a plain literal
        assigned = rf"\b{key}\s*(,\s*\w+\s*)?(:=|=(?!=)|\bin\b)"
        parameter = rf"^\w+\([^()]*\b{key}\b"
        iterated = rf"\w(?<!metrics)(?<!context)(?<!scores)\[{key}\]"
        return key != "_" and bool(
            re.search(f"{assigned}|{parameter}|{iterated}", self.code, re.MULTILINE)
        )

    def error(self, problem: str, hint: str, start: int, end: int) -> UndecidedError:
        error = UndecidedError(problem, hint)
        error.location = Location(self.file, self.text, start, end)
        return error

    def error_at(self, problem: str, hint: str, row: int, column: int) -> UndecidedError:
        lines = self.text.split("\n")[: max(row, 1)]
        start = sum(len(line) + 1 for line in lines[:-1]) + min(max(column - 1, 0), len(lines[-1]))
        word = re.match(r"[\w.]*", self.text[start:])
        return self.error(problem, hint, start, start + (word.end() if word else 0))


def _spaces(text: str) -> str:
    return re.sub(r"[^\n]", " ", text)
