"""The examples of the README and the docs."""

import re
import shlex

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"))


def commands(page):
    """The arguments of each pixelproof command on a page, and the framework that it needs."""
    lines = [line for block in blocks(page, "sh") for line in block.splitlines()]
    for words in (shlex.split(line)[1:] for line in lines if line.startswith("pixelproof ")):
        yield (
            words,
            next((word for word in words if word in ("verl", "unirl", "agentlightning")), None),
        )
