"""What the gate takes from an SBOM, in the same terms whatever its format."""

import re
from collections.abc import Iterable
from typing import NamedTuple

MODEL = "machine-learning-model"
GENERATED = "rewyn-policy:generated"
"""The CycloneDX property that marks an SBOM which signing made."""


class Component(NamedTuple):
    """What is not stated is empty, so a rule can read any key of any component."""

    name: str
    version: str
    type: str
    group: str
    supplier: str
    purl: str
    digest: str
    licenses: list[str]


class Inventory(NamedTuple):
    media_type: str
    link: str | None
    """A BOM-Link, or an SPDX document's namespace."""
    describes: frozenset[str]
    """Each SHA-256 that the SBOM states for its root component."""
    components: list[Component]
    """The root and nested ones too."""
    generated: bool = False


def licenses_in(expression: str) -> list[str]:
    """Every licence that an SPDX expression names, so that `MIT AND GPL-3.0` hides neither."""
    words = re.findall(r"[^\s()]+", expression)
    return [
        word
        for before, word in zip(["", *words], words, strict=False)
        if word.upper() not in ("AND", "OR", "WITH", "NOASSERTION", "NONE")
        and before.upper() != "WITH"
    ]


def sha256_digests(hashes: Iterable[tuple[str, str]]) -> list[str]:
    """The SHA-256 ones among (algorithm, value) pairs, each as `sha256:HEX`."""
    return [
        "sha256:" + value.strip().lower().removeprefix("sha256:")
        for algorithm, value in hashes
        if algorithm.upper().replace("-", "") == "SHA256"
    ]
