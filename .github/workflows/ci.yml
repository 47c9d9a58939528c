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
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/tox
        with:
          cache: tests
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
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/tox
        with:
          cache: ${{ matrix.release }}
      - run: tox -e "$RELEASE" -- --jobs "$JOBS" --scratch "$RUNNER_TEMP" --scratch "${LOCALAPPDATA:-$RUNNER_TEMP}"
        env:
          RELEASE: ${{ matrix.release }}
          # A macOS runner's memory holds one process with a framework in it.
          JOBS: ${{ runner.os == 'macOS' && 1 || 2 }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: runs-${{ matrix.os }}-${{ matrix.release }}
          path: reports/runs

  framework-tests:
    if: github.event_name != 'schedule'
    strategy:
      fail-fast: false
      matrix:
        release: [verl-0.9.1, agentlightning-1.0.2, unirl-0.2.0]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
      - uses: ./.github/actions/tox
        with:
          cache: ${{ matrix.release }}
      - run: tox -e "$RELEASE-proofs"
        env:
          RELEASE: ${{ matrix.release }}

  action:
    if: github.event_name != 'schedule'
    strategy:
      matrix:
        os: [ubuntu-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 15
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

  list-releases:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 5
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v7
      - id: list
        run: echo "names=$(basename -s .txt releases/*.txt | jq -Rnc '[inputs]')" >>"$GITHUB_OUTPUT"

  every-release:
    needs: list-releases
    strategy:
      fail-fast: false
      matrix:
        release: ${{ fromJSON(needs.list-releases.outputs.names) }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
      - run: pip install tox
      - run: tox -e "$RELEASE,$RELEASE-proofs"
        env:
          RELEASE: ${{ matrix.release }}
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: runs-weekly-${{ matrix.release }}
          path: reports/runs

  latest:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        framework: [verl, agentlightning, unirl]
    runs-on: ubuntu-latest
    timeout-minutes: 45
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
    needs: [suite, every-release, latest]
    runs-on: ubuntu-latest
    timeout-minutes: 10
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
