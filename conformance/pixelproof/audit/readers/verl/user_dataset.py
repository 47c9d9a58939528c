"""What the readers of RL's and SFT's files share: the job's settings, model and length limit."""

import re
from typing import Any

from pixelproof import Reader, Returned, framework
from pixelproof.api.data_format import JobOptions, TracedRow
from pixelproof.audit.readers.token_counts import areas_in
from pixelproof.audit.readers.verl import launch
from pixelproof.audit.readers.verl.launch import Launcher, data_settings, given, setting
from pixelproof.audit.readers.verl.made_rows import MadeRecords
from pixelproof.audit.readers.verl.user_model import load_model

NO_LIMIT = 10**9
# The only settings that a report shows: others in a launch command may be secrets.
_ECHOED = (
    *("prompt_key", "messages_key", "image_key", "video_key", "filter_overlong_prompts"),
    *("truncation", "pad_mode", "image_patch_size", "tool_config_path", "function_tool_path"),
    *("apply_chat_template_kwargs", "mm_processor_kwargs"),
)


class UserDataset:
    class_name: str  # VERL's own

    def __init__(self, trainer: Launcher, options: JobOptions) -> None:
        self.trainer, self.options = trainer, options
        self.made = MadeRecords(options)
        self.launched = launch.job_config(trainer, options)
        self.data, self.limit = data_settings(trainer, options), options.max_prompt_length
        named = launch.launched_model(trainer, options)
        trusts = (
            setting(self.launched, f"{k}.trust_remote_code") for k in ("data", trainer.model_key)
        )
        self.model = load_model(options.processor, named, trust_remote_code=any(trusts))
        self.processor, self.tokenizer = self.model.processor, self.model.tokenizer
        self.templated = self.processor or self.tokenizer
        custom = setting(self.launched, f"{trainer.model_key}.custom_chat_template")
        templates = custom, self.templated.chat_template, self.tokenizer.chat_template
        self.templated.chat_template = next(filter(None, templates), None)
        self.notes = [
            f"data.{key} was not applied: all the rows were checked."
            for key in ("train_max_samples", "val_max_samples")
            if (self.data.get(key) or 0) > 0
        ]
        if named and not self.model.is_known:
            self.notes.append(f"No stand-in is of the family of {named}, so its tokens may differ.")
        if variables := [e.partition("=")[0] for e in options.overrides if launch.is_variable(e)]:
            self.notes.append(f"Environment variables were not applied: {', '.join(variables)}.")

    def config(self, **settings: Any) -> Any:
        from omegaconf import OmegaConf

        # No row is truncated, so the exception gives the length of each long one.
        ours = {"filter_overlong_prompts_workers": 0, "use_shm": False, "truncation": "error"}
        return OmegaConf.create(self.data | ours | settings)

    def reader(self, read: Any, replaced: str = "", **others: Any) -> Reader:
        trainer, options = self.trainer, self.options
        settings = {
            "through": options.dataset_class or self.class_name,
            "processor": self.model.name,
            "defaults": f"VERL's {trainer.config_name}",
            **({"config": options.config} if options.config else {}),
            **({"batch size": str(self.batch_size())} if self.batch_size() else {}),
            f"data.{trainer.limit_key}": str(self.limit or "none given"),
            **{
                f"data.{k}": str(self.data[k])
                for k in _ECHOED
                if self.data.get(k) not in (None, {})
            },
            **({"replaced in the rehearsal": replaced} if replaced else {}),
        }
        return Reader(
            read,
            settings=settings,
            notes=self.notes,
            default_limit=data_settings(trainer, JobOptions())[trainer.limit_key],
            stand_in=self.model.is_stand_in,
            batch_size=self.batch_size(),
            most_rows=max(self.data.get("train_max_samples") or 0, 0) or None,
            refusal=self.model.refusal,
            **{"limit": self.limit, **others},
        )

    def batch_size(self) -> int:
        """VERL's default counts only where the launch command names the training files too."""
        if self.options.train_files:
            return int(self.data.get("gen_batch_size") or self.data["train_batch_size"])
        keys = "data.gen_batch_size", "data.train_batch_size"
        return int(next(filter(None, (given(self.trainer, self.options, k) for k in keys)), 0))

    def tokenized(self, dataset: Any, index: int) -> tuple[Any, Exception | None]:
        """Get an item whole, with the exception that its length has caused, if any."""
        attribute = self.trainer.limit_key
        try:
            with framework():
                return dataset[index], None
        except Exception as error:
            length = re.search(r"(?:sequence_length=|Prompt length )(\d+)", str(error))
            if not length:
                raise
            usual = getattr(dataset, attribute)
            setattr(dataset, attribute, int(length[1]))
            try:
                return dataset[index], error if self.limit else None
            finally:
                setattr(dataset, attribute, usual)

    def measured(self, returned: Returned, item: Any, too_long: Exception | None) -> TracedRow:
        """Report a tokenized item, and what the job's `truncation` does to it."""
        ids, side = item["input_ids"], self.data.get("truncation", "error")
        ids = ids[item["attention_mask"] == 1] if "attention_mask" in item else ids
        pads = (
            getattr(self.processor, f"{medium}_token_id", None) for medium in ("image", "video")
        )
        image_tokens = sum(map(ids.tolist().count, pads))
        if not (too_long and self.limit):
            areas = areas_in(item.get("multi_modal_inputs") or {}, self.processor)
            return TracedRow(returned, len(ids), image_tokens=image_tokens, areas=areas)
        row = TracedRow(returned, len(ids), overlong=True, image_tokens=image_tokens)
        if side == "error":
            return row._replace(returned=Returned(returned.id, error=too_long))
        from_left = side == "left" and self.data.get("pad_mode") != "no_padding"
        lost = ids[: -self.limit] if from_left else ids[self.limit :]
        if getattr(self.processor, "image_token_id", None) in lost.tolist():
            said = f"truncation={side} cuts an image's tokens and keeps its pixels"
            return row._replace(output=said)
        return row._replace(is_cut=True, output=f"truncation={side} cuts {len(lost)} tokens")
