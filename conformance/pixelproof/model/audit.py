"""What an audit adds to a Run."""

from pixelproof.model.record import Record


class Audit(Record, frozen=True):
    files: tuple[str, ...] = ()


def add_audits(one: Audit | None, two: Audit | None) -> Audit | None:
    """Add up the audits of different files."""
    return Audit((*one.files, *two.files)) if one and two else one or two
