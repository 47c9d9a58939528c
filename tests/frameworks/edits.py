"""What several tests of seeded faults share."""

import pytest

from tests.support import edit_copy

CORRECT = "url2pathname(urlsplit(url).path)"


# The seeded faults that .ci/run tries: a wrong image, a lost row and a wrong token count.
ESSENTIAL = {
    "two rows exchange images",
    "a bad row is kept",
    "every turn is given the last turn's images",
    "the last row is lost",
    "the server is sent the largest image first",
    "the length filter counts an image as one token",
}


def fault_on(name, release):
    """Make a fault's parameter, for the release that it is seeded in."""
    essential = [pytest.mark.essential] if name in ESSENTIAL else []
    return pytest.param(name, marks=[pytest.mark.on(*release), *essential])


def decode_uris_by(folder, expression):
    imports = "import os; from urllib.parse import unquote, unquote_plus, urlsplit; from urllib.request import url2pathname"
    edit_copy(
        folder,
        "agentlightning",
        "verl/rollout_adapter.py",
        'return Image.open(url[len("file://") :])',
        f"{imports}; return Image.open({expression})",
    )
