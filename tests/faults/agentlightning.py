"""Faults in Agent Lightning."""

from tests.faults.harness import LIGHTNING, Fault

ADAPTER = "agentlightning/verl/rollout_adapter.py"
MANAGER = "agentlightning/verl/agl_rollout_manager.py"
CORRECT = "url2pathname(urlsplit(url).path)"
NAMES = "load-image and sweep_names"


def decoding_uris_by(expression):
    imports = "import os; from urllib.parse import unquote, unquote_plus, urlsplit; from urllib.request import url2pathname"
    return 'return Image.open(url[len("file://") :])', f"{imports}; return Image.open({expression})"


# fmt: off
FAULTS = [
    # Wrong fixes of the file URIs
    Fault("URIs are decoded twice", LIGHTNING, NAMES, "wrong-image",
          ADAPTER, *decoding_uris_by("url2pathname(unquote(urlsplit(url).path))")),
    Fault("URIs are decoded before they are split", LIGHTNING, NAMES, "crash",
          ADAPTER, *decoding_uris_by("urlsplit(unquote(url)).path")),
    Fault("the raw path is tried first", LIGHTNING, NAMES, "wrong-image",
          ADAPTER, *decoding_uris_by(f"url[7:] if os.path.exists(url[7:]) else {CORRECT}")),
    Fault("a plus is decoded as a space", LIGHTNING, NAMES, "wrong-image",
          ADAPTER, *decoding_uris_by("unquote_plus(urlsplit(url).path)")),

    # Loaders, datasets and batches
    Fault("the second row's images go first", LIGHTNING, "batch-qwen and sizes", "wrong-image",
          ADAPTER, "multi_modal_inputs_list.append(row_multi_modal_inputs)",
          "multi_modal_inputs_list.insert(0 if row_index == 1 else row_index, row_multi_modal_inputs)"),
    Fault("a bad row is kept", LIGHTNING, "batch-clip and layouts", "pixels-missing",
          ADAPTER, 'is_drop_list[row_index] = True\n                        print(\n                            f"Warning: [multimodal-patch] image processing',
          'print(\n                            f"Warning: [multimodal-patch] image processing'),

    # The training path. These were written without sight of the suite.
    Fault("a prompt exactly at the limit is marked as overlong", LIGHTNING, "batch-qwen] and sweep_limits", "row-dropped",
          ADAPTER, "if len(prompt_ids) > self.max_prompt_length:",
          "if len(prompt_ids) >= self.max_prompt_length:"),
    Fault("every turn is given the last turn's images", LIGHTNING, "server-qwen and conversations", "image-added",
          ADAPTER, "image_urls=triplet.image_urls,",
          "image_urls=rollout.triplets[-1].image_urls,"),
    Fault("a retried request keeps the first attempt's images", LIGHTNING, "server-qwen and layouts", "wrong-image",
          MANAGER, "last_index_by_prompt[tuple(prompt_token_ids)] = index",
          "last_index_by_prompt.setdefault(tuple(prompt_token_ids), index)"),
    Fault("a turn with an empty reply is counted when images are aligned", LIGHTNING, "server-qwen and conversations", "pixels-missing",
          MANAGER, "        if not response_token_ids:\n            continue\n        aligned.append(",
          "        aligned.append("),
    Fault("the in-memory dataset drops the image column like its parent class", LIGHTNING, "agent-task and layouts", "pixels-missing",
          "agentlightning/verl/dataset.py", "        return row_dict",
          '        row_dict.pop("images", None)\n        return row_dict'),
    Fault("a row's rollouts share the pixels of each turn", LIGHTNING, "trainer] and job_turns", "pixels-changed",
          ADAPTER, "multi_modal_inputs_list.append(row_multi_modal_inputs)",
          "turns = list(zip(data_id_list, turn_index_list))\n                multi_modal_inputs_list.append([*multi_modal_inputs_list, row_multi_modal_inputs][turns.index(turns[row_index])])"),

    Fault("the proxy stops asking for token ids", LIGHTNING, "trainer] and control", "crash",
          "agentlightning/server/proxy.py", '"return_token_ids": True,', ""),

    # Of kinds that users have reported
    Fault("an overlong row crashes the batch", LIGHTNING, "batch-qwen] and sweep_limits", "crash",
          ADAPTER, "prompt_ids = prompt_ids[: self.max_prompt_length]",
          'raise ValueError("Image features and image tokens do not match")'),
]
# fmt: on
