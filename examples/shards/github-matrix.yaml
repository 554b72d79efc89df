# A GitHub Actions workflow: three jobs each run a third of the suite, and a fourth decides.
name: eval
on: pull_request
permissions: {contents: read}
jobs:
  eval:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: {shard: [1, 2, 3]}
    env:
      SHARD: ${{ matrix.shard }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install .
      - run: rewyn-policy eval examples/suite/suite.yaml --shard "$SHARD/3" -o "results/$SHARD.jsonl"
      - uses: actions/upload-artifact@v4
        with: {name: "results-${{ matrix.shard }}", path: results}
  check:
    needs: eval
    # A skipped job would count as a success. This one runs, and names the missing shard.
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: {python-version: "3.11"}
      - run: pip install .
      - uses: actions/download-artifact@v4
        with: {pattern: results-*, path: results, merge-multiple: true}
      - run: rewyn-policy check results --policy examples/suite/policy.yaml
