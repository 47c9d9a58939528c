"""Each generator reaches each of its classes."""

import re
import unicodedata
from dataclasses import replace
from functools import cache
from typing import get_args

import pytest
from hypothesis import Phase, find, settings
from hypothesis import strategies as st

from pixelproof import Limit, strategies
from pixelproof.api.filesystem import name_objection
from pixelproof.api.misreadings import MISREADINGS
from pixelproof.api.scenario import Content, Extra, Format, Mode, OperationName, Via, pixels_in
from pixelproof.api.scenario_parts import clips, pictures
from pixelproof.api.surface import USUAL_CROWD, Chat
from pixelproof.frameworks import load_target
from pixelproof.strategies import sweeps
from pixelproof.strategies.draw import examples
from pixelproof.strategies.names import LISTED_NAMES, NAME_CLASSES
from pixelproof.strategies.random_scenarios import CROWD_PIXELS, forms_for

SURFACES = {each.name: each for each in load_target("verl").surfaces}
RLHF, PROTO = replace(SURFACES["rlhf"], crowd=768), SURFACES["data-proto"]
ANY_SCENARIO = strategies.scenarios(RLHF, again=["form", "reversed"], drives=2)
ANY_PICTURE = strategies.pictures(vary=["sizes", "large", "looks", "damage", "options"])
SEARCH = settings(max_examples=3000, database=None, derandomize=True, phases=[Phase.generate])

NAMES = {
    "space": r"\S \S",
    "cjk": "[\u4e00-\u9fff]",
    "emoji": "[\U0001f300-\U0001faff]",
    "right to left": "[\u0590-\u06ff]",
    "bare percent": r"%(?![0-9A-Za-z])",
    **{escape: escape for escape in ("%20", "%25", "%2520", "%2F")},
    "broken escape": "%z",
    **{mark: re.escape(mark) for mark in "#?+&;[]()~*"},
    "leading dot": r"^\.",
    "leading dash": "^-",
    "leading space": "^ ",
    "trailing space": " $",
    "upper-case extension": r"\.PNG$",
    "no extension": r"^[^.]+$",
    "long": ".{60}",
    "scheme": "^[a-z]+:",
    "not UTF-8": "[\udc80-\udcff]",
}


@cache
def sample(name):
    strategy = {
        "names": strategies.file_names(platform="linux"),
        "rows": strategies.rows(),
        "operations": strategies.batch_operations(names=get_args(OperationName)),
        "scenarios": ANY_SCENARIO,
    }[name]
    return list(examples(strategy, "tests", {"scenarios": 150, "rows": 100}.get(name, 900)))


def first(wanted, strategy=ANY_SCENARIO):
    """Or None. A sample would hold the rarest class, one scenario in 500, only by luck."""
    return next(filter(wanted, examples(strategy, "tests", 15_000)), None)


@pytest.mark.parametrize("pattern", NAMES.values(), ids=[ascii(name) for name in NAMES])
def test_names_reach(pattern):
    assert first(lambda name: re.search(pattern, name), strategies.file_names(platform="linux"))
    assert any(re.search(pattern, name) for name in NAME_CLASSES.values())


@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_names_reach_both_normal_forms(form):
    assert any(unicodedata.normalize(form, name) != name for name in sample("names"))


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
def test_names_suit_the_platform(platform):
    drawn = examples(strategies.file_names(platform=platform), "tests", 300)
    assert not any(name_objection(name, platform) for name in drawn)


def test_strategies_work_in_a_plain_hypothesis_search():
    assert find(strategies.image_sizes(), lambda size: size[0] > size[1], settings=SEARCH)


PICTURES = {
    "portrait": lambda p: p.size == (56, 84),
    "its landscape twin": lambda p: p.size == (84, 56),
    "1x1": lambda p: p.size == (1, 1),
    "1xN": lambda p: p.size[0] == 1 < p.size[1],
    "side of 3": lambda p: 3 in p.size,
    "off the grid": lambda p: p.size[0] % 28,
    "photo": lambda p: min(p.size) > 400,
    "rotated": lambda p: p.orientation != 1,
    "max_pixels": lambda p: p.max_pixels,
    "resize_to": lambda p: p.resize_to,
    **{
        value: lambda p, value=value: value in (p.mode, p.format, p.damage)
        for value in "RGB L P RGBA LA CMYK I;16 PNG JPEG WEBP missing empty truncated".split()  # noqa: SIM905
    },
}


@pytest.mark.parametrize("name", PICTURES)
def test_pictures_reach(name):
    assert first(PICTURES[name], ANY_PICTURE)


ROWS = {
    "many images": lambda rows: any(len(row.images) > 1 for row in rows),
    "text-only first": lambda rows: not rows[0].images,
    "text-only last": lambda rows: not rows[-1].images,
    "shared text": lambda rows: len({row.text for row in rows}) < len(rows),
    "turns": lambda rows: any(row.follows for row in rows[1:]),
    **{
        blank: lambda rows, blank=blank: any(not r.images and r.blank == blank for r in rows)
        for blank in ("empty", "none", "absent")
    },
}


@pytest.mark.parametrize("name", ROWS)
def test_rows_reach(name):
    assert any(map(ROWS[name], sample("rows")))


def test_operations_reach_every_name_and_come_in_sequences():
    names = {operation.name for chain in sample("operations") for operation in chain}
    assert names == set(get_args(OperationName))
    usual = examples(strategies.batch_operations(), "tests", 90)
    assert "mask" not in {operation.name for chain in usual for operation in chain}
    assert max(map(len, sample("operations"))) > 2


def forms_in(scenario):
    return {picture.form for picture in pictures(scenario)}


SCENARIOS = {
    "one row": lambda s: len(s.rows) == 1,
    "the whole crowd": lambda s: len(s.rows) == RLHF.crowd,
    "several forms in one file": lambda s: len({p.form for p in pictures(s)}) > 2,
    "mixed forms with bytes": lambda s: {"bytes", "uri", "path"} <= forms_in(s),
    "a crowd of mixed forms without bytes": lambda s: (
        s.container == "parquet"
        and len(s.rows) > 100
        and {"uri", "path"} <= forms_in(s)
        and "bytes" not in forms_in(s)
    ),
    "several files": lambda s: s.shards > 1,
    "bom": lambda s: s.bom,
    "crlf": lambda s: s.crlf,
    "legacy locale": lambda s: s.legacy_locale,
    "jsonl": lambda s: s.container == "jsonl",
    "awkward data file": lambda s: s.data_name != "train" and s.data_decoys,
    "awkward folder": lambda s: any(p.folder != "images" for p in pictures(s)),
    "another drive": lambda s: any(p.other_drive for p in pictures(s)),
    "again in another form": lambda s: (
        s.again not in ("reversed", s.rows[0].images and s.rows[0].images[0].form)
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios_reach(name):
    assert first(SCENARIOS[name])


def test_scenarios_reach_every_claimed_form_and_no_other():
    claimed = forms_for(RLHF, "parquet")
    for form in claimed:
        assert first(lambda each, form=form: form in forms_in(each)), form
    assert all(forms_in(each) <= set(claimed) for each in sample("scenarios"))


def test_no_scenario_outgrows_the_crowd():
    drawn = examples(strategies.scenarios(replace(RLHF, crowd=20)), "tests", 150)
    assert max(len(each.rows) for each in drawn) == 20


def test_a_crowd_that_is_all_fetched_is_of_the_usual_size():
    def fetched_rows(scenario):
        return len(scenario.rows) * (forms_in(scenario) == {"http"})

    assert len(first(lambda each: fetched_rows(each) >= USUAL_CROWD).rows) == USUAL_CROWD
    assert max(map(fetched_rows, sample("scenarios"))) <= USUAL_CROWD


def test_the_heaviest_crowd_is_as_heavy_as_a_crowd_may_be():
    def weight(crowd):
        pixels = sum(map(pixels_in, crowd.rows)) * (1 + len(crowd.data_decoys))
        return pixels * (len(crowd.rows) > 6)

    assert first(lambda each: weight(each) > 0.99 * CROWD_PIXELS)
    assert max(map(weight, sample("scenarios"))) <= CROWD_PIXELS


def test_rows_that_may_be_refused_come_in_small_scenarios():
    def rows_at_risk(scenario):
        return len(scenario.rows) * any(len(row.images) > 1 for row in scenario.rows)

    surface = replace(RLHF, limits=(Limit("many-images", "one at most", refusal="ValueError"),))
    strategy = strategies.scenarios(surface)
    assert first(lambda each: rows_at_risk(each) > 1, strategy)
    assert max(map(rows_at_risk, examples(strategy, "tests", 90))) <= 6


def test_choices_may_come_as_sets():
    [picture] = examples(strategies.pictures(forms={"uri"}), "tests", 1)
    [scenario] = examples(strategies.scenarios(PROTO, again={"halved"}), "tests", 1)
    [chain] = examples(strategies.batch_operations(names={"pad"}), "tests", 1)
    assert (picture.form, scenario.again, chain[0].name) == ("uri", "halved", "pad")


def test_a_crowd_has_to_fit_into_a_case_file():
    with pytest.raises(ValueError, match="the crowd of rlhf is 1001"):
        replace(RLHF, crowd=1001)


def test_the_sweep_crosses_every_name_with_every_form_and_decoy():
    swept = [picture for scenario in sweeps.names(RLHF) for picture in pictures(scenario)]
    for form in ("path", "relative", "uri", "uri-localhost", "http-redirect", "hf-path"):
        assert {p.name for p in swept if p.form == form} >= set(NAME_CLASSES.values())
    swept += (picture for scenario in sweeps.paths(RLHF) for picture in pictures(scenario))
    assert {decoy for picture in swept for decoy in picture.decoys} == set(MISREADINGS)


def swept_pictures(*made):
    return [picture for sweep in made for scenario in sweep for picture in pictures(scenario)]


def test_every_run_has_each_ascii_character_in_files_folders_and_data_files():
    permitted = set(map(chr, range(1, 128))) - {"/"}
    by_path = [each for each in swept_pictures(sweeps.names(RLHF)) if each.form == "path"]
    assert set("".join(each.name for each in by_path)) >= permitted
    assert set("".join(each.folder for each in by_path)) >= permitted
    assert set("".join(each.data_name for each in sweeps.data_files(RLHF))) >= permitted


def test_every_run_has_each_kind_of_picture():
    swept = swept_pictures(sweeps.looks(RLHF), sweeps.huge(RLHF), sweeps.paths(RLHF))
    kinds = {"mode": Mode, "format": Format, "content": Content, "extra": Extra, "via": Via}
    for field, kind in kinds.items():
        assert {getattr(each, field) for each in swept} == set(get_args(kind))
    assert {(3840, 2160), (4032, 3024)} <= {each.size for each in swept}


def test_names_are_open_ended_and_shrink_to_what_matters():
    drawn = set(examples(strategies.pictures(vary=["names"]), "tests", 300))
    assert len(set("".join(each.name for each in drawn)) - set("".join(LISTED_NAMES))) > 20
    shrinking = settings(SEARCH, phases=[Phase.generate, Phase.shrink])
    is_unlisted = lambda name: set(name) - set("".join(LISTED_NAMES))  # noqa: E731
    assert (
        len(find(strategies.file_names(), is_unlisted, settings=shrinking).removesuffix(".png"))
        == 1
    )


def roles(row):
    return [message.role for message in row.messages]


def sizes_in(scenario):
    return {each.size for each in pictures(scenario)}


CHATS = {
    "a system prompt": lambda s: any("system" in roles(row) for row in s.rows),
    "earlier turns": lambda s: any("assistant" in roles(row) for row in s.rows),
    "several tool replies": lambda s: any(roles(row).count("tool") > 1 for row in s.rows),
    "content parts": lambda s: s.inline,
    "a resent history": lambda s: any(row.history for row in s.rows),
    "a failed turn": lambda s: any(row.ending == "failed" for row in s.rows),
    "a file saved anew": lambda s: any(each.overwrites for each in pictures(s)),
    "a shared file": lambda s: sum(each.same_file for each in pictures(s)) > 1,
    "a row of ten or more": lambda s: any(len(row.images) > 9 for row in s.rows),
    "one area in two shapes": lambda s: len(s.rows) > 5 and sizes_in(s) == {(56, 84), (84, 56)},
}


@pytest.mark.parametrize("name", CHATS)
def test_conversations_and_batches_reach(name):
    surface = replace(SURFACES["agent-loop"], chat=get_args(Chat))
    assert first(CHATS[name], strategies.scenarios(surface))


def test_the_same_key_gives_the_same_examples():
    def drawn(key):
        return list(examples(strategies.scenarios(PROTO), key, 3))

    assert drawn("one") == drawn("one") != drawn("two")


def has_both(row):
    return row.images and row.clips


CLIPS = {
    "images alone": lambda s: not any(clips(s)),
    "clips alone": lambda s: not any(pictures(s)) and len(s.rows) > 3,
    "an image beside a clip": lambda s: any(map(has_both, s.rows)),
    "several clips in a row": lambda s: any(len(row.clips) > 2 for row in s.rows),
    "a row with neither": lambda s: any(clips(s)) and any(not (r.images or r.clips) for r in s.rows),
    "a clip before an image": lambda s: any(re.search("<video>.*<image>", m.content) for r in s.rows for m in r.messages),
    "a tool's reply": lambda s: any(row.clips and "tool" in roles(row) for row in s.rows),
    "a sampled file": lambda s: any(clip.take_rate for clip in clips(s)),
    "a named list": lambda s: any(clip.name and clip.storage == "frames" for clip in clips(s)),
    "frames in another mode": lambda s: any(clip.mode != "RGB" for clip in clips(s)),
    "mixed sizes": lambda s: len({clip.size for clip in clips(s)}) > 2,
}  # fmt: skip


@pytest.mark.parametrize("name", CLIPS)
def test_clips_reach(name):
    assert first(CLIPS[name], strategies.scenarios(SURFACES["trainer"]))


def test_a_surface_for_clips_alone_gets_no_image():
    [surface] = (each for each in load_target("unirl").surfaces if each.name == "videos")
    every = sweeps.names, sweeps.paths, sweeps.looks, sweeps.sizes, sweeps.huge, sweeps.frames
    every += sweeps.batches, sweeps.layouts, sweeps.data_files, sweeps.operations
    drawn = examples(strategies.scenarios(surface), "tests", 30)
    made = [*drawn, *(scenario for sweep in every for scenario in sweep(surface))]
    assert all(row.clips and not row.images for scenario in made for row in scenario.rows)


def test_the_constants_of_other_code_change_no_search(tmp_path, monkeypatch):
    def drawn():
        return list(examples(st.integers(0, 10**6), "tests", 200))

    before = drawn()
    (tmp_path / "numbers_of_a_host.py").write_text(f"N = {[*range(5000, 5500)]}", encoding="ascii")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("hypothesis.internal.conjecture.providers.is_local_module_file", bool)
    __import__("numbers_of_a_host")
    assert drawn() == before
