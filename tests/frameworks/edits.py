"""Edits to a temporary copy of Agent Lightning that more than one test makes."""

from tests.support import edit_copy

CORRECT = "url2pathname(urlsplit(url).path)"


def decode_uris_by(folder, expression):
    imports = "import os; from urllib.parse import unquote, unquote_plus, urlsplit; from urllib.request import url2pathname"
    edit_copy(
        folder,
        "agentlightning",
        "verl/rollout_adapter.py",
        'return Image.open(url[len("file://") :])',
        f"{imports}; return Image.open({expression})",
    )
