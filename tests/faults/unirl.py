"""Faults in UniRL."""

from tests.faults.harness import UNIRL, Fault

OLDER_UNIRL = "unirl", "==0.1.0"
SOURCE = "unirl/data/data_source.py"
PRIMITIVES = "unirl/types/primitives.py"

# fmt: off
FAULTS = [
    # Loaders, datasets and batches
    Fault("half precision before to_pil", UNIRL, "data-source and sizes", "pixels-changed",
          PRIMITIVES, "to_pil_image(self.pixels.clamp",
          "to_pil_image(self.pixels.half().float().clamp"),
    Fault("files of one name share a cache", UNIRL, "condition-images and layouts", "wrong-image",
          SOURCE, 'PIL.Image.open(selected[0].uri).convert("RGB")',
          'globals().setdefault(os.path.basename(selected[0].uri) * ("same" in selected[0].uri) or object(), PIL.Image.open(selected[0].uri).convert("RGB"))'),
    Fault("threads return out of order", UNIRL, "supervised and layouts", "wrong-image",
          "unirl/train/sft/track_builder.py", "images[index] = image",
          "images[-1 - index] = image"),
    Fault("one changed pixel beside the padding", OLDER_UNIRL, "images] and sizes", "pixels-changed",
          PRIMITIVES, "padded.append(padded_p)",
          "padded_p[:, 0, 0] = 0; padded.append(padded_p)"),

    # Clips
    Fault("the decoder's second frame is skipped", UNIRL, "data-source and sweep_frames", "frames-changed",
          "unirl/utils/video.py", "if index % decode_stride != 0:",
          "if index == 1 or index % decode_stride != 0:"),
    Fault("clips are stretched by the nearest pixel", UNIRL, "unirl-videos] and sweep_sizes", "pixels-changed",
          PRIMITIVES, 'mode="bilinear", align_corners=False',
          'mode="nearest"'),
    Fault("clips are cut to the shortest", OLDER_UNIRL, "unirl-videos] and sweep_frames", "frames-changed",
          PRIMITIVES, "frames=[v.frames for v in items]",
          "frames=[v.frames[: min(len(w.frames) for w in items)] for v in items]"),

    # The training path. These were written without sight of the suite.
    Fault("prompt images are sorted by file name", UNIRL, "unirl-prompt-media and batches", "wrong-image",
          SOURCE, "rows.append(typed)",
          "rows.append(sorted(typed, key=lambda ref: (ref.modality, ref.uri)))"),
    Fault("evaluation leaves out the last short batch", UNIRL, "eval-batches and sizes", "row-dropped",
          SOURCE, "for start in range(0, limit, batch_size):",
          "for start in range(0, limit - batch_size + 1, batch_size):"),
    Fault("a picture used twice in a row is kept once", UNIRL, "unirl-prompt-media and batches", "pixels-missing",
          "unirl/types/media.py", "normalized.append(values)",
          "normalized.append(list(dict.fromkeys(values)))"),

    # Models, engines and rewards. These were written without sight of the suite.
    Fault("WAN's filler frames are black, not grey", UNIRL, "unirl-wan21] and control", "image-added",
          "unirl/models/wan21/image_encode.py", "[scaled.unsqueeze(2), scaled.new_zeros(batch_size, 3, num_frames - 1, target_h, target_w)],\n            dim=2,\n        ).to(dtype=vae.dtype)",
          "[resized.unsqueeze(2), resized.new_zeros(batch_size, 3, num_frames - 1, target_h, target_w)],\n            dim=2,\n        ).mul(2.0).sub(1.0).to(dtype=vae.dtype)"),
    Fault("WAN's source clip is normalised twice", UNIRL, "unirl-wan22-v2v] and control", "pixels-changed",
          "unirl/models/wan22_v2v/video_encode.py", "        return frames\n",
          "        return frames * 2.0 - 1.0\n"),
    Fault("the negative prompt is encoded without its image", UNIRL, "unirl-qwen-image-edit] and job_guided_on", "pixels-missing",
          "unirl/models/qwen_image_edit_plus/pipeline.py", "self.text_embed.embed(negatives, embed_images)",
          "self.text_embed.embed(negatives)"),
    Fault("Flux's reference tokens get the noise's positions", UNIRL, "unirl-flux2-klein] and control", "image-moved",
          "unirl/models/flux2_klein/vae.py", "t = torch.full((1,), self.REFERENCE_TIME_SCALE, device=device, dtype=torch.long)",
          "t = torch.arange(1, device=device, dtype=torch.long) * self.REFERENCE_TIME_SCALE"),
    Fault("Hunyuan's encoder is told the width for the height", UNIRL, "unirl-hunyuan-answer] and requests", "pixels-changed",
          "unirl/models/hunyuan_image3/vit_encode.py", 'torch.stack([ve_kwargs["spatial_shapes"]], dim=0)',
          've_kwargs["spatial_shapes"].flip(-1).unsqueeze(0)'),
    Fault("Bagel edits the first row's image for all rows", UNIRL, "unirl-bagel-edit] and job_unguided", "wrong-image",
          "unirl/models/bagel/pipeline.py", "image=pil_images[i] if pil_images is not None else None)\n                for i, prompt in enumerate(prompts)",
          "image=pil_images[0] if pil_images else None)\n                for prompt in prompts"),
    Fault("the replay's token types are written to a copy", UNIRL, "unirl-qwen3.5] and requests", "positions-wrong",
          "unirl/models/qwen3_5/ar.py", "mm_token_type_ids[:, :max_real_len][prompt_ids == image_token_id] = 1",
          "mm_token_type_ids[:, :max_real_len].masked_fill(prompt_ids == image_token_id, 1)"),
    Fault("SGLang is sent a JPEG", UNIRL, "unirl-sglang-vlm] and requests", "rollout-differs",
          "unirl/rollout/engine/sglang/utils/images.py", 'image.save(buf, format="PNG")\n    return "data:image/png;base64,"',
          'image.convert("RGB").save(buf, format="JPEG")\n    return "data:image/jpeg;base64,"'),
    Fault("SGLang is sent the leading samples, not one of each row", UNIRL, "unirl-sglang-qwen-image-edit] and requests", "wrong-image",
          "unirl/rollout/engine/sglang_diffusion/adapters/qwen_image_edit_plus.py", "utils.first_per_group(pil_images, list(gen_part.group_ids)) if k > 1 else pil_images",
          "pil_images[: len(unique_prompts)]"),
    Fault("vllm-omni is sent the image at the canvas's size", UNIRL, "unirl-vllm-bagel] and requests", "resized",
          "unirl/rollout/engine/vllm_omni/adapters/bagel.py", '            return [\n                {"prompt": text, "multi_modal_data": {"image": image}}',
          '            size = (int(gen_part.sampling_params.width), int(gen_part.sampling_params.height))\n            return [\n                {"prompt": text, "multi_modal_data": {"image": image.resize(size)}}'),
    Fault("a reward's clip is reshaped, not permuted", UNIRL, "unirl-reward-clips] and requests", "pixels-changed",
          "unirl/types/reward.py", "v.frames.permute(1, 0, 2, 3).contiguous()",
          "v.frames.reshape(v.frames.shape[1], -1, *v.frames.shape[2:])"),
    Fault("a reward gets the drawn image as its condition", UNIRL, "unirl-reward] and requests", "pixels-changed",
          "unirl/reward/service.py", "        conditioning=conditioning,\n",
          "        conditioning={key: generated.get(key, prim) for key, prim in conditioning.items()},\n"),

    # Inside the models that draw, and the scorers
    Fault("WAN drops the image's latent", UNIRL, "unirl-wan21] and control", "pixels-missing",
          "unirl/models/wan21/pipeline.py", "image_latent=image_latent,",
          "image_latent=dataclasses.replace(image_latent, latents=0 * image_latent.latents),"),
    Fault("Flux swaps the latents between samples", UNIRL, "unirl-flux2-klein] and job_guided", "wrong-image",
          "unirl/models/flux2_klein/diffusion.py", "cond_tokens = conditions.image_latent\n",
          "cond_tokens = conditions.image_latent.flip(0)\n"),
    Fault("Flux's replay interleaves only the image's latents", UNIRL, "unirl-flux2-klein] and job_unguided", "wrong-image",
          "unirl/models/flux2_klein/diffusion.py", "image_latent=_rep(conditions.image_latent),",
          "image_latent=conditions.image_latent.repeat_interleave(repeats, dim=0),"),
    Fault("WAN's latents are upside down", UNIRL, "unirl-wan22] and control", "image-moved",
          "unirl/models/wan21/image_encode.py", "[mask_lat_size, latent_condition]",
          "[mask_lat_size, latent_condition.flip(-2)]"),
    Fault("Bagel's VAE gets zeros", UNIRL, "unirl-bagel-edit] and control", "pixels-changed",
          "unirl/models/bagel/rl_ops.py", "(vae_mod, x.to(dtype=vae_dtype))",
          "(vae_mod, torch.zeros_like(x))"),
    Fault("HPSv3 gets its prompts and images swapped", UNIRL, "scorer-hpsv3] and control", "crash",
          "unirl/reward/local/hpsv3.py", "reward(prompts=batch_prompts, image_paths=pil_images)",
          "reward(pil_images, batch_prompts)"),
]
# fmt: on
