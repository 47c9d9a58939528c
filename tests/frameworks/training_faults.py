"""Slips seeded along the training path, written without sight of the suite's generators.

Each entry gives a release, a file of its package, a text in that file and the text that takes the
place of its first occurrence. Most do their damage silently, and many only on particular inputs.
"""

VERL = ("verl", "==0.9.1")
OLDER_VERL = ("verl", "==0.8.0")  # for code that the default trainer of 0.9 no longer runs
LIGHTNING = ("agentlightning", "==1.0.2")
UNIRL = ("unirl", "==0.2.0")
TRL = ("trl", "==1.20.0")

LOOP = "verl/experimental/agent_loop/agent_loop.py"
SINGLE_TURN = "verl/experimental/agent_loop/single_turn_agent_loop.py"
TOOL_LOOP = "verl/experimental/agent_loop/tool_agent_loop.py"
QUEUE = "verl/trainer/ppo/v1/agent_loop_tq.py"
RL_DATA = "verl/utils/dataset/rl_dataset.py"
SFT_DATA = "verl/utils/dataset/multiturn_sft_dataset.py"
TENSORDICT = "verl/utils/tensordict_utils.py"
ADAPTER = "agentlightning/verl/rollout_adapter.py"
MANAGER = "agentlightning/verl/agl_rollout_manager.py"
SOURCE = "unirl/data/data_source.py"

FAULTS = {
    "the server is sent the largest image first": (
        VERL, SINGLE_TURN,
        "image_data=images,",
        "image_data=images and sorted(images, key=lambda image: -image.width * image.height),",
    ),
    "the patch size is looked up on the wrong object": (
        VERL, LOOP,
        'getattr(getattr(self.processor, "image_processor", None), "patch_size", 14)',
        'getattr(self.processor, "patch_size", 14)',
    ),
    "an overlong image prompt is cut like text": (
        VERL, LOOP,
        "if (images or videos or audios) and len(prompt_ids)",
        "if (videos or audios) and len(prompt_ids)",
    ),
    "images are cached by the prompt's tokens": (
        VERL, LOOP,
        'images = multi_modal_data.get("images")',
        'cache = self.__dict__.setdefault("_images_by_prompt", {})\n'
        '        images = cache.setdefault(tuple(output.prompt_ids), multi_modal_data.get("images"))',
    ),
    "positions are laid out with height and width exchanged": (
        VERL, LOOP,
        '"image_grid_thw": multi_modal_inputs.get("image_grid_thw"),',
        '"image_grid_thw": multi_modal_inputs["image_grid_thw"][:, [0, 2, 1]] if "image_grid_thw" in multi_modal_inputs else None,',
    ),
    "the reward's place is found by counting generated tokens": (
        VERL, LOOP,
        "rm_scores[-1] = reward_score",
        'rm_scores[output["response_mask"].sum() - 1] = reward_score',
    ),
    "a tool's images go in front of the earlier ones": (
        VERL, TOOL_LOOP,
        "            for img in new_images_this_turn:\n"
        "                agent_data.image_data.append(img)",
        "            agent_data.image_data = new_images_this_turn + agent_data.image_data",
    ),
    "a tool reply that does not fit leaves its images behind": (
        VERL, TOOL_LOOP,
        "        if len(response_mask) >= self.response_length:\n",
        "        if new_images_this_turn:\n"
        "            agent_data.image_data = [*(agent_data.image_data or []), *new_images_this_turn]\n"
        "            new_images_this_turn = []\n"
        "        if len(response_mask) >= self.response_length:\n",
    ),
    "the queue's loss mask covers tool replies": (
        VERL, QUEUE,
        'field["loss_mask"] = field["response_mask"]',
        'field["loss_mask"] = torch.ones_like(field["responses"])',
    ),
    "the length filter drops a row exactly at the limit": (
        VERL, RL_DATA,
        "doc2len(doc) <= self.max_prompt_length",
        "doc2len(doc) < self.max_prompt_length",
    ),
    "the length filter counts an image as one token": (
        VERL, RL_DATA,
        "if images is None and videos is None and audios is None:",
        "if videos is None and audios is None:",
    ),
    "every message starts again at the row's first image": (
        VERL, RL_DATA,
        "image = images[image_offset]",
        'image = images[sum(part["type"] == "image" for part in content_list)]',
    ),
    "fine-tuning discards pixel values that differ in length between messages": (
        VERL, SFT_DATA,
        "first_shape = v[0].shape[1:]\n"
        "                if not all(tensor.shape[1:] == first_shape for tensor in v):",
        "if len({tensor.shape for tensor in v}) > 1:",
    ),
    "fine-tuning pads positions on the left and tokens on the right": (
        VERL, SFT_DATA,
        "F.pad(position_ids, (0, self.max_length - sequence_length)",
        "F.pad(position_ids, (self.max_length - sequence_length, 0)",
    ),
    "fine-tuning cuts an overlong unpadded row instead of refusing it": (
        VERL, SFT_DATA,
        'if sequence_length > self.max_length and self.truncation == "error":',
        'if sequence_length > self.max_length and self.truncation == "raise":',
    ),
    "rows of one shape are nested along the wrong axis": (
        VERL, TENSORDICT,
        "if sample_dim == 1:",
        "if sample_dim == 1 or all(tensor.shape == tensors[0].shape for tensor in tensors):",
    ),
    "selecting rows takes the first rows' images": (
        VERL, TENSORDICT,
        "if tensor.shape:\n                    data_dict[key] = tensor[indices]",
        "if tensor.shape:\n                    data_dict[key] = tensor[:batch_size]",
    ),
    "unpadding positions assumes that all padding is on the right": (
        OLDER_VERL, "verl/workers/utils/padding.py",
        "curr_pos_ids[:, curr_mask]",
        "curr_pos_ids[:, : int(curr_mask.sum())]",
    ),
    "balanced micro-batches are not in the order that is reported": (
        VERL, "verl/utils/seqlen_balancing.py",
        "for partition in micro_bsz_idx:",
        "for partition in sorted(micro_bsz_idx):",
    ),
    "fixed-size micro-batches are sorted by length and never put back": (
        VERL, "verl/workers/engine/utils.py",
        "batch_idx_list = None",
        'micro_batches = sorted(micro_batches, key=lambda batch: -batch["input_ids"].numel())\n'
        "        batch_idx_list = None",
    ),
    "a column is left out when its first row is empty": (
        OLDER_VERL, "verl/protocol.py",
        "# Convert to NonTensorStack instead of plain list to handle nested structures",
        "if len(val) and (val[0] is None or (isinstance(val[0], dict) and not val[0])):\n"
        "                continue",
    ),
    "gathering images stops at the first text-only row": (
        VERL, "verl/utils/model.py",
        "if inputs is None:\n            continue",
        "if inputs is None or len(inputs) == 0:\n            break",
    ),
    "a prompt exactly at the limit is marked as overlong": (
        LIGHTNING, ADAPTER,
        "if len(prompt_ids) > self.max_prompt_length:",
        "if len(prompt_ids) >= self.max_prompt_length:",
    ),
    "every turn is given the last turn's images": (
        LIGHTNING, ADAPTER,
        "image_urls=triplet.image_urls,",
        "image_urls=rollout.triplets[-1].image_urls,",
    ),
    "a retried request keeps the first attempt's images": (
        LIGHTNING, MANAGER,
        "last_index_by_prompt[tuple(prompt_token_ids)] = index",
        "last_index_by_prompt.setdefault(tuple(prompt_token_ids), index)",
    ),
    "a turn with an empty reply is counted when images are aligned": (
        LIGHTNING, MANAGER,
        "        if not response_token_ids:\n            continue\n        aligned.append(",
        "        aligned.append(",
    ),
    "the in-memory dataset drops the image column like its parent class": (
        LIGHTNING, "agentlightning/verl/dataset.py",
        "        return row_dict",
        '        row_dict.pop("images", None)\n        return row_dict',
    ),
    "prompt images are sorted by file name": (
        UNIRL, SOURCE,
        "rows.append(typed)",
        "rows.append(sorted(typed, key=lambda ref: (ref.modality, ref.uri)))",
    ),
    "evaluation leaves out the last short batch": (
        UNIRL, SOURCE,
        "for start in range(0, limit, batch_size):",
        "for start in range(0, limit - batch_size + 1, batch_size):",
    ),
    "a picture used twice in a row is kept once": (
        UNIRL, "unirl/types/media.py",
        "normalized.append(values)",
        "normalized.append(list(dict.fromkeys(values)))",
    ),
    "token types are not moved left with their tokens": (
        TRL, "trl/trainer/sft_trainer.py",
        "attention_mask, input_ids, completion_mask, mm_token_type_ids = flush_left(\n"
        "                attention_mask, input_ids, completion_mask, mm_token_type_ids\n"
        "            )",
        "attention_mask, input_ids, completion_mask = flush_left(attention_mask, input_ids, completion_mask)\n"
        "            mm_token_type_ids = mm_token_type_ids[:, : input_ids.size(1)]",
    ),
    "preference prompts are padded on the side of their completions": (
        TRL, "trl/trainer/dpo_trainer.py",
        'padding_side="left",',
        'padding_side="right",',
    ),
    "tiles are shared out evenly between the rows": (
        TRL, "trl/trainer/utils.py",
        '"pixel_values": list(torch.split(pixel_values, num_tiles, dim=0))}',
        '"pixel_values": list(torch.tensor_split(pixel_values, len(num_tiles), dim=0))}',
    ),
}  # fmt: skip
