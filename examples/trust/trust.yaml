# Two teams must each have signed a pass. Make the keys here with `rewyn-policy keygen`.
schema: rewyn-policy/trust/v1
signers:
  - key: gate.pub
  - key: review.pub
threshold: 2
policies:
  - path: ../release/policy.yaml
max_age: 14d
refuse: [waivers]
