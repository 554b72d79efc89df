# Shows each rule in the merge request's test tab, and signs on the default branch.
# Set REWYN_POLICY_SOURCE to a git+ URL of rewyn-policy, and GATE_KEY as a protected variable
# whose scope is the `release` environment, so that the eval job never sees it.
default:
  image: python:3.11
  before_script:
    - pip install --quiet "$REWYN_POLICY_SOURCE"

stages: [eval, gate]

eval:
  stage: eval
  script:
    - rewyn-policy eval examples/suite/suite.yaml --subject examples/suite/bot.py -o results.jsonl
  artifacts: {paths: [results.jsonl]}

check:
  stage: gate
  script:
    - rewyn-policy check results.jsonl --policy examples/suite/policy.yaml -o gate.xml -o gate.html
  artifacts:
    when: always
    paths: [gate.html]
    reports: {junit: gate.xml}

sign:
  stage: gate
  environment: release
  rules: [{if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH}]
  script:
    - >
      rewyn-policy check results.jsonl --policy examples/suite/policy.yaml
      --subject examples/suite/bot.py --key env://GATE_KEY --attestation verdict.sigstore.json
  artifacts: {paths: [verdict.sigstore.json, verdict.cdx.json]}
