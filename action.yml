name: pixelproof
description: Check that every row arrives, with its own pixels
inputs:
  target:
    description: The framework to test; by default, every installed one
    default: ""
  profile:
    description: quick, ci or deep
    default: ci
  known:
    description: Your own known-defect file, in place of the bundled one
    default: ""
  python:
    description: The interpreter in which your framework is installed
    default: python
  artifact:
    description: The name of the artifact that keeps the reports; by default, one for each job
    default: ""
runs:
  using: composite
  steps:
    - name: Install pixelproof
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      # Both installers leave a package alone that already meets our loose bounds.
      run: |
        if "$PYTHON" -m pip --version >/dev/null 2>&1; then
          "$PYTHON" -m pip install --quiet "$GITHUB_ACTION_PATH"
        else
          uv pip install --quiet --python "$PYTHON" "$GITHUB_ACTION_PATH"
        fi
    - name: Run pixelproof
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        TARGET: ${{ inputs.target }}
        PROFILE: ${{ inputs.profile }}
        KNOWN: ${{ inputs.known }}
      run: |
        out="$RUNNER_TEMP/pixelproof-reports"
        rm -rf "$out"
        options=(--profile "$PROFILE" --save "$out/cases" --scratch "$RUNNER_TEMP")
        # On a hosted Windows runner the user's temporary folder is on another drive.
        if [ "$RUNNER_OS" = Windows ]; then options+=(--scratch "$LOCALAPPDATA\\Temp"); fi
        if [ -n "$TARGET" ]; then options+=(--target "$TARGET"); fi
        if [ -n "$KNOWN" ]; then options+=(--known "$KNOWN"); fi
        code=0
        "$PYTHON" -m pixelproof run "${options[@]}" --json "$out/result.json" \
          --junit "$out/junit.xml" --markdown "$out/summary.md" --html "$out/index.html" || code=$?
        if [ -f "$out/summary.md" ]; then cat "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"; fi
        exit "$code"
    - name: Keep the reports
      if: always()
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact || format('pixelproof-{0}-{1}-{2}', github.job, runner.os, strategy.job-index) }}
        path: ${{ runner.temp }}/pixelproof-reports
        if-no-files-found: ignore
