"""Run the real command, on the real package or on an edited copy of one."""

import importlib
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis.configuration import set_hypothesis_home_dir

from pixelproof.cli import main
from pixelproof.frameworks import load_target, registered

ROOT = Path(__file__).parents[1]
LIBRARY = "frameworks/reference/library.py"
COMMAND = [sys.executable, "-m", "pixelproof"]


@dataclass
class Ran:
    code: int
    out: str
    err: str
    folder: Path

    @property
    def run(self):
        return json.loads((self.folder / "result.json").read_text(encoding="utf-8"))["runs"][0]

    def findings(self, status):
        return [each for each in self.run["findings"] if each["status"] == status]

    def kinds(self, status):
        return {each["kind"] for each in self.findings(status)}

    @property
    def known(self):
        return {each["known_id"] for each in self.findings("known")}

    def __repr__(self):
        return f"exit {self.code}\n{self.out[-6000:]}\n{self.err[-2000:]}"


def environment(folder, **extra):
    """A package copied to `folder`/copy is the one that `import` finds."""
    path = os.pathsep.join([str(folder / "copy"), str(ROOT / "conformance")])
    return {**os.environ, "PYTHONPATH": path, "PYTHONIOENCODING": "utf-8", **extra}


def execute(folder, command, **extra):
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment(folder, **extra),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=1500,
    )
    out, err = (stream.decode("utf-8", "replace") for stream in (done.stdout, done.stderr))
    return Ran(done.returncode, out.replace("\r\n", "\n"), err, folder)


@contextmanager
def started_in(folder, variables):
    """Make this process look like one that was started in the folder, and then forget that."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(sys, "path", [str(folder / "copy"), *sys.path])
        patch.setattr(tempfile, "tempdir", None)
        for name, value in {"PYTHONPATH": environment(folder)["PYTHONPATH"], **variables}.items():
            patch.setenv(name, value)
        importlib.invalidate_caches()
        try:
            yield
        finally:
            for name, module in list(sys.modules.items()):
                if str(vars(module).get("__file__") if module else "").startswith(str(folder)):
                    del sys.modules[name]
            load_target.cache_clear()
            registered.cache_clear()
            set_hypothesis_home_dir(None)


def pixelproof(folder, *arguments, **variables):
    """Run a command in this process. Only its workers import the packages in `folder`/copy."""
    out, err = io.StringIO(), io.StringIO()
    with started_in(folder, variables), redirect_stdout(out), redirect_stderr(err):
        try:
            code = main(list(map(str, arguments)))
        except SystemExit as error:  # of argparse
            code = error.code
    return Ran(code, out.getvalue(), err.getvalue(), folder)


def program(folder, *arguments, **variables):
    """Run a command in a process of its own."""
    return execute(folder, [*COMMAND, *arguments], **variables)


def run(folder, *arguments, target="reference", start=pixelproof, **variables):
    return start(
        folder, "run", "--target", target, "--json", "result.json", *arguments, **variables
    )


def replay(folder, finding):
    """Run a finding's replay line."""
    words = shlex.split(finding["replay"].replace("\\", "/"))
    return pixelproof(folder, *words[1:], "--json", "result.json")


def pytest_in(folder, *arguments, **extra):
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-rsx"]
    return execute(folder, [*command, *arguments], **extra)


def edit_copy(folder, package, file, old, new):
    """Copy an installed package into `folder`, and replace the first `old` in one of its files."""
    copy = folder / "copy" / package
    if not copy.exists():
        shutil.copytree(Path(find_spec(package).origin).parent, copy)
    source = (copy / file).read_text(encoding="utf-8")
    assert old in source, f"{package}/{file} no longer holds {old!r}"
    (copy / file).write_text(source.replace(old, new, 1), encoding="utf-8")


def break_reference(folder, old, new):
    edit_copy(folder, "pixelproof", LIBRARY, old, new)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def case_file(folder, scenario="rows = [{ images = [{}] }]", surfaces='["loader"]'):
    text = f'format = 1\nid = "mine"\nsurfaces = {surfaces}\n[scenario]\n{scenario}\n'
    return write(folder / "mine.toml", text)
