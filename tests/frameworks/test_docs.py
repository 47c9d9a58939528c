import pytest

from tests.docs import PAGES, commands
from tests.frameworks.user_data import picture, record, save
from tests.support import pixelproof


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
