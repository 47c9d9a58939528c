"""Does every row arrive, with its own pixels? A test or a target needs only these names."""

from pixelproof.api.data_format import DataFormat, Flaw, Reader, StoredRow
from pixelproof.api.job import Call, ClipRef, Job, Ref, RowInput, chat, column
from pixelproof.api.observation import Returned
from pixelproof.api.resize import Grid
from pixelproof.api.scenario import Clip, Message, Operation, Picture, Row, Scenario, Training
from pixelproof.api.surface import Limit, Surface, Target
from pixelproof.api.tensors import Request, ReturnedClip
from pixelproof.api.video import EvenSpread, EveryFrame, Video
from pixelproof.processors.clip_model import CLIP
from pixelproof.processors.gemma import GEMMA3
from pixelproof.processors.internvl import INTERNVL
from pixelproof.processors.processor import Processor
from pixelproof.processors.qwen import QWEN2_5_VL, QWEN3_VL
from pixelproof.worker.calls import attempt, each_image, framework
from pixelproof.worker.datafiles import write_data

__all__ = [
    "CLIP",
    "GEMMA3",
    "INTERNVL",
    "QWEN2_5_VL",
    "QWEN3_VL",
    "Call",
    "Clip",
    "ClipRef",
    "DataFormat",
    "EvenSpread",
    "EveryFrame",
    "Flaw",
    "Grid",
    "Job",
    "Limit",
    "Message",
    "Operation",
    "Picture",
    "Processor",
    "Reader",
    "Ref",
    "Request",
    "Returned",
    "ReturnedClip",
    "Row",
    "RowInput",
    "Scenario",
    "StoredRow",
    "Surface",
    "Target",
    "Training",
    "Video",
    "attempt",
    "chat",
    "column",
    "each_image",
    "framework",
    "strategies",  # noqa: F822 - a subpackage, imported on demand since Hypothesis is slow to load
    "write_data",
]
