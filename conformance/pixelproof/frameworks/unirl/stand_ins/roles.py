"""What a UniRL recipe names beyond UniRL: a user's reward, and a model that draws images."""

from typing import Any

from PIL import Image
from torchvision.transforms.functional import to_tensor
from unirl.distributed.group.dispatch import Dispatch, distributed
from unirl.distributed.group.remote import Remote
from unirl.reward.base import RewardBackend
from unirl.rollout.engine.base import BaseRolloutEngine
from unirl.train.backend.fsdp import FSDPBackend
from unirl.types import primitives
from unirl.types.reward import RewardResponse

from pixelproof.api.observation import Returned
from pixelproof.api.tensors import ReturnedClip
from pixelproof.api.trainer import Visit, row_tagged_in
from pixelproof.frameworks.unirl.receivers import DRAWN_CLIP, DRAWN_IMAGE
from pixelproof.simulator.denoising import unshifted
from pixelproof.simulator.events import report
from pixelproof.simulator.reward import grade


class Reward(RewardBackend):  # type: ignore[misc]
    """Grades the answer to an image, or with `input_kind="image"` an image that was drawn."""

    def __init__(self, input_kind: str) -> None:
        super().__init__()
        self.input_kind = input_kind

    def is_available(self) -> bool:
        return True

    def compute_rewards(self, request: Any) -> Any:
        is_drawn = self.input_kind == "image"
        images = (request.generated if is_drawn else request.conditioning)["image"].to_list()
        answers = [""] * len(images) if is_drawn else request.texts
        samples = zip(request.metadata, self.prompts(request), images, answers, strict=True)
        scores = [
            grade(Returned(data["row"], [image.to_pil()], prompt, reward=data["truth"]), answer)
            for data, prompt, image, answer in samples
        ]
        return RewardResponse(scores, successes=[True] * len(scores), errors=[None] * len(scores))


class RewardOfDrawings(Reward):
    """Grades what a watched model drew, and reports that beside the row's own image."""

    def compute_rewards(self, request: Any) -> Any:
        count, scores = request.batch_size, []
        images = request.conditioning["image"].to_pils() if "image" in request.conditioning else ()
        rows = zip(request.metadata, self.prompts(request), strict=True)
        for at, (data, prompt) in enumerate(rows):
            row = Returned(data["row"], images[at : at + 1], prompt, reward=data["truth"])
            scores.append(grade(row, "") + at % 2)
            report(self._drawn(request, at)._replace(id=row.id, visit=Visit("reward")))
        return RewardResponse(scores, successes=[True] * count, errors=[None] * count)

    def _drawn(self, request: Any, at: int) -> Returned:
        drawn = request.generated[self.input_kind].to_list()[at]
        if self.input_kind == "image":
            return Returned(None, [drawn.to_pil()], receiver=DRAWN_IMAGE)
        frames = unshifted(drawn.to_pils())
        if "video" in request.conditioning:
            return Returned(None, clips=[ReturnedClip(frames)], receiver=DRAWN_CLIP)
        different = {frame.tobytes(): frame for frame in frames}  # each shows the one image
        return Returned(None, list(different.values()), receiver=DRAWN_CLIP)


class DrawingEngine(BaseRolloutEngine):  # type: ignore[misc]
    """An engine that "draws" for each prompt the image of its row, and repeats it as the text."""

    def __init__(self, files: dict[int, str]) -> None:
        super().__init__()
        self._files = files  # by row id

    def shutdown(self) -> None:
        pass

    @distributed(dispatch_mode=Dispatch.DP_SCATTER)  # type: ignore[untyped-decorator]
    def generate(self, sample: Any) -> Any:
        prompts = sample.parts[0].primitives["text"].texts  # each has one sample
        drawn = []
        for prompt in prompts:
            row = row_tagged_in(prompt) or 0
            report(Returned(row, text=prompt, visit=Visit("server", sees_images=False)))
            with Image.open(self._files[row]) as image:
                drawn.append(primitives.Image(to_tensor(image.convert("RGB"))))
        *earlier, last = sample.parts
        texts = {"text": primitives.Texts(texts=prompts)}
        earlier[1:] = (part.fill(primitives=texts) for part in earlier[1:])
        images = {"image": primitives.Images.from_list(drawn)}
        return sample.with_parts([*earlier, last.fill(primitives=images)])


class NoWeights(Remote):  # type: ignore[misc]
    """Each role that holds or trains the weights of a model that draws."""

    def __init__(self, **_: Any) -> None:
        super().__init__()


# A trainer moves its backend's weights and waits for its checkpoints, even with no step to train.
for _name in set(dir(FSDPBackend)) - set(dir(NoWeights)):
    if not _name.startswith("_"):
        setattr(
            NoWeights, _name, distributed(dispatch_mode=Dispatch.BROADCAST)(lambda *_, **__: None)
        )
