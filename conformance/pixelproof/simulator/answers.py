"""The model behind an inference server: each answer is the name of its rollout.

A name such as `012n003` is the row's tag and a count. It leads from a trained sample back to the
request that was answered.
"""

import json
import re
from collections import Counter
from typing import Any
from zlib import crc32

from pixelproof.api.job import Job, RowInput, chat
from pixelproof.api.observation import Returned
from pixelproof.api.tensors import Request, Turn
from pixelproof.api.trainer import SHARED_TAG, Visit, row_tagged_in
from pixelproof.processors.chat import TOOLS_PROMPT
from pixelproof.processors.processor import Processor
from pixelproof.simulator.events import report

TOOL = "look"
ANSWER = re.compile(r"(\d{3}n(\d{3}))x*")
NAME_LENGTH = len("012n003")
_MOST_GROUPS = 24  # of one row's samples, in one start of a job


class Script:
    """Answers the requests of one job, and calls the tool while that has replies."""

    def start(self, job: Job, processor: Processor, earlier_starts: int = 0) -> None:
        self.processor, self._rows = processor, {row.id: row for row in job.rows}
        training = self._training = job.training
        self.temperature = training.temperature
        self.interrupts = bool(job.trainer and job.trainer.is_asynchronous)
        self.weights_change = bool(job.trainer and "log-probs" in job.trainer.waived(training))
        rows = sum(not row.validation for row in job.rows)
        self.has_several_steps = training.batch < rows and not training.stops
        # Each start of a job has names of its own.
        self._first_number = earlier_starts * training.samples * _MOST_GROUPS
        self._rollouts = Counter[int | None]()  # by the tag in the prompt
        self._tool_calls = Counter[str]()
        self._finished: set[str] = set()  # the rollouts whose tool has nothing more to say
        self._latest: dict[str, Visit] = {}  # of each rollout
        self.requests: dict[str, Request] = {}  # the same

    def answer(self, request: Request) -> str:
        """Return the answer, or the rest of one that the request has begun."""
        row = _row_in(request)
        if begun := self.begun(request):
            visit = self._latest[begun]._replace(stage="resumed")
            report(Returned(row, request=request, visit=visit))
            return visit.answer.removeprefix(begun)
        name = self._name_for(row, request)
        sample = self._sample_of(name)
        if Turn("system", TOOLS_PROMPT) in request.turns and name not in self._finished:
            replies = self._tool_calls[name]
            call = json.dumps({"name": TOOL, "arguments": {"rollout": name}})
            answer = f"{name}{'.' * replies}<tool_call>{call}</tool_call>"
            visit = Visit("server", answer, sample, replies)
        else:
            visit = Visit(
                "server", name + "x" * sample * (not self._training.equal_answers), sample
            )
        self.requests[name], self._latest[name] = request, visit
        report(Returned(row, request=request, visit=visit))
        return visit.answer

    def begun(self, request: Request) -> str:
        """Return the name of the rollout, if the request ends in the start of its answer."""
        last = request.turns[-1] if request.turns else Turn("user", "")
        return last.content if last.role == "assistant" and last.content in self._latest else ""

    def score(self, request: Request) -> None:
        """Note a request for the log-probs of a whole rollout, as a teacher gets."""
        answer = next(
            (turn.content for turn in request.turns[::-1] if turn.role == "assistant"), ""
        )
        name = ANSWER.match(answer)
        visit = Visit("teacher", answer, self._sample_of(name[1]) if name else 0)
        report(Returned(_row_in(request), request=request, visit=visit))

    def tool_reply(self, row: int, name: str) -> dict[str, Any]:
        """Return the next reply for a rollout. Each sample of a row gets images of its own."""
        replies = tool_replies(self._rows[row], self._sample_of(name))
        self._tool_calls[name] += 1
        if self._tool_calls[name] >= len(replies):
            self._finished.add(name)
        return replies[self._tool_calls[name] - 1]

    def _name_for(self, row: int | None, request: Request) -> str:
        earlier = (ANSWER.match(turn.content) for turn in request.turns if turn.role == "assistant")
        if found := next(filter(None, earlier), None):
            return found[1]
        if row == SHARED_TAG and request.images:  # so that each row counts its own samples
            row = crc32(request.images[0].tobytes()) % SHARED_TAG
        self._rollouts[row] += 1
        return f"{row or 0:03d}n{self._first_number + self._rollouts[row] - 1:03d}"

    def _sample_of(self, name: str) -> int:
        return int(name.partition("n")[2]) % self._training.samples


SCRIPT = Script()  # a process runs one job at a time


def _row_in(request: Request) -> int | None:
    return row_tagged_in("".join(turn.content for turn in request.turns))


def tool_replies(row: RowInput, sample: int = 0) -> list[dict[str, Any]]:
    """Return the text and the images of each of a row's tool messages."""
    own = (
        row._replace(images=row.later_samples[sample - 1]) if sample and row.later_samples else row
    )
    replies = []
    for message in chat(own, lambda image: {"image": image.value}):
        if message["role"] == "tool":
            images = [part["image"] for part in message["content"] if "image" in part]
            text = "".join(part.get("text", "") for part in message["content"])
            replies.append({"text": text, "image": images} if images else {"text": text})
    return replies
