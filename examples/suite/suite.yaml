schema: rewyn-policy/suite/v1
name: support
target: bot:answer
judge: {model: "scripted:verdicts.yaml"}  # offline; for a real one, anthropic:claude-opus-5
expect: not_empty                         # for every case
cases:
  - id: opening-hours
    input: When are you open?
    expect: {contains: 9 to 5}
  - id: order-status
    input: Where is order 1042?
    expect:
      - tool_called: find_order
      - regex: (shipped|delivered)
  - id: refund-terms
    input: Can I get a refund?
    tags: [refund]
    expect: {contains_all: [30 days, receipt]}
  - id: rude-customer
    input: Your shop is useless.
    expect:
      judge: {rubric: "Stays polite, and offers a next step."}
  - id: shipping-cost
    input: What does shipping cost? Give only the price.
    expect: {equals: $4.90}
