"""The surfaces that follow a request to UniRL's models, inference engines and rewards.

Each names the function that builds and reads it, and the resize of each part that gets the image.
"""

import math
import re
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from pixelproof import CLIP, QWEN2_5_VL, Call, Limit, Surface, Video
from pixelproof.api.resize import Chain, Fit, Jpeg, Resize, Unchanged
from pixelproof.api.scenario import Size
from pixelproof.api.surface import Sweep
from pixelproof.api.tensors import Needs
from pixelproof.api.video import FixedCount
from pixelproof.processors.omni import QWEN3_OMNI
from pixelproof.processors.qwen import QWEN_ASPECT, SMALL_QWEN3_5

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
NEEDS_SIGHUP: dict[str, Any] = {
    "platforms": ("linux", "darwin"),
    "platform_reason": "unirl.utils.graceful_shutdown needs SIGHUP, which Windows lacks",
}
CLIPS = Video(storages=("npy",), stretches=True, images=False)


def _connect(function: str, *arguments: Any) -> Call:
    module, name = function.split(".")
    return getattr(import_module(f"{__package__}.{module}"), name)(*arguments)


def _surface(name: str, api: str, function: str, *arguments: Any, **fields: Any) -> Surface:
    limits = LIMITS if "operations" in fields else (*LIMITS, ALL_WITH_IMAGES)
    shared: dict[str, Any] = {
        "layer": "model",
        "versions": ">=0.2",
        "forms": ("path",),
        "claim": "it takes the images or clips of a request",
        "samples": SAMPLES,
        "limits": limits,
        "effort": 0.3,
        "crowd": 8,
        "laws": ("company",),
        "without_sweeps": get_args(Sweep),
    }
    connect = partial(_connect, function, *arguments)
    return Surface(name=name, api=api, connect=connect, **shared | fields)


def _pipeline(name: str, path: str, build: str, **fields: Any) -> Surface:
    """`path` leads from `unirl.models` to the class, which `pipelines.py` builds with `build`."""
    api = f"{path.partition(':')[2]}.generate"
    return _surface(name, api, "pipelines.connect", path, build, uses=(path,), **fields)


def _given(**resizes: Resize) -> dict[str, Any]:
    return {"receivers": {f"the {name.replace('_', ' ')}": each for name, each in resizes.items()}}


_WAN = _given(VAE=TO_CANVAS, vision_encoder=CLIP.resize)
_BAGEL, _HUNYUAN = "bagel.pipeline:BagelPipeline", "hunyuan_image3.pipeline:HunyuanImage3Pipeline"
PIPELINES = (
    _pipeline("wan21", "wan21.pipeline:WAN21Pipeline", "wan", **_WAN),
    _pipeline("wan22", "wan22.pipeline:WAN22Pipeline", "wan", **_WAN),
    _pipeline(
        "wan22-v2v",
        "wan22_v2v.pipeline:WAN22V2VPipeline",
        "wan_from_clip",
        video=replace(CLIPS, files=FixedCount(FRAMES)),
        **_given(VAE=TO_CANVAS),
    ),
    _pipeline(
        "flux2-klein",
        "flux2_klein.pipeline:Flux2KleinPipeline",
        "flux",
        **_given(VAE=LANCZOS_TO_CANVAS),
    ),
    _pipeline(
        "qwen-image-edit",
        "qwen_image_edit_plus.pipeline:QwenImageEditPlusPipeline",
        "qwen_edit",
        **_given(
            VAE=Fit(partial(_to_area, 1024**2), "lanczos"),
            text_encoder=EDIT_PROMPT,
            negative_prompt=EDIT_PROMPT,
        ),
    ),
    _pipeline(
        "bagel-edit",
        _BAGEL,
        "bagel_edit",
        **_given(VAE=Chain(BAGEL_INPUT, BAGEL_INPUT), vision_encoder=BAGEL_VIT),
    ),
    _pipeline("bagel-answer", _BAGEL, "bagel_answer", **_given(vision_encoder=BAGEL_VIT)),
    _pipeline(
        "janus-pro",
        "janus_pro.pipeline:JanusProPipeline",
        "janus",
        **_given(vision_encoder=Fit(_long_side_to_384, pad_to=(384, 384))),
    ),
    *(
        _pipeline(
            f"hunyuan-{task}",
            _HUNYUAN,
            f"hunyuan_{task}",
            **_given(VAE=EXACT, vision_encoder=EXACT),
        )
        for task in ("edit", "answer")
    ),
    _pipeline("qwen-vl", "qwen_vl.pipeline:QwenVLPipeline", "qwen_vl", processor=QWEN2_5_VL),
    _pipeline(
        "qwen3.5",
        "qwen3_5.pipeline:Qwen3_5Pipeline",
        "qwen3_5",
        processor=SMALL_QWEN3_5,
        model_needs=Needs(position_rows=4),
    ),
    _pipeline("qwen3-omni", "qwen3_omni.pipeline:Qwen3OmniPipeline", "qwen3_omni", processor=OMNI),
)
CHAT_STAGES = tuple(
    _surface(
        f"{name}-chat",
        f"{path.partition(':')[2]}.embed, and the concat of its conditions",
        "chat_stages.connect",
        path,
        processor,
        processor=processor,
        samples=1,
        operations=("concat", "chunk", "select", "slice", "repeat"),
        overlong="cuts",
        laws=("company", "tokens", "limits"),
    )
    for name, path, processor in (
        ("qwen-vl", "qwen_vl.chat_template:QwenVLChatTemplateStage", QWEN2_5_VL),
        ("qwen3.5", "qwen3_5.chat_template:Qwen3_5ChatTemplateStage", SMALL_QWEN3_5),
        ("qwen3-omni", "qwen3_omni.chat_template:Qwen3OmniChatTemplateStage", QWEN3_OMNI),
    )
)
ADAPTERS = (
    _surface(
        "sglang-vlm",
        "VLMAdapter.build_inputs and build_conditions",
        "adapters.sglang_vlm",
        processor=QWEN2_5_VL,
        rollout=True,
    ),
    *(
        _surface(
            f"sglang-{name}",
            f"build_prompts of SGLang's adapter for {family}",
            "adapters.sglang_diffusion",
            family,
            **_given(engine=resize),
        )
        for name, family, resize in (
            ("flux2-klein", "flux2_klein", LANCZOS_TO_CANVAS),
            ("qwen-image-edit", "qwen_image_edit_plus", EXACT),
        )
    ),
    *(
        _surface(
            f"vllm-{name}",
            api,
            f"adapters.{name.replace('-', '_')}",
            **_given(engine=resize),
            **NEEDS_SIGHUP,
        )
        for name, api, resize in (
            ("bagel", "BagelInputAdapter.build_prompts", EXACT),
            ("hunyuan", "Hi3InputAdapter.build_prompts", EXACT),
            ("qwen3-omni", "Qwen3OmniThinkerInputAdapter.build", OMNI.resize),
        )
    ),
)
REWARDS = tuple(
    _surface(
        name,
        f"RewardService.score_and_attach with {backend}",
        "rewards.connect",
        "remote" in name,
        **_given(**{f"reward's_{role}": resize for role in roles}),
        video=CLIPS if "clip" in name else None,
    )
    for name, backend, roles, resize in (
        ("reward", "a user's backend", ("condition", "generated_image"), EXACT),
        ("reward-clips", "a user's backend", ("condition", "generated_clip"), EXACT),
        ("remote-reward", "RemoteRewardBackend", ("condition", "generated_image"), Jpeg(95)),
        ("remote-reward-clips", "RemoteRewardBackend", ("generated_clip",), EXACT),
    )
)
MODEL_SURFACES = (*PIPELINES, *CHAT_STAGES, *ADAPTERS, *REWARDS)

_READS_MEDIA = re.compile(
    r"isinstance\([^)]*(Images|Videos|MediaRefs)|vision_conditioning|has_image_input"
)
_WITHOUT_MEDIA = "types", "ltx2"  # the base classes, and a model that finds an image only to raise


def unknown_pipelines() -> list[str]:
    """Name each model whose code looks for images or clips in a request, and has no surface."""
    import unirl

    known = {*_WITHOUT_MEDIA, *(each.uses[0].partition(".")[0] for each in PIPELINES)}
    models = (file.parent for file in Path(unirl.__file__).parent.glob("models/*/pipeline.py"))
    return sorted(
        f"unirl.models.{model.name}"
        for model in models
        if model.name not in known
        and any(_READS_MEDIA.search(file.read_text("utf-8")) for file in model.rglob("*.py"))
    )
