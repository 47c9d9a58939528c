"""Which code is under test: its version, its commit, and the libraries beside it."""

import hashlib
import importlib
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import ModuleType

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from pixelproof.api.result import Run
from pixelproof.api.surface import Target
from pixelproof.api.versions import (
    Release,
    installed_version,
    is_development,
    last_release,
    release_of,
)
from pixelproof.frameworks import IMAGE_PATH, load_target
from pixelproof.known.documents import parse_toml
from pixelproof.runner.git import git
from pixelproof.worker.calls import importing
from pixelproof.worker.failures import FRAMEWORK_FOLDERS


@dataclass(frozen=True, kw_only=True)
class Identity:
    """The framework that `import` found, and how long that took."""

    release: Release
    path: str
    checkout: bool
    commit: str
    dirty: bool
    checksum: str
    libraries: dict[str, str]
    unchecked: tuple[str, ...]
    seconds: float

    @property
    def version(self) -> str:
        return self.release.version

    def stamp(self, run: Run) -> Run:
        """Return the Run with the fields that say which code ran."""
        return replace(
            run,
            version=self.version,
            path=self.path,
            checkout=self.checkout,
            commit=self.commit,
            dirty=self.dirty,
            checksum=self.checksum,
            libraries=self.libraries,
        )


def identify(spec: str) -> Identity:
    """Import the framework, and say which one `import` found. This runs in the worker."""
    start = time.perf_counter()
    target = load_target(spec)
    with importing():
        module = importlib.import_module(target.module)
    for distribution in target.requires:
        metadata.version(distribution)
    if not module.__file__:
        raise ImportError(f"{target.module} is only a folder, {module.__path__[0]}")
    file = Path(module.__file__)
    path = file.parent if hasattr(module, "__path__") else file
    FRAMEWORK_FOLDERS[:] = [str(path)]
    # An environment inside a repository is not that repository's code.
    commit = (
        git(file.parent, "rev-parse", "HEAD") if git(file.parent, "ls-files", file.name) else ""
    )
    names = sorted({*IMAGE_PATH, *target.requires} - {target.distribution or target.name})
    release = _release(target, module, file, in_git=bool(commit))
    return Identity(
        release=release if target.releases else Release(release.version),
        path=str(path),
        checkout=bool(release.follows),
        commit=commit,
        dirty=bool(commit) and _is_dirty(file),
        checksum=_checksum(target, file, git(file.parent, "diff", "HEAD") if commit else ""),
        libraries={name: version for name in names if (version := installed_version(name))},
        unchecked=tuple(target.unchecked()),
        seconds=time.perf_counter() - start,
    )


def _release(target: Target, module: ModuleType, file: Path, *, in_git: bool) -> Release:
    name = target.distribution or target.name
    recorded, own = installed_version(name), str(getattr(module, "__version__", None) or "")
    if recorded and _is_installed(metadata.distribution(name), file):
        is_built_here = metadata.distribution(name).read_text("direct_url.json")
        is_checkout = is_built_here or is_development(recorded)
        return Release(recorded, last_release(recorded, target.releases) if is_checkout else "")
    # A `__version__` that equals the record may have been read from it, however stale that is.
    declared = _declared_version(name, file) if own in ("", recorded) else ""
    version = declared or own or recorded or "unknown"
    tag = git(file.parent, "describe", "--tags", "--abbrev=0") if in_git else ""
    tagged = [tag.removeprefix("v")] if re.fullmatch(r"v?\d+(\.\d+)+", tag) else []
    earlier = [tag for tag in tagged if release_of(tag) <= release_of(version)]
    return Release(version, max([last_release(version, target.releases), *earlier], key=release_of))


def _is_installed(distribution: metadata.Distribution, file: Path) -> bool:
    """Whether an installer put the file there. A checkout's `.egg-info` has no RECORD."""
    folder = str(distribution.locate_file(""))
    return file.is_relative_to(folder) and distribution.read_text("RECORD") is not None


def _declared_version(name: str, file: Path) -> str:
    """Return the version in the checkout's pyproject.toml, if it has one."""
    for folder in file.parents[:3]:
        with suppress(OSError, ValueError, KeyError):
            text = (folder / "pyproject.toml").read_text(encoding="utf-8-sig")
            project = parse_toml(text)["project"]
            if canonicalize_name(project["name"]) == canonicalize_name(name):
                return str(project["version"])
    return ""


def _is_dirty(file: Path) -> bool:
    """Whether a tracked file has changed or a module is new. Reports in the tree do not count."""
    changed = git(file.parent, "status", "--porcelain", "--untracked-files=no")
    return bool(changed or git(file.parent, "ls-files", "--others", "--exclude-standard", "*.py"))


def _checksum(target: Target, module: Path, changes: str) -> str:
    """Hash the whole package, alike for either kind of line end, and its repository's changes."""
    top = Path(sys.modules[target.module.partition(".")[0]].__file__ or module)
    path = top.parent if top.stem == "__init__" else top
    files = [*path.rglob("*.py"), *path.rglob("*.yaml")] if path.is_dir() else [path]
    digest = hashlib.sha256(changes.encode())
    for file in filter(Path.is_file, sorted(files)):
        digest.update(ascii(file.relative_to(path).parts).encode())
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:16]
