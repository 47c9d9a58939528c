"""Faults in qwen-vl-utils, Hugging Face, TRL and ms-swift."""

from tests.faults.harness import Fault

QWEN = "qwen-vl-utils", ""
HUGGING_FACE = "huggingface", ""
TRL = "trl", "==1.20.0"
SWIFT = "ms-swift", ""
QWEN_VISION = "qwen_vl_utils/vision_process.py"
FEATURE = "datasets/features/image.py"

# fmt: off
FAULTS = [
    # Loaders, datasets and batches
    Fault("nearest-neighbour resizing", QWEN, "fetch-image and sizes", "pixels-changed",
          QWEN_VISION, "image.resize((resized_width, resized_height))",
          "image.resize((resized_width, resized_height), 0)"),
    Fault("images in reverse", QWEN, "vision-info and layouts", "wrong-image",
          QWEN_VISION, "image_inputs.append(",
          "image_inputs.insert(0, "),
    Fault("paths are cut at a hash", QWEN, "fetch-image and names", "crash",
          QWEN_VISION, "Image.open(image)",
          "Image.open(image.split('#')[0])"),
    Fault("new images are stored as JPEG", HUGGING_FACE, "image-feature and sizes", "pixels-changed",
          FEATURE, "format = image.format",
          "format = 'JPEG' if image.mode == 'RGB' else image.format"),
    Fault("paths are lower-cased", HUGGING_FACE, "image-feature and names", "wrong-image",
          FEATURE, "PIL.Image.open(path)",
          "PIL.Image.open(path.lower() if os.path.exists(path.lower()) else path)"),
    Fault("red and blue change places", HUGGING_FACE, "load-image and sizes", "pixels-changed",
          "transformers/image_utils.py", 'image = image.convert("RGB")',
          'image = PIL.Image.merge("RGB", image.convert("RGB").split()[::-1])'),
    Fault("rejected rows get their neighbours' images", TRL, "dpo-rejected and layouts", "wrong-image",
          "trl/trainer/dpo_trainer.py", '[example["images"] for example in examples] * 2',
          '[example["images"] for example in examples + examples[::-1]]'),
    Fault("grids stay in their old order", TRL, "grpo-qwen and sizes", "pixels-changed",
          "trl/trainer/utils.py", "list(torch.split(image_grid_thw, num_images, dim=0))",
          "list(torch.split(image_grid_thw[:, [0, 2, 1]], num_images, dim=0))"),
    Fault("pixel values are split backwards", TRL, "grpo-clip and layouts", "wrong-image",
          "trl/trainer/utils.py", '"pixel_values": list(torch.split(pixel_values, num_images, dim=0))}',
          '"pixel_values": list(torch.split(pixel_values.flip(0), num_images, dim=0))}'),
    Fault("paths are unquoted", SWIFT, "load-image and names", "wrong-image",
          "swift/template/vision_utils.py", "path = path.strip()",
          "path = path.strip() if path.startswith('http:') else __import__('urllib.parse').parse.unquote(path)"),
    Fault("grey images are inverted", SWIFT, "load-image and looks", "pixels-changed",
          "swift/template/vision_utils.py", "image = image.convert('RGB')",
          "image = image.convert('RGB').point(lambda level: 255 - level)"),
    Fault("JPEG re-encoding in the template", SWIFT, "template and sizes", "pixels-changed",
          "swift/template/base.py", "            image = load_image(image)\n",
          "            import io; file = io.BytesIO(); load_image(image).save(file, 'JPEG'); image = load_image(file.getvalue())\n"),

    # Clips
    Fault("an odd count is filled with the first frame", QWEN, "vision-info and sweep_frames", "frames-changed",
          QWEN_VISION, "[image_list[-1]]",
          "[image_list[0]]"),
    Fault("frames are sorted by name", QWEN, "vision-info and sweep_frames", "frames-changed",
          QWEN_VISION, 'for video_element in ele["video"]',
          'for video_element in sorted(ele["video"], key=str)'),
    Fault("places are rounded down", QWEN, "vision-info and sweep_frames", "frames-changed",
          QWEN_VISION, "nframes).round().long().tolist()",
          "nframes).long().tolist()"),
    Fault("the sampled rate counts the gaps", QWEN, "vision-info and sweep_frames", "timing-wrong",
          QWEN_VISION, "    sample_fps = nframes / max(total_frames, 1e-6) * video_fps\n\n    video_metadata",
          "    sample_fps = nframes / max(total_frames - 1, 1e-6) * video_fps\n\n    video_metadata"),
    Fault("a file's rate is rounded", QWEN, "metadata and sweep_frames", "timing-wrong",
          QWEN_VISION, "vr.get_avg_fps()",
          "round(vr.get_avg_fps())"),

    # The training path. These were written without sight of the suite.
    Fault("token types are not moved left with their tokens", TRL, "sft-completion and layouts", "tokens-mismatch",
          "trl/trainer/sft_trainer.py", "attention_mask, input_ids, completion_mask, mm_token_type_ids = flush_left(\n                attention_mask, input_ids, completion_mask, mm_token_type_ids\n            )",
          "attention_mask, input_ids, completion_mask = flush_left(attention_mask, input_ids, completion_mask)\n            mm_token_type_ids = mm_token_type_ids[:, : input_ids.size(1)]"),
    Fault("tiles are shared out evenly between the rows", TRL, "grpo-tiles and sizes", "pixels-changed",
          "trl/trainer/utils.py", '"pixel_values": list(torch.split(pixel_values, num_tiles, dim=0))}',
          '"pixel_values": list(torch.tensor_split(pixel_values, len(num_tiles), dim=0))}'),

    # Not covered: no law says where masked padding lies.
    Fault("preference prompts are padded on the side of their completions", TRL, "dpo and layouts", None,
          "trl/trainer/dpo_trainer.py", 'padding_side="left",',
          'padding_side="right",'),
]
# fmt: on
