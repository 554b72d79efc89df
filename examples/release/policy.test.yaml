schema: rewyn-policy/test/v1
policy: policy.yaml
given:
  cases:
    - {count: 38, cost: 0.00005, scores: {exact_match: true}}
    - {count: 12, cost: 0.00005, tags: [extraction], scores: {exact_match: true}}
tests:
  - name: one wrong extraction blocks
    change: [{tag: extraction, first: 1, scores: {exact_match: false}}]
    expect: {verdict: fail, rules: {extraction-is-exact: fail}}
  - name: five wrong answers in fifty are allowed
    change: [{first: 5, scores: {exact_match: false}}]
    expect: {verdict: pass}
  - name: six are not
    change: [{first: 6, scores: {exact_match: false}}]
    expect: {verdict: fail, rules: {accuracy: fail}}
  - name: a dearer model blocks
    change: [{cost: 0.0002}]
    expect: {verdict: fail, rules: {cost: fail}}
