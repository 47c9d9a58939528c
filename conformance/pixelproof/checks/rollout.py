"""The rollout law: the inference server is sent the images that training gets."""

from collections.abc import Iterator, Sequence

from PIL import Image

from pixelproof.api.observation import Pixels
from pixelproof.api.resize import Resize
from pixelproof.api.tensors import Request, Turn
from pixelproof.checks.pixels import format_size, match
from pixelproof.checks.tokens import contains_turns, format_turns, without_marks
from pixelproof.checks.truth import readings_of
from pixelproof.checks.violation import Violation


def check_request(
    request: Request, turns: Sequence[Turn], trained: Sequence[Pixels], resize: Resize | None
) -> Iterator[Violation]:
    """Check the request that led to a row's answer against the row that training gets.

    `turns` is empty for a row that was cut, whose text cannot be compared.
    """
    prompt = [turn for turn in turns if turn.role != "tool"]
    asked = [turn for turn in request.turns if turn.role != "tool"]
    if prompt and not contains_turns(without_marks(asked), without_marks(prompt)):
        expected, actual = f"the answer to {format_turns(prompt)}", format_turns(asked)
        yield Violation("text-changed", "another row's answer", expected, f"the answer to {actual}")
    elif len(request.images) != len(trained):
        expected = f"the {len(trained)} images that training gets"
        actual = f"{len(request.images)} images sent to the server"
        yield Violation("rollout-differs", "image count", expected, actual)
    else:
        for position, (sent, pixels) in enumerate(zip(request.images, trained, strict=True)):
            readings = readings_of(Image.fromarray(sent))
            # Whether the size is right is for the pixels law to say.
            if not (match(readings, pixels, None) or match(readings, pixels, resize)):
                expected = f"as image {position}, the {format_size(pixels)} one that training gets"
                actual = f"another image, of {format_size(sent)}, sent to the server"
                yield Violation("rollout-differs", "other picture", expected, actual)
    if request.stray_placeholders:
        expected = "one placeholder for each image and clip"
        actual = f"{request.stray_placeholders} more than that, sent to the server"
        yield Violation("rollout-differs", "placeholders without pixels", expected, actual)
