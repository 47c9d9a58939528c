"""Which release is installed, and whether it lies in a range."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

_NEWEST = Version("9999")


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def is_met(requirement: str) -> bool:
    """Whether a requirement such as `transformers>=4.57` is installed."""
    wanted = Requirement(requirement)
    version = installed_version(wanted.name)
    return version is not None and within(version, str(wanted.specifier))


def within(version: str, versions: str) -> bool:
    """Whether `version` meets the specifier `versions`.

    A development build counts as its release, and a version that cannot be read as the newest.
    """
    return release_of(version) in SpecifierSet(versions)


def release_of(version: str) -> Version:
    try:
        return Version(Version(version).base_version)
    except ValueError:
        return _NEWEST


def is_development(version: str) -> bool:
    try:
        return Version(version).is_prerelease
    except ValueError:
        return False


def last_release(version: str, releases: Iterable[str] = ()) -> str:
    """Return the newest release that code of this number surely follows.

    That is the number itself, but `0.8.0.dev` is what a main branch says from 0.7.0 on.
    Only the known `releases` can tell what came before `1.0.0.dev`.
    """
    if not is_development(version):
        return version
    parts = list(Version(version).release)
    if any(parts):
        parts[max(at for at, part in enumerate(parts) if part)] -= 1
    earlier = [release for release in releases if release_of(release) < release_of(version)]
    return max([".".join(map(str, parts)), *earlier], key=release_of)


@dataclass(frozen=True)
class Release:
    """What a version number says about the code. For a checkout, that is only a lower bound."""

    version: str
    follows: str = ""  # in a checkout, the newest release that it surely follows

    def surely(self, versions: str) -> bool:
        return within(self.version, versions) and within(self.follows or self.version, versions)

    def possibly(self, versions: str) -> bool:
        """Whether it may contain code of those releases: for a checkout, any from `follows` on."""
        if not self.follows:
            return within(self.version, versions)
        oldest = release_of(self.follows)
        bounds = [specifier.version.removesuffix(".*") for specifier in SpecifierSet(versions)]
        near = map(release_of, (*bounds, *(f"{bound}.0.0.1" for bound in bounds)))
        return any(
            candidate >= oldest and candidate in SpecifierSet(versions)
            for candidate in (oldest, _NEWEST, *near)
        )
