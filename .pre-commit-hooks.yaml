- id: rewyn-policy-test
  name: rewyn-policy test
  description: Run the policy tests when a policy, a test or a Rego module changes.
  entry: rewyn-policy test
  language: python
  files: \.(ya?ml|rego)$
  pass_filenames: false
