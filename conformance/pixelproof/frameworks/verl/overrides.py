"""VERL's own settings: those that our jobs try, and what any setting means for the laws."""

from pixelproof.api.trainer import Effect, Option

_ACTOR, _REFERENCE = "actor_rollout_ref.actor", "actor_rollout_ref.ref"
_ROLLOUT, _MODEL = "actor_rollout_ref.rollout", "actor_rollout_ref.model"
_NOT_0, _NOT_1 = r"(?!0(\.0*)?$|null$).+", r"(?!1(\.0*)?$|null$).+"


def _of_both_models(setting: str) -> tuple[str, ...]:
    return f"{_ACTOR}.{setting}", f"{_REFERENCE}.{setting}"


def _model_options(model: str) -> dict[str, Option]:
    """Return the options of the model under FSDP, which RL and SFT have under different keys."""
    lora = (
        "lora_rank=4",
        "lora_alpha=8",
        "target_modules=all-linear",
        "exclude_modules='.*visual.*'",
    )
    return {
        "fused": Option((f"{model}.use_fused_kernels=True",)),
        "lora": Option(tuple(f"{model}.{setting}" for setting in lora)),
        "sdpa": Option((f"+{model}.override_config.attn_implementation=sdpa",)),
    }


# A filter takes a corrupt row out, and the rest would not fill the job's one batch.
_LENGTH_FILTER = Option(("data.filter_overlong_prompts=True",), clashes=("broken-row",))
_DISTILLATION = "distillation.distillation_loss"
_TEACHER = Option(
    (
        "distillation.enabled=True",
        f"{_DISTILLATION}.loss_mode=k1",
        f"{_DISTILLATION}.use_task_rewards=False",
        f"{_DISTILLATION}.use_policy_gradient=True",
    )
)
RL_OPTIONS = {
    **_model_options(_MODEL),
    "sequence-parallel": Option(
        _of_both_models("fsdp_config.ulysses_sequence_parallel_size=2"), clashes=("padded",)
    ),
    "length-filter": _LENGTH_FILTER,
    "teacher": _TEACHER,
    "asynchronous": Option(("trainer.v1.trainer_mode=colocate_async",), clashes=("own-servers",)),
    "own-servers": Option(
        (
            "trainer.v1.trainer_mode=separate_async",
            "trainer.v1.separate_async.parameter_sync_step=1",
            f"{_ROLLOUT}.nnodes=1",
            f"{_ROLLOUT}.n_gpus_per_node=1",
            f"{_ROLLOUT}.checkpoint_engine.backend=nccl",
        ),
        clashes=("lora",),
    ),
}
MEGATRON_OPTIONS = {
    "length-filter": _LENGTH_FILTER,
    "teacher": _TEACHER,
    "fused": Option((f"{_MODEL}.use_fused_kernels=True",), clashes=("padded",)),
    "tensor-parallel": Option(
        _of_both_models("megatron.tensor_model_parallel_size=2"), clashes=("sequence-parallel",)
    ),
    "sequence-parallel": Option(_of_both_models("megatron.context_parallel_size=2")),
    "buckets": Option(_of_both_models("megatron.pad_to_length=True")),
}
SFT_OPTIONS = {
    **_model_options("model"),
    "sequence-parallel": Option(("engine.ulysses_sequence_parallel_size=2",), clashes=("padded",)),
}

_ON_TWO_RANKS, _SPLIT = {"ranks": 2}, {"splits_samples": True}
_THAT_SET_A_FIELD = (
    Effect(r"data\.train_batch_size=.*", takes="batch"),
    Effect(r"data\.val_batch_size=\d+", takes="validation_batch"),
    Effect(rf"{_ACTOR}\.ppo_mini_batch_size=.*", takes="mini_batch"),
    Effect(rf"({_ACTOR}\.ppo_|data\.)micro_batch_size_per_gpu=\d+", takes="micro_batch"),
    Effect(rf"({_ACTOR}|data)\.use_dynamic_bsz=false", training={"micro_batch": 1}),
    Effect(rf"{_ACTOR}\.ppo_epochs=.*", takes="passes"),
    Effect(rf"{_ACTOR}\.use_kl_loss=.*", takes="reference"),
    Effect(rf"{_ROLLOUT}\.temperature=.*", takes="temperature"),
    Effect(rf"{_ROLLOUT}\.n=.*", takes="samples"),
    Effect(rf"{_ROLLOUT}\.val_kwargs\.n=.*", takes="validation_samples"),
    Effect(rf"{_ROLLOUT}\.agent\.num_workers=.*", takes="workers"),
    Effect(r".*\.use_remove_padding=.*", takes="packed"),
    Effect(r"trainer\.n_gpus_per_node=.*", takes="ranks"),
    Effect(r"trainer\.total_epochs=.*", takes="epochs"),
)
_THAT_CHANGE_THE_TRAINER = (
    Effect(
        r".*\.ulysses_sequence_parallel_size=2",
        training={**_ON_TWO_RANKS, "packed": True},
        trainer=_SPLIT,
    ),
    Effect(
        r".*\.megatron\.(tensor_model|context)_parallel_size=2",
        training=_ON_TWO_RANKS,
        trainer=_SPLIT,
    ),
    Effect("model_engine=megatron", training={"stops": ()}),  # our bridge saves no checkpoint
    Effect(
        r"trainer\.v1\.trainer_mode=\w+_async",
        trainer={"is_asynchronous": True, "runs_ahead": True},
    ),
    Effect(r"trainer\.v1\.trainer_mode=separate_async", training={"mini_batch": 0}),
    Effect(
        r"distillation\.enabled=true",
        trainer={"training": ("server", "reward", "teacher", "update")},
        waives=("loss",),
    ),
)
# The checks of the loss are those of plain GRPO, with weights that never change.
_THAT_WAIVE_A_CHECK = (
    Effect(r"algorithm\.(?!adv_estimator=grpo$|.*=(false|null)$).*", waives=("loss",)),
    Effect(rf"{_ACTOR}\.(policy_loss\..*|kl_loss_type=(?!low_var_kl).*)", waives=("loss",)),
    Effect(rf"{_ACTOR}\.entropy_coeff={_NOT_0}", waives=("loss",)),
    Effect(rf"(.*\.)?optim\.lr={_NOT_0}", waives=("loss", "log-probs")),
    Effect(r".*dtype=(?!fp32|float32).*|.*dropout=(?!0(\.0*)?$).*", waives=("loss", "log-probs")),
    Effect(r"algorithm\.(adv_estimator=remax|filter_groups\.enable=true)", waives=("counts",)),
    Effect(r"trainer\.(val_before_train|val_only)=true", waives=("counts",)),
    Effect(
        rf"trainer\.(total_training_steps|test_freq|critic_warmup)={_NOT_0}", waives=("counts",)
    ),
    Effect(r"data\.(\w+_max_samples|gen_batch_size|sampler\.\w+)=.*", waives=("counts",)),
    Effect(r"trainer\.v1\.(sampler\..*|.*\.num_warmup_batches=.*)|skip\..*", waives=("counts",)),
    Effect(r"trainer\.resume_mode=disable", training={"stops": ()}),
)
_THAT_WE_REFUSE = {
    "each job sets it, to fit its own rows and model": (
        r"data\.(train_files|val_files|image_patch_size|max_(prompt_|response_)?length)=.*",
        r"data\.(prompt_key=(?!prompt$)|image_key=(?!images$)|video_key=(?!videos$)).*",
        r"(.*\.)?model\.(path|tokenizer_path|custom_chat_template|lora_adapter_path)=.*",
        rf"{_ROLLOUT}\.(multi_turn\.(?!enable=true)\w*|(prompt|response)_length=|max_model_len=).*",
        r".*custom_reward_function\..*|trainer\.resume_(from_path=.*|mode=resume_path)",
    ),
    "it changes how images are resized": (r".*(mm_processor_kwargs|_pixels)\b.*",),
    "a job has one node, and two ranks at most": (
        rf"trainer\.nnodes={_NOT_1}",
        r".*_parallel_size=(?![12]$|null$).*",
    ),
    "our stand-ins have no pipeline stages and no experts": (
        rf".*(pipeline|expert)\w*_size={_NOT_1}",
    ),
    "our inference engine is vLLM, on one GPU and not quantized": (
        rf"{_ROLLOUT}\.(name=(?!vllm$).*|\w+_parallel_size={_NOT_1}|quantization=(?!null).*)",
    ),
    "our engine cuts off each answer of an asynchronous job": (
        "async_training.partial_rollout=false",
    ),
    "it needs a critic or a reward model": (
        r"algorithm\.adv_estimator=gae|(critic|(reward\.)?reward_model)\.enable=true",
    ),
    "only FSDP, and Megatron in VERL's RL jobs, run on our stand-ins": (
        "model_engine=(?!megatron$|dp$).*|engine=(?!fsdp$).*|.*\\.vanilla_mbridge=true",
    ),
    "it needs a GPU": (r".*\.impl_backend=(?!torch$).*|.*\.use_(liger|torch_compile)=true",),
    "it sends data away": (r"trainer\.logger=(?!\W*(console)?\W*$).*|.*hdfs_dir=(?!null).*",),
}
EFFECTS = (
    *(Effect("|".join(patterns), refusal=why) for why, patterns in _THAT_WE_REFUSE.items()),
    *_THAT_SET_A_FIELD,
    *_THAT_CHANGE_THE_TRAINER,
    *_THAT_WAIVE_A_CHECK,
)
