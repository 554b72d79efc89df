schema: rewyn-policy/v1
name: qa-bot
version: 1.0.0

evidence:
  min_cases: 48
  max_error_rate: 0.05
  max_age: never  # these reports are fixed samples; for real runs, leave this out or write 7d

rules:
  - id: accuracy
    require: metrics.exact_match.mean >= 0.9
    fix: Read the failing cases; check the prompt before the model.
  - id: extraction-is-exact
    tag: extraction
    each: case.scores.exact_match.passed
    why: Other programs parse these answers.
  - id: cost
    require: cost.mean <= 0.0001
