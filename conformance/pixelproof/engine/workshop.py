"""Everything that one process keeps open during a run: scratch folders, workers and probes."""

import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from pixelproof.core.errors import UsageError
from pixelproof.core.surface import Surface
from pixelproof.engine.connection import Connection
from pixelproof.engine.plan import Subject
from pixelproof.engine.probe import Probe
from pixelproof.engine.reduction import Reducer
from pixelproof.engine.settings import Settings
from pixelproof.worker.client import OFFLINE


def make_scratch(parents: Sequence[str]) -> tuple[str, ...]:
    """A private folder in each parent, or one in the system's temporary folder."""
    made: list[str] = []
    for parent in parents or [tempfile.gettempdir()]:
        try:
            made.append(str(Path(tempfile.mkdtemp(prefix="pixelproof-", dir=parent)).resolve()))
        except OSError as error:
            remove_scratch(made)
            raise UsageError(f"{parent}: cannot stage files there: {error.strerror}") from None
    return tuple(made)


def remove_scratch(folders: Sequence[str]) -> None:
    """Windows frees the files of a killed process a moment late, so this tries more than once."""
    for folder in folders:
        whole = "\\\\?\\" + folder if sys.platform == "win32" and folder[1] == ":" else folder
        for _ in range(20):
            shutil.rmtree(whole, ignore_errors=True)
            if not Path(folder).exists():
                break
            time.sleep(0.1)


@dataclass
class Station:
    """One surface, ready for scenarios."""

    probe: Probe
    reducer: Reducer
    # After a hang or a death, each further scenario could cost a restart.
    halt: Event = field(default_factory=Event)


class Workshop:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._connections: dict[Subject, Connection] = {}
        self._stations: dict[Surface, Station] = {}
        self._scratch = tuple(Path(root, str(os.getpid())) for root in settings.scratch)

    def connection(self, subject: Subject) -> Connection:
        if subject not in self._connections:
            home = self._scratch[0] / f"w{len(self._connections)}"
            private = {"HF_HOME": str(home / "hub"), "XDG_CACHE_HOME": str(home), **OFFLINE}
            # Offline, no certificate is needed; httpx would parse all of them for each image.
            private |= {"SSL_CERT_FILE": "", "SSL_CERT_DIR": str(home)}
            self._connections[subject] = Connection(
                subject.spec, home, self.settings.timeout, private
            )
        return self._connections[subject]

    def station(self, subject: Subject, surface: Surface) -> Station:
        if surface not in self._stations:
            probe = Probe(self.connection(subject), surface, subject.defects, self._scratch)
            _ = probe.active  # settled here, before threads share the probe
            reducer = Reducer(probe, subject.target.name, self.settings)
            self._stations[surface] = Station(probe, reducer)
        return self._stations[surface]

    def close(self) -> None:
        for connection in self._connections.values():
            connection.worker.close()
