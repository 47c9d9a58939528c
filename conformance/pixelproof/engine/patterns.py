"""Search for the `match` patterns of a host's file, which may backtrack without end."""

from pathlib import Path

from pixelproof.catalogue.defects import Defect
from pixelproof.catalogue.matching import found_in
from pixelproof.model.errors import UsageError
from pixelproof.model.observation import Failure
from pixelproof.worker.client import Worker

_SECONDS = 5.0


class Patterns:
    """Searches in a worker of its own, since nothing portable interrupts `re` in this process."""

    def __init__(self, home: Path, file: str | None) -> None:
        self.worker, self._file = Worker(home, {}), file or "known defects"
        self._endless: set[str] = set()

    def search(self, defect: Defect, pattern: str, text: str) -> bool:
        if pattern not in self._endless:
            if not self.worker.alive:  # its start is not the pattern's time
                self.worker.ask(60 * _SECONDS, found_in, defect, "", "")
            answer, _ = self.worker.ask(_SECONDS, found_in, defect, pattern, text)
            if not isinstance(answer, Failure):
                return answer
            self._endless.add(pattern)
        raise UsageError(
            f"{self._file}: {defect.id}: the `match` pattern {pattern!r} gave no answer within "
            f"{_SECONDS:g} s; take the nested repeats out of it"
        )
