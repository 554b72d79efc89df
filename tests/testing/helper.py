"""A small policy, a release that passes it, and ways to build others in memory."""

import json
from pathlib import Path

from rewyn_policy.documents import parse_document
from rewyn_policy.policy.load import Layer, Policy
from rewyn_policy.policy.model import PolicyFile

ROOT = Path(__file__).parents[2]
SAMPLES = sorted(p for p in (ROOT / "tests/results/samples").iterdir() if p.suffix != ".md")

TARGETS = {"promptfoo.csv.gz": "candidate", "promptfoo.json.gz": "candidate"}

POLICY = "schema: rewyn-policy/v1\nname: support\nversion: 1.0.0\n"
SUPPORT = """\
rules:
  - id: accuracy
    require: metrics.exact_match.mean >= 0.9
  - id: refunds-cite-policy
    tag: refund
    each: case.scores.cites_policy.passed
"""
GIVEN = """\
given:
  cases:
    - {count: 180, scores: {exact_match: true, cites_policy: true}}
    - {count: 20, tags: [refund], scores: {exact_match: true, cites_policy: true}}
  baseline: same
"""
PASSES = "- {name: passes, expect: {verdict: pass}}\n"


def policy_json(**keys):
    return json.dumps({"schema": "rewyn-policy/v1", "name": "p", "version": "1", **keys})


def policy_of(**keys):
    text = policy_json(**keys)
    return Policy((Layer(parse_document(text, "policy.yaml", PolicyFile), digest=text),))
