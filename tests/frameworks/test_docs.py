import pytest

from tests.docs import PAGES, blocks, commands
from tests.frameworks.user_data import picture, record, save
from tests.support import ROOT, pixelproof, pytest_in, run, write


@pytest.mark.on("verl", "==0.9.1")
@pytest.mark.on("agentlightning", "==1.0.2")
@pytest.mark.on("unirl", "==0.2.0")
def test_the_audit_examples(tmp_path, target):
    save(tmp_path, target, [record(target, picture(tmp_path, "a.png"))])
    examples = [
        words
        for page in PAGES
        for words, needs in commands(page)
        if (words[0], needs) == ("audit", target)
    ]
    assert examples
    for words in examples:
        ran = pixelproof(tmp_path, *words)
        assert ran.code == 0, ran


@pytest.mark.on("agentlightning", "==1.0.2")
def test_the_readmes_finding_is_what_its_replay_prints(tmp_path):
    [finding] = blocks(ROOT / "README.md", "text")
    replay = finding.rpartition("pixelproof ")[2].splitlines()[0].split()
    assert finding in pixelproof(tmp_path, *replay).out


@pytest.mark.on("verl", "==0.9.1")
def test_the_guides_surface_with_a_processor(tmp_path):
    [source] = [
        each for each in blocks(ROOT / "docs" / "extending.md", "python") if "TOKENS" in each
    ]
    write(tmp_path / "mine.py", source)
    ran = run(tmp_path, target="mine:TARGET")
    assert (ran.code, ran.run["surfaces"][0]["checks"]["tokens"] > 0) == (0, True), ran


@pytest.mark.on("verl", "==0.9.1")
def test_the_training_job_in_a_users_own_test(tmp_path):
    conftest, *_, job = blocks(ROOT / "docs" / "using.md", "python")
    write(tmp_path / "conftest.py", conftest)
    write(tmp_path / "test_job.py", job)
    done = pytest_in(tmp_path)
    assert (done.code, "1 passed" in done.out) == (0, True), done
