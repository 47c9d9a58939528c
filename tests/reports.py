"""Results to render, and a browser to show them in."""

import os
import shutil
import subprocess

import pytest

from pixelproof.api.result import Finding, Run, SurfaceCounts
from pixelproof.reports import page
from tests.support import ROOT, write

STORED = ROOT / "tests" / "format-1" / "result.json"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
CRASH = Finding("loader", "crash", "new", cause="KeyError", reference="a.png", actual="KeyError: 1")
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


def release(version, *known, surfaces=("loader",), **fields):
    counts = [SurfaceCounts(name, rows=2, images=2, laws={"pixels": 2}) for name in surfaces]
    findings = [Finding("loader", "crash", "known", each) for each in known]
    return Run("verl", version, platform="linux", surfaces=counts, findings=findings, **fields)


def searched(*findings, tests=("sweep_looks",), behaviours=(), **fields):
    counts = SurfaceCounts(
        "loader", rows=2, images=2, tests=list(tests), behaviours=dict(behaviours)
    )
    return Run("verl", "1", platform="linux", surfaces=[counts], findings=list(findings), **fields)


def browse(folder, result, *flags):
    path = write(folder / "page.html", page.render(result))
    quiet = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
    command = [
        CHROMIUM,
        *(f"--{flag}" for flag in quiet.split()),
        f"--user-data-dir={folder / 'profile'}",
    ]
    command += ["--no-sandbox"] * (getattr(os, "geteuid", lambda: 1)() == 0)
    return subprocess.run(
        [*command, *flags, path.as_uri()], capture_output=True, timeout=120, check=True
    ).stdout
