schema: rewyn-policy/test/v1
policy: cost-budget.yaml

given:
  cases:
    - {count: 200, cost: 0.01, scores: {correct: true}}
  baseline: same

tests:
  - name: a rise of 8% passes
    change: [{cost: 0.0108}]
    expect: {verdict: pass}
  - name: a rise of 11% blocks
    change: [{cost: 0.0111}]
    expect: {verdict: fail, rules: {mean-cost: fail}}
  - name: one request may cost nearly three times the dearest before
    change: [{first: 1, cost: 0.029}]
    expect: {verdict: pass}
  - name: but no more
    change: [{first: 1, cost: 0.031}]
    expect: {verdict: fail, rules: {no-runaway: fail}}
  - name: an unknown cost is not zero
    change: [{first: 1, cost: null}]
    expect: {verdict: error, rules: {mean-cost: error, no-runaway: error}}
