"""The judge, on staged truth and made-up observations."""

import io

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from pixelproof import QWEN3_VL, Grid, Surface
from pixelproof.api.observation import DECOY_ROWS, Failure, Observation, Returned
from pixelproof.api.operations import plan_steps
from pixelproof.api.scenario import Operation, Picture, Row, Scenario
from pixelproof.api.tensors import Request
from pixelproof.checks.agreement import disagreements
from pixelproof.checks.judge import judge
from pixelproof.checks.logs import complaints_about
from pixelproof.checks.pixels import TOLERANCE, distance, gap_to
from pixelproof.checks.rollout import check_request
from pixelproof.checks.truth import TrueImage, TrueRow, Truth, read
from pixelproof.staging.applicability import restrict_to_surface
from pixelproof.staging.encoding import can_encode, encode
from pixelproof.staging.files import ImageFiles
from pixelproof.staging.image_specs import image_specs, unseeded_spec
from pixelproof.staging.layout import Location
from pixelproof.staging.painting import paint
from pixelproof.staging.stage import stage
from pixelproof.strategies.random_images import LOOKS, SMALL
from pixelproof.worker.observe import observed_row

GRID = Grid(28, 3136, 12_845_056)


@pytest.fixture
def staged(tmp_path):
    def truth_of(*pictures, grid=None, **fields):
        surface = Surface(
            name="s", layer="batch", api="api", connect=list, forms=("path",), claim="",
            resizes={"path": grid} if grid else {}, operations=("slice",),
        )  # fmt: skip
        scenario = Scenario(tuple(Row((picture,), "Text.") for picture in pictures), **fields)
        layout, _ = restrict_to_surface(
            scenario, list(range(len(pictures))), surface, "1", (tmp_path,)
        )
        return stage(layout, image_specs(scenario), surface)[1]

    return truth_of


def pixels(truth, row=0, reading=0):
    return list(truth.rows[row].images[0].readings.values())[reading]


def kinds(truth, *seen, **fields):
    return [violation.kind for violation in judge(truth, Observation(seen, **fields)).violations]


def resized(image, size, how=Image.Resampling.BICUBIC):
    return np.asarray(Image.fromarray(image).resize(size, how))


def one_pixel_off(image):
    changed = image.copy()
    changed[3, 3, 0] ^= 1
    return changed


@pytest.mark.parametrize(
    ("change", "kind", "words"),
    [
        (one_pixel_off, "pixels-changed", "1 of 4704 pixels changed, by up to 1 levels"),
        (lambda i: i[..., ::-1], "pixels-changed", "red and blue swapped"),
        (lambda i: i[:, ::-1], "pixels-changed", "flipped left to right"),
        (lambda i: i.transpose(1, 0, 2), "pixels-changed", "rows and columns swapped"),
        (
            lambda i: np.pad(i, ((0, 28), (0, 0), (0, 0))),
            "padded",
            "black border 28 px wide at the bottom",
        ),
        (
            lambda i: np.pad(i, ((2, 2), (0, 0), (0, 0)), constant_values=255),
            "padded",
            "at the top",
        ),
        (lambda i: np.pad(one_pixel_off(i), ((0, 28), (0, 0), (0, 0))), "pixels-changed", "84x84"),
        (lambda i: resized(i, (84, 84)), "resized", "resized to 84x84"),
        (lambda i: i[:0], "pixels-missing", "84x0"),
    ],
)
def test_damage_is_named(staged, change, kind, words):
    truth = staged(Picture(size=(84, 56)))
    assert kinds(truth, Returned(0, (pixels(truth),))) == []
    [violation] = judge(truth, Observation((Returned(0, (change(pixels(truth)),)),))).violations
    assert violation.kind == kind
    assert words in violation.actual


def test_a_decoy_is_named(staged, tmp_path):
    truth = staged(Picture("a b.png", decoys=("escaped",)))
    [decoy] = read(next(tmp_path.rglob("a%20b.png")).read_bytes()).values()
    [violation] = judge(truth, Observation((Returned(0, (decoy,)),))).violations
    assert (violation.kind, violation.actual) == (
        "wrong-image",
        "the pixels of the decoy escaped 'a%20b.png'",
    )


def test_the_rows_law(staged):
    truth = staged(Picture(), Picture())
    first, second = (
        Returned(0, (pixels(truth, 0),), "Text."),
        Returned(1, (pixels(truth, 1),)),
    )
    assert kinds(truth, second, first) == []
    assert kinds(truth, first) == ["row-dropped"]
    assert kinds(truth, first, Returned(1, second.images, dropped=True)) == ["row-dropped"]
    assert kinds(truth, first, second, second) == ["row-added"]
    assert kinds(truth, first, second, Returned(7)) == ["row-added"]
    assert kinds(truth, Returned(DECOY_ROWS)) == ["row-added"]
    assert kinds(truth, first, Returned(1)) == ["pixels-missing"]
    assert kinds(truth, first, Returned(1, second.images * 2)) == ["image-added"]
    assert kinds(truth, first, Returned(1, first.images)) == ["wrong-image"]
    assert kinds(truth, first, Returned(1, second.images, "Other.")) == ["text-changed"]
    assert kinds(truth, first, Returned(1, failure=Failure("raised", "KeyError: 1"))) == ["crash"]
    assert kinds(truth, first, second, mutation="input was changed") == ["input-mutated"]


def test_a_picture_is_traced_to_its_row_in_a_crowd(staged):
    truth = staged(*[Picture()] * 100)
    seen = [Returned(row, (pixels(truth, 99 - row),)) for row in range(100)]
    actual = [violation.actual for violation in judge(truth, Observation(tuple(seen))).violations]
    assert sum(f"of row {99 - row}" in text for row, text in enumerate(actual)) == 100


def test_order_counts_after_an_operation(staged):
    truth = staged(Picture(), Picture(), operations=(Operation("slice"),))
    first, second = (Returned(row, (pixels(truth, row),)) for row in (0, 1))
    assert kinds(truth, first, second) == []
    assert kinds(truth, second, first) == ["row-moved"]


def test_a_dropped_row_quotes_only_the_warning_about_its_own_file(staged):
    truth = staged(Picture(), Picture())
    output = "OSError: images/row0-0.png\nValueError: images/row1-0.png\nloading...\n"
    first, second = judge(truth, Observation(output=output)).violations
    assert (first.cause, second.cause) == ("OSError", "ValueError")
    assert "row1" not in first.actual


def test_the_bad_rows_law(staged):
    truth = staged(Picture(), Picture(damage="truncated"))
    good = Returned(0, (pixels(truth),))
    assert kinds(truth, good, output="Skipping a corrupt file.") == []
    assert kinds(truth, good) == ["row-dropped"]  # without a word
    assert kinds(truth, good, Returned(1, dropped=True)) == []
    assert kinds(truth, good, Returned(1, failure=Failure("raised", "OSError: x"))) == []
    assert kinds(truth, good, Returned(1)) == ["pixels-missing"]
    assert kinds(truth, good, Returned(1, (np.zeros((56, 56, 3), np.uint8),))) == ["wrong-image"]
    assert kinds(truth, output="Skipping a corrupt file.") == ["row-dropped"]


def test_resizing_is_allowed_only_off_the_grid_and_only_to_it(staged):
    truth = staged(Picture(size=(57, 85)), Picture(), grid=GRID)
    off, on = pixels(truth, 0), Returned(1, (pixels(truth, 1),))
    assert kinds(truth, Returned(0, (resized(off, (56, 84)),)), on) == []
    assert kinds(truth, Returned(0, (off,)), on) == ["resized"]
    assert kinds(truth, Returned(0, (resized(off, (112, 168)),)), on) == ["resized"]
    assert kinds(truth, Returned(0, (resized(off, (56, 84))[::-1],)), on) == ["pixels-changed"]
    assert kinds(
        truth,
        Returned(0, (resized(off, (56, 84)),)),
        Returned(1, (one_pixel_off(on.images[0]),)),
    ) == ["pixels-changed"]


def test_the_tolerance_parts_a_good_filter_from_a_lossy_copy():
    truth = np.asarray(paint(1, (57, 85), "RGB"))
    file = io.BytesIO()
    Image.fromarray(resized(truth, (56, 84))).save(file, "JPEG", quality=95)
    assert distance(truth, resized(truth, (56, 84), Image.Resampling.LANCZOS)) < TOLERANCE
    assert distance(truth, resized(truth, (56, 84), Image.Resampling.NEAREST)) > TOLERANCE
    assert distance(truth, np.asarray(Image.open(file))) > TOLERANCE


@pytest.mark.parametrize(("resample", "found"), [("bilinear", []), (None, ["pixels-changed"])])
def test_a_surface_can_declare_its_resampler(staged, resample, found):
    grid = Grid(28, 3136, 10**6, resample=resample)
    truth = staged(Picture(size=(57, 85), content="text"), grid=grid)
    bilinear = resized(pixels(truth), (56, 84), Image.Resampling.BILINEAR)
    assert kinds(truth, Returned(0, (bilinear,))) == found


@pytest.mark.parametrize("content", ["noise", "drawing", "text", "chart"])
@pytest.mark.parametrize("how", [Image.Resampling.BICUBIC, Image.Resampling.LANCZOS])
def test_an_undeclared_resampler_may_be_either_good_one(staged, content, how):
    truth = staged(Picture(size=(200, 150), content=content), grid=GRID)
    assert kinds(truth, Returned(0, (resized(pixels(truth), (196, 140), how),))) == []


def test_a_hole_shows_though_the_mean_is_within_the_tolerance(staged):
    truth = staged(Picture(size=(640, 480)), grid=GRID)
    holed = resized(pixels(truth), (644, 476)).copy()
    holed[100:108, 100:108] = 0
    assert distance(pixels(truth), holed) < TOLERANCE
    assert kinds(truth, Returned(0, (holed,))) == ["pixels-changed"]


def test_one_drawing_does_not_pass_for_another(staged):
    truth = staged(*[Picture(size=(1000, 750), content="drawing")] * 2, grid=GRID)
    first, second = (resized(pixels(truth, row), (1008, 756)) for row in (0, 1))
    assert distance(first, second) < TOLERANCE
    assert kinds(truth, Returned(0, (second,)), Returned(1, (second,))) == ["wrong-image"]


def test_a_picture_that_fits_a_batch_mate_better_does_not_pass():
    levels = np.full((57, 85, 3), 100, np.uint8)
    images = [TrueImage("", {(): levels + shade}, frozenset(), GRID) for shade in (0, 1)]
    truth = Truth({at: TrueRow("", (image,), ()) for at, image in enumerate(images)}, [0, 1])
    brighter = (resized(levels + 1, (84, 56)),)
    assert kinds(truth, Returned(0, brighter), Returned(1, brighter)) == ["wrong-image"]


@pytest.mark.parametrize("size", [(1, 1), (30, 40), (55, 56), (200, 150), (640, 480), (113, 112)])
def test_a_grid_permits_nothing_outside_its_bounds(size):
    grid = Grid(28, 3136, 12_544)
    sides = range(28, 700, 28)
    permitted = [(w, h) for w in sides for h in sides if grid.permits(size, (w, h))]
    assert grid.rounded(size) in permitted
    assert all(3136 <= w * h <= 12_544 for w, h in permitted)


@pytest.mark.parametrize("mode", ["L", "LA", "1", "I;16"])
def test_a_greyscale_array_is_no_finding(staged, mode):
    truth = staged(Picture(mode=mode))
    [[spec]] = image_specs(Scenario((Row((Picture(mode=mode),)),)))
    array = np.asarray(Image.open(io.BytesIO(encode(*spec))))
    assert kinds(truth, observed_row(Returned(0, [array]))) == []
    assert kinds(truth, observed_row(Returned(0, [array[::-1]]))) == ["pixels-changed"]


def test_a_loader_without_ids_may_skip_a_corrupt_row(staged):
    truth = staged(Picture(), Picture(damage="empty"), Picture())
    first, last = (Returned(None, (pixels(truth, row),)) for row in (0, 2))
    assert kinds(truth, first, last, output="warning: cannot read a file") == []
    assert kinds(truth, first, Returned(None, dropped=True), last) == []
    assert kinds(truth, first, last) == ["row-dropped"]


def test_a_deprecation_is_no_word_about_a_lost_row(staged):
    truth = staged(Picture(damage="empty"))
    assert kinds(truth, output="a.py:1: FutureWarning: x is going\n  warn(x)\n") == ["row-dropped"]


@pytest.mark.parametrize("own", ["OSError in {shared}", "OSError in {alone}", "OSError"])
def test_complaints_about_a_shared_file_do_not_hide_a_rows_own(own):
    def row(*markers):
        images = (TrueImage("", {}, frozenset(), None, marker=each) for each in markers)
        return TrueRow("", tuple(images), ())

    truth = Truth({0: row("a.png", "b.png"), 1: row("a.png")}, [0, 1])
    lines = [own.format(shared="a.png", alone="b.png"), *(f"skip {n}: a.png" for n in range(9))]
    assert "OSError" in [each.exception for each in complaints_about(truth, 0, "\n".join(lines))]


def test_a_decoy_is_recognised_inside_a_border(staged, tmp_path):
    truth = staged(Picture("a b.png", decoys=("escaped",)))
    [decoy] = read(next(tmp_path.rglob("a%20b.png")).read_bytes()).values()
    padded = np.pad(decoy, [(0, 28), (0, 28), (0, 0)])
    assert kinds(truth, Returned(0, (padded,))) == ["wrong-image"]


def test_a_shared_file_keeps_the_decoys_of_its_twin(staged, tmp_path):
    twin = Picture("a b.png", same=1, same_file=True)
    truth = staged(replace(twin, decoys=("escaped",)), twin)
    [decoy] = read(next(tmp_path.rglob("a%20b.png")).read_bytes()).values()
    rows = tuple(Returned(row, (decoy,)) for row in (0, 1))
    causes = [each.cause for each in judge(truth, Observation(rows)).violations]
    assert causes == ["decoy escaped"] * 2


def test_a_served_picture_keeps_its_place_beside_a_decoy_in_another_case(tmp_path):
    files, picture = ImageFiles(), Picture("F.png", decoys=("lower-case",))
    files.add(picture, Location(tmp_path, "F.png", "", "", stored="F.png"), b"real")
    served = files.served()
    assert served["/files/F.png"] == b"real" != served["/files/f.png"]


def test_pages_of_text_are_traced_to_their_rows(staged):
    truth = staged(*[Picture(content="text")] * 32)
    shifted = (Returned(row, (pixels(truth, (row + 1) % 32),)) for row in range(32))
    assert set(kinds(truth, *shifted)) == {"wrong-image"}


def test_the_server_and_training_may_both_get_a_picture_below_the_processors_least_area():
    picture = np.asarray(paint(1, (64, 64), "RGB"))
    request = Request((), (picture,))
    assert list(check_request(request, (), [picture], QWEN3_VL.resize)) == []
    [fault] = check_request(request, (), [picture[::-1]], QWEN3_VL.resize)
    assert fault.kind == "rollout-differs"


def test_a_cut_row_may_lose_its_first_or_last_images_but_gain_none():
    a, b = (np.asarray(paint(seed, (56, 56), "RGB")) for seed in (1, 2))
    images = tuple(TrueImage("", {(): each}, frozenset(), None) for each in (a, a, b))
    truth = Truth({0: TrueRow("", images, (), overlong=True)}, [0], limit=9, cuts=True)
    assert kinds(truth, Returned(0, (a, a))) == kinds(truth, Returned(0, (a, b))) == []
    assert kinds(truth, Returned(0, (a, a, b, b))) == ["image-added"]


def test_only_the_laws_that_were_applied_are_counted(staged):
    truth = staged(Picture())
    judgement = judge(truth, Observation((Returned(0, (pixels(truth),)),)))
    assert +judgement.checks == {"rows": 1, "pixels": 1}


def test_any_alpha_policy_passes_but_not_two(staged):
    truth = staged(Picture(mode="RGBA"))
    white, black = (
        judge(truth, Observation((Returned(0, (pixels(truth, 0, n),)),))) for n in (0, 1)
    )
    assert white.violations == black.violations == []
    assert list(disagreements("form-dependent", white.passed, white.passed)) == []
    [violation] = disagreements("form-dependent", white.passed, black.passed)
    assert violation.actual == "alpha on white, then on black"


@pytest.mark.parametrize(("content", "fits"), [("ink", True), ("noise", False)])
def test_policies_that_give_the_same_pixels_are_not_told_apart(staged, content, fits):
    truth = staged(Picture(mode="RGBA", content=content))
    white, black = (
        judge(truth, Observation((Returned(0, (pixels(truth, reading=at),)),))) for at in (0, 1)
    )
    [violation] = disagreements("form-dependent", white.passed, black.passed)
    assert ("dropped or on white" in violation.other_signatures) == fits


@pytest.mark.parametrize("look", LOOKS, ids=str)
def test_pictures_are_what_they_claim(look):
    picture = Picture(**look)
    if not can_encode(picture.format, picture.extra):
        pytest.skip("this Pillow lacks the codec")
    content = encode(*unseeded_spec(replace(picture, size=(84, 56))))
    image = Image.open(io.BytesIO(content))
    assert (image.format, image.mode[0], image.size) == (picture.format, picture.mode[0], (84, 56))
    shown = {
        "animated": getattr(image, "n_frames", 1) == 2,
        "transparent-colour": image.has_transparency_data,
        "progressive": "progressive" in image.info,
        "profile": b"acsp" in (image.info.get("icc_profile") or b""),
        "bad-profile": b"not a" in (image.info.get("icc_profile") or b""),
        "bad-exif": b"not a TIFF" in content,
    }
    assert (
        shown[picture.extra]
        if picture.extra in shown
        else image.getexif().get(0x0112, 1) == picture.orientation
    )
    readings = [each.tobytes() for each in read(content).values()]
    assert len(set(readings)) == len(readings)


def test_pictures_are_unique_and_never_black():
    scenario = Scenario(tuple(Row((Picture(size=size),) * 3) for size in SMALL))
    painted = [np.asarray(paint(*look[:3])) for row in image_specs(scenario) for look in row]
    assert len({image.tobytes() for image in painted}) == len(painted)
    assert all(image.any(axis=2).all() for image in painted)


@pytest.mark.parametrize(
    ("name", "numbers", "argument", "rows"),
    [
        ("concat", (1,), 2, [0, 1, 2, 3, 0, 1]),
        ("chunk", (0,), 2, [2, 3, 0, 1]),
        ("split", (2,), 3, [3, 0, 1, 2]),
        ("select", (5, 1, 0), [1, 1, 0], [1, 1, 0]),
        ("slice", (1, 1), (1, 3), [1, 2]),
        ("repeat", (0,), 2, [0, 0, 1, 1, 2, 2, 3, 3]),
        ("tile", (0,), 2, [0, 1, 2, 3, 0, 1, 2, 3]),
        ("pad", (1,), 3, [0, 1, 2, 3, 0, 1]),
        ("pad-unpad", (1,), 3, [0, 1, 2, 3]),
        ("mask", (2,), [False, True, False, True], [1, 3]),
    ],
)
def test_the_list_model(name, numbers, argument, rows):
    assert plan_steps((Operation(name, numbers),), [0, 1, 2, 3]) == ([(name, argument)], rows)


def test_the_width_may_be_resized_before_the_height():
    strip = paint(1, (10, 600), "1").convert("RGB")
    as_torch_does = strip.resize((32, 600)).resize((32, 512))
    grid = Grid(32, 4096, 10**6, resample="bicubic")
    assert gap_to(np.asarray(strip), np.asarray(as_torch_does), grid) == 0
