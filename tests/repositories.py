"""A toy framework in a git repository, for `--base` and the Action."""

import shutil
import subprocess

import pytest

from tests.support import write

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
TARGET = """
from importlib import import_module
from pixelproof import Surface, Target, each_image

connect = lambda: each_image(import_module("toy").load)
load = Surface(name="load", layer="loader", api="load", connect=connect, forms=("path",), claim="")
TARGET = Target(name="toy", module="toy", surfaces=(load,))
"""
LIBRARY = """from PIL import Image
__version__ = "1.0"
def load(path):
    image = Image.open(path).convert("RGB")
    {}
    return image
"""
SPEC = "toy_target:TARGET"
REFUSES_WIDE = "assert image.width <= image.height"
FLIPS_WIDE = "if image.width > image.height: image = image.transpose(0)"
FLIPS_TALL = "if image.width < image.height: image = image.transpose(0)"


def git(repository, *arguments):
    author = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    command = ["git", "-C", repository, *author, *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout.strip()


def edit(repository, *lines):
    write(repository / "toy" / "__init__.py", LIBRARY.format("\n    ".join(lines)))


def commit(repository, *lines):
    """Commit the toy with these lines in its loader, and return the commit."""
    if not (repository / ".git").exists():
        write(repository / "toy_target.py", TARGET)
        write(repository / ".gitignore", "__pycache__")
        git(repository, "init", "--initial-branch=main")
    edit(repository, *lines)
    git(repository, "add", "--all")
    git(repository, "commit", "--allow-empty", "--message=Change the loader")
    return git(repository, "rev-parse", "HEAD")
