"""Plain text that fits 80 columns."""

import textwrap
from collections.abc import Iterator, Sequence

from rewyn_policy.wording import printable

WIDTH = 79
_LONGEST = 2000


def wrap(text: str, first: str = "", rest: str | None = None) -> list[str]:
    """`text` made printable and wrapped, with `first` before its first line. Words stay whole."""
    text = printable(text if len(text) <= _LONGEST else text[:_LONGEST] + "...")
    if len(first) + len(text) <= WIDTH:
        return [(first + text).rstrip()]
    return textwrap.wrap(
        text,
        WIDTH,
        initial_indent=first,
        subsequent_indent=" " * len(first) if rest is None else rest,
        break_long_words=False,
        break_on_hyphens=False,
    )


def shorten(text: str, width: int) -> str:
    """Cut from the middle, where ids that share a prefix or a suffix differ least."""
    text = printable(text)
    if len(text) <= width:
        return text
    head = (width - 3) // 2
    return f"{text[:head]}...{text[head + 3 - width :]}"


def pairs(rows: Sequence[tuple[str, str]], indent: str) -> Iterator[str]:
    """Cases and what was seen of each, in two columns."""
    names = [shorten(name, WIDTH - len(indent)) for name, _ in rows]
    width = min(max(map(len, names), default=0), 36)
    for name, (_, seen) in zip(names, rows, strict=True):
        if len(name) > width and len(f"{indent}{name}  {seen}") > WIDTH:
            yield indent + name
            name = ""
        yield from wrap(seen, f"{indent}{name:<{width}}  ")


def table(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A header and rows, names on the left. Columns that are empty or do not fit are left out."""
    header, *body = rows
    columns = [c for c in zip(header, *body, strict=True) if any(c[1:])]
    cells = [[printable(cell) for cell in column] for column in columns]
    widths = [max(map(len, column)) for column in cells]
    widths[0] = min(widths[0], max(24, WIDTH - sum(widths[1:]) - 2 * len(widths[1:])))
    while sum(widths) + 2 * len(widths[1:]) > WIDTH and len(widths) > 2:
        widths.pop()
    for name, *figures in zip(*cells, strict=True):
        if len(name) > widths[0]:  # rules need the whole name, so it gets a line of its own
            yield shorten(name, WIDTH)
            name = ""
        right = (figure.rjust(width) for figure, width in zip(figures, widths[1:], strict=False))
        yield "  ".join((name.ljust(widths[0]), *right)).rstrip()
