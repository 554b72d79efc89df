schema: rewyn-policy/v1
name: qa-bot-merge
version: 1.0.0
evidence: {max_error_rate: 0.05}
rules:
  - id: no-regression
    metric: exact_match
    max_drop: 0.05
    inconclusive: warn  # thin evidence does not block a merge, but it is never signed
