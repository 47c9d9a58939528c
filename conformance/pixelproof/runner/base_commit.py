"""The commit that `--base` names: its files, and what the change has done to them."""

import ast
import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path

from pixelproof.api.errors import UsageError
from pixelproof.runner.git import GitError, ask_git, git
from pixelproof.runner.identity import Identity

_DEPENDENCY_FILES = (
    *("*/pyproject.toml", "*/setup.py", "*/setup.cfg", "*/Pipfile", "*/pixi.toml"),
    *("*requirements*.txt", "*requirements*.in", "*constraints*.txt", "*/environment*.y*ml"),
    *("*.lock", "*/pylock*.toml", "*/conda-lock.y*ml"),
)


@dataclass(frozen=True)
class BaseCommit:
    name: str  # as the user gave it
    top: Path  # of the repository
    package: Path  # the framework's own folder in it
    commit: str

    def write_to(self, folder: Path) -> list[Path]:
        """Write the commit's files, and return a `sys.path` in which they replace the change's."""
        index, copy = {"GIT_INDEX_FILE": str(folder / "index")}, folder / "base"
        ask_git(self.top, "read-tree", self.commit, **index)
        ask_git(self.top, "checkout-index", "--all", f"--prefix={copy.as_posix()}/", **index)

        def in_copy(path: Path) -> Path:
            return copy / path.relative_to(self.top)

        if not in_copy(self.package).exists():
            raise UsageError(f"--base {self.name}: it has no {self.package.name}, or git lacks it")
        entries = (Path(entry).resolve() for entry in sys.path)
        usual = [in_copy(entry) if self._is_tracked(entry) else entry for entry in entries]
        # An editable install can find its packages without an entry, after all entries have failed.
        roots = sorted({_import_root(file) for file in self.changed_modules})
        last = [in_copy(root) for root in roots if root.is_relative_to(self.top)]
        return [in_copy(self.package.parent), *usual, *last]

    @cached_property
    def changed_files(self) -> list[Path]:
        """The repository's files that differ from the base by more than comments and layout."""
        lines = ask_git(self.top, "diff", "--numstat", "--no-renames", "-z", self.commit, "--")
        counts_and_names = (line.split("\t", 2) for line in lines.split("\0") if line)
        names = [
            name for added, removed, name in counts_and_names if (added, removed) != ("0", "0")
        ]
        return [self.top / name for name in names if self._differs(name)]

    @property
    def changed_modules(self) -> list[Path]:
        return [file for file in self.changed_files if file.suffix == ".py"]

    @property
    def changed_dependencies(self) -> list[Path]:
        """The changed files that say which libraries to install, and the changed submodules."""
        return [
            file
            for file in self.changed_files
            if file.is_dir() or _names_libraries(f"/{file.relative_to(self.top).as_posix()}")
        ]

    def _is_tracked(self, folder: Path) -> bool:
        """An environment may lie in the repository too, and git has no file of it."""
        return folder.is_relative_to(self.top) and bool(git(self.top, "ls-files", str(folder)))

    def _differs(self, name: str) -> bool:
        if not name.endswith(".py"):
            return True
        try:
            texts = (
                ask_git(self.top, "show", f"{self.commit}:{name}"),
                (self.top / name).read_bytes(),
            )
            return len({ast.dump(ast.parse(text)) for text in texts}) > 1
        except (GitError, OSError, SyntaxError, ValueError):  # it is new, gone or no Python
            return True


def _names_libraries(name: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in _DEPENDENCY_FILES)


def _import_root(module: Path) -> Path:
    """Return the folder above the module's outermost package."""
    return next(folder for folder in module.parents if not (folder / "__init__.py").exists())


def top_level_name(module: Path) -> str:
    """Return the name that `import` looks up first, on its way to this file."""
    return module.relative_to(_import_root(module)).parts[0].removesuffix(".py")


def base_commit(identity: Identity, module: str, name: str) -> BaseCommit:
    """Find the commit in the repository that the framework was imported from."""
    path = Path(identity.path).resolve()
    package = (path, *path.parents)[module.count(".")]
    no_checkout = f"--base needs a git checkout, and {identity.path} is not in one"
    try:
        top = Path(ask_git(package.parent, "rev-parse", "--show-toplevel")).resolve()
    except GitError as error:
        raise UsageError(f"{no_checkout} that git can read; {error}") from None
    if not identity.commit:
        raise UsageError(no_checkout)
    commit = git(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    if not commit:
        raise UsageError(
            f"--base {name}: {top} has no such commit; in a shallow checkout, fetch it first"
        )
    return BaseCommit(name, top, package, commit)
