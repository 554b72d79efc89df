schema: rewyn-policy/v1
name: sample
version: 1.0.0
rules:
  - id: accuracy
    require: metrics.correct.mean >= 0.75
  - id: all-correct
    each: case.scores.correct.passed
    severity: warn
