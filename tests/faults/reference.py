"""Faults in the reference target: for each law, and for each class of input."""

import sys

from tests.faults.harness import REFERENCE, Fault

LIBRARY = "pixelproof/frameworks/reference/library.py"
TRAINING = "pixelproof/frameworks/reference/training_path.py"
CONVERT = 'return image.convert("RGB")'
RESIZE = "image.resize(size, Image.Resampling.BICUBIC)"
READ = "return (base / path).read_bytes()"
LOAD_ALL = '[load(source, base) for source in record.get("images") or []]'
PICTURES = "[sample.images for sample in samples]"
NAMES, LOOKS = "loader and sweep_names", "loader and sweep_looks"
SERVER = "server(prompt, images)"
# Text in the locale's encoding raises on Linux, and is garbled on Windows.
MISREAD = "text-changed" if sys.platform == "win32" else "crash"


def jpeg(quality):
    return f'file = io.BytesIO(); image.convert("RGB").save(file, "JPEG", quality={quality}); return Image.open(file)'


def renamed(expression):
    return READ, f"import unicodedata; path = {expression}; {READ}"


def damaged_if(condition):
    return CONVERT, f'return image.convert("RGB").rotate(180 if {condition} else 0)'


def cached_by(key):
    return CONVERT, f'return globals().setdefault(repr({key}), image.convert("RGB"))'


def in_batches_where(condition):
    is_alike = f"(lambda every: {condition})([i for s in samples for i in s.images])"
    return PICTURES, f"[s.images for s in (samples[::-1] if {is_alike} else samples)]"


# fmt: off
OF_LAWS = [
    Fault("swapped channels", REFERENCE, "reference-loader and (layouts or sizes or operations)", "pixels-changed",
          LIBRARY, CONVERT, 'return Image.merge("RGB", image.convert("RGB").split()[::-1])', law="pixels"),
    Fault("one changed pixel", REFERENCE, "reference-loader and (layouts or sizes or operations)", "pixels-changed",
          LIBRARY, CONVERT, 'image = image.convert("RGB"); image.putpixel((0, 0), (0, 0, 0)); return image', law="pixels"),
    Fault("JPEG re-encoding", REFERENCE, "reference-loader and (layouts or sizes or operations)", "pixels-changed",
          LIBRARY, CONVERT, jpeg(100), law="pixels"),
    Fault("photos are made small", REFERENCE, "reference-loader and (layouts or sizes or operations)", "resized",
          LIBRARY, CONVERT, 'image = image.convert("RGB"); image.thumbnail((512, 512)); return image', law="pixels"),
    Fault("resized images are flipped", REFERENCE, "reference-resizer and (layouts or sizes or operations)", "pixels-changed",
          LIBRARY, RESIZE, f"{RESIZE}.transpose(0)", law="pixels"),
    Fault("width and height are swapped", REFERENCE, "reference-resizer and (layouts or sizes or operations)", "resized",
          LIBRARY, RESIZE, "image.resize(size[::-1])", law="pixels"),
    Fault("a cache keyed on the base name", REFERENCE, "reference-loader and layouts", "wrong-image",
          LIBRARY, READ, 'return globals().setdefault("_" + Path(path).name, (base / path).read_bytes())', law="pixels"),
    Fault("plain paths are decoded", REFERENCE, "reference-loader and sweep_names", "wrong-image",
          LIBRARY, 'else source\n', 'else os.fsdecode(unquote_to_bytes(os.fsencode(source)))\n', law="pixels"),
    Fault("names are normalised", REFERENCE, "reference-dataset and sweep_names", "crash",
          LIBRARY, "(base / path)", '(base / __import__("unicodedata").normalize("NFKD", path.replace("(", "[")))', law="rows"),
    Fault("the last row is lost", REFERENCE, "reference-dataset and (layouts or sizes or operations)", "row-dropped",
          LIBRARY, "in records]", "in records[:-1] or records]", law="rows"),
    Fault("the first file is read twice", REFERENCE, "reference-dataset and (layouts or sizes or operations)", "row-added",
          LIBRARY, "map(Path, files)", "map(Path, files[:1] * (len(files) > 1) + files)", law="rows"),
    Fault("only one image is kept", REFERENCE, "reference-dataset and (layouts or sizes or operations)", "pixels-missing",
          LIBRARY, LOAD_ALL, f"{LOAD_ALL}[:1]", law="rows"),
    Fault("lines are split at U+2028", REFERENCE, "reference-dataset and data_files", "crash",
          LIBRARY, "in lines if", "in lines.read().splitlines() if", law="rows"),
    Fault("the locale's encoding", REFERENCE, "reference-dataset and data_files", MISREAD,
          LIBRARY, 'encoding="utf-8-sig"', "", law="rows"),
    Fault("text loses its accents", REFERENCE, "reference-dataset and data_files", "text-changed",
          LIBRARY, 'record["text"]', 'record["text"].encode("ascii", "ignore").decode()', law="rows"),
    Fault("only files are rotated", REFERENCE, "reference-loader and sweep_looks", "form-dependent",
          LIBRARY, CONVERT, 'from PIL import ImageOps; return (ImageOps.exif_transpose(image) if isinstance(source, str) and image.format == "JPEG" else image).convert("RGB")', law="form"),
    Fault("two rows exchange images", REFERENCE, "reference-batch and (layouts or sizes or operations)", "wrong-image",
          LIBRARY, "for sample in samples]\n        return", "for sample in samples[1::-1] + samples[2:]]\n        return", law="pixels"),
    Fault("padding to the batch", REFERENCE, "reference-batch and (layouts or sizes or operations)", "padded",
          LIBRARY, "[sample.images for sample in samples]", "[[i.crop((0, 0, max(j.width for s in samples for j in s.images), i.height)) for i in sample.images] for sample in samples]", law="company"),
    Fault("select sorts its indices", REFERENCE, "reference-batch and (layouts or sizes or operations)", "row-moved",
          LIBRARY, "ids, texts = [", "indices = sorted(indices); ids, texts = [", law="company"),
    Fault("concat extends in place", REFERENCE, "reference-batch and sweep_operations", "input-mutated",
          LIBRARY, "return Batch(self.ids + other.ids,", "joined = Batch(self.ids + other.ids, self.texts + other.texts, self.images + other.images); self.ids and self.images.extend(other.images[:1]); return joined; Batch(self.ids + other.ids,", law="repeat"),
    Fault("an unseeded shuffle", REFERENCE, "reference-dataset and (layouts or sizes or operations)", "unrepeatable",
          LIBRARY, "    return samples", '    return __import__("random").sample(samples, len(samples))', law="repeat"),
    Fault("a bad file becomes grey", REFERENCE, "reference-loader and (layouts or sizes or operations)", "wrong-image",
          LIBRARY, "def load_for_patches", 'def load(source, base=Path(), real=load):\n    try:\n        return real(source, base)\n    except OSError:\n        return Image.new("RGB", (56, 56), "grey")\n\n\ndef load_for_patches', law="bad rows"),
    Fault("truncated files are filled in", REFERENCE, "reference-loader and (layouts or sizes or operations)", "wrong-image",
          LIBRARY, "STEP = 28", "STEP = 28\nfrom PIL import ImageFile\nImageFile.LOAD_TRUNCATED_IMAGES = True", law="bad rows"),
    Fault("a missing file is left out", REFERENCE, "reference-dataset and (layouts or sizes or operations)", "pixels-missing",
          LIBRARY, 'or []]', 'or [] if "://" in source or source[:5] in ("data:", "file:") or (base / source).exists()]', law="bad rows"),
    Fault("a placeholder too few", REFERENCE, "trainer and sweep_sizes", "tokens-mismatch",
          TRAINING, "[prod(grid_of(image)) for", "[min(prod(grid_of(image)), 6) for", law="tokens"),
    Fault("a surplus patch", REFERENCE, "trainer and sweep_layouts", "tokens-mismatch",
          TRAINING, "list(map(patches_of, images))", "[*map(patches_of, images), patches_of(images[0])[:1]]", law="tokens"),
    Fault("a blank second frame", REFERENCE, "trainer and sweep_layouts", "pixels-changed",
          TRAINING, "[levels, levels]", "[levels, 0 * levels]", law="pixels"),
    Fault("types that mark the frame too", REFERENCE, "trainer and sweep_layouts", "tokens-mismatch",
          TRAINING, "(ids == IMAGE_PAD)", "(ids > 258)", law="tokens"),
    Fault("images go to the front", REFERENCE, "trainer and sweep_conversations", "image-moved",
          TRAINING, "encode_prompt(task.turns,", 'encode_prompt([Turn(t.role, "<image>" * t.content.count("<image>") + t.content.replace("<image>", "")) for t in task.turns],', law="tokens"),
    Fault("positions ignore the padding", REFERENCE, "trainer and sweep_layouts", "positions-wrong",
          TRAINING, "positions[row, :, -len(sequence) :]", "positions[row, :, : len(sequence)]", law="tokens"),
    Fault("text goes on from the height", REFERENCE, "trainer and sweep_sizes", "positions-wrong",
          TRAINING, "start += max(high, wide)", "start += high", law="tokens"),
    Fault("a row at the limit is dropped", REFERENCE, "trainer and sweep_limits", "row-dropped",
          TRAINING, "<= limit", "< limit", law="limits"),
    Fault("the limit counts no image", REFERENCE, "trainer and sweep_limits", "overlong-kept",
          TRAINING, "len(prompt) <=", "len(prompt) - prompt.count(IMAGE_PAD) <=", law="limits"),
    Fault("the server gets one image", REFERENCE, "trainer and sweep_layouts", "rollout-differs",
          TRAINING, SERVER, "server(prompt, images[:1])", law="rollout"),
    Fault("the server gets them backwards", REFERENCE, "trainer and sweep_layouts", "rollout-differs",
          TRAINING, SERVER, "server(prompt, images[::-1])", law="rollout"),
    Fault("the server gets thumbnails", REFERENCE, "trainer and sweep_sizes", "rollout-differs",
          TRAINING, SERVER, "server(prompt, [i.reduce(2) for i in images])", law="rollout"),
    Fault("rewards are sorted", REFERENCE, "trainer and sweep_layouts", "reward-changed",
          TRAINING, "[trajectory.task.reward for trajectory in trajectories]", "sorted((t.task.reward for t in trajectories), reverse=True)", law="rows"),
    Fault("answers change places", REFERENCE, "trainer and sweep_layouts", "text-changed",
          TRAINING, "    return trajectories", "    return [Trajectory(a.task, a.images, a.prompt, b.response) for a, b in zip(trajectories, trajectories[1:] + trajectories[:1])]", law="rows"),
]
# Each of these needs its class of input: ordinary rows do not show it.
OF_CLASSES = [
    Fault("an at sign", REFERENCE, NAMES, "crash",
          LIBRARY, *renamed('path.replace("@", "_")')),
    Fault("a dollar sign", REFERENCE, NAMES, "crash",
          LIBRARY, *renamed('__import__("string").Template(path).safe_substitute(HOME="h")')),
    Fault("Unicode white space", REFERENCE, NAMES, "wrong-image",
          LIBRARY, *renamed('re.sub("[\\u00a0\\u202f\\u3000]", " ", path)')),
    Fault("compatibility forms", REFERENCE, NAMES, "wrong-image",
          LIBRARY, *renamed('path if unicodedata.normalize("NFC", path) != path else unicodedata.normalize("NFKC", path)')),
    Fault("case pairs", REFERENCE, NAMES, "wrong-image",
          LIBRARY, *renamed('path.replace("ß", "ss")')),
    Fault("invisible marks", REFERENCE, NAMES, "wrong-image",
          LIBRARY, *renamed('"".join(c for c in path if unicodedata.category(c) != "Cf")')),
    Fault("a screenshot's name", REFERENCE, NAMES, "crash",
          LIBRARY, *renamed('re.sub(r"(\\d\\d)\\.\\d\\d\\.png$", r"\\1.png", path)')),
    Fault("a data file's name", REFERENCE, "dataset and data_files", "crash",
          LIBRARY, "map(Path, files)", '(Path(each.partition("@")[0]) for each in files)'),
    Fault("a path through ..", REFERENCE, "loader and sweep_paths", "crash",
          LIBRARY, *renamed('re.sub(r"[.][.][/\\\\]", "", path)')),
    Fault("a path from .", REFERENCE, "loader and sweep_paths", "crash",
          LIBRARY, *renamed('path.removeprefix(".") if path[1:2] in "/\\\\" else path')),
    Fault("white margins are trimmed", REFERENCE, LOOKS, "resized",
          LIBRARY, CONVERT, 'from PIL import ImageOps; image = image.convert("RGB"); return image.crop(ImageOps.invert(image).getbbox())'),
    Fault("black bars are trimmed", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, CONVERT, 'image = image.convert("RGB"); return image.crop(image.getbbox()) if len(image.getcolors(99999) or "many") > 999 else image'),
    Fault("flat pictures are refused", REFERENCE, LOOKS, "crash",
          LIBRARY, CONVERT, f'assert image.size == (1, 1) or image.convert("RGBA").getcolors(maxcolors=1) is None; {CONVERT}'),
    Fault("dark scenes are brightened", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, CONVERT, 'image = image.convert("RGB"); return image.point(lambda level: 2 * level) if max(high for _, high in image.getextrema()) < 16 else image'),
    Fault("ink is taken for nothing", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, CONVERT, 'return Image.new("RGB", image.size, "white") if image.mode == "RGBA" and not image.convert("RGB").getbbox() else image.convert("RGB")'),
    Fault("the last frame of an animation", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, CONVERT, f'image.seek(getattr(image, "n_frames", 1) - 1); {CONVERT}'),
    Fault("only three formats", REFERENCE, LOOKS, "crash",
          LIBRARY, "io.BytesIO(read_bytes(source, base))", 'io.BytesIO(read_bytes(source, base)), formats=["PNG", "JPEG", "WEBP"]'),
    Fault("one-bit pictures", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, *damaged_if('image.mode == "1"')),
    Fault("palette transparency", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, *damaged_if('"transparency" in image.info')),
    Fault("progressive JPEG", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, *damaged_if('"progressive" in image.info')),
    Fault("colour profiles", REFERENCE, LOOKS, "pixels-changed",
          LIBRARY, *damaged_if('image.info.get("icc_profile")')),
    Fault("damaged metadata", REFERENCE, LOOKS, "crash",
          LIBRARY, CONVERT, f"image.getexif(); {CONVERT}"),
    Fault("a 4K screenshot", REFERENCE, "loader and sweep_huge", "resized",
          LIBRARY, CONVERT, 'image = image.convert("RGB"); image.height < 3000 and image.thumbnail((2048, 2048)); return image'),
    Fault("a 12-megapixel photo", REFERENCE, "loader and sweep_huge", "crash",
          LIBRARY, CONVERT, f"assert image.width * image.height < 10**7; {CONVERT}"),
    Fault("a hole in a resized photo", REFERENCE, "resizer and sweep_sizes", "pixels-changed",
          LIBRARY, f"else {RESIZE}", f"else (image := {RESIZE}, image.width > 600 < image.width * 2 - image.height and image.paste(0, (56, 56, 112, 112)))[0]"),
    Fault("a line is lost in resizing", REFERENCE, "resizer and sweep_looks", "pixels-changed",
          LIBRARY, f"else {RESIZE}", f'else (image := {RESIZE}, image.getpixel((0, 0)) == (255, 255, 255) and len(image.getcolors(999) or "") and image.paste("white", (0, 98, 308, 112)))[0]'),
    Fault("a file twice in a row", REFERENCE, "dataset and sweep_batches", "pixels-missing",
          LIBRARY, LOAD_ALL, LOAD_ALL.replace('record.get("images") or []', 'dict.fromkeys(record.get("images") or [])')),
    Fault("a file in two rows", REFERENCE, "dataset and sweep_batches", "row-dropped",
          LIBRARY, "in records]", 'in {r.get("images") and r["images"][0] or r["id"]: r for r in records}.values()]'),
    Fault("equal bytes under two names", REFERENCE, "batch] and sweep_batches", "pixels-missing",
          LIBRARY, PICTURES, "[list({i.tobytes(): i for i in sample.images}.values()) for sample in samples]"),
    Fault("equal bytes in another shape", REFERENCE, "loader and sweep_batches", "wrong-image",
          LIBRARY, *cached_by('hash(image.convert("RGB").tobytes())')),
    Fault("a file that is written anew", REFERENCE, "loader and sweep_batches", "wrong-image",
          LIBRARY, READ, "return globals().setdefault(str((base / path).absolute()), (base / path).read_bytes())"),
    Fault("a row of sixteen", REFERENCE, "dataset and sweep_batches", "pixels-missing",
          LIBRARY, LOAD_ALL, f"{LOAD_ALL}[:10]"),
    Fault("a batch of one area", REFERENCE, "batch] and sweep_batches", "wrong-image",
          LIBRARY, *in_batches_where("len({i.width * i.height for i in every}) == 1 < len({i.size for i in every})")),
    Fault("a batch of one width", REFERENCE, "batch] and sweep_batches", "wrong-image",
          LIBRARY, *in_batches_where("len({i.width for i in every}) == 1 < len({i.size for i in every})")),
    Fault("a batch of one grid", REFERENCE, "batch] and sweep_batches", "wrong-image",
          LIBRARY, *in_batches_where("len({(round(i.width / 28), round(i.height / 28)) for i in every}) == 1 < len({i.size for i in every})")),
    Fault("a batch of two images each", REFERENCE, "batch] and sweep_batches", "wrong-image",
          LIBRARY, *in_batches_where("{len(s.images) for s in samples} == {2}")),
    Fault("a split's remainder", REFERENCE, "batch] and sweep_operations", "row-dropped",
          LIBRARY, "range(0, len(self.ids), size)", "range(0, len(self.ids) - size + 1, size)"),
    Fault("a mask is taken for indices", REFERENCE, "batch] and sweep_operations", "row-dropped",
          LIBRARY, "[at for at, is_kept in enumerate(kept) if is_kept]", "list(map(int, kept))"),
]
# fmt: on
FAULTS = [*OF_LAWS, *OF_CLASSES]
