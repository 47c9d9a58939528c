"""The surfaces that follow a request to UniRL's models, inference engines and rewards.

Each has the function that builds and reads it, and the resize of each part that gets the image.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pixelproof import QWEN2_5_VL, Call, Limit, Processor, Surface, Video
from pixelproof.api.resize import Jpeg, Resize
from pixelproof.api.tensors import Needs
from pixelproof.api.trainer import VAE
from pixelproof.frameworks.unirl.receivers import (
    BAGEL_VIT,
    CONDITION,
    DRAWN_CLIP,
    DRAWN_IMAGE,
    ENGINE,
    EXACT,
    JANUS,
    LANCZOS_TO_CANVAS,
    SAMPLES,
    VISION,
)
from pixelproof.processors.omni import QWEN3_OMNI
from pixelproof.processors.qwen import QWEN_ASPECT, SMALL_QWEN3_5


class InWorker:
    """Stands for a module of ours that imports UniRL, until the worker calls a function of it."""

    def __init__(self, name: str) -> None:
        self._name = f"{__package__}.{name}"

    def __getattr__(self, function: str) -> Any:
        return lambda *arguments: getattr(import_module(self._name), function)(*arguments)


if TYPE_CHECKING:
    from pixelproof.frameworks.unirl import adapters, chat_stages, pipelines, rewards
else:
    adapters, chat_stages = InWorker("adapters"), InWorker("chat_stages")
    pipelines, rewards = InWorker("pipelines"), InWorker("rewards")

OMNI_MAX_PIXELS = 200_704  # the setting image_max_pixels
OMNI = replace(QWEN3_OMNI, max_pixels=OMNI_MAX_PIXELS)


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
Connect = Callable[[], Call]


def request_surface(name: str, api: str, connect: Connect, receivers: dict[str, Resize]) -> Surface:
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
    return replace(request_surface(name, api, connect, receivers), uses=(path,))


def _qwen(name: str, path: str, connect: Connect, processor: Processor) -> Surface:
    return replace(_pipeline(name, path, connect, {}), processor=processor)


def _chat_stage(name: str, stage: str, connect: Connect, processor: Processor) -> Surface:
    return replace(
        request_surface(name, f"{stage}.embed, and the concat of its conditions", connect, {}),
        operations=("concat", "chunk", "select", "slice", "repeat"),
        limits=LIMITS,
        processor=processor,
        overlong="cuts",
        samples=1,
    )


def _sglang(name: str, family: str, resize: Resize) -> Surface:
    api = f"build_prompts of SGLang's adapter for {family}"
    return request_surface(name, api, partial(adapters.sglang_diffusion, family), {ENGINE: resize})


def _vllm(name: str, api: str, connect: Connect, resize: Resize) -> Surface:
    surface = request_surface(name, api, connect, {ENGINE: resize})
    return replace(surface, platforms=POSIX, platform_reason=NO_SIGHUP)


_BAGEL, _HUNYUAN = "bagel.pipeline:BagelPipeline", "hunyuan_image3.pipeline:HunyuanImage3Pipeline"
PIPELINES = (
    _pipeline("bagel-answer", _BAGEL, pipelines.bagel_answer, {VISION: BAGEL_VIT}),
    _pipeline("janus-pro", "janus_pro.pipeline:JanusProPipeline", pipelines.janus, {VISION: JANUS}),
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
        request_surface(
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
    request_surface("reward", *_LOCAL, {CONDITION: EXACT, DRAWN_IMAGE: EXACT}),
    replace(
        request_surface("reward-clips", *_LOCAL, {CONDITION: EXACT, DRAWN_CLIP: EXACT}), video=CLIPS
    ),
    request_surface("remote-reward", *_REMOTE, {CONDITION: Jpeg(95), DRAWN_IMAGE: Jpeg(95)}),
    replace(request_surface("remote-reward-clips", *_REMOTE, {DRAWN_CLIP: EXACT}), video=CLIPS),
)
MODEL_SURFACES = (*PIPELINES, *CHAT_STAGES, *ADAPTERS, *REWARDS)
