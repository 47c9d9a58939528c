"""Edits that fix each defect in a copy of the newest release, far enough for its test to pass.

They show that a regression test can pass. They are no patches to send upstream.
"""

from tests.faults.agentlightning import CORRECT, decoding_uris_by
from tests.support import edit_copy

RL = "verl", "utils/dataset/rl_dataset.py"
SFT = "verl", "utils/dataset/multiturn_sft_dataset.py"
VISION = "verl", "utils/dataset/vision_utils.py"
LOOP = "verl", "experimental/agent_loop/agent_loop.py"
LOOP_V1 = "verl", "trainer/ppo/v1/agent_loop_tq.py"
QWEN = "qwen_vl_utils", "vision_process.py"
ADAPTER = "agentlightning", "verl/rollout_adapter.py"
MANAGER = "agentlightning", "verl/agl_rollout_manager.py"
EVENTS = "agentlightning", "server/routes/events.py"
RUNNER = "agentlightning", "controller/local_reconciler.py"
VIDEO_ALIGN = "unirl", "reward/local/videoalign.py"
ROLLOUT = "unirl", "models/qwen_vl/ar.py"

IMPORTS = "from urllib.parse import urlsplit; from urllib.request import url2pathname"
ON_WHITE = "from qwen_vl_utils.vision_process import to_rgb"
LOAD_PARQUET = 'datasets.load_dataset("parquet", data_files=parquet_file)["train"]'
LOAD_JSON = 'datasets.load_dataset("json", data_files=parquet_file)["train"]'
INLINE_FILES = """
    import base64
    for message in data.get("request", {}).get("messages", []):
        for part in message["content"]:
            if (url := part["image_url"]["url"]).startswith("file://"):
                with open(url[7:], "rb") as file:
                    part["image_url"]["url"] = "data:image/png;base64," + base64.b64encode(file.read()).decode()
    rid_events = _events[rollout_id]"""
REPACK = """ids = data["position_ids"]
        if ids._ragged_idx == 1 and ids.offsets().diff().eq(4).all() and ids.offsets()[-1] == len(ids.values()):
            data["position_ids"] = nested_tensor_from_tensor_list(list(ids.values().split(4)))
        else:
            ids._ragged_idx = 2"""
EMBED = "    inputs_embeds = model.get_input_embeddings()(input_ids)\n"
SECOND_CALL = """\
    if pixel_values is None or pixel_values_videos is None:
        vision = model.config.vision_config
        blank = inputs_embeds.new_zeros(4, vision.in_channels * vision.temporal_patch_size * vision.patch_size**2)
        inputs_embeds = inputs_embeds + 0.0 * model.visual(blank, grid_thw=input_ids.new_tensor([[1, 2, 2]]))[0].mean()
"""
SYSTEM_FIRST = """\
        if messages[0]["role"] == "system" and return_dict:
            options = dict(add_generation_prompt=False, return_dict=True, **kwargs)
            end = processor.apply_chat_template(dummy_user_message, tokenize=True, **options)["input_ids"].shape[1]
            both = processor.apply_chat_template(messages + dummy_user_message, tokenize=True, tools=tools, **options)
            return {k: v[:, :-end] if k in ("input_ids", "attention_mask", "mm_token_type_ids") else v for k, v in both.items()}
        dummy_user_prefix = processor"""
LONG_VALUES_IN_FILES = """\
            for name in rollout.config.local.env_map:
                if len(env[name].encode()) > 100_000:
                    with __import__("tempfile").NamedTemporaryFile(delete=False) as file:
                        file.write(env.pop(name).encode())
                    env[f"{name}_FILE"] = file.name
            proc = await"""

# fmt: off
AGL_URIS = [(*ADAPTER, *decoding_uris_by(CORRECT))]
QWEN_URIS = [(*QWEN, "image_obj = Image.open(image[7:])", f"{IMPORTS}; image_obj = Image.open(url2pathname(urlsplit(image).path))")]
PLAIN_PARQUET = [(*RL, LOAD_PARQUET, "datasets.Dataset(__import__('pyarrow.parquet').parquet.read_table(__import__('io').BytesIO(open(parquet_file, 'rb').read())))")]
PLAIN_JSONL = [(*RL, LOAD_JSON, "datasets.Dataset.from_list([__import__('json').loads(line) for line in open(parquet_file, encoding='utf-8')])")]
NO_NULLS = [(*RL, '                        if "bytes" in image:', '                        image = {k: v for k, v in image.items() if v is not None}\n                        if "bytes" in image:')]
NO_ROTATION = [("datasets", "features/image.py", "if image.getexif().get(PIL.Image.ExifTags.Base.Orientation) is not None:", "if False:")]
OWN_DICT = [(*VISION, '    if "bytes" in image:', '    image = {k: v for k, v in image.items() if v is not None}\n    if "bytes" in image:')]
VIDEO_URIS = [(*QWEN, "    vr = decord.VideoReader(video_path)", f"    {IMPORTS}; vr = decord.VideoReader(os.path.abspath(url2pathname(urlsplit(video_path).path) if video_path.startswith('file:') else video_path))")]

FIXES = {
    "verl-clip-positions": [("verl", "experimental/agent_loop/agent_loop.py", "        multi_modal_kwargs = {", '        multi_modal_kwargs = {"second_per_grid_ts": multi_modal_inputs.get("second_per_grid_ts"),')],
    "verl-frame-list-grid": [(*QWEN, "**process_info}, image_factor)", "**process_info}, image_patch_size)")],
    "verl-null-clip-options": [(*VISION, "video = dict(video)", "video = {k: v for k, v in video.items() if v is not None}")],
    "verl-sft-null-videos": [(*SFT, "example[self.video_key] if self.video_key in example else []", "[] if example.get(self.video_key) is None else example[self.video_key]")],
    **dict.fromkeys(("verl-video-colon", "verl-video-uri-drive", "verl-video-uri-escapes", "verl-video-uri-localhost"), VIDEO_URIS),
    "agl-equal-lengths": [("verl", "workers/utils/padding.py", "torch.nested.as_nested_tensor(position_ids_list, layout=torch.jagged)", "tu.nested_tensor_from_tensor_list(position_ids_list)")],
    "agl-file-read-late": [(*EVENTS, "\n    rid_events = _events[rollout_id]", INLINE_FILES)],
    "agl-same-text-turns": [
        (*EVENTS, "events = _dedupe_model_requests_by_prompt_token_ids(events)", "pass"),
        (*MANAGER, "if index not in kept_indexes:", "if False:"),
    ],
    "agl-task-bytes": [(*MANAGER, "input=_to_native(original),", "input={k: __import__('base64').b64encode(v).decode() if isinstance(v, bytes) else v for k, v in original.items()},")],
    "agl-text-batch-positions": [(*ADAPTER, "has_image_rows = any(image_urls for image_urls in image_urls_list)", "has_image_rows = self.processor is not None")],
    "agl-uri-drive": AGL_URIS,
    "agl-uri-escapes": AGL_URIS,
    "agl-uri-localhost": AGL_URIS,
    "unirl-manifest-encoding": [("unirl", "data/datasets.py", "import json\n", "import json\nopen = __import__('functools').partial(open, encoding='utf-8')\n")],
    "unirl-edit-positions": [("unirl", "models/qwen_image_edit_plus/text_embed.py", '"output_hidden_states": True,', '"output_hidden_states": True, "mm_token_type_ids": model_inputs.mm_token_type_ids,')],
    "unirl-edit-uneven-passes": [("unirl", "models/qwen_image_edit_plus/diffusion.py", "groups.setdefault(tuple(latent.shape), [])", "groups.setdefault((index,), [])")],
    "unirl-bagel-cut-edge": [("unirl", "models/bagel/rl_ops.py", "(512, 256, 8)", "(512, 256, 16)")],
    "unirl-videoalign-negative": [(*VIDEO_ALIGN, "export_to_video(list(frames)", "export_to_video(list(frames / 255)")],
    "unirl-videoalign-three-frames": [(*VIDEO_ALIGN, "if c0 == 3 and t0 != 3:", "if c0 == 3:")],
    "unirl-clip-delta-output": [("unirl", "reward/local/video_clip_delta.py", f"get_{kind}_features(**inputs)", f"get_{kind}_features(**inputs).pooler_output") for kind in ("image", "text")],
    "unirl-cut-image-tokens": [("unirl", "models/qwen_vl/chat_template.py", "truncate=True", "truncate=False")],
    "unirl-omni-image-max-pixels": [("unirl", "models/qwen3_omni/chat_template.py", 'processor_kwargs["images"] = [image]', "processor_kwargs.update(mm_kwargs, images=[image])")],
    "unirl-eval-tail": [("unirl", f"trainer/{name}.py", "usable = n_prompts - n_prompts % chunk or n_prompts", "usable = n_prompts") for name in ("pe", "unified_model")],
    "unirl-rollout-cache": [(*ROLLOUT, 'prep_kwargs["is_first_iteration"] = False', "prep_kwargs.update(is_first_iteration=False, next_sequence_length=1)")],
    "unirl-rollout-positions": [(*ROLLOUT, '"logits_to_keep": 1,', '"logits_to_keep": 1, "position_ids": _vision_rope_positions(transformer, cur_input_ids, image_grid_thw=igt, attention_mask=model_kwargs["attention_mask"]),')],
    "unirl-text-only-shard": [("unirl", "models/qwen3_5/chat_template.py", "has_img = any(p is not None for p in pixel_values)", "has_img = True")],
    "verl-loop-token-types": [("verl", "experimental/agent_loop/agent_loop.py", "decode(collapsed_ids, skip_special_tokens=True)", "decode(collapsed_ids)")],
    "verl-messages-input-mutated": NO_NULLS,
    "verl-sft-inline-null-image": [(*SFT, "            if not isinstance(content, str):\n", '            if not isinstance(content, str):\n                message["content"] = [{k: v for k, v in part.items() if v is not None} for part in content]\n')],
    "verl-sft-token-types": [(*SFT, 'if k == "mm_token_type_ids":', 'if k == "mm_token_type_ids":\n                v[:] = [torch.cat(v, dim=1)]\n            if False:')],
    "verl-alpha-dataset": [(*RL, 'image = image.convert("RGB")', f"{ON_WHITE}; image = to_rgb(image)")],
    "verl-alpha-loader": [(*VISION, 'return image.convert("RGB")', f"{ON_WHITE}; return to_rgb(image)")],
    "verl-bad-exif": NO_ROTATION,
    "verl-bytes-beside-paths": OWN_DICT,
    "verl-bytes-input-mutated": OWN_DICT,
    "verl-data-file-double-colon": PLAIN_PARQUET,
    "verl-data-file-glob": PLAIN_PARQUET,
    "verl-data-file-variable": PLAIN_PARQUET,
    "verl-equal-lengths": [("verl", "utils/tensordict_utils.py", 'data["position_ids"]._ragged_idx = 2', REPACK)],
    "verl-exif-dataset": NO_ROTATION,
    "verl-filter-patch-size": [(*RL, 'config.get("image_patch_size") or _default_patch_size', "_default_patch_size")],
    "verl-image-and-clip-ranks": [("verl", f"models/transformers/{name}.py", EMBED, EMBED + SECOND_CALL) for name in ("qwen2_vl", "qwen3_vl", "qwen3_5")],
    "verl-inline-null-image": [(*QWEN, '"image" in ele\n', 'ele.get("image") is not None\n')],
    "verl-jsonl-shard-schemas": [(*RL, "datasets.concatenate_datasets(dataframes)", "dataframes[0] if len(dataframes) == 1 else datasets.Dataset.from_list([row for each in dataframes for row in each])")],
    "verl-lone-jsonl-line": PLAIN_JSONL,
    "verl-long-jsonl-line": PLAIN_JSONL,
    "verl-micro-batch-without-image": [("verl", "models/transformers/qwen2_vl.py", "image_embeds = model.visual(pixel_values, grid_thw=image_grid_thw)", "image_embeds, _ = unpack_visual_output(model.visual(pixel_values, grid_thw=image_grid_thw))")],
    "verl-null-bytes": NO_NULLS,
    "verl-null-resize-options": NO_NULLS,
    "verl-qwen35-packed-state": [("verl", "models/transformers/qwen3_5.py", "name in params or any(param.kind == param.VAR_KEYWORD for param in params.values())", "name in params")],
    "verl-qwen3-clip-placeholders": [("verl", "workers/rollout/utils.py", "        return prompt_ids[mask].tolist()", "        steps = np.flatnonzero(mask & (prompt_ids == processor.video_token_id))\n        mask[steps[0] + 1 : steps[-1] + 1] = False\n        return prompt_ids[mask].tolist()")],
    "verl-second-resize": [(*SFT, "apply_chat_template_kwargs = {**self.apply_chat_template_kwargs}", "apply_chat_template_kwargs = {**self.apply_chat_template_kwargs}; self.processor.image_processor.do_resize = False")],
    "verl-sft-collator-text-first": [("verl", "utils/dataset/dataset_utils.py", "batch[0][key]", "batch[0].get(key)")],
    "verl-sft-null-images": [(*SFT, "example[self.image_key] if self.image_key in example else []", "[] if example.get(self.image_key) is None else example[self.image_key]")],
    "verl-sft-truncation": [(*SFT, 'sequence_length > self.max_length and self.truncation == "error"', 'sequence_length > self.max_length and (multi_modal_inputs or self.truncation == "error")')],
    "verl-sft-validation-tail": [
        ("verl", "trainer/sft_trainer.py", "shuffle=False, num_replicas=dp_size, rank=dp_rank, drop_last=True", "shuffle=False, num_replicas=dp_size, rank=dp_rank"),
        ("verl", "trainer/sft_trainer.py", "drop_last=True,\n                pin_memory_device", "pin_memory_device"),
    ],
    "verl-spawned-loader": [
        ("verl", "utils/tokenizer/tokenizer.py", f"types.MethodType(model_class.{name}, processor)", f"__import__('functools').partial(model_class.{name}, processor)")
        for name in ("get_rope_index", "get_vision_position_ids")
    ],
    "verl-spawned-loader-dataframe": [(*RL, 'del state["dataframe"]', "pass")],
    "verl-union-images": [("verl", "protocol.py", "result = a == b", "result = all(_deep_equal(a[k], b[k], visited) for k in a) if isinstance(a, dict) else a.equal(b) if torch.is_tensor(a) else a == b")],
    "verl-uri-drive": QWEN_URIS,
    "verl-uri-escapes": QWEN_URIS,
    "verl-uri-localhost": QWEN_URIS,
    "verl-zero-side": [(*QWEN, "return h_bar, w_bar", "return max(h_bar, factor), max(w_bar, factor)")],
    "agl-task-too-large": [(*RUNNER, "            proc = await", LONG_VALUES_IN_FILES)],
    "verl-column-as-argument": [
        (*LOOP, "trajectory: dict[str, Any],\n        *,", "trajectory: dict[str, Any],\n        /,\n        *,"),
        (*LOOP_V1, "run_sampling_params, trajectory=trajectory,", "run_sampling_params, trajectory,"),
        (*LOOP_V1, "validate, **kwargs", "validate, /, **kwargs"),
    ],
    "verl-column-replaces-answer": [(*LOOP_V1, "field.update(kwargs)", "field = kwargs | field")],
    "verl-image-without-placeholder": [
        (*LOOP, "        if (images or videos or audios) and len(prompt_ids)", '        assert not images or self.processor.image_token_id in prompt_ids, "an image has no placeholder"\n        if (images or videos or audios) and len(prompt_ids)'),
        (*SFT, "        # remove system prompt if exists", '        assert "pixel_values" not in inputs or processor.image_token_id in input_ids, "an image has no placeholder"'),
    ],
    "verl-megatron-buckets": [("verl", "models/mcore/model_forward.py", "build_vlm_attn_mask_thd(input_ids, pad_token_id)", "build_vlm_attn_mask_thd(torch.nested.as_nested_tensor([torch.nn.functional.pad(row, (0, length - len(row)), value=pad_token_id) for row, length in zip(input_ids.unbind(), packed_seq_params.cu_seqlens_q_padded.diff().tolist())], layout=torch.jagged), pad_token_id)")],
    "verl-async-swallowed-error": [("verl", "experimental/fully_async_policy/fully_async_rollouter.py", '        print("[FullyAsyncRollouter] Rollouter fit completed")', "        generation_task.result()")],
    "verl-truncated-bytes-hang": [(*RL, "                        content_list.append({\"type\": \"image\", **image})", "                        if image.get('bytes'): image['image'].load()\n                        content_list.append({\"type\": \"image\", **image})")],
    "verl-null-agent-name": [(*LOOP, "            assert agent_name in", "            agent_name = agent_name or self.rollout_config.agent.default_agent_loop\n            assert agent_name in")],
    "verl-sft-qwen35-system": [("verl", "utils/tokenizer/chat_template.py", "        dummy_user_prefix = processor", SYSTEM_FIRST)],
    "verl-sft-resume-after-epoch": [("verl", "utils/checkpoint/checkpoint_handler.py", "self._load_dataloader_state(checkpoint_path)", "if resume_step % len(self.train_dataloader): self._load_dataloader_state(checkpoint_path)")],
    "verl-sft-second-checkpoint": [("verl", "utils/checkpoint/checkpoint_handler.py", "os.rename(", "os.replace(")],
    "verl-distillation-padding": [("verl", "trainer/distillation/losses.py", '    return {\n        "distillation/loss_min"', '    if not distillation_losses_response.numel():\n        return {}\n    return {\n        "distillation/loss_min"')],
    "verl-sdpa-lone-sample": [("verl", "models/transformers/monkey_patch.py", "ulysses_sp_size > 1:\n            from verl.models.transformers.qwen2_vl import qwen2_vl_attn_forward", "ulysses_sp_size > 1:\n            from verl.models.transformers.qwen2_vl import qwen2_vl_attn_forward\n            if 'flash' not in model.config._attn_implementation: qwen2_vl_attn_forward = Qwen2_5_VLAttention.forward")],
    "verl-filter-counts-tools": [("verl", "utils/dataset/rl_dataset.py", "**self.apply_chat_template_kwargs)\n                        if self.tool_schemas is not None:\n                            apply_kwargs[\"tools\"] = self.tool_schemas\n\n                        # Keep", "**self.apply_chat_template_kwargs)\n                        if self.tool_schemas and doc.get('agent_name') != 'single_turn_agent':\n                            apply_kwargs['tools'] = self.tool_schemas\n\n                        # Keep")],
    "verl-ulysses-without-flash": [("verl", "models/transformers/monkey_patch.py", "    module = sys.modules[model.__module__]", '    assert ulysses_sp_size == 1 or "flash" in model.config._attn_implementation, "Ulysses needs FlashAttention"\n    module = sys.modules[model.__module__]')],
}
# fmt: on

# Why the others have none. Nothing shows that their tests can pass.
NO_FIX = {
    **dict.fromkeys(
        (
            "agl-image-time-scaled",
            "verl-image-time-scaled",
            "verl-clip-one-time",
            "verl-qwen3-clip-grids",
        ),
        "it shows only beside Transformers 5.3 to 5.5",
    ),
    "agl-vllm-alpha": "it shows only beside vLLM",
    "agl-vllm-exif": "it shows only beside vLLM",
    "agl-thin-image-channels": "the fix belongs in Transformers",
    "verl-clip-whole-seconds": "the fix belongs in Transformers",
    "verl-text-within-clip": "the fix belongs in Transformers",
    "verl-loop-clip-rate": "it shows only beside Transformers 4",
    "verl-video-cut-short": "it needs a new comparison with the file's header",
    "unirl-video-cut-short": "it needs a new comparison with the file's header",
    "unirl-videos-shard-sizes": "it needs another way of storing clips in a batch",
    "verl-sft-clip-clock": "each clip's metadata has to be carried through the dataset",
    "verl-sft-qwen3-clip": "it needs Qwen3-VL's own position ids",
}


def decode_uris_by(folder, expression):
    edit_copy(folder, *ADAPTER, *decoding_uris_by(expression))
