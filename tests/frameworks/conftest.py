"""Each test names the releases that it needs. tox says which framework is installed here."""

import os
import sys
from contextlib import nullcontext

import pytest

from pixelproof.api.versions import installed_version, within
from pixelproof.frameworks import load_target
from tests.warm import warm_workers

TARGET = os.environ.get("PIXELPROOF_TEST_TARGET")


def installed():
    target = load_target(TARGET)
    return installed_version(target.distribution or target.name)


def is_for_this_environment(mark):
    name, versions = (*mark.args, "")[:2]
    platform = mark.kwargs.get("platform", sys.platform)
    return (
        bool(TARGET)
        and name in (TARGET, "any")
        and within(installed(), versions)
        and platform == sys.platform
    )


def pytest_collection_modifyitems(config, items):
    marked = [(item, list(item.iter_markers("on"))) for item in items]
    others = [
        item for item, marks in marked if marks and not any(map(is_for_this_environment, marks))
    ]
    config.hook.pytest_deselected(items=others)
    items[:] = [item for item in items if item not in others]
    # The longest test would otherwise come last, and leave a core idle.
    items.sort(key=lambda item: item.name != "test_the_printed_tests")


@pytest.fixture(scope="package", autouse=True)
def workers_start_warm():
    with warm_workers() if TARGET and sys.platform == "linux" else nullcontext():
        yield


@pytest.fixture(scope="session")
def target():
    return TARGET


@pytest.fixture
def version():
    return installed()


@pytest.fixture
def failed(version):
    """What becomes of a row of VERL whose rollout raises."""
    return "lost" if within(version, ">=0.9") else "crashes"
