"""Run a command, and watch its time, its memory and its scratch space."""

import os
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from pixelproof.worker.client import OFFLINE, environment
from tests.support import ROOT


@dataclass
class Cost:
    seconds: float
    memory: float  # peak megabytes of the process and its workers
    scratch: float  # peak megabytes


def _megabytes_in_memory(process):
    with suppress(psutil.Error):
        return (
            sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
            / 1e6
        )
    return 0


def _megabytes_on_disk(folder):
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += Path(parent, name).stat().st_size
    return total / 1e6


def measure(folder, command, codes=(0,)):
    """In the environment of a worker, so that the framework is as fast with us as without."""
    scratch = folder / "scratch"
    scratch.mkdir(exist_ok=True)
    settings = (
        environment(scratch)
        | OFFLINE
        | {"PYTHONPATH": os.pathsep.join([str(folder / "copy"), str(ROOT)])}
    )
    memory, disk = [], []
    with (folder / "out.txt").open("w+", encoding="utf-8") as out:
        start = time.perf_counter()
        process = psutil.Popen(
            list(map(str, command)), cwd=folder, env=settings, stdout=out, stderr=subprocess.DEVNULL
        )
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=0.5)
            memory.append(_megabytes_in_memory(process))
            disk.append(_megabytes_on_disk(scratch))
        seconds = time.perf_counter() - start
        out.seek(0)
        said = out.read()
    if process.returncode not in codes:
        raise SystemExit(f"{command} ended with {process.returncode}\n{said}")
    return Cost(seconds, max(memory), max(disk))
