"""Everything that one process keeps open during a run."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from pixelproof.api.result import Status
from pixelproof.api.scenario import Scenario
from pixelproof.api.surface import Limit, Surface
from pixelproof.frameworks import BUILT_IN, search_here
from pixelproof.runner import worker_tasks
from pixelproof.runner.base_commit import BaseCommit, base_commit
from pixelproof.runner.base_runner import BaseRunner
from pixelproof.runner.classified import ClassifiedViolation
from pixelproof.runner.connection import Connection, SetUpError
from pixelproof.runner.new_findings import NewFindings
from pixelproof.runner.plan import TargetPlan
from pixelproof.runner.scenario_runner import ScenarioResult
from pixelproof.runner.scratch import NoRoom, new_folder
from pixelproof.runner.settings import Settings
from pixelproof.runner.surface_runner import SurfaceRunner
from pixelproof.worker.client import OFFLINE

# For trying replays. Each imports the framework again, and a broad fault has a hundred findings.
_REPLAY_SECONDS = 60.0


class Session:
    """Keeps a worker for each target, and a runner and the new findings of each surface."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # Surfaces on which the worker hung or died. Each further scenario could cost a restart.
        self.abandoned: set[Surface] = set()
        # Surfaces whose control has been reported, or will be, by one test.
        self.reported_controls: set[Surface] = set()
        self.no_room: NoRoom | None = None  # after which no verdict could be trusted
        self._connections: dict[TargetPlan, Connection] = {}
        self._runners: dict[Surface, SurfaceRunner] = {}
        self._new_findings: dict[tuple[Surface, Status, str], NewFindings] = {}
        self._bases: dict[TargetPlan, BaseCommit] = {}
        self._base_connections: dict[TargetPlan, Connection] = {}
        self._scratch = tuple(map(Path, settings.scratch))
        self._replay_seconds = 0.0

    def connection(self, plan: TargetPlan) -> Connection:
        if plan not in self._connections:
            self._connections[plan] = self._new_connection(plan)
        return self._connections[plan]

    def runner(self, plan: TargetPlan, surface: Surface) -> SurfaceRunner:
        if surface not in self._runners:
            base = self._base_runner(plan, surface) if self.base_for(plan) else None
            self._runners[surface] = self._new_runner(self.connection(plan), plan, surface, base)
        return self._runners[surface]

    def base_for(self, plan: TargetPlan) -> str:
        """Return --base. Among several targets, it is not meant for an installed release."""
        base, others = self.settings.base, self.settings.targets[1:]
        return "" if base and others and not self.connection(plan).identity().commit else base

    def new_findings(
        self, plan: TargetPlan, surface: Surface, like: ClassifiedViolation
    ) -> NewFindings:
        key = surface, like.status, like.doubt
        if key not in self._new_findings:
            runner = self.runner(plan, surface)
            # Each job has a new process anyway.
            replay = runner.run_once if surface.trainer else partial(self._replay, plan, surface)
            self._new_findings[key] = NewFindings(runner, plan.target.name, self.settings, replay)
        return self._new_findings[key]

    def close(self) -> None:
        for connection in (*self._connections.values(), *self._base_connections.values()):
            connection.worker.close()

    def _base_runner(self, plan: TargetPlan, surface: Surface) -> BaseRunner:
        """Make the runner of --base. It writes and imports that commit only once it has to."""
        head = self.connection(plan)
        if plan not in self._bases:
            self._bases[plan] = base_commit(head.identity(), plan.target.module, self.settings.base)
        base = self._bases[plan]

        def start() -> SurfaceRunner:
            if plan not in self._base_connections:
                search_path = base.write_to(new_folder(self._scratch[0], "b"))
                self._base_connections[plan] = self._new_connection(plan, search_path)
            return self._new_runner(self._base_connections[plan], plan, surface)

        return BaseRunner(base, surface, head, start)

    def _replay(
        self, plan: TargetPlan, surface: Surface, scenario: Scenario
    ) -> ScenarioResult | None:
        """Run a scenario as its replay command would, unless the time for that is used up.

        It gets a worker of its own, so that the run's worker keeps the state that it has built up.
        """
        if self._replay_seconds > _REPLAY_SECONDS:
            return None
        start, connection = time.monotonic(), self._new_connection(plan)
        with closing(connection.worker):
            runner = self._new_runner(connection, plan, surface, self.runner(plan, surface).base)
            if scenario != surface.control:
                runner.control()
            result = runner.run_once(scenario)
        self._replay_seconds += time.monotonic() - start
        return result

    def _new_connection(self, plan: TargetPlan, search_path: Sequence[Path] = ()) -> Connection:
        home = new_folder(self._scratch[0], "w")
        private = {"HF_HOME": str(home / "hub"), "XDG_CACHE_HOME": str(home), **OFFLINE}
        # Offline, no certificate is needed; httpx would parse all of them for each image.
        private |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(home)}
        private |= {"VLLM_NO_USAGE_STATS": "1", "VLLM_PLUGINS": "", "VLLM_CACHE_ROOT": str(home)}
        return Connection(plan.spec, home, self.settings.timeout, private, search_path)

    def _new_runner(
        self,
        connection: Connection,
        plan: TargetPlan,
        surface: Surface,
        base: BaseRunner | None = None,
    ) -> SurfaceRunner:
        release = connection.identity().release
        defects = [defect for defect in plan.defects if plan.may_show(defect, release)]
        if reason := plan.left_out(surface, clips_only=True):
            no_clips = Limit("video", f"left out by {self.settings.known}: {reason}")
            surface = replace(surface, limits=(no_clips, *surface.limits))
        overrides = self.settings.overrides if surface.trainer else ()
        return SurfaceRunner(connection, surface, defects, self._scratch, base, overrides)


def check_targets_load(settings: Settings) -> None:
    """Import each outside target in a worker first, where a hang or a crash cannot stop us."""
    for spec in (target for target in settings.targets if target not in BUILT_IN):
        search_here(spec)
        home = Path(settings.scratch[0], "load")
        connection = Connection(spec, home, settings.timeout, OFFLINE)
        try:
            connection.set_up(f"the target {spec} cannot be loaded", "", worker_tasks.load)
        except SetUpError as error:
            if error.failure.ending != "raised":  # `load_target` reports those itself
                raise
        finally:
            connection.worker.close()
