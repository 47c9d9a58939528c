"""How each built-in framework reads its users' data files."""

from pixelproof import DataFormat, Target
from pixelproof.audit.readers import agentlightning, ms_swift, reference, trl, unirl
from pixelproof.audit.readers.verl import formats as verl

_BUILT_IN: dict[str, tuple[DataFormat, ...]] = {
    "verl": verl.FORMATS,
    "agentlightning": agentlightning.FORMATS,
    "unirl": unirl.FORMATS,
    "trl": trl.FORMATS,
    "ms-swift": ms_swift.FORMATS,
    "reference": reference.FORMATS,
}


def formats_of(target: Target) -> tuple[DataFormat, ...]:
    """Return the formats that a target declares itself, or else those that we have for it."""
    return target.formats or _BUILT_IN.get(target.name, ())
