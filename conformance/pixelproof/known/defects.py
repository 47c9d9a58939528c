"""Known defects: one entry for each root cause."""

import re
import sys
from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace
from packaging.specifiers import SpecifierSet

from pixelproof.api.conditions import parse_condition
from pixelproof.api.errors import check_choice
from pixelproof.api.kinds import LAW_BY_KIND
from pixelproof.api.misreadings import MISREADINGS
from pixelproof.api.result import HARMS, INPUTS, MET_BY
from pixelproof.api.scenario import Data, Scenario
from pixelproof.api.scenario_parts import clips
from pixelproof.api.surface import Target
from pixelproof.api.versions import installed_version, within

Id = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=120)]
Reason = Annotated[str, Meta(pattern=r"\S")]
_CONDITION_OF_MEDIA = {"images": "not:video", "clips": "any:video", "both": ""}


class Symptom(Data, frozen=True):
    """One way in which a defect shows. `matching` says what each field asks of a violation."""

    kind: str
    match: str = ""
    exception: str = ""
    library: str = ""  # out of which the exception comes
    decoys: tuple[str, ...] = ()
    cause: str = ""
    like_witness: bool = False
    witness: Scenario | None = None  # shows this symptom, where the entry's own witness does not

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, LAW_BY_KIND)
        for decoy in self.decoys:
            check_choice("a decoy", decoy, MISREADINGS)
        try:
            re.compile(self.match)
        except (re.error, OverflowError, RecursionError) as error:
            raise ValueError(f"match is not a regular expression: {error}") from None


class Variant(Data, frozen=True):
    """What differs about a shared defect in one target."""

    id: Id
    when: str = ""
    symptoms: tuple[Symptom, ...] = ()
    witness: Scenario | None = None

    def __post_init__(self) -> None:
        parse_condition(self.when)


class Defect(Data, frozen=True, kw_only=True):
    """One root cause. Without a `target` it is shared by all whose surfaces use the faulty code."""

    id: Id
    target: str = ""
    explanation: str
    cause: str = ""
    workaround: str = ""
    link: str = ""
    owner: str = ""  # whose bug it is
    harm: str = ""
    inputs: str = ""
    trigger: str = ""  # the input that it takes, in a few words
    met_by: str = ""
    setting: str = ""  # that a job needs to meet it, or its platform
    intended: bool = False  # its findings are then advisory
    versions: str = ""
    dependencies: dict[Id, str] = {}  # noqa: RUF012 - msgspec copies an empty default
    platforms: tuple[Literal["linux", "darwin", "win32"], ...] = ()
    surfaces: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()  # it also applies to each surface that uses one of these
    media: str = ""  # what it covers, on a surface that takes images and clips
    when: str = ""
    symptoms: Annotated[tuple[Symptom, ...], Meta(min_length=1)]
    witness: Scenario
    variants: dict[str, Variant] = {}  # noqa: RUF012 - by target

    def __post_init__(self) -> None:
        if not (self.target if self.surfaces else self.uses):
            raise ValueError("an entry needs `target` and `surfaces`, or else `uses`")
        check_choice("harm", self.harm, ("", *HARMS))
        check_choice("inputs", self.inputs, ("", *INPUTS))
        check_choice("met_by", self.met_by, ("", *MET_BY))
        check_choice("media", self.media, ("", *_CONDITION_OF_MEDIA))
        parse_condition(self.when)
        for versions in (self.versions, *self.dependencies.values()):
            SpecifierSet(versions)

    @property
    def kinds(self) -> set[str]:
        return {symptom.kind for symptom in self.symptoms}


class KnownFile(Data, frozen=True):
    """Known defects. A host's file replaces the bundled ones, unless it `extends` them."""

    defects: tuple[Defect, ...] = ()
    extends: str = ""
    fixed: tuple[Id, ...] = ()  # bundled defects that must not come back
    leave_out: dict[str, dict[str, Reason]] = {}  # noqa: RUF012 - by target and surface

    def __post_init__(self) -> None:
        check_choice("extends", self.extends, ("", "bundled"))
        ids = [defect.id for defect in self.defects]
        if twice := sorted({defect_id for defect_id in ids if ids.count(defect_id) > 1}):
            raise ValueError(f"two entries share the id {twice[0]!r}")


def as_variant(defect: Defect, target: str) -> Defect:
    """Return the entry with the id and symptoms that it has in one target."""
    variant = defect.variants.get(target, Variant(defect.id))
    return replace(
        defect,
        id=variant.id,
        target=target,
        when=variant.when or defect.when,
        symptoms=variant.symptoms or defect.symptoms,
        witness=variant.witness or defect.witness,
        variants={},
    )


def defects_of(target: Target, defects: Iterable[Defect]) -> list[Defect]:
    """Return the entries that apply to a target, each with all its surfaces listed.

    Of two with one id, the later counts, so that a host can restate a bundled entry.
    """
    found = {}
    for defect in defects:
        using = [
            surface.name for surface in target.surfaces if set(surface.uses) & set(defect.uses)
        ]
        if defect.target == target.name or (using and not defect.target):
            variant = as_variant(defect, target.name)
            found[variant.id] = replace(
                variant,
                surfaces=target.current_names((*defect.surfaces, *using)),
                when=f"{variant.when} {_medium_of(variant, target)}".strip(),
            )
    return list(found.values())


def _medium_of(defect: Defect, target: Target) -> str:
    """Return the condition that keeps an entry about images from covering clips, or the reverse."""
    names = target.current_names(defect.surfaces)
    takes_both = any(
        surface.video and surface.takes_images
        for surface in target.surfaces
        if surface.name in names or set(surface.uses) & set(defect.uses)
    )
    return _CONDITION_OF_MEDIA[defect.media or _usual_media(defect, target)] if takes_both else ""


def _usual_media(defect: Defect, target: Target) -> str:
    """Return what an entry covers that does not say so: what its witness has, or else both."""
    traits = (test.trait for term in parse_condition(defect.when) for test in term)
    if any("video" in trait or "clip" in trait for trait in traits):
        return "both"  # so `when` alone decides
    if any(clips(defect.witness)):
        return "clips"
    # Code that opens images opens frames too, and so did the retired surfaces for clips.
    twins = {name for name, successor in target.retired.items() if successor.clips_only}
    return "both" if defect.uses or twins & set(defect.surfaces) else "images"


def ids_of(defect: Defect) -> set[str]:
    return {defect.id, *(variant.id for variant in defect.variants.values())}


def in_range(defect: Defect, version: str) -> bool:
    """Whether the entry speaks of this release, these dependencies and this platform."""
    return within(version, defect.versions) and fits_machine(defect)


def fits_machine(defect: Defect) -> bool:
    return sys.platform in (defect.platforms or (sys.platform,)) and all(
        within(installed_version(name) or "", versions)
        for name, versions in defect.dependencies.items()
    )
