"""Agent Lightning: from chat messages, through its server, to the training batch."""

import inspect
import io
import socket
import threading
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import groupby
from typing import Any

from PIL import Image

from pixelproof import (
    Call,
    Job,
    Limit,
    Returned,
    RowInput,
    Surface,
    Target,
    attempt,
    column,
    each_image,
    framework,
)
from pixelproof.processors.qwen import (
    IMAGE_PAD,
    QWEN_ASPECT,
    QWEN_GRID,
    UNRESIZED_CLIP,
    VISION_END,
    VISION_START,
    clip_processor,
    images_in,
    qwen_folder,
    qwen_processor,
)


def load_pil_image() -> Call:
    from agentlightning.verl.rollout_adapter import _load_pil_image

    return each_image(_load_pil_image)


def loaded_dataset() -> Call:
    from agentlightning.verl.dataset import LoadedDataset

    def opened(image: Any) -> Any:
        """The dataset only carries images to the agent, which opens them itself."""
        if not isinstance(image, Image.Image):
            image = Image.open(io.BytesIO(image) if isinstance(image, bytes) else image)
        image.load()
        return image

    def record(row: RowInput) -> dict[str, Any]:
        images = [{image.kind: image.value} for image in row.images]
        return {"row_id": row.id, "question": row.text, **column(row, "images", images)}

    def images(item: Any) -> list[Any]:
        stored = [value for each in item.get("images") or [] for value in each.values()]
        return [opened(value) for value in stored if value is not None]

    def call(job: Job) -> list[Returned]:
        records = list(map(record, job.rows))
        with framework(records):
            dataset = LoadedDataset(records)
            items = [dataset[index] for index in range(len(dataset))]
        return [attempt(item["row_id"], partial(images, item), item["question"]) for item in items]

    return call


def training_processor(family: str) -> Any:
    from verl.utils import hf_processor

    processor = clip_processor() if family == "clip" else hf_processor(qwen_folder())
    if processor is None:
        raise RuntimeError("verl.utils.hf_processor could not load a Qwen2.5-VL processor")
    return processor


def prompt_ids(row: RowInput, family: str) -> list[int]:
    """What the inference server reports: placeholders for each image, and a token for each byte."""
    ids: list[int] = []
    for width, height in (image.size for image in row.images):
        patches = qwen_processor().image_processor.get_number_of_image_patches
        count = patches(height, width, {}) // 4 if family == "qwen" else 1
        ids += [VISION_START, *[IMAGE_PAD] * count, VISION_END]
    return ids + list(row.text.encode())


def batch_reader(family: str) -> Callable[[list[Any]], list[Returned]]:
    import torch
    from agentlightning.verl.rollout_adapter import RolloutAdapter

    # Before 1.0.2 the adapter takes no processor.
    takes = inspect.signature(RolloutAdapter).parameters
    vision = {"processor": training_processor(family)} if "processor" in takes else {}
    fixed = {
        "max_response_length": 16,
        "pad_token_id": 256,
        "device": torch.device("cpu"),
        **vision,
    }

    def read(rollouts: list[Any]) -> list[Returned]:
        longest = max(len(turn.prompt["token_ids"]) for each in rollouts for turn in each.triplets)
        with framework():
            adapter = RolloutAdapter(
                max_prompt_length=longest, trace_aggregator_level="transition", **fixed
            )
            batch, _ = adapter.get_train_data_batch(rollouts)
        inputs = batch.non_tensor_batch.get("multi_modal_inputs", [None] * len(batch))
        prompts, answers = (
            [bytes(ids[ids < 256].tolist()).decode() for ids in batch.batch[key].numpy()]
            for key in ("prompts", "responses")
        )
        dropped = batch.batch["is_drop_mask"].tolist()
        return list(map(Returned, map(int, answers), map(images_in, inputs), prompts, dropped))

    return read


def conversations(rows: list[RowInput]) -> list[list[RowInput]]:
    return [list(turns) for _, turns in groupby(rows, lambda row: row.conversation)]


def train_batch(family: str) -> Call:
    from agentlightning.verl.agl_rollout_manager import CompletedRollout, Triplet

    read = batch_reader(family)

    def turn(row: RowInput) -> Any:
        return Triplet(
            prompt={"token_ids": prompt_ids(row, family)},
            response={"token_ids": list(str(row.id).encode()), "log_probs": None},
            image_urls=[image.value for image in row.images] or None,
        )

    def rollout(number: int, rows: list[RowInput]) -> Any:
        return CompletedRollout(
            rollout_id=f"r{number}",
            data_id=f"d{number}",
            step=0,
            sample_idx_in_step=number,
            enqueue_time=0,
            final_reward=1.0,
            triplets=list(map(turn, rows)),
        )

    def call(job: Job) -> Iterator[Returned]:
        for shard in job.shards:
            yield from read([rollout(n, rows) for n, rows in enumerate(conversations(shard))])

    return call


@cache
def server_url() -> str:
    import uvicorn
    from agentlightning.server.app import create_app

    proxy = {"model_name": "m", "include_log_probs": False, "include_routed_experts": False}
    app = create_app(
        {
            "key": "k",
            "default_proxy": {**proxy, "train": {"temperature": 1}, "val": {"temperature": 1}},
        }
    )
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=3600))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise RuntimeError("Agent Lightning's server did not start")
        time.sleep(0.01)
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


def chat_recorder() -> Callable[[list[list[tuple[int, Any, list[int]]]]], list[Any]]:
    """Post each turn (id, messages, prompt tokens) as the proxy would; collect the rollouts."""
    from agentlightning.schemas import DEFAULT_ATTEMPT_ID, EventCreate
    from agentlightning.verl.agl_rollout_manager import AglRolloutManager

    manager = AglRolloutManager(agl_base_url=server_url(), agl_key="k", model="m", step=0)
    create, post, complete = (
        manager._create_rollouts,
        manager._post_event,
        manager._build_completed_rollout,
    )

    def record(chats: list[list[tuple[int, Any, list[int]]]]) -> list[Any]:
        completed = []
        with framework():
            for queued, turns in zip(
                create({"n": list(range(len(chats)))}, is_train=True), chats, strict=True
            ):
                for number, messages, ids in turns:
                    response = {
                        "prompt_token_ids": ids,
                        "choices": [{"token_ids": list(str(number).encode())}],
                    }
                    data = {"request": {"messages": messages}, "response": response}
                    post(
                        queued.rollout_id,
                        DEFAULT_ATTEMPT_ID,
                        EventCreate(event_type="model_request", data=data),
                    )
                completed.append(complete(queued, manager._get_rollout(queued.rollout_id)))
                manager._delete_rollout(queued.rollout_id)
        return completed

    return record


def through_server(family: str) -> Call:
    record, read = chat_recorder(), batch_reader(family)

    def turn(row: RowInput) -> tuple[int, Any, list[int]]:
        parts = [{"type": "image_url", "image_url": {"url": image.value}} for image in row.images]
        messages = [{"role": "user", "content": [*parts, {"type": "text", "text": row.text}]}]
        return row.id, messages, prompt_ids(row, family)

    return lambda job: read(record([list(map(turn, rows)) for rows in conversations(job.rows)]))


URLS = ("data-url", "uri", "http")
BRANCHES = "_load_pil_image has a branch for data:, file:// and http(s) URLs"
RETRY = Limit(
    "repeated-turn text-only", "the server takes a repeated request for a retry", advisory=True
)


def _batch(
    name: str, api: str, connect: Callable[[str], Call], family: str, **fields: Any
) -> Surface:
    qwen = family == "qwen"
    return Surface(
        name=f"{name}-{family}",
        layer="batch",
        api=f"{api} with a {'Qwen2.5-VL' if qwen else 'CLIP'} processor",
        connect=partial(connect, family),
        forms=URLS,
        claim=BRANCHES,
        uses=("_load_pil_image", *fields.pop("uses", ())),
        resizes=dict.fromkeys(URLS, QWEN_GRID) if qwen else {},
        limits=(QWEN_ASPECT if qwen else UNRESIZED_CLIP, *fields.pop("limits", ())),
        **fields,
    )


ADAPTER, SERVER = (
    "RolloutAdapter.get_train_data_batch",
    "the server's events, then get_train_data_batch",
)
TARGET = Target(
    name="agentlightning",
    module="agentlightning",
    requires=("verl",),
    surfaces=(
        Surface(
            name="load-image",
            layer="loader",
            api="agentlightning.verl.rollout_adapter._load_pil_image",
            connect=load_pil_image,
            forms=URLS,
            claim=BRANCHES,
            versions=">=1.0.2",
            effort=2,
            uses=("_load_pil_image",),
        ),
        Surface(
            name="loaded-dataset",
            layer="dataset",
            api="agentlightning.verl.dataset.LoadedDataset",
            connect=loaded_dataset,
            forms=("bytes", "path"),
            claim="it takes any sequence of dicts, and hands each to the agent",
            limits=(
                Limit(
                    "first-row-text-only any:blank:absent",
                    "rows with different keys are not claimed",
                    advisory=True,
                ),
                Limit("undecodable", "Arrow holds only valid Unicode"),
            ),
            effort=3,
        ),
        _batch("batch", ADAPTER, train_batch, "clip", versions=">=1.0.2"),
        _batch("batch", ADAPTER, train_batch, "qwen", versions=">=1.0.2"),
        _batch(
            "server",
            SERVER,
            through_server,
            "clip",
            versions=">=1.0.2",
            limits=[RETRY],
            uses=["server"],
            effort=0.25,
        ),
        _batch(
            "server", SERVER, through_server, "qwen", limits=[RETRY], uses=["server"], effort=0.25
        ),
    ),
)
