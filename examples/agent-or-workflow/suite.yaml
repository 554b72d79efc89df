schema: rewyn-policy/suite/v1
name: triage
prices:  # dollars for a million tokens
  "function:stand_in": {input: 5, output: 25}
cases:
  - id: broken-and-late
    input: My kettle came late, and it is broken.
    expect: {contains_all: [replacement, delivery credit]}
  - id: charged-twice
    input: I was charged twice.
    expect: {contains_all: [refund]}
  - id: late-and-charged
    input: It is late, and I was charged for express.
    expect: {contains_all: [delivery credit, refund]}
  - id: only-broken
    input: The lid is broken.
    expect: {contains_all: [replacement]}
