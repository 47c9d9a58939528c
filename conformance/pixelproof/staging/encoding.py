"""Save test images in each format, with the extras that real files have."""

import base64
import io
from functools import cache
from typing import Any

from PIL import ExifTags, Image, features

from pixelproof.api.scenario import Size
from pixelproof.staging.painting import paint

EXTENSIONS = {"JPEG2000": "jp2", "MPO": "jpg"}  # where it is not the name of the format
CODECS = {"WEBP": "webp", "JPEG2000": "jpg_2000", "AVIF": "avif"}  # which a build may lack


def encode(
    seed: int,
    size: Size,
    mode: str = "RGB",
    format: str = "PNG",
    orientation: int = 1,
    content: str = "noise",
    extra: str = "none",
    painted_as: Size | None = None,
) -> bytes:
    """Return an image file. With `painted_as`, it contains the levels of an image of that shape."""
    image = paint(seed, painted_as or size, mode, content)
    if image.size != size:
        image = Image.frombytes(mode, size, image.tobytes())
    options = options_for(extra, image, seed)
    if orientation != 1:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        options["exif"] = exif.tobytes()
    if format == "MPO":  # a phone's photo, with a second image after the first
        options |= options_for("animated", image, seed)
    quality = {} if format == "TIFF" else {"quality": 90}
    file = io.BytesIO()
    image.save(file, format, compress_level=0, method=0, speed=10, **quality, **options)
    return file.getvalue()


def options_for(extra: str, image: Image.Image, seed: int) -> dict[str, Any]:
    if extra == "animated":
        return {"save_all": True, "append_images": [paint(seed + 1, image.size, image.mode)]}
    if extra == "transparent-colour":
        return {"transparency": image.getpixel((0, 0))}
    if extra == "profile":
        from PIL import ImageCms

        return {"icc_profile": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()}
    options: dict[str, dict[str, Any]] = {
        "progressive": {"progressive": True},
        "bad-profile": {"icc_profile": b"not a colour profile"},
        "bad-exif": {"exif": b"Exif\0\0not a TIFF header"},
    }
    return options.get(extra, {})


@cache
def can_encode(format: str, extra: str) -> bool:
    """Whether the installed Pillow writes such a file."""
    needed = filter(None, (CODECS.get(format), "littlecms2" if extra == "profile" else None))
    known = {*features.modules, *features.codecs}  # it warns of a name that is newer than itself
    return all(name in known and features.check(name) for name in needed)


def extension_of(format: str) -> str:
    return EXTENSIONS.get(format, format.lower())


def data_url(content: bytes, format: str) -> str:
    subtype = "jpeg" if format == "MPO" else extension_of(format)
    return f"data:image/{subtype};base64,{base64.b64encode(content).decode('ascii')}"


def corrupted(content: bytes, damage: str) -> bytes:
    return {"empty": b"", "truncated": content[: len(content) // 2]}.get(damage, content)
