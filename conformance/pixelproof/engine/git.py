"""Ask git about the repository of a checkout. Nothing here changes its work tree or its index."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path


def git(folder: Path, *arguments: str, **variables: str) -> str:
    """Return git's answer: nothing, if it fails or there is no git."""
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    with suppress(OSError):
        done = subprocess.run(
            command,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | variables,
        )
        return done.stdout.strip() if done.returncode == 0 else ""
    return ""
