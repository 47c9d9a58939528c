"""Users' datasets, as each framework takes them."""

import json

from pixelproof.staging.encoding import encode


def picture(folder, name, seed=0, size=(56, 56), mode="RGB", format="PNG", orientation=1):
    path = folder / "images" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode(seed, size, mode, format, orientation))
    return path


def record(target, image, text="What is this?"):
    """`image` is a path, or a string to be used as it is."""
    if target == "verl":
        return {
            "prompt": [{"role": "user", "content": f"<image>{text}"}],
            "images": [{"image": str(image)}],
        }
    if target == "unirl":
        return {
            "prompt": text,
            "media": [{"modality": "image", "role": "condition", "uri": str(image)}],
        }
    if target in ("trl", "ms-swift"):
        question = {"role": "user", "content": text if target == "trl" else f"<image>{text}"}
        return {
            "messages": [question, {"role": "assistant", "content": "Yes."}],
            "images": [str(image)],
        }
    url = image if isinstance(image, str) else image.as_uri()
    parts = [{"type": "image_url", "image_url": {"url": url}}, {"type": "text", "text": text}]
    return {"messages": [{"role": "user", "content": parts}]}


def save(folder, target, records, name=None):
    path = folder / (name or ("train.parquet" if target == "verl" else "train.jsonl"))
    if path.suffix == ".parquet":
        import pyarrow.parquet

        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    else:
        path.write_bytes(
            "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records).encode()
        )
    return path


def task(text, *images, **columns):
    """A row for VERL's default reward. An image is a path, or an entry with its options."""
    entries = [each if isinstance(each, dict) else {"image": str(each)} for each in images]
    return {
        "data_source": "openai/gsm8k",
        "prompt": [{"role": "user", "content": "<image>" * len(images) + text}],
        "reward_model": {"ground_truth": "1"},
        **({"images": entries} if images else {}),
        **columns,
    }


def model(folder, processor):
    """Write the files of a model without weights."""
    folder.mkdir()
    for name, content in processor.files().items():
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_text(text, encoding="utf-8")
    return folder
