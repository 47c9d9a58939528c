name: CI
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash

jobs:
  tests:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - run: pip install tox
      - run: tox -e tests
      - run: tox -e lint
        if: runner.os == 'Linux'

  suite:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
        release: [verl-0.9.1, agentlightning-1.0.2, unirl-0.2.0]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - run: pip install tox
      - run: tox -e "$RELEASE" -- --scratch "$RUNNER_TEMP" --scratch "${LOCALAPPDATA:-$RUNNER_TEMP}"
        env:
          RELEASE: ${{ matrix.release }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: runs-${{ matrix.os }}-${{ matrix.release }}
          path: reports/runs

  action:
    if: github.event_name != 'schedule'
    strategy:
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - uses: ./
        with:
          target: reference
          profile: quick
      # A second use in the job, whose artifact needs another name.
      - uses: ./
        with:
          target: reference
          args: -k "loader and control"

  latest:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        framework: [verl, agentlightning, unirl]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - run: pip install tox
      - run: tox -e "$FRAMEWORK-latest" -- --profile deep --budget 600 --jobs 2 --save reports/runs/cases
        env:
          FRAMEWORK: ${{ matrix.framework }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: runs-latest-${{ matrix.framework }}
          path: reports/runs

  report:
    if: always()
    needs: [suite, latest]
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - uses: actions/download-artifact@v8
        with:
          pattern: runs-*
          path: reports/runs
      - run: pip install tox
      - run: tox -e report
      - uses: actions/upload-artifact@v7
        with:
          name: report
          path: reports/index.html
