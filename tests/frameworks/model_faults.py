"""Faults in models, rollout adapters and rewards, and on the way to them.

Each entry gives a release, the part of the default run that finds it, a file, a text in that file
and the text that takes its place. Those in `WITHOUT_SIGHT` were written without sight of the suite.
"""

VERL, UNIRL = ("verl", "==0.9.1"), ("unirl", "==0.2.0")
LIGHTNING = ("agentlightning", "==1.0.2")
LOOP = "verl/experimental/agent_loop/agent_loop.py"

# fmt: off
WITHOUT_SIGHT = {
    # Wan 2.1 I2V: the filler frames after the reference image are black (-1) instead of 0 when the VAE encodes them.
    "wan21-filler-frames-black": (
        UNIRL, "unirl-wan21] and requests", "unirl/models/wan21/image_encode.py",
        "[scaled.unsqueeze(2), scaled.new_zeros(batch_size, 3, num_frames - 1, target_h, target_w)],\n            dim=2,\n        ).to(dtype=vae.dtype)",
        "[resized.unsqueeze(2), resized.new_zeros(batch_size, 3, num_frames - 1, target_h, target_w)],\n            dim=2,\n        ).mul(2.0).sub(1.0).to(dtype=vae.dtype)",
    ),
    # Wan 2.2 V2V: the hook also maps to [-1, 1], so the VAE gets the source clip normalised twice ([-3, 1]).
    "wan22-v2v-normalised-twice": (
        UNIRL, "unirl-wan22-v2v] and requests", "unirl/models/wan22_v2v/video_encode.py",
        "        return frames\n",
        "        return frames * 2.0 - 1.0\n",
    ),
    # Qwen-Image-Edit-Plus with CFG: the negative prompt is encoded without the source image.
    "edit-plus-negative-without-image": (
        UNIRL, "unirl-qwen-image-edit] and requests", "unirl/models/qwen_image_edit_plus/pipeline.py",
        "self.text_embed.embed(negatives, embed_images)",
        "self.text_embed.embed(negatives)",
    ),
    # FLUX.2-klein: the reference image's tokens get time coordinate 0, so their position ids collide with the noise tokens'.
    "flux2-reference-ids-time-zero": (
        UNIRL, "unirl-flux2-klein] and requests", "unirl/models/flux2_klein/vae.py",
        "t = torch.full((1,), self.REFERENCE_TIME_SCALE, device=device, dtype=torch.long)",
        "t = torch.arange(1, device=device, dtype=torch.long) * self.REFERENCE_TIME_SCALE",
    ),
    # HunyuanImage 3: the ViT is told (w, h) instead of (h, w) for the patch grid of a non-square condition image.
    "hi3-vit-spatial-shapes-swapped": (
        UNIRL, "unirl-hunyuan-answer] and requests", "unirl/models/hunyuan_image3/vit_encode.py",
        "torch.stack([ve_kwargs[\"spatial_shapes\"]], dim=0)",
        "ve_kwargs[\"spatial_shapes\"].flip(-1).unsqueeze(0)",
    ),
    # BAGEL it2i: every row's context is built from the first row's source image.
    "bagel-it2i-first-image-for-all": (
        UNIRL, "unirl-bagel-edit] and requests", "unirl/models/bagel/pipeline.py",
        "image=pil_images[i] if pil_images is not None else None)\n                for i, prompt in enumerate(prompts)",
        "image=pil_images[0] if pil_images else None)\n                for prompt in prompts",
    ),
    # Qwen3.5 replay: token types are written to a copy, so image tokens count as text and get 1-D position ids.
    "qwen35-replay-token-types-lost": (
        UNIRL, "unirl-qwen3.5] and requests", "unirl/models/qwen3_5/ar.py",
        "mm_token_type_ids[:, :max_real_len][prompt_ids == image_token_id] = 1",
        "mm_token_type_ids[:, :max_real_len].masked_fill(prompt_ids == image_token_id, 1)",
    ),
    # SGLang VLM: the engine gets a lossy JPEG of the image, while the trainer replays the exact pixels.
    "sglang-wire-image-jpeg": (
        UNIRL, "unirl-sglang-vlm] and requests", "unirl/rollout/engine/sglang/utils/images.py",
        "image.save(buf, format=\"PNG\")\n    return \"data:image/png;base64,\"",
        "image.convert(\"RGB\").save(buf, format=\"JPEG\")\n    return \"data:image/jpeg;base64,\"",
    ),
    # SGLang Edit-Plus: the first P expanded rows are sent instead of one per group, so later prompts get an earlier prompt's image.
    "sglang-edit-plus-leading-rows": (
        UNIRL, "unirl-sglang-qwen-image-edit] and requests", "unirl/rollout/engine/sglang_diffusion/adapters/qwen_image_edit_plus.py",
        "utils.first_per_group(pil_images, list(gen_part.group_ids)) if k > 1 else pil_images",
        "pil_images[: len(unique_prompts)]",
    ),
    # vllm-omni BAGEL it2i: the source image is squashed to the output canvas before it is sent; the trainer keeps its aspect.
    "omni-bagel-source-resized-to-canvas": (
        UNIRL, "unirl-vllm-bagel] and requests", "unirl/rollout/engine/vllm_omni/adapters/bagel.py",
        "            return [\n                {\"prompt\": text, \"multi_modal_data\": {\"image\": image}}",
        "            size = (int(gen_part.sampling_params.width), int(gen_part.sampling_params.height))\n            return [\n                {\"prompt\": text, \"multi_modal_data\": {\"image\": image.resize(size)}}",
    ),
    # Video rewards: [T, C, H, W] is reshaped rather than permuted to [C, T, H, W], which mixes frames and channels.
    "reward-video-reshape-not-permute": (
        UNIRL, "unirl-reward-clips] and requests", "unirl/types/reward.py",
        "v.frames.permute(1, 0, 2, 3).contiguous()",
        "v.frames.reshape(v.frames.shape[1], -1, *v.frames.shape[2:])",
    ),
    # Edit rewards: the generated image overwrites the condition image, so the reward compares the output with itself.
    "reward-condition-is-generated": (
        UNIRL, "unirl-reward] and requests", "unirl/reward/service.py",
        "        conditioning=conditioning,\n",
        "        conditioning={key: generated.get(key, prim) for key, prim in conditioning.items()},\n",
    ),
    # Qwen2.5-VL: the language model gets the (text, t, h) position rows as (t, h, w); the width row is lost.
    "verl-qwen2vl-first-three-position-rows": (
        VERL, "verl-trainer] and control", "verl/models/transformers/qwen2_vl.py",
        "if is_transformers_version_in_range(max_version=\"4.53.3\"):\n        # transformers < 4.54.0 only accepts vision position ids, so we discard the text position ids here\n        position_ids = position_ids[1:]\n\n    return position_ids",
        "# mrope only needs three rows\n    return position_ids[:3]",
    ),
    # Qwen2.5-VL: the vision tower gets (t, w, h) grids, so patches of non-square images get wrong positions and windows.
    "verl-qwen2vl-grid-hw-swapped": (
        VERL, "verl-trainer] and job_static", "verl/models/transformers/qwen2_vl.py",
        "image_embeds, _ = unpack_visual_output(model.visual(pixel_values, grid_thw=image_grid_thw))",
        "image_embeds, _ = unpack_visual_output(model.visual(pixel_values, grid_thw=image_grid_thw[:, [0, 2, 1]]))",
    ),
    # Qwen3-VL: image-only batches take the wrong variable, so the DeepStack image features never reach the language model.
    "verl-qwen3vl-deepstack-dropped": (
        VERL, "trainer-qwen3] and control", "verl/models/transformers/qwen3_vl.py",
        "        deepstack_visual_embeds = deepstack_image_embeds\n",
        "        deepstack_embeds = deepstack_image_embeds\n",
    ),
    # Qwen3.5: position_ids becomes a named parameter and is not passed on, so image tokens get plain 1-D positions.
    "verl-qwen35-position-ids-swallowed": (
        VERL, "trainer-qwen3.5] and control", "verl/models/transformers/qwen3_5.py",
        "    video_grid_thw: Optional[torch.LongTensor] = None,\n    **kwargs,\n",
        "    video_grid_thw: Optional[torch.LongTensor] = None,\n    position_ids: Optional[torch.LongTensor] = None,\n    **kwargs,\n",
    ),
}
# Each of these is of a kind that users have reported.
REPORTED = {
    "a group's samples share one processor output": (
        VERL, "trainer-qwen3] and job_steps", "verl/trainer/ppo/v1/agent_loop_tq.py",
        "multi_modal_inputs = self._compute_multi_modal_inputs(output, input_ids)",
        "multi_modal_inputs = dict(vars(self).setdefault(uid, self._compute_multi_modal_inputs(output, input_ids)))",
    ),
    "decoded images are cached by their path": (
        VERL, "verl-rlhf] and sweep_sizes", "verl/utils/dataset/rl_dataset.py",
        "        row_dict: dict = self.dataframe[item]\n",
        """        row_dict: dict = self.dataframe[item]
        for at, stored in enumerate(self.dataframe.data.slice(item, 1).to_pylist()[0].get("images") or []):
            if isinstance(stored, dict) and stored.get("path") and stored.get("bytes"):
                row_dict["images"][at] = vars(self).setdefault(stored["path"], row_dict["images"][at])
""",
    ),
    "there are three rows of position ids": (
        VERL, "agent-loop] and control", LOOP,
        "torch.cat((text_position_ids, vision_position_ids), dim=1)",
        "vision_position_ids",
    ),
    "a clip reaches the server without its metadata": (
        VERL, "agent-loop] and sweep_frames", "verl/experimental/agent_loop/single_turn_agent_loop.py",
        "video_data=videos,",
        "video_data=videos and [frames for frames, _ in videos],",
    ),
    "position ids are not repaired after dispatch": (
        ("verl", "==0.8.0"), "trainer-qwen3] and job_steps", "verl/utils/tensordict_utils.py",
        'data["position_ids"]._ragged_idx = 2',
        "pass",
    ),
    "an overlong row crashes the batch": (
        LIGHTNING, "batch-qwen] and sweep_limits", "agentlightning/verl/rollout_adapter.py",
        "prompt_ids = prompt_ids[: self.max_prompt_length]",
        'raise ValueError("Image features and image tokens do not match")',
    ),
    "a list of frames is sampled twice": (
        VERL, "agent-loop-qwen3] and sweep_frames", "verl/utils/tokenizer/tokenizer.py",
        'processor_kwargs.setdefault("do_sample_frames", False)',
        "pass",
    ),
}
# fmt: on
