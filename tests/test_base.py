"""`--base` is red only for what a change brings, and `-x` stops at the first of it."""

import pytest

from tests.repositories import (
    FLIPS_TALL,
    FLIPS_WIDE,
    REFUSES_WIDE,
    SPEC,
    commit,
    edit,
    git,
    needs_git,
)
from tests.support import replay, run, write

pytestmark = needs_git
KNOWN = """format = 1
[[defects]]
id = "wide-refused"
target = "toy"
explanation = "A wide image is refused."
surfaces = ["load"]
when = "oblong"
symptoms = [{ kind = "crash", exception = "AssertionError" }]
witness.rows = [{ images = [{ size = [84, 56] }] }]
"""


@pytest.fixture
def repository(tmp_path):
    return tmp_path / "copy"


def check(repository, *arguments, base="HEAD~1", tests="sweep_sizes"):
    return run(repository.parent, "-k", tests, "--base", base, *arguments, target=SPEC)


def said(ran):
    return " ".join(ran.out.split())


def test_a_harmless_commit_passes_beside_an_old_fault(repository):
    commit(repository, FLIPS_WIDE)
    commit(repository, "size = image.size", FLIPS_WIDE)
    ran = check(repository, "--markdown", "summary.md", "--junit", "junit.xml", "--html", "a.html")
    assert (ran.code, ran.kinds("inherited"), ran.kinds("new")) == (0, {"pixels-changed"}, set())
    assert "0 new since HEAD~1" in ran.out
    for report in ("summary.md", "junit.xml", "a.html"):
        assert "inherited" in (repository.parent / report).read_text(encoding="utf-8").lower()
    assert run(repository.parent, "-k", "sweep_sizes", target=SPEC).code == 1


def test_a_crash_that_has_only_moved_is_inherited(repository):
    commit(repository, REFUSES_WIDE)
    commit(repository, "def checked():", f"    {REFUSES_WIDE}", "checked()")
    ran = check(repository)
    assert (ran.code, ran.kinds("inherited")) == (0, {"crash"}), ran


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("pass", FLIPS_TALL),
        (REFUSES_WIDE, FLIPS_TALL),
        (FLIPS_WIDE, FLIPS_TALL),  # the same symptom, on other inputs
        (FLIPS_WIDE, "if image.width > image.height: image = image.transpose(1)"),
    ],
)
def test_an_old_fault_hides_no_new_one(repository, old, new):
    commit(repository, old)
    commit(repository, old, new)
    ran = check(repository)
    assert (ran.code, ran.kinds("new")) == (1, {"pixels-changed"}), ran
    assert ran.out.index("that HEAD~1 does not have") < ran.out.index("NEW ")
    assert replay(repository.parent, ran.findings("new")[0]).code == 1


def test_a_known_defect_that_is_back_is_new(repository):
    known = write(repository.parent / "known.toml", KNOWN)
    commit(repository)
    commit(repository, REFUSES_WIDE)
    ran = check(repository, "--known", known)
    assert ran.code == 1, ran
    assert "wide-refused is back" in said(ran)
    commit(repository, "size = image.size", REFUSES_WIDE)
    ran = check(repository, "--known", known)
    assert (ran.code, ran.known) == (0, {"wide-refused"}), ran


def test_the_work_tree_and_the_index_stay_as_they_were(repository):
    commit(repository, FLIPS_WIDE)
    edit(repository, FLIPS_WIDE, "staged = True")
    git(repository, "add", "--all")
    edit(repository, FLIPS_WIDE, "unstaged = True")
    views = ("status", "--porcelain"), ("diff",), ("diff", "--cached"), ("worktree", "list")
    before = [git(repository, *view) for view in views]
    (repository / "toy_target.py").touch()  # git would note its new time in the index
    index = (repository / ".git" / "index").read_bytes()
    assert check(repository, base="HEAD").kinds("inherited") == {"pixels-changed"}
    assert (repository / ".git" / "index").read_bytes() == index
    assert [git(repository, *view) for view in views] == before


def test_the_base_imports_its_own_copy_of_any_file_in_the_repository(repository):
    write(repository / "helpers.py", "def prepared(image): return image")
    commit(repository, "image = __import__('helpers').prepared(image)")
    write(repository / "helpers.py", "def prepared(image): return image.transpose(0)")
    ran = check(repository, base="HEAD")
    assert (ran.code, ran.kinds("new"), ran.kinds("inherited")) == (1, {"pixels-changed"}, set())


@pytest.mark.parametrize("file", ["uv.lock", "pyproject.toml", "docker/requirements-gpu.txt"])
def test_nothing_is_inherited_if_the_change_touches_the_libraries(repository, file):
    commit(repository, FLIPS_WIDE)
    write(repository / file, "# Another Pillow")
    commit(repository, FLIPS_WIDE)
    ran = check(repository)
    assert (ran.code, ran.kinds("inherited")) == (1, set()), ran
    assert f"the change touches {file}" in said(ran)


def test_a_package_that_the_base_does_without_is_a_finding(repository):
    commit(repository)
    commit(repository, "import a_typo")
    ran = check(repository)
    assert (ran.code, ran.kinds("new"), "pip install" in ran.out) == (1, {"crash"}, False), ran


def test_the_fix_of_a_crash_is_not_blamed_for_the_fault_behind_it(repository):
    flips_all_oblong = "if image.width != image.height: image = image.transpose(0)"
    commit(repository, REFUSES_WIDE, flips_all_oblong)
    commit(repository, flips_all_oblong)
    ran = check(repository)
    assert (ran.code, ran.kinds("inherited")) == (0, {"pixels-changed"}), ran


def test_it_is_said_if_a_crash_on_the_base_may_hide_the_fault(repository):
    commit(repository, REFUSES_WIDE, FLIPS_WIDE)
    commit(repository, FLIPS_WIDE)
    ran = check(repository)
    assert (ran.code, "may hide an older fault" in said(ran)) == (1, True), ran
    assert "that HEAD~1 does not have" not in ran.out


def test_an_exception_of_the_same_type_brings_no_defect_back(repository):
    known = write(repository.parent / "known.toml", KNOWN.replace('when = "oblong"\n', ""))
    commit(repository)
    commit(repository, "assert False")
    ran = check(repository, "--known", known)
    assert (ran.code, "is back" in said(ran)) == (1, False), ran


def test_what_git_says_of_a_repository_that_it_refuses_is_passed_on(repository):
    commit(repository)
    arguments = "-k", "control", "--base", "HEAD"
    ran = run(repository.parent, *arguments, target=SPEC, GIT_TEST_ASSUME_DIFFERENT_OWNER="1")
    assert (ran.code, "dubious ownership" in said(ran)) == (2, True), ran


def test_a_green_run_does_not_import_the_base(repository):
    commit(repository)
    marker = repository.parent / "imported"
    write(repository / "toy" / "__init__.py", f"open({str(marker)!r}, 'w').close()")
    git(repository, "commit", "--all", "--message=Leave a mark")
    commit(repository)
    assert (check(repository).code, marker.exists()) == (0, False)


def test_a_base_that_cannot_be_imported_excuses_nothing(repository):
    commit(repository, "this is no Python")
    commit(repository, FLIPS_WIDE)
    assert check(repository).code == 1


@pytest.mark.parametrize("base", ["no-such-branch", "HEAD~5"])
def test_a_base_that_is_not_there_is_named(repository, base):
    commit(repository)
    ran = check(repository, base=base)
    assert ran.code == 2
    assert f"--base {base}: " in ran.out


def test_code_outside_git_has_no_base(repository):
    commit(repository)
    (repository / ".git").rename(repository / "no-git")
    ran = check(repository)
    assert ran.code == 2
    assert "--base needs a git checkout" in ran.out


def test_x_stops_at_the_first_new_finding_and_not_at_an_inherited_one(repository):
    commit(repository, REFUSES_WIDE)
    commit(repository, REFUSES_WIDE, FLIPS_TALL)
    whole = check(repository, tests="sweep").run["images_checked"]
    first = check(repository, "-x", tests="sweep")
    assert (first.code, first.kinds("new")) == (1, {"pixels-changed"}), first
    assert first.run["images_checked"] < whole
