schema: rewyn-policy/test/v1
policy: licenses.yaml

given:
  cases:
    - {scores: {correct: true}}
  sbom:
    models: [&open {name: answerer, licenses: [Apache-2.0]}]
    components: [{name: terminal, licenses: [NCSA, MIT]}]

tests:
  - name: permissive licences pass
    expect: {verdict: pass}
  - name: a non-commercial dataset blocks
    given:
      sbom: {models: [*open], components: [{name: faq, type: data, licenses: [CC-BY-NC-4.0]}]}
    expect: {verdict: fail, rules: {commercial-use: fail}}
  - name: so does one whose licence is written in words
    given:
      sbom: {models: [*open, {name: ranker, licenses: [Non-Commercial Use Licence]}]}
    expect: {verdict: fail, rules: {commercial-use: fail}}
  - name: an AGPL library blocks
    given:
      sbom: {models: [*open], components: [{name: pdf, licenses: [AGPL-3.0-only]}]}
    expect: {verdict: fail, rules: {no-network-copyleft: fail}}
  - name: a model with no licence blocks
    given:
      sbom: {models: [*open, {name: ranker}]}
    expect: {verdict: fail, rules: {models-state-a-licence: fail}}
  - name: it needs an SBOM
    given: {sbom: none}
    expect:
      verdict: error
      rules: {commercial-use: error, no-network-copyleft: error, models-state-a-licence: error}
