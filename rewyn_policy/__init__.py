"""A release gate for AI systems."""

__version__ = "0.1.0"
