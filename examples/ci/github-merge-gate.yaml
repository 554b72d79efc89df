# Blocks a pull request that really lowers the pass rate, and lets noise through.
# Replace OWNER with the account that hosts your copy of rewyn-policy.
name: merge gate
on: pull_request
permissions: {contents: read}
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with: {ref: "${{ github.base_ref }}", path: base}
      - uses: OWNER/rewyn-policy@main
        with: {install-only: true}
      - run: rewyn-policy eval examples/suite/suite.yaml --trials 3 -o new.jsonl
      - run: rewyn-policy eval examples/suite/suite.yaml --trials 3 -o ../old.jsonl
        working-directory: base
      - uses: OWNER/rewyn-policy@main
        with:
          results: new.jsonl
          baseline: old.jsonl
          policy: builtin:merge-gate
          arguments: --output=report.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: report.html}
