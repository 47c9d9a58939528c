"""The private folders in which a run stages its files."""

import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from pixelproof.model.errors import UsageError


def make_scratch(parents: Sequence[str]) -> tuple[str, ...]:
    """Make a private folder in each parent, or one in the system's temporary folder."""
    made: list[str] = []
    for parent in parents or [tempfile.gettempdir()]:
        try:
            made.append(str(Path(tempfile.mkdtemp(prefix="pixelproof-", dir=parent)).resolve()))
        except OSError as error:
            remove_scratch(made)
            raise UsageError(f"{parent}: cannot stage files there: {error.strerror}") from None
    return tuple(made)


def remove_scratch(folders: Sequence[str]) -> None:
    """Remove the folders, in several tries: Windows frees a killed process's files late."""
    for folder in folders:
        whole = "\\\\?\\" + folder if sys.platform == "win32" and folder[1] == ":" else folder
        for _ in range(20):
            shutil.rmtree(whole, ignore_errors=True)
            if not Path(folder).exists():
                break
            time.sleep(0.1)
