"""Known defects: one entry for each root cause, covering that and nothing else."""

import re
import sys
from collections.abc import Iterable
from importlib import metadata
from typing import Annotated, Literal

from msgspec import Meta
from packaging.specifiers import SpecifierSet

from pixelproof.core.judge import LAW_BY_KIND, Breach
from pixelproof.core.scenario import Data, Scenario, check_choice
from pixelproof.core.surface import within
from pixelproof.core.traits import check_condition, meets

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=120)]


class Symptom(Data, frozen=True):
    kind: str
    match: str = ""  # a regular expression, searched for in the finding's symptom

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, LAW_BY_KIND)
        try:
            re.compile(self.match)
        except re.error as error:
            raise ValueError(f"match is not a regular expression: {error}") from None


class Defect(Data, frozen=True, kw_only=True):
    id: Id
    target: str
    explanation: str
    cause: str = ""
    workaround: str = ""
    link: str = ""
    versions: str = ""
    dependencies: dict[str, str] = {}  # noqa: RUF012 - msgspec copies an empty default
    platforms: tuple[Literal["linux", "darwin", "win32"], ...] = ()
    surfaces: Annotated[tuple[str, ...], Meta(min_length=1)]
    when: str = ""
    symptoms: Annotated[tuple[Symptom, ...], Meta(min_length=1)]
    witness: Scenario

    def __post_init__(self) -> None:
        check_condition(self.when)
        for versions in (self.versions, *self.dependencies.values()):
            SpecifierSet(versions)


class KnownFile(Data, frozen=True):
    defects: tuple[Defect, ...] = ()

    def __post_init__(self) -> None:
        ids = [defect.id for defect in self.defects]
        if twice := sorted({each for each in ids if ids.count(each) > 1}):
            raise ValueError(f"two entries share the id {twice[0]!r}")


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def in_range(defect: Defect, version: str) -> bool:
    """Whether the entry speaks of this release, these dependencies and this platform."""
    return (
        within(version, defect.versions)
        and sys.platform in (defect.platforms or (sys.platform,))
        and all(
            within(installed_version(name) or "", versions)
            for name, versions in defect.dependencies.items()
        )
    )


def covers(defect: Defect, breach: Breach) -> bool:
    return meets(breach.traits, defect.when) and any(
        symptom.kind == breach.kind and re.search(symptom.match, breach.symptom)
        for symptom in defect.symptoms
    )


def first_covering(defects: Iterable[Defect], breach: Breach) -> Defect | None:
    return next((defect for defect in defects if covers(defect, breach)), None)
