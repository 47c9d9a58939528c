"""Find the models and scorers of a checkout that take images, and have no surface."""

import re
from collections.abc import Iterator
from pathlib import Path

from pixelproof.frameworks.unirl.drawing_surfaces import DRAWING_SURFACES
from pixelproof.frameworks.unirl.model_surfaces import PIPELINES
from pixelproof.frameworks.unirl.scorer_surfaces import SCORER_SURFACES

_MODEL_READS_MEDIA = re.compile(
    r"isinstance\([^)]*(Images|Videos|MediaRefs)|vision_conditioning|has_image_input"
)
_WITHOUT_MEDIA = "types", "ltx2"  # the base classes, and a model that finds an image only to raise
_SCORER_READS_MEDIA = re.compile(r"""request\.(images|videos|\w+(\[|\.get\()["'](image|video))""")


def unchecked_parts() -> Iterator[str]:
    import unirl

    package = Path(unirl.__file__).parent
    known = {surface.uses[0].partition(".")[0] for surface in (*PIPELINES, *DRAWING_SURFACES)}
    for model in sorted(file.parent for file in package.glob("models/*/pipeline.py")):
        sources = (file.read_text("utf-8") for file in model.rglob("*.py"))
        if model.name not in {*known, *_WITHOUT_MEDIA} and any(
            map(_MODEL_READS_MEDIA.search, sources)
        ):
            yield f"unirl.models.{model.name}"
    known = {surface.uses[0] for surface in SCORER_SURFACES}
    for file in sorted(package.glob("reward/local/*.py")):
        module = f"unirl.reward.local.{file.stem}"
        if module not in known and _SCORER_READS_MEDIA.search(file.read_text("utf-8")):
            yield module
