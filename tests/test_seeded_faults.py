"""Plausible slips in a copy of the reference library. The default profile must find each as new."""

import pytest

from pixelproof.catalogue.cases import read_catalogue
from tests.support import break_reference, case_file, pixelproof, run

CONVERT = 'return image.convert("RGB")'
RESIZE = "image.resize(size, Image.Resampling.BICUBIC)"
READ = "return (base / path).read_bytes()"
LOAD_ALL = '[load(source, base) for source in record.get("images") or []]'


def jpeg(quality):
    return f'file = io.BytesIO(); image.convert("RGB").save(file, "JPEG", quality={quality}); return Image.open(file)'


# name: surface, the law that it breaks, the kind, the line, and the slip
FAULTS = {
    "swapped channels": ("loader", "pixels", "pixels-changed", CONVERT, 'return Image.merge("RGB", image.convert("RGB").split()[::-1])'),
    "one changed pixel": ("loader", "pixels", "pixels-changed", CONVERT, 'image = image.convert("RGB"); image.putpixel((0, 0), (0, 0, 0)); return image'),
    "JPEG re-encoding": ("loader", "pixels", "pixels-changed", CONVERT, jpeg(100)),
    "photos are made small": ("loader", "pixels", "resized", CONVERT, 'image = image.convert("RGB"); image.thumbnail((512, 512)); return image'),
    "resized images are flipped": ("resizer", "pixels", "pixels-changed", RESIZE, f"{RESIZE}.transpose(0)"),
    "width and height are swapped": ("resizer", "pixels", "resized", RESIZE, "image.resize(size[::-1])"),
    "a cache keyed on the base name": ("loader", "pixels", "wrong-image", READ, 'return globals().setdefault("_" + Path(path).name, (base / path).read_bytes())'),
    "plain paths are decoded": ("loader", "pixels", "wrong-image", 'else source\n', 'else os.fsdecode(unquote_to_bytes(os.fsencode(source)))\n'),
    "names are normalised": ("dataset", "rows", "crash", "(base / path)", '(base / __import__("unicodedata").normalize("NFKD", path.replace("(", "[")))'),
    "the last row is lost": ("dataset", "rows", "row-dropped", "in records]", "in records[:-1] or records]"),
    "the first file is read twice": ("dataset", "rows", "row-added", "map(Path, files)", "map(Path, files[:1] * (len(files) > 1) + files)"),
    "only one image is kept": ("dataset", "rows", "pixels-missing", LOAD_ALL, f"{LOAD_ALL}[:1]"),
    "lines are split at U+2028": ("dataset", "rows", "crash", "in lines if", "in lines.read().splitlines() if"),
    "the locale's encoding": ("dataset", "rows", None, 'encoding="utf-8-sig"', ""),
    "text loses its accents": ("dataset", "rows", "text-changed", 'record["text"]', 'record["text"].encode("ascii", "ignore").decode()'),
    "only files are rotated": ("loader", "form", "form-dependent", CONVERT, 'from PIL import ImageOps; return (ImageOps.exif_transpose(image) if isinstance(source, str) else image).convert("RGB")'),
    "two rows exchange images": ("batch", "pixels", "wrong-image", "for sample in samples]\n        return", "for sample in samples[1::-1] + samples[2:]]\n        return"),
    "padding to the batch": ("batch", "company", "padded", "[sample.images for sample in samples]", "[[i.crop((0, 0, max(j.width for s in samples for j in s.images), i.height)) for i in sample.images] for sample in samples]"),
    "select sorts its indices": ("batch", "company", "row-moved", "ids, texts = [", "indices = sorted(indices); ids, texts = ["),
    "concat extends in place": ("batch", "repeat", "input-mutated", "return Batch(self.ids + other.ids,", "self.ids and self.images.extend(other.images[:1]); return Batch(self.ids + other.ids,"),
    "an unseeded shuffle": ("dataset", "repeat", "unrepeatable", "    return samples", '    return __import__("random").sample(samples, len(samples))'),
    "a bad file becomes grey": ("loader", "bad rows", "wrong-image", "def load_for_patches", 'def load(source, base=Path(), real=load):\n    try:\n        return real(source, base)\n    except OSError:\n        return Image.new("RGB", (56, 56), "grey")\n\n\ndef load_for_patches'),
    "truncated files are filled in": ("loader", "bad rows", "wrong-image", "STEP = 28", "STEP = 28\nfrom PIL import ImageFile\nImageFile.LOAD_TRUNCATED_IMAGES = True"),
    "a missing file is left out": ("dataset", "bad rows", "pixels-missing", 'or []]', 'or [] if "://" in source or source[:5] in ("data:", "file:") or (base / source).exists()]'),
}  # fmt: skip
SWEEPS = {
    **dict.fromkeys(("plain paths are decoded", "names are normalised"), "sweep_names"),
    **dict.fromkeys(("lines are split at U+2028", "the locale's encoding"), "data_files"),
    "text loses its accents": "data_files",
    "only files are rotated": "sweep_looks",
}


@pytest.mark.parametrize("name", FAULTS)
def test_the_fault_is_found(tmp_path, name):
    surface, law, kind, line, slip = FAULTS[name]
    break_reference(tmp_path, line, slip)
    # A part of the default run: a test's scenarios do not depend on which others are selected.
    sweeps = SWEEPS.get(name, "layouts or sizes or operations")
    ran = run(tmp_path, "-k", f"reference-{surface} and ({sweeps})")
    found = {(each["law"], each["kind"]) for each in ran.findings("new")}
    assert ran.code == 1, ran
    # The locale's encoding raises on Linux, and garbles on Windows.
    assert (law, kind) in found if kind else law in dict(found), ran


def test_a_random_find_is_shrunk_saved_and_replayed(tmp_path):
    break_reference(tmp_path, CONVERT, f'assert image.width % 2 == 0, "odd"; {CONVERT}')
    ran = run(tmp_path, "-k", "loader and test_law_", "--save", "kept")
    finding = ran.findings("new")[0]
    saved = tmp_path / finding["replay"].split()[2]
    [[picture]] = (row.images for row in read_catalogue([saved]).cases[0].case.scenario.rows)
    assert (picture.mode, picture.size[0] % 2, picture.name, picture.decoys) == ("RGB", 1, "", ())
    assert "AssertionError: odd (in library.py:" in ran.out
    assert pixelproof(tmp_path, *finding["replay"].split()[1:]).code == 1
    assert run(tmp_path / "kept", saved).code == 0  # from there, the broken copy is not found


def test_an_advisory_row_does_not_excuse_the_order_of_the_others(tmp_path):
    break_reference(tmp_path, *FAULTS["select sorts its indices"][-2:])
    rows = ['{ images = [{ name = " a.png" }] }', *["{ images = [{}] }"] * 4]
    select = 'operations = [{ name = "select", numbers = [3, 1] }]'
    ran = run(tmp_path, case_file(tmp_path, f"rows = [{', '.join(rows)}]\n{select}", '["batch"]'))
    assert (ran.code, ran.kinds("new")) == (1, {"row-moved"}), ran
    assert ran.run["surfaces"][0]["laws"]["cases"] == 5


SKIPPING = """def read_manifests(files):
    import logging, warnings
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.warning("no GPU was found")
    warnings.warn("a slow tokenizer is in use")
    samples = []
    for file in map(Path, files):
        for line in file.read_text(encoding="utf-8").splitlines():
            try:
                samples.append(sample_of(json.loads(line), file.parent))
            except OSError:
                {on_error}
    return samples


def unused("""


@pytest.mark.parametrize(
    ("on_error", "new"),
    [("pass", {"row-dropped"}), ('logging.warning("one row is left out")', set())],
)
def test_warnings_that_every_call_prints_do_not_excuse_a_skipped_row(tmp_path, on_error, new):
    break_reference(tmp_path, "def read_manifests(", SKIPPING.format(on_error=on_error))
    rows = 'rows = [{ images = [{}] }, { images = [{ damage = "empty" }] }]'
    ran = run(tmp_path, case_file(tmp_path, rows, '["dataset"]'))
    assert (ran.code, ran.kinds("new")) == (1 if new else 0, new), ran
