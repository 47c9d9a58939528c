"""The built wheel, beside a real framework, from a host that is as awkward as can be."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT, write


@pytest.mark.on("unirl", "==0.1.0")
def test_the_wheel_in_a_host_repository(tmp_path):
    site, host = tmp_path / "site", tmp_path / "host"
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--target", site]
    subprocess.run([*install, next(tmp_path.glob("*.whl"))], check=True)
    for name in ("conftest.py", "conformance/__init__.py", "cases/__init__.py"):
        write(host / name, "raise RuntimeError('the host was imported')")
    write(host / "cases" / "theirs.toml", "not a case")
    write(host / "pyproject.toml", '[tool.pytest.ini_options]\naddopts = "--no-such-option"')
    before, environment = (
        set(host.rglob("*")),
        {**os.environ, "PYTHONPATH": str(site), "PYTEST_ADDOPTS": "--nope"},
    )

    def pixelproof(*arguments):
        command = [sys.executable, "-m", "pixelproof", *arguments]
        return subprocess.run(
            command, cwd=host, env=environment, capture_output=True, encoding="utf-8"
        )

    assert (
        f"imported from {site}"
        in pixelproof("run", "--target", "reference", "-k", "control").stdout
    )
    done = pixelproof("run", "--profile", "quick", "-v")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith("PASS unirl 0.1.0 on ")
    assert "pixelproof run unirl-" in done.stdout
    assert "KNOWN unirl-zero-padding" in done.stdout
    assert "def test_a_manifest" in pixelproof("repro", "unirl-manifest-encoding").stdout
    assert set(host.rglob("*")) == before
