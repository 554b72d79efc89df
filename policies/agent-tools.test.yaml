schema: rewyn-policy/test/v1
policy: agent-tools.yaml

given:
  cases:
    - {count: 100, trials: 3, scores: {task_completion: true, tool_correctness: 1}}

tests:
  - name: scores may sit on their marks
    change: [{scores: {task_completion: 0.7, tool_correctness: 0.9}}]
    expect: {verdict: pass}
  - name: skipped tools block
    change: [{scores: {tool_correctness: 0.89}}]
    expect: {verdict: fail, rules: {right-tools: fail}}
  - name: 15% of tasks may be left undone
    change: [{first: 15, scores: {task_completion: false}}]
    expect: {verdict: pass}
  - name: 16% may not, even if they are nearly done
    change: [{first: 16, scores: {task_completion: 0.69}}]
    expect: {verdict: fail, rules: {completes: fail}}
  - name: 30% of tasks may be flaky
    change: [{first: 30, trials: 1, scores: {task_completion: false}}]
    expect: {verdict: pass}
  - name: 31% may not, though nine trials in ten succeed
    change: [{first: 31, trials: 1, scores: {task_completion: false}}]
    expect: {verdict: fail, rules: {reliable: fail}}
  - name: two trials say too little about reliability
    change: [{trials: 1, remove: true}]
    expect: {verdict: error, rules: {reliable: error}}
  - name: 2% of trials may crash
    change: [{first: 2, error: timeout}]
    expect: {verdict: pass}
  - name: more may not
    change: [{first: 7, trials: 1, error: timeout}]
    expect: {verdict: error, rules: {evidence: error}}
  - name: 30 cases are enough
    change: [{after: 30, remove: true}]
    expect: {verdict: pass}
  - name: 29 are not
    change: [{after: 29, remove: true}]
    expect: {verdict: error, rules: {evidence: error}}
