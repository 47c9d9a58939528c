"""Everything that one process keeps open during a run."""

import os
from dataclasses import replace
from pathlib import Path

from pixelproof.engine import worker_tasks
from pixelproof.engine.connection import Connection, SetUpError
from pixelproof.engine.new_findings import Shrinker
from pixelproof.engine.patterns import Patterns
from pixelproof.engine.plan import TargetPlan
from pixelproof.engine.scratch import NoRoom
from pixelproof.engine.settings import Settings
from pixelproof.engine.surface_runner import SurfaceRunner
from pixelproof.model.surface import Limit, Surface
from pixelproof.targets import BUILT_IN, search_here
from pixelproof.worker.client import OFFLINE


class Session:
    """Holds a worker for each target, and a runner and a shrinker for each surface."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # Surfaces on which the worker hung or died. Each further scenario could cost a restart.
        self.abandoned: set[Surface] = set()
        self._connections: dict[TargetPlan, Connection] = {}
        self._runners: dict[Surface, SurfaceRunner] = {}
        self._shrinkers: dict[Surface, Shrinker] = {}
        self._scratch = tuple(Path(root, str(os.getpid())) for root in settings.scratch)
        self._patterns = Patterns(self._scratch[0] / "patterns", settings.known)
        self.no_room: NoRoom | None = None  # after which no verdict could be trusted

    def connection(self, plan: TargetPlan) -> Connection:
        if plan not in self._connections:
            home = self._scratch[0] / f"w{len(self._connections)}"
            private = {"HF_HOME": str(home / "hub"), "XDG_CACHE_HOME": str(home), **OFFLINE}
            # Offline, no certificate is needed; httpx would parse all of them for each image.
            private |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(home)}
            self._connections[plan] = Connection(plan.spec, home, self.settings.timeout, private)
        return self._connections[plan]

    def runner(self, plan: TargetPlan, surface: Surface) -> SurfaceRunner:
        if surface not in self._runners:
            connection = self.connection(plan)
            release = connection.identity().release
            defects = [defect for defect in plan.defects if plan.may_show(defect, release)]
            limits = surface.limits
            if reason := plan.left_out(surface, clips_only=True):
                limits = (Limit("video", f"left out by {self.settings.known}: {reason}"), *limits)
            self._runners[surface] = SurfaceRunner(
                connection,
                replace(surface, limits=limits),
                defects,
                self._scratch,
                self._patterns.search,
            )
        return self._runners[surface]

    def shrinker(self, plan: TargetPlan, surface: Surface) -> Shrinker:
        if surface not in self._shrinkers:
            runner = self.runner(plan, surface)
            self._shrinkers[surface] = Shrinker(runner, plan.target.name, self.settings)
        return self._shrinkers[surface]

    def close(self) -> None:
        self._patterns.worker.close()
        for connection in self._connections.values():
            connection.worker.close()


def check_targets_load(settings: Settings) -> None:
    """Import each outside target in a worker first, where a hang or a death has an end."""
    for spec in (each for each in settings.targets if each not in BUILT_IN):
        search_here(spec)
        home = Path(settings.scratch[0], "load")
        connection = Connection(spec, home, settings.timeout, OFFLINE)
        try:
            connection.set_up(f"the target {spec} cannot be loaded", "", worker_tasks.load)
        except SetUpError as error:
            if error.failure.ending != "raised":  # `load_target` words those itself
                raise
        finally:
            connection.worker.close()
