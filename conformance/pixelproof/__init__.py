"""Does every row arrive, with its own pixels? A test or a target needs only these names."""

from pixelproof.model.data_format import DataFormat, Flaw, Reader, StoredRow
from pixelproof.model.job import Call, ClipRef, Job, Ref, Returned, RowInput, chat, column
from pixelproof.model.resize import Grid
from pixelproof.model.scenario import Clip, Message, Operation, Picture, Row, Scenario, Training
from pixelproof.model.surface import Limit, Surface, Target
from pixelproof.model.tensors import Request, ReturnedClip
from pixelproof.model.video import EvenSpread, EveryFrame, Video
from pixelproof.processors.base import Processor
from pixelproof.processors.clip import CLIP
from pixelproof.processors.gemma import GEMMA3
from pixelproof.processors.internvl import INTERNVL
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
