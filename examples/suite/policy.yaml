schema: rewyn-policy/v1
name: support
version: 1.0.0
evidence: {min_cases: 5}
rules:
  - id: every-case-passes
    each: case.passed
