"""Run the real command in a subprocess, on the real package or on an edited copy of one."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).parents[1]
LIBRARY = "targets/reference/library.py"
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


def pixelproof(folder, *arguments, **extra):
    return execute(folder, [*COMMAND, *arguments], **extra)


def run(folder, *arguments, target="reference", **extra):
    return pixelproof(
        folder, "run", "--target", target, "--json", "result.json", *arguments, **extra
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
