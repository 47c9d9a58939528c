name: Install tox
description: Install Python and tox, and keep the downloaded packages between runs.
inputs:
  cache:
    description: Jobs with the same name share their packages.
    required: true
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v7
    - uses: actions/cache@v5
      with:
        path: ${{ runner.temp }}/uv
        key: uv-${{ runner.os }}-${{ inputs.cache }}-${{ hashFiles('releases/**', 'pyproject.toml', 'tox.ini') }}
    - run: |
        echo "UV_CACHE_DIR=$RUNNER_TEMP/uv" >>"$GITHUB_ENV"
        pip install tox
      shell: bash
