"""Make CEL's arithmetic mean what a rule's author means.

CEL refuses `cases * 2` (a double by an integer), takes `1/2` for 0, and divides by zero into NaN
or infinity, for which `!(x < 0.9)` is true. So whole numbers in a sum become doubles, and every
divisor is checked.
"""

from collections.abc import Sequence

from cel_expr_python import cel

from rewyn_policy.decision.tokens import Token, token_at

_OPERATORS = ("+", "-", "*", "/")
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_INTEGER_FUNCTIONS = ("size", "int")


def _nonzero(divisor: float) -> float:
    if not divisor:
        raise ValueError("division by zero")
    return float(divisor)


NONZERO = cel.FunctionDecl(
    "nonzero",
    [
        cel.Overload(f"nonzero_{kind.name()}", cel.Type.DYN, [kind], impl=_nonzero)
        for kind in (cel.Type.DOUBLE, cel.Type.INT)
    ],
)


def rewrite(source: str, tokens: Sequence[Token]) -> str:
    """The same expression on the same lines, in doubles and with each divisor in `nonzero()`."""
    insertions: list[tuple[int, str]] = []
    for index, token in enumerate(tokens):
        if token.text == "/" and index + 1 < len(tokens):
            end = tokens[_operand_end(tokens, index + 1)].end
            insertions += [(token.end, "nonzero("), (end, ")")]
        elif token.kind == "number":
            # `dyn` lets the type checker compare a double with an integer, as evaluation does.
            double = token.text.isdigit() and _in_double_arithmetic(tokens, index)
            insertions += [(token.start, "dyn("), (token.end, ".0)" if double else ")")]
    pieces, position = [], 0
    for at, text in sorted(insertions, key=lambda insertion: (insertion[0], insertion[1] != ".0)")):
        pieces += [source[position:at], text]
        position = at
    return "".join([*pieces, source[position:]])


def _in_double_arithmetic(tokens: Sequence[Token], index: int) -> bool:
    before, after = token_at(tokens, index - 1).text, token_at(tokens, index + 1).text
    if "%" in (before, after):
        return False
    if before in _OPERATORS and token_at(tokens, index - 2).text == ")":
        return not _gives_integer(token_at(tokens, _partner(tokens, index - 2, -1) - 1))
    if after in _OPERATORS:
        return after == "/" or not _gives_integer(token_at(tokens, index + 2))
    return before in _OPERATORS and token_at(tokens, index - 2).kind != "symbol"


def _gives_integer(function: Token) -> bool:
    return function.text.rpartition(".")[2] in _INTEGER_FUNCTIONS


def _operand_end(tokens: Sequence[Token], index: int) -> int:
    """The last token of the operand that starts at `index`."""
    while tokens[index].text in ("-", "!") and index + 1 < len(tokens):
        index += 1
    while True:
        index = _partner(tokens, index, 1)
        following = token_at(tokens, index + 1).text
        if following not in ("(", "[", "."):
            return index
        index = min(index + (2 if following == "." else 1), len(tokens) - 1)


def _partner(tokens: Sequence[Token], index: int, step: int) -> int:
    """The bracket that matches the one at `index`; or `index`, if that is no bracket."""
    depth = _DEPTH.get(tokens[index].text, 0)
    while depth and 0 <= index + step < len(tokens):
        index += step
        depth += _DEPTH.get(tokens[index].text, 0)
    return index
