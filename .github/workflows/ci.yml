# The make targets of .ci/run, side by side. Each installs the packages that it needs.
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
  make:
    name: ${{ matrix.os }} / ${{ matrix.targets }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: ubuntu-24.04, targets: test test-pip docs demo}
          - {os: ubuntu-24.04, targets: test-oracles test-runtimes, conda: true}
          - {os: ubuntu-24.04, targets: sanitize test-cuda}
          - {os: ubuntu-24.04, targets: fuzz test-races test-emulated}
          - {os: ubuntu-24.04, targets: test-other-cpus cross-macos}
          # The formatters and the record of the ABI are those of Debian 12's tools.
          - os: ubuntu-24.04
            container: python:3.11-bookworm
            targets: lint lint-paddle lint-runtimes test-abi
            conda: true
          - {os: ubuntu-24.04-arm, targets: test test-pip demo}
          - {os: macos-15, targets: all demo}
    container: ${{ matrix.container }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - if: ${{ !matrix.container }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: ${{ matrix.conda }}
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make --keep-going ${{ matrix.targets }}
