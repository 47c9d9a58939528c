"""Run the suite through pytest, out of reach of the host's conftest, settings and plugins."""

import io
import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from importlib.util import find_spec

import pytest

from pixelproof.api.errors import UsageError
from pixelproof.api.result import Result
from pixelproof.laws.collector import Collector
from pixelproof.laws.plugin import LAWS_FOLDER
from pixelproof.reports.progress import Progress
from pixelproof.runner.settings import Settings

_ISOLATED = {"PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def launch(settings: Settings, *, processes: int = 1) -> Result:
    arguments = [
        *(str(LAWS_FOLDER), f"--rootdir={LAWS_FOLDER}"),
        *("-c", str(LAWS_FOLDER / "pytest.ini"), f"--confcutdir={LAWS_FOLDER}"),
        *("-p", "pixelproof.laws.plugin", "-k", settings.select),
        *("-p", "no:cacheprovider", "-p", "no:faulthandler", "-p", "no:tmpdir"),
        *("-p", "no:unraisableexception"),  # it collects all garbage several times at the end
        # importlib mode leaves sys.path alone, and with it the framework that `import` finds.
        *("--import-mode=importlib", "--assert=plain", "--capture=no", "--color=no", "--tb=short"),
    ]
    arguments += ["--exitfirst"] if settings.exit_first else []
    if processes > 1:
        if not find_spec("xdist"):
            raise UsageError("--jobs needs pytest-xdist; install pixelproof[parallel]")
        arguments += ["-p", "xdist.plugin", f"--numprocesses={processes}", "--maxschedchunk=1"]
        # A budget is shared out among single searches, and no two such runs are alike anyway.
        arguments.append("--dist=loadgroup" if settings.deadline is None else "--dist=load")
    progress, output = Progress("tests"), io.StringIO()
    # So far this thread has only imported. psutil's start of a process can be a second early.
    collector = Collector(settings, progress.update, started=time.time() - time.thread_time())
    code = None
    with closing(collector), closing(progress), _isolated(), redirect_stdout(output):
        print(f"pixelproof: profile {settings.profile}, seed {settings.seed}", file=sys.stderr)
        with suppress(KeyboardInterrupt):
            code = pytest.main(arguments, plugins=[collector])
    if code is None:
        collector.interrupted = True
    elif code in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
        collector.problems.append(f"pytest ended with code {code}\n{output.getvalue()[-3000:]}")
    return collector.result()


@contextmanager
def _isolated() -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(_ISOLATED)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
