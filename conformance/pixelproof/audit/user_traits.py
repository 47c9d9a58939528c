"""The traits of a user's rows, so that the suite's limits and known defects apply to them."""

import codecs
import locale
from collections.abc import Sequence
from pathlib import Path

from pixelproof.api.data_format import value_at
from pixelproof.api.scenario import Clip, Picture, Row
from pixelproof.api.traits import Traits, batch_traits, data_path_traits, row_traits
from pixelproof.audit.sources import traits_of
from pixelproof.audit.user_rows import UserRow


def _as_row(row: UserRow) -> Row:
    """Describe a user's row as a scenario would."""
    images = tuple(Picture(size=source.size) for source in row.images)
    return Row(images, row.stored.text, clips=(Clip(),) * len(row.videos))


def context_of(rows: Sequence[UserRow], files: Sequence[str]) -> Traits:
    """Return the traits that these rows share, in these files."""
    of_files = {
        "alone-in-shard": len(rows) == 1,
        "shards": len(files) > 1,
        "legacy-locale": codecs.lookup(locale.getpreferredencoding(False)).name != "utf-8",
    }
    traits = {trait for trait, is_true in of_files.items() if is_true}
    traits |= batch_traits(list(map(_as_row, rows)))
    sources = (source for row in rows for source in row.images)
    anywhere = {trait.removeprefix("any:") for source in sources for trait in traits_of(source)}
    traits |= {f"any:{trait}" for trait in anywhere} | (anywhere & {"inline"})
    file = Path(files[0])
    return frozenset({*traits, f"container:{file.suffix[1:]}", *data_path_traits(str(file))})


def user_row_traits(row: UserRow, context: Traits) -> Traits:
    """Add to the suite's traits of a row those that only its record shows: its nulls."""
    traits = row_traits(_as_row(row))
    entries = (value_at(row.record, place) for place in row.stored.videos if row.videos)
    if any(isinstance(entry, dict) and None in entry.values() for entry in entries):
        traits.add("mixed-clip-options")
    if not row.videos and isinstance(row.record, dict) and row.record.get("videos", ()) is None:
        traits |= {"lacks-clip", "blank:none"}
    if "text-only" in traits:
        traits |= {"blank:none", "blank:empty"}
    return context | traits
