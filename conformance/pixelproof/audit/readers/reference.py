"""The manifests of the reference target."""

from typing import Any

from pixelproof import (
    DataFormat,
    Reader,
    StoredRow,
)
from pixelproof.audit.readers.chats import items_in, list_flaw, marks_flaw
from pixelproof.frameworks.reference import manifest_reader, record


def stored_row(record: Any, options: object) -> StoredRow:
    images, marks = items_in(record, "images"), record["text"].count("<image>")
    flaw = list_flaw(record, "images") or (marks_flaw(marks, len(images)) if marks else None)
    return StoredRow(images, record["text"], record["id"], flaw=flaw)


def audit_reader(options: object) -> Reader:
    """A user's ids may be anything, so the rows are matched by position."""
    read = manifest_reader()
    return Reader(lambda staged: [row._replace(id=None) for row in read(staged.files)])


FORMATS = (
    DataFormat(
        surface="dataset",
        columns=("text",),
        record=record,
        row=stored_row,
        connect=audit_reader,
    ),
)
