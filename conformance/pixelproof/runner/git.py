"""Ask git about the repository of a checkout. Nothing here changes its work tree or its index."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from pixelproof.api.errors import UsageError

# Without these, `git status` and `git diff` write the index again.
_READ_ONLY = "--no-optional-locks", "-c", "diff.autoRefreshIndex=false"


class GitError(UsageError):
    """Carries git's own message."""


def ask_git(folder: Path, *arguments: str, **variables: str) -> str:
    """Return git's answer, or raise with what it says."""
    try:
        done = subprocess.run(
            ["git", *_READ_ONLY, "-C", str(folder), *arguments],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=os.environ | variables,
        )
    except OSError as error:
        raise GitError(f"git cannot be started: {error}") from None
    if done.returncode:
        raise GitError(f"git says: {done.stderr.strip()}")
    return done.stdout.strip()


def git(folder: Path, *arguments: str, **variables: str) -> str:
    """Return git's answer: nothing, if it fails or there is no git."""
    with suppress(GitError):
        return ask_git(folder, *arguments, **variables)
    return ""
