schema: rewyn-policy/test/v1
policy: rag.yaml

given:
  cases:
    - {count: 100, scores: {faithfulness: 1, answer_relevancy: 1, context_recall: 1}}

tests:
  - name: each mean may sit on its floor
    change: [{scores: {faithfulness: 0.85, answer_relevancy: 0.8, context_recall: 0.8}}]
    expect: {verdict: pass}
  - name: unfaithful answers block
    change: [{scores: {faithfulness: 0.84}}]
    expect: {verdict: fail, rules: {faithful: fail}}
  - name: irrelevant answers block
    change: [{scores: {answer_relevancy: 0.79}}]
    expect: {verdict: fail, rules: {relevant: fail}}
  - name: poor retrieval blocks
    change: [{scores: {context_recall: 0.79}}]
    expect: {verdict: fail, rules: {retrieves: fail}}
  - name: 5% of answers may be mostly invented, and a half-supported one is not
    change:
      - {first: 5, scores: {faithfulness: 0.49}}
      - {after: 5, first: 1, scores: {faithfulness: 0.5}}
    expect: {verdict: pass}
  - name: 6% may not, though the mean is high
    change: [{first: 6, scores: {faithfulness: 0.49}}]
    expect: {verdict: fail, rules: {rarely-invents: fail}}
  - name: a judge may fail on 2% of trials
    change: [{first: 2, scores: {faithfulness: error}}]
    expect: {verdict: pass}
  - name: but not on more
    change: [{first: 3, scores: {faithfulness: error}}]
    expect: {verdict: error, rules: {evidence: error}}
  - name: 50 cases are enough
    change: [{after: 50, remove: true}]
    expect: {verdict: pass}
  - name: 49 are not
    change: [{after: 49, remove: true}]
    expect: {verdict: error, rules: {evidence: error}}
