"""The pytest plugin. It is never loaded on its own: a conftest or the launcher names it."""

import json
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import msgspec
import pytest
from hypothesis.configuration import set_hypothesis_home_dir

from pixelproof.engine.plan import TargetPlan, make_plans
from pixelproof.engine.result_builder import ResultBuilder
from pixelproof.engine.session import Session
from pixelproof.engine.settings import DEFAULT_SAVE, EXAMPLES, Settings, choose_seed
from pixelproof.laws.checks import Check
from pixelproof.laws.collector import Collector
from pixelproof.model.errors import UsageError
from pixelproof.model.surface import Surface
from pixelproof.reporting.text import printable

LAWS_FOLDER = Path(__file__).parent
_RESULT = pytest.StashKey[ResultBuilder]()
_TEST_ORDER = ("test_control", "test_case", "test_sweep", "test_law", "test_witness")
_QUICK_SWEEPS = ("test_sweep_sizes", "test_sweep_names", "test_sweep_frames")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("pixelproof").addoption
    add("--target", action="append", default=[], help="run the suite on this framework")
    add("--profile", choices=list(EXAMPLES), default="ci")
    add("--seed", type=int)
    add("--strict-known", action="store_true", help="fail on known defects too")
    add("--known", metavar="FILE", help="known defects, of your own")
    add("--save", metavar="DIR", default=DEFAULT_SAVE, help="where shrunk cases go")
    add("--scratch", metavar="DIR", action="append", default=[], help="a folder to stage in")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "xdist_group(name): tests that share a process")
    try:
        settings = _settings(config)
        if settings:
            config.pluginmanager.register(Suite(settings))
    except UsageError as error:
        pytest.exit(printable(str(error)), returncode=2)
    if settings and config.args_source != pytest.Config.ArgsSource.ARGS:
        config.args = [str(LAWS_FOLDER)]


def _settings(config: pytest.Config) -> Settings | None:
    if hasattr(config, "workerinput"):
        sent = config.workerinput.get("pixelproof")
        return msgspec.convert(json.loads(sent), Settings) if sent else None
    plugins = config.pluginmanager.get_plugins()
    collector = next((each for each in plugins if isinstance(each, Collector)), None)
    option = config.option
    if collector is None and option.target:
        settings = Settings(
            targets=tuple(option.target),
            profile=option.profile,
            seed=choose_seed(option.profile, option.seed),
            strict=option.strict_known,
            known=option.known,
            save=option.save,
            scratch=tuple(option.scratch),
        )
        collector = Collector(settings)
        config.add_cleanup(collector.close)
        config.pluginmanager.register(collector)
    return collector.settings if collector else None


class Suite:
    """Makes the tests and runs them, in each process that runs any."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._plans = settings, make_plans(settings)
        self._session = Session(settings)
        self._searches: list[pytest.Item] = []
        set_hypothesis_home_dir(Path(settings.scratch[0], "hypothesis"))

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "check" in metafunc.fixturenames:
            names = [n for n in ("surface", "case", "defect") if n in metafunc.fixturenames]
            test = metafunc.function.__name__
            found = [each for plan in self._plans for each in self._params(plan, test)]
            metafunc.parametrize(["plan", *names], found)

    def _params(self, plan: TargetPlan, test: str) -> Iterator[Any]:
        settings = self._settings

        def is_chosen(surface: Surface) -> bool:
            return not settings.surfaces or surface.name in settings.surfaces

        def on(surface: Surface, *values: object, suffix: str = "") -> Any:
            name, marks = f"{plan.target.name}-{surface.name}", _in_one_process(plan, surface)
            return pytest.param(plan, surface, *values, id=name + suffix, marks=marks)

        if test == "test_case":
            for named in plan.cases:
                for surface in filter(is_chosen, plan.surfaces(named.case.surfaces)):
                    yield on(surface, named, suffix=f"-{named.case.id}")
        elif test == "test_witness":
            for defect in () if settings.cases else plan.defects:
                surfaces = plan.witness_surfaces(defect)
                if not any(map(is_chosen, surfaces)):
                    continue
                if surfaces[0].effort:
                    yield pytest.param(plan, defect, id=defect.id)
                elif settings.profile != "quick":  # costly: join the process that has its control
                    marks = _in_one_process(plan, surfaces[0])
                    yield pytest.param(plan, defect, id=defect.id, marks=marks)
        else:
            for surface in filter(is_chosen, plan.target.surfaces):
                if _is_due(test, plan, surface, settings):
                    yield on(surface)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        ours = [item for item in items if _is_ours(item)]
        others = [item for item in items if not _is_ours(item)]
        # pytest makes a skipped placeholder of a test with no parameters.
        due = [item for item in ours if isinstance(_params(item)["plan"], TargetPlan)]
        items[:] = others + sorted(due, key=self._position)
        yield
        self._searches = [item for item in items if item.name.startswith("test_law")]

    def _position(self, item: pytest.Item) -> tuple[int, int, int]:
        """Sort one surface after the other, each from its control to its searches."""
        plan, surface = _params(item)["plan"], _params(item).get("surface")
        stage = next(at for at, stage in enumerate(_TEST_ORDER) if item.name.startswith(stage))
        surfaces = [*plan.target.surfaces, None]
        return self._plans.index(plan), surfaces.index(surface), stage

    @pytest.fixture
    def check(self, request: pytest.FixtureRequest, plan: TargetPlan) -> Check:
        def budget() -> float:
            """Share the time that is left among the searches that are left."""
            left = len(self._searches) - self._searches.index(request.node)
            processes = getattr(request.config, "workerinput", {}).get("workercount", 1)
            return ((self._settings.deadline or 0) - time.time()) * min(1, processes / left)

        check = Check(self._session, plan, _test_name(request.node), budget)
        request.node.stash[_RESULT] = check.result
        return check

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: Any) -> Generator[None, Any, Any]:
        report = yield
        report.concluded = bool(call.excinfo and call.excinfo.errisinstance(pytest.fail.Exception))
        if report.when == "call" and _RESULT in item.stash:
            # As text, it survives the way back from a pytest-xdist worker.
            report.pixelproof = json.dumps(msgspec.to_builtins(item.stash[_RESULT].build()))
            del item.stash[_RESULT]
        return report

    def pytest_sessionfinish(self) -> None:
        self._session.close()


def _is_ours(item: pytest.Item) -> bool:
    return "check" in getattr(item, "fixturenames", ())


def _params(item: Any) -> dict[str, Any]:
    return item.callspec.params


def _test_name(item: Any) -> str:
    """Name a test without its target and surface, as in `sweep_names` or `case ID`."""
    named, defect = (_params(item).get(name) for name in ("case", "defect"))
    subject = named.case if named else defect
    return item.originalname.removeprefix("test_") + (f" {subject.id}" if subject else "")


def _in_one_process(plan: TargetPlan, surface: Surface) -> pytest.MarkDecorator:
    """Keep a surface's tests together, so that a death stops the same ones under any --jobs."""
    return pytest.mark.xdist_group(f"{plan.target.name}-{surface.name}")


def _is_due(test: str, plan: TargetPlan, surface: Surface, settings: Settings) -> bool:
    if test == "test_control":
        named = (plan.surfaces(each.case.surfaces) for each in plan.cases)
        is_named = any(surface in surfaces for surfaces in named)
        if settings.cases:
            return is_named
        return is_named or bool(surface.effort) or settings.profile != "quick"
    if settings.cases or not surface.effort or not _has_evidence(test, surface):
        return False
    if test.removeprefix("test_sweep_").replace("_", "-") in surface.without_sweeps:
        return False
    return settings.profile != "quick" or (test in _QUICK_SWEEPS and surface.layer != "dataset")


def _has_evidence(test: str, surface: Surface) -> bool:
    """Whether the surface reports what this test is about."""
    evidence = {
        "test_law_tokens": surface.processor,
        "test_law_limits": surface.overlong,
        "test_law_rollout": surface.rollout,
        "test_sweep_limits": surface.overlong,
        "test_sweep_frames": surface.video,
        "test_sweep_conversations": surface.chat,
    }
    return bool(evidence.get(test, True))
