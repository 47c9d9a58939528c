"""Which release is installed, and whether it lies in a range."""

from importlib import metadata

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version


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
    try:
        release = Version(version).base_version
    except InvalidVersion:
        release = "9999"
    return release in SpecifierSet(versions)
