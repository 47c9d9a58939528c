"""The engine's side of a worker in which one framework is imported."""

import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pixelproof.api.errors import UsageError
from pixelproof.api.job import Job
from pixelproof.api.observation import Failure, Observation
from pixelproof.api.surface import USUAL_CROWD, Surface
from pixelproof.api.versions import within
from pixelproof.frameworks import BUILT_IN
from pixelproof.runner import worker_tasks
from pixelproof.runner.identity import Identity, identify
from pixelproof.runner.scratch import check_room
from pixelproof.worker.client import Worker

T = TypeVar("T")
_SET_UP_PATIENCE = 10  # times the time-out, and anew with each module that is imported
_LEAST_SET_UP = 20  # seconds
_TIME_TO_ANSWER = 20  # seconds
_FIRST_CALL_PATIENCE = 4  # a first call often imports more


class SetUpError(UsageError):
    """A task failed that is no test of the framework."""

    def __init__(self, message: str, failure: Failure) -> None:
        super().__init__(message)
        self.failure = failure


class Connection:
    """Imports the framework again after a death, and keeps set-up errors apart from findings."""

    def __init__(
        self,
        spec: str,
        home: Path,
        timeout: float,
        settings: Mapping[str, str],
        search_path: Sequence[Path] = (),
    ) -> None:
        self.spec, self.timeout, self._home = spec, timeout, home
        self.worker = Worker(home, settings, search_path)
        self.import_seconds = self.framework_seconds = 0.0
        self._identity: Identity | None = None
        self.waits_for_idle_jobs = False  # as long as the time-out allows
        self._connected: set[str] = set()
        self._called: set[str] = set()
        self._errors: dict[str, SetUpError] = {}

    def identity(self) -> Identity:
        if self._identity is None or not self.worker.alive:
            extra = f"pixelproof[{self.spec}]" if self.spec in BUILT_IN else "it"
            way_out = f"Install {extra} beside {sys.executable}, or put a checkout on PYTHONPATH."
            self._identity = self.set_up(f"{self.spec} cannot be imported", way_out, identify)
            self.import_seconds += self._identity.seconds
            self._connected.clear()
            self._called.clear()
        return self._identity

    def set_up(self, problem: str, way_out: str, task: Callable[..., T], *arguments: Any) -> T:
        """Run a task whose failure is no finding. It is not tried a second time."""
        if problem not in self._errors:
            patience = max(self.timeout * _SET_UP_PATIENCE, _LEAST_SET_UP)
            answer, output = self.worker.ask(patience, task, self.spec, *arguments)
            if not isinstance(answer, Failure):
                return answer
            check_room(self._home, answer.summary + output)
            said = "" if answer.ending == "raised" else output[-2000:].strip()
            if answer.ending == "hung":
                way_out = "If the machine is only slow, raise --timeout."
            lines = f"{problem}: {answer.summary}", said, way_out
            self._errors[problem] = SetUpError("\n".join(filter(None, lines)), answer)
        raise self._errors[problem]

    def observe(self, surface: Surface, job: Job, timeout: float | None = None) -> Observation:
        seconds = (timeout or self.timeout) * surface.patience
        seconds *= max(1, len(job.rows) / USUAL_CROWD)
        if failure := self.connect(surface):
            return Observation(failure=failure)
        if timeout is None and surface.name not in self._called:
            seconds *= _FIRST_CALL_PATIENCE
        self._called.add(surface.name)
        if self.waits_for_idle_jobs:  # the job ends first, so that it can say how far it got
            job, seconds = job._replace(seconds=seconds), seconds + _TIME_TO_ANSWER
        answer, output = self.worker.ask(
            seconds, worker_tasks.observe, self.spec, surface.name, job
        )
        observation = Observation(failure=answer) if isinstance(answer, Failure) else answer
        failures = filter(None, (observation.failure, *(row.failure for row in observation.rows)))
        check_room(self._home, "\n".join([output, *(failure.summary for failure in failures)]))
        if isinstance(answer, Failure) and answer.ending == "raised":  # outside the framework
            is_ours = UsageError.__name__ in answer.raised[0].types
            cause = answer.message if is_ours else answer.summary
            raise SetUpError(f"the surface {surface.name} cannot be called: {cause}", answer)
        self.framework_seconds += observation.seconds
        return replace(observation, output=output)

    def connect(self, surface: Surface) -> Failure | None:
        """Import the surface if that is still to do, and return how that failed."""
        problem = f"the surface {surface.name} cannot be set up"
        if problem in self._errors:
            return self._errors[problem].failure
        self.identity()
        if surface.name not in self._connected:
            start = time.perf_counter()
            try:
                self.set_up(problem, "", worker_tasks.connect, surface.name)
            except SetUpError as error:
                return error.failure
            self.import_seconds += time.perf_counter() - start
            self._connected.add(surface.name)
        return None

    def has_feature(
        self, surface: Surface, versions: str, check: Callable[[], bool] | None
    ) -> bool:
        """Whether this code behaves like the releases `versions`.

        The version number decides, unless it cannot tell for a checkout and there is a `check`.
        """
        release = self.identity().release
        if check is None or release.surely(versions) or not release.possibly(versions):
            return within(release.version, versions)
        position = worker_tasks.feature_checks(surface).index(check)
        problem = f"feature check {position} of {surface.name}"
        try:
            return self.set_up(problem, "", worker_tasks.check_feature, surface.name, position)
        except SetUpError:  # what it looks at is not there
            return False
