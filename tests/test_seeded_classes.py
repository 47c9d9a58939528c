"""One slip for each class of input, and for each law of the training path.

Each is put into a copy of the reference target, and must come up as new in a sweep of the default
run.
"""

import sys

import pytest

from tests.support import break_reference, case_file, edit_copy, run
from tests.test_seeded_faults import CONVERT, LOAD_ALL, READ, RESIZE

PICTURES = "[sample.images for sample in samples]"
NAMES, LOOKS = "loader and sweep_names", "loader and sweep_looks"


def renamed(expression):
    return READ, f"import unicodedata; path = {expression}; {READ}"


def damaged_if(condition):
    return CONVERT, f'return image.convert("RGB").rotate(180 if {condition} else 0)'


def cached_by(key):
    return CONVERT, f'return globals().setdefault(repr({key}), image.convert("RGB"))'


def in_batches_where(condition):
    is_alike = f"(lambda every: {condition})([i for s in samples for i in s.images])"
    return PICTURES, f"[s.images for s in (samples[::-1] if {is_alike} else samples)]"


# name: the tests that are selected, the line, and the slip
CLASSES = {
    "an at sign": (NAMES, *renamed('path.replace("@", "_")')),
    "a dollar sign": (NAMES, *renamed('__import__("string").Template(path).safe_substitute(HOME="h")')),
    "Unicode white space": (NAMES, *renamed('re.sub("[\\u00a0\\u202f\\u3000]", " ", path)')),
    "compatibility forms": (NAMES, *renamed('path if unicodedata.normalize("NFC", path) != path else unicodedata.normalize("NFKC", path)')),
    "case pairs": (NAMES, *renamed('path.replace("ß", "ss")')),
    "invisible marks": (NAMES, *renamed('"".join(c for c in path if unicodedata.category(c) != "Cf")')),
    "a screenshot's name": (NAMES, *renamed('re.sub(r"(\\d\\d)\\.\\d\\d\\.png$", r"\\1.png", path)')),
    "a data file's name": ("dataset and data_files", "map(Path, files)", '(Path(each.partition("@")[0]) for each in files)'),
    "a path through ..": ("loader and sweep_paths", *renamed('re.sub(r"[.][.][/\\\\]", "", path)')),
    "a path from .": ("loader and sweep_paths", *renamed('path.removeprefix(".") if path[1:2] in "/\\\\" else path')),
    "white margins are trimmed": (LOOKS, CONVERT, 'from PIL import ImageOps; image = image.convert("RGB"); return image.crop(ImageOps.invert(image).getbbox())'),
    "black bars are trimmed": (LOOKS, CONVERT, 'image = image.convert("RGB"); return image.crop(image.getbbox()) if len(image.getcolors(99999) or "many") > 999 else image'),
    "flat pictures are refused": (LOOKS, CONVERT, f'assert image.size == (1, 1) or image.convert("RGBA").getcolors(maxcolors=1) is None; {CONVERT}'),
    "dark scenes are brightened": (LOOKS, CONVERT, 'image = image.convert("RGB"); return image.point(lambda level: 2 * level) if max(high for _, high in image.getextrema()) < 16 else image'),
    "ink is taken for nothing": (LOOKS, CONVERT, 'return Image.new("RGB", image.size, "white") if image.mode == "RGBA" and not image.convert("RGB").getbbox() else image.convert("RGB")'),
    "the last frame of an animation": (LOOKS, CONVERT, f'image.seek(getattr(image, "n_frames", 1) - 1); {CONVERT}'),
    "only three formats": (LOOKS, "io.BytesIO(read_bytes(source, base))", 'io.BytesIO(read_bytes(source, base)), formats=["PNG", "JPEG", "WEBP"]'),
    "one-bit pictures": (LOOKS, *damaged_if('image.mode == "1"')),
    "palette transparency": (LOOKS, *damaged_if('"transparency" in image.info')),
    "progressive JPEG": (LOOKS, *damaged_if('"progressive" in image.info')),
    "colour profiles": (LOOKS, *damaged_if('image.info.get("icc_profile")')),
    "damaged metadata": (LOOKS, CONVERT, f"image.getexif(); {CONVERT}"),
    "a 4K screenshot": ("loader and sweep_huge", CONVERT, 'image = image.convert("RGB"); image.height < 3000 and image.thumbnail((2048, 2048)); return image'),
    "a 12-megapixel photo": ("loader and sweep_huge", CONVERT, f"assert image.width * image.height < 10**7; {CONVERT}"),
    "a hole in a resized photo": ("resizer and sweep_sizes", f"else {RESIZE}", f"else (image := {RESIZE}, image.width > 600 < image.width * 2 - image.height and image.paste(0, (56, 56, 112, 112)))[0]"),
    "a line is lost in resizing": ("resizer and sweep_looks", f"else {RESIZE}", f'else (image := {RESIZE}, image.getpixel((0, 0)) == (255, 255, 255) and len(image.getcolors(999) or "") and image.paste("white", (0, 98, 308, 112)))[0]'),
    "a file twice in a row": ("dataset and sweep_batches", LOAD_ALL, LOAD_ALL.replace('record.get("images") or []', 'dict.fromkeys(record.get("images") or [])')),
    "a file in two rows": ("dataset and sweep_batches", "in records]", 'in {r.get("images") and r["images"][0] or r["id"]: r for r in records}.values()]'),
    "equal bytes under two names": ("batch] and sweep_batches", PICTURES, "[list({i.tobytes(): i for i in sample.images}.values()) for sample in samples]"),
    "equal bytes in another shape": ("loader and sweep_batches", *cached_by('hash(image.convert("RGB").tobytes())')),
    "a file that is written anew": ("loader and sweep_batches", READ, "return globals().setdefault(str((base / path).absolute()), (base / path).read_bytes())"),
    "a row of sixteen": ("dataset and sweep_batches", LOAD_ALL, f"{LOAD_ALL}[:10]"),
    "a batch of one area": ("batch] and sweep_batches", *in_batches_where("len({i.width * i.height for i in every}) == 1 < len({i.size for i in every})")),
    "a batch of one width": ("batch] and sweep_batches", *in_batches_where("len({i.width for i in every}) == 1 < len({i.size for i in every})")),
    "a batch of one grid": ("batch] and sweep_batches", *in_batches_where("len({(round(i.width / 28), round(i.height / 28)) for i in every}) == 1 < len({i.size for i in every})")),
    "a batch of two images each": ("batch] and sweep_batches", *in_batches_where("{len(s.images) for s in samples} == {2}")),
    "a split's remainder": ("batch] and sweep_operations", "range(0, len(self.ids), size)", "range(0, len(self.ids) - size + 1, size)"),
    "a mask is taken for indices": ("batch] and sweep_operations", "[at for at, is_kept in enumerate(kept) if is_kept]", "list(map(int, kept))"),
}  # fmt: skip
ORDINARY = 'rows = [{ images = [{}] }, { images = [{ size = [57, 85] }, { size = [100, 75], format = "JPEG" }] }]'


@pytest.mark.parametrize("name", CLASSES)
def test_the_class_shows_its_slip_and_ordinary_rows_do_not(tmp_path, name):
    tests, line, slip = CLASSES[name]
    break_reference(tmp_path, line, slip)
    ran = run(tmp_path, "-k", tests)
    assert (ran.code, bool(ran.findings("new"))) == (1, True), ran
    surface = tests.partition(" ")[0].removesuffix("]")
    ordinary = run(tmp_path, case_file(tmp_path, ORDINARY, f'["{surface}"]'))
    assert ordinary.code == 0, ordinary


@pytest.mark.skipif(sys.platform == "win32", reason="a link takes a privilege there")
@pytest.mark.parametrize(
    "slip", ["os.path.normpath(path)", 'os.path.realpath(path).removesuffix(".png") + ".png"']
)
def test_symbolic_links(tmp_path, slip):
    break_reference(tmp_path, *renamed(slip))
    ran = run(tmp_path, "-k", "loader and sweep_paths")
    assert ran.code == 1, ran
    assert all("via:link" in each["traits"] for each in ran.findings("new"))


SERVER = "server(prompt, images)"
# name: the sweep, the law, the kind, the line, and the slip
TRAINING = {
    "a placeholder too few": ("sizes", "tokens", "tokens-mismatch", "[prod(grid_of(image)) for", "[min(prod(grid_of(image)), 6) for"),
    "a surplus patch": ("layouts", "tokens", "tokens-mismatch", "list(map(patches_of, images))", "[*map(patches_of, images), patches_of(images[0])[:1]]"),
    "a blank second frame": ("layouts", "pixels", "pixels-changed", "[levels, levels]", "[levels, 0 * levels]"),
    "types that mark the frame too": ("layouts", "tokens", "tokens-mismatch", "(ids == IMAGE_PAD)", "(ids > 258)"),
    "images go to the front": ("conversations", "tokens", "image-moved", "encode_prompt(task.turns,", 'encode_prompt([Turn(t.role, "<image>" * t.content.count("<image>") + t.content.replace("<image>", "")) for t in task.turns],'),
    "positions ignore the padding": ("layouts", "tokens", "positions-wrong", "positions[row, :, -len(sequence) :]", "positions[row, :, : len(sequence)]"),
    "text goes on from the height": ("sizes", "tokens", "positions-wrong", "start += max(high, wide)", "start += high"),
    "a row at the limit is dropped": ("limits", "limits", "row-dropped", "<= limit", "< limit"),
    "the limit counts no image": ("limits", "limits", "overlong-kept", "len(prompt) <=", "len(prompt) - prompt.count(IMAGE_PAD) <="),
    "the server gets one image": ("layouts", "rollout", "rollout-differs", SERVER, "server(prompt, images[:1])"),
    "the server gets them backwards": ("layouts", "rollout", "rollout-differs", SERVER, "server(prompt, images[::-1])"),
    "the server gets thumbnails": ("sizes", "rollout", "rollout-differs", SERVER, "server(prompt, [i.reduce(2) for i in images])"),
    "rewards are sorted": ("layouts", "rows", "reward-changed", "[each.task.reward for each in trajectories]", "sorted((each.task.reward for each in trajectories), reverse=True)"),
    "answers change places": ("layouts", "rows", "text-changed", "    return trajectories", "    return [Trajectory(a.task, a.images, a.prompt, b.response) for a, b in zip(trajectories, trajectories[1:] + trajectories[:1])]"),
}  # fmt: skip


@pytest.mark.parametrize("name", TRAINING)
def test_a_slip_on_the_training_path(tmp_path, name):
    sweep, law, kind, line, slip = TRAINING[name]
    edit_copy(tmp_path, "pixelproof", "targets/reference/training.py", line, slip)
    ran = run(tmp_path, "-k", f"trainer and sweep_{sweep}")
    assert (law, kind) in {(each["law"], each["kind"]) for each in ran.findings("new")}, ran
    assert ("with a length limit of" in ran.out) == (law == "limits"), ran
    replay = next(each for each in ran.findings("new") if each["kind"] == kind)["replay"]
    assert kind in run(tmp_path, replay.split()[2]).kinds("new")


def test_a_name_shrinks_to_the_character_that_matters(tmp_path):
    break_reference(tmp_path, *renamed('path.replace("@", "_")'))
    ran = run(tmp_path, "-k", NAMES)
    [[picture]] = (row["images"] for row in ran.findings("new")[0]["scenario"]["rows"])
    assert picture["name"] == "@.png"
