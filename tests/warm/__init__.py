"""A Python that has imported the frameworks' libraries already, so that a worker starts at once.

The server imports torch and the others once. The client stands for the `python` program: the server
forks, and the fork takes over the client's arguments, variables and open files. No framework is
imported ahead, so each worker imports its own, edited or not. This works only on Linux.
"""

import json
import shlex
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from pixelproof.worker import client

HERE = Path(__file__).parent
# Python, or a library, reads these only as it starts.
READ_AT_START = ("LC_ALL", "PYTHONUTF8", "HF_HUB_OFFLINE")


@contextmanager
def warm_workers():
    """Start each worker from the server, unless a new Python would then behave otherwise."""
    with tempfile.TemporaryDirectory() as home, pytest.MonkeyPatch.context() as patch:
        variables = client.environment(Path(home)) | client.OFFLINE | {"HF_HOME": home}
        program, address = Path(home, "python"), str(Path(home, "socket"))
        words = shlex.join([sys.executable, "-I", "-S", str(HERE / "client.py"), address])
        program.write_text(f'#!/bin/sh\nexec {words} "$@"\n', encoding="utf-8")
        program.chmod(0o700)
        command = [sys.executable, HERE / "server.py", address, program]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=variables, **pipes) as server:
            imported = {*json.loads(server.stdout.readline()), "sitecustomize"}
            usual_path, start = set(sys.path), client._python

            def fits(env):
                # Ray adds a folder of its own, if a test imports it in this process.
                paths = (Path(each) for each in sys.path if each not in usual_path)
                added = (path for path in paths if not path.is_relative_to(sys.prefix))
                shadowed = {file.stem for folder in added for file in folder.glob("*")} & imported
                return not shadowed and all(env.get(n) == variables[n] for n in READ_AT_START)

            def start_warm(code, arguments, output, **options):
                if code == client._SERVE and fits(options["env"]):
                    options["executable"] = program
                return start(code, arguments, output, **options)

            patch.setattr(client, "_python", start_warm)
            for name in ("LC_ALL", "PYTHONUTF8"):  # an audit passes ours on
                patch.setenv(name, variables[name])
            yield
