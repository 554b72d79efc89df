"""The YAML files that people write, checked against a model, with errors that point at the line."""

from rewyn_policy.documents.document import Document, load_document, parse_document
from rewyn_policy.documents.fields import (
    Digest,
    Duration,
    Filled,
    MisplacedError,
    Model,
    Moment,
    NamedDigest,
    Text,
)
from rewyn_policy.documents.location import Location

__all__ = [
    "Digest",
    "Document",
    "Duration",
    "Filled",
    "Location",
    "MisplacedError",
    "Model",
    "Moment",
    "NamedDigest",
    "Text",
    "load_document",
    "parse_document",
]
