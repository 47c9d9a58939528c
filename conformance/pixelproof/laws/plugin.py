"""The options and hooks that run our suite. A conftest or the launcher loads this by name."""

import json
from pathlib import Path

import msgspec
import pytest

from pixelproof.api.errors import UsageError
from pixelproof.laws.collector import Collector
from pixelproof.laws.selection import MARKERS
from pixelproof.laws.suite import SUITE, Suite
from pixelproof.reports.text import printable
from pixelproof.runner.settings import DEFAULT_SAVE, EXAMPLES, Settings, choose_seed

LAWS_FOLDER = Path(__file__).parent
pytest_plugins = ["pixelproof.pytest_plugin"]


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pixelproof").addoption
    add("--target", action="append", default=[], help="run the suite on this framework")
    add("--profile", choices=list(EXAMPLES), default="ci", help="how far to search")
    add("--seed", type=int, help="of the random search")
    add("--strict-known", action="store_true", help="fail on known defects too")
    add("--known", metavar="FILE", help="your own known-defect file")
    add("--base", metavar="REF", default="", help="a git commit whose findings fail nothing")
    add("--set", metavar="KEY=VALUE", action="append", default=[], help="a setting for every job")
    add("--save", metavar="DIR", default=DEFAULT_SAVE, help="where shrunk cases go")
    add("--scratch", metavar="DIR", action="append", default=[], help="a folder for test files")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "xdist_group(name): tests that share a process")
    for name, description in MARKERS.items():
        config.addinivalue_line("markers", name + description)
    try:
        if settings := _settings(config):
            config.stash[SUITE] = Suite(settings)
            config.pluginmanager.register(config.stash[SUITE])
    except UsageError as error:
        pytest.exit(printable(str(error)), returncode=2)
    if settings and config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = [str(LAWS_FOLDER)]


def _settings(config: pytest.Config) -> Settings | None:
    """Take the settings from pytest-xdist's controller, from the launcher, or from the options."""
    if hasattr(config, "workerinput"):
        sent = config.workerinput.get("pixelproof")
        return msgspec.convert(json.loads(sent), Settings) if sent else None
    plugins = config.pluginmanager.get_plugins()
    collector = next((plugin for plugin in plugins if isinstance(plugin, Collector)), None)
    option = config.option
    if collector is None and option.target:
        settings = Settings(
            targets=tuple(option.target),
            select=option.keyword,
            profile=option.profile,
            seed=choose_seed(option.profile, option.seed),
            strict=option.strict_known,
            known=option.known,
            save=option.save,
            base=option.base,
            exit_first=option.maxfail == 1,
            scratch=tuple(option.scratch),
            overrides=tuple(option.set),
        )
        collector = Collector(settings)
        config.add_cleanup(collector.close)
        config.pluginmanager.register(collector)
    return collector.settings if collector else None
