"""The surface that runs a whole job: the trainer, the server and its proxy, and the controller."""

from functools import partial

from pixelproof import Surface
from pixelproof.api.scenario import Training
from pixelproof.api.trainer import Effect, Trainer
from pixelproof.frameworks.agentlightning import start_job
from pixelproof.frameworks.agentlightning.batches import trains_on_images
from pixelproof.frameworks.verl.job_settings import EVEN_SHARES
from pixelproof.frameworks.verl.overrides import EFFECTS, RL_OPTIONS
from pixelproof.processors.qwen import QWEN_ASPECT, SMALL_QWEN3_VL
from pixelproof.simulator.trainer_call import trainer_call

_OWN_EFFECTS = (
    Effect(
        r"agentlightning\.(agl_\w+|local\..*|k8s\..*|trace_aggregator\.level)=.*",
        refusal="each job sets it, to reach its own server and agent with images",
    ),
    Effect(r"agentlightning\.(async_rollout\.|max_ppo_update_times).*", waives=("counts", "loss")),
    Effect("model_engine=megatron|distillation.*", refusal="it runs only in VERL's own jobs"),
)
TRAINER = Surface(
    name="trainer",
    layer="trainer",
    api="agentlightning.verl.entrypoint.run_ppo with Qwen3-VL, and the local controller",
    connect=partial(trainer_call, start_job.load, start_job.train, SMALL_QWEN3_VL),
    versions=">=1.0.2",
    platforms=("linux", "darwin"),
    platform_reason="Agent Lightning's local controller refuses Windows",
    holds=trains_on_images,
    only_beside=("transformers>=4.57",),
    trainer=Trainer(
        settings=tuple(
            name for name in Training.__struct_fields__ if name not in ("workers", "max_pixels")
        ),
        training=("server", "reward", "update"),
        validation=("server", "reward"),
        drops_short_mini_batch=True,
        trains_each_turn=True,
        jobs=("steps", "uneven", "bad-rows", "turns"),
        options={name: RL_OPTIONS[name] for name in ("lora", "sequence-parallel")},
        effects=(*_OWN_EFFECTS, *EFFECTS),
    ),
    forms=("uri", "data-url"),
    claim="_load_pil_image has a branch for data: and file:// URLs",
    processor=SMALL_QWEN3_VL,
    chat=("messages", "tools"),
    overlong="drops",
    rollout=True,
    limits=(QWEN_ASPECT, *EVEN_SHARES),
    uses=("_load_pil_image", "run_ppo"),
)
