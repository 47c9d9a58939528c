"""What the surfaces of VERL have in common: their forms, limits, libraries and needs."""

from dataclasses import replace

from pixelproof import Grid, Limit
from pixelproof.api.kinds import NOT_LOADED
from pixelproof.api.tensors import Needs
from pixelproof.frameworks.qwen_video import QWEN_CLIPS
from pixelproof.frameworks.qwen_vl_utils import QWEN_GRID
from pixelproof.frameworks.verl.features import (
    lacks_json_lines,
    sft_lacks_frame_lists,
    tokenizes_in_dataset,
)
from pixelproof.processors.qwen import QWEN_ASPECT

REFERENCES = ("path", "relative", "uri", "data-url", "http")
STORED = (*REFERENCES, "bytes", "hf-bytes", "hf-path")
# The Image feature comes first, since it is the only form that every release can open.
TRAINED = ("hf-bytes", "path", "bytes")
FETCH_IMAGE = "image dicts go to qwen_vl_utils.fetch_image, which has a branch for each form"
JSON_LINES = Limit(
    "container:jsonl", "JSONL is read from 0.7.1 on", versions="<0.7.1", holds=lacks_json_lines
)
# VERL's SFT dataset opens only the images of its column. Content parts go to Transformers' own
# reader, which VERL does not document, and which in some releases is torchvision and not Pillow.
SFT_PARTS = (
    Limit(
        "inline family:uri|max-pixels|resize-to",
        "content parts go straight to the processor, which takes no file URI or resize option",
    ),
    Limit(
        "inline image not:format:PNG not:format:JPEG",
        "as a content part, only PNG and JPEG are claimed",
        advisory=True,
        kinds=NOT_LOADED,
    ),
    Limit(
        "inline image not:mode:RGB|not:extra:none",
        "as a content part, only a plain RGB image is claimed",
        advisory=True,
        kinds=(*NOT_LOADED, "pixels-changed"),
    ),
)
CLIPS = (
    *QWEN_CLIPS,
    # There every clip crashes before it is opened, and a decoder's defects would get the blame.
    Limit("video-file", "no file gets as far as a decoder in 0.7.0", versions="==0.7.0"),
)
SFT_CLIPS = (
    *CLIPS,
    Limit("video", "SFT takes clips from 0.7.1 on", versions="<0.7.1", holds=sft_lacks_frame_lists),
)
RL_DATASET = (
    "datasets.load_dataset",
    "datasets.Image.decode_example",
    "RLHFDataset",
    "process_image",
    "qwen-vl-utils",
)
AGENT_LOOP = (*RL_DATASET, "AgentLoopWorker")
POSITIONS = "get_rope_index"  # Transformers' own, for Qwen2.5-VL
SFT_DATASET = ("MultiTurnSFTDataset", "process_image", "qwen-vl-utils")
AGENT_LOOP_NEEDS = ("cachetools", "fastapi", "uvicorn")
HAS_QWEN3, HAS_QWEN3_5, HAS_GEMMA4 = (f"transformers>={v}" for v in ("4.57", "5.2", "5.5"))
# VERL's forward of a Qwen model puts the plain count above the three rows of the grid.
FOR_QWEN = Needs(position_rows=4, clip_metadata=True)
FOR_GEMMA = Needs(token_types=True)  # an image's tokens attend to each other in both directions
STAND_INS = "with a stand-in for the inference server"
FETCHED = QWEN_ASPECT, JSON_LINES  # the limits of each surface whose images go to `fetch_image`


def on_grid(forms: tuple[str, ...], grid: Grid = QWEN_GRID) -> dict[str, Grid]:
    """Say that `fetch_image` resizes the images of these forms."""
    # Before 0.7 a decoded image passes `fetch_image` by, and the processor resizes it instead.
    by_processor = replace(grid, by="processor", by_versions="<0.7", holds=tokenizes_in_dataset)
    return {form: by_processor if form in ("hf-bytes", "hf-path") else grid for form in forms}
