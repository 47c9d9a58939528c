"""TRL: its vision collators, and GRPO's way of shuffling a batch of pixel values."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

from pixelproof import (
    GEMMA3,
    INTERNVL,
    QWEN2_5_VL,
    Call,
    DataFormat,
    Job,
    Limit,
    Processor,
    Reader,
    Returned,
    RowInput,
    StoredRow,
    Surface,
    Target,
    chat,
    framework,
)
from pixelproof.api.data_format import ROW, JobOptions, Place, Staged, TracedRow
from pixelproof.api.scenario import MARK
from pixelproof.api.tensors import Tokens
from pixelproof.audit.readers.chats import (
    items_in,
    list_flaw,
    marks_flaw,
    messages_flaw,
    parts_in,
    text_in,
)
from pixelproof.processors.chat import row_answered
from pixelproof.processors.clip_model import UNRESIZED_CLIP
from pixelproof.processors.qwen import QWEN_ASPECT

ExampleFormat = Literal["messages", "completion", "chosen", "rejected"]


def example(row: RowInput, format: ExampleFormat) -> dict[str, Any]:
    """Write a row. TRL puts the images before a plain text, and elsewhere where parts say so."""
    is_plain = [turn.content for turn in row.messages] == [MARK * len(row.images) + row.text]
    prompt = (
        [{"role": "user", "content": row.text}]
        if is_plain
        else chat(row, lambda _: {"type": "image"})
    )

    def answer() -> list[dict[str, Any]]:
        content = row.answer if is_plain else [{"type": "text", "text": row.answer}]
        return [{"role": "assistant", "content": content}]

    images = {"images": [image.value for image in row.images]}
    if format == "messages":
        return {"messages": prompt + answer(), **images}
    if format == "completion":
        return {"prompt": prompt, "completion": answer(), **images}
    return {"prompt": prompt, "chosen": answer(), "rejected": answer(), **images}


def collator_class(*, is_paired: bool) -> Any:
    from trl.trainer.dpo_trainer import DataCollatorForVisionPreference
    from trl.trainer.sft_trainer import DataCollatorForVisionLanguageModeling

    return DataCollatorForVisionPreference if is_paired else DataCollatorForVisionLanguageModeling


def collator(processor: Processor, format: ExampleFormat) -> Call:
    is_paired, loaded = format in ("chosen", "rejected"), processor.load()
    kind = collator_class(is_paired=is_paired)

    def tokens_of(batch: Any, index: int) -> Tokens:
        types = batch.get("mm_token_type_ids", batch.get("token_type_ids"))
        return processor.tokens(
            batch["input_ids"][index],
            attention_mask=batch["attention_mask"][index],
            token_types=None if types is None else types[index],
        )

    def returned(rows: list[RowInput], limit: int | None) -> list[Returned]:
        examples = [example(row, format) for row in rows]
        with framework(examples):
            batch = kind(loaded, **{"max_length": limit} if limit else {})(examples)
        tokens = [tokens_of(batch, index) for index in range(len(batch["input_ids"]))]
        # A preference batch contains each row twice: all the chosen, then all the rejected.
        given = rows * 2 if is_paired else rows
        if limit:  # a cut may take the answer or a span, and then only places tell the rows apart
            found = processor.read_batch(
                [r.id for r in given], batch, [len(r.images) for r in given]
            )
            found = list(map(with_tokens, found, tokens))
        else:
            found = processor.read_batch(list(map(row_answered, tokens)), batch, tokens)
        halves = {"chosen": found[: len(found) // 2], "rejected": found[len(found) // 2 :]}
        return halves.get(format, found)

    return lambda job: [row for shard in job.shards for row in returned(shard, job.limit)]


def with_tokens(row: Returned, tokens: Tokens) -> Returned:
    return row._replace(tensors=row.tensors and row.tensors._replace(tokens=tokens))


def grpo_shuffle(processor: Processor) -> Call:
    import torch
    from trl.trainer.utils import (
        shuffle_sequence_dict,
        split_pixel_values_by_grid,
        split_tensor_dict,
        unsplit_pixel_values_by_grid,
    )

    image_processor = processor.load().image_processor

    def generation_batch(rows: list[RowInput]) -> dict[str, Any]:
        """Make the batch that GRPOTrainer has after generating, with only what images need."""
        batch = {"prompt_ids": torch.tensor([row.id for row in rows])}
        if images := [image.value for row in rows for image in row.images]:
            counts = [len(row.images) for row in rows]
            with framework():
                batch |= dict(image_processor(images, return_tensors="pt"), num_images=counts)
            if "num_patches" in batch:
                tiles = torch.split(batch.pop("num_patches"), counts)
                batch["num_tiles"] = [int(each.sum()) for each in tiles]
        return batch

    def call(job: Job) -> Iterator[Returned]:
        """Call the four helpers in the order of GRPOTrainer._prepare_inputs."""
        steps = next(n for n in range(len(job.shards), 0, -1) if len(job.rows) % n == 0)
        batch = generation_batch(job.rows)
        torch.manual_seed(0)
        with framework(batch):
            shuffled = shuffle_sequence_dict(split_pixel_values_by_grid(batch))
            parts = list(map(unsplit_pixel_values_by_grid, split_tensor_dict(shuffled, steps)))
        by_id = {row.id: row for row in job.rows}
        for part in parts:
            ids = part["prompt_ids"].tolist()
            sizes = [image.size for number in ids for image in by_id[number].images]
            counts = part.get("num_images", [0] * len(ids))
            yield from processor.read_batch(ids, part, counts, sizes=sizes)

    return call


def stored_row(column: str, record: Any, options: JobOptions) -> StoredRow:
    is_single = record.get("image") is not None
    images: list[Place] = [("image",)] if is_single else items_in(record, "images")
    if flaw := list_flaw(record, "images"):
        return StoredRow(flaw=flaw)
    if column == "prompt" and isinstance(record[column], str):  # it has the model's own tokens
        return StoredRow(unchecked="a prompt as plain text needs the model's own processor")
    if flaw := messages_flaw(record, column, "TRL"):
        return StoredRow(images, flaw=flaw)
    text = text_in(record, column)
    parts = sum(1 for _, part in parts_in(record, column) if part.get("type") == "image")
    marks = parts or (len(images) if images else text.count(MARK))
    return StoredRow(images, text, flaw=marks_flaw(marks, len(images)))


def audit_reader(options: JobOptions, *, is_paired: bool) -> Reader:
    """Load the files with `datasets`, as TRL's scripts do, and collate their rows."""
    import datasets

    collate = collator_class(is_paired=is_paired)(QWEN2_5_VL.load())

    def load(files: list[str]) -> Any:
        kinds = ["parquet" if file.endswith(".parquet") else "json" for file in files]
        with framework():
            pairs = zip(kinds, files, strict=True)
            parts = [datasets.load_dataset(kind, data_files=file)["train"] for kind, file in pairs]
            return datasets.concatenate_datasets(parts)

    def traced(dataset: Any, index: int, number: int) -> TracedRow:
        try:
            with framework():
                batch = collate([dataset[index]])
        except Exception as error:
            return TracedRow(Returned(number, error=error))
        images = QWEN2_5_VL.read(number, batch).images
        own = images[: len(images) // 2] if is_paired else images  # a pair has each image twice
        return TracedRow(Returned(number, own), batch["input_ids"].shape[1])

    def read(staged: Staged) -> Iterator[TracedRow]:
        dataset = load(staged.files)
        return (traced(dataset, at, n) for at, n in enumerate(dataset[ROW]) if n in staged.records)

    def batch(staged: Staged) -> list[Returned]:
        collate(list(load(staged.files)))
        return []

    settings = {"processor": "a stand-in for Qwen2.5-VL"}
    return Reader(read, load=load, batch=batch, settings=settings, stand_in=True)


def data_format(surface: str, format: ExampleFormat) -> DataFormat:
    return DataFormat(
        surface=surface,
        containers=("parquet", "jsonl", "json"),
        columns=(format,),
        record=partial(example, format=format),
        row=partial(stored_row, "messages" if format == "messages" else "prompt"),
        connect=partial(audit_reader, is_paired=format == "chosen"),
        joins_files=True,
    )


SFT, DPO = "DataCollatorForVisionLanguageModeling", "DataCollatorForVisionPreference"
APIS = {
    "messages": f"{SFT}, messages",
    "completion": f"{SFT}, completions",
    "chosen": f"{DPO}, chosen half",
    "rejected": f"{DPO}, rejected half",
}
QWEN_FORMATS: dict[str, ExampleFormat] = {
    "sft-messages": "messages",
    "sft-completion": "completion",
    "dpo-chosen": "chosen",
    "dpo-rejected": "rejected",
}
GEMMA_FORMATS: dict[str, ExampleFormat] = {"sft-gemma": "completion", "dpo-gemma": "rejected"}
GRPO = "split_pixel_values_by_grid, shuffle_sequence_dict, split_tensor_dict, unsplit"
IMAGES_KEY = "its docstring: each example has an `images` key that contains a list of images"
SPLITS = "its docstring: it splits pixel_values into one tensor for each sample"
PIL_BATCH: dict[str, Any] = {"layer": "batch", "forms": ("pil",), "versions": ">=1"}

SURFACES = (
    *(
        Surface(
            name=name,
            api=APIS[format],
            connect=partial(collator, QWEN2_5_VL, format),
            claim=IMAGES_KEY,
            processor=QWEN2_5_VL,
            chat=("messages",),
            overlong="cuts",
            limits=(QWEN_ASPECT,),
            effort=0.6,
            crowd=32,
            uses=() if format == "messages" else ("prompt collator",),
            without_sweeps=() if format == "messages" else ("huge",),
            **PIL_BATCH,
        )
        for name, format in QWEN_FORMATS.items()
    ),
    # Gemma 3 marks its images in token_type_ids, which the collators handle by other code.
    *(
        Surface(
            name=name,
            api=f"{APIS[format]}, with Gemma 3",
            connect=partial(collator, GEMMA3, format),
            claim=IMAGES_KEY,
            processor=GEMMA3,
            chat=("messages",),
            overlong="cuts",
            effort=0.3,
            crowd=8,
            uses=("prompt collator",),
            without_sweeps=("looks", "huge"),
            **PIL_BATCH,
        )
        for name, format in GEMMA_FORMATS.items()
    ),
    Surface(
        name="grpo-qwen",
        api=f"{GRPO}, with a grid",
        connect=partial(grpo_shuffle, QWEN2_5_VL),
        claim=SPLITS,
        resizes={"pil": QWEN2_5_VL.resize},
        limits=(QWEN_ASPECT,),
        effort=0.6,
        crowd=32,
        without_sweeps=("huge",),
        **PIL_BATCH,
    ),
    Surface(
        name="grpo-clip",
        api=f"{GRPO}, without a grid",
        connect=partial(grpo_shuffle, UNRESIZED_CLIP),
        claim=SPLITS,
        limits=(Limit("mixed-sizes", "CLIP without resizing stacks the images of a batch"),),
        crowd=32,
        uses=("CLIPImageProcessor",),
        without_sweeps=("huge",),
        **PIL_BATCH,
    ),
    Surface(
        name="grpo-tiles",
        api=f"{GRPO}, with InternVL's tiles",
        connect=partial(grpo_shuffle, INTERNVL),
        claim=SPLITS,
        processor=INTERNVL,
        effort=0.3,
        crowd=8,
        without_sweeps=("looks", "huge"),
        **PIL_BATCH,
    ),
)
TARGET = Target(
    name="trl",
    module="trl",
    releases=("1.10.0", "1.20.0"),
    shared=True,
    formats=(
        data_format("sft-messages", "messages"),
        data_format("sft-completion", "completion"),
        data_format("dpo-chosen", "chosen"),
    ),
    surfaces=SURFACES,
)
