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
    description: Your own known-defect file
    default: ""
  base:
    description: The commit whose faults fail nothing; by default that of the pull request, or `none`
    default: ""
  python:
    description: The interpreter in which your framework is installed
    default: python
  args:
    description: Further arguments for `pixelproof run`. Quotes group words; nothing is expanded
    default: ""
  artifact:
    description: The name of the artifact that keeps the reports; by default, a new one for each use
    default: ""
outputs:
  artifact:
    description: The name of the artifact that keeps the reports
    value: ${{ inputs.artifact || steps.prepare.outputs.artifact }}
runs:
  using: composite
  steps:
    - name: Prepare the reports
      id: prepare
      shell: bash
      # No context tells apart two uses in one job, or two calls of a reusable workflow.
      run: |
        rm -rf "$RUNNER_TEMP/pixelproof-reports"
        unique=$(od -An -N6 -tx1 /dev/urandom | tr -d ' \n')
        echo "artifact=pixelproof-$GITHUB_JOB-$RUNNER_OS-$GITHUB_RUN_ATTEMPT-$unique" >>"$GITHUB_OUTPUT"
    - name: Check the interpreter
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        answer=$("$PYTHON" -c 'import sys; print(sys.version_info >= (3, 10))' </dev/null) || true
        case "$answer" in
          *True*) exit 0 ;;
          *False*) problem="is older than Python 3.10" ;;
          *) problem="does not start a Python interpreter" ;;
        esac
        echo "::error::pixelproof: the input python, '${PYTHON//[[:cntrl:]]/ }', $problem." \
          "Name the interpreter in which your framework is installed," \
          "such as .venv/bin/python, or on Windows .venv/Scripts/python.exe."
        exit 2
    - name: Install pixelproof
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      # Both installers leave a package alone that already meets our loose bounds.
      run: |
        if "$PYTHON" -m pip --version >/dev/null 2>&1; then
          "$PYTHON" -m pip install --quiet "$GITHUB_ACTION_PATH"
        elif command -v uv >/dev/null; then
          uv pip install --quiet --python "$PYTHON" "$GITHUB_ACTION_PATH"
        else
          echo "::error::pixelproof: the input python has no pip, and uv is not on the PATH. Install either."
          exit 2
        fi
    - name: Run pixelproof
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
        TARGET: ${{ inputs.target }}
        PROFILE: ${{ inputs.profile }}
        KNOWN: ${{ inputs.known }}
        BASE: ${{ inputs.base }}
        ARGS: ${{ inputs.args }}
      run: |
        out="$RUNNER_TEMP/pixelproof-reports"
        options=(--profile "$PROFILE" --save "$out/cases" --scratch "$RUNNER_TEMP")
        options+=(--json "$out/result.json" --junit "$out/junit.xml")
        options+=(--markdown "$out/summary.md" --html "$out/index.html")
        # On a hosted Windows runner the user's temporary folder is on another drive.
        if [ "$RUNNER_OS" = Windows ]; then options+=(--scratch "$LOCALAPPDATA\\Temp"); fi
        if [ -n "$TARGET" ]; then options+=(--target "$TARGET"); fi
        if [ -n "$KNOWN" ]; then options+=(--known "$KNOWN"); fi
        if [ -z "$BASE" ] && [ -n "${GITHUB_EVENT_PATH:-}" ] && [[ "$ARGS" != *--write-known* ]]; then
          BASE=$("$PYTHON" "$GITHUB_ACTION_PATH/tools/pull_request_base.py" "$TARGET")
        fi
        if [ -n "$BASE" ] && [ "$BASE" != none ]; then options+=(--base "$BASE"); fi

        # Split as a shell would, but expand nothing, and keep the backslashes of Windows paths.
        "$PYTHON" - >"$RUNNER_TEMP/pixelproof-args" <<'END' || exit 2
        import os, shlex, sys
        words = shlex.shlex(os.environ["ARGS"], posix=True)
        words.whitespace_split, words.escape, words.commenters = True, "", ""
        try:
            sys.stdout.buffer.write(os.fsencode("".join(word + "\0" for word in words)))
        except ValueError:
            sys.exit("::error::pixelproof: the input args opens a quote that it does not close.")
        END
        while IFS= read -r -d '' word; do options+=("$word"); done <"$RUNNER_TEMP/pixelproof-args"

        # To cancel a job, the runner signals only this process, so pixelproof has to become it.
        exec "$PYTHON" -m pixelproof run "${options[@]}"
    - name: Write the summary
      if: always()
      shell: bash
      run: |
        summary="$RUNNER_TEMP/pixelproof-reports/summary.md"
        if [ -f "$summary" ]; then
          cat "$summary"
        else
          echo "pixelproof left no summary. See this step's log."
        fi >>"$GITHUB_STEP_SUMMARY"
    - name: Keep the reports
      if: always()
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.artifact || steps.prepare.outputs.artifact }}
        path: ${{ runner.temp }}/pixelproof-reports
        if-no-files-found: ignore
