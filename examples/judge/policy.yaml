schema: rewyn-policy/v1
name: judge
version: 1.0.0
rules:
  - {id: agrees, require: metrics.kappa.mean >= 0.7}
  - {id: rarely-passes-a-bad-answer, require: metrics.false_pass.mean <= 0.05}
  - {id: stable, require: metrics.stability.mean >= 0.8}
