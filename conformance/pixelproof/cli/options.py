"""The options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path

from pixelproof.api.overrides import split_override
from pixelproof.api.secrets import masked
from pixelproof.runner.settings import DEFAULT_TIMEOUT


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


def override(text: str) -> str:
    try:
        split_override(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    if masked(text) != text:
        raise argparse.ArgumentTypeError("a job is offline, and is saved as a case: give no secret")
    return text


def add_reports(parser: argparse.ArgumentParser, *formats: str) -> None:
    for name in formats:
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"write the {name} report")


def add_worker_options(parser: argparse.ArgumentParser, jobs: str) -> None:
    add = parser.add_argument
    add("--jobs", "-n", type=positive(int), metavar="N", help=f"processes to use (default: {jobs})")
    add(
        "--timeout",
        type=positive(float),
        default=DEFAULT_TIMEOUT,
        metavar="SECONDS",
        help="how long a call may take before it is a hang (default: %(default)g)",
    )
    add(
        "--scratch",
        action="append",
        default=[],
        metavar="DIR",
        help="a folder to stage files in; give a second one on another drive",
    )
