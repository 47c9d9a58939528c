"""Three upstream reports, and the fixes that were proposed for them."""

import pytest

from pixelproof.known.cases import read_catalogue
from tests.faults.agentlightning import CORRECT
from tests.frameworks.fixes import decode_uris_by
from tests.support import edit_copy, pixelproof, run, write

on = pytest.mark.on
AGL = ("agl-report-file-uri", "agl-report-sibling")
VERL = ("verl-report-bytes", "verl-report-bytes-resized")
UNIRL = ("unirl-report-mixed-sizes", "unirl-report-shards")


def seen(ran, status="known"):
    return {(each["surface"], each["kind"]) for each in ran.findings(status)}


@on("agentlightning", "==1.0.2")
def test_file_uris_drop_rows_and_load_siblings(tmp_path, target):
    ran = run(tmp_path, *AGL, "--strict", target=target)
    assert ran.code == 1
    assert seen(ran) == {
        ("load-image", "crash"),
        ("load-image", "wrong-image"),
        ("batch-clip", "row-dropped"),
        ("batch-clip", "wrong-image"),
    }
    for words in (
        "'frame 50% 中文.png'",
        "the pixels of the decoy escaped 'frame%20.png'",
        "No such file",
        "pixelproof run agl-report-",
    ):
        assert words in ran.out


@on("agentlightning", "==1.0.2")
def test_the_correct_fix_passes_and_is_reported_as_fixed(tmp_path, target):
    decode_uris_by(tmp_path, CORRECT)
    assert run(tmp_path, *AGL, "--strict", target=target).code == 0
    ran = run(
        tmp_path, "-k", "load-image or (batch-clip and sweep_names) or test_witness", target=target
    )
    assert (ran.code, ran.run["fixed"]) == (0, ["agl-uri-escapes", "agl-uri-localhost"]), ran
    assert ran.run["path"] == str(tmp_path / "copy" / "agentlightning")


@on("agentlightning", "==1.0.2")
def test_mending_the_escapes_leaves_localhost_standing(tmp_path, target):
    decode_uris_by(tmp_path, "unquote(url[7:])")
    ran = run(tmp_path, "-k", "load-image and sweep_names", target=target)
    assert (ran.code, ran.known) == (0, {"agl-uri-localhost"}), ran


@on("verl", "==0.5.0")
def test_bytes_crash(tmp_path, target):
    ran = run(tmp_path, VERL[0], "--strict", target=target)
    assert (ran.code, seen(ran)) == (1, {("process-image", "crash"), ("data-loader", "crash")})
    assert "'_io.BytesIO' object has no attribute 'startswith'" in ran.out


@on("verl", "==0.5.0")
@pytest.mark.parametrize(("fix", "kinds"), [("return", {"resized"}), ('image["image"] =', set())])
def test_the_fix_must_not_skip_the_resize(tmp_path, target, fix, kinds):
    line = 'image["image"] = BytesIO(image["bytes"])'
    edit_copy(
        tmp_path,
        "verl",
        "utils/dataset/vision_utils.py",
        line,
        f'{fix} Image.open(BytesIO(image["bytes"]))',
    )
    ran = run(tmp_path, VERL[1], "--strict", target=target)
    assert (ran.code, ran.kinds("new")) == (len(kinds), kinds), ran


@on("verl", "==0.6.1")
@on("verl", "==0.9.1")
@on("unirl", "==0.2.0")
def test_the_fixed_releases_pass(tmp_path, target):
    ran = run(tmp_path, *{"verl": VERL, "unirl": UNIRL}[target], "--strict", target=target)
    assert (ran.code, ran.run["findings"]) == (0, []), ran


@on("unirl", "==0.1.0")
def test_mixed_sizes_are_padded(tmp_path, target):
    ran = run(tmp_path, *UNIRL, "--strict", target=target)
    assert (ran.code, seen(ran)) == (
        1,
        {("images", "padded"), ("data-source", "padded"), ("images", "crash")},
    )
    assert "a black border 28 px wide" in ran.out


PAD = 'padded_p = torch.nn.functional.pad(p, (0, pad_w, 0, pad_h), mode="constant", value=0)'
OPTIONS = {
    "stretch": (
        "padded_p = torch.nn.functional.interpolate(p[None], (max_h, max_w), mode='bilinear')[0]",
        "new",
        "resized",
    ),
    "refuse": ("raise ValueError('condition images must have one size')", "advisory", "refused"),
    "warn": (f"__import__('warnings').warn('sizes differ'); {PAD}", "known", "padded"),
}


@on("unirl", "==0.1.0")
@pytest.mark.parametrize("option", OPTIONS)
def test_the_options_of_the_padding_report(tmp_path, target, option):
    edit, status, kind = OPTIONS[option]
    edit_copy(tmp_path, "unirl", "types/primitives.py", PAD, edit)
    ran = run(tmp_path, UNIRL[0], target=target)
    assert {(each["status"], each["kind"]) for each in ran.run["findings"]} == {(status, kind)}
    assert ran.code == (status == "new")


FOUND_AT_RANDOM = [
    pytest.param("load-image", "escapes family:uri", 1, marks=on("agentlightning", "==1.0.2")),
    pytest.param("process-image", "family:bytes", 1, marks=on("verl", "==0.5.0")),
    pytest.param("images", "mixed-sizes", 2, marks=on("unirl", "==0.1.0")),
    pytest.param("grpo-clip", "many-images", 1, marks=on("trl", "==1.10.0")),
    pytest.param("fetch-image", "max-pixels narrow oblong", 1, marks=on("qwen-vl-utils")),
]


@pytest.mark.parametrize(("surface", "traits", "rows"), FOUND_AT_RANDOM)
def test_the_generators_find_it_alone(tmp_path, target, surface, traits, rows):
    nothing = write(tmp_path / "nothing.toml", "format = 1")
    ran = run(
        tmp_path, "--known", nothing, "-k", f"{target}-{surface}] and not test_case", target=target
    )
    replays = {each["traits"]: each["replay"] for each in ran.findings("new")}
    assert traits in replays
    replay = replays[traits].split()[1:]
    assert len(read_catalogue([tmp_path / replay[1]]).cases[0].case.scenario.rows) == rows
    assert pixelproof(tmp_path, *replay).code == 1


@on("verl", "==0.5.0")
@on("unirl", "==0.1.0")
@on("agentlightning", "==1.0.2")
def test_the_quick_sweeps_find_it_too(tmp_path, target):
    ran = run(tmp_path, "--profile", "quick", "-k", "sweep", target=target)
    assert ran.known & {"verl-bytes-io", "unirl-zero-padding", "agl-uri-escapes"}
