"""A new finding's replay line fails, or the finding says that it may not."""

from tests.support import break_reference, replay, run, write

RESIZING = "image = load(source)"
SIZES = "-k", "resizer and sweep_sizes"
SEEN = 'load.sizes = {*getattr(load, "sizes", ()), image.size}'


def test_shrinking_does_not_lose_the_row_that_fills_a_cache(tmp_path):
    stale = "assert not (len(load.sizes) > 4 and image.size != (56, 56))"
    break_reference(tmp_path, RESIZING, f"{RESIZING}; {SEEN}; {stale}")
    first, *_ = run(tmp_path, *SIZES).findings("new")
    assert (first["advice"], len(first["scenario"]["rows"]) > 3) == ("", True)
    assert replay(tmp_path, first).kinds("new") == {"crash"}


def test_a_fault_that_needs_earlier_calls_is_kept_and_says_so(tmp_path):
    broken = "assert not ((1, 1) in load.sizes and image.size == (3840, 2160))"
    break_reference(tmp_path, RESIZING, f"{RESIZING}; {SEEN}; {broken}")
    ran = run(tmp_path, "-k", "resizer and (sweep_sizes or sweep_huge)")
    [finding] = ran.findings("new")
    assert (ran.code, "depends on earlier calls" in ran.out) == (1, True), ran
    assert not (tmp_path / "pixelproof-cases").exists()
    assert replay(tmp_path, finding).kinds("new") == {"crash"}


def test_a_replay_that_was_not_tried_says_so(tmp_path, monkeypatch):
    break_reference(tmp_path, RESIZING, f"{RESIZING}; assert image.size != (1, 1)")
    monkeypatch.setattr("pixelproof.runner.session._REPLAY_SECONDS", -1)
    assert "The replay was not tried" in run(tmp_path, *SIZES).out


def test_a_saved_case_that_the_user_has_edited_is_left_alone(tmp_path):
    break_reference(tmp_path, RESIZING, f"{RESIZING}; assert image.size != (1, 1)")
    run(tmp_path, *SIZES)
    [saved] = (tmp_path / "pixelproof-cases").iterdir()
    text = saved.read_text(encoding="utf-8")

    write(saved, f"# Mine.\n{text}")
    [finding] = run(tmp_path, *SIZES).findings("new")
    assert saved.read_text(encoding="utf-8") == f"# Mine.\n{text}"
    assert saved.name in finding["replay"]

    passing = text.replace("size = [1, 1]", "size = [2, 2]")
    write(saved, passing)
    [finding] = run(tmp_path, *SIZES).findings("new")
    assert saved.read_text(encoding="utf-8") == passing != text
    assert replay(tmp_path, finding).code == 1
