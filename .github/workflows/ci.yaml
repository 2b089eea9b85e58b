name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: make ${{ matrix.target }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        # Docker runs on these machines, so e2e makes a kind cluster.
        target: [test, fuzz, e2e]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The upgrade test takes the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - if: matrix.target == 'e2e'
        run: sudo .ci/packages
      - run: make ${{ matrix.target }}
