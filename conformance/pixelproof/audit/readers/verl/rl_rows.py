"""A user's files through RLHFDataset or their own class, and then through the job's reward."""

import io
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from functools import cached_property, partial
from math import log2
from typing import Any

from pixelproof import Flaw, Reader, Returned, framework
from pixelproof.api.data_format import (
    ROW,
    JobOptions,
    RemadeRow,
    Remake,
    Staged,
    TracedRow,
)
from pixelproof.api.errors import UsageError
from pixelproof.audit.readers.placeholders import unwritten_media, with_flaw
from pixelproof.audit.readers.token_counts import Media, TokenCounter
from pixelproof.audit.readers.verl import launch, made_rows
from pixelproof.audit.readers.verl.forecasts import rl_forecasts
from pixelproof.audit.readers.verl.launch import RL, given, setting
from pixelproof.audit.readers.verl.outcomes import prompt_limits, rehearse, token_budget
from pixelproof.audit.readers.verl.rewards import Reward, Scored
from pixelproof.audit.readers.verl.small_job import has_reward_model, replaced_settings
from pixelproof.audit.readers.verl.user_dataset import NO_LIMIT, UserDataset
from pixelproof.frameworks.verl.event_loop import run_async
from pixelproof.processors.clip_tensors import fetched_clip
from pixelproof.simulator.launch_command import configured

_PADDED_LENGTH = 32_768  # where a dataset pads and no limit was given; a longer row is read again
_SKIPPED = "Error processing one of the samples, skipping..."
# From 0.7 an item contains messages, which the agent loop opens by the first of these that exists.
_OPENERS = ("process_multi_modal_info", "process_vision_info", "_process_multi_modal_info")
_ROLLOUT = "actor_rollout_ref.rollout"
_VERLS_LOOPS = ("single_turn_agent", "tool_agent")
_NO_TOOLS = Flaw(
    "the job has tools, and the row goes to an agent loop that runs none",
    f"Set {_ROLLOUT}.agent.default_agent_loop=tool_agent, or give the row an agent_name.",
)
_COUNTS_TOOLS = Flaw(
    "the length filter counts tools that the row never gets",
    "Raise the limit by the length of their schemas.",
)


class _RlJob(UserDataset):
    class_name = "RLHFDataset"

    def __init__(self, options: JobOptions) -> None:
        from verl.utils.dataset.rl_dataset import RLHFDataset

        super().__init__(RL, options)
        if not options.has_launch_command:
            self.data["filter_overlong_prompts"] = True
        self.has_messages = any(hasattr(RLHFDataset, name) for name in _OPENERS)
        if options.dataset_class and not self.has_messages:
            raise UsageError("the audit cannot honour data.custom_cls before VERL 0.7")
        self.limits = []  # on a prompt's tokens, in a job that can be rehearsed
        if hasattr(RLHFDataset, _OPENERS[0]):  # from 0.8
            filtered = [self.data[RL.limit_key]] if self.data["filter_overlong_prompts"] else []
            self.limits = [*prompt_limits(self.launched), *filtered]
        self.is_rehearsed = bool(self.limits) and options.has_launch_command
        if not self.is_rehearsed:
            needs = "a launch command" if self.limits else "VERL 0.8 or newer"
            self.notes.append(f"The agent loop and the reward were not run. That needs {needs}.")
        sizer = getattr(self.processor, "image_processor", None)
        self.counter = sizer and TokenCounter(
            self.processor, self.data.get("mm_processor_kwargs") or {}
        )
        self.patch = getattr(sizer, "patch_size", 14)
        self.filter_patch = self.data.get("image_patch_size") or self.patch
        if self.filter_patch != self.patch and self.data["filter_overlong_prompts"]:
            self.notes.append(
                f"data.image_patch_size is {self.filter_patch} and the processor's {self.patch}, "
                f"so the filter miscounts image tokens. Set data.image_patch_size={self.patch}."
            )

    @cached_property
    def kind(self) -> Any:
        from verl.utils.dataset import rl_dataset

        is_own = self.options.dataset_class
        return rl_dataset.get_dataset_class(self.config()) if is_own else rl_dataset.RLHFDataset

    @cached_property
    def job_config(self) -> Any:
        """The user's configuration, with the one model that we have in place of theirs."""
        model, folder = RL.model_key, self.model.folder
        paths = {f"{model}.path": folder, f"{model}.tokenizer_path": None}
        if self.model.is_stand_in:
            paths[f"{model}.hf_config_path"] = None
        if given(RL, self.options, "critic.model.path"):
            paths |= {"critic.model.path": folder, "critic.model.tokenizer_path": folder}
        return configured(self.launched, paths)

    @cached_property
    def reward(self) -> Reward | None:
        """None, where only a whole job can tell which reward a row gets."""
        legacy = ("custom_reward_function.path", "reward_model.reward_manager")
        others = (*legacy, f"{_ROLLOUT}.agent.agent_loop_manager_class")
        if has_reward_model(self.launched) or any(setting(self.launched, key) for key in others):
            return None
        return Reward(self.job_config, self.tokenizer)

    @cached_property
    def default_loop(self) -> str:
        return str(setting(self.launched, f"{_ROLLOUT}.agent.default_agent_loop"))

    @cached_property
    def has_tools(self) -> bool:
        turns = setting(self.launched, f"{_ROLLOUT}.multi_turn")
        is_off = given(RL, self.options, f"{_ROLLOUT}.multi_turn.enable") is False
        return bool(not is_off and (turns.tool_config_path or turns.get("function_tool_path")))

    @cached_property
    def data_config(self) -> Any:
        return self.config()

    def open(self, files: list[str], *, filter: bool) -> Any:
        config = self.config(
            filter_overlong_prompts=filter, max_prompt_length=self.limit or NO_LIMIT
        )
        others = {"max_samples": -1} if self.options.dataset_class else {}
        with framework():
            dataset = self.kind(
                data_files=list(files),
                tokenizer=self.tokenizer,
                config=config,
                processor=self.processor,
                **others,
            )
        dataset.max_prompt_length = self.limit or _PADDED_LENGTH
        return dataset

    def read(self, staged: Staged) -> Iterator[TracedRow]:
        said = io.StringIO()
        with redirect_stdout(said), redirect_stderr(said):
            dataset = self.open(staged.files, filter=self.data["filter_overlong_prompts"])
        return self._rows(dataset, staged, said.getvalue().split(_SKIPPED)[1:])

    def remake(self, file: str, rows: int) -> Remake:
        whole = kept = made_rows.numbered(partial(self.open, [file], filter=False), {file: rows})
        if self.data["filter_overlong_prompts"]:
            kept = made_rows.numbered(partial(self.open, [file], filter=True), {file: rows})
        indexes, dropped = made_rows.index_by_row(whole, rows), made_rows.filtered_out(whole, kept)

        def remade(number: int, record: Any) -> RemadeRow:
            if indexes is None or dropped is None:
                return made_rows.untied(whole, rows)
            if number not in indexes:
                return RemadeRow()
            return self._remade(whole, indexes[number], number, record, indexes[number] in dropped)

        return remade

    def _remade(
        self, whole: Any, index: int, number: int, record: Any, is_dropped: bool
    ) -> RemadeRow:
        """Take the item only once: a class may draw at random."""
        from verl.utils.dataset.rl_dataset import RLHFDataset

        try:
            with framework():
                item = whole[index]
            made = self.made.record(record, item["raw_prompt"])
            other = self.made.other_row(number, record, item["raw_prompt"])
        except Exception as error:
            failed = TracedRow(Returned(number, error=error))
            made = self.made.record(record, [{"role": "user", "content": ""}])
            return RemadeRow(made, lambda: _as_dropped(failed) if is_dropped else failed)
        own_classes = (kind for kind in self.kind.__mro__ if kind is not RLHFDataset)
        opens_media = any(name in vars(kind) for kind in own_classes for name in _OPENERS)
        is_own_way = opens_media or item.get("agent_name", self.default_loop) not in _VERLS_LOOPS

        def trace() -> TracedRow:
            if is_dropped:
                return self._dropped(whole, item, number)
            row = self._kept(whole, item, number)
            if other is not None:
                return row._replace(
                    flaw=made_rows.ANOTHER_IMAGE, output=f"it is that of row {other}"
                )
            return row._replace(unchecked=made_rows.NOT_COMPARED if is_own_way else "")

        return RemadeRow(made, trace)

    def _rows(self, dataset: Any, staged: Staged, tracebacks: list[str]) -> Iterator[TracedRow]:
        kept = list(dataset.dataframe[ROW])
        for index, number in enumerate(kept):
            if number in staged.records:
                yield self._traced(dataset, index, number, self._kept)
        if staged.records.keys() - set(kept):
            yield from self._lost(self.open(staged.files, filter=False), set(kept), tracebacks)

    def _lost(self, whole: Any, kept: set[int], tracebacks: list[str]) -> Iterator[TracedRow]:
        """Tell why the filter dropped each row. Its tracebacks come in order, and name none."""
        numbers = ((at, n) for at, n in enumerate(whole.dataframe[ROW]) if n not in kept)
        lost = [_as_dropped(self._traced(whole, at, n, self._dropped)) for at, n in numbers]
        raised = [row for row in lost if row.output]
        if len(raised) != len(tracebacks):
            raised = [row for row in lost if row.output or not row.overlong]
        ids = (row.returned.id for row in raised)
        said = dict(zip(ids, tracebacks, strict=True)) if len(raised) == len(tracebacks) else {}
        for row in lost:
            output = said.get(row.returned.id, row.output)
            is_long = row.overlong or bool(self.limit and row.tokens is None and not output)
            yield row._replace(output=output, overlong=is_long)

    def _traced(
        self, dataset: Any, index: int, number: int, follow: Callable[[Any, Any, int], TracedRow]
    ) -> TracedRow:
        try:
            if self.has_messages:
                with framework():
                    item = dataset[index]
                return follow(dataset, item, number)
            item, too_long = self.tokenized(dataset, index)
        except Exception as error:
            return TracedRow(Returned(number, error=error))
        media = item["multi_modal_data"]
        clips = list(map(fetched_clip, media.get("video") or ()))
        return self.measured(
            Returned(number, media.get("image") or [], clips=clips), item, too_long
        )

    def _kept(self, dataset: Any, item: Any, number: int) -> TracedRow:
        return self._opened(item, number, self.patch, self._tools_for(dataset, item))

    def _dropped(self, whole: Any, item: Any, number: int) -> TracedRow:
        """Count the tokens as the filter does too."""
        opened = partial(self._opened, item, number, is_scored=False)
        tools, schemas = self._tools_for(whole, item), getattr(whole, "tool_schemas", None)
        row = opened(self.patch, tools)
        if schemas and not (tools or row.overlong):
            as_filtered = opened(self.patch, schemas)
            if as_filtered.overlong:  # only a real tokenizer can tell that
                row = as_filtered if self.model.is_stand_in else row._replace(flaw=_COUNTS_TOOLS)
        if self.filter_patch != self.patch and row.tokens:
            counted = opened(self.filter_patch, tools).tokens
            row = row._replace(tokens=max(row.tokens, counted or 0))
        return _as_dropped(row)

    def _tools_for(self, dataset: Any, item: Any) -> Any:
        """Return the schemas that a row's agent loop writes into its prompt."""
        is_single_turn = item.get("agent_name", self.default_loop) == _VERLS_LOOPS[0]
        return None if is_single_turn else getattr(dataset, "tool_schemas", None)

    def _opened(
        self, item: Any, number: int, patch: int, tools: Any, *, is_scored: bool = True
    ) -> TracedRow:
        """Open a row's media as the agent loop does, count its tokens, and ask the reward."""
        messages, images, videos, unwritten = item["raw_prompt"], None, None, None
        render = partial(self._rendered, tools)
        try:
            if self.processor:
                opener = next(getattr(self.kind, n) for n in _OPENERS if hasattr(self.kind, n))
                with framework():
                    images, videos, *_ = run_async(opener(messages, patch, self.data_config))
                unwritten = unwritten_media(messages, render)
            ids, media = self._count(render(messages), images or [], videos or [])
        except Exception as error:  # the rehearsal shows whether that ends the job
            group_key = type(error).__name__ if self.is_rehearsed else ""
            return TracedRow(Returned(number, error=error), group_key=group_key, flaw=unwritten)
        returned = Returned(number, images or [], clips=list(map(fetched_clip, videos or ())))
        tokens = len(ids) + media.tokens
        exceeded = [
            bool(self.limit and tokens > limit) for limit in self.limits or [self.limit or 0]
        ]
        row = TracedRow(
            returned, tokens, any(exceeded), image_tokens=media.tokens, areas=media.areas
        )
        if not (self.is_rehearsed or (self.limits and row.overlong)):
            return with_flaw(row, unwritten)
        loop, scored = item.get("agent_name", self.default_loop), Scored("")
        if self.has_tools and "agent_name" not in item and loop == _VERLS_LOOPS[0]:
            row = row._replace(
                flaw=_NO_TOOLS, output=f"it goes to {loop}, and trains without tools"
            )
        if is_scored and not row.overlong and loop in _VERLS_LOOPS and self.reward:
            scored = self.reward.score(item, ids)
        return with_flaw(row, unwritten)._replace(
            group_key=repr((exceeded, scored.outcome, self._group_key(item, returned))),
            is_scored=scored.is_finite,
            reward_seconds=scored.seconds,
        )

    def _rendered(self, tools: Any, messages: Any) -> str:
        template = dict(self.data.get("apply_chat_template_kwargs") or {})
        template |= {"tools": tools} if tools else {}
        return str(
            self.templated.apply_chat_template(
                messages, add_generation_prompt=True, tokenize=False, **template
            )
        )

    def _count(self, text: str, images: list[Any], videos: list[Any]) -> tuple[list[int], Media]:
        ids = self.tokenizer(text, add_special_tokens=False)["input_ids"]
        if not (self.counter and (images or videos)):
            return ids, Media(0)
        return ids, self.counter.media(text, ids, images, videos)

    def _group_key(self, item: Any, returned: Returned) -> tuple[object, ...]:
        """Return what decides a row's way through the agent loop."""
        keys = "agent_name", "data_source", self.data.get("reward_fn_key")
        rates = {round(4 * log2(clip.rate)) for clip in returned.clips if clip.rate}
        media = len(returned.images), len(returned.clips), sorted(rates)
        return [str(item.get(key)) for key in keys], media


def _as_dropped(row: TracedRow) -> TracedRow:
    if row.returned.dropped:
        return row
    error = None if row.overlong else row.returned.error
    output = "".join(traceback.format_exception(error)) if error else ""
    return row._replace(
        returned=Returned(row.returned.id, dropped=True), output=output, group_key=""
    )


def rl_reader(options: JobOptions) -> Reader:
    job = _RlJob(options)
    load = None if options.dataset_class else partial(job.open, filter=False)
    reader = partial(job.reader, job.read, load=load, remake=job.remake, needs_validation=True)
    if not job.limits:
        return reader()
    config, is_complete = job.job_config, launch.is_complete(RL, options)
    limit, run_job = min(job.limits) if job.limit else None, partial(rehearse, config, is_complete)
    if not options.has_launch_command:
        return reader(limit=limit, rehearse=run_job)
    kind = job.processor.config.model_type if job.processor and job.model.is_known else ""
    return reader(
        limit=limit,
        rehearse=run_job,
        replaced=replaced_settings(config),
        budget=token_budget(config),
        forecasts=tuple(rl_forecasts(config, kind, is_complete=is_complete)),
    )
