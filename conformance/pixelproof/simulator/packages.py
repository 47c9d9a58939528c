"""Make a stand-in look like an installed package."""

import re
import sys
from collections.abc import Iterator
from importlib import metadata
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any, NoReturn

from pixelproof.api.errors import lacks


def offer(name: str, **contents: Any) -> None:
    """Put a module with these contents where `import` looks first."""
    sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(sys.modules[name]).update(contents)


def offer_distribution(name: str, version: str) -> None:
    """Let `importlib.metadata` find this release, before any that is really installed."""
    sys.meta_path.insert(0, _Release(name, version))


class _Release(metadata.Distribution):
    """A distribution, and the finder of just that one."""

    def __init__(self, name: str, version: str) -> None:
        self._name, self._version = name, version

    def read_text(self, filename: str) -> str | None:
        return f"Name: {self._name}\nVersion: {self._version}\n" if filename == "METADATA" else None

    def locate_file(self, path: Any) -> NoReturn:
        raise lacks(f"the files of {self._name}")

    def find_spec(self, *_: Any) -> None:
        """It has no module."""

    def find_distributions(self, context: Any = None) -> Iterator[metadata.Distribution]:
        if re.sub("_", "-", getattr(context, "name", None) or "") == self._name:
            yield self
