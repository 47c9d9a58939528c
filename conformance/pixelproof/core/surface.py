"""What a target declares: its real APIs, and what each of them claims."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from pixelproof.core.forms import FAMILIES
from pixelproof.core.scenario import MAX_ROWS, check_choice
from pixelproof.core.traits import check_condition

Size = tuple[int, int]
USUAL_CROWD = 64
# The most in a crowd, or memory and scratch space would grow as a search meets heavier ones.
CROWD_PIXELS = 2_000_000


def within(version: str, versions: str) -> bool:
    """A development build counts as its release, and a version we cannot read as the newest."""
    try:
        release = Version(version).base_version
    except InvalidVersion:
        release = "9999"
    return release in SpecifierSet(versions)


@dataclass(frozen=True)
class Grid:
    """Resizing by design: sides become multiples of `step`, and the area stays within bounds."""

    step: int
    min_pixels: int
    max_pixels: int
    _: KW_ONLY
    by: str = ""  # what does the resizing, where that differs between the forms of one surface
    by_versions: str = ""  # the releases in which it differs
    wanted: Size | None = None  # a size that the caller asked for

    def in_release(self, version: str) -> "Grid":
        by = self.by if within(version, self.by_versions) else ""
        return replace(self, by=by, by_versions="")

    def leaves(self, size: Size) -> bool:
        """Whether an image of this size has to come back untouched."""
        return self.wanted in (None, size) and self._fits(size)

    def permits(self, size: Size, result: Size) -> bool:
        """Whether `result` lies within one step of `size`, scaled as far as the bounds demand."""
        width, height = self.wanted or size
        if self._fits((width, height)):
            return result == (width, height)
        scales = [1.0] if self._fits(result) else []
        # Rounding to the grid alone can carry the area across a bound.
        if (width + self.step) * (height + self.step) > self.max_pixels:
            scales.append(math.sqrt(self.max_pixels / (width * height)))
        if (width - self.step / 2) * (height - self.step / 2) < self.min_pixels:
            scales.append(math.sqrt(self.min_pixels / (width * height)))
        return all(side % self.step == 0 for side in result) and any(
            max(abs(result[0] - width * scale), abs(result[1] - height * scale)) <= self.step + 1e-6
            for scale in scales
        )

    def _fits(self, size: Size) -> bool:
        on_grid = size[0] % self.step == size[1] % self.step == 0
        return on_grid and self.min_pixels <= size[0] * size[1] <= self.max_pixels


@dataclass(frozen=True)
class Limit:
    """Inputs with the traits `when` are not applicable, or else advisory.

    `refusal` is a pattern for the exception with which the framework turns them down on purpose.
    Inputs that it may refuse are otherwise required.
    """

    when: str
    reason: str
    _: KW_ONLY
    advisory: bool = False
    refusal: str = ""
    versions: str = ""

    def __post_init__(self) -> None:
        check_condition(self.when)

    @property
    def excludes(self) -> bool:
        return not (self.advisory or self.refusal)


@dataclass(frozen=True, kw_only=True, eq=False)
class Surface:
    """One real API. `connect` imports it in the worker, and returns the function that calls it."""

    name: str
    layer: Literal["loader", "dataset", "batch"]
    api: str
    connect: Callable[[], Callable[[Any], Iterable[Any]]]
    forms: tuple[str, ...]
    claim: str
    versions: str = ""
    containers: tuple[str, ...] = ("memory",)
    operations: tuple[str, ...] = ()
    resizes: Mapping[str, Grid] = field(default_factory=dict)
    resize_options: bool = False
    limits: tuple[Limit, ...] = ()
    relative_to: Literal["cwd", "data"] = "cwd"
    shuffles: bool = False
    effort: float = 1.0  # scales the search; 0 leaves only the control and the named cases
    crowd: int = USUAL_CROWD  # the most rows in a random scenario
    patience: float = 1.0  # scales the time-out

    def __post_init__(self) -> None:
        for family in (*self.forms, *self.resizes):
            check_choice(f"a form of {self.name}", family, FAMILIES)
        if not 8 <= self.crowd <= MAX_ROWS:
            raise ValueError(f"the crowd of {self.name} is {self.crowd}; choose 8 to {MAX_ROWS}")

    @property
    def minor(self) -> bool:
        """It mostly repeats another surface, and so gets less than the usual number of rows."""
        return self.effort * self.crowd < USUAL_CROWD


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """A framework: the module that `import` must find, and its surfaces."""

    name: str
    module: str
    surfaces: tuple[Surface, ...]
    distribution: str = ""  # where its version is recorded, if not under `name`
    requires: tuple[str, ...] = ()  # further distributions that its image path needs
    cases: Path | None = None  # a folder of its own cases and known defects
    shared: bool = False  # a library that other frameworks depend on: run only when named
