"""The engine's side of a worker that holds one framework."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pixelproof.engine import tasks
from pixelproof.model.errors import UsageError
from pixelproof.model.job import Job
from pixelproof.model.observation import Failure, Observation
from pixelproof.model.surface import USUAL_CROWD, Surface
from pixelproof.targets import BUILT_IN
from pixelproof.worker.client import Worker

T = TypeVar("T")
_SET_UP_PATIENCE = 20  # times the time-out: a cold import on Windows takes minutes
_FIRST_CALL_PATIENCE = 4  # a first call often imports more


class Connection:
    """Imports the framework again after a death, and keeps set-up errors apart from findings."""

    def __init__(self, spec: str, home: Path, timeout: float, settings: Mapping[str, str]) -> None:
        self.spec, self.timeout = spec, timeout
        self.worker = Worker(home, settings)
        self.import_seconds = self.framework_seconds = 0.0
        self._identity: tasks.Identity | None = None
        self._missing: dict[str, list[str]] = {}  # by surface, for those that were connected
        self._called: set[str] = set()
        self._errors: dict[str, UsageError] = {}

    def identity(self) -> tasks.Identity:
        if self._identity is None or not self.worker.alive:
            extra = f"pixelproof[{self.spec}]" if self.spec in BUILT_IN else "it"
            way_out = f"Install {extra} beside {sys.executable}, or put a checkout on PYTHONPATH."
            self._identity = self.set_up(f"{self.spec} cannot be imported", way_out, tasks.identify)
            self.import_seconds += self._identity.seconds
            self._missing.clear()
            self._called.clear()
        return self._identity

    def set_up(self, problem: str, way_out: str, task: Callable[..., T], *arguments: Any) -> T:
        """Run a task whose failure is no finding. It is not tried a second time."""
        if problem not in self._errors:
            patience = max(self.timeout, 30) * _SET_UP_PATIENCE
            answer, output = self.worker.ask(patience, task, self.spec, *arguments)
            if not isinstance(answer, Failure):
                return answer
            said = "" if answer.ending == "raised" else f"\n{output[-2000:]}"
            self._errors[problem] = UsageError(f"{problem}: {answer.summary}{said}\n{way_out}")
        raise self._errors[problem]

    def observe(self, surface: Surface, job: Job, timeout: float | None = None) -> Observation:
        seconds = (timeout or self.timeout) * surface.patience
        seconds *= max(1, len(job.rows) / USUAL_CROWD)
        self.connect(surface)
        if timeout is None and surface.name not in self._called:
            seconds *= _FIRST_CALL_PATIENCE
        self._called.add(surface.name)
        answer, output = self.worker.ask(seconds, tasks.observe, self.spec, surface.name, job)
        observation = Observation(failure=answer) if isinstance(answer, Failure) else answer
        self.framework_seconds += observation.seconds
        return replace(observation, output=output)

    def connect(self, surface: Surface) -> list[str]:
        """Import the surface if that is still to do, and return the packages that it lacks."""
        self.identity()
        if surface.name not in self._missing:
            problem = f"the surface {surface.name} ({surface.api}) cannot be set up"
            way_out = (
                "If that entry point has moved, the target must follow it; "
                "if a package is missing, install it."
            )
            connected = self.set_up(problem, way_out, tasks.connect, surface.name)
            self.import_seconds += connected.seconds
            self._missing[surface.name] = connected.missing
        return self._missing[surface.name]
