"""Turn the events of a job into the rows that a surface reports."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pixelproof.api.observation import Returned
from pixelproof.api.tensors import Request, ReturnedClip
from pixelproof.api.trainer import Visit, row_tagged_in
from pixelproof.processors.chat import TURN_END, TURN_START, decode
from pixelproof.processors.qwen import Qwen
from pixelproof.simulator.answers import ANSWER
from pixelproof.simulator.events import Event, Pass
from pixelproof.simulator.weights import tiny_model


def rows_seen(events: Sequence[Event], processor: Qwen, temperature: float) -> Iterator[Returned]:
    """Report a row once for each visit to a stage. Its answer leads back to what was asked."""
    served = (event for event in events if isinstance(event, Returned) and event.request)
    by_answer = {
        row.visit.answer: row for row in served if row.visit and row.visit.stage == "server"
    }
    known: dict[bytes, Any] = {}

    def alone(seen: Pass) -> Any:
        arrays = seen.ids, seen.positions, *seen.inputs.values()
        key = b"".join(array.tobytes() for array in arrays)
        if key not in known:
            known[key] = _log_probs_alone(seen, processor, temperature)
        return known[key]

    for event in events:
        if isinstance(event, Pass):
            yield _in_model(event, processor, by_answer, alone)
        elif event.request:
            yield _at_server(event, event.request, processor)
        else:
            yield event


def _at_server(row: Returned, request: Request, processor: Qwen) -> Returned:
    """Add the pixels that an inference engine would make of the request."""
    clips = [ReturnedClip(clip.frames) for clip in request.clips]  # the request has their clocks
    return row._replace(images=processor.as_served(request), clips=clips)


def _in_model(
    seen: Pass, processor: Qwen, by_answer: dict[str, Returned], alone: Callable[[Pass], Any]
) -> Returned:
    tokens = processor.tokens(seen.ids, position_ids=seen.positions)
    answer = tokens.turns[-1].content if tokens.turns[-1].role == "assistant" else ""
    served = by_answer.get(answer, Returned(None))
    visit = Visit(
        seen.stage,
        answer,
        sample=served.visit.sample if served.visit else 0,
        replies=served.visit.replies if served.visit else None,
        rank=seen.rank,
        misplaced=seen.misplaced,
        log_probs=seen.log_probs,
        alone=None if seen.log_probs is None or seen.misplaced else alone(seen),
        weights=seen.weights,
    )
    number = row_tagged_in(decode(seen.ids.tolist()))
    row = processor.read(number, seen.inputs, tokens._replace(limited=_prompt_in(seen.ids, answer)))
    return row._replace(visit=visit, request=served.request)


def _prompt_in(ids: Any, last_answer: str) -> range:
    """Return the tokens before the server's first answer. Tools may reply after that one."""
    text = "".join(map(chr, ids))
    if first := re.search(f"{chr(TURN_START)}assistant\n(?={ANSWER.pattern})", text):
        return range(first.end())
    return range(len(ids) - len(last_answer.encode()) - int(ids[-1] == TURN_END))


def _log_probs_alone(seen: Pass, processor: Qwen, temperature: float) -> Any:
    """Give the sample to Transformers' own model. The tokens law checks the positions."""
    import torch

    ids, positions = torch.tensor(seen.ids)[None], torch.tensor(seen.positions)[:, None]
    inputs = {name: torch.tensor(value) for name, value in seen.inputs.items()}
    # Without a mask, Transformers 4 takes an image's positions for the starts of packed samples.
    inputs["attention_mask"] = torch.ones_like(ids)
    with torch.no_grad():
        output = tiny_model(processor)(ids, position_ids=positions, use_cache=False, **inputs)
    logits = output.logits[0, :-1] / temperature
    return logits.log_softmax(dim=-1).gather(1, ids[0, 1:, None])[:, 0].numpy()
