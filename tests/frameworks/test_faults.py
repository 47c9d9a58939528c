"""Plausible slips in temporary copies of the real frameworks. Each must come up as new."""

import pytest

from tests.frameworks.edits import CORRECT, decode_uris_by, fault_on
from tests.support import edit_copy, run

WRONG_FIXES = {
    "decoding twice": "url2pathname(unquote(urlsplit(url).path))",
    "decoding before splitting": "urlsplit(unquote(url)).path",
    "the raw path first": f"url[7:] if os.path.exists(url[7:]) else {CORRECT}",
    "unquote_plus": "unquote_plus(urlsplit(url).path)",
}


@pytest.mark.on("agentlightning", "==1.0.2")
@pytest.mark.parametrize("name", WRONG_FIXES)
def test_a_wrong_uri_fix(tmp_path, target, name):
    decode_uris_by(tmp_path, WRONG_FIXES[name])
    ran = run(tmp_path, "-k", "load-image and sweep_names", target=target)
    assert ran.code == 1, ran
    # Cut at a decoded #, the path names a folder, so that slip raises.
    assert ("crash" if "splitting" in name else "wrong-image") in ran.kinds("new")


AGL, VERL, UNIRL = ("agentlightning", "==1.0.2"), ("verl", "==0.9.1"), ("unirl", "==0.2.0")
QWEN, HF, TRL, SWIFT = (
    ("qwen-vl-utils", ""),
    ("huggingface", ""),
    ("trl", "==1.20.0"),
    ("ms-swift", ""),
)
ADAPTER, RL = "agentlightning/verl/rollout_adapter.py", "verl/utils/dataset/rl_dataset.py"
VISION, FEATURE = "qwen_vl_utils/vision_process.py", "datasets/features/image.py"

# name: release, the tests of the default run that are selected, kind, file, line, slip
FAULTS = {
    "two rows exchange images": (AGL, "batch-qwen and sizes", "wrong-image", ADAPTER, "multi_modal_inputs_list.append(row_multi_modal_inputs)", "multi_modal_inputs_list.insert(0 if row_index == 1 else row_index, row_multi_modal_inputs)"),
    "a bad row is kept": (AGL, "batch-clip and layouts", "pixels-missing", ADAPTER, "is_drop_list[row_index] = True\n                        print(\n                            f\"Warning: [multimodal-patch] image processing", "print(\n                            f\"Warning: [multimodal-patch] image processing"),
    "the last row is lost": (VERL, "rlhf-filter and sizes", "row-dropped", RL, "return len(self.dataframe)", "return max(len(self.dataframe) - 1, 1)"),
    "each mark gets the first image": (VERL, "rlhf] and layouts", "wrong-image", RL, "image = images[image_offset]", "image = images[0]"),
    "resized images are flipped": (VERL, "process-image and sizes", "pixels-changed", "verl/utils/dataset/vision_utils.py", "    return ans", "    return ans.transpose(0) if 'bytes' in image and image['image'].size != ans.size else ans"),
    "reorder forgets the non-tensors": (VERL, "data-proto and operations", "wrong-image", "verl/protocol.py", "{key: val[indices_np] for key", "{key: val for key"),
    "half precision before to_pil": (UNIRL, "data-source and sizes", "pixels-changed", "unirl/types/primitives.py", "to_pil_image(self.pixels.clamp", "to_pil_image(self.pixels.half().float().clamp"),
    "a cache keyed on the base name": (UNIRL, "condition-images and layouts", "wrong-image", "unirl/data/data_source.py", 'PIL.Image.open(selected[0].uri).convert("RGB")', 'globals().setdefault(os.path.basename(selected[0].uri) * ("same" in selected[0].uri) or object(), PIL.Image.open(selected[0].uri).convert("RGB"))'),
    "threads return out of order": (UNIRL, "supervised and layouts", "wrong-image", "unirl/train/sft/track_builder.py", "images[index] = image", "images[-1 - index] = image"),
    "one changed pixel beside the padding": (("unirl", "==0.1.0"), "images] and sizes", "pixels-changed", "unirl/types/primitives.py", "padded.append(padded_p)", "padded_p[:, 0, 0] = 0; padded.append(padded_p)"),
    "nearest-neighbour resizing": (QWEN, "fetch-image and sizes", "pixels-changed", VISION, "image.resize((resized_width, resized_height))", "image.resize((resized_width, resized_height), 0)"),
    "images in reverse": (QWEN, "vision-info and layouts", "wrong-image", VISION, "image_inputs.append(", "image_inputs.insert(0, "),
    "paths are cut at a hash": (QWEN, "fetch-image and names", "crash", VISION, "Image.open(image)", "Image.open(image.split('#')[0])"),
    "new images are stored as JPEG": (HF, "image-feature and sizes", "pixels-changed", FEATURE, "format = image.format", "format = 'JPEG' if image.mode == 'RGB' else image.format"),
    "paths are lower-cased": (HF, "image-feature and names", "wrong-image", FEATURE, "PIL.Image.open(path)", "PIL.Image.open(path.lower() if os.path.exists(path.lower()) else path)"),
    "swapped channels": (HF, "load-image and sizes", "pixels-changed", "transformers/image_utils.py", 'image = image.convert("RGB")', 'image = PIL.Image.merge("RGB", image.convert("RGB").split()[::-1])'),
    "rejected rows get their neighbours' images": (TRL, "dpo-rejected and layouts", "wrong-image", "trl/trainer/dpo_trainer.py", '[example["images"] for example in examples] * 2', '[example["images"] for example in examples + examples[::-1]]'),
    "grids stay in their old order": (TRL, "grpo-qwen and sizes", "pixels-changed", "trl/trainer/utils.py", "list(torch.split(image_grid_thw, num_images, dim=0))", "list(torch.split(image_grid_thw[:, [0, 2, 1]], num_images, dim=0))"),
    "pixel values are split backwards": (TRL, "grpo-clip and layouts", "wrong-image", "trl/trainer/utils.py", '"pixel_values": list(torch.split(pixel_values, num_images, dim=0))}', '"pixel_values": list(torch.split(pixel_values.flip(0), num_images, dim=0))}'),
    "paths are unquoted": (SWIFT, "load-image and names", "wrong-image", "swift/template/vision_utils.py", "path = path.strip()", "path = path.strip() if path.startswith('http:') else __import__('urllib.parse').parse.unquote(path)"),
    "grey images are inverted": (SWIFT, "load-image and looks", "pixels-changed", "swift/template/vision_utils.py", "image = image.convert('RGB')", "image = image.convert('RGB').point(lambda level: 255 - level)"),
    "JPEG re-encoding in the template": (SWIFT, "template and sizes", "pixels-changed", "swift/template/base.py", "            image = load_image(image)\n", "            import io; file = io.BytesIO(); load_image(image).save(file, 'JPEG'); image = load_image(file.getvalue())\n"),
}  # fmt: skip


@pytest.mark.parametrize("name", [fault_on(name, fault[0]) for name, fault in FAULTS.items()])
def test_the_fault_is_found(tmp_path, target, name):
    _, tests, kind, file, line, slip = FAULTS[name]
    edit_copy(tmp_path, *file.split("/", 1), line, slip)
    ran = run(tmp_path, "-k", tests, target=target)
    assert ran.code == 1, ran
    assert kind in ran.kinds("new"), ran
