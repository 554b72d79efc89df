"""Tests of a policy: made-up releases, the outcomes they expect, and mutants of its rules."""

SUFFIXES = (".test.yaml", ".test.yml")
