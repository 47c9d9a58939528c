"""A surface that takes images and clips, and stored files that name its retired twin for clips."""

import json

import pytest

from pixelproof.frameworks import BUILT_IN, load_target
from tests.support import case_file, pixelproof, run, write

TARGET = """
import os
import numpy as np
from PIL import Image
from pixelproof import Returned, ReturnedClip, Surface, Target, Video
from pixelproof.api.surface import Successor

def load(path, medium):
    return np.asarray(Image.open(path).convert("RGB")) ^ np.uint8(medium in os.environ["BROKEN"])

def returned(row):
    clips = [ReturnedClip([load(path, "clips") for path in clip.value]) for clip in row.clips]
    return Returned(row.id, [load(image.value, "images") for image in row.images], clips=clips)

def surface(name, **fields):
    connect = lambda: lambda job: list(map(returned, job.rows))
    return Surface(name=name, layer="loader", api=name, connect=connect, forms=("path",), claim="", **fields)

VIDEO = Video(storages=("frames",), frame_forms=("path",))
BEFORE = Target(name="toy", module="json", surfaces=(surface("load"), surface("load-video", video=VIDEO)))
ONLY_CLIPS = Video(storages=("frames",), frame_forms=("path",), images=False)
APART = Target(name="toy", module="json", surfaces=(surface("load"), surface("load-video", video=ONLY_CLIPS)))
TARGET = Target(name="toy", module="json", surfaces=(surface("load", video=VIDEO),), retired={
    "load-video": Successor("load", clips_only=True),
    "open": Successor("load"),
})
"""
IMAGE, CLIP = "rows = [{ images = [{}] }]", "rows = [{ clips = [{}] }]"


@pytest.fixture
def run_cases(tmp_path):
    """Run an image and a clip, stored under the names that they had before the merge."""
    write(tmp_path / "toy.py", TARGET)
    image = case_file(tmp_path / "image", IMAGE, '["load"]')
    clip = case_file(tmp_path / "clip", CLIP, '["load-video"]')

    def run_both(broken, known="", target="toy:TARGET"):
        file = write(tmp_path / "known.toml", f"format = 1\n{known}")
        return run(tmp_path, image, clip, "--known", file, target=target, BROKEN=broken)

    return run_both


def media(ran, status):
    rows = (each["scenario"]["rows"][0] for each in ran.findings(status))
    return {"clips" if row.get("clips") else "images" for row in rows}


def entry(surfaces, witness, when=""):
    return (
        f'[[defects]]\nid = "d"\ntarget = "toy"\nexplanation = "x"\nsurfaces = {surfaces}\n'
        f'when = "{when}"\nsymptoms = [{{ kind = "pixels-changed" }}]\nwitness.{witness}\n'
    )


def test_where_only_clips_are_taken_a_witness_has_clips_for_its_images(run_cases):
    ran = run_cases("images clips", entry(["load", "load-video"], IMAGE), target="toy:APART")
    assert (media(ran, "new"), media(ran, "known")) == (set(), {"images", "clips"}), ran


def test_a_stored_case_runs_on_the_successor(run_cases):
    ran = run_cases("clips")
    assert (media(ran, "new"), ran.findings("new")[0]["surface"]) == ({"clips"}, "load"), ran
    assert ran.findings("new")[0]["traits"] == "video"


@pytest.mark.parametrize(
    ("known", "covered"),
    [
        (entry(["load-video"], CLIP), {"clips"}),
        (entry(["load"], CLIP), {"clips"}),
        (entry(["load"], IMAGE), {"images"}),
        (entry(["open"], IMAGE), {"images"}),
        (entry(["load", "load-video"], IMAGE), {"images", "clips"}),
        (entry(["load"], IMAGE, when="image|video"), {"images", "clips"}),
    ],
    ids=["twin", "clip", "image", "renamed", "both surfaces", "both traits"],
)
def test_an_entry_covers_only_what_it_is_about(run_cases, known, covered):
    ran = run_cases("images clips", known)
    assert (ran.known, media(ran, "new")) == ({"d"}, {"images", "clips"} - covered), ran


def test_leaving_out_the_twin_leaves_out_only_clips_and_says_so(run_cases):
    ran = run_cases("images clips", 'leave_out.toy.load-video = "no video here"')
    assert (ran.code, media(ran, "new")) == (1, {"images"}), ran
    assert "only its clips are left out" in " ".join(ran.out.split())


def test_leaving_out_any_other_retired_surface_leaves_out_its_successor(run_cases):
    ran = run_cases("images clips", 'leave_out.toy.open = "not ours"')
    assert ran.findings("new") == [], ran
    assert ran.run["surfaces"][0]["left_out"].endswith("not ours")


def test_an_older_result_is_compared_with_the_successor(tmp_path, run_cases):
    before = run_cases("clips", target="toy:BEFORE").run | {"version": "0.1"}
    write(tmp_path / "before.json", json.dumps({"format": 1, "runs": [before]}))
    run_cases("")
    assert "  fixed " in pixelproof(tmp_path, "report", "before.json", "result.json").out


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_retired_surface_has_a_successor(name):
    target = load_target(name)
    surfaces = {each.name: each for each in target.surfaces}
    assert not surfaces.keys() & target.retired.keys()
    for successor, clips_only in target.retired.values():
        assert surfaces[successor].video if clips_only else successor in surfaces
