"""The surfaces that follow a request to UniRL's models, inference engines and rewards.

Each has the function that builds and reads it, and the resize of each part that gets the image.
"""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pixelproof import CLIP, QWEN2_5_VL, Call, Limit, Processor, Surface, Video
from pixelproof.api.resize import Chain, Fit, Jpeg, Resize, Unchanged
from pixelproof.api.scenario import Size
from pixelproof.api.tensors import Needs
from pixelproof.api.video import FixedCount
from pixelproof.processors.omni import QWEN3_OMNI
from pixelproof.processors.qwen import QWEN_ASPECT, SMALL_QWEN3_5


class _InWorker:
    """Stands for a module of ours that imports UniRL, until the worker calls a function of it."""

    def __init__(self, name: str) -> None:
        self._name = f"{__package__}.{name}"

    def __getattr__(self, function: str) -> Any:
        return lambda *arguments: getattr(import_module(self._name), function)(*arguments)


if TYPE_CHECKING:
    from pixelproof.frameworks.unirl import adapters, chat_stages, pipelines, rewards
else:
    adapters, chat_stages = _InWorker("adapters"), _InWorker("chat_stages")
    pipelines, rewards = _InWorker("pipelines"), _InWorker("rewards")

SAMPLES, CANVAS, FRAMES = 2, (96, 64), 5  # of each request
OMNI_MAX_PIXELS = 200_704  # the setting image_max_pixels
OMNI = replace(QWEN3_OMNI, max_pixels=OMNI_MAX_PIXELS)


def _to_area(area: int, size: Size) -> Size:
    """Keep the shape, with sides that are multiples of 32."""
    width = math.sqrt(area * (size[0] / size[1]))
    return round(width / 32) * 32, round(width / (size[0] / size[1]) / 32) * 32


def _between(least: int, most: int, step: int, size: Size) -> Size:
    """Bring the short side up to `least`, and then the long side down to `most`."""

    def scaled(scale: float, sides: Size) -> Size:
        width, height = (max(step, round(round(side * scale) / step) * step) for side in sides)
        return width, height

    size = scaled(max(min(most / max(size), 1), least / min(size)), size)
    if (area := math.prod(size)) > (most_pixels := 14 * 14 * 9 * 1024):
        size = scaled(most_pixels / area, size)
    return scaled(most / max(size), size) if max(size) > most else size


def _long_side_to_384(size: Size) -> Size:
    width, height = (max(int(side / max(size) * 384), 14) for side in size)
    return width, height


EXACT, TO_CANVAS = Unchanged(), Fit(lambda _: CANVAS)
LANCZOS_TO_CANVAS = replace(TO_CANVAS, resample="lanczos")
BAGEL_INPUT = Fit(partial(_between, 256, 512, 8))
BAGEL_VIT = Chain(BAGEL_INPUT, Fit(partial(_between, 112, 490, 14)))
EDIT_PROMPT = Chain(Fit(partial(_to_area, 384**2), "lanczos"), QWEN2_5_VL.resize)
LIMITS = (
    Limit("bad", "it is given decoded images"),
    Limit("many-images", "a prompt has one image at most"),
    Limit("many-clips", "a prompt has one clip at most"),
    QWEN_ASPECT,
)
ALL_WITH_IMAGES = Limit("text-only", "each prompt of this request has an image")
POSIX = "linux", "darwin"
NO_SIGHUP = "unirl.utils.graceful_shutdown needs SIGHUP, which Windows lacks"
CLIPS = Video(storages=("npy",), stretches=True, images=False)
VAE, VISION, ENGINE = "the VAE", "the vision encoder", "the engine"
CONDITION = "the reward's condition"
DRAWN_IMAGE, DRAWN_CLIP = "the reward's generated image", "the reward's generated clip"
Connect = Callable[[], Call]


def _request(name: str, api: str, connect: Connect, receivers: dict[str, Resize]) -> Surface:
    """Declare an API that takes a request. `receivers` get each image, with these resizes."""
    return Surface(
        name=name,
        layer="model",
        api=api,
        connect=connect,
        versions=">=0.2",
        forms=("path",),
        claim="it takes the images or clips of a request",
        limits=(*LIMITS, ALL_WITH_IMAGES),
        samples=SAMPLES,
        receivers=receivers,
    )


def _pipeline(name: str, path: str, connect: Connect, receivers: dict[str, Resize]) -> Surface:
    """`path` leads from `unirl.models` to the class."""
    api = f"{path.partition(':')[2]}.generate"
    return replace(_request(name, api, connect, receivers), uses=(path,))


def _qwen(name: str, path: str, connect: Connect, processor: Processor) -> Surface:
    return replace(_pipeline(name, path, connect, {}), processor=processor)


def _chat_stage(name: str, stage: str, connect: Connect, processor: Processor) -> Surface:
    return replace(
        _request(name, f"{stage}.embed, and the concat of its conditions", connect, {}),
        operations=("concat", "chunk", "select", "slice", "repeat"),
        limits=LIMITS,
        processor=processor,
        overlong="cuts",
        samples=1,
    )


def _sglang(name: str, family: str, resize: Resize) -> Surface:
    api = f"build_prompts of SGLang's adapter for {family}"
    return _request(name, api, partial(adapters.sglang_diffusion, family), {ENGINE: resize})


def _vllm(name: str, api: str, connect: Connect, resize: Resize) -> Surface:
    surface = _request(name, api, connect, {ENGINE: resize})
    return replace(surface, platforms=POSIX, platform_reason=NO_SIGHUP)


_WAN = {VAE: TO_CANVAS, VISION: CLIP.resize}
_BAGEL, _HUNYUAN = "bagel.pipeline:BagelPipeline", "hunyuan_image3.pipeline:HunyuanImage3Pipeline"
PIPELINES = (
    _pipeline("wan21", "wan21.pipeline:WAN21Pipeline", pipelines.wan21, _WAN),
    _pipeline("wan22", "wan22.pipeline:WAN22Pipeline", pipelines.wan22, _WAN),
    replace(
        _pipeline(
            "wan22-v2v", "wan22_v2v.pipeline:WAN22V2VPipeline", pipelines.wan_v2v, {VAE: TO_CANVAS}
        ),
        video=replace(CLIPS, files=FixedCount(FRAMES)),
    ),
    _pipeline(
        "flux2-klein",
        "flux2_klein.pipeline:Flux2KleinPipeline",
        pipelines.flux,
        {VAE: LANCZOS_TO_CANVAS},
    ),
    _pipeline(
        "qwen-image-edit",
        "qwen_image_edit_plus.pipeline:QwenImageEditPlusPipeline",
        pipelines.qwen_edit,
        {
            VAE: Fit(partial(_to_area, 1024**2), "lanczos"),
            "the text encoder": EDIT_PROMPT,
            "the negative prompt": EDIT_PROMPT,
        },
    ),
    _pipeline(
        "bagel-edit",
        _BAGEL,
        pipelines.bagel_edit,
        {VAE: Chain(BAGEL_INPUT, BAGEL_INPUT), VISION: BAGEL_VIT},
    ),
    _pipeline("bagel-answer", _BAGEL, pipelines.bagel_answer, {VISION: BAGEL_VIT}),
    _pipeline(
        "janus-pro",
        "janus_pro.pipeline:JanusProPipeline",
        pipelines.janus,
        {VISION: Fit(_long_side_to_384, pad_to=(384, 384))},
    ),
    _pipeline("hunyuan-edit", _HUNYUAN, pipelines.hunyuan_edit, {VAE: EXACT, VISION: EXACT}),
    _pipeline("hunyuan-answer", _HUNYUAN, pipelines.hunyuan_answer, {VAE: EXACT, VISION: EXACT}),
    _qwen("qwen-vl", "qwen_vl.pipeline:QwenVLPipeline", pipelines.qwen_vl, QWEN2_5_VL),
    replace(
        _qwen("qwen3.5", "qwen3_5.pipeline:Qwen3_5Pipeline", pipelines.qwen3_5, SMALL_QWEN3_5),
        model_needs=Needs(position_rows=4),
    ),
    _qwen("qwen3-omni", "qwen3_omni.pipeline:Qwen3OmniPipeline", pipelines.qwen3_omni, OMNI),
)
CHAT_STAGES = (
    _chat_stage("qwen-vl-chat", "QwenVLChatTemplateStage", chat_stages.qwen_vl, QWEN2_5_VL),
    _chat_stage("qwen3.5-chat", "Qwen3_5ChatTemplateStage", chat_stages.qwen3_5, SMALL_QWEN3_5),
    _chat_stage("qwen3-omni-chat", "Qwen3OmniChatTemplateStage", chat_stages.omni, QWEN3_OMNI),
)
ADAPTERS = (
    replace(
        _request(
            "sglang-vlm", "VLMAdapter.build_inputs and build_conditions", adapters.sglang_vlm, {}
        ),
        processor=QWEN2_5_VL,
        rollout=True,
    ),
    _sglang("sglang-flux2-klein", "flux2_klein", LANCZOS_TO_CANVAS),
    _sglang("sglang-qwen-image-edit", "qwen_image_edit_plus", EXACT),
    _vllm("vllm-bagel", "BagelInputAdapter.build_prompts", adapters.bagel, EXACT),
    _vllm("vllm-hunyuan", "Hi3InputAdapter.build_prompts", adapters.hunyuan, EXACT),
    _vllm(
        "vllm-qwen3-omni", "Qwen3OmniThinkerInputAdapter.build", adapters.qwen3_omni, OMNI.resize
    ),
)
_LOCAL = "RewardService.score_and_attach with a user's backend", rewards.local
_REMOTE = "RewardService.score_and_attach with RemoteRewardBackend", rewards.remote
REWARDS = (
    _request("reward", *_LOCAL, {CONDITION: EXACT, DRAWN_IMAGE: EXACT}),
    replace(_request("reward-clips", *_LOCAL, {CONDITION: EXACT, DRAWN_CLIP: EXACT}), video=CLIPS),
    _request("remote-reward", *_REMOTE, {CONDITION: Jpeg(95), DRAWN_IMAGE: Jpeg(95)}),
    replace(_request("remote-reward-clips", *_REMOTE, {DRAWN_CLIP: EXACT}), video=CLIPS),
)
MODEL_SURFACES = (*PIPELINES, *CHAT_STAGES, *ADAPTERS, *REWARDS)

_READS_MEDIA = re.compile(
    r"isinstance\([^)]*(Images|Videos|MediaRefs)|vision_conditioning|has_image_input"
)
_WITHOUT_MEDIA = "types", "ltx2"  # the base classes, and a model that finds an image only to raise


def unknown_pipelines() -> list[str]:
    """Name each model whose code looks for images or clips in a request, and has no surface."""
    import unirl

    known = {*_WITHOUT_MEDIA, *(surface.uses[0].partition(".")[0] for surface in PIPELINES)}
    models = (file.parent for file in Path(unirl.__file__).parent.glob("models/*/pipeline.py"))
    return sorted(
        f"unirl.models.{model.name}"
        for model in models
        if model.name not in known
        and any(_READS_MEDIA.search(file.read_text("utf-8")) for file in model.rglob("*.py"))
    )
