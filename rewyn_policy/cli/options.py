"""Options that several commands share, for naming results and the context they are read in."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import click

from rewyn_policy.times import parse_moment

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(allow_dash=True)
"""For shell completion. Whatever opens the path says what is wrong with it."""


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def by_suite(_: click.Context, __: click.Parameter, values: Iterable[str]) -> dict[str, list[str]]:
    """`quality=a.json b.json` by suite. A file that really has `=` in its name is that file."""
    from rewyn_policy.results.suites import DEFAULT_SUITE

    suites: dict[str, list[str]] = {}
    for value in values:
        named = None if Path(value).exists() else re.fullmatch(r"([\w.:-]+)=(.*)", value)
        name, path = named.groups() if named else (DEFAULT_SUITE, value)
        if not path:  # an unset shell variable, which would otherwise mean this folder
            raise click.BadParameter("a path is empty")
        suites.setdefault(name, []).append(path)
    return suites


def _settings(_: click.Context, __: click.Parameter, values: Iterable[str]) -> dict[str, str]:
    context: dict[str, str] = {}
    for value in values:
        if not (match := re.fullmatch(r"([A-Za-z_]\w*)=(.*)", value, re.ASCII | re.DOTALL)):
            raise click.BadParameter(f'"{value}" is not KEY=VALUE, with a key such as git_branch')
        if context.setdefault(match[1], match[2]) != match[2]:
            raise click.BadParameter(f'"{match[1]}" is set to two different values')
    return context


def _moment(_: click.Context, __: click.Parameter, value: str | None) -> datetime | None:
    try:
        return None if value is None else parse_moment(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def path_option(
    *names: str, help: str, metavar: str = "FILE", many: bool = False, required: bool = False
) -> Callable[[F], F]:
    """Neither an unset shell variable nor a second use may quietly turn a requirement off."""

    def checked(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> Any:
        if "" in values:
            raise click.BadParameter("it is empty")
        if len(values) > 1 and not many:
            raise click.BadParameter("give it only once")
        return values if many else next(iter(values), None)

    return click.option(
        *names,
        multiple=True,
        required=required,
        type=PATH,
        metavar=metavar,
        callback=checked,
        help=help,
    )


reading_options = together(
    click.option(
        "--baseline",
        multiple=True,
        type=PATH,
        callback=by_suite,
        metavar="[SUITE=]PATH",
        help="Earlier results to compare with.",
    ),
    click.option("--target", metavar="NAME", help="The model or prompt, in a file with several."),
    click.option("--baseline-target", metavar="NAME", help="The baseline's, if it is another."),
    click.option("--input-format", metavar="NAME", help="By default, recognised from content."),
)

release_options = together(
    path_option("--sbom", help="An SBOM, whose components become facts."),
    click.option(
        "--set",
        "context",
        multiple=True,
        callback=_settings,
        metavar="KEY=VALUE",
        help="A fact that rules read as context.KEY.",
    ),
)

results_options = together(
    click.argument("results", nargs=-1, required=True, type=PATH, callback=by_suite),
    reading_options,
    release_options,
)

opa_url_option = click.option(
    "--opa-url", metavar="URL", help="Evaluate Rego rules on this OPA server, for its decision log."
)

at_option = click.option(
    "--at", callback=_moment, metavar="TIME", help="Decide as of this time, not now."
)
