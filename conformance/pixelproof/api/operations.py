"""What batch operations do to a plain list: the model that a framework's batch must match."""

import random
from typing import Any

from pixelproof.api.scenario import Operation

Step = tuple[str, Any]
_LONGEST_TO_GROW = 128  # stops a chain of repeats from exploding


def plan_steps(operations: tuple[Operation, ...], ids: list[int]) -> tuple[list[Step], list[int]]:
    """Give each operation a valid argument, and return these steps with the ids that they leave."""
    steps = []
    for operation in operations if ids else ():
        argument, ids = _apply(operation, ids)
        steps.append((str(operation.name), argument))
    return steps, ids


def _apply(operation: Operation, ids: list[int]) -> tuple[Any, list[int]]:
    count = len(ids)
    first, second, *_ = (*operation.numbers, 0, 0)
    times = 2 + first % 2 if count <= _LONGEST_TO_GROW else 1
    match operation.name:
        case "concat":  # the batch, then its own first rows
            stop = 1 + first % count
            return stop, ids + ids[:stop]
        case "chunk":  # equal parts, joined last to first
            divisors = [parts for parts in range(1, count + 1) if count % parts == 0]
            parts = divisors[(first + 1) % len(divisors)]
            return parts, _joined_backwards(ids, count // parts)
        case "split":  # parts of one size and a remainder, joined last to first
            size = 1 + first % count
            return size, _joined_backwards(ids, size)
        case "select":
            indices = [number % count for number in operation.numbers or (count - 1,)]
            return indices, [ids[index] for index in indices]
        case "slice":
            start = first % count
            stop = count - second % (count - start)
            return (start, stop), ids[start:stop]
        case "reorder":
            indices = random.Random(first).sample(range(count), count)
            return indices, [ids[index] for index in indices]
        case "repeat":
            return times, [number for number in ids for _ in range(times)]
        case "tile":
            return times, ids * times
        case "pad":  # up to a multiple of the divisor, with rows from the start
            divisor = 2 + first % 7
            return divisor, ids + [ids[index % count] for index in range(-count % divisor)]
        case "pad-unpad":
            return 2 + first % 7, ids
        case "mask":  # the rows whose bit is set in the first number, and always the last
            mask = [bool(first >> (at % 7) & 1) or at == count - 1 for at in range(count)]
            return mask, [number for number, is_kept in zip(ids, mask, strict=True) if is_kept]
        case "union" | "union-arrays" | "union-images" | "pickle":
            return None, ids


def _joined_backwards(ids: list[int], size: int) -> list[int]:
    starts = reversed(range(0, len(ids), size))
    return [number for start in starts for number in ids[start : start + size]]
