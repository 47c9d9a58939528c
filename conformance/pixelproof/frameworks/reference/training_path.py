"""A small, correct training path: from a chat to a rollout, and to a model's padded tensors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pixelproof import QWEN2_5_VL
from pixelproof.api.tensors import Turn
from pixelproof.frameworks.reference.library import load
from pixelproof.processors.chat import IMAGE_PAD, PAD, encode_prompt

PATCH, MERGE = 14, 2

Server = Callable[[list[int], list[Image.Image]], list[int]]


@dataclass(frozen=True)
class Task:
    id: int
    turns: Sequence[Turn]
    sources: list[Any]
    reward: float


@dataclass(frozen=True)
class Trajectory:
    task: Task
    images: list[Image.Image]
    prompt: list[int]
    response: list[int]


def on_grid(image: Image.Image) -> Image.Image:
    return image.resize(QWEN2_5_VL.resize.rounded(image.size), Image.Resampling.BICUBIC)


def grid_of(image: Image.Image) -> tuple[int, int]:
    """Count the rows and columns of tokens."""
    return image.height // (PATCH * MERGE), image.width // (PATCH * MERGE)


def roll_out(tasks: list[Task], server: Server, limit: int | None) -> list[Trajectory]:
    """Ask the server for an answer to each task whose prompt fits."""
    trajectories = []
    for task in tasks:
        images = [on_grid(load(source)) for source in task.sources]
        prompt = encode_prompt(task.turns, [prod(grid_of(image)) for image in images])
        if limit is None or len(prompt) <= limit:
            trajectories.append(Trajectory(task, images, prompt, server(prompt, images)))
    return trajectories


def patches_of(image: Image.Image) -> NDArray[Any]:
    high, wide = grid_of(image)
    levels = np.asarray(image, dtype=np.float32) / 127.5 - 1
    frames = np.stack([levels, levels])
    blocks = frames.reshape(2, high, MERGE, PATCH, wide, MERGE, PATCH, 3)
    return blocks.transpose(1, 4, 2, 5, 7, 0, 3, 6).reshape(high * wide * MERGE**2, -1)


def positions_of(ids: list[int], images: list[Image.Image]) -> list[tuple[int, int, int]]:
    positions: list[tuple[int, int, int]] = []
    grids, start = map(grid_of, images), 0
    while len(positions) < len(ids):
        if ids[len(positions)] == IMAGE_PAD:
            high, wide = next(grids)
            positions += [(start, start + y, start + x) for y in range(high) for x in range(wide)]
            start += max(high, wide)
        else:
            positions.append((start, start, start))
            start += 1
    return positions


def collate(trajectories: list[Trajectory]) -> dict[str, Any]:
    """Pad the sequences on the left, and join the images of all rows."""
    sequences = [trajectory.prompt + trajectory.response for trajectory in trajectories]
    shape = len(sequences), max(map(len, sequences))
    ids, mask = np.full(shape, PAD), np.zeros(shape, int)
    positions = np.zeros((shape[0], 3, shape[1]), int)
    for row, (rolled_out, sequence) in enumerate(zip(trajectories, sequences, strict=True)):
        ids[row, -len(sequence) :] = sequence
        mask[row, -len(sequence) :] = 1
        positions[row, :, -len(sequence) :] = np.transpose(
            positions_of(sequence, rolled_out.images)
        )
    images = [image for trajectory in trajectories for image in trajectory.images]
    grids = [(1, high * MERGE, wide * MERGE) for high, wide in map(grid_of, images)]
    return {
        "input_ids": ids,
        "attention_mask": mask,
        "position_ids": positions,
        "token_types": (ids == IMAGE_PAD).astype(int),
        "pixel_values": np.concatenate(list(map(patches_of, images))) if images else None,
        "image_grid_thw": np.array(grids),
        "rewards": [trajectory.task.reward for trajectory in trajectories],
    }
